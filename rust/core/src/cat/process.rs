//! One component's substitution process, as the kernels take it.

use super::lanes::{RATES, cell};
use crate::alignment::{Matrix, STATES};

/// The sampler's code for a cell with no residue, and for a branch with no data below it.
pub const MISSING: u8 = STATES as u8;

/// A component's matrix is not normalised: `a` goes to `b` at `exchangeabilities[a][b] *
/// profile[b]`, and `exits[a]` is the sum of these over `b`.
pub struct Setting<'a> {
    pub exchangeabilities: &'a Matrix,
    pub profile: &'a [f32; STATES],
    pub exits: &'a [f32; STATES],
    pub lengths: &'a [f32],
    pub rates: [f32; RATES],
}

/// One site at the top of one branch.
#[derive(Clone, Copy)]
pub struct Step {
    pub branch: usize,
    pub rate: u8,
    pub from: u8,
}

impl Step {
    #[inline(always)]
    pub fn cell(self) -> u8 {
        cell(self.from, self.rate)
    }
}

/// The bits that are set, lowest first.
#[inline(always)]
pub fn bits_in(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        bit
    })
}

#[inline(always)]
pub fn states_in(bits: u32) -> impl Iterator<Item = usize> {
    bits_in(bits & ((1 << STATES) - 1))
}
