//! Maximum-likelihood inference of a tree, in steps between which it can be saved.

mod alrt;
mod bootstrap;
mod climb;
mod explore;
mod parsimony;
mod patch;
mod race;
mod resample;
mod scan;
mod splits;

pub use alrt::alrt;
pub use splits::Constraint;

use crate::error::{Error, Result, require};
use crate::fit::{FINAL_TOLERANCE, Fit, Fitter, rough_tolerance};
use crate::likelihood::Likelihood;
use crate::random::stream;
use crate::topology::Topology;
use crate::tree::Tree;
use bootstrap::Bootstrap;
use climb::{Problem, TOLERANCE};
use explore::Exploration;
use parsimony::Parsimony;
use serde::{Deserialize, Serialize};

/// The first byte of a saved state.
const FORMAT: u8 = 1;

pub struct Settings {
    /// The gamma shape, if it is not to be fitted.
    pub shape: Option<f64>,
    /// With this there is no search. Its multifurcations stay.
    pub topology: Option<Tree>,
    /// A tree to climb from, beside the parsimony trees, if it honours the constraint.
    pub guide: Option<Tree>,
    pub constraint: Constraint,
    pub replicates: usize,
    pub seed: u64,
    /// For the rounds of a fit of the model: a search ends with its first climb, a topology's
    /// lengths go on from where they are, and nothing is finished in f64.
    pub is_rough: bool,
}

/// Saved states hold each variant's number, so new ones go last.
#[derive(Clone, Serialize, Deserialize)]
enum State {
    Fitting(Option<Fit>),
    Searching(Exploration),
    Resampling(Fit, Bootstrap),
    Finished(Fit, Option<Bootstrap>),
    Hopping(Fit),
    Finishing(Fit),
}

pub struct Inference {
    settings: Settings,
    /// The fixed topology, and the branches that only resolve its multifurcations.
    fixed: Option<Topology>,
    held: Vec<usize>,
    state: State,
    /// The sites' log-likelihoods, if the last fit was made since the state was restored.
    sites: Option<Vec<f64>>,
}

pub struct Progress {
    pub stage: &'static str,
    /// The climbs or the bootstrap's base trees so far.
    pub count: usize,
    pub log_likelihood: Option<f64>,
    pub fraction: Option<f64>,
}

pub struct Outcome {
    pub tree: Tree,
    pub shape: f64,
    /// With a bootstrap, each branch's share of the replicates.
    pub support: Vec<f64>,
    /// The replicates' distinct trees, whose lengths are zero, and each replicate's place in them.
    pub replicate_trees: Vec<Tree>,
    pub replicates: Vec<usize>,
}

impl Inference {
    pub fn new(likelihood: &Likelihood, settings: Settings) -> Result<Self> {
        let taxa = likelihood.taxa();
        require(taxa >= 3, "a tree needs at least three sequences")?;
        let fit = settings.topology.iter().chain(&settings.guide).all(|tree| tree.tips() == taxa);
        require(fit, "the tree and the alignment differ in their taxa")?;
        let is_searched = settings.topology.is_none();
        require(is_searched || settings.replicates == 0, "a fixed topology has no bootstrap")?;
        let (mut fixed, mut held) = (None, Vec::new());
        if let Some((tree, branch_of)) = settings.topology.as_ref().map(Topology::from_tree) {
            let mut is_given = vec![false; tree.branches()];
            branch_of.into_iter().flatten().for_each(|branch| is_given[branch] = true);
            held = (0..tree.branches()).filter(|&branch| !is_given[branch]).collect();
            fixed = Some(tree);
        }
        let guide = settings.guide.as_ref().map(|guide| Topology::from_tree(guide).0);
        let starts = guide.filter(|guide| settings.constraint.is_honoured_by(guide));
        let state = if is_searched {
            State::Searching(Exploration::new(starts.into_iter().collect()))
        } else {
            State::Fitting(None)
        };
        Ok(Self { settings, fixed, held, state, sites: None })
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.state, State::Finished(..))
    }

    /// Does a little more of the work. After an error, an interruption too, nothing has changed.
    pub fn step(&mut self, likelihood: &Likelihood) -> Result<()> {
        let problem = self.problem(likelihood);
        let mut sites = None;
        self.state = match self.state.clone() {
            State::Fitting(None) if self.settings.is_rough => {
                let tree = self.fixed.clone().expect("only a fixed topology starts here");
                let mut fit = Fit { tree, shape: problem.shape, log_likelihood: f64::NEG_INFINITY };
                problem.fitter.fit(&mut fit, TOLERANCE, f64::NEG_INFINITY)?;
                State::Finished(fit, None)
            }
            State::Fitting(None) => {
                let tree = self.fixed.clone().expect("only a fixed topology starts here");
                let mut parsimony = Parsimony::new(likelihood, &mut stream(&[]));
                State::Fitting(Some(first_fit(
                    problem.fitter,
                    tree,
                    problem.shape,
                    &mut parsimony,
                )?))
            }
            State::Fitting(Some(mut fit)) => {
                let tolerance = rough_tolerance(&fit.tree, FINAL_TOLERANCE);
                problem.fitter.fit(&mut fit, tolerance, f64::NEG_INFINITY)?;
                State::Hopping(fit)
            }
            State::Hopping(mut fit) => {
                problem.fitter.hop(&mut fit, FINAL_TOLERANCE)?;
                State::Finishing(fit)
            }
            State::Finishing(mut fit) => {
                sites = Some(problem.fitter.finish(&mut fit)?);
                State::Finished(fit, None)
            }
            State::Searching(mut it) if self.settings.is_rough && !it.optima.is_empty() => {
                State::Finished(it.optima.remove(0), None)
            }
            State::Searching(mut exploration) if !exploration.is_finished(problem) => {
                exploration.step(problem)?;
                State::Searching(exploration)
            }
            State::Searching(Exploration { mut optima, .. }) => {
                sites = Some(problem.fitter.finish(&mut optima[0])?);
                match (optima[0].clone(), self.settings.replicates) {
                    (best, 0) => State::Finished(best, None),
                    (best, count) => State::Resampling(best, Bootstrap::new(optima, count)),
                }
            }
            State::Resampling(best, mut bootstrap) => {
                if bootstrap.step(problem, &best)? {
                    State::Resampling(best, bootstrap)
                } else {
                    State::Finished(best, Some(bootstrap))
                }
            }
            finished @ State::Finished(..) => finished,
        };
        self.sites = sites.or(self.sites.take());
        Ok(())
    }

    pub fn progress(&self, likelihood: &Likelihood) -> Progress {
        let problem = self.problem(likelihood);
        let (stage, count, log_likelihood, fraction) = match &self.state {
            State::Fitting(_) | State::Hopping(_) | State::Finishing(_) => ("fit", 0, None, None),
            State::Searching(it) => {
                ("search", it.attempts, it.best_log_likelihood(), it.fraction(problem))
            }
            State::Resampling(best, bootstrap) => {
                let fraction = bootstrap.bases() as f64 / Bootstrap::budget(problem) as f64;
                ("bootstrap", bootstrap.bases(), Some(best.log_likelihood), Some(fraction))
            }
            State::Finished(best, _) => ("done", 0, Some(best.log_likelihood), Some(1.0)),
        };
        Progress { stage, count, log_likelihood, fraction }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        let State::Finished(best, bootstrap) = &self.state else { return None };
        let (tree, branches) =
            best.tree.to_tree(|branch| self.held.binary_search(&branch).is_err());
        let support = bootstrap.as_ref().map_or_else(Vec::new, |bootstrap| {
            let support = bootstrap.support(&best.tree);
            branches.iter().map(|&branch| support[branch]).collect()
        });
        let (trees, replicates) = bootstrap.as_ref().map(Bootstrap::trees).unwrap_or_default();
        let replicate_trees = trees.into_iter().map(|tree| tree.to_tree(|_| true).0).collect();
        Some(Outcome { tree, shape: best.shape, support, replicate_trees, replicates })
    }

    /// Those of the outcome.
    pub fn site_log_likelihoods(&self, likelihood: &Likelihood) -> Result<Vec<f64>> {
        let State::Finished(best, _) = &self.state else {
            return Err(Error::Input("the search is not over".into()));
        };
        self.sites.clone().map_or_else(|| likelihood.sites_on(&best.tree, best.shape), Ok)
    }

    pub fn save(&self) -> Vec<u8> {
        postcard::to_extend(&self.state, vec![FORMAT]).expect("a vector takes any state")
    }

    /// Goes on from what `save` gave for the same likelihood and settings.
    pub fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let state = saved.strip_prefix(&[FORMAT]).and_then(|rest| postcard::from_bytes(rest).ok());
        self.state =
            state.ok_or_else(|| Error::Input("the search's checkpoint is unreadable".into()))?;
        self.sites = None;
        Ok(())
    }

    fn problem<'a>(&'a self, likelihood: &'a Likelihood) -> Problem<'a> {
        let Settings { shape, ref constraint, seed, .. } = self.settings;
        let fitter = Fitter { likelihood, free_shape: shape.is_none(), held: &self.held };
        Problem { fitter, constraint, seed, shape: shape.unwrap_or(1.0) }
    }
}

/// A rough fit, from the tree's own lengths or parsimony's. Its own may be absent, or in years.
fn first_fit(
    fitter: Fitter,
    given: Topology,
    shape: f64,
    parsimony: &mut Parsimony,
) -> Result<Fit> {
    let mut rough = given.clone();
    rough.lengths = parsimony.lengths(&given);
    fitter.held.iter().for_each(|&branch| rough.lengths[branch] = 0.0);
    let mut own = given;
    for (length, rough) in own.lengths.iter_mut().zip(&rough.lengths) {
        // On a saturated branch the likelihood is flat, and a fit would not find its way back.
        *length = length.clamp(rough / 4.0, rough.mul_add(4.0, 0.5));
    }
    let [own, rough] =
        [own, rough].map(|tree| Fit { tree, shape, log_likelihood: f64::NEG_INFINITY });
    let groups = fitter.likelihood.patterns.groups().min(32);
    let is_better = fitter.score(&own, groups)? > fitter.score(&rough, groups)?;
    let mut fit = if is_better { own } else { rough };
    fitter.approach(&mut fit)?;
    Ok(fit)
}
