//! Each random draw against its exact law.

use super::mean_and_error;
use crate::alignment::{Profile, STATES};
use crate::cat::per_state::{exp_each, ln_each};
use crate::cat::profiles::{draw_log_profile, update_log_profile};
use crate::cat::relax::{Gammas, log_gamma, log_gammas, relax};
use crate::random::stream;
use crate::simd::{levels, ln};
use fearless_simd::{dispatch, f32x16, prelude::*};
use rand::RngExt;
use rand_distr::StandardNormal;
use statrs::distribution::{ContinuousCDF, Normal};
use statrs::function::gamma::gamma_lr;

/// Kolmogorov's distance from the uniform law, scaled so that 1.95 is passed once in 1,000.
fn distance_from_uniform(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let count = values.len() as f64;
    let gaps = values.iter().enumerate().map(|(rank, value)| (value - rank as f64 / count).abs());
    gaps.fold(0.0, f64::max) * count.sqrt()
}

#[test]
fn relaxed_steps_keep_a_gamma_law_and_reflect() {
    let rng = &mut stream(&[1]);
    for shape in [0.4, 1.2, 1.5, 3.0, 200.0] {
        for general in [false, true] {
            let rank = |log: f64| gamma_lr(shape, log.exp().max(1e-300));
            let mut step = |_| {
                let old = log_gamma(shape, rng);
                let density = |logs: [f64; 3]| logs.map(|log| shape * log - log.exp());
                let new = if general {
                    relax(old, shape.sqrt().recip(), density, rng)
                } else {
                    log_gammas(Gammas::Reflected(&[old; STATES]), &[shape; STATES], rng)[STATES - 1]
                };
                (rank(old), rank(new))
            };
            let pairs: Vec<(f64, f64)> = (0..20_000).map(&mut step).collect();
            assert!(distance_from_uniform(pairs.iter().map(|pair| pair.1).collect()) < 1.95);
            let covariance = mean_and_error(pairs.iter().map(|(a, b)| (a - 0.5) * (b - 0.5))).0;
            assert!(shape < 100.0 || 12.0 * covariance < -0.4);
        }
    }
}

#[test]
fn a_trade_swaps_ranks_and_keeps_both_laws_and_their_independence() {
    let rng = &mut stream(&[4]);
    for shape in [0.4, 1.5, 3.0, 200.0] {
        let rank = |log: f64| gamma_lr(shape, log.exp().max(1e-300));
        // The ranks of the draw and of its spare, before and after.
        let mut trade = |_| {
            let (old, spare) = (log_gamma(shape, rng), rng.sample(StandardNormal));
            let mut spares = [spare; STATES];
            let new =
                log_gammas(Gammas::Traded(&[old; STATES], &mut spares), &[shape; STATES], rng);
            let normal = Normal::standard();
            [rank(old), normal.cdf(spare), rank(new[0]), normal.cdf(spares[0])]
        };
        let ranks: Vec<[f64; 4]> = (0..40_000).map(&mut trade).collect();
        let correlation = |a: usize, b: usize| {
            mean_and_error(ranks.iter().map(|ranks| 12.0 * (ranks[a] - 0.5) * (ranks[b] - 0.5)))
        };
        for after in [2, 3] {
            assert!(distance_from_uniform(ranks.iter().map(|ranks| ranks[after]).collect()) < 1.95);
        }
        let (between, error) = correlation(2, 3);
        assert!(between.abs() < 4.0 * error);
        assert!(shape < 1.5 || correlation(0, 3).0.min(correlation(1, 2).0) > 0.75);
    }
}

#[test]
fn vector_functions_match_the_standard_ones() {
    for step in -690..690 {
        let logs: Profile = std::array::from_fn(|b| f64::from(step) + b as f64 / 20.0);
        let values = logs.map(f64::exp);
        let (found_values, found_logs) = (exp_each(&logs), ln_each(&values));
        for b in 0..STATES {
            assert!((found_values[b] / values[b] - 1.0).abs() < 2e-13);
            assert!((found_logs[b] - logs[b]).abs() < 1e-14 * (1.0 + logs[b].abs()));
        }
    }
}

#[test]
fn the_single_precision_logarithm_matches_the_standard_one() {
    for &(name, level) in levels() {
        for x in (-2000..0).map(|step| (step as f32 / 100.0).exp()) {
            let found = dispatch!(level, simd => ln(f32x16::splat(simd, x))[0]);
            assert!((found / x.ln() - 1.0).abs() < 4e-7, "{name}: {x}");
        }
    }
}

#[test]
fn a_tiny_shape_does_not_underflow() {
    let rng = &mut stream(&[2]);
    let logs = draw_log_profile(&[1e-4; STATES], rng);
    assert!(logs.iter().all(|log| log.is_finite()));
    assert!((logs.iter().map(|log| log.exp()).sum::<f64>() - 1.0).abs() < 1e-9);
}

#[test]
fn profile_steps_match_importance_sampling() {
    let rng = &mut stream(&[3]);
    let counts: Profile = std::array::from_fn(|b| if b < 4 { 2.5 + b as f64 } else { 0.2 });
    let exposures: Profile = std::array::from_fn(|b| (b * 7 % 10) as f64);
    let (mut exact, mut total) = ([0.0; STATES], 0.0);
    for _ in 0..100_000 {
        let profile = draw_log_profile(&counts, rng).map(f64::exp);
        let weight = (-(0..STATES).map(|b| profile[b] * exposures[b]).sum::<f64>()).exp();
        (0..STATES).for_each(|b| exact[b] += weight * profile[b]);
        total += weight;
    }
    for mut spares in [None, Some([0.0; STATES])] {
        let (mut logs, mut sums) = (draw_log_profile(&counts, rng), [0.0; STATES]);
        for step in 0..50_000 {
            // Spares are drawn for one trade, and come back negated in the next.
            for score in spares.iter_mut().flatten() {
                *score = if step % 2 == 0 { rng.sample(StandardNormal) } else { -*score };
            }
            logs = update_log_profile(&logs, &counts, &exposures, spares.as_mut(), rng);
            (0..STATES).for_each(|b| sums[b] += logs[b].exp());
        }
        assert!((0..STATES).all(|b| (sums[b] / 50_000.0 - exact[b] / total).abs() < 0.002));
    }
}
