//! Likelihoods and their gradients, computed block of sites by block of sites.

mod crossing;
mod eigen;
mod lanes;
mod mixing;
pub mod patterns;
pub mod program;
pub mod score;
mod shares;
mod substitutions;
mod tally;
mod traversal;

pub use lanes::{GROUP, Real};
pub use mixing::{Mixing, Rates};
pub use shares::Parameters;

use crate::alignment::{Alignment, Matrix, Profile, STATES};
use crate::error::{Error, Result, require};
use crate::simd::level;
use crate::topology::Topology;
use crate::tree::Tree;
use crossing::Crossing;
use crossing::poisson::Poisson;
use crossing::site_matrices::{SiteMatrices, Systems};
use crossing::tables::{SharedTables, Tables};
use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use patterns::Patterns;
use program::Program;
use score::Totals;
use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use substitutions::Substitutions;
use traversal::{Pass, Wanted, Workspace};

/// A pass is cut into about this many tasks, whatever the number of threads.
const TASKS: usize = 512;

pub enum Frequencies<'a> {
    OfSites(&'a [Profile]),
    OfComponents(&'a [Profile]),
}

/// An alignment and a substitution model, ready for any tree and gamma shape.
pub struct Likelihood {
    pub patterns: Arc<Patterns>,
    substitutions: Arc<Substitutions>,
    pub mixing: Mixing,
    /// Workspaces and tables of any precision and instruction set, kept between passes.
    spares: Arc<Mutex<Vec<Box<dyn Any + Send>>>>,
    /// While this is set, passes end early with `Error::Interrupted`.
    pub interrupted: AtomicBool,
}

/// Calls its second argument with what the blocks share in the turn of the given component.
type Turn<'a, C, S, T> =
    dyn Fn(usize, &mut dyn FnMut(&<C as Crossing<S, T>>::Shared<'_>)) + Sync + 'a;

/// The slopes in the logs of the model's `Parameters`.
pub struct ParameterSlopes {
    pub log_likelihood: f64,
    pub slopes: Vec<f64>,
    /// For the first so many, a square with the sums of the sites' products in its lower triangle.
    pub products: Vec<f64>,
}

/// A tree's log-likelihood, with its derivatives in each branch length and in the gamma shape.
pub struct Gradient {
    pub log_likelihood: f64,
    pub lengths: Vec<f64>,
    pub shape: f64,
}

impl Likelihood {
    /// Every matrix is scaled to one substitution per unit of length.
    pub fn new(
        alignment: &Alignment,
        exchangeabilities: &Matrix,
        frequencies: &Frequencies,
        mixing: Mixing,
    ) -> Result<Self> {
        let (Frequencies::OfSites(profiles) | Frequencies::OfComponents(profiles)) = *frequencies;
        let is_per_site = matches!(frequencies, Frequencies::OfSites(_));
        require(alignment.taxa() >= 2, "a likelihood needs at least two sequences")?;
        require(!is_per_site || profiles.len() == alignment.sites(), "each site needs a profile")?;
        let positive = profiles.as_flattened().iter().all(|&value| value > 0.0 && value <= 1.0);
        require(positive && !profiles.is_empty(), "frequencies must be positive")?;
        mixing.check(if is_per_site { 1 } else { profiles.len() })?;
        let rates = (0..STATES).flat_map(|row| &exchangeabilities[row][..row]);
        let usable = rates.clone().all(|rate| rate.is_finite() && *rate >= 0.0);
        require(usable && rates.clone().any(|rate| *rate > 0.0), "an exchangeability is invalid")?;

        let patterns = Patterns::new(alignment, is_per_site.then_some(profiles));
        let rows = if is_per_site { &patterns.sites } else { &(0..profiles.len()).collect() };
        let substitutions = Substitutions::new(exchangeabilities, profiles, rows, is_per_site);
        let (patterns, substitutions) = (Arc::new(patterns), Arc::new(substitutions));
        Ok(Self {
            patterns,
            substitutions,
            mixing,
            spares: Arc::default(),
            interrupted: false.into(),
        })
    }

    /// The same with other rates and weights, which costs nothing to set up.
    pub fn remixed(&self, mixing: Mixing) -> Result<Self> {
        mixing.check(self.mixing.weights.len())?;
        Ok(Self {
            patterns: Arc::clone(&self.patterns),
            substitutions: Arc::clone(&self.substitutions),
            mixing,
            spares: Arc::clone(&self.spares),
            interrupted: false.into(),
        })
    }

    pub fn taxa(&self) -> usize {
        self.patterns.taxa
    }

    pub fn sites(&self) -> usize {
        self.patterns.pattern_of_site.len()
    }

    pub fn site_log_likelihoods(&self, tree: &Tree, shape: f64) -> Result<Vec<f64>> {
        self.sites_on(&self.topology_of(tree, shape)?.0, shape)
    }

    pub fn sites_on(&self, tree: &Topology, shape: f64) -> Result<Vec<f64>> {
        let mut program = self.program_for(tree, false);
        let totals = self.run::<f64>(&mut program, shape, self.patterns.groups(), true)?;
        Ok(self.patterns.for_sites(&totals.sites))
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

    /// Each site's mean of the components' profiles, weighted by their posterior probabilities.
    pub fn posterior_profiles(&self, tree: &Tree, shape: f64) -> Result<Vec<Profile>> {
        require(!self.substitutions.is_per_site, "the sites have their profiles already")?;
        let mut program = self.program_for(&self.topology_of(tree, shape)?.0, false);
        let groups = self.patterns.groups();
        let totals = self.run_for::<f64>(&mut program, shape, groups, Wanted::Profiles)?;
        Ok(self.patterns.for_sites(totals.sites.as_chunks().0))
    }

    /// In f32, since they only steer a fit.
    pub fn slopes(&self, tree: &Tree, shape: f64, of: Parameters) -> Result<ParameterSlopes> {
        let is_possible = !(of.exchangeabilities && self.substitutions.is_poisson());
        require(is_possible, "a fit of exchangeabilities cannot start from equal ones")?;
        let mut program = self.program_for(&self.topology_of(tree, shape)?.0, true);
        let groups = self.patterns.groups();
        let totals = self.run_for::<f32>(&mut program, shape, groups, Wanted::Slopes(of))?;
        let mut slopes = totals.parameters;
        let products = slopes.split_off(of.counts(&self.mixing).0);
        Ok(ParameterSlopes { log_likelihood: totals.targets[0].log_likelihood, slopes, products })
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
        let wanted = if keep_sites { Wanted::Sites } else { Wanted::Nothing };
        self.run_for::<T>(program, shape, groups, wanted)
    }

    fn run_for<T: Real>(
        &self,
        program: &mut Program,
        shape: f64,
        groups: usize,
        wanted: Wanted,
    ) -> Result<Totals> {
        let pass = Pass {
            patterns: &self.patterns,
            substitutions: &self.substitutions,
            mixing: &self.mixing,
            classes: &self.mixing.classes(shape),
            slots: program.assign_slots(wanted.has_exchanges()),
            program,
            groups,
            tile: 1,
            chunk: 1,
            wanted,
        };
        let totals = dispatch!(level(), simd => self.run_on::<_, T>(simd, pass))?;
        program.operations.clear();
        if totals.is_finite() { Ok(totals) } else { Err(Error::NotFinite("the log-likelihood")) }
    }

    fn run_on<S: Simd, T: Real>(&self, simd: S, mut pass: Pass) -> Result<Totals> {
        let (matrices, all) = (&*self.substitutions, 0..pass.groups);
        if matrices.is_poisson() {
            return self.sum::<S, T, Poisson<S, T>>(simd, &pass, &|_, run| run(matrices), all);
        }
        if matrices.is_per_site || pass.wanted.has_exchanges() {
            let systems = &Systems::new(matrices);
            return self.sum::<S, T, SiteMatrices<S, T>>(simd, &pass, &|_, run| run(systems), all);
        }
        pass.tile = Tables::<T>::tile(&pass);
        if self.mixing.weights.len() == 1 {
            pass.chunk = pass.tile;
            return self.with_spare(Tables::<T>::default, |tables| {
                tables.fill(simd, &pass, 0);
                self.sum::<S, T, SharedTables<S, T>>(simd, &pass, &|_, run| run(tables), all)
            });
        }
        // Each chunk makes all the tables anew: large chunks save work, and small ones share it.
        pass.chunk = (pass.groups / 16).clamp(8, 32);
        let turn = |component: usize, run: &mut dyn FnMut(&Tables<T>)| {
            self.with_spare(Tables::<T>::default, |tables| {
                tables.fill(simd, &pass, component);
                run(tables);
            });
        };
        self.sum::<S, T, SharedTables<S, T>>(simd, &pass, &turn, all)
    }

    /// Halves the groups down to a task, so the order of the sums does not depend on the threads.
    fn sum<S: Simd, T: Real, C: Crossing<S, T>>(
        &self,
        simd: S,
        pass: &Pass,
        turn: &Turn<C, S, T>,
        groups: Range<usize>,
    ) -> Result<Totals> {
        let chunks = groups.len().div_ceil(pass.chunk);
        if chunks > 1 && groups.len() > pass.groups.div_ceil(TASKS) {
            let middle = groups.start + chunks / 2 * pass.chunk;
            let (first, second) = rayon::join(
                || self.sum::<S, T, C>(simd, pass, turn, groups.start..middle),
                || self.sum::<S, T, C>(simd, pass, turn, middle..groups.end),
            );
            return Ok(first?.merge(second?));
        }
        self.with_spare(Workspace::<S, T, C>::new, |workspace| {
            let mut totals = Totals::zero(pass.program);
            for first in groups.clone().step_by(pass.chunk) {
                let chunk = &(first..groups.end.min(first + pass.chunk));
                workspace.start(simd, pass, chunk);
                for component in 0..self.mixing.weights.len() {
                    self.check_interruption()?;
                    turn(component, &mut |shared| {
                        workspace.run(simd, pass, shared, chunk, component);
                    });
                }
                workspace.finish(simd, pass, chunk, &mut totals);
            }
            Ok(totals)
        })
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
}
