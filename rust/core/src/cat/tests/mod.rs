//! The sampler against exact answers.

mod allocation;
mod draws;
mod joint;
mod mapping;
mod oracle;
mod rates;
mod tables;
mod warm_up;

use crate::alignment::{Matrix, STATES};
use crate::random::Stream;
use crate::tree::Tree;
use proptest::prelude::ProptestConfig;
use proptest::test_runner::RngSeed;
use rand::RngExt;

const EQUAL: Matrix = [[1.0; STATES]; STATES];

fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Six tips, with a three-way split below the root.
fn six_tips(lengths: Vec<f64>) -> Tree {
    Tree::new(6, vec![6, 6, 7, 7, 7, 8, 8, 8], lengths).unwrap()
}

/// The packaged LG file starts with the lower triangle.
fn lg() -> Matrix {
    let text = include_str!("../../../../../python/catcore/data/matrices/LG.paml");
    let mut values = text.split_whitespace().map(|word| word.parse().unwrap());
    symmetric(|| values.next().unwrap())
}

fn symmetric(mut value: impl FnMut() -> f64) -> Matrix {
    let mut matrix = [[0.0; STATES]; STATES];
    for (a, b) in super::state::pairs() {
        matrix[a][b] = value();
        matrix[b][a] = matrix[a][b];
    }
    matrix
}

fn pick(weights: impl Iterator<Item = f64> + Clone, rng: &mut Stream) -> usize {
    let mut left = rng.random::<f64>() * weights.clone().sum::<f64>();
    weights
        .take_while(|weight| {
            left -= weight;
            left >= 0.0
        })
        .count()
}

/// The mean of independent values, and its standard error.
fn mean_and_error(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    let variance = values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
    (mean, (variance / count).sqrt())
}
