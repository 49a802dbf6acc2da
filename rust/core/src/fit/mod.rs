//! Maximum-likelihood branch lengths and gamma shape on a fixed topology.

pub mod ascent;
mod curvature;

use crate::error::Result;
use crate::likelihood::{Likelihood, Real};
use crate::topology::Topology;
use ascent::Ascent;
use serde::{Deserialize, Serialize};

/// The gain that a reported fit may leave.
pub const FINAL_TOLERANCE: f64 = 1e-3;
/// An ascent that promises more also ends once this many steps have gained less than its tolerance.
const PATIENCE: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    pub tree: Topology,
    pub shape: f64,
    pub log_likelihood: f64,
}

#[derive(Clone, Copy)]
pub struct Fitter<'a> {
    pub likelihood: &'a Likelihood,
    pub free_shape: bool,
    /// The branches that stay as they are, such as those that only resolve a multifurcation.
    pub held: &'a [usize],
}

/// How far rounding in `T` can move a difference of two log-likelihoods of about this size.
pub fn noise<T>(log_likelihood: f64) -> f64 {
    log_likelihood.abs() * if size_of::<T>() == size_of::<f32>() { 5e-8 } else { 1e-14 }
}

/// A fit's last digits take many steps on a large tree, so its peaks are first compared without.
pub fn rough_tolerance(tree: &Topology, tolerance: f64) -> f64 {
    (tree.branches() as f64 / 4000.0).powi(2).min(2.0).max(tolerance)
}

impl Fitter<'_> {
    /// Fits from afar: a long alignment's first steps are taken on a sample of its sites.
    pub fn approach(&self, fit: &mut Fit) -> Result<()> {
        let groups = self.likelihood.patterns.groups();
        if groups >= 256 {
            let tolerance = fit.tree.branches() as f64 / 8.0;
            self.ascend::<f32>(fit, groups / 8, tolerance, f64::NEG_INFINITY)?;
        }
        Ok(())
    }

    /// Fits in f32 on all sites, and gives up when `needed` is plainly out of reach.
    pub fn fit(&self, fit: &mut Fit, tolerance: f64, needed: f64) -> Result<()> {
        self.ascend::<f32>(fit, self.likelihood.patterns.groups(), tolerance, needed).map(drop)
    }

    /// Looks for a better optimum with all lengths much shorter or longer. `fit` may have been fitted
    /// only to its `rough_tolerance`, and ends at `tolerance`.
    ///
    /// With many taxa each site is plainly in one rate category, and the likelihood has another
    /// peak where all sites have shifted to the next.
    pub fn hop(&self, fit: &mut Fit, tolerance: f64) -> Result<()> {
        const FACTOR: f64 = 2.4;
        let all = self.likelihood.patterns.groups();
        let groups = (all / 32).max(16).min(all);
        let rough = rough_tolerance(&fit.tree, tolerance);
        let doubt = 10.0 * (rough - tolerance);
        let length = |fit: &Fit| fit.tree.lengths.iter().sum::<f64>();
        let needed =
            |fit: &Fit| fit.log_likelihood + 2.0 * tolerance + noise::<f32>(fit.log_likelihood);
        let has_peaks = self.likelihood.mixing.categories() > 1;
        for factor in [FACTOR.recip(), FACTOR].into_iter().filter(|_| has_peaks) {
            loop {
                let mut other = fit.clone();
                other.tree.lengths.iter_mut().for_each(|length| *length *= factor);
                self.ascend::<f32>(&mut other, groups, rough.max(1.0), f64::NEG_INFINITY)?;
                let has_come_back = (length(&other) / length(fit)).ln() / factor.ln() < 0.3;
                if has_come_back || other.log_likelihood + 5.0 + doubt < self.score(fit, groups)? {
                    break;
                }
                self.fit(&mut other, rough, needed(fit) - doubt)?;
                if (other.log_likelihood - fit.log_likelihood).abs() < doubt {
                    self.fit(fit, tolerance, f64::NEG_INFINITY)?;
                    self.fit(&mut other, tolerance, needed(fit))?;
                }
                if other.log_likelihood <= needed(fit) {
                    break;
                }
                *fit = other;
            }
        }
        if rough > tolerance {
            self.fit(fit, tolerance, f64::NEG_INFINITY)?;
        }
        Ok(())
    }

    /// The log-likelihood of the first `groups` groups of patterns.
    pub fn score(&self, fit: &Fit, groups: usize) -> Result<f64> {
        let mut program = self.likelihood.program_for(&fit.tree, false);
        Ok(self.likelihood.run::<f32>(&mut program, fit.shape, groups, false)?.targets[0]
            .log_likelihood)
    }

    /// Fits to the final tolerance, and last of all in f64. Gives the sites' log-likelihoods.
    pub fn finish(&self, fit: &mut Fit) -> Result<Vec<f64>> {
        let patterns = &self.likelihood.patterns;
        let values =
            self.ascend::<f64>(fit, patterns.groups(), FINAL_TOLERANCE, f64::NEG_INFINITY)?;
        Ok(patterns.for_sites(&values))
    }

    /// In f64 it also gives each pattern's log-likelihood at the end.
    fn ascend<T: Real>(
        &self,
        fit: &mut Fit,
        groups: usize,
        tolerance: f64,
        needed: f64,
    ) -> Result<Vec<f64>> {
        let likelihood = self.likelihood;
        let mut free = vec![true; fit.tree.branches()];
        self.held.iter().for_each(|&branch| free[branch] = false);
        let free_shape = self.free_shape && likelihood.mixing.has_shape();
        let mut ascent = Ascent::new(&mut fit.tree, free, free_shape, likelihood.sites());
        let (mut earlier, mut best) = (f64::NEG_INFINITY, (fit.shape, Vec::new()));
        for steps in 1.. {
            let mut program = likelihood.program_for(&fit.tree, true);
            let (shape, keeps_sites) = (fit.shape, size_of::<T>() == size_of::<f64>());
            let totals = likelihood.run::<T>(&mut program, shape, groups, keeps_sites)?;
            let score = totals.score(&program, 0);
            let noise = noise::<T>(score.sums.log_likelihood);
            let left = ascent.step(score, noise, &mut fit.tree, &mut fit.shape);
            if ascent.log_likelihood().to_bits() == score.sums.log_likelihood.to_bits() {
                best = (shape, totals.sites);
            }
            if left < tolerance || ascent.log_likelihood() + 3.0 * left + 1.0 < needed {
                break;
            }
            if steps % PATIENCE == 0 {
                if ascent.log_likelihood() < earlier + tolerance + noise {
                    break;
                }
                earlier = ascent.log_likelihood();
            }
        }
        fit.log_likelihood = ascent.retreat(&mut fit.tree, &mut fit.shape);
        // The ascent holds the shape's logarithm, which may not give back its last bit.
        fit.shape = best.0;
        Ok(best.1)
    }
}
