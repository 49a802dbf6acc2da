//! The overall pace of change, which is set aside during the rounds and reflected after them.
//!
//! Given the histories, the events that the parameters expect have a gamma law, whatever all else
//! is. The rounds would shuffle that number, yet it is the slowest to mix. So it is swapped for a
//! fresh draw before them, and its reflection takes that draw's place after them. Under GTR there
//! is such a number for each pair of states; otherwise there is one, for the whole tree.

use super::chain::Chain;
use super::history::Tally;
use super::per_state::weighted_sum;
use super::rate_law::category_rates;
use super::relax::{gamma, relax_gammas};
use super::slots::Slots;
use super::state::pairs;
use super::totals::Totals;
use crate::alignment::{Profile, STATES};
use crate::random::Stream;
use rayon::prelude::*;

/// Draws of Gamma(`shapes`, 1) that are independent of the chain's state.
pub struct Pace {
    values: Vec<f64>,
    shapes: Vec<f64>,
}

impl Chain {
    /// Under GTR the components' exit rates are then stale until `update_mixture`.
    pub(super) fn set_aside_pace(
        &mut self,
        tally: &Tally,
        slots: &mut Slots,
        totals: &mut [Totals],
        rng: &mut Stream,
    ) -> Pace {
        if self.moves_exchangeabilities() {
            let rates = self.pair_rates(totals);
            let values = self.pair_paces(&rates);
            let changes =
                pairs().map(|(a, b)| f64::from(tally.changes[a][b] + tally.changes[b][a]));
            let shapes: Vec<f64> =
                changes.map(|count| self.model.priors.exchangeability.shape + count).collect();
            self.set_exchangeabilities(shapes.iter().map(|&shape| gamma(shape, rng)), &rates);
            return Pace { values, shapes };
        }
        let branches = self.state.lengths.iter().zip(&tally.branch_exposures);
        let value =
            self.tree_pace(branches.map(|(length, exposure)| length * exposure.max(0.0)).sum());
        let shape = tally.branch_events.iter().map(|&events| 1.0 + f64::from(events)).sum();
        slots.stretch = gamma(shape, rng) / value;
        slots.rates = category_rates(self.state.shape, slots.stretch);
        let times = totals.iter_mut().flat_map(|totals| &mut totals.times);
        times.chain(&mut self.state.lengths).for_each(|time| *time *= slots.stretch);
        Pace { values: vec![value], shapes: vec![shape] }
    }

    /// Lets free exchangeabilities follow the profiles, which they would otherwise hold back. The
    /// exit rates are then stale until `update_mixture`.
    pub(super) fn relax_exchangeabilities(
        &mut self,
        pace: &Pace,
        totals: &[Totals],
        rng: &mut Stream,
    ) {
        let rates = self.pair_rates(totals);
        let mut values = self.pair_paces(&rates);
        relax_gammas(&mut values, |index| (pace.shapes[index], 1.0), rng);
        self.set_exchangeabilities(values.into_iter(), &rates);
    }

    /// Only GTR reads the `totals`.
    pub(super) fn restore_pace(
        &mut self,
        pace: Pace,
        slots: &Slots,
        totals: &[Totals],
        rng: &mut Stream,
    ) {
        let Pace { mut values, shapes } = pace;
        relax_gammas(&mut values, |index| (shapes[index], 1.0), rng);
        if self.moves_exchangeabilities() {
            self.set_exchangeabilities(values.into_iter(), &self.pair_rates(totals));
            self.slide_along_ridge(rng);
            self.refresh_components();
        } else {
            let factor = values[0] / self.tree_pace(slots.expected_events);
            self.state.lengths.iter_mut().for_each(|length| *length *= factor);
        }
    }

    /// The lengths' prior counts like so many more expected events.
    fn tree_pace(&self, expected_events: f64) -> f64 {
        expected_events + self.state.length_rate * self.state.lengths.iter().sum::<f64>()
    }

    /// The rate of each exchangeability's gamma conditional.
    fn pair_rates(&self, totals: &[Totals]) -> Vec<f64> {
        let row = |from: usize| {
            let terms = self.components.iter().zip(totals);
            weighted_sum(terms.map(|(component, totals)| (&component.profile, totals.times[from])))
        };
        let exposures: Vec<Profile> = (0..STATES).into_par_iter().map(row).collect();
        let prior = self.model.priors.exchangeability;
        pairs().map(|(a, b)| prior.rate + exposures[a][b] + exposures[b][a]).collect()
    }

    fn pair_paces(&self, rates: &[f64]) -> Vec<f64> {
        let matrix = &self.state.exchangeabilities;
        pairs().zip(rates).map(|((a, b), rate)| matrix[a][b] * rate).collect()
    }

    fn set_exchangeabilities(&mut self, values: impl Iterator<Item = f64>, rates: &[f64]) {
        let matrix = &mut self.state.exchangeabilities;
        for (((a, b), value), rate) in pairs().zip(values).zip(rates) {
            (matrix[a][b], matrix[b][a]) = (value / rate, value / rate);
        }
    }
}
