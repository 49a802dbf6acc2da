//! Starting trees by Fitch parsimony: stepwise addition in a random order, then SPR.

use super::splits::Constraint;
use crate::alignment::{STATES, allowed_states};
use crate::error::Result;
use crate::likelihood::{GROUP, Likelihood};
use crate::random::Stream;
use crate::simd::level;
use crate::topology::Topology;
use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use rand::seq::SliceRandom;

const WORDS: usize = 8;
const CHUNK: usize = 64 * WORDS;
const RADIUS: usize = 8;

/// For each state, a bit for each of `CHUNK` sites.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Sets([[u64; WORDS]; STATES]);

const ANYTHING: Sets = Sets([[u64::MAX; WORDS]; STATES]);

pub struct Parsimony<'a> {
    likelihood: &'a Likelihood,
    sites: usize,
    chunks: usize,
    /// `chunks` sets for each tip, and then for each arc.
    tips: Vec<Sets>,
    arcs: Vec<Sets>,
}

impl<'a> Parsimony<'a> {
    /// Takes a sample of a long alignment's sites, which is enough for a start.
    pub fn new(likelihood: &'a Likelihood, random: &mut Stream) -> Self {
        let (patterns, taxa) = (&likelihood.patterns, likelihood.taxa());
        let sites = likelihood.sites().min(CHUNK * (4096 / taxa).clamp(2, 8));
        let chunks = sites.div_ceil(CHUNK);
        let mut tips = vec![ANYTHING; taxa * chunks];
        let sample = rand::seq::index::sample(random, likelihood.sites(), sites);
        for (bit, site) in sample.into_iter().enumerate() {
            let pattern = patterns.pattern_of_site[site];
            for (taxon, row) in patterns.codes(pattern / GROUP).iter().enumerate() {
                let barred = !allowed_states(row[pattern % GROUP]);
                for (state, words) in tips[taxon * chunks + bit / CHUNK].0.iter_mut().enumerate() {
                    words[bit % CHUNK / 64] ^= u64::from(barred >> state & 1) << (bit % 64);
                }
            }
        }
        Self { likelihood, sites, chunks, tips, arcs: vec![ANYTHING; 4 * taxa * chunks] }
    }

    /// A tree that honours the constraint. Its lengths mean nothing.
    pub fn build(&mut self, constraint: &Constraint, random: &mut Stream) -> Result<Topology> {
        let mut tree = dispatch!(level(), simd => self.add_taxa(simd, constraint, random))?;
        while dispatch!(level(), simd => self.rearrange(simd, &mut tree, constraint, random))? {}
        Ok(tree)
    }

    /// Rough lengths, from the changes that each branch cannot do without.
    pub fn lengths(&mut self, tree: &Topology) -> Vec<f64> {
        dispatch!(level(), simd => self.update(simd, tree));
        let length = |branch: usize| {
            let ends = self.of(2 * branch).iter().zip(self.of(2 * branch + 1));
            let changes: u32 = ends.map(|(near, far)| count_disjoint(near, far)).sum();
            let share = (f64::from(changes) + 0.5) / self.sites as f64;
            (1.5 * share * (1.0 + 2.0 * share)).min(1.0)
        };
        (0..tree.branches()).map(length).collect()
    }

    fn of(&self, arc: usize) -> &[Sets] {
        &self.arcs[arc * self.chunks..][..self.chunks]
    }

    #[simd]
    fn update<S: Simd>(&mut self, _: S, tree: &Topology) {
        let (inward, chunks) = (tree.inward_arcs(), self.chunks);
        for arc in inward.iter().rev().copied().chain(inward.iter().map(|arc| arc ^ 1)) {
            for chunk in 0..chunks {
                let at = |arc: usize| arc * chunks + chunk;
                self.arcs[at(arc)] = match tree.children(arc) {
                    Some([left, right]) => merge(&self.arcs[at(left)], &self.arcs[at(right)]),
                    None => self.tips[at(tree.tail(arc))],
                };
            }
        }
    }

    #[simd]
    fn add_taxa<S: Simd>(
        &mut self,
        simd: S,
        constraint: &Constraint,
        random: &mut Stream,
    ) -> Result<Topology> {
        let taxa = self.likelihood.taxa();
        let mut order: Vec<usize> = (0..taxa).collect();
        order.shuffle(random);
        let sapling = || Topology::sapling(taxa, [order[0], order[1]]);
        let mut tree = constraint.backbone.clone().unwrap_or_else(sapling);
        let mut placed = vec![false; 2 * taxa];
        (0..2 * tree.branches()).for_each(|arc| placed[tree.tail(arc)] = true);
        for tip in order.into_iter().filter(|&tip| !placed[tip]) {
            self.likelihood.check_interruption()?;
            self.update(simd, &tree);
            let sets = &self.tips[tip * self.chunks..][..self.chunks];
            let cost = |&branch: &usize| {
                graft_cost(simd, self.of(2 * branch), self.of(2 * branch + 1), sets)
            };
            let best = (0..tree.branches()).min_by_key(cost).expect("a tree has a branch");
            tree.sprout(tip, 2 * best);
        }
        Ok(tree)
    }

    /// Moves each subtree to its best place nearby, and says whether any moved.
    #[simd]
    fn rearrange<S: Simd>(
        &mut self,
        simd: S,
        tree: &mut Topology,
        constraint: &Constraint,
        random: &mut Stream,
    ) -> Result<bool> {
        let mut order: Vec<usize> = (0..2 * tree.branches()).collect();
        order.shuffle(random);
        let (chunks, mut moved) = (self.chunks, false);
        // At each depth of the path, the pruned tree behind it.
        let mut behind = vec![ANYTHING; (RADIUS + 1) * chunks];
        let mut guard = constraint.guard(tree);
        self.update(simd, tree);
        for pruned in order {
            self.likelihood.check_interruption()?;
            let Some(ends) = tree.children(pruned ^ 1) else { continue };
            let mut least = graft_cost(simd, self.of(ends[0]), self.of(ends[1]), self.of(pruned));
            let (mut best, mut path) = (Vec::new(), Vec::new());
            let mut stack = ends.map(|arc| (0, arc)).to_vec();
            while let Some((depth, arc)) = stack.pop() {
                path.truncate(depth);
                path.push(arc);
                if depth == 0 {
                    behind[..chunks].copy_from_slice(self.of(ends[0] ^ ends[1] ^ arc));
                } else {
                    let side = self.of(tree.sibling(path[depth - 1], arc));
                    for chunk in 0..chunks {
                        let at = depth * chunks + chunk;
                        behind[at] = merge(&behind[at - chunks], &side[chunk]);
                    }
                    let near = &behind[depth * chunks..][..chunks];
                    let cost = graft_cost(simd, near, self.of(arc), self.of(pruned));
                    if cost < least && guard.permits(pruned, &path) {
                        least = cost;
                        best.clone_from(&path);
                    }
                }
                if let Some(children) = tree.children(arc).filter(|_| depth < RADIUS) {
                    stack.extend(children.map(|child| (depth + 1, child)));
                }
            }
            if !best.is_empty() {
                tree.regraft(pruned, &best);
                guard = constraint.guard(tree);
                self.update(simd, tree);
                moved = true;
            }
        }
        Ok(moved)
    }
}

/// The sites at which the two share a state.
#[inline(always)]
fn overlap(left: &Sets, right: &Sets) -> [u64; WORDS] {
    let mut shared = [0; WORDS];
    for state in 0..STATES {
        for word in 0..WORDS {
            shared[word] |= left.0[state][word] & right.0[state][word];
        }
    }
    shared
}

#[inline(always)]
fn count_disjoint(left: &Sets, right: &Sets) -> u32 {
    overlap(left, right).iter().map(|word| word.count_zeros()).sum()
}

#[inline(always)]
fn merge(left: &Sets, right: &Sets) -> Sets {
    let (shared, mut merged) = (overlap(left, right), *left);
    for state in 0..STATES {
        for word in 0..WORDS {
            let (left, right) = (left.0[state][word], right.0[state][word]);
            merged.0[state][word] = left & right | (left | right) & !shared[word];
        }
    }
    merged
}

/// The changes that `graft` adds in the branch between `near` and `far`.
#[simd]
fn graft_cost<S: Simd>(_: S, near: &[Sets], far: &[Sets], graft: &[Sets]) -> u32 {
    let mut cost = 0;
    for ((near, far), graft) in near.iter().zip(far).zip(graft) {
        cost += count_disjoint(&merge(near, far), graft);
    }
    cost
}
