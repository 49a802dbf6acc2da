//! Draws each site's component given its history and its rate.
//!
//! The process has infinitely many atoms. Each site draws a slice level below min(w, cap), where w
//! is its own atom's weight, and chooses among the finitely many atoms heavier than that level,
//! each counted at max(w, cap). That is exact.

use super::component::Component;
use super::history::Summary;
use super::lanes::{RATES, uniform};
use super::process::states_in;
use crate::alignment::STATES;
use crate::random::Stream;
use crate::simd::rough_exp2;
use fearless_simd::{f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;
use std::f32::consts::LOG2_E;

/// Atoms are scored in blocks of this many vectors.
const VECTORS: usize = 4;
pub const BLOCK: usize = 16 * VECTORS;

type Row = [[f32; 16]; VECTORS];

#[derive(Clone)]
#[repr(align(64))]
pub struct Block {
    weights: Row,
    /// For each state, the atoms' log2 frequencies and their exit rates.
    states: [[Row; 2]; STATES],
}

impl Block {
    /// Up to `BLOCK` atoms with their weights, heaviest first.
    pub fn new<'a>(atoms: impl Iterator<Item = (&'a Component, f64)>) -> Self {
        let zeros = [[0.0; 16]; VECTORS];
        let mut block = Self { weights: zeros, states: [[zeros; 2]; STATES] };
        for (index, (atom, weight)) in atoms.enumerate() {
            block.weights.as_flattened_mut()[index] = weight as f32;
            for (state, [logs, exits]) in block.states.iter_mut().enumerate() {
                logs.as_flattened_mut()[index] = atom.log2_floored[state];
                exits.as_flattened_mut()[index] = atom.exits[state];
            }
        }
        block
    }
}

pub struct Sites<'a> {
    pub summaries: &'a [Summary],
    pub levels: &'a [f32],
    pub categories: &'a [u8],
    pub labels: &'a mut [u32],
}

/// The atoms on offer.
pub struct Menu {
    pub blocks: Vec<Block>,
    pub cap: f32,
    /// `None` when all atoms have the same exit rates, so that a site's times cannot matter.
    pub rates: Option<[f32; RATES]>,
}

/// A visited state, and the factors on an atom's log2 frequency and exit rate there.
#[derive(Clone, Copy, Default)]
struct Term {
    state: u8,
    arrivals: f32,
    time: f32,
}

impl Menu {
    /// Replaces each site's label among `components` with the rank of the atom that it draws.
    #[simd]
    pub fn choose<S: Simd>(
        &self,
        simd: S,
        components: &[Component],
        sites: Sites,
        sums: &mut Vec<Row>,
        stream: &mut Stream,
    ) {
        let rng = &mut stream.clone();
        sums.resize(self.blocks.len(), [[0.0; 16]; VECTORS]);
        let mut terms = [Term::default(); STATES];
        for (site, label) in sites.labels.iter_mut().enumerate() {
            let (summary, own) = (&sites.summaries[site], &components[*label as usize]);
            let rate = self.rates.map_or(0.0, |rates| rates[usize::from(sites.categories[site])]);
            // Scores are relative to the site's own atom, which is never far below the best.
            let (mut count, mut own_score) = (0, 0.0);
            for state in states_in(summary.visited) {
                let (arrivals, time) =
                    (summary.arrivals[state], summary.times[state] * rate * -LOG2_E);
                own_score += arrivals * own.log2_floored[state] + time * own.exits[state];
                terms[count] = Term { state: state as u8, arrivals, time };
                count += 1;
            }
            let (terms, level) = (&terms[..count], sites.levels[site]);
            let blocks = if self.rates.is_some() {
                self.score::<S, true>(simd, terms, own_score, level, sums)
            } else {
                self.score::<S, false>(simd, terms, own_score, level, sums)
            };
            *label = pick(simd, sums[..blocks].as_flattened(), rng) as u32;
        }
        *stream = rng.clone();
    }

    /// Fills `sums` with each lane's running sum of chances, and returns how many blocks it used.
    #[inline(always)]
    fn score<S: Simd, const TIMED: bool>(
        &self,
        simd: S,
        terms: &[Term],
        own_score: f32,
        level: f32,
        sums: &mut [Row],
    ) -> usize {
        let zero = f32x16::splat(simd, 0.0);
        let (mut running, mut used) = (zero, 0);
        for (block, sums) in self.blocks.iter().zip(sums) {
            if block.weights[0][0] < level {
                break;
            }
            let (mut fits, mut losses) = ([zero - own_score; VECTORS], [zero; VECTORS]);
            for term in terms {
                let [logs, exits] = &block.states[usize::from(term.state)];
                for v in 0..VECTORS {
                    fits[v] =
                        f32x16::load_array_ref(simd, &logs[v]).mul_add(term.arrivals, fits[v]);
                    if TIMED {
                        let exits = f32x16::load_array_ref(simd, &exits[v]);
                        losses[v] = exits.mul_add(term.time, losses[v]);
                    }
                }
            }
            for v in 0..VECTORS {
                let chance = rough_exp2(if TIMED { fits[v] + losses[v] } else { fits[v] });
                let weights = f32x16::load_array_ref(simd, &block.weights[v]);
                let counted = weights.simd_ge(level).select(weights.max(self.cap), zero);
                running = chance.mul_add(counted, running);
                sums[v] = *running;
            }
            used += 1;
        }
        used
    }
}

/// A lane by its total, then a vector by that lane's running sums.
#[inline(always)]
fn pick<S: Simd>(simd: S, sums: &[[f32; 16]], rng: &mut Stream) -> usize {
    let totals = f32x16::load_array_ref(simd, &sums[sums.len() - 1]);
    let zero = f32x16::splat(simd, 0.0);
    let mut through = totals + zero.slide::<15>(totals);
    through += zero.slide::<14>(through);
    through += zero.slide::<12>(through);
    through += zero.slide::<8>(through);
    // Rounding in these sums must not choose a lane that has no atom.
    let filled = totals.simd_gt(0.0).to_bitmask();
    let reached = through.simd_gt(uniform(rng) * through[15]).to_bitmask() & filled;
    let lane = (if reached == 0 { filled } else { reached }).trailing_zeros() as usize % 16;
    let targets = totals * uniform(rng);
    let mut passed = i32x16::splat(simd, 0);
    for sums in &sums[..sums.len() - 1] {
        passed -= f32x16::load_array_ref(simd, sums).simd_le(targets).to_vector();
    }
    16 * passed[lane] as usize + lane
}
