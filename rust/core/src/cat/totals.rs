//! The histories of each component's sites, summed.

use super::chain::Chain;
use super::groups::Groups;
use super::history::add;
use super::lanes::RATES;
use super::slots::Slots;
use crate::alignment::{Profile, STATES};
use crate::simd;
use fearless_simd::dispatch;
use rayon::prelude::*;

/// Sums of this many stay accurate in f32.
const RUN: usize = 64;

#[derive(Default)]
pub struct Totals {
    pub sites: usize,
    pub arrivals: Profile,
    /// Each site's times are multiplied by its rate. Under Poisson no move needs them.
    pub times: Profile,
}

impl Chain {
    pub(super) fn totals(&self, slots: &Slots) -> Vec<Totals> {
        let (summaries, is_timed) = (&self.summaries, !self.is_poisson());
        let groups = Groups::new(&slots.labels, self.components.len());
        let total = |component: usize| {
            let members = groups.members(component);
            let mut totals = Totals { sites: members.len(), ..Totals::default() };
            dispatch!(simd::level(), _simd => {
                for run in members.chunks(RUN) {
                    let mut terms = [&summaries[0]; RUN];
                    for (summary, &slot) in terms.iter_mut().zip(run) {
                        *summary = &summaries[slots.sites[slot as usize].summary as usize];
                        summary.prefetch(is_timed);
                    }
                    let (mut arrivals, mut times) = ([0.0; STATES], [0.0; STATES]);
                    for (summary, &slot) in terms.iter().zip(run) {
                        add(&mut arrivals, &summary.arrivals);
                        if is_timed {
                            let category = usize::from(slots.categories[slot as usize]);
                            let rate = slots.rates[category % RATES];
                            add(&mut times, &summary.times.map(|time| time * rate));
                        }
                    }
                    add(&mut totals.arrivals, &arrivals.map(f64::from));
                    add(&mut totals.times, &times.map(|time: f32| f64::from(time.max(0.0))));
                }
            });
            totals
        };
        (0..self.components.len()).into_par_iter().with_max_len(8).map(total).collect()
    }
}
