//! The simulator.

use crate::convert::{self, raise};
use crate::runtime::in_pool;
use catcore::simulate::{self, Process, Sites};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyReadwriteArray2};
use pyo3::prelude::*;

/// Fills `codes`, a row for each tip, and `substitutions`. Arrays are C-contiguous.
#[pyfunction]
#[pyo3(signature = (
    codes, substitutions, *, tree, regimes, exchangeabilities, normalise, first, profiles,
    allocation, rates, key, threads
))]
#[allow(clippy::too_many_arguments)]
fn evolve(
    py: Python<'_>,
    mut codes: PyReadwriteArray2<u8>,
    mut substitutions: PyReadwriteArray1<u32>,
    tree: (PyReadonlyArray1<i64>, PyReadonlyArray1<f64>),
    regimes: Vec<usize>,
    exchangeabilities: PyReadonlyArray2<f64>,
    normalise: bool,
    first: usize,
    profiles: PyReadonlyArray2<f64>,
    allocation: PyReadonlyArray2<u32>,
    rates: PyReadonlyArray1<f64>,
    key: Vec<u64>,
    threads: usize,
) -> PyResult<()> {
    let tree = &convert::tree(codes.as_array().nrows(), &tree.0, &tree.1)?;
    let exchangeabilities = &convert::matrix(&exchangeabilities)?;
    let process = Process { tree, exchangeabilities, normalise, regimes: &regimes };
    let sites = Sites {
        first,
        profiles: profiles.as_slice()?.as_chunks().0,
        allocation: allocation.as_slice()?,
        rates: rates.as_slice()?,
    };
    let (codes, substitutions) = (codes.as_slice_mut()?, substitutions.as_slice_mut()?);
    let work = || simulate::evolve(&process, &sites, &key, codes, substitutions);
    in_pool(py, threads, work)?.map_err(raise)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("SIMULATION_BLOCK", simulate::BLOCK)?;
    module.add_function(wrap_pyfunction!(evolve, module)?)
}
