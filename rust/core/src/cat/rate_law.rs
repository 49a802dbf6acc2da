//! The likelihood of the sites' rates given their histories, with the categories summed out.

use super::history::add;
use super::lanes::{RATES, Uniforms};
use crate::random::Stream;
use crate::rates::gamma_rates;
use crate::simd::{self, exp};
use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};
use rayon::prelude::*;

/// The four rates, kept positive so that their logarithms are finite.
pub fn category_rates(shape: f64, stretch: f64) -> [f32; RATES] {
    let rates = gamma_rates(shape, RATES);
    std::array::from_fn(|category| (rates[category] * stretch).max(1e-20) as f32)
}

/// Each site's count of events, and how many it would expect at rate one. Under rate r its history
/// has a likelihood in proportion to r^events exp(-r exposure).
pub struct Evidence {
    pub sites: Vec<Sixteen>,
    count: usize,
    /// How many of those make a task: at most 60, so that a lane's product is finite.
    pub per_task: usize,
}

/// Places past the last site stay zero, which adds only a constant.
#[derive(Clone, Default)]
pub struct Sixteen {
    events: [f32; 16],
    exposures: [f32; 16],
}

impl Sixteen {
    #[inline(always)]
    pub fn set(&mut self, lane: usize, events: f32, exposure: f32) {
        (self.events[lane], self.exposures[lane]) = (events, exposure);
    }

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

/// The evidence of sites that all have one exposure, as under Poisson with no missing data.
pub struct Histogram {
    exposure: f64,
    /// How many sites have each number of events.
    sites: Vec<u32>,
}

impl Histogram {
    /// As `Evidence::log_likelihoods`, for one set of rates.
    pub fn log_likelihood(&self, rates: [f32; RATES]) -> f64 {
        let rates = rates.map(|rate| (f64::from(rate), f64::from(rate).ln()));
        let term = |(events, &sites): (u32, &u32)| {
            let logs = rates.map(|(rate, log)| f64::from(events) * log - rate * self.exposure);
            let largest = logs.into_iter().fold(f64::MIN, f64::max);
            let sum: f64 = logs.iter().map(|log| (log - largest).exp()).sum();
            f64::from(sites) * (largest + sum.ln())
        };
        (0..).zip(&self.sites).filter(|(_, sites)| **sites > 0).map(term).sum()
    }
}

impl Evidence {
    /// `chunk` sites make a task.
    pub fn new(sites: usize, chunk: usize) -> Self {
        Self {
            sites: vec![Sixteen::default(); sites.div_ceil(16)],
            count: sites,
            per_task: chunk / 16,
        }
    }

    pub fn histogram(&self) -> Option<Histogram> {
        let (exposure, mut sites) = (self.sites[0].exposures[0], vec![0; 256]);
        for site in 0..self.count {
            let Sixteen { events, exposures } = &self.sites[site / 16];
            if exposures[site % 16].to_bits() != exposure.to_bits() {
                return None;
            }
            *sites.get_mut(events[site % 16] as u16 as usize)? += 1;
        }
        Some(Histogram { exposure: exposure.into(), sites })
    }

    /// The log-likelihood of all histories under each set of rates, up to a constant.
    pub fn log_likelihoods(&self, sets: [[f32; RATES]; 3]) -> [f64; 3] {
        let sets = sets.map(|rates| rates.map(|rate| (rate, rate.ln())));
        let task = |sites: &[Sixteen]| {
            sets.map(|rates| dispatch!(simd::level(), simd => log_likelihood(simd, sites, &rates)))
        };
        let parts: Vec<[f64; 3]> =
            self.sites.par_chunks(self.per_task).with_min_len(8).map(task).collect();
        std::array::from_fn(|set| parts.iter().map(|part| part[set]).sum())
    }

    /// Returns the number of events that the sites then expect.
    pub fn draw_categories(
        &self,
        rates: [f32; RATES],
        categories: &mut [u8],
        stream: impl Fn(usize) -> Stream + Sync,
    ) -> f64 {
        let rates = rates.map(|rate| (rate, rate.ln()));
        let tasks =
            self.sites.par_chunks(self.per_task).zip(categories.par_chunks_mut(16 * self.per_task));
        let expected = tasks.enumerate().map(|(task, (sites, categories))| {
            let rng = &mut stream(task);
            dispatch!(simd::level(), simd => draw(simd, sites, &rates, categories, rng))
        });
        expected.collect::<Vec<f64>>().iter().sum()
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
fn draw<S: Simd>(
    simd: S,
    sites: &[Sixteen],
    rates: &Rates,
    out: &mut [u8],
    rng: &mut Stream,
) -> f64 {
    let (mut uniforms, mut expected) = (Uniforms::new(simd, rng), f32x16::splat(simd, 0.0));
    for (sixteen, categories) in sites.iter().zip(out.chunks_mut(16)) {
        let ([a, b, c, d], _) = sixteen.weigh(simd, rates);
        let target = uniforms.draw() * (a + b + c + d);
        let (mut passed, mut rate) = (i32x16::splat(simd, 0), f32x16::splat(simd, rates[0].0));
        for (sum, next) in [a, a + b, a + b + c].into_iter().zip(&rates[1..]) {
            let is_past = sum.simd_le(target);
            passed -= is_past.to_vector();
            rate = is_past.select(f32x16::splat(simd, next.0), rate);
        }
        expected = rate.mul_add(sixteen.exposures, expected);
        categories.iter_mut().zip(*passed).for_each(|(category, passed)| *category = passed as u8);
    }
    expected.reduce_sum().into()
}
