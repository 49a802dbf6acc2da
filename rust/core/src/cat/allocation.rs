//! Draws each site's component given its history and its rate.
//!
//! A menu's lanes are in order of speed. A site's lane is reflected through the middle of its
//! conditional law, and its atom is drawn within that lane. The law is that of a Gibbs draw, but
//! the errors of one round cancel those of the last.

use super::component::Component;
use super::history::Summary;
use super::lanes::{RATES, has_wide_registers, inner_product, uniform};
use super::menu::{Lanes, Menu, Menus, NONE};
use super::process::states_in;
use super::relax::FRESH;
use super::slots::{Site, look_ahead};
use crate::random::Stream;
use crate::simd::rough_exp2;
use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;
use std::f32::consts::LOG2_E;
use std::hint::select_unpredictable;

/// What all the sites of a round share.
pub struct Allocator<'a> {
    pub menus: Menus,
    pub components: &'a [Component],
    pub summaries: &'a [Summary],
    /// `None` when all atoms have the same exit rates, so that a site's times cannot matter.
    pub rates: Option<[f32; RATES]>,
}

/// Some sites, with their rate categories and their labels.
pub type Task<'a> = (&'a [Site], &'a [u8], &'a mut [u32]);

/// Sites go through each stage this many at a time, so that their waits overlap.
const GROUP: usize = 8;

/// A site that is about to move.
#[derive(Clone, Copy, Default)]
struct Mover {
    index: usize,
    /// Its own atom's score, which is never far below the best.
    own_score: f32,
    lane: usize,
    vector: usize,
    target: f32,
}

impl Allocator<'_> {
    /// Gives each site a new label. `sums` is scratch space.
    #[simd]
    pub fn choose<S: Simd>(&self, simd: S, task: Task, sums: &mut Vec<Lanes>, stream: &mut Stream) {
        let ((sites, categories, labels), rng) = (task, &mut stream.clone());
        let rates = self.rates.map(|rates| rates.map(|rate| rate * -LOG2_E));
        let mut index = 0;
        for run in sites.chunk_by(|a, b| a.commonest == b.commonest) {
            let (menu, end) = (self.menus.of(run[0].commonest), index + run.len());
            let vectors = menu.log2_weights.len();
            sums.resize(sums.len().max(GROUP * vectors), Lanes::default());
            while index < end {
                let (mut movers, mut count) = ([Mover::default(); GROUP], 0);
                while index < end && count < GROUP {
                    look_ahead(self.summaries, index, |at| Some(sites.get(at)?.summary));
                    let own = menu.places[labels[index] as usize];
                    if own != NONE {
                        let summary = &self.summaries[sites[index].summary as usize];
                        let component = &self.components[labels[index] as usize];
                        let scores = &mut sums[count * vectors..][..vectors];
                        let mut own_score =
                            inner_product(simd, &summary.arrivals, &component.log2_floored);
                        if let Some(rates) = rates {
                            let rate = rates[usize::from(categories[index]) % RATES];
                            own_score +=
                                inner_product(simd, &summary.times, &component.exits) * rate;
                            score::<S, true>(simd, menu, summary, rate, scores);
                        } else {
                            score::<S, false>(simd, menu, summary, 0.0, scores);
                        }
                        let lane = own as usize % 16;
                        movers[count] = Mover { index, own_score, lane, ..Mover::default() };
                        count += 1;
                    }
                    index += 1;
                }
                for (mover, scores) in movers[..count].iter().zip(sums.chunks_exact_mut(vectors)) {
                    accumulate(simd, scores, mover.own_score);
                }
                draw_places(simd, &mut movers[..count], (sums, vectors), rng);
                for mover in &movers[..count] {
                    // Only rounding leads to an empty place.
                    let atom = menu.atoms[16 * mover.vector + mover.lane];
                    labels[mover.index] = if atom == NONE { labels[mover.index] } else { atom };
                }
            }
        }
        *stream = rng.clone();
    }
}

/// Fills in the base-two logarithms of a site's chances.
#[inline(always)]
fn score<S: Simd, const TIMED: bool>(
    simd: S,
    menu: &Menu,
    summary: &Summary,
    rate: f32,
    values: &mut [Lanes],
) {
    let mut scores = Scores { simd, menu, summary, rate, values, done: 0 };
    if has_wide_registers::<S>() {
        scores.add::<8, TIMED>();
    }
    scores.add::<4, TIMED>();
}

/// Turns scores into each lane's running sums of chances, relative to the site's own atom.
#[inline(always)]
fn accumulate<S: Simd>(simd: S, scores: &mut [Lanes], own_score: f32) {
    let mut totals = f32x16::splat(simd, 0.0);
    for lanes in scores {
        totals += rough_exp2(f32x16::load_array_ref(simd, &lanes.0) - own_score);
        lanes.0 = *totals;
    }
}

/// `sums` has so many `vectors` for each of the `movers`.
#[inline(always)]
fn draw_places<S: Simd>(
    simd: S,
    movers: &mut [Mover],
    (sums, vectors): (&[Lanes], usize),
    rng: &mut Stream,
) {
    for (mover, sums) in movers.iter_mut().zip(sums.chunks_exact(vectors)) {
        let totals = &sums[vectors - 1].0;
        mover.lane = reflect_lane(simd, totals, mover.lane, rng);
        mover.target = totals[mover.lane % 16] * uniform(rng);
    }
    // Binary searches, in step with each other.
    let mut width = vectors;
    while width > 1 {
        let half = width / 2;
        for (mover, sums) in movers.iter_mut().zip(sums.chunks_exact(vectors)) {
            let is_past = sums[mover.vector + half - 1].0[mover.lane % 16] <= mover.target;
            mover.vector += select_unpredictable(is_past, half, 0);
        }
        width -= half;
    }
}

/// One site's way through its menu.
struct Scores<'a, S: Simd> {
    simd: S,
    menu: &'a Menu,
    summary: &'a Summary,
    rate: f32,
    /// The first `done` of these are filled in.
    values: &'a mut [Lanes],
    done: usize,
}

impl<S: Simd> Scores<'_, S> {
    /// Goes on `VECTORS` at a time, for as long as that many are left.
    #[inline(always)]
    fn add<const VECTORS: usize, const TIMED: bool>(&mut self) {
        let (simd, menu) = (self.simd, self.menu);
        while let Some(weights) = menu.log2_weights[self.done..].first_chunk::<VECTORS>() {
            let mut scores = [f32x16::splat(simd, 0.0); VECTORS];
            for v in 0..VECTORS {
                scores[v] = f32x16::load_array_ref(simd, &weights[v].0);
            }
            for state in states_in(self.summary.visited) {
                let kinds = 1 + usize::from(TIMED);
                let first = kinds * (state * self.values.len() + self.done);
                let rows = &menu.rows[first..first + kinds * VECTORS];
                let (arrivals, time) =
                    (self.summary.arrivals[state], self.summary.times[state] * self.rate);
                for (score, rows) in scores.iter_mut().zip(rows.chunks_exact(kinds)) {
                    *score = f32x16::load_array_ref(simd, &rows[0].0).mul_add(arrivals, *score);
                    if TIMED {
                        *score = f32x16::load_array_ref(simd, &rows[1].0).mul_add(time, *score);
                    }
                }
            }
            for (lanes, score) in self.values[self.done..][..VECTORS].iter_mut().zip(scores) {
                lanes.0 = *score;
            }
            self.done += VECTORS;
        }
    }
}

/// With the lanes' `totals` laid end to end, the lane opposite a random point of `own`.
#[inline(always)]
fn reflect_lane<S: Simd>(simd: S, totals: &[f32; 16], own: usize, rng: &mut Stream) -> usize {
    let (own, own_total) = (own % 16, totals[own % 16]);
    let (totals, zero) = (f32x16::load_array_ref(simd, totals), f32x16::splat(simd, 0.0));
    let mut through = totals + zero.slide::<15>(totals);
    through += zero.slide::<14>(through);
    through += zero.slide::<12>(through);
    through += zero.slide::<8>(through);
    let (share, is_fresh) = (uniform(rng), uniform(rng) < FRESH as f32);
    let opposite = through[15] - through[own] + share * own_total;
    let target = if is_fresh { share * through[15] } else { opposite };
    let reached = through.simd_gt(target).to_bitmask();
    if reached == 0 { own } else { reached.trailing_zeros() as usize % 16 }
}
