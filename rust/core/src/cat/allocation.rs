//! Draws each site's component given its history and its rate.
//!
//! A menu's lanes are in order of speed. A site's lane is reflected through the middle of its
//! conditional law, and its atom is drawn within that lane. The law is that of a Gibbs draw, but
//! the errors of one round cancel those of the last.

use super::component::Component;
use super::few::Few;
use super::history::Summary;
use super::lanes::{RATES, uniform};
use super::menu::{Lanes, Menus, NONE, VECTORS};
use super::query::{Query, accumulate};
use super::relax::FRESH;
use super::slots::Site;
use crate::random::Stream;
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

/// Chances are computed for this many histories at a time, so that their waits overlap.
const GROUP: usize = 8;

/// A site that is about to move.
struct Mover {
    index: usize,
    /// Where the sums of its query start.
    sums: usize,
    /// Its place on the menu, and the one that it draws.
    own: usize,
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
        let (mut index, mut queries, mut movers) = (0, Vec::new(), Vec::new());
        for run in sites.chunk_by(|a, b| a.commonest == b.commonest) {
            let (menu, end) = (self.menus.of(run[0].commonest), index + run.len());
            let vectors = VECTORS * menu.log2_weights.len();
            sums.resize(sums.len().max(GROUP * vectors), Lanes::default());
            while index < end {
                queries.clear();
                movers.clear();
                let (mut histories, mut last) = (0, Few::NONE);
                while index < end && histories < GROUP {
                    if let Some(next) = sites.get(index + GROUP) {
                        self.summaries[next.summary as usize].prefetch(rates.is_some());
                    }
                    let (own, few) = (menu.places[labels[index] as usize], sites[index].few);
                    if own != NONE {
                        if few == Few::NONE {
                            let summary = &self.summaries[sites[index].summary as usize];
                            let rate =
                                rates.map(|rates| rates[usize::from(categories[index]) % RATES]);
                            let own = &self.components[labels[index] as usize];
                            let places = (movers.len(), histories * vectors);
                            queries.push(Query::new(simd, places, summary, rate, own));
                            histories += 1;
                        } else if few != last {
                            few.accumulate(simd, menu, &mut sums[histories * vectors..]);
                            histories += 1;
                        }
                        let (sums, own) = ((histories - 1) * vectors, own as usize);
                        movers.push(Mover { index, sums, own, lane: 0, vector: 0, target: 0.0 });
                        last = few;
                    }
                    index += 1;
                }
                if rates.is_some() {
                    accumulate::<S, 2>(simd, menu, &queries, sums);
                } else {
                    accumulate::<S, 1>(simd, menu, &queries, sums);
                }
                draw_places(simd, &mut movers, (sums, vectors), rng);
                for query in &queries {
                    let mover = &mut movers[query.mover];
                    let places = [mover.own, 16 * mover.vector + mover.lane];
                    if !query.accepts(simd, (menu, self.components), places, uniform(rng)) {
                        (mover.vector, mover.lane) = (mover.own / 16, mover.own % 16);
                    }
                }
                for mover in &movers {
                    // Only rounding leads to an empty place.
                    let atom = menu.atoms[16 * mover.vector + mover.lane];
                    labels[mover.index] = if atom == NONE { labels[mover.index] } else { atom };
                }
            }
        }
        *stream = rng.clone();
    }
}

/// `sums` has so many `vectors` for each query.
#[inline(always)]
fn draw_places<S: Simd>(
    simd: S,
    movers: &mut [Mover],
    (sums, vectors): (&[Lanes], usize),
    rng: &mut Stream,
) {
    for mover in movers.iter_mut() {
        let totals = &sums[mover.sums + vectors - 1].0;
        mover.lane = reflect_lane(simd, totals, mover.own, rng);
        mover.target = totals[mover.lane % 16] * uniform(rng);
    }
    // Binary searches, in step with each other.
    let mut width = vectors;
    while width > 1 {
        let half = width / 2;
        for mover in movers.iter_mut() {
            let is_past =
                sums[mover.sums + mover.vector + half - 1].0[mover.lane % 16] <= mover.target;
            mover.vector += select_unpredictable(is_past, half, 0);
        }
        width -= half;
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
