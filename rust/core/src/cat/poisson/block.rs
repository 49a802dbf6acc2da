//! Prunes sixteen sites, one in each lane.
//!
//! A site's states are numbered for it alone: 0 for all the residues that it lacks, then its own.

use super::Poisson;
use crate::alignment::STATES;
use crate::cat::lanes::RATES;
use crate::cat::process::states_in;
use crate::simd::ln;
use fearless_simd::{f32x4, f32x16, i32x16, prelude::*, u8x64};
use std::f64::consts::LN_2;

/// The state of a tip with no residue.
const ABSENT: f32 = -1.0;

/// A rate category for each lane.
#[derive(Clone, Copy)]
pub struct Categories<S: Simd>(u8x64<S>);

impl<S: Simd> Categories<S> {
    #[inline(always)]
    pub fn new(categories: i32x16<S>) -> Self {
        Self((categories * 0x0404_0404 + 0x0302_0100).bitcast())
    }

    /// Each lane's own of the four `values`.
    #[inline(always)]
    pub fn pick(self, values: &[f32; RATES]) -> f32x16<S> {
        let values = f32x4::load_array_ref(self.0.token(), values);
        f32x16::block_splat(values).swizzle_dyn_within_blocks(self.0)
    }
}

pub struct Block<'a, S: Simd> {
    simd: S,
    poisson: &'a Poisson<'a>,
    /// Each lane's residues, as bits, and its component.
    pub sites: [(u32, u32); 16],
    /// One vector for each state.
    pub profile: Vec<f32x16<S>>,
    /// The state at each tip.
    pub tips: Vec<f32x16<S>>,
    /// For each of the tree's nodes, a bit for each lane with data below it.
    pub informed: Vec<u16>,
    /// For each node that the joins count, the likelihood below it for each state, and their mean
    /// by the profile.
    below: Vec<f32x16<S>>,
    means: Vec<f32x16<S>>,
}

impl<'a, S: Simd> Block<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, poisson: &'a Poisson<'a>) -> Self {
        let (data, zero) = (poisson.data, f32x16::splat(simd, 0.0));
        Self {
            simd,
            poisson,
            sites: [(0, 0); 16],
            profile: Vec::new(),
            tips: vec![zero; data.taxa()],
            informed: vec![0; data.tree.root() + 1],
            below: Vec::new(),
            means: vec![zero + 1.0; data.nodes()],
        }
    }

    /// Takes up to sixteen sites, each with its component. Lanes left over have no data.
    #[inline(always)]
    pub fn load(&mut self, sites: impl Iterator<Item = (u32, u32)>) {
        let (data, zero) = (self.poisson.data, f32x16::splat(self.simd, 0.0));
        self.profile.clear();
        self.profile.push(zero + 1.0);
        self.tips.fill(zero + ABSENT);
        let mut codes = [ABSENT; (STATES + 1).next_power_of_two()];
        for (lane, (site, label)) in sites.take(16).enumerate() {
            let (seen, component) =
                (data.residues(site as usize), &self.poisson.components[label as usize]);
            self.sites[lane] = (seen, label);
            self.profile.resize(self.profile.len().max(1 + seen.count_ones() as usize), zero);
            let mut lacking = 1.0;
            for (state, residue) in (1..).zip(states_in(seen)) {
                codes[residue] = state as f32;
                self.profile[state][lane] = component.floored[residue];
                lacking -= component.profile[residue];
            }
            self.profile[0][lane] = (lacking as f32).max(0.0);
            for (tip, &code) in self.tips.iter_mut().zip(data.column(site as usize)) {
                tip[lane] = codes[usize::from(code) % codes.len()];
            }
        }
        self.below.resize(self.below.len().max(self.profile.len() * self.means.len()), zero);
        self.fill_tips();
        self.informed.fill(0);
        for (node, &parent) in data.tree.parents().iter().enumerate() {
            if let Some(tip) = self.tips.get(node) {
                self.informed[node] = tip.simd_gt(0.0).to_bitmask() as u16;
            }
            self.informed[parent] |= self.informed[node];
        }
    }

    #[inline(always)]
    fn fill_tips(&mut self) {
        let (zero, one) = (f32x16::splat(self.simd, 0.0), f32x16::splat(self.simd, 1.0));
        let mut nodes = self.below.chunks_exact_mut(self.profile.len());
        for ((tip, mean), below) in self.tips.iter().zip(&mut self.means).zip(&mut nodes) {
            let absent = tip.simd_gt(0.0).select(zero, one);
            let (mut state, mut chance) = (zero, one);
            for (value, &frequency) in below.iter_mut().zip(&self.profile) {
                *value = tip.simd_eq(state).select(one, absent);
                chance = tip.simd_eq(state).select(frequency, chance);
                state += one;
            }
            *mean = chance;
        }
        nodes.next().expect("the node with no data follows the tips").fill(one);
    }

    /// The likelihoods below one of the tree's nodes, and their mean.
    #[inline(always)]
    pub fn below(&self, node: usize) -> (&[f32x16<S>], f32x16<S>) {
        let (place, states) = (self.poisson.data.places[node], self.profile.len());
        (&self.below[place * states..][..states], self.means[place])
    }

    /// The likelihoods under each rate, up to a factor, and the logarithm of their mean.
    #[inline(always)]
    pub fn weigh_rates(&mut self) -> ([f32x16<S>; RATES], [f64; 16]) {
        let zero = i32x16::splat(self.simd, 0);
        let (mut weights, mut exponents) = ([f32x16::splat(self.simd, 0.0); RATES], [zero; RATES]);
        for rate in 0..RATES {
            let mut exponent = self.prune(Categories::new(zero + rate as i32));
            let mean = self.means[self.means.len() - 1];
            weights[rate] = mean * take_exponent(mean, &mut exponent);
            exponents[rate] = mean.simd_gt(0.0).select(exponent, zero + i32::MIN / 2);
        }
        let most = exponents[0].max(exponents[1]).max(exponents[2].max(exponents[3]));
        for (weight, exponent) in weights.iter_mut().zip(exponents) {
            *weight *= ((exponent - most + 127).max(0) << 23).bitcast::<f32x16<S>>();
        }
        let mean = (weights[0] + weights[1] + weights[2] + weights[3]) * (1.0 / RATES as f32);
        let none = f32x16::splat(self.simd, f32::NEG_INFINITY);
        let rests = *mean.simd_gt(0.0).select(ln(mean), none);
        let mut logs = [0.0; 16];
        for ((log, rest), twos) in logs.iter_mut().zip(rests).zip(*most) {
            *log = f64::from(rest) + f64::from(twos) * LN_2;
        }
        (weights, logs)
    }

    /// Fills in each inner node, and returns the powers of two taken out.
    #[inline(always)]
    pub fn prune(&mut self, categories: Categories<S>) -> i32x16<S> {
        let (data, states) = (self.poisson.data, self.profile.len());
        let (zero, mut exponent) = (f32x16::splat(self.simd, 0.0), i32x16::splat(self.simd, 0));
        for (join, branches) in data.joins.iter().zip(&self.poisson.inputs) {
            let (mut kept, mut redrawn) = ([zero; 2], [zero; 2]);
            for side in 0..2 {
                let mean = self.means[join.inputs[side]];
                kept[side] = categories.pick(&branches[side].quiet);
                redrawn[side] = categories.pick(&branches[side].busy);
                if join.inputs[side] > data.taxa() {
                    let factor = take_exponent(mean, &mut exponent);
                    kept[side] *= factor;
                    redrawn[side] *= mean * factor;
                } else {
                    redrawn[side] *= mean;
                }
            }
            let (done, own) = self.below.split_at_mut(join.node * states);
            let inputs =
                done[join.inputs[0] * states..].iter().zip(&done[join.inputs[1] * states..]);
            let mut mean = zero;
            for ((value, frequency), (left, right)) in own.iter_mut().zip(&self.profile).zip(inputs)
            {
                let product =
                    left.mul_add(kept[0], redrawn[0]) * right.mul_add(kept[1], redrawn[1]);
                (*value, mean) = (product, frequency.mul_add(product, mean));
            }
            self.means[join.node] = mean;
        }
        exponent
    }
}

/// Adds the power of two in `value` to `exponent`, and returns the factor that takes it out.
#[inline(always)]
fn take_exponent<S: Simd>(value: f32x16<S>, exponent: &mut i32x16<S>) -> f32x16<S> {
    let biased = value.bitcast::<i32x16<S>>() >> 23;
    *exponent += biased - 127;
    ((i32x16::splat(value.token(), 254) - biased) << 23).bitcast()
}
