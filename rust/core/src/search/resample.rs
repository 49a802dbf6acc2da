//! Sums of per-site values over bootstrap samples of the sites.

use super::race::{Candidate, program};
use crate::error::Result;
use crate::fit::Fit;
use crate::likelihood::Likelihood;
use crate::random::stream;
use crate::resampling::draw_sites;
use crate::simd::level;
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use fearless_simd_macros::simd;
use rayon::prelude::*;

const COLUMNS: usize = 16;
/// The replicates that are summed together, and the patterns after which f32 sums pass to f64.
const REPLICATES: usize = 4;
const RUN: usize = 64;
/// The site log-likelihoods that are held at once.
const MOST_VALUES: usize = 1 << 21;
const STREAM: u64 = 0x7265_6c6c;

/// For each replicate, the base's log-likelihood and then each candidate's gain.
pub fn resampled_gains(
    likelihood: &Likelihood,
    base: &Fit,
    candidates: &[Candidate],
    seed: u64,
    replicates: usize,
) -> Result<Vec<Vec<f64>>> {
    let batch = (MOST_VALUES / likelihood.patterns.weights.len()).clamp(16, 256) - 1;
    let mut sums = vec![Vec::new(); replicates];
    for first in (0..candidates.len().max(1)).step_by(batch) {
        let patches = candidates.iter().skip(first).take(batch).map(|it| &it.patch);
        let mut program = program(base, patches, false);
        let groups = likelihood.patterns.groups();
        let sites = likelihood.run::<f32>(&mut program, base.shape, groups, true)?.sites;
        let new = resampled_sums(likelihood, &sites, seed, replicates)?;
        for (sums, new) in sums.iter_mut().zip(new) {
            sums.extend(&new[usize::from(first > 0)..]);
        }
    }
    Ok(sums)
}

/// `values` has a row for each pattern. Gives each replicate's sum of each column. A replicate's
/// sites depend on the seed alone, and are drawn again in each call, which spares their memory.
fn resampled_sums(
    likelihood: &Likelihood,
    values: &[f64],
    seed: u64,
    replicates: usize,
) -> Result<Vec<Vec<f64>>> {
    let patterns = likelihood.patterns.weights.len();
    let columns = values.len() / patterns;
    let panel = |first: usize| -> Vec<[f32; COLUMNS]> {
        let part =
            |row: &[f64]| std::array::from_fn(|at| row.get(first + at).map_or(0.0, |&x| x as f32));
        values.chunks_exact(columns).map(part).collect()
    };
    let panels: Vec<_> = (0..columns).into_par_iter().step_by(COLUMNS).map(panel).collect();
    let pattern_of_site: Vec<u32> =
        likelihood.patterns.pattern_of_site.iter().map(|&at| at as u32).collect();

    let mut sums = vec![Vec::new(); replicates];
    sums.par_chunks_mut(REPLICATES).enumerate().try_for_each(|(chunk, sums)| {
        likelihood.check_interruption()?;
        let counts: [_; REPLICATES] = std::array::from_fn(|offset| {
            draw(&pattern_of_site, patterns, seed, chunk * REPLICATES + offset)
        });
        for panel in &panels {
            let products = dispatch!(level(), simd => multiply(simd, &counts, panel));
            sums.iter_mut().zip(products).for_each(|(sums, product)| sums.extend(product));
        }
        for sums in sums {
            sums.truncate(columns);
        }
        Ok(())
    })?;
    Ok(sums)
}

/// How often a replicate holds each pattern.
fn draw(pattern_of_site: &[u32], patterns: usize, seed: u64, replicate: usize) -> Vec<f32> {
    let mut random = stream(&[seed, STREAM, replicate as u64]);
    let (sites, mut counts) = (pattern_of_site.len(), vec![0_u32; patterns]);
    draw_sites(&mut random, sites, sites, |_, site| counts[pattern_of_site[site] as usize] += 1);
    counts.into_iter().map(|count| count as i32 as f32).collect()
}

#[simd]
fn multiply<S: Simd>(
    simd: S,
    counts: &[Vec<f32>; REPLICATES],
    panel: &[[f32; COLUMNS]],
) -> [[f64; COLUMNS]; REPLICATES] {
    let mut totals = [[0.0; COLUMNS]; REPLICATES];
    for (run, rows) in panel.chunks(RUN).enumerate() {
        let mut sums = [f32x16::splat(simd, 0.0); REPLICATES];
        for (pattern, row) in (run * RUN..).zip(rows) {
            let row = f32x16::from_slice(simd, row);
            for (sum, counts) in sums.iter_mut().zip(counts) {
                *sum = row.mul_add(counts[pattern], *sum);
            }
        }
        for (totals, sum) in totals.iter_mut().zip(sums) {
            for (total, term) in totals.iter_mut().zip(sum.to_array()) {
                *total += f64::from(term);
            }
        }
    }
    totals
}
