//! A history's chances on a menu, from their logarithms.
//!
//! The powers of two are interpolated between whole exponents, which takes a single conversion. The
//! chances are then up to 6% too high, so a move that they propose must pass `Query::accepts`.

use super::component::Component;
use super::history::Summary;
use super::lanes::inner_product;
use super::menu::{Lanes, Menu, Row, VECTORS};
use super::process::states_in;
use crate::alignment::STATES;
use fearless_simd::{f32x16, i32x16, prelude::*};

/// What one more in the exponent adds to the bits of an f32.
const OCTAVE: f32 = (1 << 23) as f32;
/// No exact chance is a smaller share of its rough one.
const LEAST_SHARE: f32 = 0.942;

pub struct Query<'a> {
    /// Its site's place among those that move, and where its running sums start.
    pub mover: usize,
    sums: usize,
    summary: &'a Summary,
    /// Its rate, negated and in bits.
    rate: Option<f32>,
    /// The score of its site's own atom, which is never far below the best.
    own_score: f32,
}

impl<'a> Query<'a> {
    #[inline(always)]
    pub fn new<S: Simd>(
        simd: S,
        (mover, sums): (usize, usize),
        summary: &'a Summary,
        rate: Option<f32>,
        own: &Component,
    ) -> Self {
        let mut query = Self { mover, sums, summary, rate, own_score: 0.0 };
        query.own_score = query.score(simd, own);
        query
    }

    /// The base-two logarithm of the history's likelihood.
    #[inline(always)]
    fn score<S: Simd>(&self, simd: S, atom: &Component) -> f32 {
        let mut score = inner_product(simd, &self.summary.arrivals, &atom.log2_floored);
        if let Some(rate) = self.rate {
            score += inner_product(simd, &self.summary.times, &atom.exits) * rate;
        }
        score
    }

    /// The Metropolis-Hastings test of a move between two places on the menu.
    #[inline(always)]
    pub fn accepts<S: Simd>(
        &self,
        simd: S,
        (menu, atoms): (&Menu, &[Component]),
        [from, to]: [usize; 2],
        uniform: f32,
    ) -> bool {
        if uniform < LEAST_SHARE {
            return true;
        }
        let Some(atom) = atoms.get(menu.atoms[to] as usize) else { return false };
        uniform * exact_share(self.own_score + menu.log2_weight(from))
            < exact_share(self.score(simd, atom) + menu.log2_weight(to))
    }

    /// The base-two logarithms of its chances in one block.
    #[inline(always)]
    fn scores<S: Simd, const KINDS: usize>(
        &self,
        simd: S,
        weights: &Row,
        rows: &[[Row; STATES]; KINDS],
    ) -> [f32x16<S>; VECTORS] {
        let (Summary { arrivals, times, visited, .. }, rate) =
            (self.summary, self.rate.unwrap_or(0.0));
        let mut scores = [f32x16::splat(simd, 0.0); VECTORS];
        for v in 0..VECTORS {
            scores[v] = f32x16::load_array_ref(simd, &weights[v].0);
        }
        for state in states_in(*visited) {
            for (rows, factor) in rows.iter().zip([arrivals[state], times[state] * rate]) {
                for (score, lanes) in scores.iter_mut().zip(&rows[state]) {
                    *score = f32x16::load_array_ref(simd, &lanes.0).mul_add(factor, *score);
                }
            }
        }
        scores
    }
}

/// Fills in each lane's running sums of rough chances. The queries take each block in turn, while it
/// is in the fastest cache.
#[inline(always)]
pub fn accumulate<S: Simd, const KINDS: usize>(
    simd: S,
    menu: &Menu,
    queries: &[Query],
    sums: &mut [Lanes],
) {
    let blocks = menu.rows.as_chunks::<STATES>().0.as_chunks::<KINDS>().0;
    for (block, (weights, rows)) in menu.log2_weights.iter().zip(blocks).enumerate() {
        for query in queries {
            let first = query.sums + VECTORS * block;
            let scores = query.scores(simd, weights, rows);
            // A whole shift keeps the rough chances' ratios, whichever atom the site is in.
            let shift = (127.0 - query.own_score.floor()) * OCTAVE;
            let mut totals = f32x16::splat(simd, 0.0);
            if block > 0 {
                totals = f32x16::load_array_ref(simd, &sums[first - 1].0);
            }
            for (lanes, score) in sums[first..first + VECTORS].iter_mut().zip(scores) {
                // These bounds keep the sums finite and normal.
                let bits = score.mul_add(OCTAVE, shift).max(7.0 * OCTAVE).min(227.0 * OCTAVE);
                totals += bits.to_int::<i32x16<S>>().bitcast::<f32x16<S>>();
                lanes.0 = *totals;
            }
        }
    }
}

/// A chance over its rough value.
fn exact_share(score: f32) -> f32 {
    let fraction = score - score.floor();
    fraction.exp2() / (1.0 + fraction)
}
