//! Draws the rates and histories of a block of sites, from the root down.
//!
//! Only a branch's last event shows, so the others are counted and their states summed out.

use super::block::{Block, Categories};
use super::{Branch, Poisson};
use crate::alignment::STATES;
use crate::cat::few::Few;
use crate::cat::history::{Summary, Tally};
use crate::cat::lanes::{RATES, Uniforms, draw_state, each_quad};
use crate::cat::process::states_in;
use crate::random::Stream;
use fearless_simd::{f32x4, f32x16, i32x16, mask32x16, prelude::*};
use rand::RngExt;

/// Past this mean a branch all but surely has an event, and counting them one by one is slow.
const MANY_EVENTS: f32 = 30.0;

pub struct Descent<'a, S: Simd> {
    simd: S,
    poisson: &'a Poisson<'a>,
    uniforms: Uniforms<S>,
    /// The state at each inner node.
    states: Vec<f32x16<S>>,
    /// For each branch, its events and its exposure, summed over the blocks so far.
    sums: Vec<[f32x16<S>; 2]>,
}

impl<'a, S: Simd> Descent<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, poisson: &'a Poisson<'a>, rng: &mut Stream) -> Self {
        let zero = f32x16::splat(simd, 0.0);
        Self {
            simd,
            poisson,
            uniforms: Uniforms::new(simd, rng),
            states: vec![zero; poisson.branches.len() + 1 - poisson.data.taxa()],
            sums: vec![[zero; 2]; poisson.branches.len()],
        }
    }

    /// `weights` are the block's likelihoods under each rate.
    #[inline(always)]
    pub fn draw(
        &mut self,
        block: &mut Block<S>,
        weights: [f32x16<S>; RATES],
        summaries: &mut [Summary],
        rng: &mut Stream,
    ) {
        let (simd, tree) = (self.simd, &self.poisson.data.tree);
        let (zero, taxa) = (f32x16::splat(simd, 0.0), tree.tips());
        let total = weights[0] + weights[1] + weights[2] + weights[3];
        let rate: i32x16<S> = self.draw_index(&[zero + 1.0; RATES], &weights, total).to_int();
        let categories = Categories::new(rate);
        block.prune(categories);
        let rates = categories.pick(&self.poisson.rates);

        let (mut arrivals, mut events) = ([zero; STATES + 1], zero);
        let arrivals = &mut arrivals[..block.profile.len()];
        let (root, (below, mean)) = (tree.root() - taxa, block.below(tree.root()));
        self.states[root] = self.draw_index(&block.profile, below, mean);
        let informed = mask32x16::from_bitmask(simd, block.informed[tree.root()].into());
        arrive(arrivals, self.states[root], informed);
        for (node, branch) in self.poisson.branches.iter().enumerate().rev() {
            let from = self.states[tree.parents()[node] - taxa];
            let (below, mean) = block.below(node);
            // The likelihood below if the state stays, and the state drawn if it does not.
            let (kept, to) = if let Some(&tip) = block.tips.get(node) {
                (tip.simd_eq(from).select(zero + 1.0, zero), tip)
            } else {
                (value_at(below, from), self.draw_index(&block.profile, below, mean))
            };
            let quiet = categories.pick(&branch.quiet) * kept;
            let either = categories.pick(&branch.busy).mul_add(mean, quiet);
            let informed = mask32x16::from_bitmask(simd, block.informed[node].into());
            let is_busy = informed & (self.uniforms.draw() * either).simd_ge(quiet);
            arrive(arrivals, to, is_busy);
            if node >= taxa {
                self.states[node - taxa] = is_busy.select(to, from);
            }
            let count = self.count_events(branch, categories, is_busy, rng);
            events += count;
            self.sums[node][0] += count;
            self.sums[node][1] += informed.select(rates, zero);
        }

        let few = Few::of(i32x16::from_fn(simd, |lane| block.sites[lane].0 as i32), &arrivals[1..]);
        for (lane, summary) in summaries.iter_mut().take(16).enumerate() {
            let (seen, label) = block.sites[lane];
            (summary.arrivals, summary.visited, summary.few) = ([0.0; STATES], seen, few[lane]);
            (summary.events, summary.rate) = (events[lane] as i32, rate[lane] as u8);
            for (residue, count) in states_in(seen).zip(&arrivals[1..]) {
                summary.arrivals[residue] = count[lane];
            }
            for _ in 0..arrivals[0][lane] as u32 {
                let profile = &self.poisson.components[label as usize].floored;
                let lacking: [f32; STATES] =
                    std::array::from_fn(|b| if seen >> b & 1 == 0 { profile[b] } else { 0.0 });
                let weights = each_quad!(q => f32x4::from_slice(simd, &lacking[4 * q..][..4]));
                let state = draw_state(simd, weights, rng);
                summary.arrive(state);
                summary.few = summary.few.and(state);
            }
        }
    }

    #[inline(always)]
    pub fn finish(self, tally: &mut Tally) {
        for (branch, [events, exposure]) in self.sums.into_iter().enumerate() {
            tally.branch_events[branch] = events.to_int::<i32x16<S>>().reduce_sum() as u32;
            tally.branch_exposures[branch] = exposure.reduce_sum().into();
        }
    }

    /// An index drawn in proportion to the products of `left` and `right`, which sum to `total`.
    #[inline(always)]
    fn draw_index(
        &mut self,
        left: &[f32x16<S>],
        right: &[f32x16<S>],
        total: f32x16<S>,
    ) -> f32x16<S> {
        let target = self.uniforms.draw() * total;
        let mut sum = f32x16::splat(self.simd, 0.0);
        let mut index = sum;
        for (left, right) in left[..left.len() - 1].iter().zip(right) {
            sum = left.mul_add(*right, sum);
            index = sum.simd_le(target).select(index + 1.0, index);
        }
        index
    }

    /// The number of events on a branch, given that there is one just where `is_busy`.
    #[inline(always)]
    fn count_events(
        &mut self,
        branch: &Branch,
        categories: Categories<S>,
        is_busy: mask32x16<S>,
        rng: &mut Stream,
    ) -> f32x16<S> {
        let mean = categories.pick(&branch.events);
        let mut left = self.uniforms.draw() * categories.pick(&branch.busy);
        let mut chance = categories.pick(&branch.quiet);
        let (mut counts, mut count) = (f32x16::splat(self.simd, 0.0), 0.0);
        let mut going = is_busy & mean.simd_lt(MANY_EVENTS);
        while going.any_true() {
            count += 1.0;
            counts = going.select(f32x16::splat(self.simd, count), counts);
            chance *= mean * (1.0 / count);
            left -= chance;
            going = going & left.simd_gt(0.0) & chance.simd_gt(1e-20);
        }
        if branch.events[RATES - 1] >= MANY_EVENTS {
            for lane in (0..16).filter(|&lane| is_busy.test(lane) && mean[lane] >= MANY_EVENTS) {
                let law = rand_distr::Poisson::new(mean[lane]).expect("the mean is positive");
                counts[lane] = rng.sample(law).max(1.0);
            }
        }
        counts
    }
}

#[inline(always)]
fn value_at<S: Simd>(values: &[f32x16<S>], index: f32x16<S>) -> f32x16<S> {
    let (mut found, mut left) = (values[0], index);
    for &value in &values[1..] {
        left -= 1.0;
        found = left.simd_eq(0.0).select(value, found);
    }
    found
}

#[inline(always)]
fn arrive<S: Simd>(arrivals: &mut [f32x16<S>], state: f32x16<S>, lanes: mask32x16<S>) {
    let zero = f32x16::splat(state.token(), 0.0);
    let mut left = lanes.select(state, zero - 1.0);
    for count in arrivals {
        // A choice between the old count and the new would be a masked store, which is slow on AMD.
        *count += left.simd_eq(0.0).select(zero + 1.0, zero);
        left -= 1.0;
    }
}
