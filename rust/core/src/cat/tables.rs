//! Any exchangeabilities, by uniformization.
//!
//! With Ω the largest exit rate and B = I + Q/Ω, P(t) = Σ Poisson(n; Ωt) Bⁿ. No term is negative,
//! so f32 keeps even the rarest changes accurate, and the same powers of B give the paths.

use super::lanes::{Partial, Quads, UNIT, Vectors, draw_state, each_quad, multiply, per_rate};
use super::power::Power;
use super::process::{Setting, Step, states_in};
use super::series::Series;
use crate::alignment::STATES;
use crate::random::Stream;
use crate::simd::exp;
use fearless_simd::prelude::*;

pub struct Tables {
    pub profile: Partial,
    /// The rows of B without its diagonal, and that diagonal.
    jumps: Box<[Partial; STATES]>,
    stays: [f32; STATES],
    powers: Vec<Power>,
    mirror: Power,
    pub series: Series,
    /// The columns of P for each inner branch. Those come after the tips' branches.
    columns: Vec<[Partial; STATES]>,
    tips: usize,
    quiet: Vec<Partial>,
}

impl Default for Tables {
    fn default() -> Self {
        Self {
            profile: Partial::ZEROS,
            jumps: Box::new([Partial::ZEROS; STATES]),
            stays: [0.0; STATES],
            powers: vec![Power::identity()],
            mirror: Power::default(),
            series: Series::default(),
            columns: Vec::new(),
            tips: 0,
            quiet: Vec::new(),
        }
    }
}

impl Tables {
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
        let highest = self.series.most_terms();
        if self.powers.len() <= highest {
            self.powers.resize(highest + 1, Power::default());
        }
        self.mirror = Power::mirror_factors(simd, setting.profile);
        let mut unchanged = [1.0; STATES];
        for n in 1..=highest {
            unchanged.iter_mut().zip(self.stays).for_each(|(chance, stay)| *chance *= stay);
            let (earlier, later) = self.powers.split_at_mut(n);
            later[0].follow(simd, &earlier[n - 1], (&columns, &self.mirror), &unchanged);
        }
    }

    #[inline(always)]
    pub fn prepare<S: Simd>(&mut self, simd: S, setting: &Setting, tips: usize) {
        let branches = setting.lengths.len();
        let bound = setting.exits.iter().fold(f32::MIN_POSITIVE, |most, &exit| most.max(exit));
        (self.profile, self.tips) = (Partial::repeat(simd, setting.profile), tips);
        self.quiet.resize(branches, Partial::ZEROS);
        self.series.clear();
        let exits = Partial::repeat(simd, setting.exits).load(simd);
        for (branch, &length) in setting.lengths.iter().enumerate() {
            let time = per_rate(simd, setting.rates) * -length;
            self.quiet[branch].store(each_quad!(q => exp(exits[q] * time)));
            self.series.push(simd, setting.rates.map(|rate| rate * length * bound));
        }
        self.raise_powers(simd, setting, bound);
        self.columns.resize(branches - tips, [Partial::ZEROS; STATES]);
    }

    /// Must come before the branch is crossed.
    #[inline(always)]
    pub fn sum_inner_columns<S: Simd>(&mut self, simd: S, branch: usize) {
        let columns = &mut self.columns[branch - self.tips];
        self.series.sum_table(simd, (branch, &self.powers), &self.mirror, columns);
    }

    #[inline(always)]
    pub fn sum_columns<S: Simd>(
        &self,
        simd: S,
        tip: usize,
        residues: u32,
        columns: &mut [Partial],
    ) {
        self.series.sum_columns(simd, (tip, &self.powers), states_in(residues), columns);
    }

    /// Carries likelihoods from the foot of an inner branch to its top.
    #[inline(always)]
    pub fn cross<S: Simd>(&self, simd: S, branch: usize, below: &Partial) -> Vectors<S> {
        multiply(simd, &self.columns[branch - self.tips], below, each_quad!(q => q))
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
