//! The search for the best tree: climbs from several starts, and from shaken copies of the best
//! trees so far, for as long as the data leave room for doubt.

use super::climb::{Climb, Problem, TOLERANCE, least_gain};
use super::parsimony::Parsimony;
use super::patch::interchanges;
use super::race::{Reach, sort_by_gain};
use super::scan::Effort;
use super::splits::{Firm, borrow_lengths, fingerprint};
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
/// One attempt in this many starts from a new parsimony tree.
const FRESH_EVERY: usize = 5;
/// The search ends once climbs have come back to the best tree this often. One from a tree of its
/// own counts twice.
const RETURNS: usize = 8;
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
    /// As of the last check: the best tree's firm splits, and how many others it had.
    firm: Firm,
    doubtful: Option<usize>,
    pub attempts: usize,
    /// The attempts since the best tree was found, and the weight of those that found it again.
    failures: usize,
    returns: usize,
    /// Whether the climb in hand began at a tree of its own.
    is_fresh: bool,
    /// Whether the best tree has passed the final check.
    checked: bool,
}

impl Exploration {
    pub fn new(starts: Vec<Topology>) -> Self {
        Self { starts, ..Self::default() }
    }

    pub fn is_finished(&self, problem: Problem) -> bool {
        self.checked && self.climb.is_none() && !self.wants_attempt(problem)
    }

    fn wants_attempt(&self, problem: Problem) -> bool {
        self.patience(problem).is_some_and(|patience| {
            self.failures < patience
                && self.returns < RETURNS
                && self.attempts < (3 * affordable_attempts(problem)).max(6)
        })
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
        self.is_fresh = if self.attempts == 0 || !self.starts.is_empty() {
            true
        } else if self.wants_attempt(problem) {
            self.attempts % FRESH_EVERY == 1
        } else {
            return self.check_best(problem);
        };
        self.climb = Some(if self.is_fresh {
            self.fresh_start(problem, &mut random)?
        } else {
            self.shaken_start(problem, &mut random)?
        });
        self.attempts += 1;
        self.failures += 1;
        Ok(())
    }

    /// The attempts in a row that may fail.
    fn patience(&self, problem: Problem) -> Option<usize> {
        if problem.fitter.likelihood.taxa() <= 4 {
            return Some(0);
        }
        Some((1 + 4 * self.doubtful?).min(affordable_attempts(problem).max(4)))
    }

    fn fresh_start(&mut self, problem: Problem, random: &mut Stream) -> Result<Climb> {
        let mut parsimony = Parsimony::new(problem.fitter.likelihood, random);
        let mut tree = match self.starts.pop() {
            Some(tree) => tree,
            None => parsimony.build(problem.constraint, random)?,
        };
        let fit = if let Some(best) = self.optima.first() {
            borrow_lengths(&mut tree, &best.tree);
            Fit { tree, ..*best }
        } else {
            super::first_fit(problem.fitter, tree, problem.shape, &mut parsimony)?
        };
        let spared = self.firm.branches(&fit.tree);
        let mut climb = Climb::unfitted(problem, fit, spared)?;
        climb.disturb(0..climb.fit.tree.branches());
        Ok(climb)
    }

    /// One of the best trees, after random interchanges around its doubtful branches.
    fn shaken_start(&self, problem: Problem, random: &mut Stream) -> Result<Climb> {
        let best = &self.optima[..self.optima.len().min(SHAKEN)];
        let mut fit = best.choose(random).expect("a climb has ended").clone();
        let firm = self.firm.branches(&fit.tree);
        let doubtful: Vec<usize> =
            (0..fit.tree.branches()).filter(|&at| fit.tree.is_inner(at) && !firm[at]).collect();
        let count = (doubtful.len() as f64 * random.random_range(0.35..1.1)).ceil() as usize;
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
        let mut climb = Climb::unfitted(problem, fit, firm)?;
        climb.disturb(changed);
        Ok(climb)
    }

    fn continue_climb(&mut self, problem: Problem, mut climb: Climb) -> Result<()> {
        let print = fingerprint(&climb.fit.tree);
        let weight = 1 + usize::from(self.is_fresh);
        if self.visited.contains(&print) {
            self.returns += weight * usize::from(print == fingerprint(&self.optima[0].tree));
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
        if place == 0 {
            (self.failures, self.returns, self.checked) = (0, 0, false);
        } else if found.log_likelihood + least_gain(&found) > self.optima[0].log_likelihood {
            self.returns += weight;
        }
        self.optima.insert(place, found);
        // Of two trees that differ in several regions, the worse may be the better in some.
        if let Some(other) = self.optima.get(place.max(1)) {
            let mut fused = Climb::new(self.optima[0].clone());
            if fused.fuse(problem, &other.tree)? {
                self.climb = Some(fused);
            }
        }
        self.optima.truncate(KEPT);
        Ok(())
    }

    /// Tries every move on the best tree once more, and the near misses with all lengths fitted.
    fn check_best(&mut self, problem: Problem) -> Result<()> {
        problem.fitter.hop(&mut self.optima[0], TOLERANCE)?;
        let mut climb = Climb::new(self.optima[0].clone());
        let everywhere = vec![true; climb.fit.tree.branches()];
        let mut candidates = problem.interchanges(&climb.fit, &everywhere, DOUBT)?;
        self.firm = Firm::new(&climb.fit.tree, candidates.iter().map(|it| it.patch.branches[0]));
        self.doubtful = Some(self.firm.branches(&climb.fit.tree).iter().filter(|&&is| !is).count());
        candidates.extend(problem.regrafts(
            &climb.fit,
            &everywhere,
            NEAR_MISS,
            Effort::THOROUGH,
        )?);
        candidates.retain(|candidate| NEAR_MISS.holds(candidate));
        sort_by_gain(&mut candidates);
        let least = least_gain(&climb.fit);
        let mut gained = climb.take_gains(problem, &candidates)?;
        // A move around a branch of no length ties with the tree, however it is fitted.
        for candidate in candidates.iter().filter(|it| it.deviation > 0.1).take(NEAR_MISSES) {
            gained = gained || climb.try_patches(problem, &[&candidate.patch], least)?;
        }
        self.checked = true;
        self.climb = gained.then_some(climb);
        Ok(())
    }
}

/// Small alignments have the most local optima, and attempts on them cost the least.
fn affordable_attempts(problem: Problem) -> usize {
    let likelihood = problem.fitter.likelihood;
    let cells = (likelihood.taxa() * likelihood.patterns.sites.len()) as f64;
    (2400.0 / cells.sqrt()).min(100.0) as usize
}
