//! Slow, obvious transition tables and likelihoods.

use crate::alignment::{Matrix, Profile, STATES};
use crate::cat::rate_law::category_rates;
use crate::tree::Tree;

fn product(left: &Matrix, right: &Matrix) -> Matrix {
    let entry = |a: usize, b: usize| (0..STATES).map(|k| left[a][k] * right[k][b]).sum();
    std::array::from_fn(|a| std::array::from_fn(|b| entry(a, b)))
}

/// (I + Qt/2²⁴) squared 24 times.
pub fn transition(rates: &Matrix, time: f64) -> Matrix {
    let step = |a: usize, b: usize| f64::from(a == b) + rates[a][b] * time / f64::from(1 << 24);
    let first = std::array::from_fn(|a| std::array::from_fn(|b| step(a, b)));
    (0..24).fold(first, |matrix, _| product(&matrix, &matrix))
}

pub fn rate_matrix(exchangeabilities: &Matrix, profile: &Profile) -> Matrix {
    std::array::from_fn(|a| {
        let mut row: Profile = std::array::from_fn(|b| exchangeabilities[a][b] * profile[b]);
        row[a] -= row.iter().sum::<f64>();
        row
    })
}

/// Felsenstein's pruning for one column, averaged over the rates.
pub fn log_likelihood(
    tree: &Tree,
    matrix: &Matrix,
    profile: &Profile,
    shape: f64,
    column: &[u8],
) -> f64 {
    let logs = category_rates(shape, 1.0).map(|rate| {
        let mut partials = vec![[1.0; STATES]; tree.root() + 1];
        for (tip, &code) in column.iter().enumerate().filter(|(_, code)| **code < 20) {
            partials[tip] = std::array::from_fn(|state| f64::from(state == usize::from(code)));
        }
        let (mut log_scale, mut table) = (0.0, (f64::NAN, *matrix));
        for (node, (&parent, &length)) in tree.parents().iter().zip(&tree.lengths).enumerate() {
            if table.0.to_bits() != length.to_bits() {
                table = (length, transition(matrix, length * f64::from(rate)));
            }
            let (below, total) = (partials[node], partials[node].iter().sum::<f64>());
            log_scale += total.ln();
            for a in 0..STATES {
                partials[parent][a] *=
                    (0..STATES).map(|b| table.1[a][b] * below[b] / total).sum::<f64>();
            }
        }
        log_scale + (0..STATES).map(|a| profile[a] * partials[tree.root()][a]).sum::<f64>().ln()
    });
    let most = logs.into_iter().fold(f64::MIN, f64::max);
    most + (logs.iter().map(|log| (log - most).exp()).sum::<f64>() / 4.0).ln()
}
