//! What pruning and the drawing of histories need from one component's substitution process.

use super::history::Recorder;
use super::lanes::{Partial, RATES, Vectors};
use crate::alignment::{Matrix, STATES};
use crate::random::Stream;
use fearless_simd::Simd;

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

/// One site's place on one branch.
#[derive(Clone, Copy)]
pub struct Step {
    pub branch: usize,
    pub rate: usize,
    pub from: usize,
}

pub trait Process: Default + Send {
    /// `tip_codes` has, for each tip, a bit for each code that will be asked for.
    fn prepare<S: Simd>(&mut self, simd: S, setting: &Setting, tip_codes: &[u32]);

    /// The likelihood of `code` at a tip, for each state at the top of its branch.
    fn tip(&self, tip: usize, code: u8) -> &Partial;

    /// Carries likelihoods from the foot of an inner branch to its top.
    fn cross<S: Simd>(&self, simd: S, branch: usize, below: &Vectors<S>) -> Vectors<S>;

    /// The probability that nothing happens on the branch.
    fn quiet(&self, step: Step) -> f32;

    /// The state at the foot of an inner branch, given that something happens on it.
    fn draw_end<S: Simd>(&self, simd: S, step: Step, below: &Partial, rng: &mut Stream) -> usize;

    /// Records what happens on a branch that ends in `to`, given that something does.
    fn draw_path<S: Simd>(
        &self,
        simd: S,
        step: Step,
        to: usize,
        recorder: &mut Recorder,
        rng: &mut Stream,
    );
}

/// The states whose bits are set, lowest first.
#[inline(always)]
pub fn states_in(mut bits: u32) -> impl Iterator<Item = usize> {
    bits &= (1 << STATES) - 1;
    std::iter::from_fn(move || {
        let state = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        state
    })
}
