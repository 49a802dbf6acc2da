//! The likelihood of the sites' rates given their histories, with the categories summed out.

use super::history::add;
use super::lanes::{RATES, pick_rate};
use crate::random::Stream;
use crate::rates::gamma_rates;
use crate::simd::{self, exp};
use fearless_simd::{dispatch, f32x16, prelude::*};
use rayon::prelude::*;

/// The four rates, kept positive so that their logarithms are finite.
pub fn category_rates(shape: f64, stretch: f64) -> [f32; RATES] {
    let rates = gamma_rates(shape, RATES);
    std::array::from_fn(|category| (rates[category] * stretch).max(1e-20) as f32)
}

/// Each site's count of events, and how many it would expect at rate one. Under rate r its history
/// has a likelihood in proportion to r^events exp(-r exposure).
pub struct Evidence {
    tasks: Vec<Vec<Sixteen>>,
}

/// Places past the last site stay zero, which adds only a constant.
#[derive(Clone, Default)]
struct Sixteen {
    events: [f32; 16],
    exposures: [f32; 16],
}

impl Sixteen {
    /// Each category's likelihood over the largest, and the logarithm of that largest.
    #[inline(always)]
    fn weigh<S: Simd>(&self, simd: S, rates: &Rates) -> ([f32x16<S>; RATES], f32x16<S>) {
        let events = f32x16::load_array_ref(simd, &self.events);
        let exposures = f32x16::load_array_ref(simd, &self.exposures);
        let mut terms = [events; RATES];
        for (term, &(rate, log)) in terms.iter_mut().zip(rates) {
            *term = events.mul_add(log, exposures * -rate);
        }
        let largest = terms[0].max(terms[1]).max(terms[2].max(terms[3]));
        for term in &mut terms {
            *term = exp(*term - largest);
        }
        (terms, largest)
    }
}

/// Each category's rate with its logarithm.
type Rates = [(f32, f32); RATES];

impl Evidence {
    /// `chunk` sites make a task: a multiple of 16 up to 960, so that a lane's product is finite.
    pub fn new(chunk: usize, sites: usize, site: impl Fn(usize) -> (f32, f32) + Sync) -> Self {
        let task = |task: usize| {
            let count = chunk.min(sites - task * chunk);
            let mut values = vec![Sixteen::default(); count.div_ceil(16)];
            for index in 0..count {
                let Sixteen { events, exposures } = &mut values[index / 16];
                (events[index % 16], exposures[index % 16]) = site(task * chunk + index);
            }
            values
        };
        Self { tasks: (0..sites.div_ceil(chunk)).into_par_iter().map(task).collect() }
    }

    /// The log-likelihood of all histories under each set of rates, up to a constant.
    pub fn log_likelihoods(&self, sets: [[f32; RATES]; 3]) -> [f64; 3] {
        let sets = sets.map(|rates| rates.map(|rate| (rate, rate.ln())));
        let task = |sites: &Vec<Sixteen>| {
            sets.map(|rates| dispatch!(simd::level(), simd => log_likelihood(simd, sites, &rates)))
        };
        let parts: Vec<[f64; 3]> = self.tasks.par_iter().with_min_len(8).map(task).collect();
        std::array::from_fn(|set| parts.iter().map(|part| part[set]).sum())
    }

    pub fn draw_categories(
        &self,
        rates: [f32; RATES],
        categories: &mut [u8],
        stream: impl Fn(usize) -> Stream + Sync,
    ) {
        let rates = rates.map(|rate| (rate, rate.ln()));
        let tasks = self.tasks.par_iter().zip(categories.par_chunks_mut(16 * self.tasks[0].len()));
        tasks.enumerate().for_each(|(task, (sites, categories))| {
            let rng = &mut stream(task);
            dispatch!(simd::level(), simd => draw(simd, sites, &rates, categories, rng));
        });
    }
}

#[inline(always)]
fn log_likelihood<S: Simd>(simd: S, sites: &[Sixteen], rates: &Rates) -> f64 {
    let mut largest_sums = [0.0; 16];
    let mut products = f32x16::splat(simd, 1.0);
    for sixteen in sites {
        let (terms, largest) = sixteen.weigh(simd, rates);
        products *= terms[0] + terms[1] + terms[2] + terms[3];
        add(&mut largest_sums, &largest.map(f64::from));
    }
    let halves = products.as_chunks::<8>().0.iter().map(|half| half.map(f64::from));
    largest_sums.iter().sum::<f64>()
        + halves.map(|half| half.iter().product::<f64>().ln()).sum::<f64>()
}

#[inline(always)]
fn draw<S: Simd>(simd: S, sites: &[Sixteen], rates: &Rates, out: &mut [u8], rng: &mut Stream) {
    for (sixteen, categories) in sites.iter().zip(out.chunks_mut(16)) {
        let (terms, _) = sixteen.weigh(simd, rates);
        for (lane, category) in categories.iter_mut().enumerate() {
            *category = pick_rate(std::array::from_fn(|rate| terms[rate][lane]), rng).0 as u8;
        }
    }
}
