//! Prunes sites from the tips up, then draws their rates and histories from the root down.
//!
//! A subtree with no data at a site gets no history there: it is summed out.

use super::data::Data;
use super::history::{Histories, Speeds, Summary};
use super::lanes::{Partial, RATES, dot, draw_state, each_quad, pick_rate, rescale, uniform};
use super::process::{MISSING, Setting, Step};
use super::tables::Tables;
use crate::alignment::STATES;
use crate::random::Stream;
use fearless_simd::{f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;
use std::f64::consts::LN_2;

/// Sites cross each branch this many at a time, while its table is in the fastest cache.
const BATCH: usize = 8;

/// One site at one inner node.
#[derive(Clone)]
struct Node {
    /// The likelihood of the data below, for each state here and at the top of the branch.
    foot: Partial,
    top: Partial,
}

/// One thread's scratch space.
#[derive(Default)]
pub struct Mapper {
    tables: Tables,
    profile: Partial,
    /// The events per unit of length in each state, under each rate. A missing state has none.
    speeds: [Speeds; RATES],
    tip_codes: Vec<u32>,
    nodes: Vec<Node>,
    has_data: Vec<bool>,
    /// The powers of two taken out of each site's likelihoods.
    exponents: [[i32; 16]; BATCH],
    /// The product over the batch, as a factor and a power of two.
    batch_likelihood: (f64, i32),
    states: Vec<u8>,
    tops: Vec<u8>,
    busy_tips: Vec<u32>,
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
        rng: &mut Stream,
    ) {
        self.prepare(simd, data, setting, sites);
        for (sites, summaries) in sites.chunks(BATCH).zip(summaries.chunks_mut(BATCH)) {
            self.prune(simd, data, sites);
            self.batch_likelihood = (1.0, 0);
            for (slot, (&site, summary)) in sites.iter().zip(summaries).enumerate() {
                let column = data.column(site as usize);
                self.descend(simd, data, (slot, column), (histories, summary), rng);
            }
            let (factor, exponent) = self.batch_likelihood;
            histories.tally.log_likelihood += factor.ln() + f64::from(exponent) * LN_2;
        }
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
        self.prepare(simd, data, setting, sites);
        let inner = data.children.len();
        for (sites, values) in sites.chunks(BATCH).zip(values.chunks_mut(BATCH)) {
            self.prune(simd, data, sites);
            for (slot, value) in values.iter_mut().enumerate() {
                let root = self.nodes[(slot + 1) * inner - 1].foot.load(simd);
                let (weights, exponent) =
                    rate_weights(dot(simd, &self.profile, &root), &self.exponents[slot]);
                let mean = weights.iter().sum::<f32>() / RATES as f32;
                *value = f64::from(mean).ln() + f64::from(exponent) * LN_2;
            }
        }
    }

    #[simd]
    fn prepare<S: Simd>(&mut self, simd: S, data: &Data, setting: &Setting, sites: &[u32]) {
        self.tip_codes.clear();
        self.tip_codes.resize(data.taxa(), 0);
        for &site in sites {
            for (seen, code) in self.tip_codes.iter_mut().zip(data.column(site as usize)) {
                *seen |= 1 << (code % 32);
            }
        }
        self.tables.prepare(simd, setting, &self.tip_codes);
        self.profile = Partial::repeat(simd, setting.profile);
        for (speeds, rate) in self.speeds.iter_mut().zip(setting.rates) {
            speeds[..STATES].copy_from_slice(&setting.exits.map(|exit| f64::from(exit * rate)));
        }
        let cells = BATCH * data.children.len();
        self.nodes.resize(cells, Node { foot: Partial::ONES, top: Partial::ONES });
        self.has_data.resize(cells, false);
        self.states.resize(data.children.len(), 0);
        self.tops.resize(data.padded_branches(), MISSING);
        self.busy_tips.resize(data.taxa() + 1, 0);
    }

    #[simd]
    fn prune<S: Simd>(&mut self, simd: S, data: &Data, sites: &[u32]) {
        let (taxa, inner) = (data.taxa(), data.children.len());
        self.exponents = [[0; 16]; BATCH];
        for (node, children) in data.children.iter().enumerate() {
            for (slot, &site) in sites.iter().enumerate() {
                let column = data.column(site as usize);
                let nodes = &mut self.nodes[slot * inner..][..inner];
                let has_data = &mut self.has_data[slot * inner..][..inner];
                let mut product = Partial::ONES.load(simd);
                let mut exponent = i32x16::load_array(simd, self.exponents[slot]);
                let mut any_data = false;
                for (index, &child) in children.iter().enumerate() {
                    let message = if child < taxa {
                        any_data |= column[child] != MISSING;
                        self.tables.tip(child, column[child])
                    } else {
                        any_data |= has_data[child - taxa];
                        &nodes[child - taxa].top
                    };
                    product = each_quad!(q => product[q] * message.vector(simd, q));
                    if index > 0 {
                        exponent += rescale(&mut product);
                    }
                }
                self.exponents[slot] = *exponent;
                has_data[node] = any_data;
                nodes[node].foot.store(product);
                if any_data && node + 1 < inner {
                    product = self.tables.cross(simd, taxa + node, &product);
                }
                nodes[node].top.store(product);
            }
        }
    }

    #[simd]
    fn descend<S: Simd>(
        &mut self,
        simd: S,
        data: &Data,
        (slot, column): (usize, &[u8]),
        (histories, summary): (&mut Histories, &mut Summary),
        stream: &mut Stream,
    ) {
        // A local copy of the generator stays in registers.
        let rng = &mut stream.clone();
        let (taxa, inner) = (data.taxa(), data.children.len());
        let (tables, parents) = (&self.tables, data.tree.parents());
        let nodes = &self.nodes[slot * inner..][..inner];
        let has_data = &self.has_data[slot * inner..][..inner];
        let (states, tops) = (&mut self.states[..inner], &mut self.tops[..]);

        let root = &nodes[inner - 1].foot;
        let likelihoods = dot(simd, &self.profile, &root.load(simd));
        let (weights, exponent) = rate_weights(likelihoods, &self.exponents[slot]);
        let (rate, total) = pick_rate(weights, rng);
        self.batch_likelihood.0 *= f64::from(total / RATES as f32);
        self.batch_likelihood.1 += exponent;
        let mut recorder = histories.record(summary, rate);
        let (profile, root) = (self.profile.quads(simd, 0), root.quads(simd, rate));
        let root_state = draw_state(simd, each_quad!(q => profile[q] * root[q]), rng);
        states[inner - 1] = root_state as u8;
        if has_data[inner - 1] {
            recorder.arrive(root_state);
        }

        for node in (0..inner - 1).rev() {
            let branch = taxa + node;
            let from = states[parents[branch] - taxa];
            states[node] = from;
            tops[branch] = if has_data[node] { from } else { MISSING };
            let step = Step { branch, rate, from: usize::from(from) };
            let Node { foot, top } = &nodes[node];
            let quiet = tables.quiet(step) * foot.get(step.from, rate);
            if has_data[node] & (uniform(rng) * top.get(step.from, rate) > quiet) {
                let to = tables.draw_end(simd, step, foot, rng);
                tables.draw_path(simd, step, to, &mut recorder, rng);
                states[node] = to as u8;
            }
        }

        // No tip depends on another, so the few with an event are listed first, without branching.
        let mut busy = 0;
        for (branch, &code) in column.iter().enumerate() {
            let from = states[parents[branch] - taxa];
            tops[branch] = if code == MISSING { MISSING } else { from };
            let step = Step { branch, rate, from: usize::from(from) };
            let total = tables.tip(branch, code).get(step.from, rate);
            let hidden = uniform(rng) * total > tables.quiet(step);
            self.busy_tips[busy] = branch as u32;
            busy += usize::from((code != MISSING) & ((code != from) | hidden));
        }
        for &tip in &self.busy_tips[..busy] {
            let branch = tip as usize;
            let step = Step { branch, rate, from: usize::from(tops[branch]) % STATES };
            tables.draw_path(simd, step, usize::from(column[branch]), &mut recorder, rng);
        }
        recorder.finish(tops, &self.speeds[rate]);
        *stream = rng.clone();
    }
}

/// The likelihood under each rate, as four factors and the power of two that they share.
#[inline(always)]
fn rate_weights<S: Simd>(likelihoods: f32x16<S>, exponents: &[i32; 16]) -> ([f32; RATES], i32) {
    let most = exponents[0].max(exponents[4]).max(exponents[8].max(exponents[12]));
    let biased = (i32x16::load_array_ref(likelihoods.token(), exponents) + (127 - most)).max(0);
    let weights = likelihoods * (biased << 23).bitcast::<f32x16<S>>();
    ([weights[0], weights[4], weights[8], weights[12]], most)
}
