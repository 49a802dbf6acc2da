//! Likelihoods and their gradients, computed block of sites by block of sites.

mod crossing;
mod eigen;
mod lanes;
pub mod patterns;
pub mod program;
pub mod score;
mod traversal;

pub use lanes::{GROUP, Real};

use crate::alignment::{Alignment, Matrix, Profile, STATES};
use crate::error::{Error, Result, require};
use crate::rates::gamma_rates;
use crate::simd::level;
use crate::topology::Topology;
use crate::tree::Tree;
use crossing::poisson::Poisson;
use crossing::site_matrices::{SiteMatrices, Systems};
use crossing::tables::{SharedTables, Spectrum, Tables};
use crossing::{Block, Crossing};
use eigen::{Eigensystems, GroupStates, decompose};
use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use lanes::Lanes;
use patterns::Patterns;
use program::Program;
use rayon::prelude::*;
use score::Totals;
use std::any::Any;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use traversal::{Pass, Workspace};

/// A pass is cut into about this many tasks, whatever the number of threads.
const TASKS: usize = 512;

/// One term of the mixture that each site's likelihood is summed over.
#[derive(Clone, Copy)]
pub struct Class {
    rate: f64,
    weight: f64,
    /// The rate's derivative in the log of the gamma shape.
    shape_slope: f64,
}

enum Substitutions {
    Poisson(Vec<GroupStates>),
    Shared(Box<Spectrum>),
    PerSite(Box<Matrix>, Vec<GroupStates>, Vec<Eigensystems>),
}

/// An alignment and a substitution model, ready for any tree and gamma shape.
pub struct Likelihood {
    pub patterns: Patterns,
    substitutions: Substitutions,
    categories: usize,
    /// Workspaces and tables of any precision and instruction set, kept between passes.
    spares: Mutex<Vec<Box<dyn Any + Send>>>,
    /// While this is set, passes end early with `Error::Interrupted`.
    pub interrupted: AtomicBool,
}

/// A tree's log-likelihood, with its derivatives in each branch length and in the gamma shape.
pub struct Gradient {
    pub log_likelihood: f64,
    pub lengths: Vec<f64>,
    pub shape: f64,
}

impl Likelihood {
    /// `profiles` holds one profile for all sites, or one for each. Every site's matrix is scaled
    /// to one substitution per unit of length.
    pub fn new(
        alignment: &Alignment,
        exchangeabilities: &Matrix,
        profiles: &[Profile],
        categories: usize,
    ) -> Result<Self> {
        require(alignment.taxa() >= 2, "a likelihood needs at least two sequences")?;
        require([1, alignment.sites()].contains(&profiles.len()), "each site needs a profile")?;
        let positive = profiles.as_flattened().iter().all(|&value| value > 0.0 && value <= 1.0);
        require(positive, "frequencies must be positive")?;
        require(categories > 0, "the model needs a rate category")?;
        let rates = (0..STATES).flat_map(|row| &exchangeabilities[row][..row]);
        let usable = rates.clone().all(|rate| rate.is_finite() && *rate >= 0.0);
        require(usable && rates.clone().any(|rate| *rate > 0.0), "an exchangeability is invalid")?;

        let per_site = (profiles.len() > 1).then_some(profiles);
        let patterns = Patterns::new(alignment, per_site);
        let grouped = || -> Vec<GroupStates> {
            let sites = if per_site.is_some() { &patterns.sites[..] } else { &[0] };
            let transpose = |sites: &[usize]| {
                let value = |state: usize, lane: usize| profiles[sites[lane % sites.len()]][state];
                std::array::from_fn(|state| std::array::from_fn(|lane| value(state, lane)))
            };
            sites.par_chunks(GROUP).map(transpose).collect()
        };
        let first_rate = exchangeabilities[1][0].to_bits();
        let substitutions = if rates.clone().all(|rate| rate.to_bits() == first_rate) {
            Substitutions::Poisson(grouped())
        } else if per_site.is_none() {
            Substitutions::Shared(Box::new(Spectrum::new(exchangeabilities, &profiles[0])))
        } else {
            let frequencies = grouped();
            let systems = frequencies
                .par_iter()
                .map(|group| dispatch!(level(), simd => decompose(simd, exchangeabilities, group)))
                .collect();
            Substitutions::PerSite(Box::new(*exchangeabilities), frequencies, systems)
        };
        let (spares, interrupted) = (Mutex::default(), AtomicBool::new(false));
        Ok(Self { patterns, substitutions, categories, spares, interrupted })
    }

    pub fn taxa(&self) -> usize {
        self.patterns.taxa
    }

    pub fn sites(&self) -> usize {
        self.patterns.pattern_of_site.len()
    }

    pub fn categories(&self) -> usize {
        self.categories
    }

    pub fn site_log_likelihoods(&self, tree: &Tree, shape: f64) -> Result<Vec<f64>> {
        let mut program = self.program_for(&self.topology_of(tree, shape)?.0, false);
        let totals = self.run::<f64>(&mut program, shape, self.patterns.groups(), true)?;
        Ok(self.patterns.pattern_of_site.iter().map(|&pattern| totals.sites[pattern]).collect())
    }

    pub fn gradient(&self, tree: &Tree, shape: f64) -> Result<Gradient> {
        let (topology, branch_of) = self.topology_of(tree, shape)?;
        let mut program = self.program_for(&topology, true);
        let totals = self.run::<f64>(&mut program, shape, self.patterns.groups(), false)?;
        let score = totals.score(&program, 0);
        let slope = |branch: &Option<usize>| branch.map_or(0.0, |at| score.branches[at].slope);
        Ok(Gradient {
            log_likelihood: score.sums.log_likelihood,
            lengths: branch_of.iter().map(slope).collect(),
            shape: score.sums.shape_slope / shape,
        })
    }

    fn topology_of(&self, tree: &Tree, shape: f64) -> Result<(Topology, Vec<Option<usize>>)> {
        require(tree.tips() == self.taxa(), "the tree and the alignment differ in their taxa")?;
        require(shape > 0.0 && shape.is_finite(), "the gamma shape must be positive")?;
        Ok(Topology::from_tree(tree))
    }

    /// The program that scores one whole tree.
    pub fn program_for(&self, tree: &Topology, slopes: bool) -> Program {
        let mut program = Program::new(self.taxa());
        program.frame(tree, |tip| tip).score(&mut program, slopes);
        program
    }

    /// Runs a program, which it uses up, on the first `groups` groups of patterns.
    pub fn run<T: Real>(
        &self,
        program: &mut Program,
        shape: f64,
        groups: usize,
        keep_sites: bool,
    ) -> Result<Totals> {
        let (slots, classes) = (program.assign_slots(), &self.classes(shape));
        let pass = Pass { patterns: &self.patterns, program, slots, classes, keep_sites };
        let totals = dispatch!(level(), simd => self.run_on::<_, T>(simd, &pass, groups))?;
        program.operations.clear();
        if totals.is_finite() { Ok(totals) } else { Err(Error::NotFinite("the log-likelihood")) }
    }

    fn run_on<S: Simd, T: Real>(&self, simd: S, pass: &Pass, groups: usize) -> Result<Totals> {
        let grain = groups.div_ceil(TASKS);
        match &self.substitutions {
            Substitutions::Poisson(frequencies) => {
                self.sum::<S, T, Poisson<S, T>>(simd, pass, &&frequencies[..], 0..groups, grain)
            }
            Substitutions::Shared(spectrum) => self.with_spare(Tables::<T>::default, |tables| {
                tables.fill(simd, spectrum, pass.classes, &pass.program.branches);
                self.sum::<S, T, SharedTables<S, T>>(simd, pass, tables, 0..groups, grain)
            }),
            Substitutions::PerSite(rates, frequencies, systems) => {
                let systems = Systems::new(rates, frequencies, systems);
                self.sum::<S, T, SiteMatrices<S, T>>(simd, pass, &systems, 0..groups, grain)
            }
        }
    }

    /// Halves the groups down to `grain`, so the order of the sums depends on their number alone.
    fn sum<S: Simd, T: Real, C: Crossing<S, T>>(
        &self,
        simd: S,
        pass: &Pass,
        shared: &C::Shared<'_>,
        groups: Range<usize>,
        grain: usize,
    ) -> Result<Totals> {
        if groups.len() > grain {
            let middle = groups.start.midpoint(groups.end);
            let (first, second) = rayon::join(
                || self.sum::<S, T, C>(simd, pass, shared, groups.start..middle, grain),
                || self.sum::<S, T, C>(simd, pass, shared, middle..groups.end, grain),
            );
            return Ok(first?.merge(second?));
        }
        self.with_spare(
            || Workspace::<S, T, C>::new(simd),
            |workspace| {
                let mut totals = Totals::zero(pass.program);
                for group in groups {
                    self.check_interruption()?;
                    for first_lane in (0..GROUP).step_by(Lanes::<S, T>::LEN) {
                        workspace.run(simd, pass, shared, Block { group, first_lane }, &mut totals);
                    }
                }
                Ok(totals)
            },
        )
    }

    /// Lends `work` a buffer that earlier work has left, or else a new one.
    fn with_spare<B: Any + Send, R>(
        &self,
        new: impl FnOnce() -> B,
        work: impl FnOnce(&mut B) -> R,
    ) -> R {
        let spares = || self.spares.lock().expect("nothing panics under this lock");
        let kept = {
            let mut spares = spares();
            let found = spares.iter().rposition(|kept| kept.is::<B>());
            found.and_then(|index| spares.remove(index).downcast().ok())
        };
        let mut buffer = kept.unwrap_or_else(|| Box::new(new()));
        let result = work(&mut buffer);
        spares().push(buffer);
        result
    }

    pub fn check_interruption(&self) -> Result<()> {
        if self.interrupted.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    fn classes(&self, shape: f64) -> Vec<Class> {
        const STEP: f64 = 1e-4;
        let rates = |log_factor: f64| gamma_rates(shape * log_factor.exp(), self.categories);
        let (at, below, above) = (rates(0.0), rates(-STEP), rates(STEP));
        let class = |index: usize| Class {
            rate: at[index],
            weight: 1.0 / self.categories as f64,
            shape_slope: (above[index] - below[index]) / (2.0 * STEP),
        };
        (0..self.categories).map(class).collect()
    }
}
