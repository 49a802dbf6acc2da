//! Sites' draws of a component against their exact probabilities, at every SIMD level.

use super::{EQUAL, lg, mean_and_error, pick};
use crate::alignment::STATES;
use crate::cat::allocation::Allocator;
use crate::cat::component::Component;
use crate::cat::few::{Few, HEADROOM, MOST_ARRIVALS};
use crate::cat::history::Summary;
use crate::cat::menu::{Lanes, Menus, NONE, VECTORS};
use crate::cat::profiles::draw_log_profile;
use crate::cat::rate_law::category_rates;
use crate::cat::slots::Site;
use crate::random::stream;
use crate::simd::levels;
use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};

#[test]
fn allocation_follows_the_exact_probabilities() {
    let (atoms, draws, rng) = (235, 30_000, &mut stream(&[8]));
    let atom = |_| Component::new(&draw_log_profile(&[2.0; STATES], rng), &lg());
    let components: Vec<Component> = (0..atoms).map(atom).collect();
    let weights: Vec<f64> = (0..atoms).map(|atom| 0.1 / (5 + atom) as f64).collect();
    let (least, rates) = (weights[atoms - 4], category_rates(0.7, 1.0));
    let mut summary = Summary { visited: 1 << 2 | 1 << 17, events: 2, ..Summary::default() };
    (summary.arrivals[2], summary.arrivals[17]) = (2.0, 1.0);
    (summary.times[2], summary.times[17]) = (1.5, 0.5);
    let chance = |(component, &weight): (&Component, &f64)| {
        let exposure = f64::from(rates[2] * (1.5 * component.exits[2] + 0.5 * component.exits[17]));
        let fit = component.profile[2].powi(2) * component.profile[17] * (-exposure).exp();
        weight * fit
    };
    let chances: Vec<f64> = components.iter().zip(&weights).map(chance).collect();
    let menus = Menus::new(&components, &weights, least, draws, true);
    let is_offered = |residue, atom: usize| menus.of(residue).places[atom] != NONE;
    assert!((0..atoms).any(|atom| is_offered(2, atom) != is_offered(17, atom)));
    let allocator =
        Allocator { menus, components: &components, summaries: &[summary], rates: Some(rates) };
    let site = |index: usize| Site {
        column: 0,
        summary: 0,
        commonest: [2, 17][index / 101 % 2],
        few: Few::NONE,
    };
    let (sites, categories): (Vec<Site>, _) = ((0..draws).map(site).collect(), vec![2; draws]);
    let before: Vec<u32> = (0..draws).map(|_| pick(chances.iter().copied(), rng) as u32).collect();
    let speed = |label: u32| components[label as usize].speed;
    let usual = mean_and_error(before.iter().map(|&label| speed(label))).0;
    for &(name, simd_level) in levels() {
        let mut labels = before.clone();
        for round in 0..20 {
            let task = (&sites[..], &categories[..], &mut labels[..]);
            dispatch!(simd_level, simd => allocator.choose(simd, task, &mut Vec::new(), rng));
            if round == 0 {
                let pairs = before.iter().zip(&labels);
                let (covariance, error) =
                    mean_and_error(pairs.map(|(&a, &b)| (speed(a) - usual) * (speed(b) - usual)));
                assert!(covariance < -20.0 * error, "{name}: the draws are not reflected");
            }
        }
        for (atom, chance) in (0..).zip(&chances) {
            let expected = draws as f64 * chance / chances.iter().sum::<f64>();
            let found = labels.iter().filter(|&&label| label == atom).count() as f64;
            assert!((found - expected).abs() <= 4.5 * expected.sqrt(), "{name}: atom {atom}");
        }
    }
}

#[test]
fn rough_chances_are_corrected() {
    // Between them, these shifts put each atom's rough chance at its best and at its worst.
    for shift in [0.0, 0.22, 0.44, 0.7] {
        let (draws, rng) = (100_000, &mut stream(&[11]));
        let logs = [0.5_f64, 0.1, 0.3].map(|first| {
            std::array::from_fn(|b| if b == 0 { first } else { (1.0 - first) / 19.0 }.ln())
        });
        let components = logs.map(|logs| Component::new(&logs, &lg()));
        let mut summary = Summary::default();
        summary.arrive(0);
        summary.times[0] = 0.6;
        let chances = [0.0, 0.44, -0.3].map(|log: f64| (log + shift - 9.0).exp2());
        let fit = |atom: &Component| atom.profile[0] * (-0.6 * f64::from(atom.exits[0])).exp();
        let weights: [f64; 3] = std::array::from_fn(|atom| chances[atom] / fit(&components[atom]));
        let menus = Menus::new(&components, &weights, 0.0, draws, true);
        let rates = Some([1.0; 4]);
        let allocator = Allocator { menus, components: &components, summaries: &[summary], rates };
        let sites = vec![Site { column: 0, summary: 0, commonest: 0, few: Few::NONE }; draws];
        for &(name, level) in levels() {
            let mut labels: Vec<u32> =
                (0..draws).map(|_| pick(chances.iter().copied(), rng) as u32).collect();
            for _ in 0..5 {
                let task = (&sites[..], &vec![0; draws][..], &mut labels[..]);
                dispatch!(level, simd => allocator.choose(simd, task, &mut Vec::new(), rng));
            }
            for (atom, chance) in (0..).zip(chances) {
                let shares = labels.iter().map(|&label| f64::from(label == atom));
                let (found, error) = mean_and_error(shares);
                let exact = chance / chances.iter().sum::<f64>();
                assert!((found - exact).abs() < 4.0 * error, "{name}: {found} for {exact}");
            }
        }
    }
}

fn few_of(states: &[usize]) -> Few {
    let Some((&first, rest)) = states.split_first() else { return Few::NONE };
    let one = dispatch!(levels()[0].1, simd => Few::of(i32x16::splat(simd, 1 << first), &[f32x16::splat(simd, 1.0)])[0]);
    rest.iter().fold(one, |few, &state| few.and(state))
}

#[test]
fn sites_share_their_chances_only_with_like_histories() {
    let (atoms, draws, rng) = (150, 120_000, &mut stream(&[10]));
    let atom = |_| Component::new(&draw_log_profile(&[1.0; STATES], rng), &EQUAL);
    let (components, weights) = (
        (0..atoms).map(atom).collect::<Vec<_>>(),
        (0..atoms).map(|atom| 0.2 / (5 + atom) as f64).collect::<Vec<_>>(),
    );
    let arrivals: [&[usize]; 9] = [
        &[2],
        &[2; 3],
        &[2; 7],
        &[2; 3],
        &[19; 6],
        &[2, 17],
        &[],
        &[0, 17, 17],
        &[0, 1, 1, 5, 5, 5, 19],
    ];
    let summaries = arrivals.map(|states| {
        let mut summary = Summary::default();
        states.iter().for_each(|&state| summary.arrive(state));
        summary
    });
    let chances = arrivals.map(|states| {
        let fit =
            |atom: &Component| states.iter().map(|&state| atom.profile[state]).product::<f64>();
        components.iter().zip(&weights).map(|(atom, weight)| weight * fit(atom)).collect::<Vec<_>>()
    });
    let kind = |index: usize| index / 3 % arrivals.len();
    let site = |index| {
        let few = few_of(arrivals[kind(index)]);
        Site { column: 0, summary: kind(index) as u32, commonest: 2, few }
    };
    let (sites, categories): (Vec<Site>, _) = ((0..draws).map(site).collect(), vec![0; draws]);
    let menus = Menus::new(&components, &weights, 0.0, draws, false);
    let allocator =
        Allocator { menus, components: &components, summaries: &summaries, rates: None };
    for &(name, simd_level) in levels() {
        let first = |index| pick(chances[kind(index)].iter().copied(), rng) as u32;
        let mut labels: Vec<u32> = (0..draws).map(first).collect();
        let task = (&sites[..], &categories[..], &mut labels[..]);
        dispatch!(simd_level, simd => allocator.choose(simd, task, &mut Vec::new(), rng));
        let mut found = vec![vec![0.0; atoms]; arrivals.len()];
        (0..draws).for_each(|index| found[kind(index)][labels[index] as usize] += 1.0);
        for (found, chances) in found.iter().zip(&chances) {
            let scale = found.iter().sum::<f64>() / chances.iter().sum::<f64>();
            for (found, expected) in found.iter().zip(chances.iter().map(|chance| chance * scale)) {
                assert!((found - expected).abs() <= 1.0 + 4.5 * expected.sqrt(), "{name}");
            }
        }
    }
}

#[test]
fn products_of_the_rarest_residues_stay_normal_and_exact() {
    let mut logs = [-100.0; STATES];
    logs[0] = 0.0;
    let (components, weights) = (vec![Component::new(&logs, &EQUAL); 2], [1.0 - 1e-6, 1e-6]);
    let menus = Menus::new(&components, &weights, 0.0, 1, false);
    for (state, frequency) in [(0, 1.0), (19, 1e-10_f64)] {
        let few = few_of(&[state; MOST_ARRIVALS as usize]);
        for &(name, level) in levels() {
            let (menu, mut sums) = (menus.of(0), [Lanes::default(); VECTORS]);
            dispatch!(level, simd => few.accumulate(simd, menu, &mut sums));
            let exact = f64::from(HEADROOM) * frequency.powf(MOST_ARRIVALS.into());
            let found = [0, 1].map(|vector| f64::from(sums[vector].0[0]) / exact);
            assert!((found[0] - weights[0]).abs() + (found[1] - 1.0).abs() < 2e-6, "{name}");
        }
    }
}
