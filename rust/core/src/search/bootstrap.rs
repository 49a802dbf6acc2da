//! The ultrafast bootstrap: each replicate takes the best of many trees, whose likelihoods it gets
//! by resampling their site log-likelihoods (RELL).
//!
//! Each *base* tree comes with all its plausible neighbours, with their own lengths fitted. A
//! replicate takes the base with every move that gains for it and overlaps no better one, so it
//! chooses among far more trees than were scored. The trees that replicates choose most often are
//! fitted and become the next bases.

use super::climb::{Problem, TOLERANCE};
use super::patch::{disjoint, patched};
use super::race::Reach;
use super::resample::resampled_gains;
use super::scan::Effort;
use super::splits::{Firm, borrow_lengths, fingerprint, taxon_keys};
use crate::error::Result;
use crate::fit::Fit;
use crate::random::stream;
use crate::topology::Topology;
use rand::RngExt as _;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

/// A move further behind than this wins in about one replicate of a thousand.
const PLAUSIBLE: Reach = Reach { log_units: 1.0, deviations: 3.0 };
/// Log-likelihoods this close are a tie, which chance decides.
const TIE: f64 = 0.1;
const STREAM: u64 = 0x7469_6573;

#[derive(Clone, Serialize, Deserialize)]
struct Replicate {
    log_likelihood: f64,
    /// The fingerprint of its tree.
    tree: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Bootstrap {
    /// The search's local optima that have yet to be bases, best last.
    waiting: Vec<Fit>,
    /// The fingerprints of the bases so far.
    bases: Vec<u64>,
    /// The splits that no plausible move on the first base takes away.
    firm: Firm,
    replicates: Vec<Replicate>,
    /// The replicates' trees, each as the ends of its branches.
    trees: BTreeMap<u64, Vec<u32>>,
}

impl Bootstrap {
    pub fn new(mut optima: Vec<Fit>, replicates: usize) -> Self {
        optima.reverse();
        let unset = Replicate { log_likelihood: f64::NEG_INFINITY, tree: 0 };
        let replicates = vec![unset; replicates];
        Self {
            waiting: optima,
            bases: Vec::new(),
            firm: Firm::default(),
            replicates,
            trees: BTreeMap::new(),
        }
    }

    pub fn bases(&self) -> usize {
        self.bases.len()
    }

    /// The most bases that are tried.
    pub fn budget(problem: Problem) -> usize {
        let likelihood = problem.fitter.likelihood;
        let cells = (likelihood.taxa() * likelihood.patterns.sites.len()) as f64;
        // A quartet's neighbours are all the trees there are.
        if likelihood.taxa() <= 4 {
            1
        } else {
            (12_000.0 / cells.sqrt()).clamp(10.0, 60.0) as usize
        }
    }

    /// Tries one more base, and says whether there was one.
    pub fn step(&mut self, problem: Problem, best: &Fit) -> Result<bool> {
        let budget = Self::budget(problem);
        if self.bases.len() >= budget {
            return Ok(false);
        }
        self.waiting.retain(|fit| !self.bases.contains(&fingerprint(&fit.tree)));
        let favourite = self.favourite();
        let takes_turn = self.bases.len().is_multiple_of(2) || favourite.is_none();
        let base = match (self.waiting.pop_if(|_| takes_turn), favourite) {
            (Some(optimum), _) => optimum,
            (None, Some(mut tree)) => {
                borrow_lengths(&mut tree, &best.tree);
                let mut fit = Fit { tree, ..*best };
                problem.fitter.fit(&mut fit, TOLERANCE, f64::NEG_INFINITY)?;
                fit
            }
            (None, None) => return Ok(false),
        };
        self.try_base(problem, &base)?;
        Ok(true)
    }

    /// The distinct trees, and each replicate's place among them.
    pub fn trees(&self) -> (Vec<Topology>, Vec<usize>) {
        let places: HashMap<u64, usize> = self.trees.keys().copied().zip(0..).collect();
        let trees = self.trees.values().map(|ends| unpack(ends)).collect();
        (trees, self.replicates.iter().map(|replicate| places[&replicate.tree]).collect())
    }

    /// For each branch of `tree`, the share of the replicates that have its split.
    pub fn support(&self, tree: &Topology) -> Vec<f64> {
        let keys = taxon_keys(tree.tips());
        let branch_with: HashMap<u64, usize> =
            tree.split_keys(&keys).into_iter().zip(0..).collect();
        let mut counts = vec![0; tree.branches()];
        for (print, votes) in self.votes() {
            let splits = unpack(&self.trees[&print]).split_keys(&keys);
            splits
                .iter()
                .filter_map(|split| branch_with.get(split))
                .for_each(|&at| counts[at] += votes);
        }
        counts.into_iter().map(|count| count as f64 / self.replicates.len() as f64).collect()
    }

    fn votes(&self) -> BTreeMap<u64, usize> {
        let mut votes = BTreeMap::new();
        self.replicates.iter().for_each(|replicate| *votes.entry(replicate.tree).or_default() += 1);
        votes
    }

    /// The tree that most replicates have, of those that have not been bases.
    fn favourite(&self) -> Option<Topology> {
        let fresh = self.votes().into_iter().filter(|(print, _)| !self.bases.contains(print));
        self.trees.get(&fresh.max_by_key(|(_, votes)| *votes)?.0).map(|ends| unpack(ends))
    }

    fn try_base(&mut self, problem: Problem, base: &Fit) -> Result<()> {
        let open: Vec<bool> =
            self.firm.branches(&base.tree).iter().map(|is_firm| !is_firm).collect();
        let mut candidates = problem.interchanges(base, &open, PLAUSIBLE)?;
        if self.bases.is_empty() {
            candidates.extend(problem.regrafts(base, &open, PLAUSIBLE, Effort::THOROUGH)?);
            self.firm =
                Firm::new(&base.tree, candidates.iter().flat_map(|it| it.patch.branches.clone()));
        }
        let sums = resampled_gains(
            problem.fitter.likelihood,
            base,
            &candidates,
            problem.seed,
            self.replicates.len(),
        )?;
        let (base_print, round) = (fingerprint(&base.tree), self.bases.len() as u64);
        let choose = |(index, (replicate, sums)): (usize, (&mut Replicate, Vec<f64>))| {
            let mut random = stream(&[problem.seed, STREAM, round, index as u64]);
            let mut jitter = || random.random_range(-TIE..TIE);
            let mut gaining: Vec<_> = (candidates.iter().zip(&sums[1..]))
                .map(|(candidate, &gain)| (gain + jitter(), gain, &candidate.patch))
                .filter(|(jittered, ..)| *jittered > 0.0)
                .collect();
            gaining.sort_by(|first, second| second.0.total_cmp(&first.0));
            let chosen = disjoint(&base.tree, gaining.iter().map(|it| it.2));
            let log_likelihood = sums[0] + chosen.iter().map(|&at| gaining[at].1).sum::<f64>();
            // A sum of gains is only an estimate, which gives way once the tree itself is fitted.
            if replicate.tree != base_print && log_likelihood + jitter() < replicate.log_likelihood
            {
                return None;
            }
            let mut tree = patched(&base.tree, chosen.iter().map(|&at| gaining[at].2));
            if !problem.constraint.is_honoured_by(&tree) {
                tree = patched(&base.tree, [gaining[0].2]);
            }
            *replicate = Replicate { log_likelihood, tree: fingerprint(&tree) };
            Some((replicate.tree, pack(&tree)))
        };
        let replicates = self.replicates.par_iter_mut().zip(sums).enumerate();
        let chosen: Vec<_> = replicates.filter_map(choose).collect();
        self.trees.extend(chosen);
        let votes = self.votes();
        self.trees.retain(|print, _| votes.contains_key(print));
        self.bases.push(base_print);
        Ok(())
    }
}

fn pack(tree: &Topology) -> Vec<u32> {
    (0..2 * tree.branches()).map(|arc| tree.tail(arc) as u32).collect()
}

fn unpack(ends: &[u32]) -> Topology {
    let branches = ends.len() / 2;
    let tails = ends.iter().map(|&node| node as usize).collect();
    Topology::new(branches / 2 + 2, tails, vec![0.0; branches])
}
