//! The tree search, which Python advances a little at a time.

use crate::convert::{self, raise};
use crate::likelihood::{Array, Likelihood, TreeArrays};
use catcore::error::Error;
use catcore::search::{self, Constraint, Settings};
use catcore::tree::Tree;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use std::time::Instant;

#[derive(IntoPyObject)]
struct Outcome<'py> {
    parents: Array<'py, i64>,
    lengths: Array<'py, f64>,
    shape: f64,
    support: Array<'py, f64>,
    replicate_parents: Vec<Array<'py, i64>>,
    replicates: Vec<usize>,
}

#[pyclass(module = "catcore._core")]
pub struct Inference {
    likelihood: Py<Likelihood>,
    inner: search::Inference,
}

#[pymethods]
impl Inference {
    /// A constraint comes with the alignment's row of each of its tips.
    #[new]
    #[pyo3(signature = (likelihood, shape, topology, guide, constraint, replicates, seed, is_rough = false))]
    #[allow(clippy::too_many_arguments)]
    fn new(
        likelihood: Py<Likelihood>,
        shape: Option<f64>,
        topology: Option<TreeArrays>,
        guide: Option<TreeArrays>,
        constraint: Option<(TreeArrays, Vec<usize>)>,
        replicates: usize,
        seed: u64,
        is_rough: bool,
    ) -> PyResult<Self> {
        let taxa = likelihood.get().inner.taxa();
        let tree = |tips, (parents, lengths): TreeArrays| convert::tree(tips, &parents, &lengths);
        let constraint = match constraint {
            Some((arrays, rows)) => Constraint::new(&tree(rows.len(), arrays)?, &rows, taxa),
            None => Ok(Constraint::default()),
        };
        let settings = Settings {
            shape,
            topology: topology.map(|arrays| tree(taxa, arrays)).transpose()?,
            guide: guide.map(|arrays| tree(taxa, arrays)).transpose()?,
            constraint: constraint.map_err(raise)?,
            replicates,
            seed,
            is_rough,
        };
        let inner = search::Inference::new(&likelihood.get().inner, settings).map_err(raise)?;
        Ok(Self { likelihood, inner })
    }

    /// Takes steps for about `seconds`, and says whether all is done. A long step is given up, and leaves
    /// no trace, if `give_up()` becomes true or a signal's handler raises.
    fn advance(&mut self, py: Python<'_>, give_up: Py<PyAny>, seconds: f64) -> PyResult<bool> {
        let (likelihood, inference) = (self.likelihood.get(), &mut self.inner);
        let steps = || {
            let started = Instant::now();
            loop {
                inference.step(&likelihood.inner)?;
                if inference.is_finished() || started.elapsed().as_secs_f64() >= seconds {
                    return Ok(inference.is_finished());
                }
            }
        };
        Ok(likelihood.unless_given_up(py, Some(give_up), steps)? == Some(true))
    }

    /// The stage, its count of rounds, the best log-likelihood and the share that is done.
    fn progress(&self) -> (&'static str, usize, Option<f64>, Option<f64>) {
        let progress = self.inner.progress(&self.likelihood.get().inner);
        (progress.stage, progress.count, progress.log_likelihood, progress.fraction)
    }

    fn site_log_likelihoods<'py>(
        &self,
        py: Python<'py>,
        check: Py<PyAny>,
    ) -> PyResult<Array<'py, f64>> {
        let (likelihood, inference) = (self.likelihood.get(), &self.inner);
        let work = || inference.site_log_likelihoods(&likelihood.inner);
        let sites = likelihood.unless_given_up(py, Some(check), work)?;
        Ok(sites.ok_or_else(|| raise(Error::Interrupted))?.into_pyarray(py))
    }

    fn save(&self) -> Vec<u8> {
        self.inner.save()
    }

    fn restore(&mut self, saved: &[u8]) -> PyResult<()> {
        self.inner.restore(saved).map_err(raise)
    }

    fn outcome<'py>(&self, py: Python<'py>) -> PyResult<Outcome<'py>> {
        let outcome = py.detach(|| self.inner.outcome());
        let outcome =
            outcome.ok_or_else(|| raise(Error::Input("the search is not over".into())))?;
        let parents =
            |tree: &Tree| PyArray1::from_iter(py, tree.parents().iter().map(|&at| at as i64));
        Ok(Outcome {
            parents: parents(&outcome.tree),
            lengths: outcome.tree.lengths.into_pyarray(py),
            shape: outcome.shape,
            support: outcome.support.into_pyarray(py),
            replicate_parents: outcome.replicate_trees.iter().map(parents).collect(),
            replicates: outcome.replicates,
        })
    }
}
