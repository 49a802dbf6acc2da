//! The Poisson weights of every branch, and the sums of powers that make its transition table.

use super::lanes::{Partial, QUADS, RATES, UNIT, each_quad, per_rate, sets_of_sums, transpose};
use super::power::{OWN_QUADS, Power, own_quads};
use crate::alignment::STATES;
use crate::simd::exp;
use fearless_simd::{f32x16, prelude::*};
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

    /// Fills in the `columns` of a branch's P for these `states`.
    #[inline(always)]
    pub fn sum_columns<S: Simd>(
        &self,
        simd: S,
        (branch, powers): (usize, &[Power]),
        mut states: impl Iterator<Item = usize>,
        columns: &mut [Partial],
    ) {
        let weights = &self.weights[self.places[branch].clone()];
        let width = sets_of_sums::<S>(QUADS);
        while let Some(first) = states.next() {
            let pair = [first, if width == 2 { states.next().unwrap_or(first) } else { first }];
            let mut sums = [[f32x16::splat(simd, 0.0); QUADS]; 2];
            for (weight, power) in weights.iter().zip(powers) {
                for (sums, state) in sums[..width].iter_mut().zip(pair) {
                    let column = power.column(simd, state);
                    *sums =
                        each_quad!(q => f32x16::block_splat(column[q]).mul_add(weight.0, sums[q]));
                }
            }
            for (&sums, state) in sums[..width].iter().zip(pair) {
                columns[state].store(sums);
            }
        }
    }

    /// Fills in all the `columns`, some blocks as `mirror` images of the others. The rates go one
    /// register at a time, since the slow ones need fewer terms.
    #[inline(always)]
    pub fn sum_table<S: Simd>(
        &self,
        simd: S,
        (branch, powers): (usize, &[Power]),
        mirror: &Power,
        columns: &mut [Partial; STATES],
    ) {
        let columns = columns.as_chunks_mut::<4>().0;
        for first in (0..16).step_by(S::f32s::LEN) {
            let lanes = first..first + S::f32s::LEN;
            let weights = needed(&self.weights[self.places[branch].clone()], lanes.end - 1);
            for group in 0..QUADS {
                let blocks = sum_blocks(simd, (weights, powers), group, &lanes);
                for own in 0..OWN_QUADS {
                    let (quad, mut block) = (own_quads(group)[own], blocks[own]);
                    for (at, column) in columns[group].iter_mut().enumerate() {
                        block[at].store_slice(&mut column.lanes_mut(quad)[lanes.clone()]);
                        block[at] *= S::f32s::block_splat(mirror.quad(simd, 4 * group + at, quad));
                    }
                    if own > 0 {
                        let images = transpose(simd, block);
                        for (column, image) in columns[quad].iter_mut().zip(images) {
                            image.store_slice(&mut column.lanes_mut(group)[lanes.clone()]);
                        }
                    }
                }
            }
        }
    }
}

/// The `weights` without the tail that is negligible in this `lane`.
#[inline(always)]
fn needed(mut weights: &[Weight], lane: usize) -> &[Weight] {
    let negligible = TAIL * weights[1].0[lane];
    while weights.len() > LEAST_TERMS && weights[weights.len() - 1].0[lane] <= negligible {
        weights = &weights[..weights.len() - 1];
    }
    weights
}

/// The `own_quads` of a `group` of four columns of P, for the rates in these `lanes`.
#[inline(always)]
fn sum_blocks<S: Simd>(
    simd: S,
    (weights, powers): (&[Weight], &[Power]),
    group: usize,
    lanes: &Range<usize>,
) -> [[S::f32s; 4]; OWN_QUADS] {
    let (mut sums, quads) = ([[S::f32s::splat(simd, 0.0); 4]; OWN_QUADS], own_quads(group));
    // With no jump, only the diagonal has weight.
    let jumpless = S::f32s::from_slice(simd, &weights[0].0[lanes.clone()]);
    for at in 0..4 {
        sums[0][at] = jumpless * S::f32s::block_splat(UNIT[at].quads(simd, 0)[0]);
    }
    for (weight, power) in weights[1..].iter().zip(&powers[1..]) {
        let weight = S::f32s::from_slice(simd, &weight.0[lanes.clone()]);
        for own in 0..OWN_QUADS {
            for at in 0..4 {
                let entries = S::f32s::block_splat(power.quad(simd, 4 * group + at, quads[own]));
                sums[own][at] = entries.mul_add(weight, sums[own][at]);
            }
        }
    }
    sums
}

// Inlined, its logarithm would be taken for every branch.
#[cold]
#[inline(never)]
fn poisson_weight(jumps: u32, mean: f32) -> f32 {
    let mean = f64::from(mean).max(1e-300);
    (f64::from(jumps) * mean.ln() - mean - ln_factorial(jumps.into())).exp() as f32
}
