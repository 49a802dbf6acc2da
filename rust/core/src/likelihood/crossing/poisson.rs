//! Equal exchangeabilities, which need no matrix: P v = e^-t v + (1 - e^-t) π·v.

use super::{Block, Crossing, Step};
use crate::alignment::STATES;
use crate::likelihood::lanes::{Lanes, Products, Real, States, dot, exp_and_expm1, splat};
use crate::likelihood::substitutions::Substitutions;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

pub struct Poisson<S: Simd, T: Real> {
    frequencies: States<S, T>,
    /// What makes a unit of length one substitution.
    speed: Lanes<S, T>,
}

impl<S: Simd, T: Real> Crossing<S, T> for Poisson<S, T> {
    type Shared<'a> = Substitutions;

    fn new(simd: S) -> Self {
        let zero = splat::<S, T>(simd, 0.0);
        Self { frequencies: [zero; STATES], speed: zero }
    }

    #[inline(always)]
    fn enter<'t>(
        &mut self,
        simd: S,
        shared: &Self::Shared<'_>,
        block: Block,
        _: impl Iterator<Item = (&'t [u8], &'t States<S, T>)>,
    ) {
        let place = shared.place(block);
        // Summed over pairs, since 1 - Σπ² cancels in a narrow profile.
        let (mut earlier, mut pairs) = (splat::<S, T>(simd, 0.0), splat::<S, T>(simd, 0.0));
        for (frequency, stored) in self.frequencies.iter_mut().zip(&shared.frequencies[place.group])
        {
            *frequency = place.read::<S, T>(simd, stored);
            pairs = frequency.mul_add(earlier, pairs);
            earlier += *frequency;
        }
        self.speed = (pairs + pairs).recip();
    }

    fn frequencies(&self) -> &States<S, T> {
        &self.frequencies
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
        let (stays, minus_redrawn) = exp_and_expm1::<S, T>(-self.speed, step.time);
        let redrawn = -minus_redrawn * dot::<S, T>(&self.frequencies, from);
        for state in 0..STATES {
            to[state] = from[state].mul_add(stays, redrawn);
        }
    }

    #[simd]
    fn slope(
        &self,
        simd: S,
        _: &Self::Shared<'_>,
        _: Step,
        outer: &States<S, T>,
        message: &States<S, T>,
    ) -> Lanes<S, T> {
        let (frequencies, mut sum) = (&self.frequencies, Products::<S, T>::new(simd));
        let means = (dot::<S, T>(frequencies, message), dot::<S, T>(frequencies, outer));
        for state in 0..STATES {
            sum.add(frequencies[state] * (outer[state] - means.1), means.0 - message[state]);
        }
        sum.total() * self.speed
    }
}
