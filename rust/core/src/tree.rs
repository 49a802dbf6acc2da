//! A tree as two arrays.

use crate::error::{Result, require};
use serde::{Deserialize, Serialize};

/// Nodes `0..tips` are the alignment's rows. Every node comes before its parent, so the root is
/// last, and branch `i` joins node `i` to its parent. A node may have any number of children.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    tips: usize,
    parents: Vec<usize>,
    pub lengths: Vec<f64>,
}

impl Tree {
    /// `parents` and `lengths` have an entry for each branch, so none for the root.
    pub fn new(tips: usize, parents: Vec<usize>, lengths: Vec<f64>) -> Result<Self> {
        let root = parents.len();
        require(lengths.len() == root, "the tree needs one length per branch")?;
        require(lengths.iter().all(|t| t.is_finite() && *t >= 0.0), "a branch length is invalid")?;
        let mut has_child = vec![false; root + 1];
        for (node, &parent) in parents.iter().enumerate() {
            require(node < parent && (tips..=root).contains(&parent), "nodes are out of order")?;
            has_child[parent] = true;
        }
        require(tips <= root && has_child[tips..].iter().all(|&has| has), "a node has no child")?;
        Ok(Self { tips, parents, lengths })
    }

    pub fn tips(&self) -> usize {
        self.tips
    }

    pub fn branches(&self) -> usize {
        self.parents.len()
    }

    pub fn root(&self) -> usize {
        self.parents.len()
    }

    pub fn parents(&self) -> &[usize] {
        &self.parents
    }

    /// Those of each inner node.
    pub fn children(&self) -> Vec<Vec<usize>> {
        let mut children = vec![Vec::new(); self.root() + 1 - self.tips];
        for (node, parent) in self.parents.iter().enumerate() {
            children[parent - self.tips].push(node);
        }
        children
    }
}
