//! One column's most parsimonious history on a fixed tree, which may have multifurcations.

use crate::alignment::{Alignment, STATES};
use crate::tree::Tree;
use rayon::prelude::*;

const ANY: u32 = (1 << STATES) - 1;

/// What a history says about a profile.
#[derive(Default)]
pub struct Sketch {
    /// How often each state is entered, the root included.
    pub arrivals: [f32; STATES],
    /// The length spent in each state, on branches with data below them.
    pub times: [f32; STATES],
}

#[derive(Clone)]
pub struct Parsimony<'a> {
    tree: &'a Tree,
    children: Vec<Vec<usize>>,
    /// Each node's best states, one bit each, and none where there is no residue below it.
    sets: Vec<u32>,
}

impl<'a> Parsimony<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self { tree, children: tree.children(), sets: vec![0; tree.root() + 1] }
    }

    /// The fewest changes that explain a column (Hartigan 1973). An ambiguous residue is missing.
    fn steps(&mut self, column: &[u8]) -> u32 {
        for (set, &code) in self.sets.iter_mut().zip(column) {
            *set = 1 << code & ANY;
        }
        let mut steps = 0;
        for (node, children) in (column.len()..).zip(&self.children) {
            let (set, changes) = if let [left, right] = children[..] {
                let (left, right) = (self.sets[left], self.sets[right]);
                let shared = left & right;
                let differ = (shared == 0) & (left != 0) & (right != 0);
                (if shared == 0 { left | right } else { shared }, u32::from(differ))
            } else {
                majority(children.iter().map(|&child| self.sets[child]))
            };
            self.sets[node] = set;
            steps += changes;
        }
        steps
    }

    /// How many distinct residues the last column had.
    fn residues(&self) -> u32 {
        self.sets[..self.tree.tips()].iter().fold(0, |seen, set| seen | set).count_ones()
    }

    /// One of the column's shortest histories, with each change halfway along its branch.
    pub fn sketch(&mut self, column: &[u8], lengths: &[f32]) -> Sketch {
        self.steps(column);
        let (mut sketch, root) = (Sketch::default(), self.tree.root());
        let first = |set: u32| set.trailing_zeros() as usize % STATES;
        if self.sets[root] != 0 {
            sketch.arrivals[first(self.sets[root])] = 1.0;
        }
        for (node, &parent) in self.tree.parents().iter().enumerate().rev() {
            if self.sets[node] != 0 {
                let from = first(self.sets[parent]);
                let to =
                    if self.sets[node] >> from & 1 == 1 { from } else { first(self.sets[node]) };
                self.sets[node] = 1 << to;
                sketch.arrivals[to] += f32::from(from != to);
                sketch.times[from] += lengths[node] / 2.0;
                sketch.times[to] += lengths[node] / 2.0;
            }
        }
        sketch
    }
}

/// The columns that have a residue, and the sums of their distinct residues and fewest changes.
pub fn totals(alignment: &Alignment, tree: &Tree) -> [u64; 3] {
    let count = |parsimony: &mut Parsimony, site| {
        let steps = parsimony.steps(alignment.column(site));
        let residues = parsimony.residues();
        [residues.min(1), residues, steps].map(u64::from)
    };
    let sites = (0..alignment.sites()).into_par_iter().with_min_len(512);
    sites
        .map_init(|| Parsimony::new(tree), count)
        .reduce(|| [0; 3], |a, b| std::array::from_fn(|index| a[index] + b[index]))
}

/// The states that are in the most of the sets, and how many sets with data lack each of them.
fn majority(sets: impl Iterator<Item = u32>) -> (u32, u32) {
    let (mut votes, mut with_data, mut most, mut best) = ([0; STATES], 0, 0, 0);
    for mut set in sets {
        with_data += u32::from(set != 0);
        while set != 0 {
            let state = set.trailing_zeros() as usize;
            set &= set - 1;
            votes[state] += 1;
            if votes[state] > most {
                (most, best) = (votes[state], 0);
            }
            best |= u32::from(votes[state] == most) << state;
        }
    }
    (best, with_data - most)
}
