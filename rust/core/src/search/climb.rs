//! Hill climbing: rounds of rearrangements, many applied at once, until none gains.

use super::patch::{Patch, disjoint, patched};
use super::race::{Candidate, Reach, race};
use super::scan::{Effort, scan};
use super::splits::Constraint;
use crate::error::Result;
use crate::fit::{Fit, Fitter, noise};
use crate::topology::Topology;
use serde::{Deserialize, Serialize};

/// The gain that a fit within the search may leave.
pub const TOLERANCE: f64 = 0.01;
const ROUGH_TOLERANCE: f64 = 2.0;
const GAINS_ONLY: Reach = Reach { log_units: 0.0, deviations: 0.0 };

/// The least gain that counts as one.
pub fn least_gain(fit: &Fit) -> f64 {
    TOLERANCE + noise::<f32>(fit.log_likelihood)
}

/// What stays the same throughout a search.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub fitter: Fitter<'a>,
    pub constraint: &'a Constraint,
    pub seed: u64,
    /// The gamma shape to start from, or to keep.
    pub shape: f64,
}

impl Problem<'_> {
    /// The interchanges around the chosen branches that end within reach.
    pub fn interchanges(
        &self,
        base: &Fit,
        chosen: &[bool],
        reach: Reach,
    ) -> Result<Vec<Candidate>> {
        let (guard, arcs) = (self.constraint.guard(&base.tree), base.tree.inward_arcs());
        let branches = arcs.into_iter().map(|arc| arc / 2).filter(|&branch| chosen[branch]);
        let patches = Patch::interchanges(&base.tree, &guard, branches);
        race(self.fitter.likelihood, base, patches, reach)
    }

    /// The longer moves of the subtrees on the chosen branches that end within reach.
    pub fn regrafts(
        &self,
        base: &Fit,
        chosen: &[bool],
        reach: Reach,
        effort: Effort,
    ) -> Result<Vec<Candidate>> {
        let (guard, arcs) = (self.constraint.guard(&base.tree), base.tree.inward_arcs());
        let pruned = arcs.into_iter().filter(|arc| chosen[arc / 2]).flat_map(|arc| [arc, arc ^ 1]);
        let patches = scan(self.fitter.likelihood, base, &guard, pruned, effort)?;
        race(self.fitter.likelihood, base, patches, reach)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Climb {
    pub fit: Fit,
    /// The branches around which the tree has changed since each kind of move was last tried.
    to_interchange: Vec<bool>,
    to_regraft: Vec<bool>,
    /// The branches whose interchanges are known to be hopeless.
    spared: Vec<bool>,
    /// Whether the lengths were fitted to less than the full tolerance.
    is_rough: bool,
}

impl Climb {
    pub fn new(fit: Fit) -> Self {
        let nowhere = vec![false; fit.tree.branches()];
        let (to_interchange, to_regraft) = (nowhere.clone(), nowhere.clone());
        Self { fit, to_interchange, to_regraft, spared: nowhere, is_rough: false }
    }

    /// Starts from lengths that have yet to be fitted.
    pub fn unfitted(problem: Problem, mut fit: Fit, spared: Vec<bool>) -> Result<Self> {
        problem.fitter.fit(&mut fit, ROUGH_TOLERANCE, f64::NEG_INFINITY)?;
        Ok(Self { spared, is_rough: true, ..Self::new(fit) })
    }

    /// Has the moves around these branches tried again.
    pub fn disturb(&mut self, branches: impl IntoIterator<Item = usize>) {
        for branch in branches {
            self.to_interchange[branch] |= !self.spared[branch];
            self.to_regraft[branch] = true;
        }
    }

    fn wants_interchanges(&self) -> bool {
        self.to_interchange.contains(&true)
    }

    pub fn is_finished(&self) -> bool {
        !self.is_rough && !self.wants_interchanges() && !self.to_regraft.contains(&true)
    }

    /// One round of interchanges or, when none is left to try, of longer moves.
    pub fn round(&mut self, problem: Problem) -> Result<()> {
        let nowhere = vec![false; self.fit.tree.branches()];

        let candidates = if self.wants_interchanges() {
            let chosen = std::mem::replace(&mut self.to_interchange, nowhere);
            problem.interchanges(&self.fit, &chosen, GAINS_ONLY)?
        } else {
            let chosen = std::mem::replace(&mut self.to_regraft, nowhere);
            problem.regrafts(&self.fit, &chosen, GAINS_ONLY, Effort::QUICK)?
        };
        if !self.take_gains(problem, &candidates)? && self.is_rough {
            problem.fitter.fit(&mut self.fit, TOLERANCE, f64::NEG_INFINITY)?;
            self.is_rough = false;
        }
        Ok(())
    }

    /// Takes over the regions in which `other` is better.
    pub fn fuse(&mut self, problem: Problem, other: &Topology) -> Result<bool> {
        let patches = Patch::differences(&self.fit.tree, other);
        if patches.len() < 2 {
            return Ok(false);
        }
        self.take_gains(problem, &race(problem.fitter.likelihood, &self.fit, patches, GAINS_ONLY)?)
    }

    /// Applies as many of the candidates, which come best first, as gain together.
    pub fn take_gains(&mut self, problem: Problem, candidates: &[Candidate]) -> Result<bool> {
        let least = least_gain(&self.fit);
        // Gains too small to count alone may count together.
        let gaining = &candidates[..candidates.partition_point(|it| it.gain > least / 8.0)];
        let chosen = disjoint(&self.fit.tree, gaining.iter().map(|it| &it.patch));
        let mut count = chosen.len();
        while chosen[..count].iter().map(|&at| gaining[at].gain).sum::<f64>() > least {
            let patches: Vec<&Patch> =
                chosen[..count].iter().map(|&at| &gaining[at].patch).collect();
            let wanted = least.max(gaining[0].gain / 2.0);
            if self.try_patches(problem, &patches, wanted)? {
                // A move that had to wait for a better one may still gain.
                for patch in gaining.iter().filter(|it| it.gain > least).map(|it| &it.patch) {
                    if let [branch] = patch.branches[..] {
                        self.to_interchange[branch] = true;
                    } else {
                        self.to_regraft[patch.sources[patch.sources.len() - 1] / 2] = true;
                    }
                }
                return Ok(true);
            }
            count /= 2;
        }
        Ok(false)
    }

    /// Applies disjoint patches if, with all lengths fitted again, they gain more than `wanted`.
    pub fn try_patches(
        &mut self,
        problem: Problem,
        patches: &[&Patch],
        wanted: f64,
    ) -> Result<bool> {
        let mut fit = Fit { tree: patched(&self.fit.tree, patches.iter().copied()), ..self.fit };
        if !problem.constraint.is_honoured_by(&fit.tree) {
            return Ok(false);
        }
        let needed = self.fit.log_likelihood + wanted;
        // After a large gain more rounds follow, and they will change the lengths again.
        let tolerance = (wanted / 5.0).clamp(TOLERANCE, ROUGH_TOLERANCE);
        problem.fitter.fit(&mut fit, tolerance, needed)?;
        let gains = fit.log_likelihood > needed;
        if gains {
            (self.fit, self.is_rough) = (fit, tolerance > TOLERANCE);
            for &branch in patches.iter().flat_map(|patch| &patch.branches) {
                self.spared[branch] = false;
            }
            self.disturb(patches.iter().flat_map(|patch| patch.covered()));
        }
        Ok(gains)
    }
}
