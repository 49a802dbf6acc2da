//! Moves on the Dirichlet process: profiles, weights, fresh atoms and the allocation.

use super::allocation::Allocator;
use super::chain::{Chain, Draw};
use super::component::Component;
use super::groups::drop_empty;
use super::menu::Menus;
use super::per_state::times;
use super::profiles::{draw_log_profile, update_base, update_log_profile};
use super::relax::{gamma, relax_gammas};
use super::slots::{Slots, gather_evidence};
use super::state::{Prior, State};
use super::totals::Totals;
use crate::alignment::STATES;
use crate::random::Stream;
use crate::simd;
use fearless_simd::dispatch;
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use rayon::prelude::*;

/// Only atoms that would expect this many sites gain or lose any in a round. They are finitely
/// many, and any atom's weight can pass this bound, so the process is not truncated.
const LEAST_SITES: f64 = 0.5;

impl Chain {
    pub(super) fn drop_empty(&mut self, labels: &mut [u32]) {
        if self.model.fixed_profiles.is_some() {
            return;
        }
        let kept = drop_empty(labels, self.components.len());
        keep(&mut self.state.weights, &kept);
        keep(&mut self.state.log_profiles, &kept);
        keep(&mut self.components, &kept);
        keep(&mut self.spares, &kept);
    }

    /// Returns the least weight of an atom that may gain or lose a site. If the round `trades`, the
    /// profiles swap their normal scores with the spare ones.
    pub(super) fn update_mixture(
        &mut self,
        totals: &[Totals],
        trades: bool,
        rng: &mut Stream,
    ) -> f64 {
        if self.model.fixed_profiles.is_some() {
            self.update_fixed_mixture(totals, rng);
            return 0.0;
        }
        let State { weights, concentration, log_profiles, base, exchangeabilities, .. } =
            &mut self.state;
        let (key, priors, sites) = (self.key, self.model.priors, self.data.sites() as f64);
        // On this scale the weights are independent gammas, and the occupied ones do not involve κ.
        let scale = gamma(sites + *concentration, rng);
        let parts = (
            log_profiles.par_chunks_mut(STATES),
            self.components.par_chunks_mut(STATES),
            weights.par_chunks_mut(STATES),
            self.spares.par_chunks_mut(STATES),
            totals.par_chunks(STATES),
        );
        let parts = parts.into_par_iter().enumerate().with_max_len(1);
        parts.for_each(|(task, (log_profiles, components, weights, spares, totals))| {
            let rng = &mut key.stream(Draw::Profiles, task);
            relax_gammas(weights, |atom| (totals[atom].sites as f64, scale), rng);
            let atoms = log_profiles.iter_mut().zip(components).zip(spares).zip(totals);
            for (((logs, component), spares), totals) in atoms {
                let counts = std::array::from_fn(|b| base[b] + totals.arrivals[b]);
                let exposures = times(exchangeabilities, &totals.times);
                let fresh = || std::array::from_fn(|_| rng.sample(StandardNormal));
                let spares = trades.then(|| spares.get_or_insert_with(fresh));
                *logs = update_log_profile(logs, &counts, &exposures, spares, rng);
                *component = Component::new(logs, exchangeabilities);
            }
        });
        *concentration =
            draw_concentration(*concentration, priors.concentration, (sites, weights.len()), rng);
        let least = LEAST_SITES / (sites + *concentration);
        add_sticks(weights, scale, *concentration, least, rng);
        update_base(base, log_profiles, priors.base, rng);
        let atom = |atom| {
            let logs = draw_log_profile(base, &mut key.stream(Draw::Atoms, atom));
            (logs, Component::new(&logs, exchangeabilities))
        };
        let (fresh, components): (Vec<_>, Vec<_>) =
            (totals.len()..weights.len()).into_par_iter().map(atom).unzip();
        log_profiles.extend(fresh);
        self.components.extend(components);
        self.spares.resize(self.components.len(), None);
        least
    }

    fn update_fixed_mixture(&mut self, totals: &[Totals], rng: &mut Stream) {
        let state = &mut self.state;
        let total = gamma((self.data.sites() + totals.len()) as f64, rng);
        relax_gammas(&mut state.weights, |atom| (1.0 + totals[atom].sites as f64, total), rng);
        let total: f64 = state.weights.iter().sum();
        state.weights.iter_mut().for_each(|weight| *weight /= total);
        // Free exchangeabilities may have moved, and the exit rates with them.
        self.refresh_components();
    }

    pub(super) fn refresh_components(&mut self) {
        let State { log_profiles, exchangeabilities, .. } = &self.state;
        let component = |logs| Component::new(logs, exchangeabilities);
        log_profiles.par_iter().map(component).collect_into_vec(&mut self.components);
    }

    /// Gives the sites new labels. While their summaries are at hand it also gathers the evidence
    /// on their rates, if `wants_evidence`.
    pub(super) fn allocate(&self, slots: &mut Slots, least: f64, wants_evidence: bool) {
        debug_assert!(self.components_are_current());
        let (components, summaries) = (&self.components[..], &self.summaries[..]);
        let rates = (!self.is_poisson()).then_some(slots.rates);
        let menus =
            Menus::new(components, &self.state.weights, least, summaries.len(), rates.is_some());
        let (allocator, chunk) = (Allocator { menus, components, summaries, rates }, slots.chunk);
        let tasks = (
            slots.sites.par_chunks(chunk),
            slots.categories.par_chunks(chunk),
            slots.labels.par_chunks_mut(chunk),
            slots.evidence.sites.par_chunks_mut(chunk / 16),
        );
        let tasks = tasks.into_par_iter().enumerate().with_max_len(1);
        tasks.for_each(|(task, (sites, categories, labels, evidence))| {
            let rng = &mut self.key.stream(Draw::Allocation, task);
            self.chances.lend(|sums| {
                dispatch!(simd::level(), simd => allocator.choose(simd, (sites, categories, labels), sums, rng));
            });
            if wants_evidence {
                let timed = rates.map(|_| components);
                dispatch!(simd::level(), simd => gather_evidence(simd, summaries, (sites, labels), timed, evidence));
            }
        });
    }
}

/// `kept` has each value's old place, which is its new one or else past all the new ones.
fn keep<T>(values: &mut Vec<T>, kept: &[usize]) {
    let moved = kept.iter().enumerate().filter(|&(new, &old)| new != old);
    moved.for_each(|(new, &old)| values.swap(new, old));
    values.truncate(kept.len());
}

/// By Escobar and West's (1995) auxiliary variable, in the form that needs no mixture.
fn draw_concentration(
    old: f64,
    prior: Prior,
    (sites, occupied): (f64, usize),
    rng: &mut Stream,
) -> f64 {
    let (own, others) = (gamma(old, rng), gamma(sites, rng));
    gamma(prior.shape + occupied as f64, rng) / (prior.rate + (others / own.max(1e-300)).ln_1p())
}

/// Draws the weight of all empty atoms, on the `scale` of the other weights. Then breaks it into
/// sticks until none left can reach `least`, and appends those that do.
fn add_sticks(
    weights: &mut Vec<f64>,
    scale: f64,
    concentration: f64,
    least: f64,
    rng: &mut Stream,
) {
    let rest = gamma(concentration, rng) / scale;
    let total = rest + weights.iter().sum::<f64>();
    weights.iter_mut().for_each(|weight| *weight /= total);
    let mut rest = rest / total;
    while rest > least {
        let left = rest * (-rng.sample::<f64, _>(Exp1) / concentration).exp();
        if rest - left >= least {
            weights.push(rest - left);
        }
        rest = left;
    }
}
