//! `catcore._core`: NumPy arrays in and out of the core, with the GIL released.

// PyO3 hands over its arguments by value.
#![allow(clippy::needless_pass_by_value)]

mod convert;
mod inference;
mod likelihood;
mod runtime;
mod sampler;
mod scoring;
mod simulate;
mod statistics;
mod text;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    runtime::register(module)?;
    text::register(module)?;
    statistics::register(module)?;
    module.add_class::<likelihood::Likelihood>()?;
    module.add_class::<inference::Inference>()?;
    sampler::register(module)?;
    scoring::register(module)?;
    simulate::register(module)?;
    Ok(())
}
