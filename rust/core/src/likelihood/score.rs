//! What a pass sums over the sites.

use super::program::Program;
use std::ops::AddAssign;

/// Below, *scale* is a site's slope in the log of a factor on all of the target's lengths, and
/// *shape* its slope in the log of the gamma shape. Their products estimate the curvature.
#[derive(Clone, Copy, Debug, Default)]
pub struct TargetSums {
    /// For all targets but the first, the gain over the first.
    pub log_likelihood: f64,
    /// The sum of the squares of its terms.
    pub squares: f64,
    pub shape_slope: f64,
    pub scale_by_scale: f64,
    pub scale_by_shape: f64,
    pub shape_by_shape: f64,
}

/// Sums of a site's slope in one branch, of its powers, and of its products with scale and shape.
#[derive(Clone, Copy, Debug, Default)]
pub struct BranchSums {
    pub slope: f64,
    pub squares: f64,
    pub cubes: f64,
    pub by_scale: f64,
    pub by_shape: f64,
}

impl AddAssign for TargetSums {
    fn add_assign(&mut self, other: Self) {
        self.log_likelihood += other.log_likelihood;
        self.squares += other.squares;
        self.shape_slope += other.shape_slope;
        self.scale_by_scale += other.scale_by_scale;
        self.scale_by_shape += other.scale_by_shape;
        self.shape_by_shape += other.shape_by_shape;
    }
}

impl AddAssign for BranchSums {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.slope += other.slope;
        self.squares += other.squares;
        self.cubes += other.cubes;
        self.by_scale += other.by_scale;
        self.by_shape += other.by_shape;
    }
}

pub struct Totals {
    pub targets: Vec<TargetSums>,
    pub(super) branches: Vec<BranchSums>,
    /// A tree has fewer than half as many junctions as branches, so a target's junctions start at
    /// half the number of its first branch.
    pub(super) junctions: Vec<[f64; 3]>,
    /// If asked for, a row for each pattern, with each target's `log_likelihood` at one such site.
    /// Or else with its posterior mean profile.
    pub sites: Vec<f64>,
    /// If asked for, the slopes in the model's parameters, and then a square whose lower triangle
    /// has their summed products.
    pub(super) parameters: Vec<f64>,
}

/// One target's part of the totals.
#[derive(Clone, Copy)]
pub struct Score<'a> {
    pub sums: TargetSums,
    pub branches: &'a [BranchSums],
    /// For each junction and each of its branches, the summed product of the other two's slopes.
    pub junctions: &'a [[f64; 3]],
}

impl Totals {
    pub(super) fn zero(program: &Program) -> Self {
        let branches = program.targets.last().map_or(0, |last| last.branches.end);
        Self {
            targets: vec![TargetSums::default(); program.targets.len()],
            branches: vec![BranchSums::default(); branches],
            junctions: vec![[0.0; 3]; branches / 2],
            sites: Vec::new(),
            parameters: Vec::new(),
        }
    }

    /// Adds the totals of the sites that come next.
    pub(super) fn merge(mut self, other: Self) -> Self {
        self.targets.iter_mut().zip(other.targets).for_each(|(sum, term)| *sum += term);
        self.branches.iter_mut().zip(other.branches).for_each(|(sum, term)| *sum += term);
        let junctions = self.junctions.as_flattened_mut().iter_mut();
        junctions.zip(other.junctions.as_flattened()).for_each(|(sum, term)| *sum += term);
        self.parameters.iter_mut().zip(other.parameters).for_each(|(sum, term)| *sum += term);
        self.sites.extend(other.sites);
        self
    }

    pub(super) fn is_finite(&self) -> bool {
        self.targets.iter().all(|sums| (sums.log_likelihood + sums.shape_slope).is_finite())
            && self.branches.iter().all(|sums| sums.slope.is_finite())
            && self.parameters.iter().all(|sum| sum.is_finite())
    }

    pub fn score(&self, program: &Program, target: usize) -> Score<'_> {
        let branches = program.targets[target].branches.clone();
        Score {
            sums: self.targets[target],
            junctions: &self.junctions[branches.start / 2..][..branches.len() / 2],
            branches: &self.branches[branches],
        }
    }
}
