//! Vectors with one site in each lane, in either precision.

use crate::alignment::STATES;
use fearless_simd::SimdFloatElement;
use fearless_simd::prelude::*;
use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

/// Sites are stored in groups of as many as the widest vector holds.
pub const GROUP: usize = 16;

pub type Lanes<S, T> = <T as SimdFloatElement>::Native<S>;
/// One vector for each amino acid.
pub type States<S, T> = [Lanes<S, T>; STATES];

/// f32 steers fits and searches; f64 gives what is reported.
pub trait Real: SimdFloatElement + Send + Sync + 'static {
    const MANTISSA: u32;
    const BIAS: f64;
    /// The least entry of a scaled partial. In f32 it keeps products clear of underflow.
    const FLOOR: f64;
    /// The terms that the series of `exp` and `ln` need.
    const EXP_TERMS: usize;
    const LN_TERMS: usize;

    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
}

impl Real for f32 {
    const MANTISSA: u32 = 23;
    const BIAS: f64 = 127.0;
    const FLOOR: f64 = 1e-17;
    const EXP_TERMS: usize = 6;
    const LN_TERMS: usize = 4;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }
}

impl Real for f64 {
    const MANTISSA: u32 = 52;
    const BIAS: f64 = 1023.0;
    const FLOOR: f64 = 0.0;
    const EXP_TERMS: usize = 13;
    const LN_TERMS: usize = 10;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }
}

#[inline(always)]
pub fn splat<S: Simd, T: Real>(simd: S, value: f64) -> Lanes<S, T> {
    Lanes::<S, T>::splat(simd, T::of(value))
}

/// The lanes that start at `values[0]`.
#[inline(always)]
pub fn load<S: Simd, T: Real>(simd: S, values: &[impl Copy + Into<f64>]) -> Lanes<S, T> {
    let count = Lanes::<S, T>::LEN;
    let mut converted = [T::default(); GROUP];
    for (lane, &value) in converted.iter_mut().zip(&values[..count]) {
        *lane = T::of(value.into());
    }
    Lanes::<S, T>::from_slice(simd, &converted[..count])
}

#[inline(always)]
pub fn dot<S: Simd, T: Real>(left: &States<S, T>, right: &States<S, T>) -> Lanes<S, T> {
    let mut sums = [left[0] * right[0], left[1] * right[1], left[2] * right[2], left[3] * right[3]];
    for state in 4..STATES {
        sums[state % 4] = left[state].mul_add(right[state], sums[state % 4]);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// Adding this to a small whole number leaves the number in the low bits.
#[inline(always)]
fn magic<T: Real>() -> f64 {
    (1_u64 << T::MANTISSA) as f64
}

/// The binary exponent of a value that is not negative.
#[inline(always)]
pub fn exponent<S: Simd, T: Real>(value: Lanes<S, T>) -> Lanes<S, T> {
    let magic_bits = splat::<S, T>(value.token(), magic::<T>()).to_bits();
    let shifted = Lanes::<S, T>::from_bits(value.to_bits() >> T::MANTISSA | magic_bits);
    shifted - T::of(magic::<T>() + T::BIAS)
}

/// Two to a whole power, which is zero below the least normal number.
#[inline(always)]
pub fn power_of_two<S: Simd, T: Real>(power: Lanes<S, T>) -> Lanes<S, T> {
    let biased = power.max(T::of(-T::BIAS)).min(T::of(T::BIAS)) + T::of(magic::<T>() + T::BIAS);
    Lanes::<S, T>::from_bits(biased.to_bits() << T::MANTISSA)
}

const INVERSE_FACTORIALS: [f64; 14] = {
    let mut values = [1.0; 14];
    let mut n = 1;
    while n < values.len() {
        values[n] = values[n - 1] / n as f64;
        n += 1;
    }
    values
};

/// e^x and e^x - 1, each to full relative precision, for x that is not positive.
#[inline(always)]
pub fn exp_and_expm1<S: Simd, T: Real>(x: Lanes<S, T>) -> (Lanes<S, T>, Lanes<S, T>) {
    const LN_2_HIGH: f64 = 355.0 / 512.0;
    const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;
    let x = x.max(T::of(-T::BIAS * LN_2 / 2.0));
    let twos = (x * T::of(LOG2_E)).round_ties_even();
    let rest = twos.mul_add(T::of(-LN_2_LOW), twos.mul_add(T::of(-LN_2_HIGH), x));
    let mut series = splat::<S, T>(x.token(), INVERSE_FACTORIALS[T::EXP_TERMS]);
    for term in (1..T::EXP_TERMS).rev() {
        series = series.mul_add(rest, T::of(INVERSE_FACTORIALS[term]));
    }
    let biased = twos + T::of(magic::<T>() + T::BIAS);
    let scale = Lanes::<S, T>::from_bits(biased.to_bits() << T::MANTISSA);
    let excess = series * rest;
    (excess.mul_add(scale, scale), excess.mul_add(scale, scale - T::of(1.0)))
}

/// The natural logarithm. It is NaN unless x is positive and finite.
#[inline(always)]
pub fn ln<S: Simd, T: Real>(x: Lanes<S, T>) -> Lanes<S, T> {
    let twos = exponent::<S, T>(x * T::of(SQRT_2));
    let mantissa = x * power_of_two::<S, T>(-twos);
    let ratio = (mantissa - T::of(1.0)) / (mantissa + T::of(1.0));
    let square = ratio * ratio;
    let mut series = splat::<S, T>(x.token(), 2.0 / (2 * T::LN_TERMS + 1) as f64);
    for term in (0..T::LN_TERMS).rev() {
        series = series.mul_add(square, T::of(2.0 / (2 * term + 1) as f64));
    }
    let log = twos.mul_add(T::of(LN_2), series * ratio);
    x.simd_gt(T::of(0.0)).select(log, splat::<S, T>(x.token(), f64::NAN))
}
