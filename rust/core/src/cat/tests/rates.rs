//! The likelihood of the gamma rates, given the histories.

use crate::cat::rate_law::{Evidence, category_rates};

#[test]
fn the_rates_likelihood_matches_a_direct_sum() {
    let site = |site: usize| ((site % 23) as f32, 0.5 + (site % 17) as f32);
    let sets = [0.3, 1.0, 4.0].map(|shape| category_rates(shape, 1.2));
    let mut evidence = Evidence::new(2005, 960);
    (0..2005).for_each(|at| evidence.sites[at / 16].set(at % 16, site(at).0, site(at).1));
    let found = evidence.log_likelihoods(sets);
    let exact = sets.map(|rates| {
        let term = |(events, exposure): (f32, f32), rate: f64| {
            rate.powf(events.into()) * (-rate * f64::from(exposure)).exp()
        };
        let total = |index| rates.iter().map(|&rate| term(site(index), rate.into())).sum::<f64>();
        (0..2005).map(|index| total(index).ln()).sum::<f64>()
    });
    assert!((1..3).all(|set| (found[set] - found[0] - exact[set] + exact[0]).abs() < 5e-3));
}

#[test]
fn sites_of_one_exposure_have_the_same_likelihood_as_a_histogram() {
    let sets = [0.3, 1.0, 4.0].map(|shape| category_rates(shape, 1.2));
    let mut evidence = Evidence::new(2005, 960);
    (0..2005).for_each(|at| evidence.sites[at / 16].set(at % 16, (at * at % 23) as f32, 3.5));
    let (histogram, each) = (evidence.histogram().unwrap(), evidence.log_likelihoods(sets));
    let found = sets.map(|rates| histogram.log_likelihood(rates));
    assert!((1..3).all(|set| (found[set] - found[0] - each[set] + each[0]).abs() < 5e-3));
    for (events, exposure) in [(1.0, 3.4), (70_000.0, 3.5)] {
        evidence.sites[125].set(4, events, exposure);
        assert!(evidence.histogram().is_none());
    }
}
