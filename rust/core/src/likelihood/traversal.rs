//! The one pruning traversal: a block of sites, one in each lane, runs through a program.
//!
//! Components and rates take turns and are summed as they come, so memory does not grow with their
//! number. A *chunk* of blocks stays together while the components go by, and a *tile* of them
//! takes each operation together. Both serve to use a table many times once it is at hand.

use super::crossing::flow::Flow;
use super::crossing::site_matrices::SiteMatrices;
use super::crossing::{Block, Crossing, Step};
use super::lanes::{GROUP, Lanes, Real, States, dot, exponent, load, power_of_two, splat};
use super::mixing::{Class, Mixing};
use super::patterns::Patterns;
use super::program::{Operation, Program};
use super::score::Totals;
use super::shares::Parameters;
use super::substitutions::Substitutions;
use super::tally::{Running, Tally};
use crate::alignment::{STATES, UNKNOWN, allowed_states};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use prefetch_index::prefetch_index;
use std::ops::Range;

/// Keeps a class that has next to no weight from pushing the others out of a float's range.
const LEAST_WEIGHT: f64 = 1e-20;
/// How many operations before its use a table is fetched.
const AHEAD: usize = 3;

/// What a pass gives beside its sums. The last two are for a program of one tree.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Nothing,
    Sites,
    Profiles,
    Slopes(Parameters),
}

impl Wanted {
    pub fn has_shares(self) -> bool {
        matches!(self, Self::Profiles | Self::Slopes(_))
    }

    pub fn has_exchanges(self) -> bool {
        matches!(self, Self::Slopes(Parameters { exchangeabilities: true, .. }))
    }
}

/// What all blocks of a pass have in common.
pub struct Pass<'a> {
    pub patterns: &'a Patterns,
    pub substitutions: &'a Substitutions,
    pub mixing: &'a Mixing,
    pub classes: &'a [Class],
    pub program: &'a Program,
    pub slots: usize,
    /// The groups of patterns in the pass, the blocks in a tile, and the most groups in a chunk.
    pub groups: usize,
    pub tile: usize,
    pub chunk: usize,
    pub wanted: Wanted,
}

/// Conditional likelihoods, to be multiplied by two to the power of `twos`.
#[derive(Clone, Copy)]
struct Partial<S: Simd, T: Real> {
    states: States<S, T>,
    twos: Lanes<S, T>,
}

pub struct Workspace<S: Simd, T: Real, C> {
    /// One for each block of a tile.
    crossings: Vec<C>,
    /// For each slot, one for each block of a tile.
    slots: Vec<Partial<S, T>>,
    /// One for each block of a chunk.
    tallies: Vec<Tally<S, T>>,
    /// Only for tiles of one block.
    flow: Flow<S, T>,
}

impl<S: Simd, T: Real, C: Crossing<S, T>> Workspace<S, T, C> {
    const BLOCKS: usize = GROUP / Lanes::<S, T>::LEN;

    pub fn new() -> Self {
        Self { crossings: Vec::new(), slots: Vec::new(), tallies: Vec::new(), flow: Flow::new() }
    }

    fn block(chunk: &Range<usize>, index: usize, component: usize) -> Block {
        let first_lane = index % Self::BLOCKS * Lanes::<S, T>::LEN;
        Block { group: chunk.start + index / Self::BLOCKS, first_lane, component }
    }

    #[simd]
    pub fn start(&mut self, simd: S, pass: &Pass, chunk: &Range<usize>) {
        let (zero, blocks) = (splat::<S, T>(simd, 0.0), chunk.len() * Self::BLOCKS);
        let empty = Partial { states: [zero; STATES], twos: zero };
        self.slots.resize(self.slots.len().max(pass.slots * pass.tile), empty);
        self.crossings.resize_with(self.crossings.len().max(pass.tile), || C::new(simd));
        self.tallies.resize_with(self.tallies.len().max(blocks), || Tally::new(simd));
        for tally in &mut self.tallies[..blocks] {
            tally.start(simd, pass);
        }
    }

    /// Adds one component's part to each block's likelihoods.
    #[simd]
    pub fn run(
        &mut self,
        simd: S,
        pass: &Pass,
        shared: &C::Shared<'_>,
        chunk: &Range<usize>,
        component: usize,
    ) {
        let blocks = chunk.len() * Self::BLOCKS;
        for first in (0..blocks).step_by(pass.tile) {
            let tile = first..blocks.min(first + pass.tile);
            for (at, index) in tile.clone().enumerate() {
                let block = Self::block(chunk, index, component);
                let rows = pass.patterns.codes(block.group);
                for (row, tip) in rows.iter().zip(self.slots[at..].iter_mut().step_by(pass.tile)) {
                    spell_out(simd, &row[block.first_lane..], tip);
                }
                let tips = rows.iter().zip(self.slots[at..].iter().step_by(pass.tile));
                let tips = tips.map(|(row, tip)| (&row[block.first_lane..], &tip.states));
                self.crossings[at].enter(simd, shared, block, tips);
            }
            if let Some(matrices) = flowing(pass, &self.crossings[0]) {
                self.flow.start(simd, matrices);
            }
            for class in 0..pass.classes.len() {
                self.run_class(simd, pass, shared, tile.clone(), (class, component));
            }
            if let Some(matrices) = flowing(pass, &self.crossings[0]) {
                let slopes =
                    self.flow.finish(simd, matrices, &pass.substitutions.exchangeabilities);
                let Tally { shares, targets, .. } = &mut self.tallies[first];
                shares.add_exchanges(simd, &slopes, targets[0].twos);
            }
            if pass.mixing.invariant > 0.0 {
                self.run_invariant(simd, pass, tile, component);
            }
        }
    }

    /// Adds the chunk's part to `totals`.
    pub fn finish(&mut self, simd: S, pass: &Pass, chunk: &Range<usize>, totals: &mut Totals) {
        for (index, tally) in self.tallies[..chunk.len() * Self::BLOCKS].iter_mut().enumerate() {
            tally.add_up(simd, pass, Self::block(chunk, index, 0), totals);
        }
    }

    #[inline(always)]
    fn run_class(
        &mut self,
        simd: S,
        pass: &Pass,
        shared: &C::Shared<'_>,
        tile: Range<usize>,
        (class, component): (usize, usize),
    ) {
        let Class { rate, weight, shape_slope } = pass.classes[class];
        let weight = (weight * pass.mixing.weights[component]).max(LEAST_WEIGHT);
        let branches = &pass.program.branches;
        let step = |branch: usize, source: usize| {
            let tip = (source < pass.patterns.taxa).then_some(source);
            Step { class, branch, time: rate * branches[branch].length, tip }
        };
        let (slots, tallies) = (&mut self.slots[..], &mut self.tallies[tile]);
        let (crossings, width) = (&mut self.crossings[..tallies.len()], pass.tile);
        // The target scored last.
        let mut current = 0;
        let operations = &pass.program.operations;
        for (index, operation) in operations.iter().enumerate() {
            // A large tree's tables and slopes come from beyond the cache, and in no plain order.
            match operations.get(index + AHEAD).filter(|_| width > 1) {
                Some(&Operation::Cross { branch, from, .. }) => {
                    C::prefetch(shared, step(branch, from), false);
                }
                Some(&Operation::Slope { branch, source, .. }) => {
                    C::prefetch(shared, step(branch, source), true);
                    tallies.iter().for_each(|tally| prefetch_index(&tally.slopes, branch));
                }
                _ => {}
            }
            match *operation {
                Operation::Cross { branch, from, to } => {
                    let step = step(branch, from);
                    for (at, crossing) in crossings.iter_mut().enumerate() {
                        let places = [from * width + at, to * width + at];
                        let [from, to] = slots.get_disjoint_mut(places).expect("two slots");
                        to.twos = from.twos;
                        crossing.cross(simd, shared, step, &from.states, &mut to.states);
                    }
                }
                Operation::Join { left, right, to } => {
                    for at in 0..tallies.len() {
                        let places = [left * width + at, right * width + at, to * width + at];
                        let [left, right, to] = slots.get_disjoint_mut(places).expect("three");
                        join(simd, left, right, to);
                    }
                }
                Operation::Score { target, left, right } => {
                    current = target;
                    for (at, tally) in tallies.iter_mut().enumerate() {
                        let (left, right) = (&slots[left * width + at], &slots[right * width + at]);
                        let mut product = left.states;
                        for state in 0..STATES {
                            product[state] *= right.states[state];
                        }
                        let value = dot::<S, T>(crossings[at].frequencies(), &product);
                        let value = value.max(T::of(T::FLOOR * T::FLOOR));
                        tally.add(target, value, left.twos + right.twos, weight);
                    }
                    if flowing(pass, &crossings[0]).is_some() {
                        self.flow.rescale(simd, tallies[0].carry);
                    }
                }
                Operation::Slope { branch, source, message, outer } => {
                    let (step, length) = (step(branch, source), branches[branch].length);
                    for (at, (crossing, tally)) in crossings.iter().zip(&mut *tallies).enumerate() {
                        let (near, far) =
                            (&slots[outer * width + at], &slots[message * width + at]);
                        let running = &mut tally.targets[current];
                        let factor = power_of_two::<S, T>(near.twos + far.twos - running.twos);
                        let slope =
                            crossing.slope(simd, shared, step, &near.states, &far.states) * factor;
                        let so_far = tally.slopes[branch] * tally.carry;
                        tally.slopes[branch] = slope.mul_add(T::of(weight * rate), so_far);
                        let by_shape = T::of(weight * shape_slope * length);
                        running.slope = slope.mul_add(by_shape, running.slope);
                        let by_rate = T::of(weight * step.time);
                        tally.last.slope = slope.mul_add(by_rate, tally.last.slope);
                        if let Some(matrices) = flowing(pass, crossing) {
                            let ends = [&near.states, &slots[source * width + at].states];
                            self.flow.add(simd, matrices, step, ends, factor * T::of(weight));
                        }
                    }
                }
            }
        }
        for tally in tallies.iter_mut().filter(|_| pass.wanted.has_shares()) {
            tally.shares.add_class(class, component, tally.last);
        }
    }

    /// A site that never changes has the same likelihood on every tree.
    #[simd]
    fn run_invariant(&mut self, simd: S, pass: &Pass, tile: Range<usize>, component: usize) {
        let weight = (pass.mixing.invariant * pass.mixing.weights[component]).max(LEAST_WEIGHT);
        for (at, tally) in self.tallies[tile].iter_mut().enumerate() {
            let mut common = self.slots[at].states;
            for tip in self.slots[at..].iter().step_by(pass.tile).take(pass.patterns.taxa) {
                for state in 0..STATES {
                    common[state] *= tip.states[state];
                }
            }
            let value = dot::<S, T>(self.crossings[at].frequencies(), &common);
            let (zero, nothing) = (splat::<S, T>(simd, 0.0), Running::<S, T>::nothing(simd));
            let twos = value.simd_gt(zero).select(zero, nothing.twos);
            for (index, target) in pass.program.targets.iter().enumerate() {
                tally.add(index, value, twos, weight);
                for slope in &mut tally.slopes[target.branches.clone()] {
                    *slope *= tally.carry;
                }
            }
            if pass.wanted.has_shares() {
                tally.shares.add_class(pass.classes.len(), component, tally.last);
            }
        }
    }
}

/// The block's eigensystems, if the pass differentiates in the exchangeabilities.
#[inline(always)]
fn flowing<'a, S: Simd, T: Real>(
    pass: &Pass,
    crossing: &'a impl Crossing<S, T>,
) -> Option<&'a SiteMatrices<S, T>> {
    crossing.matrices().filter(|_| pass.wanted.has_exchanges())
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
