//! Moves on all that sets the pace of change: lengths, exchangeabilities and rates across sites.

use super::chain::{Chain, Draw, Slots};
use super::groups::split;
use super::history::Tally;
use super::lanes::inner_product;
use super::mixture_moves::Totals;
use super::rate_law::{Evidence, category_rates};
use super::relax::{gamma, relax, relax_gammas};
use super::state::{PAIRS, pairs};
use crate::alignment::{Matrix, STATES};
use crate::random::Stream;
use crate::simd;
use fearless_simd::dispatch;
use rayon::prelude::*;

impl Chain {
    /// Updates the lengths and their prior, and measures each site's times under them.
    pub(super) fn update_lengths(&mut self, tally: &Tally, rng: &mut Stream) {
        let (state, prior) = (&mut self.state, self.model.priors.length_rate);
        let law = |branch: usize| {
            let (events, exposure) = (tally.branch_events[branch], tally.branch_exposures[branch]);
            (1.0 + f64::from(events), state.length_rate + exposure.max(0.0))
        };
        relax_gammas(&mut state.lengths, law, rng);
        let total: f64 = state.lengths.iter().sum();
        state.length_rate =
            gamma(prior.shape + state.lengths.len() as f64, rng) / (prior.rate + total);
        let lengths = self.padded_lengths();
        let tasks = self.histories.par_iter().zip(split(&mut self.summaries, &self.tasks));
        tasks.for_each(|(histories, summaries)| {
            dispatch!(simd::level(), simd => histories.measure_times(simd, &lengths, summaries));
        });
    }

    /// The likelihood cannot tell larger exchangeabilities from longer branches, so the priors
    /// alone decide this draw. The components' exit rates are stale until `update_profiles`.
    pub(super) fn slide_along_ridge(&mut self, slots: &mut Slots, rng: &mut Stream) {
        let (state, priors) = (&mut self.state, self.model.priors);
        let total: f64 = pairs().map(|(a, b)| state.exchangeabilities[a][b]).sum();
        let shape = PAIRS as f64 * priors.exchangeability.shape + priors.length_rate.shape;
        let rate =
            total * priors.exchangeability.rate + state.length_rate * priors.length_rate.rate;
        let factor = gamma(shape, rng) / rate;
        state.exchangeabilities.as_flattened_mut().iter_mut().for_each(|value| *value *= factor);
        self.stretch_tree(slots, 1.0 / factor);
    }

    fn stretch_tree(&mut self, slots: &mut Slots, factor: f64) {
        slots.stretch *= factor;
        self.state.lengths.iter_mut().for_each(|length| *length *= factor);
        self.state.length_rate /= factor;
    }

    pub(super) fn update_exchangeabilities(
        &mut self,
        tally: &Tally,
        totals: &[Totals],
        rng: &mut Stream,
    ) {
        let mut exposures: Matrix = [[0.0; STATES]; STATES];
        exposures.par_iter_mut().enumerate().for_each(|(from, row)| {
            for (totals, component) in totals.iter().zip(&self.components) {
                let time = totals.times[from];
                row.iter_mut().zip(&component.profile).for_each(|(sum, to)| *sum += time * to);
            }
        });
        let (matrix, prior) =
            (&mut self.state.exchangeabilities, self.model.priors.exchangeability);
        let pairs: Vec<_> = pairs().collect();
        let law = |pair: usize| {
            let (a, b) = pairs[pair];
            let changes = f64::from(tally.changes[a][b] + tally.changes[b][a]);
            (prior.shape + changes, prior.rate + exposures[a][b] + exposures[b][a])
        };
        let mut values: Vec<f64> = pairs.iter().map(|&(a, b)| matrix[a][b]).collect();
        relax_gammas(&mut values, law, rng);
        for (&(a, b), value) in pairs.iter().zip(values) {
            (matrix[a][b], matrix[b][a]) = (value, value);
        }
    }

    /// Updates the shape and the scale of the whole tree with the categories summed out, and then
    /// draws the categories.
    pub(super) fn update_rates(&mut self, slots: &mut Slots, rng: &mut Stream) {
        debug_assert!(self.components_are_current());
        let is_poisson = self.is_poisson();
        let evidence = Evidence::new(slots.chunk(), self.data.sites(), |slot| {
            let (summary, label) = (&self.summaries[slot], slots.labels[slot] as usize);
            let exposure = if is_poisson {
                summary.times[0]
            } else {
                inner_product(&summary.times, &self.components[label].exits)
            };
            (summary.events as f32, exposure)
        });
        let (state, priors) = (&mut self.state, self.model.priors);
        let scale = (self.data.sites() as f64).sqrt().recip();
        if self.model.fixed_shape.is_none() {
            let density = |logs: [f64; 3]| {
                let shapes = logs.map(|log| log.clamp(-30.0, 12.0).exp());
                let rates = shapes.map(|shape| category_rates(shape, slots.stretch));
                let likelihoods = evidence.log_likelihoods(rates);
                std::array::from_fn(|i| likelihoods[i] + priors.shape.log_density(logs[i]))
            };
            state.shape = relax(state.shape.ln(), (2.0 * scale).min(0.5), density, rng).exp();
        }
        let rates = category_rates(state.shape, slots.stretch);
        let stretched = |log: f64| rates.map(|rate| rate * log.exp() as f32);
        let density = |logs: [f64; 3]| {
            let likelihoods = evidence.log_likelihoods(logs.map(stretched));
            let prior = |log| priors.length_rate.log_density(state.length_rate.ln() - log);
            std::array::from_fn(|i| likelihoods[i] + prior(logs[i]))
        };
        let log_stretch = relax(0.0, scale.min(0.5), density, rng);
        self.stretch_tree(slots, log_stretch.exp());
        if !is_poisson {
            let stream = |task| self.key.stream(Draw::Rates, task);
            evidence.draw_categories(stretched(log_stretch), &mut slots.categories, stream);
        }
    }
}
