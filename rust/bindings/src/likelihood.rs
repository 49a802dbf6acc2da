//! An alignment and a model, set up once for any number of trees.

use crate::convert::{self, raise};
use crate::runtime::{in_pool, pool};
use catcore::error::{Error, Result};
use catcore::likelihood::{self as core, Frequencies, Mixing, Parameters, Rates};
use catcore::search::alrt;
use catcore::tree::Tree;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

/// How often long work is asked about.
const POLL: Duration = Duration::from_millis(100);

pub type TreeArrays<'py> = (PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, f64>);
pub type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// The number of gamma categories, or else each category's weight and rate; the share of invariant
/// sites; and the weights of the components.
type MixingParts = (usize, Option<Vec<(f64, f64)>>, f64, Vec<f64>);

#[pyclass(frozen, module = "catcore._core")]
pub struct Likelihood {
    pub inner: core::Likelihood,
    threads: usize,
}

/// Where a method takes `check`, it calls that now and then, and ends if that raises.
#[pymethods]
impl Likelihood {
    #[new]
    fn new(
        py: Python<'_>,
        codes: PyReadonlyArray2<u8>,
        exchangeabilities: PyReadonlyArray2<f64>,
        profiles: PyReadonlyArray2<f64>,
        is_per_site: bool,
        mixing: MixingParts,
        threads: usize,
    ) -> PyResult<Self> {
        let (alignment, rates) =
            (convert::alignment(&codes)?, convert::matrix(&exchangeabilities)?);
        let rows = &convert::profiles(&profiles)?;
        let frequencies =
            if is_per_site { Frequencies::OfSites(rows) } else { Frequencies::OfComponents(rows) };
        let build = || core::Likelihood::new(&alignment, &rates, &frequencies, joined(mixing));
        Ok(Self { inner: in_pool(py, threads, build)?.map_err(raise)?, threads })
    }

    fn remixed(&self, mixing: MixingParts) -> PyResult<Self> {
        Ok(Self { inner: self.inner.remixed(joined(mixing)).map_err(raise)?, ..*self })
    }

    #[pyo3(signature = (tree, shape, check = None))]
    fn site_log_likelihoods<'py>(
        &self,
        py: Python<'py>,
        tree: TreeArrays,
        shape: f64,
        check: Option<Py<PyAny>>,
    ) -> PyResult<Array<'py, f64>> {
        let work = |tree: &Tree| self.inner.site_log_likelihoods(tree, shape);
        Ok(self.on_tree(py, tree, check, work)?.into_pyarray(py))
    }

    fn gradient<'py>(
        &self,
        py: Python<'py>,
        tree: TreeArrays,
        shape: f64,
    ) -> PyResult<(f64, Array<'py, f64>, f64)> {
        let gradient = self.on_tree(py, tree, None, |tree| self.inner.gradient(tree, shape))?;
        Ok((gradient.log_likelihood, gradient.lengths.into_pyarray(py), gradient.shape))
    }

    fn posterior_profiles<'py>(
        &self,
        py: Python<'py>,
        tree: TreeArrays,
        shape: f64,
        check: Py<PyAny>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let work = |tree: &Tree| self.inner.posterior_profiles(tree, shape);
        Ok(convert::profile_array(py, &self.on_tree(py, tree, Some(check), work)?))
    }

    /// The log-likelihood, its slopes in the logs of the parameters, and their products.
    fn slopes<'py>(
        &self,
        py: Python<'py>,
        tree: TreeArrays,
        shape: f64,
        exchangeabilities: bool,
        weights: bool,
        check: Py<PyAny>,
    ) -> PyResult<(f64, Array<'py, f64>, Array<'py, f64>)> {
        let of = Parameters { exchangeabilities, weights };
        let found =
            self.on_tree(py, tree, Some(check), |tree| self.inner.slopes(tree, shape, of))?;
        Ok((found.log_likelihood, found.slopes.into_pyarray(py), found.products.into_pyarray(py)))
    }

    fn alrt<'py>(
        &self,
        py: Python<'py>,
        tree: TreeArrays,
        shape: f64,
        replicates: usize,
        seed: u64,
        check: Py<PyAny>,
    ) -> PyResult<Array<'py, f64>> {
        let work = |tree: &Tree| alrt(&self.inner, tree, shape, replicates, seed);
        Ok(self.on_tree(py, tree, Some(check), work)?.into_pyarray(py))
    }
}

impl Likelihood {
    fn on_tree<R: Send>(
        &self,
        py: Python<'_>,
        (parents, lengths): TreeArrays,
        check: Option<Py<PyAny>>,
        work: impl FnOnce(&Tree) -> Result<R> + Send,
    ) -> PyResult<R> {
        let tree = convert::tree(self.inner.taxa(), &parents, &lengths)?;
        self.unless_given_up(py, check, || work(&tree))?.ok_or_else(|| raise(Error::Interrupted))
    }

    /// Does the work on the pool. It ends early if `give_up()` becomes true, or if that or a
    /// signal's handler raises.
    pub fn unless_given_up<R: Send>(
        &self,
        py: Python<'_>,
        give_up: Option<Py<PyAny>>,
        work: impl FnOnce() -> Result<R> + Send,
    ) -> PyResult<Option<R>> {
        let (pool, interrupted) = (pool(self.threads)?, &self.inner.interrupted);
        let mut answer = Ok(false);
        let outcome = py.detach(|| {
            pool.in_place_scope(|scope| {
                let (sender, receiver) = channel();
                scope.spawn(move |_| sender.send(work()).expect("the caller waits"));
                loop {
                    match receiver.recv_timeout(POLL) {
                        Ok(outcome) => return outcome,
                        // The work has panicked, which the scope passes on.
                        Err(RecvTimeoutError::Disconnected) => return Err(Error::Interrupted),
                        Err(RecvTimeoutError::Timeout) if matches!(answer, Ok(false)) => {
                            answer = Python::attach(|py| {
                                py.check_signals()?;
                                give_up.as_ref().map_or(Ok(false), |it| it.call0(py)?.is_truthy(py))
                            });
                            interrupted.store(!matches!(answer, Ok(false)), Ordering::Relaxed);
                        }
                        Err(RecvTimeoutError::Timeout) => {}
                    }
                }
            })
        });
        interrupted.store(false, Ordering::Relaxed);
        answer?;
        match outcome {
            Err(Error::Interrupted) => Ok(None),
            outcome => outcome.map(Some).map_err(raise),
        }
    }
}

fn joined((categories, given, invariant, weights): MixingParts) -> Mixing {
    Mixing { rates: given.map_or(Rates::Gamma(categories), Rates::Given), invariant, weights }
}
