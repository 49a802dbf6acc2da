//! An inverse Hessian that costs as little to make and to apply as the tree has branches.
//!
//! The outer product of the sites' gradients estimates the Hessian. Only the entries of branches
//! that meet are summed. Their 3 × 3 blocks overlap like a tree, so the completion of greatest
//! determinant has a known inverse: the sum of the blocks' inverses, less the overlaps'. Rates
//! across sites tie all branches to each other and to the shape, which that misses, so the two
//! directions "scale all lengths" and "shape" are solved exactly (deflation).

use super::ascent::dot;
use crate::likelihood::score::Score;
use crate::topology::Topology;

pub struct Curvature {
    /// Each junction's branches, and the inverse of its block.
    blocks: Vec<([usize; 3], [[f64; 3]; 3])>,
    /// For each branch, what its overlap takes away.
    overlaps: Vec<f64>,
    /// The two global directions, and the Hessian times each.
    directions: [Vec<f64>; 2],
    images: [Vec<f64>; 2],
    global_inverse: [[f64; 2]; 2],
}

/// Raises the diagonal, since next to a sequence of gaps two branches have the same slopes.
const DAMPING: f64 = 1.01;

/// How much of each branch's products with its neighbours is believed.
///
/// Where one site alone changes on two branches that meet, the products show a ridge that is not
/// there. Steps along it overshoot, and a large tree has more such places than L-BFGS remembers.
#[derive(Clone)]
pub struct Ties {
    slack: Vec<f64>,
}

impl Ties {
    pub fn new(tree: &Topology) -> Self {
        Self { slack: vec![0.0; tree.branches()] }
    }

    /// After a failed step, loosens the junctions that lost most, given each branch's `gain`.
    pub fn loosen(&mut self, tree: &Topology, gain: impl Fn(usize) -> f64) {
        const SHARE_OF_WORST: f64 = 0.03;
        let total = |arcs: &[usize; 3]| arcs.iter().map(|arc| gain(arc / 2)).sum::<f64>();
        let bound = SHARE_OF_WORST * tree.junctions().iter().map(total).fold(0.0, f64::min);
        for arc in tree.junctions().iter().filter(|arcs| total(arcs) < bound).flatten() {
            self.slack[arc / 2] = (3.0 * self.slack[arc / 2] + 0.05).min(1.0);
        }
    }
}

impl Curvature {
    /// Only the `moving` coordinates count. The shape is the last.
    pub fn new(score: Score, tree: &Topology, moving: &[bool], ties: &Ties, sites: usize) -> Self {
        let branches = tree.branches();
        let on = |index: usize| f64::from(moving[index]);
        let tie = |branch: usize| on(branch) * (1.0 - ties.slack[branch]);
        let diagonal: Vec<f64> = (score.branches.iter().zip(&tree.lengths))
            .map(|(sums, length)| DAMPING * sums.squares + 0.01 / (length + 0.1).powi(2))
            .collect();
        let mut overlaps: Vec<f64> = diagonal.iter().map(|entry| -entry.recip()).collect();
        let mut blocks = Vec::with_capacity(score.junctions.len());
        for (arcs, products) in tree.junctions().iter().zip(score.junctions) {
            let members = arcs.map(|arc| arc / 2);
            let others = |left_out: usize| [1, 2].map(|offset| members[(left_out + offset) % 3]);
            let across =
                [0, 1, 2].map(|at| products[at] * others(at).map(tie).iter().product::<f64>());
            blocks.push((members, invert(members.map(|branch| diagonal[branch]), across)));
            for branch in members {
                overlaps[branch] += diagonal[branch].recip();
            }
        }

        let sums = score.sums;
        let vector = |of_branch: &dyn Fn(usize) -> f64, of_shape: f64| -> Vec<f64> {
            let entries = (0..branches).map(of_branch).chain([of_shape]);
            entries.enumerate().map(|(index, entry)| entry * on(index)).collect()
        };
        // With more branches than sites, how a global direction's image is spread over the branches
        // is mostly noise. Each branch then gets the share that its own curvature suggests.
        // A small tree has too few branches for that noise to add up.
        let trust = (sites.max(64) as f64 / (4 * branches) as f64).min(1.0).powi(2);
        let lengths = vector(&|branch| tree.lengths[branch], 0.0);
        let shares = vector(&|branch| diagonal[branch] * tree.lengths[branch], 0.0);
        let image = |of_branch: &dyn Fn(usize) -> f64, of_shape: f64| {
            let factor = dot(&vector(of_branch, 0.0), &lengths) / (dot(&shares, &lengths) + 1e-300);
            vector(&|at| trust * of_branch(at) + (1.0 - trust) * factor * shares[at], of_shape)
        };
        let scale = DAMPING * sums.scale_by_scale + 0.1;
        let shape = DAMPING * sums.shape_by_shape + 1e-3;
        let both = sums.scale_by_shape * on(branches);
        let determinant = scale * shape - both * both;
        Self {
            blocks,
            overlaps,
            images: [
                image(&|branch| score.branches[branch].by_scale, sums.scale_by_shape),
                image(&|branch| score.branches[branch].by_shape, sums.shape_by_shape),
            ],
            directions: [lengths, vector(&|_| 0.0, 1.0)],
            global_inverse: [[shape, -both], [-both, scale]]
                .map(|row| row.map(|x| x / determinant)),
        }
    }

    /// The Newton step for a gradient that is zero where nothing moves.
    pub fn solve(&self, gradient: &[f64]) -> Vec<f64> {
        let global = |basis: &[Vec<f64>; 2], vector: &[f64]| {
            let products = [dot(&basis[0], vector), dot(&basis[1], vector)];
            self.global_inverse.map(|row| dot(&row, &products))
        };
        let first = global(&self.directions, gradient);
        let rest: Vec<f64> = (0..gradient.len())
            .map(|at| gradient[at] - first[0] * self.images[0][at] - first[1] * self.images[1][at])
            .collect();
        let local = self.overlaps.iter().zip(&rest).map(|(overlap, rest)| -overlap * rest);
        let mut step: Vec<f64> = local.chain([0.0]).collect();
        for (members, inverse) in &self.blocks {
            let part = members.map(|branch| rest[branch]);
            for (&branch, row) in members.iter().zip(inverse) {
                step[branch] += dot(row, &part);
            }
        }
        let second = global(&self.images, &step);
        for (at, step) in step.iter_mut().enumerate() {
            *step += (first[0] - second[0]) * self.directions[0][at]
                + (first[1] - second[1]) * self.directions[1][at];
        }
        step
    }
}

/// The inverse of the symmetric matrix that has `across[i]` between the two indices other than i.
fn invert(diagonal: [f64; 3], across: [f64; 3]) -> [[f64; 3]; 3] {
    let cofactor = |row: usize, column: usize| {
        if row == column {
            diagonal[(row + 1) % 3] * diagonal[(row + 2) % 3] - across[row] * across[row]
        } else {
            let third = 3 - row - column;
            across[row] * across[column] - diagonal[third] * across[third]
        }
    };
    let determinant =
        diagonal[0] * cofactor(0, 0) + across[2] * cofactor(0, 1) + across[1] * cofactor(0, 2);
    std::array::from_fn(|row| std::array::from_fn(|column| cofactor(row, column) / determinant))
}
