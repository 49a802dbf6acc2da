//! A rate matrix for each site, crossed through its eigensystem as v + W expm1(λt) W⁻¹ v, which
//! keeps short branches exact.

use super::{Block, Crossing, Step, multiply};
use crate::alignment::STATES;
use crate::likelihood::lanes::{Lanes, Products, Real, States, dot, exps_and_expm1s, splat};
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

/// The branches whose exponentials are kept, since most are crossed again on the way down.
const RECENT: usize = 128;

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
    recent_decays: Vec<States<S, T>>,
}

impl<S: Simd, T: Real> SiteMatrices<S, T> {
    #[simd]
    pub(super) fn project_into(&self, simd: S, vector: &States<S, T>, to: &mut States<S, T>) {
        self.project(simd, vector, |mode, value| to[mode] = value);
    }

    #[inline(always)]
    fn project(&self, simd: S, vector: &States<S, T>, finish: impl FnMut(usize, Lanes<S, T>)) {
        let mut weighted = [splat::<S, T>(simd, 0.0); STATES];
        for state in 0..STATES {
            weighted[state] = vector[state] * self.roots[state];
        }
        multiply::<S, T, _>(simd, |mode, state| self.vectors[mode][state], &weighted, finish);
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
            recent_decays: vec![zeros; RECENT],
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
        multiply::<S, T, _>(simd, rate, &self.frequencies, |state, exit| self.exits[state] = exit);
        self.speed = dot::<S, T>(&self.frequencies, &self.exits).recip();
        self.recent_times = [f64::NAN; RECENT];
        let mut projected = std::mem::take(&mut self.tips);
        for (index, (_, tip)) in tips.enumerate() {
            projected.resize(projected.len().max(index + 1), *tip);
            self.project_into(simd, tip, &mut projected[index]);
        }
        self.tips = projected;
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
            let decays = self.recent_decays[recent].as_chunks_mut::<4>().0;
            for (decays, values) in decays.iter_mut().zip(self.values.as_chunks::<4>().0) {
                *decays = exps_and_expm1s::<S, T, 4>(values, step.time)[1];
            }
        }
        let decays = &self.recent_decays[recent];
        let mut change = [splat::<S, T>(simd, 0.0); STATES];
        if let Some(tip) = step.tip {
            for mode in 0..STATES {
                change[mode] = decays[mode] * self.tips[tip][mode];
            }
        } else {
            self.project(
                simd,
                from,
                #[inline(always)]
                |mode, value| change[mode] = decays[mode] * value,
            );
        }
        multiply::<S, T, _>(
            simd,
            |state, mode| self.vectors[mode][state],
            &change,
            #[inline(always)]
            |state, sum| {
                to[state] = sum.mul_add(self.inverse_roots[state], from[state]);
            },
        );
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
        let (frequencies, mut sum) = (&self.frequencies, Products::<S, T>::new(simd));
        let means = (dot::<S, T>(frequencies, message), dot::<S, T>(frequencies, outer));
        let mut weighted = [splat::<S, T>(simd, 0.0); STATES];
        for state in 0..STATES {
            weighted[state] = (message[state] - means.0) * frequencies[state];
        }
        let rate = |row: usize, column: usize| shared.exchangeabilities[column][row];
        multiply::<S, T, _>(
            simd,
            rate,
            &weighted,
            #[inline(always)]
            |state, change| {
                let flow = self.exits[state].mul_sub(weighted[state], change * frequencies[state]);
                sum.add(flow, means.1 - outer[state]);
            },
        );
        sum.total() * self.speed
    }
}
