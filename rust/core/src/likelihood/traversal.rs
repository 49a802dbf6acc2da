//! The one pruning traversal: a block of sites, one in each lane, runs through a program.
//!
//! The classes take turns and are summed as they come, so memory does not grow with their number.

use super::Class;
use super::crossing::{Block, Crossing, Step};
use super::lanes::{Lanes, Real, States, dot, exponent, ln, load, power_of_two, splat};
use super::patterns::Patterns;
use super::program::{Operation, Program};
use super::score::{BranchSums, Totals};
use crate::alignment::{STATES, UNKNOWN, allowed_states};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use std::f64::consts::LN_2;

/// What all blocks of a pass have in common.
pub struct Pass<'a> {
    pub patterns: &'a Patterns,
    pub program: &'a Program,
    pub slots: usize,
    pub classes: &'a [Class],
    pub keep_sites: bool,
}

/// Conditional likelihoods, to be multiplied by two to the power of `twos`.
#[derive(Clone, Copy)]
struct Partial<S: Simd, T: Real> {
    states: States<S, T>,
    twos: Lanes<S, T>,
}

/// A target's likelihood over the classes so far, and its derivative in the log of the shape.
/// These and the target's slopes are to be multiplied by two to the power of `twos`.
#[derive(Clone, Copy)]
struct Running<S: Simd, T: Real> {
    likelihood: Lanes<S, T>,
    shape_slope: Lanes<S, T>,
    twos: Lanes<S, T>,
}

pub struct Workspace<S: Simd, T: Real, C> {
    crossing: C,
    slots: Vec<Partial<S, T>>,
    targets: Vec<Running<S, T>>,
    slopes: Vec<Lanes<S, T>>,
}

impl<S: Simd, T: Real, C: Crossing<S, T>> Workspace<S, T, C> {
    pub fn new(simd: S) -> Self {
        Self { crossing: C::new(simd), slots: Vec::new(), targets: Vec::new(), slopes: Vec::new() }
    }

    /// Adds the block's part to `totals`.
    #[simd]
    pub fn run(
        &mut self,
        simd: S,
        pass: &Pass,
        shared: &C::Shared<'_>,
        block: Block,
        totals: &mut Totals,
    ) {
        let zero = splat::<S, T>(simd, 0.0);
        let twos = splat::<S, T>(simd, -1e30);
        self.targets.clear();
        let start = Running { likelihood: zero, shape_slope: zero, twos };
        self.targets.resize(pass.program.targets.len(), start);
        self.slopes.clear();
        self.slopes.resize(pass.program.targets.last().map_or(0, |last| last.branches.end), zero);
        if self.slots.len() < pass.slots {
            self.slots.resize(pass.slots, Partial { states: [zero; STATES], twos: zero });
        }
        let rows = pass.patterns.codes(block.group);
        for (row, tip) in rows.iter().zip(&mut self.slots) {
            spell_out(simd, &row[block.first_lane..], tip);
        }
        let tips = rows.iter().zip(&self.slots);
        let tips = tips.map(|(row, tip)| (&row[block.first_lane..], &tip.states));
        self.crossing.enter(simd, shared, block, tips);
        for class in 0..pass.classes.len() {
            self.run_class(simd, pass, shared, class);
        }
        self.add_up(simd, pass, block, totals);
    }

    #[inline(always)]
    fn run_class(&mut self, simd: S, pass: &Pass, shared: &C::Shared<'_>, class: usize) {
        let Class { rate, weight, shape_slope } = pass.classes[class];
        let branches = &pass.program.branches;
        let step = |branch: usize, source: usize| {
            let tip = (source < pass.patterns.taxa).then_some(source);
            Step { class, branch, time: rate * branches[branch].length, tip }
        };
        // The target scored last, and the factor that brought its sums to their new power of two.
        let (mut current, mut carry) = (0, splat::<S, T>(simd, 0.0));
        for operation in &pass.program.operations {
            match *operation {
                Operation::Cross { branch, from, to } => {
                    let step = step(branch, from);
                    let [from, to] = self.slots.get_disjoint_mut([from, to]).expect("two slots");
                    self.crossing.cross(simd, shared, step, &from.states, &mut to.states);
                    to.twos = from.twos;
                }
                Operation::Join { left, right, to } => {
                    let slots = self.slots.get_disjoint_mut([left, right, to]);
                    let [left, right, to] = slots.expect("three slots");
                    join(simd, left, right, to);
                }
                Operation::Score { target, left, right } => {
                    let (left, right) = (&self.slots[left], &self.slots[right]);
                    let mut product = left.states;
                    for state in 0..STATES {
                        product[state] *= right.states[state];
                    }
                    let value = dot::<S, T>(self.crossing.frequencies(), &product);
                    let value = value.max(T::of(T::FLOOR * T::FLOOR));
                    let (running, twos) = (&mut self.targets[target], left.twos + right.twos);
                    let top = running.twos.max(twos + exponent::<S, T>(value));
                    (current, carry) = (target, power_of_two::<S, T>(running.twos - top));
                    let share = value * power_of_two::<S, T>(twos - top) * T::of(weight);
                    running.likelihood = running.likelihood.mul_add(carry, share);
                    running.shape_slope *= carry;
                    running.twos = top;
                }
                Operation::Slope { branch, source, message, outer } => {
                    let (message, outer) = (&self.slots[message], &self.slots[outer]);
                    let (step, running) = (step(branch, source), &mut self.targets[current]);
                    let slope =
                        self.crossing.slope(simd, shared, step, &outer.states, &message.states)
                            * power_of_two::<S, T>(outer.twos + message.twos - running.twos);
                    let so_far = self.slopes[branch] * carry;
                    self.slopes[branch] = slope.mul_add(T::of(weight * rate), so_far);
                    let by_shape = T::of(weight * shape_slope * branches[branch].length);
                    running.shape_slope = slope.mul_add(by_shape, running.shape_slope);
                }
            }
        }
    }

    #[inline(always)]
    fn add_up(&mut self, simd: S, pass: &Pass, block: Block, totals: &mut Totals) {
        let (lanes, targets) = (Lanes::<S, T>::LEN, self.targets.len());
        let first_pattern = block.group * super::lanes::GROUP + block.first_lane;
        let weights = load::<S, T>(simd, &pass.patterns.weights[first_pattern..]);
        let first_site = totals.sites.len();
        if pass.keep_sites {
            totals.sites.resize(first_site + lanes * targets, 0.0);
        }
        let base = self.targets[0];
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
            if pass.keep_sites {
                for lane in 0..lanes {
                    totals.sites[first_site + lane * targets + index] = logs[lane].wide();
                }
            }
            if target.branches.is_empty() {
                continue;
            }

            let inverse = running.likelihood.recip();
            let slopes = &mut self.slopes[target.branches.clone()];
            let (shape, mut scale) = (running.shape_slope * inverse, splat::<S, T>(simd, 0.0));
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

/// Sets a tip to one in each state that its code allows.
#[inline(always)]
fn spell_out<S: Simd, T: Real>(simd: S, codes: &[u8], tip: &mut Partial<S, T>) {
    let (zero, one) = (splat::<S, T>(simd, 0.0), splat::<S, T>(simd, 1.0));
    let codes = load::<S, T>(simd, codes);
    let unknown = codes.simd_eq(T::from(UNKNOWN)).select(one, zero);
    for (state, entry) in tip.states.iter_mut().enumerate() {
        *entry = codes.simd_eq(T::from(state as u8)).select(one, unknown);
    }
    for code in STATES as u8..UNKNOWN {
        let (has_code, allowed) = (codes.simd_eq(T::from(code)), allowed_states(code));
        for state in [allowed.trailing_zeros(), allowed.ilog2()] {
            tip.states[state as usize] = has_code.select(one, tip.states[state as usize]);
        }
    }
    tip.twos = zero;
}

/// Multiplies, and brings each lane's largest entry to between one and two, which is exact.
#[simd]
fn join<S: Simd, T: Real>(
    simd: S,
    left: &Partial<S, T>,
    right: &Partial<S, T>,
    to: &mut Partial<S, T>,
) {
    let mut product = left.states;
    let mut largest = [splat::<S, T>(simd, T::FLOOR * T::FLOOR); 4];
    for state in 0..STATES {
        product[state] *= right.states[state];
        largest[state % 4] = largest[state % 4].max(product[state]);
    }
    let twos = exponent::<S, T>(largest[0].max(largest[1]).max(largest[2].max(largest[3])));
    let factor = power_of_two::<S, T>(-twos);
    for state in 0..STATES {
        to.states[state] = (product[state] * factor).max(T::of(T::FLOOR));
    }
    to.twos = left.twos + right.twos + twos;
}
