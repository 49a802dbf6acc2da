//! Chooses the few components under which a site is pruned.
//!
//! Each component is scored by the chance of the site's parsimony history, with the rate
//! integrated out. That only sets its chance of being chosen: the best are certain, the rest are
//! sampled systematically, and each counts in inverse proportion to its chance. So a poor screen
//! costs precision and never accuracy.

use crate::alignment::{Matrix, Profile, STATES};
use crate::parsimony::Sketch;
use crate::random::Stream;
use crate::simd::rough_exp2;
use fearless_simd::{f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;
use rand::RngExt;

/// Chances are whole shares of this, so that the sampling is exact and none is zero.
const CERTAIN: i32 = 1 << 20;
/// One history says more about a profile than the column does, so its score is flattened.
const TEMPER: f32 = 0.8;
/// And it leaves out the hidden changes, which would offset part of the cost of waiting.
const WAITING: f32 = 0.5;

type Lanes = [f32; 16];

/// A component that a site is pruned under, and the factor on that likelihood.
pub struct Choice {
    pub site: u32,
    pub component: u32,
    pub factor: f32,
}

pub struct Screen {
    /// For each sixteen components and each state, their log2 frequencies and their exit rates.
    blocks: Vec<[[Lanes; 2]; STATES]>,
    shape: f32,
    /// How many components a site is pruned under, on average at most.
    pruned: f32,
}

impl Screen {
    pub fn new(
        profiles: &[Profile],
        exchangeabilities: &Matrix,
        shape: f64,
        pruned: usize,
    ) -> Self {
        let mut blocks = vec![[[[0.0; 16]; 2]; STATES]; profiles.len().div_ceil(16)];
        for (index, profile) in profiles.iter().enumerate() {
            for (a, [logs, exits]) in blocks[index / 16].iter_mut().enumerate() {
                let flows = (0..STATES).filter(|&b| b != a);
                logs[index % 16] = (profile[a].max(1e-10) as f32).log2();
                exits[index % 16] =
                    flows.map(|b| exchangeabilities[a][b] * profile[b]).sum::<f64>() as f32;
            }
        }
        Self { blocks, shape: shape as f32, pruned: pruned as f32 }
    }

    /// Appends a sample whose weighted sum of likelihoods is unbiased for the sum over all.
    ///
    /// With `own`, a component drawn from the site's posterior, the sample is conditioned on
    /// holding it. Then the reciprocal of the sum is unbiased, which a harmonic mean needs.
    #[simd]
    pub fn choose<S: Simd>(
        &self,
        simd: S,
        (site, sketch, own): (usize, &Sketch, Option<usize>),
        weights: &[Lanes],
        (chances, chosen): (&mut [Lanes], &mut Vec<Choice>),
        rng: &mut Stream,
    ) {
        self.score(simd, sketch, weights, chances);
        self.spread(simd, weights, chances);
        let chances = chances.as_flattened();
        let mut place = match own {
            Some(own) => {
                let before =
                    chances[..own].iter().fold(0, |sum, &c| (sum + c as i32) & (CERTAIN - 1));
                (-before - rng.random_range(1..=chances[own] as i32)).rem_euclid(CERTAIN)
            }
            None => rng.random_range(0..CERTAIN),
        };
        for (component, (&chance, weight)) in chances.iter().zip(weights.as_flattened()).enumerate()
        {
            place += chance as i32;
            if place >= CERTAIN {
                place -= CERTAIN;
                let factor = weight * CERTAIN as f32 / chance;
                chosen.push(Choice { site: site as u32, component: component as u32, factor });
            }
        }
    }

    /// Each component's weight times its rough likelihood, up to a factor.
    #[inline(always)]
    fn score<S: Simd>(&self, simd: S, sketch: &Sketch, weights: &[Lanes], scores: &mut [Lanes]) {
        let (mut terms, mut count, mut events) = ([(0, 0.0, 0.0); STATES], 0, 0.0_f32);
        for (state, &arrivals) in sketch.arrivals.iter().enumerate().filter(|(_, n)| **n > 0.0) {
            // Another history may need fewer returns to a state, so they count as their 3/4 power.
            let arrivals = arrivals / arrivals.sqrt().sqrt();
            terms[count] = (state, TEMPER * arrivals, WAITING * sketch.times[state] / self.shape);
            (count, events) = (count + 1, events + arrivals);
        }
        let power = TEMPER * (self.shape + (events - 1.0).max(0.0));
        let lowest = f32x16::splat(simd, f32::MIN);
        let mut best = lowest;
        for ((block, weights), scores) in self.blocks.iter().zip(weights).zip(&mut *scores) {
            let (mut fit, mut wait) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
            for &(state, arrivals, time) in &terms[..count] {
                let [logs, exits] = &block[state];
                fit = f32x16::load_array_ref(simd, logs).mul_add(arrivals, fit);
                wait = f32x16::load_array_ref(simd, exits).mul_add(time, wait);
            }
            let score = rough_log2(wait).mul_add(-power, fit);
            best =
                best.max(f32x16::load_array_ref(simd, weights).simd_gt(0.0).select(score, lowest));
            *scores = *score;
        }
        let best = best.reduce_max();
        for (scores, weights) in scores.iter_mut().zip(weights) {
            let behind = (f32x16::load_array_ref(simd, scores) - best).max(-40.0).min(0.0);
            *scores = *(rough_exp2(behind) * f32x16::load_array_ref(simd, weights));
        }
    }

    /// Turns scores into chances. What the certain components cannot use goes to the others.
    #[inline(always)]
    fn spread<S: Simd>(&self, simd: S, weights: &[Lanes], scores: &mut [Lanes]) {
        let zero = f32x16::splat(simd, 0.0);
        let is_exact = self.pruned >= (16 * scores.len()) as f32;
        let mut scale = if is_exact { 1e30 } else { 0.0 };
        for _ in 0..if is_exact { 0 } else { 3 } {
            let (mut certain, mut rest) = (zero, zero);
            for scores in &*scores {
                let scores = f32x16::load_array_ref(simd, scores);
                let is_certain = (scores * scale).simd_ge(1.0);
                certain += is_certain.select(zero + 1.0, zero);
                rest += is_certain.select(zero, scores);
            }
            let left = self.pruned - certain.reduce_sum();
            scale = (left / rest.reduce_sum()).min(1e30).max(scale);
        }
        for (scores, weights) in scores.iter_mut().zip(weights) {
            let chance = (f32x16::load_array_ref(simd, scores) * scale).min(1.0) * CERTAIN as f32;
            let is_offered = f32x16::load_array_ref(simd, weights).simd_gt(0.0);
            *scores = *is_offered.select(chance.round_ties_even().max(1.0), zero);
        }
    }
}

/// log2 of a positive number, to within 0.002.
#[inline(always)]
fn rough_log2<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let bits = x.bitcast::<i32x16<S>>();
    let rest = ((bits & 0x007f_ffff) | 0x3f80_0000).bitcast::<f32x16<S>>() - 1.0;
    let whole: f32x16<S> = ((bits >> 23_u32) - 127).to_float();
    rest.mul_add(0.1564, -0.5773).mul_add(rest, 1.4209).mul_add(rest, whole)
}
