//! The alignment and the topology, arranged for the sampler.

use super::process::MISSING;
use crate::alignment::{Alignment, STATES};
use crate::error::{Result, require};
use crate::tree::Tree;
use prefetch_index::prefetch_index;

pub struct Data {
    pub(super) tree: Tree,
    pub(super) joins: Vec<Join>,
    /// Each of the tree's nodes, as the joins count them.
    pub(super) places: Vec<usize>,
    codes: Vec<u8>,
    residues: Vec<u32>,
    /// Each site's commonest residue.
    pub(super) commonest: Vec<u8>,
    /// The sites, with like ones together.
    pub(super) by_likeness: Vec<u32>,
}

/// A step of pruning, in which a node takes its messages from two earlier ones.
///
/// The nodes are the tips, one that never has data, and then one for each join. The tree's own
/// nodes may have any number of children, so some joins have no branch above them.
pub(super) struct Join {
    pub node: usize,
    pub inputs: [usize; 2],
    pub branch: Option<usize>,
}

fn joins(tree: &Tree) -> (Vec<Join>, Vec<usize>) {
    let (blank, mut joins) = (tree.tips(), Vec::new());
    let mut nodes: Vec<usize> = (0..tree.tips()).collect();
    for children in tree.children() {
        let branch = (nodes.len() < tree.root()).then_some(nodes.len());
        let (mut last, count) = (nodes[children[0]], children.len().max(2));
        for next in 1..count {
            let inputs = [last, children.get(next).map_or(blank, |&child| nodes[child])];
            last = blank + 1 + joins.len();
            joins.push(Join { node: last, inputs, branch: branch.filter(|_| next + 1 == count) });
        }
        nodes.push(last);
    }
    (joins, nodes)
}

fn commonest(column: &[u8]) -> u8 {
    let mut counts = [0_u32; STATES + 1];
    column.iter().for_each(|&code| counts[usize::from(code)] += 1);
    (0..MISSING).max_by_key(|&code| counts[usize::from(code)]).expect("there are states")
}

impl Data {
    /// As in PhyloBayes, an ambiguous residue counts as missing.
    pub fn new(alignment: &Alignment, tree: Tree) -> Result<Self> {
        require(alignment.taxa() == tree.tips(), "the tree needs one tip per taxon")?;
        let columns = (0..alignment.sites()).flat_map(|site| alignment.column(site));
        let codes: Vec<u8> = columns.map(|&code| code.min(MISSING)).collect();
        let seen = |column: &[u8]| column.iter().fold(0, |seen, code| seen | 1 << code);
        let residues: Vec<u32> =
            codes.chunks(tree.tips()).map(|column| seen(column) & !(1 << MISSING)).collect();
        let commonest: Vec<u8> = codes.chunks(tree.tips()).map(commonest).collect();
        let mut by_likeness: Vec<u32> = (0..residues.len() as u32).collect();
        by_likeness.sort_by_cached_key(|&site| {
            let seen = residues[site as usize];
            (commonest[site as usize], seen.count_ones(), seen)
        });
        let (joins, places) = joins(&tree);
        Ok(Self { tree, joins, places, codes, residues, commonest, by_likeness })
    }

    #[inline(always)]
    pub fn taxa(&self) -> usize {
        self.tree.tips()
    }

    pub fn sites(&self) -> usize {
        self.codes.len() / self.taxa()
    }

    /// With fewer sites, a parallel task would be too short to repay its set-up.
    pub(super) fn least_task(&self) -> usize {
        (2048 / self.taxa()).clamp(128, 512)
    }

    #[inline(always)]
    pub(super) fn column(&self, site: usize) -> &[u8] {
        &self.codes[site * self.taxa()..][..self.taxa()]
    }

    /// Starts to fetch a column that a loop now at `index` of `sites` will soon need.
    #[inline(always)]
    pub(super) fn look_ahead(&self, sites: &[u32], index: usize) {
        if let Some(&site) = sites.get(index + 8) {
            prefetch_index(self.column(site as usize), 0);
            prefetch_index(self.column(site as usize), self.taxa() - 1);
        }
    }

    /// A bit for each residue in a site's column.
    #[inline(always)]
    pub(super) fn residues(&self, site: usize) -> u32 {
        self.residues[site]
    }

    /// As the joins count them.
    #[inline(always)]
    pub(super) fn nodes(&self) -> usize {
        self.taxa() + 1 + self.joins.len()
    }
}
