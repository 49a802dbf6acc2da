//! How one tree's likelihood divides among rates and components, which gives each site's posterior
//! mean profile, and its slopes in the model's parameters.

use super::crossing::flow::PAIRS;
use super::lanes::{Lanes, Real, power_of_two, splat};
use super::mixing::Mixing;
use super::score::Totals;
use super::tally::Running;
use super::traversal::Pass;
use crate::alignment::STATES;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

/// The parameters in whose logs the slopes are taken. The order is: a factor on all lengths, the
/// gamma shape, the odds of an invariant site, each category's weight, each category's rate, and
/// then these. Weights count as unscaled, so that each can change alone.
#[derive(Clone, Copy, PartialEq)]
pub struct Parameters {
    pub exchangeabilities: bool,
    pub weights: bool,
}

/// More components than this are left out of the products of slopes, which grow as their square.
const MOST_PAIRED: usize = 520;

impl Parameters {
    /// How many there are, and how many of the first have their products summed.
    pub(super) fn counts(self, mixing: &Mixing) -> (usize, usize) {
        let others = 3 + 2 * mixing.categories() + PAIRS * usize::from(self.exchangeabilities);
        let weights = mixing.weights.len() * usize::from(self.weights);
        (others + weights, others + if weights > MOST_PAIRED { 0 } else { weights })
    }
}

/// Each entry has its own power of two, so that a new class rescales only those that it adds to.
pub struct Shares<S: Simd, T: Real> {
    /// The invariant sites come last. A slope here is that in the log of the rate.
    categories: Vec<Running<S, T>>,
    components: Vec<Running<S, T>>,
    exchanges: Vec<Running<S, T>>,
}

impl<S: Simd, T: Real> Shares<S, T> {
    pub fn new() -> Self {
        Self { categories: Vec::new(), components: Vec::new(), exchanges: Vec::new() }
    }

    pub fn start(&mut self, simd: S, pass: &Pass) {
        for (sums, count) in [
            (&mut self.categories, pass.classes.len() + 1),
            (&mut self.components, pass.mixing.weights.len()),
            (&mut self.exchanges, PAIRS * usize::from(pass.wanted.has_exchanges())),
        ] {
            sums.clear();
            sums.resize(count, Running::nothing(simd));
        }
    }

    #[inline(always)]
    pub fn add_class(&mut self, category: usize, component: usize, class: Running<S, T>) {
        add(&mut self.categories[category], class);
        add(&mut self.components[component], class);
    }

    #[simd]
    pub fn add_exchanges(&mut self, _: S, slopes: &[Lanes<S, T>; PAIRS], twos: Lanes<S, T>) {
        for (sum, &slope) in self.exchanges.iter_mut().zip(slopes) {
            add(sum, Running { likelihood: slope, slope, twos });
        }
    }

    /// Adds a row of 20 frequencies for each lane to the totals' sites.
    #[simd]
    pub fn add_profiles(&self, simd: S, pass: &Pass, whole: Running<S, T>, totals: &mut Totals) {
        let mut means = [splat::<S, T>(simd, 0.0); STATES];
        for (component, share) in self.components.iter().enumerate() {
            let posterior = share.likelihood * relative(share, whole);
            for (mean, frequency) in means.iter_mut().zip(pass.substitutions.profile(component)) {
                *mean = posterior.mul_add(T::of(frequency), *mean);
            }
        }
        for lane in 0..Lanes::<S, T>::LEN {
            totals.sites.extend(means.iter().map(|mean| mean[lane].wide()));
        }
    }

    /// Adds the slopes and their products. `counts` says how many sites each lane stands for.
    #[simd]
    pub fn add_slopes(
        &self,
        simd: S,
        pass: &Pass,
        parameters: Parameters,
        (whole, counts): (Running<S, T>, Lanes<S, T>),
        totals: &mut Totals,
    ) {
        let (all, paired) = parameters.counts(pass.mixing);
        let (invariant, categories) = self.categories.split_last().expect("there is a last one");
        let never = invariant.likelihood * relative(invariant, whole);
        let mut slopes = Vec::with_capacity(all);
        let odds = never - T::of(pass.mixing.invariant);
        slopes.extend([splat::<S, T>(simd, 0.0), whole.slope / whole.likelihood, odds]);
        for (share, class) in categories.iter().zip(pass.classes) {
            let prior = T::of(class.weight / (1.0 - pass.mixing.invariant));
            slopes.push((never - T::of(1.0)) * prior + share.likelihood * relative(share, whole));
        }
        for share in categories {
            let slope = share.slope * relative(share, whole);
            slopes[0] += slope;
            slopes.push(slope);
        }
        for share in &self.exchanges {
            slopes.push(share.slope * relative(share, whole));
        }
        for (share, &prior) in self.components.iter().zip(&pass.mixing.weights) {
            if parameters.weights {
                slopes.push(share.likelihood * relative(share, whole) - T::of(prior));
            }
        }

        totals.parameters.resize(all + paired * paired, 0.0);
        let (sums, products) = totals.parameters.split_at_mut(all);
        let mut site = vec![0.0; all];
        for lane in 0..Lanes::<S, T>::LEN {
            let count = counts[lane].wide();
            for ((own, sum), slope) in site.iter_mut().zip(&mut *sums).zip(&slopes) {
                *own = slope[lane].wide();
                *sum += count * *own;
            }
            for (first, row) in products.chunks_exact_mut(paired).enumerate() {
                let factor = count * site[first];
                for (product, second) in row.iter_mut().zip(&site[..=first]) {
                    *product += factor * second;
                }
            }
        }
    }
}

/// The term's power of two is never the smaller.
#[inline(always)]
fn add<S: Simd, T: Real>(sum: &mut Running<S, T>, term: Running<S, T>) {
    let carry = power_of_two::<S, T>(sum.twos - term.twos);
    sum.likelihood = sum.likelihood.mul_add(carry, term.likelihood);
    sum.slope = sum.slope.mul_add(carry, term.slope);
    sum.twos = term.twos;
}

/// What turns a part's sums into shares of the whole likelihood.
#[inline(always)]
fn relative<S: Simd, T: Real>(part: &Running<S, T>, whole: Running<S, T>) -> Lanes<S, T> {
    power_of_two::<S, T>(part.twos - whole.twos) / whole.likelihood
}
