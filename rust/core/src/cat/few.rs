//! Poisson histories with few arrivals, whose chances are products that need no logarithms.

use super::history::Summary;
use super::menu::{Lanes, Menu, VECTORS};
use super::process::states_in;
use crate::alignment::STATES;
use fearless_simd::{f32x16, prelude::*};

/// A weight is raised by `HEADROOM`. So many frequencies at the kernels' floor then leave it a
/// normal f32, unless it is negligible.
pub const MOST_ARRIVALS: u32 = 6;
pub const HEADROOM: f32 = 1e36;
const DIGIT: u32 = 5;

/// The states arrived in, as digits from one. Histories with the same digits have the same chances.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Few(u32);

impl Few {
    /// For any other history.
    pub const NONE: Self = Self(0);

    #[inline(always)]
    pub fn of(summary: &Summary) -> Self {
        const PAST: u32 = MOST_ARRIVALS + 1;
        const ONES: u64 = ((1 << (DIGIT * PAST)) - 1) / ((1 << DIGIT) - 1);
        if summary.visited.count_ones() > MOST_ARRIVALS {
            return Self::NONE;
        }
        let (mut digits, mut total) = (0, 0);
        for state in states_in(summary.visited) {
            let count = (summary.arrivals[state] as i32 as u32).min(PAST);
            let ones = ONES >> (DIGIT * (PAST - count));
            digits = digits << (DIGIT * count) | ((state as u64 + 1) * ones);
            total += count;
        }
        if total <= MOST_ARRIVALS { Self(digits as u32) } else { Self::NONE }
    }

    #[inline(always)]
    pub fn arrivals(self) -> u32 {
        (u32::BITS - self.0.leading_zeros()).div_ceil(DIGIT)
    }

    /// Fills in each lane's running sums of chances.
    #[inline(always)]
    pub fn accumulate<S: Simd>(self, simd: S, menu: &Menu, sums: &mut [Lanes]) {
        let blocks = menu.weights.iter().zip(menu.frequencies.as_chunks::<STATES>().0);
        let mut totals = f32x16::splat(simd, 0.0);
        for ((weights, rows), sums) in blocks.zip(sums.as_chunks_mut::<VECTORS>().0) {
            let mut chances = [totals; VECTORS];
            for (chance, lanes) in chances.iter_mut().zip(weights) {
                *chance = f32x16::load_array_ref(simd, &lanes.0);
            }
            let mut digits = self.0;
            while digits != 0 {
                let row = &rows[digits as usize % (1 << DIGIT) - 1];
                for (chance, lanes) in chances.iter_mut().zip(row) {
                    *chance *= f32x16::load_array_ref(simd, &lanes.0);
                }
                digits >>= DIGIT;
            }
            for (lanes, chance) in sums.iter_mut().zip(chances) {
                totals += chance;
                lanes.0 = *totals;
            }
        }
    }
}
