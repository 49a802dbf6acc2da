//! One block's likelihoods and slopes, summed over the classes so far, and then over its sites.

use super::crossing::Block;
use super::lanes::{GROUP, Lanes, Real, exponent, ln, load, power_of_two, splat};
use super::score::{BranchSums, Totals};
use super::shares::Shares;
use super::traversal::{Pass, Wanted};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use std::f64::consts::LN_2;

/// A likelihood and one derivative of it, both to be multiplied by two to the power of `twos`.
#[derive(Clone, Copy)]
pub struct Running<S: Simd, T: Real> {
    pub likelihood: Lanes<S, T>,
    pub slope: Lanes<S, T>,
    pub twos: Lanes<S, T>,
}

impl<S: Simd, T: Real> Running<S, T> {
    #[inline(always)]
    pub fn nothing(simd: S) -> Self {
        let zero = splat::<S, T>(simd, 0.0);
        Self { likelihood: zero, slope: zero, twos: splat::<S, T>(simd, -1e30) }
    }
}

pub struct Tally<S: Simd, T: Real> {
    /// Each with its slope in the log of the gamma shape.
    pub targets: Vec<Running<S, T>>,
    /// In each branch, with the power of two of its target.
    pub slopes: Vec<Lanes<S, T>>,
    /// The term added last, with its slope in the log of its rate, and the factor that brought its
    /// target's sums to their new power of two.
    pub last: Running<S, T>,
    pub carry: Lanes<S, T>,
    pub shares: Shares<S, T>,
}

impl<S: Simd, T: Real> Tally<S, T> {
    pub fn new(simd: S) -> Self {
        let (last, shares) = (Running::nothing(simd), Shares::new());
        Self { targets: Vec::new(), slopes: Vec::new(), last, carry: last.slope, shares }
    }

    #[inline(always)]
    pub fn start(&mut self, simd: S, pass: &Pass) {
        let (nothing, targets) = (Running::nothing(simd), &pass.program.targets);
        self.targets.clear();
        self.targets.resize(targets.len(), nothing);
        self.slopes.clear();
        self.slopes.resize(targets.last().map_or(0, |last| last.branches.end), nothing.slope);
        if pass.wanted.has_shares() {
            self.shares.start(simd, pass);
        }
    }

    /// Adds a class's likelihood to a target's. The target's slopes still need the `carry`.
    #[inline(always)]
    pub fn add(&mut self, target: usize, value: Lanes<S, T>, twos: Lanes<S, T>, weight: f64) {
        let running = &mut self.targets[target];
        let top = running.twos.max(twos + exponent::<S, T>(value));
        let share = value * power_of_two::<S, T>(twos - top) * T::of(weight);
        self.carry = power_of_two::<S, T>(running.twos - top);
        self.last = Running { likelihood: share, twos: top, ..Running::nothing(value.token()) };
        running.likelihood = running.likelihood.mul_add(self.carry, share);
        running.slope *= self.carry;
        running.twos = top;
    }

    /// Adds the block's part to `totals`.
    #[simd]
    pub fn add_up(&mut self, simd: S, pass: &Pass, block: Block, totals: &mut Totals) {
        let (lanes, targets) = (Lanes::<S, T>::LEN, self.targets.len());
        let first_pattern = block.group * GROUP + block.first_lane;
        let weights = load::<S, T>(simd, &pass.patterns.weights[first_pattern..]);
        let base = self.targets[0];
        match pass.wanted {
            Wanted::Profiles => self.shares.add_profiles(simd, pass, base, totals),
            Wanted::Slopes(of) => self.shares.add_slopes(simd, pass, of, (base, weights), totals),
            Wanted::Nothing | Wanted::Sites => {}
        }
        let (first_site, keeps_sites) = (totals.sites.len(), pass.wanted == Wanted::Sites);
        if keeps_sites {
            totals.sites.resize(first_site + lanes * targets, 0.0);
        }
        for (index, (target, running)) in pass.program.targets.iter().zip(&self.targets).enumerate()
        {
            let (log, twos) = if index == 0 {
                (ln::<S, T>(running.likelihood), running.twos)
            } else {
                (ln::<S, T>(running.likelihood / base.likelihood), running.twos - base.twos)
            };
            let sums = &mut totals.targets[index];
            // The whole powers of two are summed apart, where f32 loses nothing.
            sums.log_likelihood += sum::<S, T>(log, weights) + LN_2 * sum::<S, T>(twos, weights);
            let logs = twos.mul_add(T::of(LN_2), log);
            sums.squares += sum::<S, T>(logs * weights, logs * weights);
            if keeps_sites {
                for lane in 0..lanes {
                    totals.sites[first_site + lane * targets + index] = logs[lane].wide();
                }
            }
            if target.branches.is_empty() {
                continue;
            }

            let inverse = running.likelihood.recip();
            let slopes = &mut self.slopes[target.branches.clone()];
            let (shape, mut scale) = (running.slope * inverse, splat::<S, T>(simd, 0.0));
            for (slope, branch) in
                slopes.iter_mut().zip(&pass.program.branches[target.branches.clone()])
            {
                *slope *= inverse;
                scale = slope.mul_add(T::of(branch.length), scale);
            }
            sums.shape_slope += sum::<S, T>(shape, weights);
            sums.scale_by_scale += sum::<S, T>(scale, scale * weights);
            sums.scale_by_shape += sum::<S, T>(scale, shape * weights);
            sums.shape_by_shape += sum::<S, T>(shape, shape * weights);
            for (&slope, sums) in slopes.iter().zip(&mut totals.branches[target.branches.clone()]) {
                let weighted = slope * weights;
                *sums += BranchSums {
                    slope: weighted.reduce_sum().wide(),
                    squares: sum::<S, T>(weighted, slope),
                    cubes: sum::<S, T>(weighted, slope * slope),
                    by_scale: sum::<S, T>(weighted, scale),
                    by_shape: sum::<S, T>(weighted, shape),
                };
            }
            let junction_sums = &mut totals.junctions[target.branches.start / 2..];
            for (branches, sums) in target.junctions.iter().zip(junction_sums) {
                for (left_out, total) in sums.iter_mut().enumerate() {
                    let pair = (branches[(left_out + 1) % 3], branches[(left_out + 2) % 3]);
                    *total += sum::<S, T>(slopes[pair.0] * weights, slopes[pair.1]);
                }
            }
        }
    }
}

#[inline(always)]
fn sum<S: Simd, T: Real>(left: Lanes<S, T>, right: Lanes<S, T>) -> f64 {
    (left * right).reduce_sum().wide()
}
