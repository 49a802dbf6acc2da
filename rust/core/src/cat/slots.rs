//! The sites as the rounds of one sweep see them.

use super::component::Component;
use super::data::Data;
use super::few::{Few, MOST_ARRIVALS};
use super::groups::Groups;
use super::history::Summary;
use super::lanes::{RATES, inner_product};
use super::rate_law::{Evidence, Sixteen, category_rates};
use super::state::State;
use crate::alignment::STATES;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rayon::prelude::*;

/// The kinds of history that are told apart for each commonest residue.
const SHAPES: u32 = 2 * MOST_ARRIVALS + STATES as u32 + 1;

/// Sites that follow each other have the same commonest residue and as many visited states, or as
/// many arrivals where those are `Few`. So they read the same menu in the same way.
pub struct Slots {
    pub sites: Vec<Site>,
    pub labels: Vec<u32>,
    pub categories: Vec<u8>,
    pub evidence: Evidence,
    /// How many slots make a parallel task. It never depends on the number of threads.
    pub chunk: usize,
    /// The factor by which the tree has grown since the sites' times were measured, and each
    /// category's rate times that.
    pub stretch: f64,
    pub rates: [f32; RATES],
    /// As of the latest draw of the categories.
    pub expected_events: f64,
}

#[derive(Clone, Copy)]
pub struct Site {
    /// Its places in the alignment and among the summaries.
    pub column: u32,
    pub summary: u32,
    pub commonest: u8,
    pub few: Few,
}

impl Slots {
    /// `columns` has the site of each of the `summaries`.
    pub fn new(data: &Data, state: &State, columns: &[u32], summaries: &[Summary]) -> Self {
        let describe = |(index, (&column, summary)): (usize, (&u32, &Summary))| {
            let (commonest, few) = (data.commonest[column as usize], summary.few);
            let shape = if few == Few::NONE {
                2 * MOST_ARRIVALS + summary.visited.count_ones()
            } else {
                2 * few.arrivals() - 1 - u32::from(summary.visited.is_power_of_two())
            };
            let site = Site { column, summary: index as u32, commonest, few };
            (u32::from(commonest) * SHAPES + shape, (site, summary.rate))
        };
        let (mut kinds, mut unsorted) = (Vec::new(), Vec::new());
        let described = columns.par_iter().zip(summaries).enumerate().with_min_len(1024);
        described.map(describe).unzip_into_vecs(&mut kinds, &mut unsorted);
        let order = Groups::new(&kinds, SHAPES as usize * STATES).sites;
        let (mut sites, mut categories) = (Vec::new(), Vec::new());
        let sorted = order.par_iter().with_min_len(4096).map(|&index| unsorted[index as usize]);
        sorted.unzip_into_vecs(&mut sites, &mut categories);
        let label = |site: &Site| state.allocation[site.column as usize];
        let labels = sites.par_iter().with_min_len(4096).map(label).collect();
        let chunk = (sites.len() / 128).clamp(data.least_task(), 960).next_multiple_of(16);
        let evidence = Evidence::new(sites.len(), chunk);
        let rates = category_rates(state.shape, 1.0);
        Self {
            sites,
            labels,
            categories,
            evidence,
            chunk,
            stretch: 1.0,
            rates,
            expected_events: f64::NAN,
        }
    }
}

/// What the histories of `sites` say about their rates. Under Poisson `components` is `None`.
#[simd]
pub fn gather_evidence<S: Simd>(
    simd: S,
    summaries: &[Summary],
    (sites, labels): (&[Site], &[u32]),
    components: Option<&[Component]>,
    evidence: &mut [Sixteen],
) {
    for (index, (site, &label)) in sites.iter().zip(labels).enumerate() {
        let summary = &summaries[site.summary as usize];
        let exposure = match components {
            Some(all) => inner_product(simd, &summary.times, &all[label as usize].exits),
            None => summary.times[0],
        };
        evidence[index / 16].set(index % 16, summary.events as f32, exposure);
    }
}
