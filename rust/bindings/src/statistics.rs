//! Resampling of sites, correlations and the test of symmetry.

use crate::convert::{self, raise};
use crate::runtime::in_pool;
use catcore::error::require;
use catcore::{parsimony, resampling, statistics, symmetry};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use rayon::prelude::*;

type Values<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(module = "catcore._core", frozen)]
struct SiteValues(resampling::SiteValues);

#[pymethods]
impl SiteValues {
    /// Each row of `values` has an entry for each site. `groups` counts each group's sites.
    #[new]
    fn new(values: PyReadonlyArray2<f64>, groups: Vec<usize>) -> PyResult<Self> {
        resampling::SiteValues::new(values.as_slice()?, &groups).map(Self).map_err(raise)
    }

    fn resampled_sums<'py>(
        &self,
        py: Python<'py>,
        parts: Vec<usize>,
        seed: u64,
        replicates: (usize, usize),
        threads: usize,
    ) -> PyResult<Values<'py>> {
        let work = || self.0.resampled_sums(&parts, seed, replicates.0..replicates.1);
        Ok(in_pool(py, threads, work)?.into_pyarray(py))
    }
}

/// For `taxon` against each later one: sites, differences, statistic, degrees of freedom and p.
#[pyfunction]
fn bowker_tests<'py>(
    py: Python<'py>,
    codes: PyReadonlyArray2<u8>,
    taxon: usize,
    threads: usize,
) -> PyResult<Values<'py>> {
    let (taxa, sites) = (codes.shape()[0], codes.shape()[1]);
    require(taxon < taxa && sites > 0, "there is no such taxon").map_err(raise)?;
    let (own, later) = codes.as_slice()?[taxon * sites..].split_at(sites);
    let row = |other: &[u8]| {
        let test = symmetry::bowker(own, other);
        [test.sites.into(), test.differences.into(), test.statistic, test.degrees.into(), test.p]
    };
    let rows: Vec<[f64; 5]> =
        in_pool(py, threads, || later.par_chunks_exact(sites).map(row).collect())?;
    Ok(rows.into_flattened().into_pyarray(py))
}

/// The columns that have a residue, and the sums of their distinct residues and fewest changes.
#[pyfunction]
fn parsimony_totals(
    py: Python<'_>,
    codes: PyReadonlyArray2<u8>,
    tree: (PyReadonlyArray1<i64>, PyReadonlyArray1<f64>),
    threads: usize,
) -> PyResult<[u64; 3]> {
    let alignment = convert::alignment(&codes)?;
    let tree = convert::tree(alignment.taxa(), &tree.0, &tree.1)?;
    in_pool(py, threads, || parsimony::totals(&alignment, &tree))
}

#[pyfunction]
fn inversions(py: Python<'_>, ranks: PyReadonlyArray1<u32>) -> PyResult<u64> {
    let ranks = ranks.as_slice()?;
    Ok(py.detach(|| statistics::inversions(ranks)))
}

#[pyfunction]
fn correlation_tail(correlation: f64, pairs: usize) -> f64 {
    statistics::correlation_tail(correlation, pairs)
}

/// The chance that χ² exceeds each statistic. It is NaN where there is no test.
#[pyfunction]
fn chi_square_tail<'py>(
    py: Python<'py>,
    values: PyReadonlyArray1<f64>,
    degrees: PyReadonlyArray1<f64>,
) -> Values<'py> {
    let tail = |(&value, &degrees): (&f64, &f64)| {
        let is_test = value.is_finite() && degrees.is_finite() && degrees > 0.0;
        if is_test { statistics::chi_squared_tail(value, degrees) } else { f64::NAN }
    };
    values.as_array().iter().zip(degrees.as_array()).map(tail).collect::<Vec<_>>().into_pyarray(py)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<SiteValues>()?;
    module.add_function(wrap_pyfunction!(bowker_tests, module)?)?;
    module.add_function(wrap_pyfunction!(chi_square_tail, module)?)?;
    module.add_function(wrap_pyfunction!(parsimony_totals, module)?)?;
    module.add_function(wrap_pyfunction!(inversions, module)?)?;
    module.add_function(wrap_pyfunction!(correlation_tail, module)?)
}
