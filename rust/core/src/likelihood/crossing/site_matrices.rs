//! A rate matrix for each site, crossed through its eigensystem as v + W expm1(λt) W⁻¹ v, which
//! keeps short branches exact.

use super::{Block, Crossing, Step, centred, multiply};
use crate::alignment::STATES;
use crate::likelihood::lanes::{Lanes, Real, States, dot, exp_and_expm1, splat};
use crate::likelihood::substitutions::Substitutions;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

pub struct Systems<'a, T> {
    exchangeabilities: [[T; STATES]; STATES],
    all: &'a Substitutions,
}

impl<'a, T: Real> Systems<'a, T> {
    pub fn new(all: &'a Substitutions) -> Self {
        Self { exchangeabilities: all.exchangeabilities.map(|row| row.map(T::of)), all }
    }
}

/// The branches whose exponentials are kept, since most are crossed again soon.
const RECENT: usize = 4;

pub struct SiteMatrices<S: Simd, T: Real> {
    pub(super) vectors: [States<S, T>; STATES],
    pub(super) values: States<S, T>,
    pub(super) frequencies: States<S, T>,
    pub(super) roots: States<S, T>,
    inverse_roots: States<S, T>,
    /// Each state's rate of change before the matrix is scaled by `speed`.
    exits: States<S, T>,
    pub(super) speed: Lanes<S, T>,
    /// Each tip in the basis of the eigenvectors.
    pub(super) tips: Vec<States<S, T>>,
    recent_times: [f64; RECENT],
    recent_decays: [States<S, T>; RECENT],
}

impl<S: Simd, T: Real> SiteMatrices<S, T> {
    #[inline(always)]
    pub(super) fn project(&self, simd: S, vector: &States<S, T>, coordinates: &mut States<S, T>) {
        let mut weighted = *vector;
        for state in 0..STATES {
            weighted[state] *= self.roots[state];
        }
        multiply::<S, T, _>(simd, |row, column| self.vectors[row][column], &weighted, coordinates);
    }
}

impl<S: Simd, T: Real> Crossing<S, T> for SiteMatrices<S, T> {
    type Shared<'a> = Systems<'a, T>;

    fn new(simd: S) -> Self {
        let zeros = [splat::<S, T>(simd, 0.0); STATES];
        Self {
            vectors: [zeros; STATES],
            values: zeros,
            frequencies: zeros,
            roots: zeros,
            inverse_roots: zeros,
            exits: zeros,
            speed: zeros[0],
            tips: Vec::new(),
            recent_times: [f64::NAN; RECENT],
            recent_decays: [zeros; RECENT],
        }
    }

    #[inline(always)]
    fn enter<'t>(
        &mut self,
        simd: S,
        shared: &Self::Shared<'_>,
        block: Block,
        tips: impl Iterator<Item = (&'t [u8], &'t States<S, T>)>,
    ) {
        let place = shared.all.place(block);
        let (system, frequencies) =
            (&shared.all.systems[place.group], &shared.all.frequencies[place.group]);
        for row in 0..STATES {
            self.values[row] = place.read::<S, T>(simd, &system.values[row]);
            self.frequencies[row] = place.read::<S, T>(simd, &frequencies[row]);
            self.roots[row] = self.frequencies[row].sqrt();
            self.inverse_roots[row] = self.roots[row].recip();
            for (entry, stored) in self.vectors[row].iter_mut().zip(&system.vectors[row]) {
                *entry = place.read::<S, T>(simd, stored);
            }
        }
        let rate = |row: usize, column: usize| shared.exchangeabilities[column][row];
        multiply::<S, T, _>(simd, rate, &self.frequencies, &mut self.exits);
        self.speed = dot::<S, T>(&self.frequencies, &self.exits).recip();
        self.recent_times = [f64::NAN; RECENT];
        self.tips.clear();
        for (_, tip) in tips {
            let mut coordinates = *tip;
            self.project(simd, tip, &mut coordinates);
            self.tips.push(coordinates);
        }
    }

    fn frequencies(&self) -> &States<S, T> {
        &self.frequencies
    }

    #[inline(always)]
    fn matrices(&self) -> Option<&Self> {
        Some(self)
    }

    #[simd]
    fn cross(
        &mut self,
        simd: S,
        _: &Self::Shared<'_>,
        step: Step,
        from: &States<S, T>,
        to: &mut States<S, T>,
    ) {
        let recent = step.branch % RECENT;
        if self.recent_times[recent].to_bits() != step.time.to_bits() {
            self.recent_times[recent] = step.time;
            let time = T::of(step.time.min(1e30));
            for (decay, &value) in self.recent_decays[recent].iter_mut().zip(&self.values) {
                *decay = exp_and_expm1::<S, T>(value * time).1;
            }
        }
        let coordinates = if let Some(tip) = step.tip {
            &self.tips[tip]
        } else {
            self.project(simd, from, to);
            &*to
        };
        let mut change = self.recent_decays[recent];
        for mode in 0..STATES {
            change[mode] *= coordinates[mode];
        }
        multiply::<S, T, _>(simd, |row, column| self.vectors[column][row], &change, to);
        for state in 0..STATES {
            to[state] = to[state].mul_add(self.inverse_roots[state], from[state]);
        }
    }

    #[simd]
    fn slope(
        &self,
        simd: S,
        shared: &Self::Shared<'_>,
        _: Step,
        outer: &States<S, T>,
        message: &States<S, T>,
    ) -> Lanes<S, T> {
        let message = centred::<S, T>(&self.frequencies, message);
        let (mut weighted, mut change) = (message, message);
        for state in 0..STATES {
            weighted[state] *= self.frequencies[state];
        }
        let rate = |row: usize, column: usize| shared.exchangeabilities[column][row];
        multiply::<S, T, _>(simd, rate, &weighted, &mut change);
        let mean = dot::<S, T>(&self.frequencies, outer);
        for state in 0..STATES {
            let flow = self.exits[state].mul_sub(message[state], change[state]);
            change[state] = flow * (mean - outer[state]);
        }
        dot::<S, T>(&self.frequencies, &change) * self.speed
    }
}
