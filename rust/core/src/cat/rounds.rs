//! The order of the moves that use one set of histories.

use super::chain::{Chain, Draw};
use super::history::Tally;
use super::rate_law::category_rates;
use super::slots::Slots;
use crate::random::Stream;

impl Chain {
    /// Histories cost the most to draw, so each set serves several rounds of the other moves.
    ///
    /// So many rounds would blur a reflection of the profiles. So the first sets their normal scores
    /// aside, and the last brings those back with the opposite sign.
    pub(super) fn update_parameters(&mut self, tally: &Tally, mut slots: Slots) {
        let rng = &mut self.key.stream(Draw::Parameters, 0);
        self.update_lengths(tally, rng);
        let mut sums = self.totals(&slots);
        let pace = self.set_aside_pace(tally, &mut slots, &mut sums, rng);
        self.spares.clear();
        self.spares.resize(self.components.len(), None);
        for round in 0..self.rounds {
            self.key.round = round;
            let (is_first, is_last) = (round == 0, round + 1 == self.rounds);
            let is_middle = round == self.rounds / 2;
            if !is_first && self.moves_exchangeabilities() {
                self.relax_exchangeabilities(&pace, &sums, rng);
            }
            if is_last {
                self.spares.iter_mut().flatten().flatten().for_each(|score| *score = -*score);
            }
            let least = self.update_mixture(&sums, is_first != is_last, rng);
            // Under Poisson a site's rate and its component are independent given its history.
            let with_rates = is_middle || !self.is_poisson();
            self.allocate(&mut slots, least, with_rates);
            if with_rates {
                self.update_rates(&mut slots, is_middle, rng);
            }
            self.drop_empty(&mut slots.labels);
            if !is_last || self.moves_exchangeabilities() {
                sums = self.totals(&slots);
            }
        }
        self.restore_pace(pace, &slots, &sums, rng);
        for (site, &label) in slots.sites.iter().zip(&slots.labels) {
            self.state.allocation[site.column as usize] = label;
        }
        self.state.sweeps += 1;
        self.key = self.key.at_sweep(self.state.sweeps);
    }

    /// The shape moves once a sweep, since more reflections would only blur the first.
    fn update_rates(&mut self, slots: &mut Slots, with_shape: bool, rng: &mut Stream) {
        if with_shape && self.model.fixed_shape.is_none() {
            self.update_shape(&slots.evidence, slots.stretch, rng);
            slots.rates = category_rates(self.state.shape, slots.stretch);
        }
        let stream = |task| self.key.stream(Draw::Rates, task);
        slots.expected_events =
            slots.evidence.draw_categories(slots.rates, &mut slots.categories, stream);
    }
}
