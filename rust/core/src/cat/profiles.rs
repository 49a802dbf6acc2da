//! Moves on the profiles and on their Dirichlet prior.

use super::history::add;
use super::per_state::{exp_each, ln_each, sum_of_products};
use super::relax::{Gammas, accept, gamma, log_gammas, relax};
use super::state::Prior;
use crate::alignment::{Profile, STATES};
use crate::random::Stream;
use statrs::function::gamma::ln_gamma;

/// Scales gamma draws to sum to one, all in logarithms.
fn normalise(logs: Profile) -> Profile {
    let most = logs.iter().copied().fold(f64::MIN, f64::max);
    let log_total = most + exp_each(&logs.map(|log| log - most)).iter().sum::<f64>().ln();
    logs.map(|log| log - log_total)
}

pub fn draw_log_profile(counts: &Profile, rng: &mut Stream) -> Profile {
    normalise(log_gammas(Gammas::Fresh, counts, rng))
}

/// A step that keeps the density Π π^(counts - 1) exp(-exposures · π) on the simplex.
///
/// Independent x ~ Gamma(counts, exposures + λ), scaled to sum to one, have nearly that law, and
/// a Metropolis-Hastings test makes up the difference. The draws are reflected, or else trade
/// their normal scores for the `spares`.
pub fn update_log_profile(
    log_profile: &Profile,
    counts: &Profile,
    exposures: &Profile,
    spares: Option<&mut Profile>,
    rng: &mut Stream,
) -> Profile {
    let rates = balanced_rates(counts, exposures);
    let total: f64 = counts.iter().sum();
    let mean_rate = |logs: &Profile| sum_of_products(&exp_each(logs), &rates);
    let old_rate = mean_rate(log_profile);
    let log_scale = (gamma(total, rng) / old_rate).ln();
    let log_rates = ln_each(&rates);
    let old = std::array::from_fn(|b| log_profile[b] + log_scale + log_rates[b]);
    let mut left = spares.as_deref().copied();
    let source = left.as_mut().map_or(Gammas::Reflected(&old), |left| Gammas::Traded(&old, left));
    let new = log_gammas(source, counts, rng);
    let proposal = normalise(std::array::from_fn(|b| new[b] - log_rates[b]));
    let new_rate = mean_rate(&proposal);
    let log_ratio = total * (new_rate / old_rate).ln() - (new_rate - old_rate);
    if !accept(log_ratio, rng) {
        return *log_profile;
    }
    if let Some((spares, left)) = spares.zip(left) {
        *spares = left;
    }
    proposal
}

/// exposures + λ, with λ such that the gamma draws' means sum to about one.
fn balanced_rates(counts: &Profile, exposures: &Profile) -> Profile {
    let least = exposures.iter().copied().fold(f64::MAX, f64::min);
    let excess = exposures.map(|exposure| exposure - least);
    let mut shift = (0..STATES).map(|b| counts[b] - excess[b]).fold(0.0, f64::max);
    // Newton's method on the reciprocal of the sum rises to the root from below.
    for _ in 0..20 {
        let inverses = excess.map(|excess| 1.0 / (excess + shift));
        let sum = sum_of_products(counts, &inverses);
        let slope = sum_of_products(counts, &inverses.map(|inverse| inverse * inverse));
        shift += sum * (sum - 1.0) / slope;
        if sum < 1.001 {
            break;
        }
    }
    excess.map(|excess| excess + shift)
}

/// Updates the Dirichlet parameters one by one and then their common scale, given the profiles.
pub fn update_base(base: &mut Profile, log_profiles: &[Profile], prior: Prior, rng: &mut Stream) {
    let count = log_profiles.len() as f64;
    let mut log_sums = [0.0; STATES];
    log_profiles.iter().for_each(|logs| add(&mut log_sums, logs));
    let own_terms = |b: usize, log: f64| {
        prior.log_density(log) + log.exp() * log_sums[b] - count * ln_gamma(log.exp())
    };
    let scale = (count + prior.shape).sqrt().recip();
    for b in 0..STATES {
        let others = base.iter().sum::<f64>() - base[b];
        let density = |log: f64| own_terms(b, log) + count * ln_gamma(others + log.exp());
        base[b] = relax(base[b].ln(), scale, |logs| logs.map(density), rng).exp();
    }
}
