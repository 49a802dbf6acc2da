//! Splits as 64-bit keys, and the constraint that a search must honour.

use crate::error::{Result, require};
use crate::random::stream;
use crate::topology::Topology;
use crate::tree::Tree;
use rand::Rng as _;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// A random key for each taxon. A set of taxa has the XOR of its members' keys.
pub fn taxon_keys(taxa: usize) -> Vec<u64> {
    let mut stream = stream(&[]);
    (0..taxa).map(|_| stream.next_u64()).collect()
}

/// The same for trees with the same splits.
pub fn fingerprint(tree: &Topology) -> u64 {
    tree.split_keys(&taxon_keys(tree.tips())).into_iter().fold(0, u64::wrapping_add)
}

/// Gives each branch its length in `model`, and those that are not there the mean of the lost.
pub fn borrow_lengths(tree: &mut Topology, model: &Topology) {
    let keys = taxon_keys(tree.tips());
    let mut unused: BTreeMap<u64, f64> =
        model.split_keys(&keys).into_iter().zip(model.lengths.iter().copied()).collect();
    let known: Vec<_> = tree.split_keys(&keys).iter().map(|split| unused.remove(split)).collect();
    let typical = unused.values().sum::<f64>() / unused.len().max(1) as f64;
    tree.lengths = known.into_iter().map(|length| length.unwrap_or(typical)).collect();
}

/// The splits that the data leave no doubt about, so that moves around them need no trying.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Firm(BTreeSet<u64>);

impl Firm {
    pub fn new(tree: &Topology, doubtful: impl Iterator<Item = usize>) -> Self {
        let splits = tree.split_keys(&taxon_keys(tree.tips()));
        let mut firm: BTreeSet<u64> = splits.iter().copied().collect();
        for branch in doubtful {
            firm.remove(&splits[branch]);
        }
        Self(firm)
    }

    /// Whether each branch of any tree makes one of them.
    pub fn branches(&self, tree: &Topology) -> Vec<bool> {
        let splits = tree.split_keys(&taxon_keys(tree.tips()));
        splits.iter().map(|split| self.0.contains(split)).collect()
    }
}

/// The keys of one tree's subtrees.
pub struct Sides {
    pub of_arc: Vec<u64>,
    all: u64,
}

impl Sides {
    pub fn new(tree: &Topology, keys: &[u64]) -> Self {
        let of_arc = tree.side_keys(keys);
        Self { all: of_arc[0] ^ of_arc[1], of_arc }
    }

    /// The splits that `Topology::regraft` takes away, each with one that it brings.
    pub fn exchanged(&self, pruned: usize, path: &[usize]) -> impl Iterator<Item = (u64, u64)> {
        let split = |side: u64| side.min(side ^ self.all);
        path.windows(2).map(move |arcs| {
            (split(self.of_arc[arcs[0]]), split(self.of_arc[arcs[1]] ^ self.of_arc[pruned]))
        })
    }
}

/// A tree on some of the taxa, which may have multifurcations. A tree honours it if, without the
/// other taxa, it has all of the constraint's splits.
#[derive(Default)]
pub struct Constraint {
    /// Zero for the taxa that are free.
    keys: Vec<u64>,
    required: HashSet<u64>,
    /// One resolution of the constraint, for `Topology::sprout` to add the free taxa to.
    pub backbone: Option<Topology>,
}

impl Constraint {
    /// `rows` holds each of the tree's tips' rows in an alignment of `taxa` rows.
    pub fn new(tree: &Tree, rows: &[usize], taxa: usize) -> Result<Self> {
        let distinct: HashSet<_> = rows.iter().filter(|&&row| row < taxa).collect();
        let fits = distinct.len() == rows.len() && rows.len() == tree.tips();
        require(fits, "the constraint's taxa are not the alignment's")?;
        if rows.len() < 4 {
            return Ok(Self::default());
        }
        let (resolved, branch_of) = Topology::from_tree(tree);
        let node = |arc: usize| {
            let tail = resolved.tail(arc);
            rows.get(tail).copied().unwrap_or_else(|| tail - rows.len() + taxa)
        };
        let tails = (0..2 * resolved.branches()).map(node).collect();
        let backbone = Topology::new(taxa, tails, resolved.lengths.clone());
        let mut keys = taxon_keys(taxa);
        (0..taxa).filter(|row| !distinct.contains(row)).for_each(|row| keys[row] = 0);
        let splits = backbone.split_keys(&keys);
        let inner = branch_of.into_iter().flatten().filter(|&branch| backbone.is_inner(branch));
        let required = inner.map(|branch| splits[branch]).collect();
        Ok(Self { keys, required, backbone: Some(backbone) })
    }

    pub fn is_honoured_by(&self, tree: &Topology) -> bool {
        self.guard(tree).copies.len() == self.required.len()
    }

    pub fn guard(&self, tree: &Topology) -> Guard {
        let mut copies = HashMap::new();
        if self.required.is_empty() {
            return Guard { sides: None, copies };
        }
        for split in tree.split_keys(&self.keys) {
            if self.required.contains(&split) {
                *copies.entry(split).or_default() += 1;
            }
        }
        Guard { sides: Some(Sides::new(tree, &self.keys)), copies }
    }
}

/// Judges the moves on one tree that honours a constraint.
pub struct Guard {
    sides: Option<Sides>,
    /// How many branches make each required split: free taxa can cut one into several.
    copies: HashMap<u64, usize>,
}

impl Guard {
    pub fn permits(&self, pruned: usize, path: &[usize]) -> bool {
        let Some(sides) = &self.sides else { return true };
        let exchanged = || sides.exchanged(pruned, path);
        exchanged().all(|(split, _)| {
            self.copies.get(&split).is_none_or(|copies| {
                let lost = exchanged().filter(|(lost, _)| *lost == split).count();
                *copies > lost || exchanged().any(|(_, gained)| gained == split)
            })
        })
    }
}
