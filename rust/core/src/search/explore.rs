//! The search for the best tree: climbs from several starts, and from shaken copies of the best
//! trees so far, for as long as the data leave room for doubt.

use super::climb::{Climb, Problem, TOLERANCE, least_gain};
use super::parsimony::Parsimony;
use super::patch::interchanges;
use super::race::Reach;
use super::splits::{fingerprint, taxon_keys};
use super::tune;
use crate::error::Result;
use crate::fit::Fit;
use crate::random::{Stream, stream};
use crate::topology::Topology;
use rand::RngExt as _;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

/// The local optima that are kept, and how many of the best are shaken.
const KEPT: usize = 12;
const SHAKEN: usize = 4;
/// A branch is in doubt if an interchange around it ends within this reach.
const DOUBT: Reach = Reach { log_units: 2.0, deviations: 2.0 };
/// Moves that lose this little with their own lengths fitted may gain with all lengths fitted.
const NEAR_MISS: Reach = Reach { log_units: 1.0, deviations: 0.2 };
const NEAR_MISSES: usize = 4;
const STREAM: u64 = 0x7365_6172_6368;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Exploration {
    /// Trees to climb from before any other.
    starts: Vec<Topology>,
    climb: Option<Climb>,
    /// Local optima, best first.
    pub optima: Vec<Fit>,
    /// The fingerprints of all the local optima so far.
    visited: Vec<u64>,
    /// The splits that the data leave no doubt about, sorted, and how many others the tree had.
    firm: Vec<u64>,
    doubtful: Option<usize>,
    pub attempts: usize,
    /// The attempts since the best tree was found.
    failures: usize,
    /// Whether the best tree has passed the final check.
    checked: bool,
}

impl Exploration {
    pub fn new(starts: Vec<Topology>) -> Self {
        Self { starts, ..Self::default() }
    }

    pub fn is_finished(&self) -> bool {
        self.checked && self.climb.is_none()
    }

    pub fn best_log_likelihood(&self) -> Option<f64> {
        let fits = self.optima.first().into_iter().chain(self.climb.as_ref().map(|it| &it.fit));
        fits.map(|fit| fit.log_likelihood).reduce(f64::max)
    }

    /// The share of the attempts that are done, if no better tree turns up.
    pub fn fraction(&self, problem: Problem) -> Option<f64> {
        let left = self.patience(problem)?.saturating_sub(self.failures) + 1;
        Some(self.attempts as f64 / (self.attempts + left) as f64)
    }

    pub fn step(&mut self, problem: Problem) -> Result<()> {
        if let Some(climb) = self.climb.take() {
            return self.continue_climb(problem, climb);
        }
        let mut random = stream(&[problem.seed, STREAM, self.attempts as u64]);
        let fresh = if self.attempts == 0 || !self.starts.is_empty() {
            true
        } else if let Some(patience) = self.patience(problem) {
            if self.failures >= patience || self.attempts >= 10 * patience {
                return self.check_best(problem);
            }
            self.attempts % tune("FRESH", 5.0) as usize == 1
        } else {
            return self.find_doubts(problem);
        };
        self.climb = Some(if fresh {
            Climb::new(self.fresh_start(problem, &mut random)?, true)
        } else {
            self.shaken_start(problem, &mut random)?
        });
        if tune("TRACE", 0.0) > 0.2 {
            eprintln!(
                "attempt {} fresh={fresh} doubt {:?} best {:?} from {:.3}",
                self.attempts,
                self.doubtful,
                self.optima.first().map(|it| it.log_likelihood),
                self.climb.as_ref().unwrap().fit.log_likelihood
            );
        }
        self.attempts += 1;
        self.failures += 1;
        Ok(())
    }

    /// The attempts in a row that may fail. Short alignments have the most local optima, and
    /// attempts on them cost the least.
    fn patience(&self, problem: Problem) -> Option<usize> {
        let likelihood = problem.fitter.likelihood;
        if likelihood.taxa() == 4 {
            return Some(0);
        }
        let cells = (likelihood.taxa() * likelihood.patterns.sites.len()) as f64;
        let affordable = (tune("PATIENCE", 8000.0) / cells.sqrt()).clamp(4.0, 100.0) as usize;
        Some((2 + 4 * self.doubtful?).min(affordable))
    }

    fn fresh_start(&mut self, problem: Problem, random: &mut Stream) -> Result<Fit> {
        let mut parsimony = Parsimony::new(problem.fitter.likelihood, random);
        let tree = match self.starts.pop() {
            Some(tree) => tree,
            None => parsimony.build(problem.constraint, random)?,
        };
        let shape = self.optima.first().map_or(problem.shape, |best| best.shape);
        let mut fit = super::first_fit(problem.fitter, tree, shape, &mut parsimony)?;
        problem.fitter.fit(&mut fit, TOLERANCE, f64::NEG_INFINITY)?;
        Ok(fit)
    }

    /// One of the best trees, after random interchanges around its doubtful branches.
    fn shaken_start(&self, problem: Problem, random: &mut Stream) -> Result<Climb> {
        let best = &self.optima[..self.optima.len().min(tune("SHAKEN", SHAKEN as f64) as usize)];
        let mut fit = best.choose(random).expect("a climb has ended").clone();
        let splits = fit.tree.split_keys(&taxon_keys(fit.tree.tips()));
        let doubtful: Vec<usize> = (0..fit.tree.branches())
            .filter(|&at| fit.tree.is_inner(at) && self.firm.binary_search(&splits[at]).is_err())
            .collect();
        let count = (doubtful.len() as f64 * tune("SHAKE", 1.5) * random.random_range(0.5..1.5))
            .ceil() as usize;
        let mut changed = Vec::new();
        for _ in 0..count {
            let branch = *doubtful.choose(random).expect("a branch is in doubt");
            let chosen = interchanges(&fit.tree, branch).nth(random.random_range(0..2));
            let (pruned, path) = chosen.expect("an inner branch has two");
            if problem.constraint.guard(&fit.tree).permits(pruned, &path) {
                fit.tree.regraft(pruned, &path);
                changed.push(branch);
            }
        }
        problem.fitter.fit(&mut fit, TOLERANCE, f64::NEG_INFINITY)?;
        let mut climb = Climb::new(fit, false);
        climb.disturb(changed);
        Ok(climb)
    }

    fn continue_climb(&mut self, problem: Problem, mut climb: Climb) -> Result<()> {
        let print = fingerprint(&climb.fit.tree);
        if self.visited.contains(&print) {
            return Ok(());
        }
        if !climb.is_finished() {
            climb.round(problem)?;
            self.climb = Some(climb);
            return Ok(());
        }
        self.visited.push(print);
        let found = climb.fit;
        let place = self
            .optima
            .partition_point(|it| it.log_likelihood + least_gain(it) > found.log_likelihood);
        self.optima.insert(place, found);
        if place == 0 {
            (self.failures, self.checked) = (0, false);
        }
        // Of two trees that differ in several regions, the worse may be the better in some.
        if let Some(other) = self.optima.get(place.max(1)) {
            let mut fused = Climb::new(self.optima[0].clone(), false);
            if fused.fuse(problem, &other.tree)? {
                self.climb = Some(fused);
            }
        }
        self.optima.truncate(KEPT);
        Ok(())
    }

    fn find_doubts(&mut self, problem: Problem) -> Result<()> {
        let best = &self.optima[0];
        let mut is_firm = vec![true; best.tree.branches()];
        for candidate in problem.interchanges(best, &is_firm.clone(), DOUBT)? {
            is_firm[candidate.patch.branches[0]] = false;
        }
        let splits = best.tree.split_keys(&taxon_keys(best.tree.tips())).into_iter().zip(is_firm);
        self.firm = splits.filter(|(_, is_firm)| *is_firm).map(|(split, _)| split).collect();
        self.firm.sort_unstable();
        self.doubtful = Some(best.tree.branches() - self.firm.len());
        Ok(())
    }

    /// Tries every move on the best tree once more, and the near misses with all lengths fitted.
    fn check_best(&mut self, problem: Problem) -> Result<()> {
        let mut climb = Climb::new(self.optima[0].clone(), false);
        let candidates = problem.neighbours(&climb.fit, NEAR_MISS)?;
        let least = least_gain(&climb.fit);
        let mut gained = climb.take_gains(problem, &candidates)?;
        // A move around a branch of no length ties with the tree, however it is fitted.
        for candidate in candidates.iter().filter(|it| it.deviation > 0.1).take(NEAR_MISSES) {
            gained = gained || climb.try_patches(problem, &[&candidate.patch], least)?;
        }
        if tune("TRACE", 0.0) > 0.2 {
            eprintln!("check {} gained {gained} {:.3}", candidates.len(), climb.fit.log_likelihood);
        }
        self.checked = true;
        self.climb = gained.then_some(climb);
        Ok(())
    }
}
