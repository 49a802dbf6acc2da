//! An unrooted binary tree whose branches keep their numbers when it is rearranged.

use crate::tree::Tree;
use serde::{Deserialize, Serialize};

/// Branch `b` has the two *arcs* `2b` and `2b + 1`, so `arc ^ 1` is an arc's reverse. An arc stands
/// for the subtree behind its tail. Nodes `0..tips` are the tips.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    tips: usize,
    tails: Vec<usize>,
    /// The arcs that point at each inner node.
    incoming: Vec<[usize; 3]>,
    pub lengths: Vec<f64>,
}

impl Topology {
    /// `tails` holds the two ends of one branch after another.
    pub fn new(tips: usize, tails: Vec<usize>, lengths: Vec<f64>) -> Self {
        let mut topology = Self { tips, tails, incoming: Vec::new(), lengths };
        topology.link();
        topology
    }

    /// Also gives the branch that each of the tree's became part of; a stem under the root has
    /// none. Multifurcations are resolved with branches of length zero that stand for nothing.
    /// The tree needs two tips.
    pub fn from_tree(tree: &Tree) -> (Self, Vec<Option<usize>>) {
        let tips = tree.tips();
        let mut tails: Vec<usize> = Vec::new();
        let open_branch = |node: usize, tails: &mut Vec<usize>| {
            tails.extend([node, usize::MAX]);
            tails.len() / 2 - 1
        };
        let mut below = vec![1; tips];
        below.resize(tree.root() + 1, 0);
        let mut children = vec![Vec::new(); tree.root() + 1];
        let mut branch_of = vec![None; tree.branches()];
        let mut next_node = tips;
        for node in 0..=tree.root() {
            let mut open: Vec<usize> = std::mem::take(&mut children[node]);
            if node < tips {
                open.push(open_branch(node, &mut tails));
            }
            let is_top = below[node] == tips;
            while open.len() > 1 + usize::from(is_top) {
                // Pairing distant children keeps like tips from piling up beyond a float's range.
                let pairs = (open.len() / 2).min(open.len() - 1 - usize::from(is_top));
                let partners = open.split_off(open.len() - pairs);
                for (first, second) in open.iter_mut().zip(partners) {
                    (tails[2 * *first + 1], tails[2 * second + 1]) = (next_node, next_node);
                    *first = open_branch(next_node, &mut tails);
                    next_node += 1;
                }
            }
            if is_top {
                // The two branches that are left become one, and the newest number is given back.
                let (kept, merged) = (open[0].min(open[1]), open[0].max(open[1]));
                tails[2 * kept + 1] = tails[2 * merged];
                tails.truncate(2 * merged);
                for branch in branch_of.iter_mut().filter(|branch| **branch == Some(merged)) {
                    *branch = Some(kept);
                }
                break;
            }
            let parent = tree.parents()[node];
            branch_of[node] = Some(open[0]);
            below[parent] += below[node];
            children[parent].push(open[0]);
        }
        let mut lengths = vec![0.0; tails.len() / 2];
        for (branch, length) in branch_of.iter().zip(&tree.lengths) {
            if let Some(branch) = *branch {
                lengths[branch] += length;
            }
        }
        (Self::new(tips, tails, lengths), branch_of)
    }

    /// The tree hung from the node next to tip 0, without the inner branches that `keep` rejects.
    /// Also gives each of its branches' numbers here. It needs three tips.
    pub fn to_tree(&self, keep: impl Fn(usize) -> bool) -> (Tree, Vec<usize>) {
        let arcs = self.inward_arcs();
        let stays = |arc: usize| self.is_tip(arc) || keep(arc / 2);
        let root = arcs.iter().filter(|&&arc| stays(arc)).count();
        let mut number: Vec<usize> = (0..2 * self.tips - 2).collect();
        number[self.head(arcs[0])] = root;
        let (mut parents, mut branches) = (vec![0; root], vec![0; root]);
        let mut next = root;
        for &arc in &arcs {
            let (node, parent) = (self.tail(arc), number[self.head(arc)]);
            if !stays(arc) {
                number[node] = parent;
                continue;
            }
            if !self.is_tip(arc) {
                next -= 1;
                number[node] = next;
            }
            (parents[number[node]], branches[number[node]]) = (parent, arc / 2);
        }
        let lengths = branches.iter().map(|&branch| self.lengths[branch]).collect();
        (Tree::new(self.tips, parents, lengths).expect("a topology is a valid tree"), branches)
    }

    pub fn tips(&self) -> usize {
        self.tips
    }

    pub fn branches(&self) -> usize {
        self.lengths.len()
    }

    pub fn tail(&self, arc: usize) -> usize {
        self.tails[arc]
    }

    pub fn head(&self, arc: usize) -> usize {
        self.tails[arc ^ 1]
    }

    /// Whether the arc starts at a tip.
    pub fn is_tip(&self, arc: usize) -> bool {
        self.tails[arc] < self.tips
    }

    pub fn is_inner(&self, branch: usize) -> bool {
        !self.is_tip(2 * branch) && !self.is_tip(2 * branch + 1)
    }

    /// The three arcs that point at each inner node.
    pub fn junctions(&self) -> &[[usize; 3]] {
        &self.incoming
    }

    /// The two arcs that flow into `arc`, unless it starts at a tip.
    pub fn children(&self, arc: usize) -> Option<[usize; 2]> {
        let [first, second, third] = self.incoming[self.tails[arc].checked_sub(self.tips)?];
        Some(match arc ^ 1 {
            reverse if reverse == first => [second, third],
            reverse if reverse == second => [first, third],
            _ => [first, second],
        })
    }

    /// The other arc that flows into `parent`.
    pub fn sibling(&self, parent: usize, child: usize) -> usize {
        let [first, second] = self.children(parent).expect("a parent is no tip");
        first ^ second ^ child
    }

    /// An arc of every branch, pointing towards the node next to tip 0: that of tip 0 first, and
    /// then each before its children.
    pub fn inward_arcs(&self) -> Vec<usize> {
        let first = (0..self.tails.len()).min_by_key(|&arc| self.tails[arc]).expect("a branch");
        let mut arcs = Vec::with_capacity(self.branches());
        arcs.push(first);
        let mut stack: Vec<usize> = self.children(first ^ 1).into_iter().flatten().collect();
        while let Some(arc) = stack.pop() {
            arcs.push(arc);
            stack.extend(self.children(arc).into_iter().flatten());
        }
        arcs
    }

    /// Moves the subtree `pruned` along `path` onto the path's last branch. The path starts with
    /// an arc that points at the subtree's junction, and each further arc is a child of the one
    /// before. Its first branch is reused as the near half of the last. No length changes.
    pub fn regraft(&mut self, pruned: usize, path: &[usize]) {
        let (first, last) = (path[0], path[path.len() - 1]);
        let behind = self.sibling(pruned ^ 1, first);
        let (junction, ahead, near) = (self.head(pruned), self.tail(first), self.head(last));
        self.redirect(ahead, first ^ 1, behind);
        self.redirect(near, last, first ^ 1);
        self.redirect(junction, behind, last);
    }

    /// Puts a new tip in the middle of the branch of `arc`. Only `Self::sapling` has room for one.
    pub fn sprout(&mut self, tip: usize, arc: usize) {
        let (junction, head) = (self.tips + self.incoming.len(), self.head(arc));
        let (upper, twig) = (self.tails.len(), self.tails.len() + 2);
        self.tails.extend([junction, head, tip, junction]);
        self.lengths.extend([0.0; 2]);
        if head >= self.tips {
            self.redirect(head, arc, upper);
        }
        self.tails[arc ^ 1] = junction;
        self.incoming.push([arc, upper ^ 1, twig]);
    }

    /// One branch between two of `tips` tips, for `sprout` to add the others to.
    pub fn sapling(tips: usize, ends: [usize; 2]) -> Self {
        Self::new(tips, ends.to_vec(), vec![0.0])
    }

    /// For each branch, the XOR of the tips' `keys` on the side that gives the smaller value.
    pub fn split_keys(&self, keys: &[u64]) -> Vec<u64> {
        let all = keys.iter().fold(0, |all, key| all ^ key);
        let sides = self.side_keys(keys);
        (0..self.branches()).map(|branch| sides[2 * branch].min(sides[2 * branch] ^ all)).collect()
    }

    /// For each arc, the XOR of the `keys` of the tips behind it.
    pub fn side_keys(&self, keys: &[u64]) -> Vec<u64> {
        let all = keys.iter().fold(0, |all, key| all ^ key);
        let mut sides = vec![0; 2 * self.branches()];
        for &arc in self.inward_arcs().iter().rev() {
            sides[arc] = match self.children(arc) {
                Some([left, right]) => sides[left] ^ sides[right],
                None => keys[self.tail(arc)],
            };
            sides[arc ^ 1] = sides[arc] ^ all;
        }
        sides
    }

    /// Gives some arcs new tails, which must leave a tree.
    pub fn rewire(&mut self, tails: impl IntoIterator<Item = (usize, usize)>) {
        for (arc, node) in tails {
            self.tails[arc] = node;
        }
        self.link();
    }

    /// Makes `new` point at `node` in the place of `old`.
    fn redirect(&mut self, node: usize, old: usize, new: usize) {
        let arcs = &mut self.incoming[node - self.tips];
        *arcs.iter_mut().find(|arc| **arc == old).expect("the arc points at the node") = new;
        self.tails[new ^ 1] = node;
    }

    fn link(&mut self) {
        let inner = self.branches() / 2;
        self.incoming = vec![[0; 3]; inner];
        let mut seen = vec![0; inner];
        for arc in 0..self.tails.len() {
            if let Some(node) = self.head(arc).checked_sub(self.tips) {
                self.incoming[node][seen[node]] = arc;
                seen[node] += 1;
            }
        }
    }
}
