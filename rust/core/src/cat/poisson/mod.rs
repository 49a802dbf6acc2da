//! Equal exchangeabilities, in closed form.
//!
//! Events come at rate one and each redraws the state from the profile, perhaps to the same
//! state. No table depends on the profile, so any sixteen sites can share a vector, and the
//! residues that a site lacks behave as one state.

mod block;
mod descent;

use super::component::Component;
use super::data::Data;
use super::groups::Groups;
use super::history::{Histories, Summary};
use super::lanes::RATES;
use super::rate_law::category_rates;
use crate::alignment::STATES;
use crate::random::Stream;
use block::Block;
use descent::Descent;
use fearless_simd::Simd;
use fearless_simd_macros::simd;

/// Under each rate, the mean number of events and the chances of none and of some.
#[derive(Clone, Copy)]
struct Branch {
    events: [f32; RATES],
    quiet: [f32; RATES],
    busy: [f32; RATES],
}

pub struct Poisson<'a> {
    data: &'a Data,
    components: &'a [Component],
    rates: [f32; RATES],
    branches: Vec<Branch>,
    /// Those above each join's inputs. An input that has none gets one of no length.
    inputs: Vec<[Branch; 2]>,
}

/// Sixteen sites cost as much as the one with the most residues, so they go in order of those.
pub fn by_residues(data: &Data, sites: impl Iterator<Item = usize>) -> Groups {
    let counts: Vec<u32> = sites.map(|site| data.residues(site).count_ones()).collect();
    Groups::new(&counts, STATES + 1)
}

impl<'a> Poisson<'a> {
    pub fn new(data: &'a Data, components: &'a [Component], lengths: &[f64], shape: f64) -> Self {
        let rates = category_rates(shape, 1.0);
        let branch = |&length: &f64| {
            let events = rates.map(|rate| rate * length as f32);
            let quiet = events.map(|mean| (-mean).exp());
            Branch { events, quiet, busy: events.map(|mean| -(-mean).exp_m1()) }
        };
        let branches: Vec<Branch> = lengths.iter().map(branch).collect();
        let mut above = vec![branch(&0.0); data.nodes()];
        data.places.iter().zip(&branches).for_each(|(&place, &branch)| above[place] = branch);
        let inputs = data.joins.iter().map(|join| join.inputs.map(|input| above[input])).collect();
        Self { data, components, rates, branches, inputs }
    }

    /// Draws the histories of `sites`. `allocation` has an entry for every site of the alignment.
    #[simd]
    pub fn map<S: Simd>(
        &self,
        simd: S,
        sites: &[u32],
        allocation: &[u32],
        (histories, summaries): (&mut Histories, &mut [Summary]),
        rng: &mut Stream,
    ) {
        histories.clear(self.branches.len());
        let (mut block, mut descent) = (Block::new(simd, self), Descent::new(simd, self, rng));
        for (sites, summaries) in sites.chunks(16).zip(summaries.chunks_mut(16)) {
            block.load(sites.iter().map(|&site| (site, allocation[site as usize])));
            let (weights, logs) = block.weigh_rates();
            histories.tally.log_likelihood += logs[..sites.len()].iter().sum::<f64>();
            descent.draw(&mut block, weights, summaries, rng);
            histories.informed.extend_from_slice(&block.informed[..self.branches.len()]);
        }
        descent.finish(&mut histories.tally);
    }

    /// The log-likelihood of each of `sites` under the component that `labels` has beside it.
    #[simd]
    pub fn score<S: Simd>(&self, simd: S, sites: &[u32], labels: &[u32], values: &mut [f64]) {
        let mut block = Block::new(simd, self);
        let order = by_residues(self.data, sites.iter().map(|&site| site as usize));
        for pairs in order.sites.chunks(16) {
            block.load(pairs.iter().map(|&pair| (sites[pair as usize], labels[pair as usize])));
            for (&pair, log) in pairs.iter().zip(block.weigh_rates().1) {
                values[pair as usize] = log;
            }
        }
    }
}
