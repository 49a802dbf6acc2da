//! The rate matrices: one for each site, or one for each component of a mixture.

use super::crossing::Block;
use super::eigen::{Eigensystems, GroupStates, decompose};
use super::lanes::{GROUP, Lanes, Real, load, splat};
use crate::alignment::{Matrix, Profile, STATES};
use crate::simd::level;
use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

pub struct Substitutions {
    pub exchangeabilities: Matrix,
    pub is_per_site: bool,
    /// For each group of patterns or of components. The Poisson model needs no systems.
    pub frequencies: Vec<GroupStates>,
    pub systems: Vec<Eigensystems>,
}

/// Where a block finds its matrices.
#[derive(Clone, Copy)]
pub struct Place {
    pub group: usize,
    lane: usize,
    is_per_site: bool,
}

impl Substitutions {
    /// `rows` are the profiles to take: that of each pattern, or that of each component.
    pub fn new(rates: &Matrix, profiles: &[Profile], rows: &[usize], is_per_site: bool) -> Self {
        let transpose = |rows: &[usize]| -> GroupStates {
            let value = |state: usize, lane: usize| profiles[rows[lane % rows.len()]][state];
            std::array::from_fn(|state| std::array::from_fn(|lane| value(state, lane)))
        };
        let frequencies: Vec<_> = rows.par_chunks(GROUP).map(transpose).collect();
        let mut pairs = (0..STATES).flat_map(|row| &rates[row][..row]);
        let is_poisson = pairs.all(|rate| rate.to_bits() == rates[1][0].to_bits());
        let systems = frequencies[..if is_poisson { 0 } else { frequencies.len() }]
            .par_iter()
            .map(|group| dispatch!(level(), simd => decompose(simd, rates, group)))
            .collect();
        Self { exchangeabilities: *rates, is_per_site, frequencies, systems }
    }

    pub fn is_poisson(&self) -> bool {
        self.systems.is_empty()
    }

    pub fn profile(&self, component: usize) -> Profile {
        self.frequencies[component / GROUP].map(|lanes| lanes[component % GROUP])
    }

    #[inline(always)]
    pub fn place(&self, Block { group, first_lane, component }: Block) -> Place {
        if self.is_per_site {
            Place { group, lane: first_lane, is_per_site: true }
        } else {
            Place { group: component / GROUP, lane: component % GROUP, is_per_site: false }
        }
    }
}

impl Place {
    /// The block's lanes of one of its group's values.
    #[inline(always)]
    pub fn read<S: Simd, T: Real>(self, simd: S, stored: &[f64; GROUP]) -> Lanes<S, T> {
        if self.is_per_site {
            load::<S, T>(simd, &stored[self.lane..])
        } else {
            splat::<S, T>(simd, stored[self.lane])
        }
    }
}
