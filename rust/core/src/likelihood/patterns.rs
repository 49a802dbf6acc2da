//! The alignment's distinct columns, laid out for the lanes.

use super::lanes::GROUP;
use crate::alignment::{Alignment, Profile, UNKNOWN};
use crate::random::stream;
use rand::seq::SliceRandom;
use std::collections::HashMap;

/// Sites with the same residues and the same profile are one pattern. The patterns are shuffled,
/// so that the first so many are a random sample, and padded to whole groups with weightless gaps.
pub struct Patterns {
    pub taxa: usize,
    /// For each group, a row for each taxon.
    codes: Vec<[u8; GROUP]>,
    pub weights: Vec<f64>,
    /// A site of each pattern, padding aside.
    pub sites: Vec<usize>,
    pub pattern_of_site: Vec<usize>,
}

impl Patterns {
    pub fn new(alignment: &Alignment, profiles: Option<&[Profile]>) -> Self {
        let mut known: HashMap<_, usize> = HashMap::new();
        let mut sites = Vec::new();
        let mut first_of_site = Vec::with_capacity(alignment.sites());
        for site in 0..alignment.sites() {
            let profile = profiles.map(|profiles| &profiles[site]);
            let summary = profile.map(|profile| profile[0].to_bits() ^ profile[9].to_bits() << 1);
            let mut first = *known.entry((alignment.column(site), summary)).or_insert(site);
            if profile != profiles.map(|profiles| &profiles[first]) {
                first = site;
            }
            if first == site {
                sites.push(site);
            }
            first_of_site.push(first);
        }
        sites.shuffle(&mut stream(&[]));

        let (taxa, groups) = (alignment.taxa(), sites.len().div_ceil(GROUP));
        let mut codes = vec![[UNKNOWN; GROUP]; groups * taxa];
        let mut pattern_of_site = vec![0; alignment.sites()];
        for (pattern, &site) in sites.iter().enumerate() {
            pattern_of_site[site] = pattern;
            let rows = &mut codes[pattern / GROUP * taxa..];
            for (row, &code) in rows.iter_mut().zip(alignment.column(site)) {
                row[pattern % GROUP] = code;
            }
        }
        let mut weights = vec![0.0; groups * GROUP];
        for (site, first) in first_of_site.into_iter().enumerate() {
            pattern_of_site[site] = pattern_of_site[first];
            weights[pattern_of_site[site]] += 1.0;
        }
        Self { taxa, codes, weights, sites, pattern_of_site }
    }

    pub fn groups(&self) -> usize {
        self.weights.len() / GROUP
    }

    /// Each site's own of `values`, which has one for each pattern.
    pub fn for_sites<T: Copy>(&self, values: &[T]) -> Vec<T> {
        self.pattern_of_site.iter().map(|&pattern| values[pattern]).collect()
    }

    /// The share of the sites that the first `groups` hold.
    pub fn share(&self, groups: usize) -> f64 {
        self.weights[..groups * GROUP].iter().sum::<f64>() / self.pattern_of_site.len() as f64
    }

    /// A row for each taxon.
    pub fn codes(&self, group: usize) -> &[[u8; GROUP]] {
        &self.codes[group * self.taxa..][..self.taxa]
    }
}
