//! Draws the rates and histories of pruned sites, from the root down.
//!
//! A subtree with no data at a site gets no history there: it is summed out.

use super::data::{Data, Join};
use super::history::{Histories, Summary};
use super::lanes::{RATES, Uniforms, cell, draw_state, each_quad, pick_rate};
use super::paths::Paths;
use super::process::{MISSING, Setting, Step, bits_in};
use super::pruning::{BATCH, Bytes, EMPTY, Pruner};
use crate::random::Stream;
use fearless_simd::{f32x16, prelude::*, u8x32};
use fearless_simd_macros::simd;
use std::f64::consts::LN_2;

/// One thread's scratch space.
#[derive(Default)]
pub struct Mapper {
    pruner: Pruner,
    paths: Paths,
    /// Each site's state at the top of each node's branch.
    states: Vec<Bytes>,
}

/// What the branches of one batch share.
struct Batch<S: Simd> {
    sites: usize,
    rates: Bytes,
    uniforms: Uniforms<S>,
    /// The likelihood of a site's data below a branch, and that with nothing happening on it.
    totals: [f32; BATCH],
    quiet: [f32; BATCH],
}

impl<S: Simd> Batch<S> {
    #[inline(always)]
    fn cells(&self, states: &Bytes) -> Bytes {
        std::array::from_fn(|slot| cell(states[slot], self.rates[slot]))
    }

    #[inline(always)]
    fn step(&self, branch: usize, slot: usize, states: &Bytes) -> Step {
        Step { branch, rate: self.rates[slot], from: states[slot] }
    }

    /// A bit for each site that has an event on the branch.
    #[inline(always)]
    fn draw_busy(&mut self, simd: S) -> u32 {
        let mut busy = 0;
        for first in [0, 16] {
            let totals = f32x16::from_slice(simd, &self.totals[first..first + 16]);
            let quiet = f32x16::from_slice(simd, &self.quiet[first..first + 16]);
            busy |= (self.uniforms.draw() * totals).simd_gt(quiet).to_bitmask() << first;
        }
        busy as u32
    }
}

impl Mapper {
    /// Draws the histories of `sites`, which share the component that `setting` describes.
    #[simd]
    pub fn map<S: Simd>(
        &mut self,
        simd: S,
        data: &Data,
        setting: &Setting,
        sites: &[u32],
        (histories, summaries): (&mut Histories, &mut [Summary]),
        stream: &mut Stream,
    ) {
        // A local copy of the generator stays in registers.
        let rng = &mut stream.clone();
        self.pruner.prepare(simd, data, setting, sites);
        self.states.resize(data.nodes(), [0; BATCH]);
        let batch = &mut Batch {
            sites: 0,
            rates: [0; BATCH],
            uniforms: Uniforms::new(simd, rng),
            totals: [0.0; BATCH],
            quiet: [0.0; BATCH],
        };
        for (sites, summaries) in sites.chunks(BATCH).zip(summaries.chunks_mut(BATCH)) {
            self.pruner.prune(simd, data, sites);
            batch.sites = sites.len();
            histories.tally.log_likelihood += self.draw_roots(simd, batch, summaries, rng);
            let tops = histories.open_batch();
            for join in data.joins.iter().rev() {
                let mut states = self.states[join.node];
                if let Some(branch) = join.branch {
                    tops[branch] = self.known_states(join.node);
                    self.draw_ends(simd, (join, branch), batch, &mut states, rng);
                }
                join.inputs.iter().for_each(|&input| self.states[input] = states);
            }
            for (tip, tops) in tops[..data.taxa()].iter_mut().enumerate() {
                *tops = self.known_states(tip);
                self.reach_tip(simd, tip, batch);
            }
            let changes = self.paths.draw(simd, &self.pruner.tables, &mut batch.uniforms, rng);
            histories.close_batch(changes, setting, summaries);
        }
        *stream = rng.clone();
    }

    /// The log-likelihoods of `sites`, which share the component that `setting` describes.
    #[simd]
    pub fn score<S: Simd>(
        &mut self,
        simd: S,
        data: &Data,
        setting: &Setting,
        sites: &[u32],
        values: &mut [f64],
    ) {
        self.pruner.prepare(simd, data, setting, sites);
        for (sites, values) in sites.chunks(BATCH).zip(values.chunks_mut(BATCH)) {
            self.pruner.prune(simd, data, sites);
            for (slot, value) in values.iter_mut().enumerate() {
                let (weights, exponent) = self.pruner.likelihoods(simd, slot);
                let mean = weights.iter().sum::<f32>() / RATES as f32;
                *value = f64::from(mean).ln() + f64::from(exponent) * LN_2;
            }
        }
    }

    /// Starts each site's summary with its rate and its root. Returns the batch's log-likelihood.
    #[inline(always)]
    fn draw_roots<S: Simd>(
        &mut self,
        simd: S,
        batch: &mut Batch<S>,
        summaries: &mut [Summary],
        rng: &mut Stream,
    ) -> f64 {
        let (root, profile) = (self.pruner.root(), self.pruner.tables.profile.quads(simd, 0));
        let states = self.states.last_mut().expect("the tree has a root");
        let (mut product, mut log) = (1.0, 0.0);
        for (slot, summary) in summaries.iter_mut().enumerate() {
            let (weights, exponent) = self.pruner.likelihoods(simd, slot);
            let (rate, total) = pick_rate(weights, rng);
            product *= f64::from(total / RATES as f32);
            log += f64::from(exponent) * LN_2;
            if product < 1e-200 {
                log += std::mem::replace(&mut product, 1.0).ln();
            }
            let below = root.message(slot).quads(simd, rate);
            let state = draw_state(simd, each_quad!(q => profile[q] * below[q]), rng);
            (batch.rates[slot], states[slot]) = (rate as u8, state as u8);
            *summary = Summary { rate: rate as u8, ..Summary::default() };
            if root.classes[slot] != EMPTY {
                summary.arrive(state);
            }
        }
        log + product.ln()
    }

    #[inline(always)]
    fn known_states(&self, node: usize) -> Bytes {
        let (classes, states) = (self.pruner.node(node).classes, &self.states[node]);
        std::array::from_fn(|slot| if classes[slot] == EMPTY { MISSING } else { states[slot] })
    }

    /// Takes `states` from the top of an inner branch to its foot.
    #[inline(always)]
    fn draw_ends<S: Simd>(
        &mut self,
        simd: S,
        (join, branch): (&Join, usize),
        batch: &mut Batch<S>,
        states: &mut Bytes,
        rng: &mut Stream,
    ) {
        let (tables, node) = (&self.pruner.tables, self.pruner.node(join.node));
        let (left, right) = (self.pruner.node(join.inputs[0]), self.pruner.node(join.inputs[1]));
        let (cells, quiet) = (batch.cells(states), tables.quiet(branch));
        for (slot, &cell) in cells.iter().enumerate().take(batch.sites) {
            let factor = node.scale(slot).factors[usize::from(batch.rates[slot]) % RATES];
            let foot = left.message(slot).at(cell) * right.message(slot).at(cell) * factor;
            (batch.totals[slot], batch.quiet[slot]) =
                (node.message(slot).at(cell), quiet.at(cell) * foot);
        }
        for slot in bits_in(batch.draw_busy(simd) & with_data(simd, node.classes)) {
            let step = batch.step(branch, slot, states);
            let rate = usize::from(step.rate) % RATES;
            let inputs =
                (left.message(slot).quads(simd, rate), right.message(slot).quads(simd, rate));
            let factor = node.scale(slot).factors[rate];
            let foot = each_quad!(q => inputs.0[q] * inputs.1[q] * factor);
            let (to, chance) = tables.draw_end(simd, step, foot, rng);
            self.paths.ask(tables, slot, step, to, chance);
            states[slot] = to;
        }
    }

    #[inline(always)]
    fn reach_tip<S: Simd>(&mut self, simd: S, tip: usize, batch: &mut Batch<S>) {
        let (tables, node, states) =
            (&self.pruner.tables, self.pruner.node(tip), &self.states[tip]);
        let (cells, quiet) = (batch.cells(states), tables.quiet(tip));
        for (slot, &cell) in cells.iter().enumerate().take(batch.sites) {
            (batch.totals[slot], batch.quiet[slot]) = (node.message(slot).at(cell), quiet.at(cell));
        }
        let same = u8x32::load_array_ref(simd, node.classes)
            .simd_eq(u8x32::load_array_ref(simd, states) + 1);
        let busy = batch.draw_busy(simd) | !same.to_bitmask() as u32;
        for slot in bits_in(busy & with_data(simd, node.classes)) {
            let (step, to) = (batch.step(tip, slot, states), node.classes[slot] - 1);
            self.paths.ask(tables, slot, step, to, batch.totals[slot]);
        }
    }
}

#[inline(always)]
fn with_data<S: Simd>(simd: S, classes: &Bytes) -> u32 {
    u8x32::load_array_ref(simd, classes).simd_gt(EMPTY).to_bitmask() as u32
}
