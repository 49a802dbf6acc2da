//! Any exchangeabilities, by uniformization.
//!
//! With Ω the largest exit rate and B = I + Q/Ω, P(t) = Σ Poisson(n; Ωt) Bⁿ. No term is negative,
//! so f32 keeps even the rarest changes accurate, and the same powers of B give the paths.

use super::history::Recorder;
use super::lanes::{
    Partial, QUADS, RATES, UNIT, Vectors, draw_state, each_quad, multiply, per_rate, uniform,
};
use super::process::{Setting, Step, states_in};
use crate::alignment::STATES;
use crate::random::Stream;
use crate::simd::exp;
use fearless_simd::{f32x16, prelude::*};
use rand::RngExt;
use rand_distr::Exp1;
use statrs::function::factorial::ln_factorial;
use std::ops::Range;

/// The series stops where the rest is this share of the chance of a jump.
const TAIL: f32 = 1e-6;
/// Past this mean, e^-mean underflows and the Poisson weights come from logarithms.
const LONG_BRANCH: f32 = 80.0;

/// A power of B. Each `Partial` holds four columns where it would hold four rates.
type Power = [Partial; QUADS];

#[inline(always)]
fn entry(power: &Power, row: usize, column: usize) -> f32 {
    power[column / 4].get(row, column % 4)
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Weight([f32; 16]);

pub struct Tables {
    profile: Partial,
    /// The rows of B without its diagonal, and that diagonal.
    jumps: Box<[Partial; STATES]>,
    stays: [f32; STATES],
    powers: Vec<Power>,
    /// The Poisson weights of every branch, and where each branch's lie.
    weights: Vec<Weight>,
    series: Vec<Range<usize>>,
    /// The columns of each branch's P, then a column of ones for a missing residue.
    columns: Vec<[Partial; STATES + 1]>,
    quiet: Vec<Partial>,
}

impl Default for Tables {
    fn default() -> Self {
        let mut identity = [Partial::ZEROS; QUADS];
        (0..STATES).for_each(|state| identity[state / 4].set(state, state % 4, 1.0));
        Self {
            profile: Partial::ZEROS,
            jumps: Box::new([Partial::ZEROS; STATES]),
            stays: [0.0; STATES],
            powers: vec![identity],
            weights: Vec::new(),
            series: Vec::new(),
            columns: Vec::new(),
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
        let terms = self.series.iter().map(Range::len).max().unwrap_or(0);
        if self.powers.len() < terms {
            self.powers.resize(terms, [Partial::ZEROS; QUADS]);
        }
        for n in 1..terms {
            for group in 0..QUADS {
                let next = multiply(simd, &columns, &self.powers[n - 1][group].load(simd));
                self.powers[n][group].store(next);
            }
        }
    }

    /// Two columns at a time hide the latency of the multiply-add.
    #[inline(always)]
    fn sum_columns<S: Simd>(&mut self, simd: S, branch: usize, states: [usize; 2]) {
        let mut sums = [[f32x16::splat(simd, 0.0); QUADS]; 2];
        for (weight, power) in self.weights[self.series[branch].clone()].iter().zip(&self.powers) {
            for (sums, state) in sums.iter_mut().zip(states) {
                let column = power[state / 4].quads(simd, state % 4);
                *sums = each_quad!(q => f32x16::block_splat(column[q]).mul_add(weight.0, sums[q]));
            }
        }
        self.columns[branch][states[0]].store(sums[0]);
        self.columns[branch][states[1]].store(sums[1]);
    }

    /// How many jumps of B, those that change nothing included, lead to `to` by a real change.
    #[inline(always)]
    fn draw_jump_count(&self, step: Step, to: usize, rng: &mut Stream) -> usize {
        let Step { branch, rate, from } = step;
        let same = f32::from(from == to);
        let total = self.columns[branch][to].get(from, rate) - same * self.quiet(step);
        let mut left = uniform(rng) * total;
        let mut unchanged = same;
        let weights = &self.weights[self.series[branch].clone()];
        for (jumps, (weight, power)) in weights.iter().zip(&self.powers).enumerate().skip(1) {
            unchanged *= self.stays[from];
            left -= weight.0[4 * rate] * (entry(power, from, to) - unchanged);
            if left < 0.0 {
                return jumps;
            }
        }
        // Only rounding leads here.
        2
    }
}

fn poisson_weight(jumps: u32, mean: f32) -> f32 {
    let mean = f64::from(mean).max(1e-300);
    (f64::from(jumps) * mean.ln() - mean - ln_factorial(jumps.into())).exp() as f32
}

impl Tables {
    /// `tip_codes` has, for each tip, a bit for each code that will be asked for.
    #[inline(always)]
    pub fn prepare<S: Simd>(&mut self, simd: S, setting: &Setting, tip_codes: &[u32]) {
        let branches = setting.lengths.len();
        let bound = setting.exits.iter().fold(f32::MIN_POSITIVE, |most, &exit| most.max(exit));
        self.profile = Partial::repeat(simd, setting.profile);
        self.columns.resize(branches, [Partial::ONES; STATES + 1]);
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
        for branch in 0..branches {
            let mut states = states_in(tip_codes.get(branch).copied().unwrap_or(u32::MAX));
            while let Some(state) = states.next() {
                self.sum_columns(simd, branch, [state, states.next().unwrap_or(state)]);
            }
        }
    }

    /// The likelihood of `code` at a tip, for each state at the top of its branch.
    #[inline(always)]
    pub fn tip(&self, tip: usize, code: u8) -> &Partial {
        &self.columns[tip][usize::from(code)]
    }

    /// Carries likelihoods from the foot of an inner branch to its top.
    #[inline(always)]
    pub fn cross<S: Simd>(&self, simd: S, branch: usize, below: &Vectors<S>) -> Vectors<S> {
        let [columns @ .., _] = &self.columns[branch];
        multiply(simd, columns, below)
    }

    /// The probability that nothing happens on the branch.
    #[inline(always)]
    pub fn quiet(&self, step: Step) -> f32 {
        self.quiet[step.branch].get(step.from, step.rate)
    }

    /// The state at the foot of an inner branch, given that something happens on it.
    #[inline(always)]
    pub fn draw_end<S: Simd>(
        &self,
        simd: S,
        step: Step,
        below: &Partial,
        rng: &mut Stream,
    ) -> usize {
        // By reversibility, a row of P is the profile times the column, up to a factor.
        let column = self.columns[step.branch][step.from].quads(simd, step.rate);
        let (own, quiet) = (UNIT[step.from].quads(simd, 0), self.quiet(step));
        let (profile, below) = (self.profile.quads(simd, 0), below.quads(simd, step.rate));
        let weights =
            each_quad!(q => (column[q] - own[q] * quiet).max(0.0) * (profile[q] * below[q]));
        draw_state(simd, weights, rng)
    }

    /// Records what happens on a branch that ends in `to`, given that something does.
    #[inline(always)]
    pub fn draw_path<S: Simd>(
        &self,
        simd: S,
        step: Step,
        to: usize,
        recorder: &mut Recorder,
        rng: &mut Stream,
    ) {
        let mut left = self.draw_jump_count(step, to, rng);
        let mut state = step.from;
        let mut floor = if state == to { self.stays[to].powi(left as i32) } else { 0.0 };
        // The jumps are uniform on the branch: their gaps are exponentials over their sum.
        let first = recorder.path_start();
        let mut clock: f32 = rng.sample(Exp1);
        while left > 0 {
            // One draw settles the whole run of jumps that change nothing.
            let total = entry(&self.powers[left], state, to);
            let target = floor + uniform(rng) * (total - floor);
            let mut stayed = 1.0;
            let changed_at = loop {
                let time = clock;
                clock += rng.sample::<f32, _>(Exp1);
                left -= 1;
                stayed *= self.stays[state];
                if target >= stayed * entry(&self.powers[left], state, to) {
                    break Some(time);
                } else if left == 0 {
                    break None;
                }
            };
            let Some(time) = changed_at else { break };
            let next = if left == 0 {
                to
            } else {
                let row = self.jumps[state].quads(simd, 0);
                let onward = self.powers[left][to / 4].quads(simd, to % 4);
                draw_state(simd, each_quad!(q => row[q] * onward[q]), rng)
            };
            recorder.substitute(step.branch, state, next, time);
            (state, floor) = (next, 0.0);
        }
        recorder.path_end(first, clock);
    }
}
