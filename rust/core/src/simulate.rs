//! Sequences evolved along a tree, one substitution at a time.
//!
//! No transition matrix is made, so a profile for each site costs what one for all sites does. Each
//! site holds an exponential amount of hazard, which branches use up at its residue's exit rate.
//! What a branch leaves is still exponential, so a branch without a change draws no random number.

use crate::alignment::{Matrix, Profile, STATES};
use crate::error::{Result, require};
use crate::random::{Stream, stream};
use crate::tree::Tree;
use rand::RngExt;
use rand_distr::Exp1;
use rayon::prelude::*;
use std::array::from_fn;

/// Sites that cross the tree together, on one random stream.
pub const BLOCK: usize = 256;

/// A site goes from `a` to `b` at `rate * exchangeabilities[a][b] * profile[b]`.
pub struct Process<'a> {
    pub tree: &'a Tree,
    pub exchangeabilities: &'a Matrix,
    /// Scales each site's matrix to one substitution per unit of length, before its rate.
    pub normalise: bool,
    /// Each branch's row of the allocation. The root has row 0.
    pub regimes: &'a [usize],
}

/// A run of sites. An alignment is the same however it is cut into runs.
pub struct Sites<'a> {
    /// How many sites come before these: a multiple of `BLOCK`.
    pub first: usize,
    pub profiles: &'a [Profile],
    /// A row for each regime, with the index of each site's profile.
    pub allocation: &'a [u32],
    pub rates: &'a [f64],
}

/// Fills `codes` with a row for each tip, and counts each site's `substitutions`.
pub fn evolve(
    process: &Process,
    sites: &Sites,
    key: &[u64],
    codes: &mut [u8],
    substitutions: &mut [u32],
) -> Result<()> {
    check(process, sites)?;
    let (tips, count) = (process.tree.tips(), sites.rates.len());
    require(codes.len() == tips * count && substitutions.len() == count, "the output is misfit")?;
    let mut tiles: Vec<_> = (0..count.div_ceil(BLOCK)).map(|_| Vec::with_capacity(tips)).collect();
    for row in codes.chunks_mut(count) {
        tiles.iter_mut().zip(row.chunks_mut(BLOCK)).for_each(|(tile, piece)| tile.push(piece));
    }
    let blocks = tiles.into_par_iter().zip(substitutions.par_chunks_mut(BLOCK)).enumerate();
    blocks.for_each_init(
        || Walker::new(process, sites.allocation.len() / count),
        |walker, (block, (tile, substitutions))| {
            let rng = &mut stream(&[key, &[(sites.first / BLOCK + block) as u64]].concat());
            walker.load(sites, block * BLOCK, substitutions.len());
            walker.walk(substitutions, rng);
            for (piece, states) in tile.into_iter().zip(&walker.states) {
                piece.copy_from_slice(&states[..piece.len()]);
            }
        },
    );
    Ok(())
}

fn check(process: &Process, sites: &Sites) -> Result<()> {
    let valid = |values: &[f64]| values.iter().fold(true, |all, x| all & (0.0..1e100).contains(x));
    let count = sites.rates.len();
    require(count > 0 && sites.first.is_multiple_of(BLOCK), "the run of sites is invalid")?;
    require(valid(sites.rates), "rates must be finite and not negative")?;
    require(valid(sites.profiles.as_flattened()), "profiles must be finite and not negative")?;
    let matrix = process.exchangeabilities.as_flattened();
    require(valid(matrix), "exchangeabilities must be finite and not negative")?;
    let rows = process.regimes.iter().max().map_or(1, |last| last + 1);
    require(process.regimes.len() == process.tree.branches(), "each branch needs a regime")?;
    require(sites.allocation.len() == rows * count, "each site needs a profile and a rate")?;
    let known = |&row: &u32| (row as usize) < sites.profiles.len();
    require(sites.allocation.iter().all(known), "a site's profile is not among the profiles")
}

/// One site's process in one regime.
#[derive(Clone, Copy, Default)]
struct Law {
    profile: Profile,
    /// The rate of leaving each state, per unit of length.
    exits: Profile,
}

/// Takes blocks of sites down the tree.
struct Walker<'a> {
    process: &'a Process<'a>,
    /// With a zero diagonal.
    matrix: Matrix,
    laws: Vec<Vec<Law>>,
    states: Vec<[u8; BLOCK]>,
}

impl<'a> Walker<'a> {
    fn new(process: &'a Process, regimes: usize) -> Self {
        let given = process.exchangeabilities;
        Self {
            process,
            matrix: from_fn(|a| from_fn(|b| if a == b { 0.0 } else { given[a][b] })),
            laws: vec![vec![Law::default(); BLOCK]; regimes],
            states: vec![[0; BLOCK]; process.tree.root() + 1],
        }
    }

    fn load(&mut self, sites: &Sites, start: usize, width: usize) {
        for (laws, allocation) in
            self.laws.iter_mut().zip(sites.allocation.chunks(sites.rates.len()))
        {
            for (law, site) in laws.iter_mut().zip(start..start + width) {
                let profile = sites.profiles[allocation[site] as usize];
                let mut exits = [0.0; STATES];
                for (row, frequency) in self.matrix.iter().zip(profile) {
                    exits.iter_mut().zip(row).for_each(|(exit, rho)| *exit += rho * frequency);
                }
                let mut pace = sites.rates[site];
                if self.process.normalise {
                    let mean: f64 = exits.iter().zip(profile).map(|(exit, p)| exit * p).sum();
                    pace = if mean > 0.0 { pace / mean } else { 0.0 };
                }
                *law = Law { profile, exits: exits.map(|exit| exit * pace) };
            }
        }
    }

    /// Sites that change are listed and then served in turn, so that the loops hardly branch.
    fn walk(&mut self, substitutions: &mut [u32], rng: &mut Stream) {
        let (tree, width) = (self.process.tree, substitutions.len().min(BLOCK));
        let mut hazards = [0.0; BLOCK];
        for site in 0..width {
            let profile = &self.laws[0][site].profile;
            self.states[tree.root()][site] = pick(&[1.0; STATES], profile, rng.random());
            hazards[site] = rng.sample(Exp1);
        }
        substitutions.fill(0);
        let mut due = [0_u8; BLOCK];
        for node in (0..tree.root()).rev() {
            let (laws, length) =
                (&self.laws[self.process.regimes[node]][..BLOCK], tree.lengths[node]);
            let mut states = self.states[tree.parents()[node]];
            let mut count = 0;
            for site in 0..width {
                hazards[site] -= length * laws[site].exits[usize::from(states[site])];
                due[count % BLOCK] = site as u8;
                count += usize::from(hazards[site] < 0.0);
            }
            while count > 0 {
                for index in 0..std::mem::take(&mut count) {
                    let site = usize::from(due[index % BLOCK]);
                    let (law, from) = (&laws[site], usize::from(states[site]));
                    let length_left = -hazards[site] / law.exits[from];
                    let to = pick(&self.matrix[from], &law.profile, rng.random());
                    hazards[site] =
                        rng.sample::<f64, _>(Exp1) - length_left * law.exits[usize::from(to)];
                    states[site] = to;
                    substitutions[site] += 1;
                    due[count % BLOCK] = site as u8;
                    count += usize::from(hazards[site] < 0.0);
                }
            }
            self.states[node] = states;
        }
    }
}

/// A state with odds `row[b] * profile[b]`: first one of four columns of states, then one in it.
#[inline(always)]
fn pick(row: &Profile, profile: &Profile, uniform: f64) -> u8 {
    let mut sums: Profile = from_fn(|state| row[state] * profile[state]);
    for state in 4..STATES {
        sums[state] += sums[state - 4];
    }
    let two = sums[16] + sums[17];
    let before = [0.0, sums[16], two, two + sums[18]];
    let target = uniform * (before[3] + sums[19]);
    let column: usize = (1..4).map(|column| usize::from(target >= before[column])).sum();
    let rest = target - before[column];
    let depth: usize = (0..4).map(|depth| usize::from(rest >= sums[4 * depth + column])).sum();
    (4 * depth + column) as u8
}

/// A whole alignment with a profile for each site, as the sampler's tests want it.
#[cfg(test)]
pub fn simulate(
    tree: &Tree,
    exchangeabilities: &Matrix,
    profiles: &[Profile],
    rates: &[f64],
    normalise: bool,
    seed: u64,
) -> Result<crate::alignment::Alignment> {
    let (taxa, count) = (tree.tips(), rates.len());
    let (regimes, allocation) = (vec![0; tree.branches()], (0..count as u32).collect::<Vec<_>>());
    let process = Process { tree, exchangeabilities, normalise, regimes: &regimes };
    let sites = Sites { first: 0, profiles, allocation: &allocation, rates };
    let mut rows = vec![0; taxa * count];
    evolve(&process, &sites, &[seed], &mut rows, &mut vec![0; count])?;
    let columns = (0..rows.len()).map(|cell| rows[cell % taxa * count + cell / taxa]);
    crate::alignment::Alignment::from_columns(taxa, columns.collect())
}
