//! Arithmetic on twenty double-precision values at once, written so that it is vectorised.

use crate::alignment::{Matrix, Profile, STATES};
use crate::simd;
use fearless_simd::{dispatch, f64x4, prelude::*};
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Adding this leaves the nearest integer in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// e^x to a relative error of 1e-13, with x held within ±700.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-700.0, 700.0);
    let shifted = x * LOG2_E + ROUNDER;
    let rest = x - (shifted - ROUNDER) * LN_2;
    let (mut series, mut coefficient) = (0.0, 1.0 / 39_916_800.0);
    for power in [11.0, 10.0, 9.0, 8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0, 0.0] {
        series = series * rest + coefficient;
        coefficient *= power;
    }
    f64::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 52))
}

/// ln x to a relative error of 1e-14, with x raised to at least 1e-300.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    let bits = x.max(1e-300).to_bits();
    let twos = (bits + (1_f64.to_bits() - FRAC_1_SQRT_2.to_bits())) >> 52;
    let near_one = f64::from_bits(bits + 1_f64.to_bits() - (twos << 52));
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let mut series = 0.0;
    for odd in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series * (ratio * ratio) + 2.0 / odd;
    }
    series * ratio + (f64::from_bits(ROUNDER.to_bits() + twos) - (ROUNDER + 1023.0)) * LN_2
}

/// An array of `$value` for each `$state`, computed with the best instruction set.
macro_rules! each_state {
    ($state:ident => $value:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), _simd => {
            let mut values = [0.0; $crate::alignment::STATES];
            for $state in 0..$crate::alignment::STATES {
                values[$state] = $value;
            }
            values
        })
    };
}
pub(super) use each_state;

pub fn exp_each(values: &Profile) -> Profile {
    each_state!(state => exp(values[state]))
}

pub fn ln_each(values: &Profile) -> Profile {
    each_state!(state => ln(values[state]))
}

#[inline(always)]
pub fn sum_of_products(left: &Profile, right: &Profile) -> f64 {
    let mut sums = [0.0; 4];
    for state in 0..STATES {
        sums[state % 4] += left[state] * right[state];
    }
    sums.iter().sum()
}

/// A symmetric matrix times a vector.
pub fn times(matrix: &Matrix, vector: &Profile) -> Profile {
    weighted_sum(matrix.iter().zip(vector.iter().copied()))
}

pub fn weighted_sum<'a>(terms: impl Iterator<Item = (&'a Profile, f64)>) -> Profile {
    dispatch!(simd::level(), simd => {
        let mut sums = [f64x4::splat(simd, 0.0); STATES / 4];
        for (row, weight) in terms {
            for (sum, quad) in sums.iter_mut().zip(row.as_chunks().0) {
                *sum = f64x4::load_array_ref(simd, quad).mul_add(weight, *sum);
            }
        }
        std::array::from_fn(|state| sums[state / 4][state % 4])
    })
}
