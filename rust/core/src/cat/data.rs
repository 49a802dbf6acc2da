//! The alignment and the topology, arranged for the sampler.

use super::process::MISSING;
use crate::alignment::Alignment;
use crate::error::{Result, require};
use crate::tree::Tree;

pub struct Data {
    pub(super) tree: Tree,
    /// The children of each inner node.
    pub(super) children: Vec<Vec<usize>>,
    codes: Vec<u8>,
    residues: Vec<u32>,
}

impl Data {
    /// As in PhyloBayes, an ambiguous residue counts as missing.
    pub fn new(alignment: &Alignment, tree: Tree) -> Result<Self> {
        require(alignment.taxa() == tree.tips(), "the tree needs one tip per taxon")?;
        let columns = (0..alignment.sites()).flat_map(|site| alignment.column(site));
        let codes: Vec<u8> = columns.map(|&code| code.min(MISSING)).collect();
        let seen = |column: &[u8]| column.iter().fold(0, |seen, code| seen | 1 << code);
        let residues =
            codes.chunks(tree.tips()).map(|column| seen(column) & !(1 << MISSING)).collect();
        Ok(Self { children: tree.children(), tree, codes, residues })
    }

    #[inline(always)]
    pub fn taxa(&self) -> usize {
        self.tree.tips()
    }

    pub fn sites(&self) -> usize {
        self.codes.len() / self.taxa()
    }

    #[inline(always)]
    pub(super) fn column(&self, site: usize) -> &[u8] {
        &self.codes[site * self.taxa()..][..self.taxa()]
    }

    /// A bit for each residue in a site's column.
    #[inline(always)]
    pub(super) fn residues(&self, site: usize) -> u32 {
        self.residues[site]
    }

    /// The number of branches, rounded up to whole vectors.
    pub(super) fn padded_branches(&self) -> usize {
        self.tree.branches().next_multiple_of(16)
    }
}
