//! Eigensystems of reversible rate matrices, one matrix in each lane.

use super::lanes::{GROUP, Lanes, States, dot, load, splat};
use crate::alignment::{Matrix, STATES};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

/// One value for each amino acid and each site of a group.
pub type GroupStates = [[f64; GROUP]; STATES];

/// With D the diagonal matrix of the frequencies, Q = D^-½ Uᵀ diag(values) U D^½.
#[derive(Clone, Default)]
pub struct Eigensystems {
    pub values: GroupStates,
    /// U, which has an eigenvector in each row.
    pub vectors: [GroupStates; STATES],
}

/// Decomposes each site's matrix, scaled to one substitution per unit of length. Jacobi's method
/// takes no branch that depends on a lane, and keeps the small entries of rare residues accurate.
#[simd]
pub fn decompose<S: Simd>(simd: S, rates: &Matrix, frequencies: &GroupStates) -> Eigensystems {
    let lanes = Lanes::<S, f64>::LEN;
    let zero = splat::<S, f64>(simd, 0.0);
    let mut systems = Eigensystems::default();
    for first in (0..GROUP).step_by(lanes) {
        let (mut profile, mut roots, mut exits) = ([zero; STATES], [zero; STATES], [zero; STATES]);
        for state in 0..STATES {
            profile[state] = load::<S, f64>(simd, &frequencies[state][first..]);
            roots[state] = profile[state].sqrt();
            for from in 0..STATES {
                exits[from] = profile[state].mul_add(rates[from][state], exits[from]);
            }
        }
        let speed = dot::<S, f64>(&profile, &exits).recip();
        let (mut matrix, mut vectors) = ([[zero; STATES]; STATES], [[zero; STATES]; STATES]);
        for row in 0..STATES {
            for column in row + 1..STATES {
                matrix[row][column] = roots[row] * roots[column] * speed * rates[row][column];
            }
            matrix[row][row] = -exits[row] * speed;
            vectors[row][row] += 1.0;
        }
        let mut size = zero;
        for state in 0..STATES {
            size = size.max(-matrix[state][state]);
        }
        while sweep(simd, &mut matrix, &mut vectors, size * 1e-19) {}
        for row in 0..STATES {
            // The stationary value must be exactly zero, or a huge length would lose it.
            let value = matrix[row][row].simd_lt(size * -1e-14).select(matrix[row][row], zero);
            value.store_slice(&mut systems.values[row][first..][..lanes]);
            for (entry, stored) in vectors[row].iter().zip(&mut systems.vectors[row]) {
                entry.store_slice(&mut stored[first..][..lanes]);
            }
        }
    }
    systems
}

/// Rotates away each entry of the upper triangle that is above `negligible`, if there is any.
#[inline(always)]
fn sweep<S: Simd>(
    simd: S,
    matrix: &mut [States<S, f64>; STATES],
    vectors: &mut [States<S, f64>; STATES],
    negligible: Lanes<S, f64>,
) -> bool {
    let mut rotated = false;
    for p in 0..STATES {
        for q in p + 1..STATES {
            let entry = matrix[p][q];
            if !entry.abs().simd_gt(negligible).any_true() {
                continue;
            }
            rotated = true;
            let gap = (matrix[q][q] - matrix[p][p]) * 0.5;
            let radius = gap.mul_add(gap, entry.mul_add(entry, 1e-300)).sqrt();
            let tangent = entry / (gap + radius.copysign(gap));
            let cosine = tangent.mul_add(tangent, 1.0).sqrt().recip();
            let turn = (cosine, tangent * cosine);
            matrix[p][p] -= tangent * entry;
            matrix[q][q] += tangent * entry;
            matrix[p][q] = splat::<S, f64>(simd, 0.0);
            for k in 0..p {
                (matrix[k][p], matrix[k][q]) = rotate::<S>(turn, matrix[k][p], matrix[k][q]);
            }
            for k in p + 1..q {
                (matrix[p][k], matrix[k][q]) = rotate::<S>(turn, matrix[p][k], matrix[k][q]);
            }
            for k in q + 1..STATES {
                (matrix[p][k], matrix[q][k]) = rotate::<S>(turn, matrix[p][k], matrix[q][k]);
            }
            for k in 0..STATES {
                (vectors[p][k], vectors[q][k]) = rotate::<S>(turn, vectors[p][k], vectors[q][k]);
            }
        }
    }
    rotated
}

type Pair<S> = (Lanes<S, f64>, Lanes<S, f64>);

#[inline(always)]
fn rotate<S: Simd>((cosine, sine): Pair<S>, x: Lanes<S, f64>, y: Lanes<S, f64>) -> Pair<S> {
    (cosine.mul_sub(x, sine * y), cosine.mul_add(y, sine * x))
}
