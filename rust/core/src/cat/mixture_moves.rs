//! Moves on the Dirichlet process: profiles, weights, fresh atoms and the allocation.

use super::allocation::{Menu, Sites};
use super::chain::{Chain, Draw, Slots};
use super::component::Component;
use super::groups::{Groups, drop_empty};
use super::history::add;
use super::per_state::times;
use super::profiles::{draw_log_profile, update_base, update_log_profile};
use super::rate_law::category_rates;
use super::relax::{gamma, relax_gammas};
use crate::alignment::{Profile, STATES};
use crate::random::Stream;
use crate::simd;
use fearless_simd::dispatch;
use rand::RngExt;
use rand_distr::Exp1;
use rayon::prelude::*;

/// Only atoms that would expect this many sites gain or lose any in a round. They are finitely
/// many, and any atom's weight can pass this bound, so the process is not truncated.
const LEAST_SITES: f64 = 0.5;

/// The histories of a component's sites, summed.
#[derive(Default)]
pub struct Totals {
    sites: usize,
    pub arrivals: Profile,
    /// Each site's times are multiplied by its rate. Under Poisson they cannot matter, and stay zero.
    pub times: Profile,
}

impl Chain {
    pub(super) fn component_totals(&self, slots: &Slots) -> Vec<Totals> {
        let rates = category_rates(self.state.shape, slots.stretch);
        let members = Groups::new(&slots.labels, self.components.len());
        let needs_times = !self.is_poisson();
        let total = |component| {
            let members = &members.sites[members.slots(component)];
            let mut totals = Totals { sites: members.len(), ..Totals::default() };
            // Short sums stay accurate in f32.
            for members in members.chunks(64) {
                let (mut arrivals, mut times) = ([0.0; STATES], [0.0; STATES]);
                for &slot in members {
                    let summary = &self.summaries[slot as usize];
                    add(&mut arrivals, &summary.arrivals);
                    if needs_times {
                        let rate = rates[usize::from(slots.categories[slot as usize])];
                        (0..STATES).for_each(|state| times[state] += summary.times[state] * rate);
                    }
                }
                add(&mut totals.arrivals, &arrivals.map(f64::from));
                add(&mut totals.times, &times.map(|time: f32| f64::from(time.max(0.0))));
            }
            totals
        };
        (0..self.components.len()).into_par_iter().map(total).collect()
    }

    pub(super) fn update_mixture(
        &mut self,
        slots: &mut Slots,
        totals: &[Totals],
        rng: &mut Stream,
    ) {
        if self.model.fixed_profiles.is_some() {
            self.update_fixed_mixture(totals, rng);
            self.allocate(slots, 0.0);
        } else {
            self.update_profiles(totals, rng);
            let rest = self.update_weights(totals, rng);
            self.reallocate(slots, rest, rng);
        }
    }

    fn update_fixed_mixture(&mut self, totals: &[Totals], rng: &mut Stream) {
        let state = &mut self.state;
        let total = gamma((self.data.sites() + totals.len()) as f64, rng);
        relax_gammas(&mut state.weights, |atom| (1.0 + totals[atom].sites as f64, total), rng);
        let total: f64 = state.weights.iter().sum();
        state.weights.iter_mut().for_each(|weight| *weight /= total);
        // Free exchangeabilities may have moved, and the exit rates with them.
        for (component, logs) in self.components.iter_mut().zip(&state.log_profiles) {
            *component = Component::new(logs, &state.exchangeabilities);
        }
    }

    fn update_profiles(&mut self, totals: &[Totals], rng: &mut Stream) {
        let (state, key) = (&mut self.state, self.key);
        let parts = (&mut state.log_profiles, &mut self.components, totals).into_par_iter();
        parts.enumerate().for_each(|(index, (logs, component, totals))| {
            let counts = std::array::from_fn(|b| state.base[b] + totals.arrivals[b]);
            let exposures = times(&state.exchangeabilities, &totals.times);
            let rng = &mut key.stream(Draw::Profiles, index);
            *logs = update_log_profile(logs, &counts, &exposures, rng);
            *component = Component::new(logs, &state.exchangeabilities);
        });
        update_base(&mut state.base, &state.log_profiles, self.model.priors.base, rng);
    }

    /// Updates κ and the occupied components' weights. Returns the weight of all other atoms.
    fn update_weights(&mut self, totals: &[Totals], rng: &mut Stream) -> f64 {
        let (state, prior) = (&mut self.state, self.model.priors.concentration);
        let sites = self.data.sites() as f64;
        // On this scale the weights are independent gammas, and the occupied ones do not involve κ.
        let total = gamma(sites + state.concentration, rng);
        relax_gammas(&mut state.weights, |atom| (totals[atom].sites as f64, total), rng);
        // Escobar and West's (1995) auxiliary variable, in the form that needs no mixture.
        let (own, others) = (gamma(state.concentration, rng), gamma(sites, rng));
        let shape = prior.shape + state.weights.len() as f64;
        state.concentration = gamma(shape, rng) / (prior.rate + (others / own.max(1e-300)).ln_1p());
        let rest = gamma(state.concentration, rng) / total;
        let total = rest + state.weights.iter().sum::<f64>();
        state.weights.iter_mut().for_each(|weight| *weight /= total);
        rest / total
    }

    /// `rest` is the weight of the empty atoms.
    fn reallocate(&mut self, slots: &mut Slots, rest: f64, rng: &mut Stream) {
        let least = LEAST_SITES / (self.data.sites() as f64 + self.state.concentration);
        self.add_atoms(rest, least, rng);
        self.allocate(slots, least);
        let kept = drop_empty(&mut slots.labels, self.components.len());
        let state = &mut self.state;
        state.weights = kept.iter().map(|&atom| state.weights[atom]).collect();
        state.log_profiles = kept.par_iter().map(|&atom| state.log_profiles[atom]).collect();
        self.components = kept.par_iter().map(|&atom| self.components[atom].clone()).collect();
    }

    fn allocate(&self, slots: &mut Slots, least: f64) {
        debug_assert!(self.components_are_current());
        let rates = (!self.is_poisson()).then(|| category_rates(self.state.shape, slots.stretch));
        let menu = Menu::new(&self.components, &self.state.weights, least, rates);
        let chunk = slots.chunk();
        let tasks = (
            self.summaries.par_chunks(chunk),
            slots.categories.par_chunks(chunk),
            slots.labels.par_chunks_mut(chunk),
        );
        tasks.into_par_iter().enumerate().for_each_init(Vec::new, |sums, (task, parts)| {
            let (summaries, categories, labels) = parts;
            let sites = Sites { summaries, categories, labels };
            let rng = &mut self.key.stream(Draw::Allocation, task);
            dispatch!(simd::level(), simd => menu.choose(simd, sites, sums, rng));
        });
    }

    /// Breaks `rest` into sticks until none left can reach `least`, and draws those that do.
    fn add_atoms(&mut self, mut rest: f64, least: f64, rng: &mut Stream) {
        let (state, key) = (&mut self.state, self.key);
        let occupied = state.weights.len();
        while rest > least {
            let left = rest * (-rng.sample::<f64, _>(Exp1) / state.concentration).exp();
            if rest - left >= least {
                state.weights.push(rest - left);
            }
            rest = left;
        }
        let draw = |atom| draw_log_profile(&state.base, &mut key.stream(Draw::Atoms, atom));
        state.log_profiles.par_extend((occupied..state.weights.len()).into_par_iter().map(draw));
        let fresh = state.log_profiles[occupied..].par_iter();
        self.components
            .par_extend(fresh.map(|logs| Component::new(logs, &state.exchangeabilities)));
    }
}
