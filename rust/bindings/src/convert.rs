//! NumPy arrays to the core's types and back, and the core's errors to exceptions.

use catcore::alignment::{Alignment, Matrix, Profile, STATES};
use catcore::error::{Error, require};
use catcore::tree::Tree;
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

pyo3::import_exception!(catcore.errors, InputError);
pyo3::import_exception!(catcore.errors, NumericalError);

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Input(message) => InputError::new_err(message),
        Error::NotFinite(_) => NumericalError::new_err(error.to_string()),
        Error::Interrupted => pyo3::exceptions::PyKeyboardInterrupt::new_err(()),
    }
}

/// `codes` has a row for each taxon.
pub fn alignment(codes: &PyReadonlyArray2<u8>) -> PyResult<Alignment> {
    let codes = codes.as_array();
    Alignment::from_columns(codes.nrows(), codes.t().iter().copied().collect()).map_err(raise)
}

/// `parents` and `lengths` have an entry for each branch, as in `catcore::tree::Tree`.
pub fn tree(
    tips: usize,
    parents: &PyReadonlyArray1<i64>,
    lengths: &PyReadonlyArray1<f64>,
) -> PyResult<Tree> {
    let parents = parents.as_array().iter().map(|&parent| parent as usize).collect();
    Tree::new(tips, parents, lengths.as_array().to_vec()).map_err(raise)
}

pub fn profiles(rows: &PyReadonlyArray2<f64>) -> PyResult<Vec<Profile>> {
    let rows = rows.as_array();
    require(rows.ncols() == STATES, "each row needs 20 values").map_err(raise)?;
    Ok(rows.rows().into_iter().map(|row| std::array::from_fn(|state| row[state])).collect())
}

pub fn matrix(rows: &PyReadonlyArray2<f64>) -> PyResult<Matrix> {
    profiles(rows)?.try_into().map_err(|_| InputError::new_err("the matrix needs 20 rows"))
}

pub fn profile_array<'py>(py: Python<'py>, rows: &[Profile]) -> Bound<'py, PyArray2<f64>> {
    Array2::from_shape_fn((rows.len(), STATES), |(row, state)| rows[row][state]).into_pyarray(py)
}
