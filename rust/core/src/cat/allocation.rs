//! Draws each site's component given its history and its rate.
//!
//! The atoms on offer are dealt to the sixteen lanes of the vectors in order of speed. A site's
//! lane is reflected through the middle of its conditional law, and its atom is drawn within that
//! lane. The law is that of a Gibbs draw, but the errors of one round cancel those of the last.

use super::component::Component;
use super::history::Summary;
use super::lanes::{RATES, uniform};
use super::process::states_in;
use super::relax::FRESH;
use crate::alignment::STATES;
use crate::random::Stream;
use crate::simd::rough_exp2;
use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;
use std::f32::consts::LOG2_E;

/// An atom with no place on the menu, or a place with no atom.
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Lanes([f32; 16]);

pub struct Sites<'a> {
    pub summaries: &'a [Summary],
    pub categories: &'a [u8],
    pub labels: &'a mut [u32],
}

/// The atoms on offer. A site whose own atom is not among them keeps it.
pub struct Menu {
    atoms: Vec<u32>,
    places: Vec<u32>,
    log2_weights: Vec<Lanes>,
    /// For each state, the atoms' log2 frequencies and their exit rates.
    logs: Vec<Vec<Lanes>>,
    exits: Vec<Vec<Lanes>>,
    /// `None` when all atoms have the same exit rates, so that a site's times cannot matter.
    rates: Option<[f32; RATES]>,
}

/// One visited state's rows of the menu, each with its factor.
#[derive(Clone, Copy, Default)]
struct Term<'a> {
    logs: &'a [Lanes],
    exits: &'a [Lanes],
    arrivals: f32,
    time: f32,
}

impl Menu {
    /// Offers the atoms that weigh at least `least`.
    pub fn new(
        components: &[Component],
        weights: &[f64],
        least: f64,
        rates: Option<[f32; RATES]>,
    ) -> Self {
        let mut offered: Vec<(u64, u32)> = (0..weights.len())
            .filter(|&atom| weights[atom] >= least)
            .map(|atom| (components[atom].speed.to_bits(), atom as u32))
            .collect();
        offered.sort_unstable();
        let vectors = offered.len().div_ceil(16);
        let (mut atoms, mut places) = (vec![NONE; 16 * vectors], vec![NONE; weights.len()]);
        for (rank, &(_, atom)) in offered.iter().enumerate() {
            let place = 16 * (rank % vectors) + rank / vectors;
            (atoms[place], places[atom as usize]) = (atom, place as u32);
        }
        let log2_weights = row(&atoms, -1e9, |atom| (weights[atom] as f32).max(1e-37).log2());
        let rows = |states, values: fn(&Component) -> &[f32; STATES]| -> Vec<Vec<Lanes>> {
            let of_state = |state| row(&atoms, 0.0, |atom| values(&components[atom])[state]);
            (0..states).into_par_iter().map(of_state).collect()
        };
        let logs = rows(STATES, |component| &component.log2_floored);
        let exits = rows(if rates.is_some() { STATES } else { 0 }, |component| &component.exits);
        Self { atoms, places, log2_weights, logs, exits, rates }
    }

    /// Gives each site a new label. `sums` is scratch space.
    #[simd]
    pub fn choose<S: Simd>(
        &self,
        simd: S,
        sites: Sites,
        sums: &mut Vec<Lanes>,
        stream: &mut Stream,
    ) {
        sums.resize(self.log2_weights.len(), Lanes::default());
        if self.rates.is_some() {
            self.choose_each::<S, true>(simd, sites, sums, stream);
        } else {
            self.choose_each::<S, false>(simd, sites, sums, stream);
        }
    }

    #[inline(always)]
    fn choose_each<S: Simd, const TIMED: bool>(
        &self,
        simd: S,
        Sites { summaries, categories, labels }: Sites,
        sums: &mut [Lanes],
        stream: &mut Stream,
    ) {
        let rng = &mut stream.clone();
        let rates = self.rates.unwrap_or_default().map(|rate| rate * -LOG2_E);
        let mut terms = [Term::default(); STATES];
        for ((label, summary), &category) in labels.iter_mut().zip(summaries).zip(categories) {
            let own = self.places[*label as usize];
            if own == NONE {
                continue;
            }
            // Scores are relative to the site's own atom, which is never far below the best.
            let (vector, lane) = (own as usize / 16, own as usize % 16);
            let (mut count, mut own_score) = (0, self.log2_weights[vector].0[lane]);
            for state in states_in(summary.visited) {
                let term = &mut terms[count];
                (term.logs, term.arrivals) = (&self.logs[state], summary.arrivals[state]);
                own_score += term.arrivals * term.logs[vector].0[lane];
                if TIMED {
                    term.exits = &self.exits[state];
                    term.time = summary.times[state] * rates[usize::from(category) % RATES];
                    own_score += term.time * term.exits[vector].0[lane];
                }
                count += 1;
            }
            let mut scores = Scores {
                terms: &terms[..count],
                own_score,
                sums,
                done: 0,
                totals: f32x16::splat(simd, 0.0),
            };
            scores.add::<8, TIMED>(&self.log2_weights);
            scores.add::<4, TIMED>(&self.log2_weights);
            scores.add::<2, TIMED>(&self.log2_weights);
            scores.add::<1, TIMED>(&self.log2_weights);
            let totals = scores.totals;
            let lane = reflect_lane(totals, lane, rng);
            let target = totals[lane] * uniform(rng);
            let vector = sums[..sums.len() - 1].partition_point(|sums| sums.0[lane] <= target);
            // Only rounding leads to an empty place.
            let atom = self.atoms[16 * vector + lane];
            *label = if atom == NONE { *label } else { atom };
        }
        *stream = rng.clone();
    }
}

fn row(atoms: &[u32], empty: f32, value: impl Fn(usize) -> f32) -> Vec<Lanes> {
    let entry = |atom| if atom == NONE { empty } else { value(atom as usize) };
    atoms.as_chunks().0.iter().map(|atoms| Lanes(atoms.map(entry))).collect()
}

/// One site's way through the menu.
struct Scores<'a, S: Simd> {
    terms: &'a [Term<'a>],
    own_score: f32,
    /// Each lane's running sum of chances, for the `done` vectors so far, and the last of them.
    sums: &'a mut [Lanes],
    done: usize,
    totals: f32x16<S>,
}

impl<S: Simd> Scores<'_, S> {
    /// Goes on `VECTORS` at a time, for as long as that many are left.
    #[inline(always)]
    fn add<const VECTORS: usize, const TIMED: bool>(&mut self, log2_weights: &[Lanes]) {
        let simd = self.totals.token();
        while let Some(weights) = log2_weights[self.done..].first_chunk::<VECTORS>() {
            let here = self.done..self.done + VECTORS;
            let mut scores = [self.totals; VECTORS];
            for v in 0..VECTORS {
                scores[v] = f32x16::load_array_ref(simd, &weights[v].0) - self.own_score;
            }
            for term in self.terms {
                add_times(&mut scores, &term.logs[here.clone()], term.arrivals);
                if TIMED {
                    add_times(&mut scores, &term.exits[here.clone()], term.time);
                }
            }
            for (sums, score) in self.sums[here].iter_mut().zip(scores) {
                self.totals += rough_exp2(score);
                sums.0 = *self.totals;
            }
            self.done += VECTORS;
        }
    }
}

#[inline(always)]
fn add_times<S: Simd, const N: usize>(sums: &mut [f32x16<S>; N], row: &[Lanes], factor: f32) {
    for v in 0..N {
        sums[v] = f32x16::load_array_ref(sums[v].token(), &row[v].0).mul_add(factor, sums[v]);
    }
}

/// With the lanes' `totals` laid end to end, the lane opposite a random point of `own`.
#[inline(always)]
fn reflect_lane<S: Simd>(totals: f32x16<S>, own: usize, rng: &mut Stream) -> usize {
    let zero = f32x16::splat(totals.token(), 0.0);
    let mut through = totals + zero.slide::<15>(totals);
    through += zero.slide::<14>(through);
    through += zero.slide::<12>(through);
    through += zero.slide::<8>(through);
    let (share, is_fresh) = (uniform(rng), uniform(rng) < FRESH as f32);
    let opposite = through[15] - through[own] + share * totals[own];
    let target = if is_fresh { share * through[15] } else { opposite };
    let reached = through.simd_gt(target).to_bitmask();
    if reached == 0 { own } else { reached.trailing_zeros() as usize % 16 }
}
