//! Substitution histories: how they are kept, and what they say about the parameters.

use super::few::Few;
use super::process::{MISSING, Setting};
use super::pruning::{BATCH, Bytes};
use crate::alignment::STATES;
use fearless_simd::{f32x16, mask32x16, prelude::*};
use fearless_simd_macros::simd;
use prefetch_index::prefetch_index;

/// One site's history, reduced to what its likelihood under any profile and rate depends on.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Summary {
    /// How often each state was entered, the root's included.
    pub arrivals: [f32; STATES],
    /// A bit for each state with an arrival.
    pub visited: u32,
    pub rate: u8,
    pub events: i32,
    /// Only Poisson gives it.
    pub few: Few,
    /// The branch length spent in each state, before the site's rate. Under Poisson only their
    /// sum matters, and the first holds it. They come last, so Poisson reads a cache line less.
    pub times: [f32; STATES],
}

impl Summary {
    /// Summaries are read out of order, so each is asked for early.
    #[inline(always)]
    pub fn prefetch(&self, is_timed: bool) {
        prefetch_index(&self.arrivals[..], 0);
        prefetch_index(&self.times[..], 0);
        if is_timed {
            prefetch_index(&self.times[..], STATES - 1);
        }
    }

    #[inline(always)]
    pub fn arrive(&mut self, state: usize) {
        self.arrivals[state] += 1.0;
        self.visited |= 1 << state;
    }
}

#[derive(Clone, Copy)]
pub struct Substitution {
    pub branch: u32,
    /// The share of the branch that lies after it.
    pub rest: f32,
    /// Its site's place in the batch.
    pub slot: u8,
    pub from: u8,
    pub to: u8,
}

/// The histories of a run of sites. They hold shares of branches, so they outlive new lengths.
#[derive(Default)]
pub struct Histories {
    /// For each batch and branch, the sites' states at its top.
    tops: Vec<Bytes>,
    substitutions: Vec<Substitution>,
    /// How many sites and substitutions each batch has.
    batches: Vec<(usize, usize)>,
    /// Poisson keeps only this: for each sixteen sites and branch, a bit for those with data below.
    pub informed: Vec<u16>,
    pub tally: Tally,
}

/// Totals over sites.
#[derive(Clone, Default)]
pub struct Tally {
    pub log_likelihood: f64,
    pub branch_events: Vec<u32>,
    /// The events that each branch would expect per unit of length.
    pub branch_exposures: Vec<f64>,
    pub changes: [[u32; STATES]; STATES],
}

impl Tally {
    pub fn add(mut self, other: &Self) -> Self {
        self.log_likelihood += other.log_likelihood;
        self.branch_events.resize(other.branch_events.len(), 0);
        self.branch_exposures.resize(other.branch_exposures.len(), 0.0);
        add(&mut self.branch_events, &other.branch_events);
        add(&mut self.branch_exposures, &other.branch_exposures);
        add(self.changes.as_flattened_mut(), other.changes.as_flattened());
        self
    }
}

#[inline(always)]
pub fn add<T: Copy + std::ops::AddAssign>(sums: &mut [T], values: &[T]) {
    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += value);
}

/// A value for each state, padded so that a look-up needs no check. `MISSING` is in the padding.
type Padded = [f32; 32];

impl Histories {
    pub fn clear(&mut self, branches: usize) {
        self.tops.clear();
        self.substitutions.clear();
        self.batches.clear();
        self.informed.clear();
        self.tally = Tally {
            branch_events: vec![0; branches],
            branch_exposures: vec![0.0; branches],
            ..Tally::default()
        };
    }

    /// Room for the next batch's states at the top of each branch.
    pub fn open_batch(&mut self) -> &mut [Bytes] {
        let start = self.tops.len();
        self.tops.resize(start + self.tally.branch_events.len(), [MISSING; BATCH]);
        &mut self.tops[start..]
    }

    /// Adds the batch to the tally, and its `changes` to its sites' summaries.
    #[inline(always)]
    pub fn close_batch(
        &mut self,
        changes: &[Substitution],
        setting: &Setting,
        summaries: &mut [Summary],
    ) {
        let (tally, mut exits, mut rates) = (&mut self.tally, Padded::default(), [0.0; BATCH]);
        exits[..STATES].copy_from_slice(setting.exits);
        let exit = |state: u8| exits[usize::from(state % 32)];
        for (rate, summary) in rates.iter_mut().zip(&*summaries) {
            *rate = setting.rates[usize::from(summary.rate)];
        }
        let rates = &rates[..summaries.len()];
        let tops = &self.tops[self.tops.len() - tally.branch_events.len()..];
        // Four branches at once, so that no sum waits for its last addition.
        for (exposures, tops) in tally.branch_exposures.chunks_mut(4).zip(tops.chunks(4)) {
            let tops: [&Bytes; 4] = std::array::from_fn(|at| &tops[at.min(tops.len() - 1)]);
            let mut sums = [0.0; 4];
            for (slot, rate) in rates.iter().enumerate().take(BATCH) {
                add(&mut sums, &tops.map(|tops| rate * exit(tops[slot])));
            }
            add(exposures, &sums.map(f64::from));
        }
        for &Substitution { branch, rest, slot, from, to } in changes {
            let (branch, slot) = (branch as usize, usize::from(slot));
            summaries[slot].events += 1;
            summaries[slot].arrive(to.into());
            tally.changes[usize::from(from)][usize::from(to)] += 1;
            tally.branch_events[branch] += 1;
            tally.branch_exposures[branch] +=
                f64::from((exit(to) - exit(from)) * rates[slot] * rest);
        }
        self.substitutions.extend_from_slice(changes);
        self.batches.push((summaries.len(), changes.len()));
    }

    /// Fills in each site's `times` for these `lengths`.
    #[simd]
    pub fn measure_times<S: Simd>(&self, simd: S, lengths: &[f32], summaries: &mut [Summary]) {
        let blocks = self.informed.chunks_exact(self.tally.branch_events.len());
        for (summaries, informed) in summaries.chunks_mut(16).zip(blocks) {
            let mut sums = f32x16::splat(simd, 0.0);
            for (&lanes, &length) in informed.iter().zip(lengths) {
                sums = mask32x16::from_bitmask(simd, lanes.into()).select(sums + length, sums);
            }
            summaries.iter_mut().zip(*sums).for_each(|(summary, sum)| summary.times[0] = sum);
        }
        let (mut summaries, mut changes) = (summaries.iter_mut(), self.substitutions.iter());
        let mut times = [Padded::default(); BATCH];
        for (tops, &(sites, count)) in self.tops.chunks_exact(lengths.len()).zip(&self.batches) {
            let times = &mut times[..sites];
            for (tops, length) in tops.iter().zip(lengths) {
                for (times, state) in times.iter_mut().zip(tops) {
                    times[usize::from(state % 32)] += length;
                }
            }
            for change in changes.by_ref().take(count) {
                let time = change.rest * lengths[change.branch as usize];
                times[usize::from(change.slot)][usize::from(change.from % 32)] -= time;
                times[usize::from(change.slot)][usize::from(change.to % 32)] += time;
            }
            for (times, summary) in times.iter_mut().zip(&mut summaries) {
                summary.times.copy_from_slice(&std::mem::take(times)[..STATES]);
            }
        }
    }
}
