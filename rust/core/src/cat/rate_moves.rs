//! Moves on the lengths and on the shape of the rates across sites.

use super::chain::Chain;
use super::groups::split;
use super::history::Tally;
use super::rate_law::{Evidence, category_rates};
use super::relax::{gamma, relax, relax_shares};
use super::state::{PAIRS, pairs};
use crate::random::Stream;
use crate::simd;
use fearless_simd::dispatch;
use rayon::prelude::*;

impl Chain {
    /// Updates the lengths' proportions and their prior, and measures each site's times under them.
    pub(super) fn update_lengths(&mut self, tally: &Tally, rng: &mut Stream) {
        let (state, prior) = (&mut self.state, self.model.priors.length_rate);
        let law = |branch: usize| {
            let (events, exposure) = (tally.branch_events[branch], tally.branch_exposures[branch]);
            (1.0 + f64::from(events), state.length_rate + exposure.max(0.0))
        };
        relax_shares(&mut state.lengths, law, rng);
        let total: f64 = state.lengths.iter().sum();
        state.length_rate =
            gamma(prior.shape + state.lengths.len() as f64, rng) / (prior.rate + total);
        let lengths: Vec<f32> = state.lengths.iter().map(|&length| length as f32).collect();
        let tasks = self.histories.par_iter().zip(split(&mut self.summaries, &self.tasks));
        tasks.with_max_len(2).for_each(|(histories, summaries)| {
            dispatch!(simd::level(), simd => histories.measure_times(simd, &lengths, summaries));
        });
    }

    /// The likelihood cannot tell larger exchangeabilities from longer branches, so the priors
    /// alone decide this draw.
    pub(super) fn slide_along_ridge(&mut self, rng: &mut Stream) {
        let (state, priors) = (&mut self.state, self.model.priors);
        let total: f64 = pairs().map(|(a, b)| state.exchangeabilities[a][b]).sum();
        let shape = PAIRS as f64 * priors.exchangeability.shape + priors.length_rate.shape;
        let rate =
            total * priors.exchangeability.rate + state.length_rate * priors.length_rate.rate;
        let factor = gamma(shape, rng) / rate;
        state.exchangeabilities.as_flattened_mut().iter_mut().for_each(|value| *value *= factor);
        state.lengths.iter_mut().for_each(|length| *length /= factor);
        state.length_rate *= factor;
    }

    /// The sites' rate categories are summed out, so they must be drawn next.
    pub(super) fn update_shape(&mut self, evidence: &Evidence, stretch: f64, rng: &mut Stream) {
        let (prior, histogram) = (self.model.priors.shape, evidence.histogram());
        let density = |logs: [f64; 3]| {
            let shapes = logs.map(|log| log.clamp(-30.0, 12.0).exp());
            let sets = shapes.map(|shape| category_rates(shape, stretch));
            let likelihoods = match &histogram {
                Some(histogram) => sets.map(|rates| histogram.log_likelihood(rates)),
                None => evidence.log_likelihoods(sets),
            };
            std::array::from_fn(|i| likelihoods[i] + prior.log_density(logs[i]))
        };
        let scale = (2.0 / (self.data.sites() as f64).sqrt()).min(0.5);
        self.state.shape = relax(self.state.shape.ln(), scale, density, rng).exp();
    }
}
