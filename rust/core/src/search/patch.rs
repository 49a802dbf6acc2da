//! Rearrangements, each as a small tree that takes the place of one region of a large one.

use super::splits::{Guard, taxon_keys};
use crate::topology::Topology;
use std::collections::HashMap;

#[derive(Clone)]
pub struct Patch {
    /// Its branch `i` starts at its tip `i`, and its inner branches follow.
    pub tree: Topology,
    /// The arc of the large tree that each of its tips stands for.
    pub sources: Vec<usize>,
    /// The inner branches of the region, and its nodes.
    pub branches: Vec<usize>,
    pub nodes: Vec<usize>,
}

impl Patch {
    fn new(base: &Topology, tree: Topology, sources: Vec<usize>, branches: Vec<usize>) -> Self {
        let ends = branches.iter().flat_map(|branch| [2 * branch, 2 * branch + 1]);
        let mut nodes: Vec<usize> = ends.map(|arc| base.tail(arc)).collect();
        nodes.sort_unstable();
        nodes.dedup();
        Self { tree, sources, branches, nodes }
    }

    /// The move of `Topology::regraft`. A path of two arcs is a nearest-neighbour interchange.
    pub fn regraft(base: &Topology, pruned: usize, path: &[usize]) -> Self {
        let (steps, tips) = (path.len() - 1, path.len() + 2);
        let mut sources = vec![base.sibling(pruned ^ 1, path[0])];
        sources.extend(path.windows(2).map(|arcs| base.sibling(arcs[0], arcs[1])));
        sources.extend([path[steps], pruned]);
        // The inner nodes form a chain, which ends in the pruned subtree's new junction.
        let leaves = (0..tips).flat_map(|tip| [tip, tips + tip.saturating_sub(1).min(steps)]);
        let tails = leaves.chain((tips..tips + steps).flat_map(|node| [node, node + 1])).collect();
        let branches: Vec<usize> =
            path[1..steps].iter().chain(&path[..1]).map(|arc| arc / 2).collect();
        let old = sources.iter().map(|arc| arc / 2).chain(branches.iter().copied());
        let mut lengths: Vec<f64> = old.map(|branch| base.lengths[branch]).collect();
        if steps > 1 {
            lengths[0] += base.lengths[path[0] / 2];
            lengths[tips - 2] /= 2.0;
            lengths[tips + steps - 1] = lengths[tips - 2];
        }
        Self::new(base, Topology::new(tips, tails, lengths), sources, branches)
    }

    /// The permitted interchanges around each of `branches`.
    pub fn interchanges(
        base: &Topology,
        guard: &Guard,
        branches: impl Iterator<Item = usize>,
    ) -> Vec<Self> {
        branches
            .flat_map(|branch| interchanges(base, branch))
            .filter(|(pruned, path)| guard.permits(*pruned, path))
            .map(|(pruned, path)| Self::regraft(base, pruned, &path))
            .collect()
    }

    /// The regions in which `other` differs from `base`, each as it is in `other`.
    pub fn differences(base: &Topology, other: &Topology) -> Vec<Self> {
        let keys = taxon_keys(base.tips());
        let arc_with: HashMap<u64, usize> = base.side_keys(&keys).into_iter().zip(0..).collect();
        let in_base: Vec<Option<usize>> =
            other.side_keys(&keys).iter().map(|side| arc_with.get(side).copied()).collect();
        let mut is_common = vec![false; base.branches()];
        in_base.iter().flatten().for_each(|arc| is_common[arc / 2] = true);

        let (mut patches, mut seen) = (Vec::new(), vec![false; other.branches()]);
        for start in (0..other.branches()).filter(|branch| in_base[2 * branch].is_none()) {
            if seen[start] {
                continue;
            }
            let (border, inner) = region(other, 2 * start, |branch| in_base[2 * branch].is_some());
            for &branch in &inner {
                seen[branch] = true;
            }
            let sources: Vec<usize> = border.iter().filter_map(|&arc| in_base[arc]).collect();
            let way_in = base.children(sources[0] ^ 1).expect("a region has nodes");
            let way_in = way_in[usize::from(is_common[way_in[0] / 2])];
            let (_, branches) = region(base, way_in, |branch| is_common[branch]);

            let mut numbers = HashMap::new();
            let mut number = |node: usize| {
                let next = border.len() + numbers.len();
                *numbers.entry(node).or_insert(next)
            };
            let mut tails = Vec::new();
            for (tip, &arc) in border.iter().enumerate() {
                tails.extend([tip, number(other.head(arc))]);
            }
            for &branch in &inner {
                tails.extend([number(other.tail(2 * branch)), number(other.head(2 * branch))]);
            }
            let old = border.iter().map(|arc| arc / 2).chain(inner);
            let lengths = old.map(|branch| other.lengths[branch]).collect();
            let tree = Topology::new(border.len(), tails, lengths);
            patches.push(Self::new(base, tree, sources, branches));
        }
        patches
    }

    /// The branches of the large tree that the patch's stand for.
    pub fn covered(&self) -> impl Iterator<Item = usize> {
        self.sources.iter().map(|arc| arc / 2).chain(self.branches.iter().copied())
    }
}

/// The two moves that exchange subtrees across an inner branch, as a pruned arc and a path.
pub fn interchanges(tree: &Topology, branch: usize) -> impl Iterator<Item = (usize, [usize; 2])> {
    let ends = tree.children(2 * branch + 1).zip(tree.children(2 * branch));
    ends.into_iter().flat_map(move |(near, far)| far.map(|target| (near[0], [2 * branch, target])))
}

/// The region around the branch of `start`: the arcs that enter it, and its inner branches.
fn region(
    tree: &Topology,
    start: usize,
    stops: impl Fn(usize) -> bool,
) -> (Vec<usize>, Vec<usize>) {
    let (mut border, mut inner, mut stack) = (Vec::new(), vec![start / 2], vec![start, start ^ 1]);
    while let Some(arc) = stack.pop() {
        for child in tree.children(arc).expect("a region's inner branch ends in no tip") {
            if stops(child / 2) {
                border.push(child);
            } else {
                inner.push(child / 2);
                stack.push(child);
            }
        }
    }
    (border, inner)
}

/// Going down the list, the places of the patches that share no node with one already taken.
pub fn disjoint<'a>(base: &Topology, patches: impl Iterator<Item = &'a Patch>) -> Vec<usize> {
    let mut taken = vec![false; 2 * base.tips()];
    let mut take = |patch: &Patch| {
        let is_free = patch.nodes.iter().all(|&node| !taken[node]);
        patch.nodes.iter().filter(|_| is_free).for_each(|&node| taken[node] = true);
        is_free
    };
    patches.enumerate().filter(|(_, patch)| take(patch)).map(|(place, _)| place).collect()
}

/// The tree with disjoint patches applied. A branch that two share is changed by both.
pub fn patched<'a>(base: &Topology, patches: impl IntoIterator<Item = &'a Patch>) -> Topology {
    let (mut tree, mut tails) = (base.clone(), Vec::new());
    for patch in patches {
        let tips = patch.sources.len();
        let node = |arc: usize| patch.nodes[patch.tree.tail(arc) - tips];
        tails.extend(
            patch.sources.iter().enumerate().map(|(tip, arc)| (arc ^ 1, node(2 * tip + 1))),
        );
        for (own, branch) in (tips..).zip(&patch.branches) {
            tails.extend([0, 1].map(|end| (2 * branch + end, node(2 * own + end))));
        }
        for (branch, length) in patch.covered().zip(&patch.tree.lengths) {
            let changed = length + (tree.lengths[branch] - base.lengths[branch]);
            tree.lengths[branch] = changed.max(length / 4.0);
        }
    }
    tree.rewire(tails);
    tree
}
