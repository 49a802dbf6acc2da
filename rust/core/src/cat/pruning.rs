//! Felsenstein's pruning for a batch of sites that share a component.
//!
//! Such sites are alike, so many have the same residues in a subtree. They form one *class* at its
//! node, and are pruned once.

use super::data::{Data, Join};
use super::lanes::{Partial, RATES, dot, each_quad, rescale};
use super::process::{MISSING, Setting, bits_in};
use super::tables::Tables;
use crate::alignment::STATES;
use fearless_simd::{prelude::*, u8x32};
use fearless_simd_macros::simd;
use std::ops::Range;

/// Sites cross each branch this many at a time, while its table is in the fastest cache.
pub const BATCH: usize = 32;
/// A byte for each site of a batch.
pub type Bytes = [u8; BATCH];

/// The class with no data, whose message is all ones. At a tip, residue r is class r + 1.
pub const EMPTY: u8 = 0;

/// How a message was kept from underflowing, under each rate.
#[derive(Clone, Copy)]
pub struct Scale {
    /// By which the product of the node's two inputs was multiplied.
    pub factors: [f32; RATES],
    /// The powers of two taken out in the whole subtree.
    exponents: [i32; RATES],
}

/// One node's messages: for each class, the likelihood of its data from the top of the branch.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub classes: &'a Bytes,
    messages: &'a [Partial],
    scales: &'a [Scale],
}

impl Node<'_> {
    #[inline(always)]
    pub fn message(&self, slot: usize) -> &Partial {
        &self.messages[usize::from(self.classes[slot])]
    }

    #[inline(always)]
    pub fn scale(&self, slot: usize) -> &Scale {
        &self.scales[usize::from(self.classes[slot])]
    }
}

#[derive(Default)]
pub struct Pruner {
    pub tables: Tables,
    taxa: usize,
    residues_at_tips: Vec<u32>,
    /// The first batch has each table summed just as it needs it, and so finds it in cache.
    has_columns: bool,
    classes: Vec<Bytes>,
    messages: Vec<Partial>,
    scales: Vec<Scale>,
}

impl Pruner {
    /// Where a node's messages lie.
    #[inline(always)]
    fn place(&self, node: usize) -> Range<usize> {
        let start =
            |node: usize| node * (STATES + 1) + node.saturating_sub(self.taxa) * (BATCH - STATES);
        start(node)..start(node + 1)
    }

    #[inline(always)]
    pub fn node(&self, node: usize) -> Node<'_> {
        let place = self.place(node);
        let (messages, scales) = (&self.messages[place.clone()], &self.scales[place]);
        Node { classes: &self.classes[node], messages, scales }
    }

    /// Gets ready for batches of these `sites`.
    #[simd]
    pub fn prepare<S: Simd>(&mut self, simd: S, data: &Data, setting: &Setting, sites: &[u32]) {
        self.taxa = data.taxa();
        let cells = self.place(data.nodes()).start;
        self.classes.resize(data.nodes(), [EMPTY; BATCH]);
        self.messages.resize(cells, Partial::ONES);
        self.scales.resize(cells, Scale { factors: [1.0; RATES], exponents: [0; RATES] });
        self.residues_at_tips.clear();
        self.residues_at_tips.resize(self.taxa, 0);
        for (index, &site) in sites.iter().enumerate() {
            data.look_ahead(sites, index);
            for (seen, code) in self.residues_at_tips.iter_mut().zip(data.column(site as usize)) {
                *seen |= 1 << (code % 32);
            }
        }
        self.tables.prepare(simd, setting, self.taxa);
        self.has_columns = false;
    }

    #[simd]
    pub fn prune<S: Simd>(&mut self, simd: S, data: &Data, batch: &[u32]) {
        self.classes[..self.taxa].fill([MISSING; BATCH]);
        for (slot, &site) in batch.iter().take(BATCH).enumerate() {
            for (classes, &code) in self.classes.iter_mut().zip(data.column(site as usize)) {
                classes[slot] = code;
            }
        }
        for class in self.classes[..self.taxa].as_flattened_mut() {
            *class = if *class == MISSING { EMPTY } else { *class + 1 };
        }
        for join in &data.joins {
            if !self.has_columns {
                self.sum_columns(simd, join);
            }
            self.join(simd, join, batch.len());
        }
        self.has_columns = true;
    }

    #[simd]
    fn sum_columns<S: Simd>(&mut self, simd: S, join: &Join) {
        for tip in join.inputs.into_iter().filter(|&input| input < self.taxa) {
            let (place, residues) = (self.place(tip), self.residues_at_tips[tip]);
            self.tables.sum_columns(simd, tip, residues, &mut self.messages[place][1..]);
        }
        if let Some(branch) = join.branch {
            self.tables.sum_inner_columns(simd, branch);
        }
    }

    /// Each step has its own loop over the classes, so that their waits for memory overlap.
    #[inline(always)]
    fn join<S: Simd>(&mut self, simd: S, join: &Join, sites: usize) {
        let [left, right] = join.inputs;
        let starts = join.inputs.map(|input| self.place(input).start);
        let first = self.place(join.node).start + 1;
        let (classes, leaders) = classify(simd, &self.classes[left], &self.classes[right], sites);
        self.classes[join.node] = classes;
        let count = leaders.count_ones() as usize;
        for (own, slot) in (first..).zip(bits_in(leaders)) {
            let (left, right) = (self.classes[left][slot], self.classes[right][slot]);
            let (left, right) = (starts[0] + usize::from(left), starts[1] + usize::from(right));
            let inputs = (&self.messages[left], &self.messages[right]);
            let mut product = each_quad!(q => inputs.0.vector(simd, q) * inputs.1.vector(simd, q));
            let factors = rescale(&mut product);
            let below = (self.scales[left].exponents, self.scales[right].exponents);
            let taken = |rate: usize| 127 - (factors[rate].to_bits() >> 23) as i32;
            let exponents = std::array::from_fn(|rate| below.0[rate] + below.1[rate] + taken(rate));
            self.messages[own].store(product);
            self.scales[own] = Scale { factors, exponents };
        }
        if let Some(branch) = join.branch {
            for message in &mut self.messages[first..first + count] {
                message.store(self.tables.cross(simd, branch, message));
            }
        }
    }

    #[inline(always)]
    pub fn root(&self) -> Node<'_> {
        self.node(self.classes.len() - 1)
    }

    /// A site's likelihood under each rate, as four factors and the power of two that they share.
    #[inline(always)]
    pub fn likelihoods<S: Simd>(&self, simd: S, slot: usize) -> ([f32; RATES], i32) {
        let root = self.root();
        let sums = dot(simd, &self.tables.profile, &root.message(slot).load(simd));
        let exponents = root.scale(slot).exponents;
        let most = exponents.into_iter().fold(i32::MIN, i32::max);
        let power =
            |rate: usize| f32::from_bits(((exponents[rate] + 127 - most).max(0) << 23) as u32);
        (std::array::from_fn(|rate| sums[4 * rate] * power(rate)), most)
    }
}

/// The classes of the first so many `sites`, given theirs at a node's two inputs, and a bit for the
/// first site of each class.
#[inline(always)]
fn classify<S: Simd>(simd: S, left: &Bytes, right: &Bytes, sites: usize) -> (Bytes, u32) {
    let (lefts, rights) = (u8x32::load_array_ref(simd, left), u8x32::load_array_ref(simd, right));
    let has_data = (lefts | rights).simd_gt(EMPTY);
    let (mut classes, mut leaders) = ([EMPTY; BATCH], 0);
    for slot in 0..sites.min(BATCH) {
        let alike = (lefts.simd_eq(left[slot]) & rights.simd_eq(right[slot])).to_bitmask() as u32;
        let through_leader = alike ^ alike.wrapping_sub(1);
        leaders |= alike & through_leader & has_data.to_bitmask() as u32;
        classes[slot] = (leaders & through_leader).count_ones() as u8;
    }
    (*has_data.select(u8x32::load_array(simd, classes), u8x32::splat(simd, EMPTY)), leaders)
}
