//! The CAT sampler's chains.

use crate::convert::{self, raise};
use crate::runtime::in_pool;
use catcore::alignment::STATES;
use catcore::cat::{Chain, Data, Exchange, Model, Priors, State, Sums};
use catcore::error::Result;
use numpy::ndarray::Array3;
use numpy::{
    IntoPyArray, PyArray1, PyArray3, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2,
    PyReadwriteArray3,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::prelude::*;
use std::sync::Arc;
use std::time::Instant;

const COLUMNS: usize = 9;

#[pyclass(module = "catcore._core")]
struct Chains {
    chains: Vec<Chain>,
    threads: usize,
}

#[pymethods]
impl Chains {
    /// One chain for each of `states`, where `None` asks for a new start. Free exchangeabilities
    /// start near the given ones. The chains are numbered from `first_chain`.
    #[new]
    #[pyo3(signature = (codes, tree, *, exchangeabilities, exchange, shape, seed, states, threads, fixed_profiles=None, first_chain=0, warm_up=0))]
    #[allow(clippy::too_many_arguments)]
    fn new(
        py: Python<'_>,
        codes: PyReadonlyArray2<u8>,
        tree: (PyReadonlyArray1<i64>, PyReadonlyArray1<f64>),
        exchangeabilities: PyReadonlyArray2<f64>,
        exchange: &str,
        shape: Option<f64>,
        seed: u64,
        states: Vec<Option<Bound<'_, PyDict>>>,
        threads: usize,
        fixed_profiles: Option<PyReadonlyArray2<f64>>,
        first_chain: usize,
        warm_up: u64,
    ) -> PyResult<Self> {
        let alignment = convert::alignment(&codes)?;
        let tree = convert::tree(alignment.taxa(), &tree.0, &tree.1)?;
        let data = Arc::new(Data::new(&alignment, tree).map_err(raise)?);
        let matrix = Box::new(convert::matrix(&exchangeabilities)?);
        let exchange = match exchange {
            "poisson" => Exchange::Poisson,
            "fixed" => Exchange::Fixed(matrix),
            _ => Exchange::Free(matrix),
        };
        let fixed_profiles = fixed_profiles.as_ref().map(convert::profiles).transpose()?;
        let priors = Priors::default();
        let model = Model { exchange, fixed_shape: shape, fixed_profiles, priors, warm_up };
        let states = states.iter().map(|state| state.as_ref().map(read_state).transpose());
        let states: Vec<Option<State>> = states.collect::<PyResult<_>>()?;
        let chain = |(number, state)| {
            Chain::new(data.clone(), model.clone(), seed, (first_chain + number) as u64, state)
        };
        let chains: Result<_> =
            in_pool(py, threads, || states.into_par_iter().enumerate().map(chain).collect())?;
        Ok(Self { chains: chains.map_err(raise)?, threads })
    }

    /// Runs every chain for `sweeps`, adding each state to the chain's sums. Returns the trace.
    fn run<'py>(
        &mut self,
        py: Python<'py>,
        sweeps: usize,
        mut profile_sums: PyReadwriteArray3<f64>,
        mut rate_sums: PyReadwriteArray2<f64>,
        mut exchangeability_sums: PyReadwriteArray3<f64>,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let sites = self.chains[0].state().allocation.len();
        let profile_sums = profile_sums.as_slice_mut()?.as_chunks_mut::<STATES>().0;
        let matrix_sums = exchangeability_sums.as_slice_mut()?.as_chunks_mut::<STATES>().0;
        let parts = (
            &mut self.chains,
            profile_sums.par_chunks_exact_mut(sites),
            rate_sums.as_slice_mut()?.par_chunks_exact_mut(sites),
            matrix_sums.par_chunks_exact_mut(STATES),
        );
        let rows: Result<Vec<Vec<_>>> = in_pool(py, self.threads, || {
            let runs = parts.into_par_iter().map(|(chain, profiles, rates, exchangeabilities)| {
                let sums = &mut Sums { profiles, rates, exchangeabilities };
                (0..sweeps).map(|_| timed_sweep(chain, sums)).collect()
            });
            runs.collect()
        })?;
        let rows = rows.map_err(raise)?;
        let shape = (rows.len(), sweeps, COLUMNS);
        Ok(Array3::from_shape_fn(shape, |(chain, row, column)| rows[chain][row][column])
            .into_pyarray(py))
    }

    fn state<'py>(&self, py: Python<'py>, chain: usize) -> PyResult<Bound<'py, PyDict>> {
        let state = self.chains[chain].state();
        let fields = PyDict::new(py);
        fields.set_item("sweeps", state.sweeps)?;
        fields.set_item("lengths", PyArray1::from_slice(py, &state.lengths))?;
        fields.set_item("length_rate", state.length_rate)?;
        fields.set_item("shape", state.shape)?;
        fields
            .set_item("exchangeabilities", convert::profile_array(py, &state.exchangeabilities))?;
        fields.set_item("concentration", state.concentration)?;
        fields.set_item("base", PyArray1::from_slice(py, &state.base))?;
        fields.set_item("log_profiles", convert::profile_array(py, &state.log_profiles))?;
        fields.set_item("weights", PyArray1::from_slice(py, &state.weights))?;
        fields.set_item("allocation", PyArray1::from_slice(py, &state.allocation))?;
        Ok(fields)
    }
}

fn timed_sweep(chain: &mut Chain, sums: &mut Sums) -> Result<[f64; COLUMNS]> {
    let started = Instant::now();
    let row = chain.sweep(sums)?;
    Ok([
        started.elapsed().as_secs_f64(),
        row.log_likelihood,
        row.length,
        row.shape,
        row.components as f64,
        row.entropy,
        row.base_total,
        row.exchangeability_entropy,
        row.exchangeability_mean,
    ])
}

fn read_state(fields: &Bound<'_, PyDict>) -> PyResult<State> {
    let field = |name| fields.as_any().get_item(name);
    let floats = |name| -> PyResult<Vec<f64>> {
        Ok(field(name)?.extract::<PyReadonlyArray1<f64>>()?.as_array().to_vec())
    };
    Ok(State {
        sweeps: field("sweeps")?.extract()?,
        lengths: floats("lengths")?,
        length_rate: field("length_rate")?.extract()?,
        shape: field("shape")?.extract()?,
        exchangeabilities: convert::matrix(&field("exchangeabilities")?.extract()?)?,
        concentration: field("concentration")?.extract()?,
        base: floats("base")?.as_slice().try_into()?,
        log_profiles: convert::profiles(&field("log_profiles")?.extract()?)?,
        weights: floats("weights")?,
        allocation: field("allocation")?.extract::<PyReadonlyArray1<u32>>()?.as_array().to_vec(),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Chains>()
}
