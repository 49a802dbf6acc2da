//! The model's priors, a chain's parameters, and the statistics that its trace follows.

use crate::alignment::{Matrix, Profile, STATES};
use crate::error::{Error, Result, require};

/// A gamma law.
#[derive(Clone, Copy, Debug)]
pub struct Prior {
    pub shape: f64,
    pub rate: f64,
}

impl Prior {
    const fn exponential(mean: f64) -> Self {
        Self { shape: 1.0, rate: 1.0 / mean }
    }

    /// The density of ln x, up to a constant.
    pub(super) fn log_density(self, log_x: f64) -> f64 {
        self.shape * log_x - self.rate * log_x.exp()
    }
}

/// The hyperpriors. The defaults are PhyloBayes's.
#[derive(Clone, Copy, Debug)]
pub struct Priors {
    /// Of the rate of the branch lengths' exponential prior.
    pub length_rate: Prior,
    pub shape: Prior,
    pub concentration: Prior,
    /// Of each of the 20 parameters of the profiles' Dirichlet prior.
    pub base: Prior,
    pub exchangeability: Prior,
}

impl Default for Priors {
    fn default() -> Self {
        Self {
            length_rate: Prior::exponential(10.0),
            shape: Prior::exponential(1.0),
            concentration: Prior::exponential(10.0),
            base: Prior::exponential(1.0),
            exchangeability: Prior::exponential(1.0),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Exchange {
    Poisson,
    Fixed(Box<Matrix>),
    /// The chain starts near this matrix.
    Free(Box<Matrix>),
}

#[derive(Clone, Debug)]
pub struct Model {
    pub exchange: Exchange,
    pub fixed_shape: Option<f64>,
    /// A finite mixture in place of the Dirichlet process. Its weights have a flat prior.
    pub fixed_profiles: Option<Vec<Profile>>,
    pub priors: Priors,
    /// Before this sweep, free exchangeabilities get trial components. It must be burn-in.
    pub warm_up: u64,
}

/// All that the next sweep depends on, besides the data, the model and the chain's key.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub sweeps: u64,
    /// In the model's own unit: a site with a narrow profile changes less per unit.
    pub lengths: Vec<f64>,
    pub length_rate: f64,
    /// Of the gamma law of rates across sites.
    pub shape: f64,
    /// Under Poisson the diagonal is one, since an event may redraw the same state. Else it is zero.
    pub exchangeabilities: Matrix,
    /// The Dirichlet process's κ, and its base measure's δ.
    pub concentration: f64,
    pub base: Profile,
    /// The occupied components, or all the fixed ones, and the one that each site is in.
    pub log_profiles: Vec<Profile>,
    pub weights: Vec<f64>,
    pub allocation: Vec<u32>,
}

impl State {
    pub(super) fn check(&self, branches: usize, sites: usize, model: &Model) -> Result<()> {
        let mut occupied = vec![false; self.weights.len()];
        let allocated =
            |&label: &u32| occupied.get_mut(label as usize).map(|seen| *seen = true).is_some();
        require(
            self.lengths.len() == branches
                && self.allocation.len() == sites
                && self.log_profiles.len() == self.weights.len()
                && self.allocation.iter().all(allocated)
                && model.fixed_profiles.as_ref().map_or_else(
                    || occupied.iter().all(|&seen| seen),
                    |fixed| fixed.len() == occupied.len(),
                ),
            "the chain's state does not fit the alignment and the tree",
        )
    }
}

/// The tables grow with a branch's expected jumps, so a length that runs away must stop the run
/// before it takes all memory.
pub(super) fn check_lengths(lengths: &[f64], exchangeabilities: &Matrix) -> Result<()> {
    let fastest = exchangeabilities.as_flattened().iter().copied().fold(0.0, f64::max);
    let bounded = lengths.iter().all(|length| length * fastest < 1e5);
    if bounded { Ok(()) } else { Err(Error::NotFinite("a branch length in the sampler")) }
}

/// Each pair of states once.
pub fn pairs() -> impl Iterator<Item = (usize, usize)> {
    (0..STATES).flat_map(|a| (0..a).map(move |b| (a, b)))
}

pub const PAIRS: usize = STATES * (STATES - 1) / 2;

/// One row of the trace, as PhyloBayes defines its columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Statistics {
    /// Given the allocation, summed over rates.
    pub log_likelihood: f64,
    /// In substitutions per site.
    pub length: f64,
    pub shape: f64,
    pub components: usize,
    /// The mean over sites of the profile's entropy.
    pub entropy: f64,
    pub base_total: f64,
    pub exchangeability_entropy: f64,
    pub exchangeability_mean: f64,
}
