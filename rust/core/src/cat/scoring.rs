//! What one draw says about sites, which need not be those that it was fitted to.

use super::component::Component;
use super::data::Data;
use super::groups::{Groups, split};
use super::history::{Histories, Summary};
use super::pass::{Mappers, Pass};
use super::poisson::Poisson;
use super::rate_law::category_rates;
use super::state::{check_lengths, pairs};
use crate::alignment::{Matrix, Profile};
use crate::error::{Result, require};
use crate::random::stream;
use crate::simd;
use fearless_simd::dispatch;
use rayon::prelude::*;

const PAIRS_PER_TASK: usize = 2048;

/// The parameters of a draw, with any list of profiles.
pub struct Scorer<'a> {
    pub data: &'a Data,
    /// Not normalised, with a diagonal of zero.
    pub exchangeabilities: &'a Matrix,
    pub lengths: &'a [f64],
    pub shape: f64,
    pub profiles: &'a [Profile],
}

impl Scorer<'_> {
    /// The log-likelihood of each of `sites` under the profile beside it, averaged over the rates.
    pub fn log_likelihoods(&self, sites: &[u32], profiles: &[u32]) -> Result<Vec<f64>> {
        require(
            sites.len() == profiles.len()
                && sites.iter().all(|&site| (site as usize) < self.data.sites()),
            "each site must be in the alignment and have one profile",
        )?;
        let components = self.components(profiles)?;
        let mut values = vec![0.0; sites.len()];
        if self.is_poisson() {
            let poisson = Poisson::new(self.data, &components, self.lengths, self.shape);
            let tasks = (
                sites.par_chunks(PAIRS_PER_TASK),
                profiles.par_chunks(PAIRS_PER_TASK),
                values.par_chunks_mut(PAIRS_PER_TASK),
            );
            tasks.into_par_iter().for_each(|(sites, labels, values)| {
                dispatch!(simd::level(), simd => poisson.score(simd, sites, labels, values));
            });
            return Ok(values);
        }
        let groups = Groups::new(profiles, components.len());
        let sites: Vec<u32> = groups.sites.iter().map(|&pair| sites[pair as usize]).collect();
        let (pass, tasks, mappers) = (self.pass(&components), groups.tasks(), Mappers::default());
        let parts = tasks.par_iter().zip(split(&mut values, &tasks));
        parts.for_each(|(task, values)| pass.prune(&mappers, task, &sites, values));
        Ok(groups.in_site_order(values.into_iter()))
    }

    /// The substitutions at each site, in one history drawn given its column and its profile.
    pub fn substitutions(&self, allocation: &[u32], key: &[u64]) -> Result<Vec<u32>> {
        self.of_histories(allocation, key, |summary| summary.events as u32)
    }

    /// A gamma rate for each site, drawn given its column and its profile.
    pub fn rates(&self, allocation: &[u32], key: &[u64]) -> Result<Vec<f64>> {
        let rates = category_rates(self.shape, 1.0);
        self.of_histories(allocation, key, |summary| rates[usize::from(summary.rate)].into())
    }

    fn of_histories<T: Clone + Default>(
        &self,
        allocation: &[u32],
        key: &[u64],
        read: impl Fn(&Summary) -> T,
    ) -> Result<Vec<T>> {
        require(allocation.len() == self.data.sites(), "each site needs one profile")?;
        let components = self.components(allocation)?;
        let groups = Groups::new(allocation, components.len());
        let tasks = groups.tasks();
        let mut histories: Vec<_> = tasks.iter().map(|_| Histories::default()).collect();
        let mut summaries = vec![Summary::default(); allocation.len()];
        // The Poisson kernel also counts events that change nothing, so it is not used here.
        self.pass(&components).map(
            &Mappers::default(),
            (&groups, &tasks),
            (&mut histories, &mut summaries),
            |task| stream(&[key, &[task as u64]].concat()),
        );
        Ok(groups.in_site_order(summaries.iter().map(read)))
    }

    pub fn is_poisson(&self) -> bool {
        pairs().all(|(a, b)| self.exchangeabilities[a][b].to_bits() == 1_f64.to_bits())
    }

    fn components(&self, labels: &[u32]) -> Result<Vec<Component>> {
        require(
            self.lengths.len() == self.data.tree.branches()
                && labels.iter().all(|&label| (label as usize) < self.profiles.len()),
            "the draw does not fit the tree and the sites",
        )?;
        check_lengths(self.lengths, self.exchangeabilities)?;
        let component = |profile: &Profile| {
            Component::new(&profile.map(|p| p.max(1e-300).ln()), self.exchangeabilities)
        };
        Ok(self.profiles.par_iter().map(component).collect())
    }

    fn pass<'a>(&'a self, components: &'a [Component]) -> Pass<'a> {
        Pass::new(self.data, self.exchangeabilities, components, self.lengths, self.shape)
    }
}
