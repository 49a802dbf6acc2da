//! How a vector crosses a branch: all that differs between substitution models.

pub mod flow;
pub mod poisson;
pub mod site_matrices;
pub mod tables;

use super::lanes::{Lanes, Real, States, splat};
use crate::alignment::STATES;
use fearless_simd::prelude::*;
use site_matrices::SiteMatrices;

/// Where a crossing takes place.
#[derive(Clone, Copy)]
pub struct Step {
    pub class: usize,
    pub branch: usize,
    /// The branch's length times the class's rate.
    pub time: f64,
    /// The tip that crosses, if it is one.
    pub tip: Option<usize>,
}

/// The sites that are in the lanes, and the component of the mixture whose turn it is.
#[derive(Clone, Copy)]
pub struct Block {
    pub group: usize,
    pub first_lane: usize,
    pub component: usize,
}

/// One kind of model, with whatever it holds about the block of sites in hand. All of them are
/// reversible, so a vector crosses a branch in the same way in both directions.
pub trait Crossing<S: Simd, T: Real>: Send + 'static {
    /// What all blocks share in a pass, or in one component of it.
    type Shared<'a>: Sync;

    fn new(simd: S) -> Self;

    /// Turns to another block. A tip is one where its code allows the state, and otherwise zero.
    fn enter<'t>(
        &mut self,
        simd: S,
        shared: &Self::Shared<'_>,
        block: Block,
        tips: impl Iterator<Item = (&'t [u8], &'t States<S, T>)>,
    );

    fn frequencies(&self) -> &States<S, T>;

    /// The block's eigensystems, if it is crossed through them.
    #[inline(always)]
    fn matrices(&self) -> Option<&SiteMatrices<S, T>> {
        None
    }

    /// Starts to load what a later `cross`, or `slope`, will read.
    #[inline(always)]
    fn prefetch(_: &Self::Shared<'_>, _: Step, _is_slope: bool) {}

    /// Sets `to` to P `from`.
    fn cross(
        &mut self,
        simd: S,
        shared: &Self::Shared<'_>,
        step: Step,
        from: &States<S, T>,
        to: &mut States<S, T>,
    );

    /// The sum over states of frequency × `outer` × Q `message`.
    ///
    /// Q ignores a vector's mean. A narrow profile's rates are huge, and would magnify the rounding
    /// of that mean, so a site's own matrix takes it out first.
    fn slope(
        &self,
        simd: S,
        shared: &Self::Shared<'_>,
        step: Step,
        outer: &States<S, T>,
        message: &States<S, T>,
    ) -> Lanes<S, T>;
}

/// The rows of a product that are summed at once: enough to hide latency, and few enough for
/// sixteen registers.
const ROWS_AT_ONCE: usize = 10;

/// Calls `finish(row, sum)` with the product of `vector` and the matrix whose entries
/// `entry(row, column)` gives. Each sum is used at once, or it would keep its register.
#[inline(always)]
fn multiply<S: Simd, T: Real, Entry: SimdInto<Lanes<S, T>, S>>(
    simd: S,
    entry: impl Fn(usize, usize) -> Entry,
    vector: &States<S, T>,
    mut finish: impl FnMut(usize, Lanes<S, T>),
) {
    for first in [0, ROWS_AT_ONCE] {
        let mut sums = [splat::<S, T>(simd, 0.0); ROWS_AT_ONCE];
        for column in 0..STATES {
            for row in 0..ROWS_AT_ONCE {
                sums[row] = vector[column].mul_add(entry(first + row, column), sums[row]);
            }
        }
        for row in 0..ROWS_AT_ONCE {
            finish(first + row, sums[row]);
        }
    }
}
