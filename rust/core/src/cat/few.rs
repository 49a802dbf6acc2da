//! Poisson histories with few arrivals, whose chances are products that need no logarithms.

use super::menu::{Lanes, Menu, VECTORS};
use crate::alignment::STATES;
use fearless_simd::{f32x16, i32x16, prelude::*};

/// A weight is raised by `HEADROOM`. So many frequencies at the kernels' floor then leave it a
/// normal f32, unless it is negligible.
pub const MOST_ARRIVALS: u32 = 6;
pub const HEADROOM: f32 = 1e36;
const DIGIT: u32 = 5;
/// A one in every digit.
const ONES: i32 = ((1 << (DIGIT * MOST_ARRIVALS)) - 1) / ((1 << DIGIT) - 1);

/// The states arrived in, as digits from one. Histories with the same digits have the same chances.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Few(u32);

impl Few {
    /// For any other history.
    pub const NONE: Self = Self(0);

    /// For sixteen histories. The `counts` are of arrivals in each of their `residues` in turn.
    #[inline(always)]
    pub fn of<S: Simd>(mut residues: i32x16<S>, counts: &[f32x16<S>]) -> [Self; 16] {
        let zero = i32x16::splat(residues.token(), 0);
        let (mut digits, mut total) = (zero, zero);
        for count in counts {
            let (count, lowest) = (count.to_int::<i32x16<S>>(), residues & -residues);
            let digit = (lowest.to_float::<f32x16<S>>().bitcast::<i32x16<S>>() >> 23) - 126;
            let width = count.min(MOST_ARRIVALS as i32) * DIGIT as i32;
            let ones = (zero + ONES) & (((zero + 1) << width) - 1);
            digits = (digits << width) | (digit * ones);
            (residues, total) = (residues ^ lowest, total + count);
        }
        total.simd_gt(MOST_ARRIVALS as i32).select(zero, digits).map(|digits| Self(digits as u32))
    }

    /// With one more arrival.
    #[inline(always)]
    pub fn and(self, state: usize) -> Self {
        let has_room = (1..MOST_ARRIVALS).contains(&self.arrivals());
        if has_room { Self(self.0 << DIGIT | (state as u32 + 1)) } else { Self::NONE }
    }

    #[inline(always)]
    pub fn states(self) -> impl Iterator<Item = usize> {
        let mut digits = self.0 as usize;
        std::iter::from_fn(move || {
            let state = (digits % (1 << DIGIT)).checked_sub(1);
            digits >>= DIGIT;
            state
        })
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
            for state in self.states() {
                for (chance, lanes) in chances.iter_mut().zip(&rows[state]) {
                    *chance *= f32x16::load_array_ref(simd, &lanes.0);
                }
            }
            for (lanes, chance) in sums.iter_mut().zip(chances) {
                totals += chance;
                lanes.0 = *totals;
            }
        }
    }
}
