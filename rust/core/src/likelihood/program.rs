//! What a pass computes, as a flat list of operations that each block of sites runs through.
//!
//! A gradient, a batch of rearrangements and a scan of regraft points are all such programs.

use crate::topology::Topology;
use std::ops::Range;

/// The partials of a tree with more branches than this leave the cache, and those of a cluster fit.
const LARGE: usize = 1200;
const CLUSTER: usize = 24;

/// A vector of conditional likelihoods. Values `0..taxa` are the tips.
pub type Value = usize;

#[derive(Clone, Copy)]
pub enum Operation {
    /// Carries a value along a branch.
    Cross { branch: usize, from: Value, to: Value },
    /// Multiplies two values that meet at a node, and rescales the product.
    Join { left: Value, right: Value, to: Value },
    /// Closes a tree: the two values meet, and hold all of its tips between them.
    Score { target: usize, left: Value, right: Value },
    /// Differentiates the last score in a branch. `message` is `source` after crossing it, and
    /// `outer` is the rest of the tree.
    Slope { branch: usize, source: Value, message: Value, outer: Value },
}

#[derive(Clone, Copy)]
pub struct Branch {
    pub length: f64,
    /// Whether a tip's slope is taken in it.
    pub tip_slope: bool,
}

/// A tree whose likelihood the program gives. All but the first are measured from the first.
pub struct Target {
    /// The branches in which it is differentiated.
    pub branches: Range<usize>,
    /// The branches that meet at each node, counted from the first of `branches`.
    pub junctions: Vec<[usize; 3]>,
}

pub struct Program {
    taxa: usize,
    values: usize,
    pub operations: Vec<Operation>,
    pub branches: Vec<Branch>,
    pub targets: Vec<Target>,
}

/// A tree within a program. Its values are computed when they are first asked for.
pub struct Frame<'a> {
    pub tree: &'a Topology,
    first_branch: usize,
    partials: Vec<Option<Value>>,
    messages: Vec<Option<Value>>,
}

impl Program {
    pub fn new(taxa: usize) -> Self {
        let (operations, branches, targets) = (Vec::new(), Vec::new(), Vec::new());
        Self { taxa, values: taxa, operations, branches, targets }
    }

    pub fn branch(&mut self, length: f64) -> usize {
        self.branches.push(Branch { length, tip_slope: false });
        self.branches.len() - 1
    }

    pub fn cross(&mut self, branch: usize, from: Value) -> Value {
        self.operations.push(Operation::Cross { branch, from, to: self.values });
        self.values += 1;
        self.values - 1
    }

    pub fn join(&mut self, left: Value, right: Value) -> Value {
        self.operations.push(Operation::Join { left, right, to: self.values });
        self.values += 1;
        self.values - 1
    }

    /// Adds a target, and gives its number.
    pub fn score(&mut self, left: Value, right: Value) -> usize {
        let target = self.targets.len();
        self.operations.push(Operation::Score { target, left, right });
        self.targets.push(Target { branches: 0..0, junctions: Vec::new() });
        target
    }

    /// Adds a tree whose tips stand for `sources`: the alignment's rows, or subtrees of another.
    pub fn frame<'a>(&mut self, tree: &'a Topology, sources: impl Fn(usize) -> Value) -> Frame<'a> {
        let first_branch = self.branches.len();
        self.branches
            .extend(tree.lengths.iter().map(|&length| Branch { length, tip_slope: false }));
        let arcs = 0..2 * tree.branches();
        let partials = arcs.map(|arc| tree.is_tip(arc).then(|| sources(tree.tail(arc)))).collect();
        Frame { tree, first_branch, partials, messages: vec![None; 2 * tree.branches()] }
    }

    /// Gives each value a slot that no other needs meanwhile, so that a block stays in the cache.
    /// Returns the number of slots. Unless `keeps_sources`, a slope's source only tells a tip.
    pub fn assign_slots(&mut self, keeps_sources: bool) -> usize {
        let mut slot_of: Vec<Option<usize>> = (0..self.taxa).map(Some).collect();
        slot_of.resize(self.values, None);
        let (mut free, mut slots) = (Vec::new(), self.taxa);
        // Backwards, a value comes to life at its last use and ends where it is made.
        for operation in self.operations.iter_mut().rev() {
            let (used, made) = match operation {
                Operation::Cross { from, to, .. } => ([Some(from), None, None], Some(to)),
                Operation::Join { left, right, to } => ([Some(left), Some(right), None], Some(to)),
                Operation::Score { left, right, .. } => ([Some(left), Some(right), None], None),
                Operation::Slope { source, message, outer, .. } => {
                    if !keeps_sources && *source >= self.taxa {
                        *source = *message;
                    }
                    ([Some(source), Some(message), Some(outer)], None)
                }
            };
            let mut assign = |value: &mut Value| {
                *value = *slot_of[*value].get_or_insert_with(|| {
                    free.pop().unwrap_or_else(|| {
                        slots += 1;
                        slots - 1
                    })
                });
                *value
            };
            let ended = made.map(&mut assign);
            for value in used.into_iter().flatten() {
                assign(value);
            }
            free.extend(ended);
        }
        slots
    }
}

impl Frame<'_> {
    pub fn branch(&self, arc: usize) -> usize {
        self.first_branch + arc / 2
    }

    /// The subtree behind `arc`, at the arc's tail.
    pub fn partial(&mut self, program: &mut Program, arc: usize) -> Value {
        let mut stack = Vec::new();
        let mut next = arc;
        loop {
            if let Some(value) = self.partials[next] {
                let Some(waiting) = stack.pop() else { return value };
                self.message(program, next);
                next = waiting;
            }
            let children = self.tree.children(next).expect("a tip has its partial");
            if let [Some(left), Some(right)] = children.map(|child| self.messages[child]) {
                self.partials[next] = Some(program.join(left, right));
            } else {
                // An inner child goes first, so that no tip's message waits long in its slot.
                let missing = children.into_iter().filter(|&child| self.messages[child].is_none());
                stack.push(next);
                next =
                    missing.min_by_key(|&child| self.tree.is_tip(child)).expect("one is missing");
            }
        }
    }

    /// The subtree behind `arc`, at the arc's head.
    pub fn message(&mut self, program: &mut Program, arc: usize) -> Value {
        self.messages[arc].unwrap_or_else(|| {
            let from = self.partials[arc].unwrap_or_else(|| self.partial(program, arc));
            let message = program.cross(self.branch(arc), from);
            *self.messages[arc].insert(message)
        })
    }

    /// Keeps only the messages that join clusters of branches. The rest are computed again when they
    /// are next needed, which is quicker than fetching them from beyond the cache.
    fn forget_most(&mut self, inward: &[usize]) {
        let mut sizes = vec![1; self.tree.branches()];
        for &arc in inward[1..].iter().rev() {
            if let Some(children) = self.tree.children(arc) {
                sizes[arc / 2] += children.iter().map(|child| sizes[child / 2]).sum::<usize>();
                self.partials[arc] = None;
            }
            if sizes[arc / 2] < CLUSTER {
                self.messages[arc] = None;
            } else {
                sizes[arc / 2] = 0;
            }
        }
    }

    /// Makes the tree a target, with or without its slopes in all branches.
    pub fn score(&mut self, program: &mut Program, slopes: bool) -> usize {
        let arcs = self.tree.inward_arcs();
        let (rest, first) = (self.partial(program, arcs[0] ^ 1), self.message(program, arcs[0]));
        let target = program.score(first, rest);
        if self.tree.branches() > LARGE {
            self.forget_most(&arcs);
        }
        if slopes {
            for arc in arcs {
                let (source, message) = (self.partial(program, arc), self.message(program, arc));
                let (branch, outer) = (self.branch(arc), self.partial(program, arc ^ 1));
                program.branches[branch].tip_slope = source < program.taxa;
                program.operations.push(Operation::Slope { branch, source, message, outer });
            }
            let junctions = self.tree.junctions().iter().map(|arcs| arcs.map(|arc| arc / 2));
            program.targets[target] = Target {
                branches: self.first_branch..self.first_branch + self.tree.branches(),
                junctions: junctions.collect(),
            };
        }
        target
    }
}
