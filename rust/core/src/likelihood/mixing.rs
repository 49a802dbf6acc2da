//! What each site's likelihood is summed over: rate categories, components and invariant sites.

use crate::error::{Result, require};
use crate::rates::gamma_rates;

#[derive(Clone)]
pub enum Rates {
    /// So many equally likely categories, whose shape comes with each tree.
    Gamma(usize),
    /// Each category's weight and rate.
    Given(Vec<(f64, f64)>),
}

#[derive(Clone)]
pub struct Mixing {
    pub rates: Rates,
    /// The share of the sites that never change. The other rates rise to make up for it.
    pub invariant: f64,
    /// Of the mixture's components. Without a mixture there is one.
    pub weights: Vec<f64>,
}

/// A rate category, with its share of all sites.
#[derive(Clone, Copy)]
pub struct Class {
    pub rate: f64,
    pub weight: f64,
    /// The rate's derivative in the log of the gamma shape.
    pub shape_slope: f64,
}

impl Mixing {
    pub fn categories(&self) -> usize {
        match &self.rates {
            Rates::Gamma(count) => *count,
            Rates::Given(categories) => categories.len(),
        }
    }

    pub fn has_shape(&self) -> bool {
        matches!(self.rates, Rates::Gamma(2..))
    }

    pub(super) fn check(&self, components: usize) -> Result<()> {
        require(self.categories() > 0, "the model needs a rate category")?;
        require((0.0..1.0).contains(&self.invariant), "the share of invariant sites is invalid")?;
        require(self.weights.len() == components, "each component needs a weight")
    }

    pub(super) fn classes(&self, shape: f64) -> Vec<Class> {
        const STEP: f64 = 1e-4;
        let variable = 1.0 - self.invariant;
        let class = |weight: f64, rate: f64, shape_slope: f64| Class {
            rate: rate / variable,
            weight: weight * variable,
            shape_slope: shape_slope / variable,
        };
        match self.rates {
            Rates::Given(ref given) => given.iter().map(|it| class(it.0, it.1, 0.0)).collect(),
            Rates::Gamma(count) => {
                let rates = |log_factor: f64| gamma_rates(shape * log_factor.exp(), count);
                let (at, below, above) = (rates(0.0), rates(-STEP), rates(STEP));
                let slope = |index: usize| (above[index] - below[index]) / (2.0 * STEP);
                (0..count).map(|index| class(1.0 / count as f64, at[index], slope(index))).collect()
            }
        }
    }
}
