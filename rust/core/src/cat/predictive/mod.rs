//! Each site's likelihood under the whole mixture, with its profile integrated out.

mod screen;

use super::scoring::Scorer;
use crate::error::{Error, Result, require};
use crate::parsimony::Parsimony;
use crate::random::stream;
use crate::simd;
use fearless_simd::dispatch;
use rayon::prelude::*;
use screen::{Choice, Screen};

const SITES_PER_STREAM: usize = 128;

impl Scorer<'_> {
    /// The logarithm of an estimate of each site's likelihood, from about `pruned` components.
    ///
    /// `counts` has each profile's number of sites, or its share of κ if it is fresh from the base
    /// measure, as the last must be. With an `allocation`, each site is first taken out of its
    /// component. If that leaves it empty, its profile takes the place of the last fresh one.
    ///
    /// The estimates on this tree are followed by those on each of the `others`, which have the
    /// same sites and profiles. All use one choice of components, so their ratios are unbiased too.
    pub fn mixture_log_likelihoods(
        &self,
        others: &[Self],
        counts: &[f64],
        allocation: Option<&[u32]>,
        pruned: usize,
        seed: u64,
    ) -> Result<Vec<f64>> {
        let sites = self.data.sites();
        let is_occupied =
            |&label: &u32| (label as usize) + 1 < counts.len() && counts[label as usize] >= 1.0;
        require(
            pruned > 1
                && counts.len() == self.profiles.len()
                && counts.iter().all(|&size| size > 0.0)
                && self.lengths.len() == self.data.tree.branches()
                && allocation.is_none_or(|all| all.len() == sites && all.iter().all(is_occupied)),
            "the draw does not fit the tree and the sites",
        )?;
        let chosen = self.choose(counts, allocation, pruned, seed);
        let (pair_sites, components): (Vec<u32>, Vec<u32>) =
            chosen.iter().map(|choice| (choice.site, choice.component)).unzip();
        let whole = counts.iter().sum::<f64>() - f64::from(allocation.is_some());
        let mut scores = Vec::new();
        for scorer in std::iter::once(self).chain(others) {
            let mut values = &scorer.log_likelihoods(&pair_sites, &components)?[..];
            scores.extend(chosen.chunk_by(|a, b| a.site == b.site).map(|choices| {
                let own = values.split_off(..choices.len()).expect("each choice has a value");
                let most = own.iter().copied().fold(f64::MIN, f64::max);
                let terms = choices.iter().zip(own);
                let sum: f32 = terms.map(|(c, log)| c.factor * ((log - most) as f32).exp()).sum();
                most + (f64::from(sum) / whole).ln()
            }));
        }
        let is_sound = scores.len() == sites * (1 + others.len())
            && scores.iter().all(|score| score.is_finite());
        if is_sound { Ok(scores) } else { Err(Error::NotFinite("a site's score")) }
    }

    fn choose(&self, counts: &[f64], own: Option<&[u32]>, pruned: usize, seed: u64) -> Vec<Choice> {
        let screen = Screen::new(self.profiles, self.exchangeabilities, self.shape, pruned);
        let lengths: Vec<f32> = self.lengths.iter().map(|&length| length as f32).collect();
        let mut weights = vec![[0.0; 16]; counts.len().div_ceil(16)];
        weights.as_flattened_mut().iter_mut().zip(counts).for_each(|(to, &size)| *to = size as f32);
        let (parsimony, sites) = (Parsimony::new(&self.data.tree), self.data.sites());
        let last = counts.len() - 1;
        let block = |first: usize| {
            let rng = &mut stream(&[seed, first as u64]);
            let (mut parsimony, mut chosen) = (parsimony.clone(), Vec::new());
            let (mut weights, mut chances) = (weights.clone(), weights.clone());
            for site in first..sites.min(first + SITES_PER_STREAM) {
                let own = own.map(|allocation| allocation[site] as usize);
                if let Some(own) = own {
                    let weights = weights.as_flattened_mut();
                    weights[own] -= 1.0;
                    if weights[own] <= 0.0 {
                        weights.swap(own, last);
                    }
                }
                let sketch = parsimony.sketch(self.data.column(site), &lengths);
                let (site, scratch) = ((site, &sketch, own), (&mut chances[..], &mut chosen));
                dispatch!(simd::level(), simd => screen.choose(simd, site, &weights, scratch, rng));
                for changed in [own.unwrap_or(last), last] {
                    weights.as_flattened_mut()[changed] = counts[changed] as f32;
                }
            }
            chosen
        };
        let blocks = (0..sites).into_par_iter().step_by(SITES_PER_STREAM);
        blocks.flat_map_iter(block).collect()
    }
}
