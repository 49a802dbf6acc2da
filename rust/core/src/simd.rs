//! Which instruction set the kernels use, and the vector functions that the SIMD crate lacks.

use crate::error::{Error, Result};
use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16, i32x16};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

static LEVELS: LazyLock<Vec<(&'static str, Level)>> = LazyLock::new(|| {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        best.as_avx512().map(|simd| ("avx512", Level::Avx512(simd))),
        best.as_avx2().map(|simd| ("avx2", Level::Avx2(simd))),
        Some(("baseline", Level::baseline())),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [Some(("baseline", best))];
    levels.into_iter().flatten().collect()
});
static CHOSEN: AtomicUsize = AtomicUsize::new(0);

/// The level to give `dispatch!`: the best that this CPU has, unless `set_level` chose another.
pub fn level() -> Level {
    LEVELS[CHOSEN.load(Ordering::Relaxed)].1
}

/// The levels that this CPU has, best first. On Arm the baseline is NEON.
pub fn levels() -> &'static [(&'static str, Level)] {
    &LEVELS
}

/// Chooses the level for the whole process, so that tests reach every kernel.
pub fn set_level(name: &str) -> Result<()> {
    let index = LEVELS.iter().position(|(known, _)| *known == name);
    let index = index.ok_or_else(|| Error::Input(format!("this CPU has no SIMD level {name}")))?;
    CHOSEN.store(index, Ordering::Relaxed);
    Ok(())
}

/// e^x to a relative error of 3e-7 for x up to 88. Below -87 it stays at e^-87.
#[inline(always)]
pub fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    const LN2_HIGH: f32 = 355.0 / 512.0;
    const LN2_LOW: f32 = (std::f64::consts::LN_2 - LN2_HIGH as f64) as f32;
    let x = x.max(-87.0);
    let twos = (x * std::f32::consts::LOG2_E).round_ties_even();
    let rest = twos.mul_add(-LN2_LOW, twos.mul_add(-LN2_HIGH, x));
    let mut series = rest.mul_add(1.0 / 720.0, 1.0 / 120.0);
    for coefficient in [1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(rest, coefficient);
    }
    series * ((twos.to_int::<i32x16<S>>() + 127) << 23).bitcast::<f32x16<S>>()
}

/// ln x to a relative error of 3e-7, for a positive x that is not subnormal.
#[inline(always)]
pub fn ln<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let bits: i32x16<S> = x.bitcast();
    let twos = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let near_one: f32x16<S> = (bits - (twos << 23)).bitcast();
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let square = ratio * ratio;
    let series = square.mul_add(2.0 / 7.0, 0.4).mul_add(square, 2.0 / 3.0).mul_add(square, 2.0);
    twos.to_float::<f32x16<S>>().mul_add(std::f32::consts::LN_2, series * ratio)
}

/// 2^x to a relative error of 3e-6, for x from -120 to 100.
#[inline(always)]
pub fn rough_exp2<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let shifted = x + ROUNDER;
    let rest = x - (shifted - ROUNDER);
    let mut series = rest.mul_add(9.570_102e-3, 5.591_786e-2);
    for coefficient in [2.402_474_5e-1, 6.931_218e-1, 9.999_993e-1] {
        series = series.mul_add(rest, coefficient);
    }
    (series.bitcast::<i32x16<S>>() + (shifted.bitcast::<i32x16<S>>() << 23)).bitcast()
}
