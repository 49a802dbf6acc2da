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

/// A sum of products that come one by one. Two parts take turns, which halves the wait.
pub struct Products<S: Simd, T: Real>([Lanes<S, T>; 2]);

impl<S: Simd, T: Real> Products<S, T> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self([splat::<S, T>(simd, 0.0); 2])
    }

    #[inline(always)]
    pub fn add(&mut self, left: Lanes<S, T>, right: Lanes<S, T>) {
        self.0 = [self.0[1], left.mul_add(right, self.0[0])];
    }

    #[inline(always)]
    pub fn total(self) -> Lanes<S, T> {
        self.0[0] + self.0[1]
    }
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

/// The series of 2^x.
const POWER_SERIES: [f64; 14] = {
    let mut values = [1.0; 14];
    let mut n = 1;
    while n < values.len() {
        values[n] = values[n - 1] * LN_2 / n as f64;
        n += 1;
    }
    values
};

/// e^x and e^x - 1 for x = `rate` × `time`, which is not positive. The second keeps its full
/// relative precision near zero.
#[inline(always)]
pub fn exp_and_expm1<S: Simd, T: Real>(rate: Lanes<S, T>, time: f64) -> (Lanes<S, T>, Lanes<S, T>) {
    let [[exp], [expm1]] = exps_and_expm1s::<S, T, 1>(&[rate], time);
    (exp, expm1)
}

/// The same for several vectors, which take each term together so that none waits for its last.
#[inline(always)]
pub fn exps_and_expm1s<S: Simd, T: Real, const N: usize>(
    rates: &[Lanes<S, T>; N],
    time: f64,
) -> [[Lanes<S, T>; N]; 2] {
    // Adding this rounds to a whole number, and leaves it in the low bits as a biased exponent.
    let rounder = T::of(magic::<T>() + T::BIAS);
    let (mut rests, mut scales) = (*rates, *rates);
    for at in 0..N {
        let twos = (rates[at] * T::of(time.min(1e30) * LOG2_E)).max(T::of(-T::BIAS / 2.0));
        let biased = twos + rounder;
        rests[at] = twos - (biased - rounder);
        scales[at] = Lanes::<S, T>::from_bits(biased.to_bits() << T::MANTISSA);
    }
    let mut series = [splat::<S, T>(rates[0].token(), POWER_SERIES[T::EXP_TERMS]); N];
    for term in (1..T::EXP_TERMS).rev() {
        for at in 0..N {
            series[at] = series[at].mul_add(rests[at], T::of(POWER_SERIES[term]));
        }
    }
    let (mut exps, mut expm1s) = (*rates, *rates);
    for at in 0..N {
        let (excess, scale) = (series[at] * rests[at], scales[at]);
        exps[at] = excess.mul_add(scale, scale);
        expm1s[at] = excess.mul_add(scale, scale - T::of(1.0));
    }
    [exps, expm1s]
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
