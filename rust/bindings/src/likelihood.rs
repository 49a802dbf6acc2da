//! An alignment and a model, set up once for any number of trees.

use crate::convert::{self, raise};
use crate::runtime::in_pool;
use catcore::likelihood as core;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

#[pyclass(frozen, module = "catcore._core")]
pub struct Likelihood {
    pub inner: core::Likelihood,
    pub threads: usize,
}

#[pymethods]
impl Likelihood {
    #[new]
    fn new(
        py: Python<'_>,
        codes: PyReadonlyArray2<u8>,
        exchangeabilities: PyReadonlyArray2<f64>,
        profiles: PyReadonlyArray2<f64>,
        categories: usize,
        threads: usize,
    ) -> PyResult<Self> {
        let (alignment, rates) =
            (convert::alignment(&codes)?, convert::matrix(&exchangeabilities)?);
        let profiles = convert::profiles(&profiles)?;
        let build = || core::Likelihood::new(&alignment, &rates, &profiles, categories);
        Ok(Self { inner: in_pool(py, threads, build)?.map_err(raise)?, threads })
    }

    fn site_log_likelihoods<'py>(
        &self,
        py: Python<'py>,
        parents: PyReadonlyArray1<i64>,
        lengths: PyReadonlyArray1<f64>,
        shape: f64,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let tree = convert::tree(self.inner.taxa(), &parents, &lengths)?;
        let sites = in_pool(py, self.threads, || self.inner.site_log_likelihoods(&tree, shape))?;
        Ok(sites.map_err(raise)?.into_pyarray(py))
    }

    fn gradient<'py>(
        &self,
        py: Python<'py>,
        parents: PyReadonlyArray1<i64>,
        lengths: PyReadonlyArray1<f64>,
        shape: f64,
    ) -> PyResult<(f64, Bound<'py, PyArray1<f64>>, f64)> {
        let tree = convert::tree(self.inner.taxa(), &parents, &lengths)?;
        let gradient = in_pool(py, self.threads, || self.inner.gradient(&tree, shape))?;
        let gradient = gradient.map_err(raise)?;
        Ok((gradient.log_likelihood, gradient.lengths.into_pyarray(py), gradient.shape))
    }
}
