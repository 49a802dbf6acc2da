//! Threads and instruction sets.

use crate::convert::raise;
use catcore::{rates, simd};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::{Arc, Mutex};

/// Runs `work` on a pool of `threads` threads, with the GIL released.
pub fn in_pool<T: Send>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce() -> T + Send,
) -> PyResult<T> {
    let pool = pool(threads)?;
    Ok(py.detach(|| pool.install(work)))
}

/// Pools are kept between calls. A forked child has none of its parent's threads, so the key
/// includes the process.
pub fn pool(threads: usize) -> PyResult<Arc<ThreadPool>> {
    type Key = (u32, usize);
    static POOLS: Mutex<Vec<(Key, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    let key = (std::process::id(), threads);
    let mut pools = POOLS.lock().expect("nothing panics under this lock");
    if let Some((_, pool)) = pools.iter().find(|(known, _)| *known == key) {
        return Ok(Arc::clone(pool));
    }
    let built = ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = Arc::new(built.map_err(|error| PyOSError::new_err(error.to_string()))?);
    pools.push((key, Arc::clone(&pool)));
    Ok(pool)
}

/// The cores that this process may use, after its affinity mask and its cgroup quota.
#[pyfunction]
fn available_threads() -> PyResult<usize> {
    Ok(std::thread::available_parallelism()?.get())
}

#[pyfunction]
fn simd_levels() -> Vec<&'static str> {
    simd::levels().iter().map(|(name, _)| *name).collect()
}

#[pyfunction]
fn set_simd_level(name: &str) -> PyResult<()> {
    simd::set_level(name).map_err(raise)
}

#[pyfunction]
fn gamma_rates(py: Python<'_>, shape: f64, categories: usize) -> Bound<'_, PyArray1<f64>> {
    rates::gamma_rates(shape, categories).into_pyarray(py)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(available_threads, module)?)?;
    module.add_function(wrap_pyfunction!(simd_levels, module)?)?;
    module.add_function(wrap_pyfunction!(set_simd_level, module)?)?;
    module.add_function(wrap_pyfunction!(gamma_rates, module)?)
}
