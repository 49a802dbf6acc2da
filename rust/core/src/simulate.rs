//! Sequences evolved along a tree, one substitution at a time.

use crate::alignment::{Alignment, Matrix, Profile, STATES};
use crate::error::{Result, require};
use crate::random::{Stream, stream};
use crate::tree::Tree;
use rand::RngExt;
use rand_distr::Exp1;
use rayon::prelude::*;

const SITES_PER_STREAM: usize = 256;

/// Site `i` goes from `a` to `b` at `rates[i] * exchangeabilities[a][b] * profiles[i][b]`.
/// With `normalise`, each site's matrix is first scaled to one substitution per unit of length.
pub fn simulate(
    tree: &Tree,
    exchangeabilities: &Matrix,
    profiles: &[Profile],
    rates: &[f64],
    normalise: bool,
    seed: u64,
) -> Result<Alignment> {
    require(profiles.len() == rates.len(), "each site needs a profile and a rate")?;
    let taxa = tree.tips();
    let mut codes = vec![0; taxa * rates.len()];
    codes.par_chunks_mut(taxa * SITES_PER_STREAM).enumerate().for_each(|(block, columns)| {
        let rng = &mut stream(&[seed, block as u64]);
        let mut states = vec![0; tree.root() + 1];
        for (site, column) in (block * SITES_PER_STREAM..).zip(columns.chunks_mut(taxa)) {
            let profile = &profiles[site];
            let flows: Matrix = std::array::from_fn(|a| {
                std::array::from_fn(|b| f64::from(a != b) * exchangeabilities[a][b] * profile[b])
            });
            let departures = flows.map(|row| row.iter().sum::<f64>());
            let mean_exit: f64 = departures.iter().zip(profile).map(|(exit, p)| exit * p).sum();
            let pace = if normalise { rates[site] / mean_exit } else { rates[site] };
            states[tree.root()] = pick(profile, 1.0, rng);
            for node in (0..tree.root()).rev() {
                let mut state = states[tree.parents()[node]];
                let mut left = tree.lengths[node] * pace;
                loop {
                    left -= rng.sample::<f64, _>(Exp1) / departures[state];
                    if left <= 0.0 || left.is_nan() {
                        break;
                    }
                    state = pick(&flows[state], departures[state], rng);
                }
                states[node] = state;
            }
            column.iter_mut().zip(&states).for_each(|(code, &state)| *code = state as u8);
        }
    });
    Alignment::from_columns(taxa, codes)
}

fn pick(weights: &Profile, total: f64, rng: &mut Stream) -> usize {
    let mut left = rng.random::<f64>() * total;
    let passed = |weight: &f64| {
        left -= weight;
        left < 0.0
    };
    weights.iter().position(passed).unwrap_or(STATES - 1)
}
