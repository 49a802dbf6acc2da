//! Substitution histories: how they are kept, and what they say about the parameters.

use super::process::{MISSING, states_in};
use crate::alignment::STATES;
use fearless_simd::{f32x16, mask32x16, prelude::*};
use fearless_simd_macros::simd;

/// One site's history, reduced to what its likelihood under any profile and rate depends on.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    /// How often each state was entered, the root's included.
    pub arrivals: [f32; STATES],
    /// The branch length spent in each state, before the site's rate. Under Poisson only their
    /// sum matters, and the first holds it.
    pub times: [f32; STATES],
    /// A bit for each state with an arrival.
    pub visited: u32,
    pub events: u32,
    pub rate: u8,
}

impl Summary {
    #[inline(always)]
    pub fn arrive(&mut self, state: usize) {
        self.arrivals[state] += 1.0;
        self.visited |= 1 << state;
    }
}

#[derive(Clone, Copy)]
struct Substitution {
    branch: u32,
    /// The share of the branch that lies after it.
    rest: f32,
    from: u8,
    to: u8,
}

/// The histories of a run of sites. They hold shares of branches, so they outlive new lengths.
#[derive(Default)]
pub struct Histories {
    /// For each site, the state at the top of each branch, padded to whole vectors.
    tops: Vec<u8>,
    substitutions: Vec<Substitution>,
    /// Where each site's substitutions end.
    ends: Vec<usize>,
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

/// The events per unit of length in each state, padded so that a look-up needs no check.
pub type Speeds = [f64; 32];

/// Takes down one site's history as it is drawn.
pub struct Recorder<'a> {
    histories: &'a mut Histories,
    summary: &'a mut Summary,
}

impl Histories {
    pub fn clear(&mut self, branches: usize) {
        self.tops.clear();
        self.substitutions.clear();
        self.ends.clear();
        self.informed.clear();
        self.tally = Tally {
            branch_events: vec![0; branches],
            branch_exposures: vec![0.0; branches],
            ..Tally::default()
        };
    }

    #[inline(always)]
    pub fn record<'a>(&'a mut self, summary: &'a mut Summary, rate: usize) -> Recorder<'a> {
        *summary = Summary { rate: rate as u8, ..Summary::default() };
        Recorder { histories: self, summary }
    }

    /// Fills in each site's `times` for these `lengths`, which are padded to whole vectors.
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
        let mut start = 0;
        let sites = self.tops.chunks_exact(lengths.len()).zip(&self.ends);
        for (summary, (tops, &end)) in summaries.iter_mut().zip(sites) {
            for state in states_in(summary.visited) {
                let mut sum = f32x16::splat(simd, 0.0);
                for (tops, lengths) in tops.as_chunks::<16>().0.iter().zip(lengths.as_chunks().0) {
                    let here = f32x16::from_fn(simd, |lane| f32::from(tops[lane]));
                    let with = sum + f32x16::load_array_ref(simd, lengths);
                    sum = here.simd_eq(state as f32).select(with, sum);
                }
                summary.times[state] = sum.reduce_sum();
            }
            for change in &self.substitutions[std::mem::replace(&mut start, end)..end] {
                let time = change.rest * lengths[change.branch as usize];
                summary.times[usize::from(change.from)] -= time;
                summary.times[usize::from(change.to)] += time;
            }
        }
    }
}

impl Recorder<'_> {
    #[inline(always)]
    pub fn arrive(&mut self, state: usize) {
        self.summary.arrive(state);
    }

    #[inline(always)]
    pub fn path_start(&self) -> usize {
        self.histories.substitutions.len()
    }

    /// A change at `time`, on a clock whose reading at the branch's foot goes to `path_end`.
    #[inline(always)]
    pub fn substitute(&mut self, branch: usize, from: usize, to: usize, time: f32) {
        self.histories.tally.branch_events[branch] += 1;
        self.summary.events += 1;
        self.arrive(to);
        self.histories.tally.changes[from][to] += 1;
        let (branch, from, to) = (branch as u32, from as u8, to as u8);
        self.histories.substitutions.push(Substitution { branch, rest: time, from, to });
    }

    #[inline(always)]
    pub fn path_end(&mut self, start: usize, time: f32) {
        for change in &mut self.histories.substitutions[start..] {
            change.rest = 1.0 - change.rest / time;
        }
    }

    /// Closes the site, given the state at the top of each branch.
    #[inline(always)]
    pub fn finish(self, tops: &[u8], speeds: &Speeds) {
        let Histories { tops: all_tops, substitutions, ends, tally, .. } = self.histories;
        for (exposure, &state) in tally.branch_exposures.iter_mut().zip(tops) {
            *exposure += speeds[usize::from(state % 32)];
        }
        for change in &substitutions[ends.last().copied().unwrap_or(0)..] {
            let gain = speeds[usize::from(change.to % 32)] - speeds[usize::from(change.from % 32)];
            tally.branch_exposures[change.branch as usize] += gain * f64::from(change.rest);
        }
        debug_assert!(tops[tally.branch_events.len()..].iter().all(|&state| state == MISSING));
        all_tops.extend_from_slice(tops);
        ends.push(substitutions.len());
    }
}
