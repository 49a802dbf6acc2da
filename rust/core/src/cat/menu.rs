//! The atoms among which a site may move in one round.
//!
//! A menu depends on the weights and profiles but never on the allocation, and a site whose own
//! atom is not on it stays there. So any menu keeps the posterior.

use super::component::Component;
use super::few::HEADROOM;
use crate::alignment::STATES;
use rayon::prelude::*;

/// An atom with no place on the menu, or a place with no atom.
pub const NONE: u32 = u32::MAX;
/// A menu is made of blocks of this many vectors.
pub const VECTORS: usize = 4;
const PLACES: usize = 16 * VECTORS;
/// A residue's menu leaves out atoms whose weight times its frequency is under this share of the
/// least weight. They are nearly half of the atoms, and hold a hundredth of its sites.
const LEAST_SHARE: f64 = 0.2;
/// With fewer sites, a menu for each residue costs more to build than it saves.
const MANY_SITES: usize = 4000;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Lanes(pub [f32; 16]);

/// A value for each place of a block.
pub type Row = [Lanes; VECTORS];

/// The atoms are dealt to the sixteen lanes of the vectors in order of speed.
pub struct Menu {
    pub atoms: Vec<u32>,
    pub places: Vec<u32>,
    /// One for each block.
    pub log2_weights: Vec<Row>,
    /// For each block, the atoms' log2 frequencies state by state, and then any exit rates.
    pub rows: Vec<Row>,
    /// Where there are no exit rates, the same without logarithms. The weights have `HEADROOM`.
    pub weights: Vec<Row>,
    pub frequencies: Vec<Row>,
}

/// One menu for each commonest residue of a site, or one for all.
pub struct Menus(Vec<Menu>);

impl Menus {
    /// Offers the atoms that weigh at least `least`. Exit rates are left out unless `is_timed`.
    pub fn new(
        components: &[Component],
        weights: &[f64],
        least: f64,
        sites: usize,
        is_timed: bool,
    ) -> Self {
        let mut ranked: Vec<(u64, u32)> = (0..weights.len())
            .filter(|&atom| weights[atom] >= least)
            .map(|atom| (components[atom].speed.to_bits(), atom as u32))
            .collect();
        ranked.sort_unstable();
        let offered: Vec<usize> = ranked.iter().map(|&(_, atom)| atom as usize).collect();
        let log2_weights: Vec<f32> =
            weights.iter().map(|&w| (w as f32).max(1e-37).log2()).collect();
        let menu =
            |offered: &[usize]| Menu::new(components, (weights, &log2_weights), offered, is_timed);
        if least == 0.0 || sites < MANY_SITES || offered.len() <= 2 * PLACES {
            return Self(vec![menu(&offered)]);
        }
        let of_residue = |residue: usize| {
            let mass = |&atom: &usize| weights[atom] * components[atom].profile[residue];
            let mut masses: Vec<f64> = offered.iter().map(mass).collect();
            let likely = masses.iter().filter(|&&mass| mass >= LEAST_SHARE * least).count();
            let rank = likely.max(1).next_multiple_of(PLACES).min(offered.len()) - 1;
            let bound = *masses.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1;
            menu(&offered.iter().copied().filter(|atom| mass(atom) >= bound).collect::<Vec<_>>())
        };
        Self((0..STATES).into_par_iter().with_max_len(1).map(of_residue).collect())
    }

    #[inline(always)]
    pub fn of(&self, commonest: u8) -> &Menu {
        self.0.get(usize::from(commonest)).unwrap_or(&self.0[0])
    }
}

impl Menu {
    pub fn log2_weight(&self, place: usize) -> f32 {
        self.log2_weights[place / PLACES][place % PLACES / 16].0[place % 16]
    }

    fn new(
        components: &[Component],
        (weights, log2_weights): (&[f64], &[f32]),
        offered: &[usize],
        is_timed: bool,
    ) -> Self {
        let blocks = offered.len().max(1).div_ceil(PLACES);
        let (vectors, kinds) = (VECTORS * blocks, 1 + usize::from(is_timed));
        let plain_blocks = if is_timed { 0 } else { blocks };
        let mut menu = Self {
            atoms: vec![NONE; 16 * vectors],
            places: vec![NONE; components.len()],
            log2_weights: vec![[Lanes([-1e9; 16]); VECTORS]; blocks],
            rows: vec![Row::default(); blocks * STATES * kinds],
            weights: vec![Row::default(); plain_blocks],
            frequencies: vec![Row::default(); plain_blocks * STATES],
        };
        for vector in 0..vectors {
            let (block, within) = (vector / VECTORS, vector % VECTORS);
            let rows = &mut menu.rows[block * STATES * kinds..][..STATES * kinds];
            for (lane, &atom) in (0..16).zip(offered.iter().skip(vector).step_by(vectors)) {
                menu.atoms[16 * vector + lane] = atom as u32;
                menu.places[atom] = (16 * vector + lane) as u32;
                menu.log2_weights[block][within].0[lane] = log2_weights[atom];
                let fill = |rows: &mut [Row], values: &[f32; STATES]| {
                    rows.iter_mut().zip(values).for_each(|(row, &x)| row[within].0[lane] = x);
                };
                let Component { log2_floored, floored, exits, .. } = &components[atom];
                fill(rows, log2_floored);
                if is_timed {
                    fill(&mut rows[STATES..], exits);
                } else {
                    menu.weights[block][within].0[lane] = weights[atom] as f32 * HEADROOM;
                    fill(&mut menu.frequencies[block * STATES..], floored);
                }
            }
        }
        menu
    }
}
