//! The histories of each component's sites, summed.

use super::groups::Groups;
use super::history::{Summary, add};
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
    /// Each site's times are multiplied by its rate.
    pub times: Profile,
}

/// The totals of these `components` of `groups`.
pub fn totals(
    summaries: &[Summary],
    slots: &Slots,
    groups: &Groups,
    components: &[usize],
) -> Vec<Totals> {
    let total = |&component: &usize| {
        let members = groups.members(component);
        let mut totals = Totals { sites: members.len(), ..Totals::default() };
        dispatch!(simd::level(), _simd => {
            for run in members.chunks(RUN) {
                let mut terms = [(&summaries[0], 0.0); RUN];
                for (term, &slot) in terms.iter_mut().zip(run) {
                    let rate = slots.rates[usize::from(slots.categories[slot as usize]) % RATES];
                    *term = (&summaries[slots.sites[slot as usize].summary as usize], rate);
                    term.0.prefetch();
                }
                let (mut arrivals, mut times) = ([0.0; STATES], [0.0; STATES]);
                for (summary, rate) in &terms[..run.len()] {
                    add(&mut arrivals, &summary.arrivals);
                    for state in 0..STATES {
                        times[state] += summary.times[state] * rate;
                    }
                }
                add(&mut totals.arrivals, &arrivals.map(f64::from));
                add(&mut totals.times, &times.map(|time: f32| f64::from(time.max(0.0))));
            }
        });
        totals
    };
    components.par_iter().with_max_len(8).map(total).collect()
}
