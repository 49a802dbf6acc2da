//! The simulator.

use crate::convert::{self, raise};
use crate::runtime::in_pool;
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

/// Residue codes with a row for each of the tree's `tips`, and a column for each profile.
#[pyfunction]
#[pyo3(signature = (tips, tree, exchangeabilities, profiles, rates, *, normalise, seed, threads))]
#[allow(clippy::too_many_arguments)]
fn simulate<'py>(
    py: Python<'py>,
    tips: usize,
    tree: (PyReadonlyArray1<i64>, PyReadonlyArray1<f64>),
    exchangeabilities: PyReadonlyArray2<f64>,
    profiles: PyReadonlyArray2<f64>,
    rates: PyReadonlyArray1<f64>,
    normalise: bool,
    seed: u64,
    threads: usize,
) -> PyResult<Bound<'py, PyArray2<u8>>> {
    let tree = convert::tree(tips, &tree.0, &tree.1)?;
    let (matrix, profiles) = (convert::matrix(&exchangeabilities)?, convert::profiles(&profiles)?);
    let rates = rates.as_array().to_vec();
    let work = || catcore::simulate::simulate(&tree, &matrix, &profiles, &rates, normalise, seed);
    let alignment = in_pool(py, threads, work)?.map_err(raise)?;
    let code = |(taxon, site)| alignment.column(site)[taxon];
    Ok(Array2::from_shape_fn((tips, rates.len()), code).into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(simulate, module)?)
}
