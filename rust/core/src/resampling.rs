//! Bootstrap samples of sites, and sums of per-site values over them.

use crate::error::{Result, require};
use crate::random::{Stream, stream};
use crate::simd::level;
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x4, f32x16};
use fearless_simd_macros::simd;
use rand::Rng as _;
use rand_distr::{Binomial, Distribution};
use rayon::prelude::*;
use std::ops::{AddAssign, Range};

/// Sites are drawn a block at a time, so that their values stay in the cache.
const BLOCK: usize = 8192;
/// The replicates that visit a block together.
const TEAM: usize = 32;
/// The most sites that one random word gives.
const LANES: usize = 4;
const STREAM: u64 = 0x7375_6d73;

/// Draws from `0..sites` with replacement, and calls `visit(lane, site)`. Successive draws have
/// different lanes, below 4, so that sums kept by lane do not wait for each other.
#[inline(always)]
pub fn draw_sites(
    random: &mut Stream,
    sites: usize,
    draws: usize,
    mut visit: impl FnMut(usize, usize),
) {
    // Either way, at least 12 bits of a word are left unused.
    if sites <= BLOCK {
        draw_by::<LANES>(random, sites, draws, &mut visit);
    } else {
        draw_by::<2>(random, sites, draws, &mut visit);
    }
}

#[inline(always)]
fn draw_by<const PER_WORD: usize>(
    random: &mut Stream,
    sites: usize,
    draws: usize,
    visit: &mut impl FnMut(usize, usize),
) {
    // The high half of the product is a site, and the low half is still uniform.
    let split = |bits: u64| u128::from(bits) * sites as u128;
    for _ in 0..draws / PER_WORD {
        let mut bits = random.next_u64();
        for lane in 0..PER_WORD {
            let product = split(bits);
            visit(lane, (product >> 64) as usize);
            bits = product as u64;
        }
    }
    for _ in 0..draws % PER_WORD {
        visit(0, (split(random.next_u64()) >> 64) as usize);
    }
}

/// Rows that each lie within one cache line.
struct Panel {
    padded: Vec<f32>,
    start: usize,
}

impl Panel {
    fn new(length: usize, value: impl Fn(usize) -> f32) -> Self {
        let mut padded = vec![0.0_f32; length + 15];
        let start = padded.as_ptr().addr().wrapping_neg() % 64 / size_of::<f32>();
        (0..length).for_each(|at| padded[start + at] = value(at));
        Self { padded, start }
    }
}

struct Block {
    group: usize,
    sites: Range<usize>,
}

/// Columns of per-site values, whose sites lie in consecutive groups.
pub struct SiteValues {
    /// Panels of `width` columns, each a row for every site.
    panels: Vec<Panel>,
    width: usize,
    columns: usize,
    blocks: Vec<Block>,
    groups: usize,
    sites: usize,
}

impl SiteValues {
    /// `values` holds one column after another, and `groups` counts each group's sites.
    pub fn new(values: &[f64], groups: &[usize]) -> Result<Self> {
        let sites: usize = groups.iter().sum();
        let fits = !values.is_empty() && values.len().is_multiple_of(sites);
        require(fits, "the groups do not cover the sites")?;
        let columns = values.len() / sites;
        let width = [1, 4].into_iter().find(|&width| columns <= width).unwrap_or(16);
        let panel = |values: &[f64]| {
            let value = |at: usize| values.get(at % width * sites + at / width);
            Panel::new(sites * width, |at| value(at).map_or(0.0, |&x| x as f32))
        };
        let (mut blocks, mut start) = (Vec::new(), 0);
        for (group, &size) in groups.iter().enumerate() {
            let count = size.div_ceil(BLOCK);
            let edge = |index: usize| start + size * index / count;
            blocks.extend((0..count).map(|at| Block { group, sites: edge(at)..edge(at + 1) }));
            start += size;
        }
        let panels = values.chunks(width * sites).map(panel).collect();
        Ok(Self { panels, width, columns, blocks, groups: groups.len(), sites })
    }

    /// Sums, indexed by replicate, part, group and column. Each replicate draws `parts[i]` sites
    /// for its part `i`, from all groups together. Its draws do not depend on the columns.
    pub fn resampled_sums(&self, parts: &[usize], seed: u64, replicates: Range<usize>) -> Vec<f64> {
        let size = parts.len() * self.groups * self.columns;
        let mut sums = vec![0.0; replicates.len() * size];
        sums.par_chunks_mut((TEAM * size).max(1)).enumerate().for_each(|(team, sums)| {
            let first = replicates.start + team * TEAM;
            let key = |replicate: usize| stream(&[seed, STREAM, replicate as u64]);
            let mut team: Vec<_> =
                (first..first + sums.len() / size).map(|at| (key(at), parts.to_vec())).collect();
            for block in &self.blocks {
                let share = block.sites.len() as f64 / (self.sites - block.sites.start) as f64;
                for ((random, left), sums) in team.iter_mut().zip(sums.chunks_exact_mut(size)) {
                    for (part, left) in left.iter_mut().enumerate() {
                        let law = Binomial::new(*left as u64, share).expect("a share is at most 1");
                        let draws = law.sample(random) as usize;
                        *left -= draws;
                        let at = (part * self.groups + block.group) * self.columns;
                        self.add_draws(block, draws, random, &mut sums[at..at + self.columns]);
                    }
                }
            }
        });
        sums
    }

    fn add_draws(&self, block: &Block, draws: usize, random: &mut Stream, sums: &mut [f64]) {
        let start = random.clone();
        for (panel, sums) in self.panels.iter().zip(sums.chunks_mut(self.width)) {
            let rows = &panel.padded[panel.start..]
                [block.sites.start * self.width..block.sites.end * self.width];
            *random = dispatch!(level(), simd => add_panel(simd, rows, self.width, draws, start.clone(), sums));
        }
    }
}

#[simd]
fn add_panel<S: Simd>(
    simd: S,
    rows: &[f32],
    width: usize,
    draws: usize,
    random: Stream,
    sums: &mut [f64],
) -> Stream {
    match width {
        1 => add_rows(rows, draws, random, sums, |&[x]| x, |x| [x]),
        4 => add_rows(rows, draws, random, sums, |row| f32x4::from_slice(simd, row), |x| *x),
        _ => add_rows(rows, draws, random, sums, |row| f32x16::from_slice(simd, row), |x| *x),
    }
}

#[inline(always)]
fn add_rows<Row: Copy + AddAssign, const WIDTH: usize>(
    rows: &[f32],
    draws: usize,
    mut random: Stream,
    sums: &mut [f64],
    load: impl Fn(&[f32; WIDTH]) -> Row,
    unload: impl Fn(Row) -> [f32; WIDTH],
) -> Stream {
    let rows = rows.as_chunks::<WIDTH>().0;
    let mut lanes = [load(&[0.0; WIDTH]); LANES];
    draw_sites(&mut random, rows.len(), draws, |lane, site| lanes[lane] += load(&rows[site]));
    let [mut total, rest @ ..] = lanes;
    for lane in rest {
        total += lane;
    }
    sums.iter_mut().zip(unload(total)).for_each(|(sum, term)| *sum += f64::from(term));
    random
}
