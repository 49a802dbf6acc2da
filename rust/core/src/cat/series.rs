//! The Poisson weights of every branch, and the sums of powers that make its transition table.

use super::lanes::{Partial, QUADS, RATES, each_quad, per_rate, transpose};
use super::power::{Power, own_quads};
use super::process::states_in;
use crate::alignment::STATES;
use crate::simd::exp;
use fearless_simd::prelude::*;
use statrs::function::factorial::ln_factorial;
use std::ops::Range;

/// A series stops where the rest is this share of the chance of a jump.
const TAIL: f32 = 1e-6;
/// Two jumps are always kept: they join states whose exchangeability is zero.
const LEAST_TERMS: usize = 3;
/// Past this mean, e^-mean underflows and the Poisson weights come from logarithms.
const LONG_BRANCH: f32 = 80.0;

/// Each rate's weight, in its four lanes.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Weight([f32; 16]);

#[derive(Default)]
pub struct Series {
    weights: Vec<Weight>,
    /// Where each branch's weights lie.
    places: Vec<Range<usize>>,
}

impl Series {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.weights.clear();
        self.places.clear();
    }

    /// Adds a branch's weights of 0, 1, … jumps, until the fastest rate's tail is negligible.
    #[inline(always)]
    pub fn push<S: Simd>(&mut self, simd: S, means: [f32; RATES]) {
        let (start, top) = (self.weights.len(), means[RATES - 1]);
        let mean = per_rate(simd, means);
        let mut weight = exp(-mean);
        for jumps in 0.. {
            if top > LONG_BRANCH {
                weight = per_rate(simd, means.map(|mean| poisson_weight(jumps, mean)));
            }
            let is_past_peak = jumps as f32 > top.max((LEAST_TERMS - 1) as f32);
            if is_past_peak && weight[15] <= TAIL * top.min(1.0) {
                break;
            }
            self.weights.push(Weight(*weight));
            weight *= mean * (1.0 / (jumps + 1) as f32);
        }
        self.places.push(start..self.weights.len());
        // This stops a search through the series that rounding has carried past its end.
        self.weights.push(Weight([f32::INFINITY; 16]));
    }

    #[inline(always)]
    pub fn most_terms(&self) -> usize {
        self.places.iter().map(Range::len).max().unwrap_or(0)
    }

    #[inline(always)]
    pub fn start(&self, branch: usize) -> u32 {
        self.places[branch].start as u32
    }

    /// The chance of this many jumps, in the series that begins at `start`.
    #[inline(always)]
    pub fn weight(&self, start: u32, jumps: usize, rate: u8) -> f32 {
        self.weights[start as usize + jumps].0[usize::from(rate) % RATES * 4]
    }

    /// The terms for the rates in the register that starts at lane `first`. Slow ones need fewer.
    #[inline(always)]
    fn terms<'a, S: Simd>(&'a self, branch: usize, powers: &'a [Power], first: usize) -> Terms<'a> {
        let mut weights = &self.weights[self.places[branch].clone()];
        let lanes = first..first + S::f32s::LEN;
        if lanes.end < 16 {
            let negligible = TAIL * weights[1].0[lanes.end - 1];
            let last = weights.iter().rposition(|weight| weight.0[lanes.end - 1] > negligible);
            weights = &weights[..last.map_or(0, |last| last + 1).max(LEAST_TERMS)];
        }
        Terms { weights, powers, lanes }
    }

    /// Fills in the `columns` of a branch's P for the `states` whose bits are set.
    #[inline(always)]
    pub fn sum_columns<S: Simd>(
        &self,
        simd: S,
        (branch, powers): (usize, &[Power]),
        states: u32,
        columns: &mut [Partial],
    ) {
        for lane in (0..16).step_by(S::f32s::LEN) {
            let (terms, mut states) = (self.terms::<S>(branch, powers, lane), states_in(states));
            // Two at a time, to hide the latency of the multiply-add.
            while let Some(first) = states.next() {
                let pair = [first, states.next().unwrap_or(first)];
                for (quad, sums) in terms.sum(simd, pair, each_quad!(q => q)).iter().enumerate() {
                    for (sum, state) in sums.iter().zip(pair) {
                        sum.store_slice(terms.lanes_of(&mut columns[state], quad));
                    }
                }
            }
        }
    }

    /// Fills in all the `columns`, with half the blocks as `mirror` images of the others.
    #[inline(always)]
    pub fn sum_table<S: Simd>(
        &self,
        simd: S,
        (branch, powers): (usize, &[Power]),
        mirror: &Power,
        columns: &mut [Partial; STATES],
    ) {
        let columns = columns.as_chunks_mut::<4>().0;
        for lane in (0..16).step_by(S::f32s::LEN) {
            let terms = self.terms::<S>(branch, powers, lane);
            for group in 0..QUADS {
                let (states, quads) = ([0, 1, 2, 3].map(|at| 4 * group + at), own_quads(group));
                let blocks = terms.sum(simd, states, quads);
                for own in 0..quads.len() {
                    let (quad, mut block) = (quads[own], blocks[own]);
                    for at in 0..4 {
                        block[at].store_slice(terms.lanes_of(&mut columns[group][at], quad));
                        block[at] *= S::f32s::block_splat(mirror.quad(simd, states[at], quad));
                    }
                    if own > 0 {
                        for (column, image) in columns[quad].iter_mut().zip(transpose(simd, block))
                        {
                            image.store_slice(terms.lanes_of(column, group));
                        }
                    }
                }
            }
        }
    }
}

struct Terms<'a> {
    weights: &'a [Weight],
    powers: &'a [Power],
    lanes: Range<usize>,
}

impl Terms<'_> {
    /// For each of some `quads` of rows, the entries of P in the columns of these `states`.
    #[inline(always)]
    fn sum<S: Simd, const WIDTH: usize, const HEIGHT: usize>(
        &self,
        simd: S,
        states: [usize; WIDTH],
        quads: [usize; HEIGHT],
    ) -> [[S::f32s; WIDTH]; HEIGHT] {
        let mut sums = [[S::f32s::splat(simd, 0.0); WIDTH]; HEIGHT];
        for (weight, power) in self.weights.iter().zip(self.powers) {
            let weight = S::f32s::from_slice(simd, &weight.0[self.lanes.clone()]);
            for row in 0..HEIGHT {
                for at in 0..WIDTH {
                    let entries = S::f32s::block_splat(power.quad(simd, states[at], quads[row]));
                    sums[row][at] = entries.mul_add(weight, sums[row][at]);
                }
            }
        }
        sums
    }

    #[inline(always)]
    fn lanes_of<'a>(&self, column: &'a mut Partial, quad: usize) -> &'a mut [f32] {
        &mut column.lanes_mut(quad)[self.lanes.clone()]
    }
}

// Inlined, its logarithm would be taken for every branch.
#[cold]
#[inline(never)]
fn poisson_weight(jumps: u32, mean: f32) -> f32 {
    let mean = f64::from(mean).max(1e-300);
    (f64::from(jumps) * mean.ln() - mean - ln_factorial(jumps.into())).exp() as f32
}
