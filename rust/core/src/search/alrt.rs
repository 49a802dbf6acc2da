//! The SH-like approximate likelihood-ratio test of each inner branch (Guindon et al. 2010).

use super::patch::Patch;
use super::race::{Reach, race};
use super::resample::resampled_gains;
use super::splits::Constraint;
use crate::error::Result;
use crate::fit::{Fit, Fitter};
use crate::likelihood::Likelihood;
use crate::topology::Topology;
use crate::tree::Tree;

/// A hopeless interchange still widens the law that the branch is tested against.
const EVERYTHING: Reach = Reach { log_units: f64::INFINITY, deviations: 0.0 };
/// IQ-TREE's margin, which leaves a branch of no length without support.
const MARGIN: f64 = 0.05;
const BRANCHES_AT_ONCE: usize = 127;

/// For each inner branch of a fitted binary tree, the share of the replicates in which its lead
/// over its better interchange exceeds the lead that chance gives among those three trees.
pub fn alrt(
    likelihood: &Likelihood,
    tree: &Tree,
    shape: f64,
    replicates: usize,
    seed: u64,
) -> Result<Vec<f64>> {
    let (tree, branch_of) = Topology::from_tree(tree);
    let mut base = Fit { tree, shape, log_likelihood: 0.0 };
    let fitter = Fitter { likelihood, free_shape: false, held: &[] };
    base.log_likelihood = fitter.score(&base, likelihood.patterns.groups())?;
    let branches = base.tree.inward_arcs().into_iter().map(|arc| arc / 2);
    let guard = Constraint::default().guard(&base.tree);
    let patches = Patch::interchanges(&base.tree, &guard, branches);
    let mut rivals = race(likelihood, &base, patches, EVERYTHING)?;
    rivals.sort_by_key(|rival| rival.patch.branches[0]);

    let mut support = vec![1.0; base.tree.branches()];
    for batch in rivals.chunks(2 * BRANCHES_AT_ONCE) {
        let sums = resampled_gains(likelihood, &base, batch, seed, replicates)?;
        for (index, pair) in batch.chunks_exact(2).enumerate() {
            let lead = -pair[0].gain.max(pair[1].gain);
            let holds = |sums: &&Vec<f64>| {
                let centred = |at: usize| sums[1 + 2 * index + at] - pair[at].gain;
                let mut scores = [0.0, centred(0), centred(1)];
                scores.sort_by(f64::total_cmp);
                lead > scores[2] - scores[1] + MARGIN
            };
            let count = sums.iter().filter(holds).count();
            support[pair[0].patch.branches[0]] = count as f64 / replicates as f64;
        }
    }
    Ok(branch_of.iter().map(|branch| branch.map_or(1.0, |at| support[at])).collect())
}
