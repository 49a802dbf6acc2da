//! A site's derivatives in all 190 exchangeabilities at once.
//!
//! In the basis of the eigenvectors, a change of Q changes P(t) entry by entry, with the factor
//! (e^λt - e^μt) / (λ - μ). So all branches and rates add to one matrix, turned back at the end.

use super::site_matrices::SiteMatrices;
use super::{Step, multiply};
use crate::alignment::{Matrix, STATES};
use crate::likelihood::lanes::{Lanes, Real, States, exp_and_expm1, splat};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

pub const PAIRS: usize = STATES * (STATES - 1) / 2;
/// For eigenvalues this close, relative to their size, that quotient gives way to its limit.
const CLOSE: f64 = 2e-3;

/// Lower triangles, with their diagonals, row by row.
pub struct Flow<S: Simd, T: Real> {
    sums: Vec<Lanes<S, T>>,
    /// Zero for close eigenvalues.
    inverse_gaps: Vec<Lanes<S, T>>,
}

const fn row_start(row: usize) -> usize {
    row * (row + 1) / 2
}

impl<S: Simd, T: Real> Flow<S, T> {
    pub fn new() -> Self {
        Self { sums: Vec::new(), inverse_gaps: Vec::new() }
    }

    #[simd]
    pub fn start(&mut self, simd: S, matrices: &SiteMatrices<S, T>) {
        let (zero, values) = (splat::<S, T>(simd, 0.0), &matrices.values);
        self.sums.clear();
        self.sums.resize(row_start(STATES), zero);
        self.inverse_gaps.clear();
        for row in 0..STATES {
            for column in 0..=row {
                let (gap, size) = (values[row] - values[column], values[row] + values[column]);
                let is_wide = gap.abs().simd_gt(size * T::of(-CLOSE));
                self.inverse_gaps.push(is_wide.select(gap.recip(), zero));
            }
        }
    }

    #[simd]
    pub fn rescale(&mut self, _: S, factor: Lanes<S, T>) {
        for sum in &mut self.sums {
            *sum *= factor;
        }
    }

    /// Adds a branch that has `source` at one end, and `factor` times `outer` at the other.
    #[simd]
    pub fn add(
        &mut self,
        simd: S,
        matrices: &SiteMatrices<S, T>,
        step: Step,
        [outer, source]: [&States<S, T>; 2],
        factor: Lanes<S, T>,
    ) {
        let (mut near, mut far) = (*outer, *source);
        matrices.project_into(simd, outer, &mut near);
        match step.tip {
            Some(tip) => far = matrices.tips[tip],
            None => matrices.project_into(simd, source, &mut far),
        }
        let (mut changes, mut half_limits) = (near, near);
        for mode in 0..STATES {
            let (exp, expm1) = exp_and_expm1::<S, T>(matrices.values[mode], step.time);
            (changes[mode], half_limits[mode]) = (expm1, exp * T::of(step.time / 2.0));
            near[mode] *= factor;
        }
        for row in 0..STATES {
            let entries = row_start(row)..row_start(row + 1);
            let entries = self.sums[entries.clone()].iter_mut().zip(&self.inverse_gaps[entries]);
            for (column, (sum, &inverse)) in entries.enumerate() {
                let quotient = (changes[row] - changes[column]) * inverse;
                let limit = half_limits[row] + half_limits[column];
                let both_ways = near[row].mul_add(far[column], near[column] * far[row]);
                *sum = inverse.simd_eq(T::of(0.0)).select(limit, quotient).mul_add(both_ways, *sum);
            }
        }
    }

    /// The derivatives in the log of each exchangeability, in the order of PAML's triangle.
    #[simd]
    pub fn finish(
        &self,
        simd: S,
        matrices: &SiteMatrices<S, T>,
        rates: &Matrix,
    ) -> [Lanes<S, T>; PAIRS] {
        let SiteMatrices { vectors, frequencies, roots, speed, .. } = matrices;
        let zero = splat::<S, T>(simd, 0.0);
        let (mut halfway, mut turned) = ([[zero; STATES]; STATES], [[zero; STATES]; STATES]);
        let mut line = [zero; STATES];
        for mode in 0..STATES {
            for other in 0..STATES {
                line[other] = self.sums[row_start(mode.max(other)) + mode.min(other)] * T::of(0.5);
            }
            multiply::<S, T, _>(
                simd,
                |row, column| vectors[column][row],
                &line,
                |row, sum| halfway[mode][row] = sum,
            );
        }
        for state in 0..STATES {
            for mode in 0..STATES {
                line[mode] = vectors[mode][state];
            }
            multiply::<S, T, _>(
                simd,
                |row, column| halfway[column][row],
                &line,
                |row, sum| turned[state][row] = sum,
            );
        }
        let (mut slopes, mut shares, mut total) = ([zero; PAIRS], [zero; PAIRS], zero);
        for a in 1..STATES {
            for b in 0..a {
                let (pair, rate) = (row_start(a - 1) + b, *speed * T::of(rates[a][b]));
                let exits = frequencies[b].mul_add(turned[a][a], frequencies[a] * turned[b][b]);
                slopes[pair] = rate * (roots[a] * roots[b] * turned[a][b] * T::of(2.0) - exits);
                shares[pair] = rate * frequencies[a] * frequencies[b] * T::of(2.0);
                total += slopes[pair];
            }
        }
        // The matrix stays scaled to one substitution, so a faster pair slows all the others.
        for pair in 0..PAIRS {
            slopes[pair] -= shares[pair] * total;
        }
        slopes
    }
}
