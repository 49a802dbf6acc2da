//! Site likelihoods and substitution counts under draws of the CAT sampler.

use crate::convert::{self, raise};
use crate::runtime::in_pool;
use catcore::cat::{Data, Scorer};
use catcore::error::Result;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

/// Exchangeabilities, branch lengths, the gamma shape and profiles.
pub type Parameters<'py> =
    (PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, f64>, f64, PyReadonlyArray2<'py, f64>);

#[pyclass(module = "catcore._core", frozen)]
pub struct DrawScorer {
    data: Data,
    threads: usize,
}

impl DrawScorer {
    /// Runs `work` on the pool, with the GIL released.
    pub fn score<T: Send>(
        &self,
        py: Python<'_>,
        (matrix, lengths, shape, profiles): &Parameters,
        work: impl FnOnce(&Scorer) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (matrix, profiles) = (convert::matrix(matrix)?, convert::profiles(profiles)?);
        let lengths = lengths.as_array().to_vec();
        let scorer = Scorer {
            data: &self.data,
            exchangeabilities: &matrix,
            lengths: &lengths,
            shape: *shape,
            profiles: &profiles,
        };
        in_pool(py, self.threads, || work(&scorer))?.map_err(raise)
    }
}

#[pymethods]
impl DrawScorer {
    #[new]
    fn new(
        codes: PyReadonlyArray2<u8>,
        tree: (PyReadonlyArray1<i64>, PyReadonlyArray1<f64>),
        threads: usize,
    ) -> PyResult<Self> {
        let alignment = convert::alignment(&codes)?;
        let tree = convert::tree(alignment.taxa(), &tree.0, &tree.1)?;
        Ok(Self { data: Data::new(&alignment, tree).map_err(raise)?, threads })
    }

    fn log_likelihoods<'py>(
        &self,
        py: Python<'py>,
        parameters: Parameters,
        sites: PyReadonlyArray1<u32>,
        profiles: PyReadonlyArray1<u32>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (sites, profiles) = (sites.as_slice()?, profiles.as_slice()?);
        let values = self.score(py, &parameters, |draw| draw.log_likelihoods(sites, profiles))?;
        Ok(values.into_pyarray(py))
    }

    fn substitutions<'py>(
        &self,
        py: Python<'py>,
        parameters: Parameters,
        allocation: PyReadonlyArray1<u32>,
        key: Vec<u64>,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let allocation = allocation.as_slice()?;
        let counts = self.score(py, &parameters, |draw| draw.substitutions(allocation, &key))?;
        Ok(counts.into_pyarray(py))
    }

    fn rates<'py>(
        &self,
        py: Python<'py>,
        parameters: Parameters,
        allocation: PyReadonlyArray1<u32>,
        key: Vec<u64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let allocation = allocation.as_slice()?;
        Ok(self.score(py, &parameters, |draw| draw.rates(allocation, &key))?.into_pyarray(py))
    }

    /// Each of the `others` is the same sites on another tree, with that tree's lengths.
    #[allow(clippy::too_many_arguments)]
    fn mixture_log_likelihoods<'py>(
        &self,
        py: Python<'py>,
        parameters: Parameters,
        others: Vec<(Py<Self>, Vec<f64>)>,
        sizes: PyReadonlyArray1<f64>,
        allocation: Option<PyReadonlyArray1<u32>>,
        pruned: usize,
        seed: u64,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let sizes = sizes.as_slice()?;
        let own = allocation.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        let work = |draw: &Scorer| {
            let moved = others.iter();
            let moved =
                moved.map(|(on, lengths)| Scorer { data: &on.get().data, lengths, ..*draw });
            draw.mixture_log_likelihoods(&moved.collect::<Vec<_>>(), sizes, own, pruned, seed)
        };
        Ok(self.score(py, &parameters, work)?.into_pyarray(py))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<DrawScorer>()
}
