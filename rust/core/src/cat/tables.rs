//! Any exchangeabilities, by uniformization.
//!
//! With Ω the largest exit rate and B = I + Q/Ω, P(t) = Σ Poisson(n; Ωt) Bⁿ. No term is negative,
//! so f32 keeps even the rarest changes accurate, and the same powers of B give the paths.

use super::lanes::{
    Partial, QUADS, Quads, RATES, UNIT, Vectors, cell, draw_state, each_quad, has_wide_registers,
    multiply, per_rate,
};
use super::process::{Setting, Step};
use crate::alignment::STATES;
use crate::random::Stream;
use crate::simd::exp;
use fearless_simd::{f32x16, prelude::*};
use statrs::function::factorial::ln_factorial;
use std::ops::Range;

/// The series stops where the rest is this share of the chance of a jump.
const TAIL: f32 = 1e-6;
/// Past this mean, e^-mean underflows and the Poisson weights come from logarithms.
const LONG_BRANCH: f32 = 80.0;

/// A power of B. Each `Partial` holds four columns where it would hold four rates. A last column
/// has each state's chance to leave and return.
#[derive(Clone, Default)]
pub struct Power([Partial; QUADS + 1]);

/// A place in a `Power`.
#[derive(Clone, Copy)]
pub struct Entry {
    group: u8,
    cell: u8,
}

impl Entry {
    pub const RETURN: u8 = STATES as u8;

    #[inline(always)]
    pub fn new(row: u8, column: u8) -> Self {
        Self { group: column / 4, cell: cell(row, column % 4) }
    }
}

impl Power {
    #[inline(always)]
    pub fn at(&self, entry: Entry) -> f32 {
        self.0[usize::from(entry.group)].at(entry.cell)
    }

    #[inline(always)]
    fn set(&mut self, entry: Entry, value: f32) {
        self.0[usize::from(entry.group)].set(entry.cell, value);
    }

    #[inline(always)]
    fn column<S: Simd>(&self, simd: S, column: usize) -> Quads<S> {
        self.0[column / 4].quads(simd, column % 4)
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Weight([f32; 16]);

pub struct Tables {
    pub profile: Partial,
    /// The rows of B without its diagonal, and that diagonal.
    jumps: Box<[Partial; STATES]>,
    stays: [f32; STATES],
    powers: Vec<Power>,
    /// The Poisson weights of every branch, and where each branch's lie.
    weights: Vec<Weight>,
    series: Vec<Range<usize>>,
    /// The columns of P for each inner branch. Those come after the tips' branches.
    columns: Vec<[Partial; STATES]>,
    tips: usize,
    quiet: Vec<Partial>,
}

impl Default for Tables {
    fn default() -> Self {
        let mut identity = Power::default();
        (0..STATES as u8).for_each(|state| identity.set(Entry::new(state, state), 1.0));
        Self {
            profile: Partial::ZEROS,
            jumps: Box::new([Partial::ZEROS; STATES]),
            stays: [0.0; STATES],
            powers: vec![identity],
            weights: Vec::new(),
            series: Vec::new(),
            columns: Vec::new(),
            tips: 0,
            quiet: Vec::new(),
        }
    }
}

impl Tables {
    /// Appends the weights of 0, 1, … jumps, until the fastest rate's tail is negligible.
    #[inline(always)]
    fn push_weights<S: Simd>(&mut self, simd: S, means: [f32; RATES]) {
        let (start, top) = (self.weights.len(), means[RATES - 1]);
        let mean = per_rate(simd, means);
        let mut weight = exp(-mean);
        for jumps in 0.. {
            if top > LONG_BRANCH {
                weight = per_rate(simd, means.map(|mean| poisson_weight(jumps, mean)));
            }
            // Two jumps are always kept: they join states whose exchangeability is zero.
            if jumps as f32 > top.max(2.0) && weight[15] <= TAIL * top.min(1.0) {
                break;
            }
            self.weights.push(Weight(*weight));
            weight *= mean * (1.0 / (jumps + 1) as f32);
        }
        self.series.push(start..self.weights.len());
        // This stops a search through the series that rounding has carried past its end.
        self.weights.push(Weight([f32::INFINITY; 16]));
    }

    #[inline(always)]
    fn raise_powers<S: Simd>(&mut self, simd: S, setting: &Setting, bound: f32) {
        let mut columns = [Partial::ZEROS; STATES];
        let profile = self.profile.load(simd);
        for state in 0..STATES {
            self.stays[state] = 1.0 - setting.exits[state] / bound;
            let row = setting.exchangeabilities[state].map(|value| value as f32 / bound);
            let row = Partial::repeat(simd, &row).load(simd);
            self.jumps[state].store(each_quad!(q => row[q] * profile[q]));
            let stay = UNIT[state].load(simd);
            columns[state].store(
                each_quad!(q => stay[q].mul_add(self.stays[state], row[q] * setting.profile[state])),
            );
        }
        let highest = self.series.iter().map(Range::len).max().unwrap_or(0);
        if self.powers.len() <= highest {
            self.powers.resize(highest + 1, Power::default());
        }
        let mut unchanged = [1.0; STATES];
        for n in 1..=highest {
            for group in 0..QUADS {
                let next = multiply(simd, &columns, &self.powers[n - 1].0[group]);
                self.powers[n].0[group].store(next);
            }
            let power = &mut self.powers[n];
            for ((state, unchanged), stay) in (0..).zip(&mut unchanged).zip(self.stays) {
                *unchanged *= stay;
                let returned = power.at(Entry::new(state, state)) - *unchanged;
                power.set(Entry::new(state, Entry::RETURN), returned.max(0.0));
            }
        }
    }

    #[inline(always)]
    pub fn prepare<S: Simd>(&mut self, simd: S, setting: &Setting, tips: usize) {
        let branches = setting.lengths.len();
        let bound = setting.exits.iter().fold(f32::MIN_POSITIVE, |most, &exit| most.max(exit));
        (self.profile, self.tips) = (Partial::repeat(simd, setting.profile), tips);
        self.quiet.resize(branches, Partial::ZEROS);
        self.weights.clear();
        self.series.clear();
        let exits = Partial::repeat(simd, setting.exits).load(simd);
        for (branch, &length) in setting.lengths.iter().enumerate() {
            let time = per_rate(simd, setting.rates) * -length;
            self.quiet[branch].store(each_quad!(q => exp(exits[q] * time)));
            self.push_weights(simd, setting.rates.map(|rate| rate * length * bound));
        }
        self.raise_powers(simd, setting, bound);
        self.columns.resize(branches - tips, [Partial::ZEROS; STATES]);
    }

    /// Must come before the branch is crossed.
    #[inline(always)]
    pub fn sum_inner_columns<S: Simd>(&mut self, simd: S, branch: usize) {
        let mut inner = std::mem::take(&mut self.columns);
        self.sum_columns(simd, branch, 0..STATES, &mut inner[branch - self.tips]);
        self.columns = inner;
    }

    /// Fills in the `columns` of a branch's P for these `states`.
    #[inline(always)]
    pub fn sum_columns<S: Simd>(
        &self,
        simd: S,
        branch: usize,
        mut states: impl Iterator<Item = usize>,
        columns: &mut [Partial],
    ) {
        let weights = &self.weights[self.series[branch].clone()];
        let width = 1 + usize::from(has_wide_registers::<S>());
        while let Some(first) = states.next() {
            let pair = [first, if width == 2 { states.next().unwrap_or(first) } else { first }];
            let mut sums = [[f32x16::splat(simd, 0.0); QUADS]; 2];
            for (weight, power) in weights.iter().zip(&self.powers) {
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

    /// Carries likelihoods from the foot of an inner branch to its top.
    #[inline(always)]
    pub fn cross<S: Simd>(&self, simd: S, branch: usize, below: &Partial) -> Vectors<S> {
        multiply(simd, &self.columns[branch - self.tips], below)
    }

    /// The probability that nothing happens on the branch.
    #[inline(always)]
    pub fn quiet(&self, branch: usize) -> &Partial {
        &self.quiet[branch]
    }

    #[inline(always)]
    pub fn power(&self, jumps: usize) -> &Power {
        &self.powers[jumps]
    }

    /// The chance that a jump changes nothing.
    #[inline(always)]
    pub fn stay(&self, state: u8) -> f32 {
        self.stays[usize::from(state)]
    }

    #[inline(always)]
    pub fn series_start(&self, branch: usize) -> u32 {
        self.series[branch].start as u32
    }

    /// The chance of this many jumps, in the series that begins at `start`.
    #[inline(always)]
    pub fn weight(&self, start: u32, jumps: usize, rate: u8) -> f32 {
        self.weights[start as usize + jumps].0[usize::from(rate) % RATES * 4]
    }

    /// The state at the foot of an inner branch, given that something happens on it, and the
    /// entry of P that leads there.
    #[inline(always)]
    pub fn draw_end<S: Simd>(
        &self,
        simd: S,
        step: Step,
        below: Quads<S>,
        rng: &mut Stream,
    ) -> (u8, f32) {
        let (columns, from) = (&self.columns[step.branch - self.tips], usize::from(step.from));
        // By reversibility, a row of P is the profile times the column, up to a factor.
        let column = columns[from].quads(simd, step.rate.into());
        let (own, quiet) = (UNIT[from].quads(simd, 0), self.quiet[step.branch].at(step.cell()));
        let profile = self.profile.quads(simd, 0);
        let weights =
            each_quad!(q => (column[q] - own[q] * quiet).max(0.0) * (profile[q] * below[q]));
        let to = draw_state(simd, weights, rng);
        (to as u8, columns[to].at(step.cell()))
    }

    /// The state that replaces `from`, given that the jumps in `onward` then lead to `end`.
    #[inline(always)]
    pub fn draw_change<S: Simd>(
        &self,
        simd: S,
        from: u8,
        onward: &Power,
        end: u8,
        rng: &mut Stream,
    ) -> u8 {
        let row = self.jumps[usize::from(from)].quads(simd, 0);
        let onward = onward.column(simd, end.into());
        draw_state(simd, each_quad!(q => row[q] * onward[q]), rng) as u8
    }
}

// Inlined, its logarithm would be taken for every branch.
#[cold]
#[inline(never)]
fn poisson_weight(jumps: u32, mean: f32) -> f32 {
    let mean = f64::from(mean).max(1e-300);
    (f64::from(jumps) * mean.ln() - mean - ln_factorial(jumps.into())).exp() as f32
}
