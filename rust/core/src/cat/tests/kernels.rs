//! The vector kernels against slow, obvious versions, at every SIMD level.

use super::{lg, mean_and_error, pick, six_tips};
use crate::alignment::{Alignment, Matrix, Profile, STATES, UNKNOWN};
use crate::cat::Data;
use crate::cat::Scorer;
use crate::cat::allocation::Allocator;
use crate::cat::component::Component;
use crate::cat::few::{Few, HEADROOM, MOST_ARRIVALS};
use crate::cat::history::{Histories, Summary};
use crate::cat::lanes::{Partial, UNIT, cell};
use crate::cat::mapping::Mapper;
use crate::cat::menu::{Lanes, Menus, NONE, VECTORS};
use crate::cat::poisson::Poisson;
use crate::cat::process::Setting;
use crate::cat::profiles::draw_log_profile;
use crate::cat::rate_law::{Evidence, category_rates};
use crate::cat::slots::Site;
use crate::cat::tables::Tables;
use crate::random::stream;
use crate::simd::levels;
use crate::tree::Tree;
use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;

const EQUAL: Matrix = [[1.0; STATES]; STATES];

fn product(left: &Matrix, right: &Matrix) -> Matrix {
    let entry = |a: usize, b: usize| (0..STATES).map(|k| left[a][k] * right[k][b]).sum();
    std::array::from_fn(|a| std::array::from_fn(|b| entry(a, b)))
}

/// (I + Qt/2²⁴) squared 24 times.
fn transition(rates: &Matrix, time: f64) -> Matrix {
    let step = |a: usize, b: usize| f64::from(a == b) + rates[a][b] * time / f64::from(1 << 24);
    let first = std::array::from_fn(|a| std::array::from_fn(|b| step(a, b)));
    (0..24).fold(first, |matrix, _| product(&matrix, &matrix))
}

fn rate_matrix(exchangeabilities: &Matrix, profile: &Profile) -> Matrix {
    std::array::from_fn(|a| {
        let mut row: Profile = std::array::from_fn(|b| exchangeabilities[a][b] * profile[b]);
        row[a] -= row.iter().sum::<f64>();
        row
    })
}

/// Felsenstein's pruning for one column, averaged over the rates.
fn log_likelihood(
    tree: &Tree,
    matrix: &Matrix,
    profile: &Profile,
    shape: f64,
    column: &[u8],
) -> f64 {
    let logs = category_rates(shape, 1.0).map(|rate| {
        let mut partials = vec![[1.0; STATES]; tree.root() + 1];
        for (tip, &code) in column.iter().enumerate().filter(|(_, code)| **code < 20) {
            partials[tip] = std::array::from_fn(|state| f64::from(state == usize::from(code)));
        }
        let (mut log_scale, mut table) = (0.0, (f64::NAN, *matrix));
        for (node, (&parent, &length)) in tree.parents().iter().zip(&tree.lengths).enumerate() {
            if table.0.to_bits() != length.to_bits() {
                table = (length, transition(matrix, length * f64::from(rate)));
            }
            let (below, total) = (partials[node], partials[node].iter().sum::<f64>());
            log_scale += total.ln();
            for a in 0..STATES {
                partials[parent][a] *=
                    (0..STATES).map(|b| table.1[a][b] * below[b] / total).sum::<f64>();
            }
        }
        log_scale + (0..STATES).map(|a| profile[a] * partials[tree.root()][a]).sum::<f64>().ln()
    });
    let most = logs.into_iter().fold(f64::MIN, f64::max);
    most + (logs.iter().map(|log| (log - most).exp()).sum::<f64>() / 4.0).ln()
}

struct Case {
    tree: Tree,
    exchangeabilities: Matrix,
    log_profile: Profile,
    shape: f64,
    column: Vec<u8>,
}

impl Case {
    fn exact(&self) -> f64 {
        let profile =
            Component::new(&self.log_profile, &self.exchangeabilities).floored.map(f64::from);
        let matrix = rate_matrix(&self.exchangeabilities, &profile);
        log_likelihood(&self.tree, &matrix, &profile, self.shape, &self.column)
    }

    /// Maps `copies` of the column.
    fn map(&self, level: Level, copies: usize) -> (Histories, Vec<Summary>) {
        let alignment = Alignment::from_columns(self.column.len(), self.column.clone()).unwrap();
        let data = Data::new(&alignment, self.tree.clone()).unwrap();
        let component = Component::new(&self.log_profile, &self.exchangeabilities);
        let lengths: Vec<f32> = self.tree.lengths.iter().map(|&length| length as f32).collect();
        let setting = Setting {
            exchangeabilities: &self.exchangeabilities,
            profile: &component.floored,
            exits: &component.exits,
            lengths: &lengths,
            rates: category_rates(self.shape, 1.0),
        };
        let (mut histories, mut summaries) =
            (Histories::default(), vec![Summary::default(); copies]);
        histories.clear(lengths.len());
        let (out, sites) = ((&mut histories, &mut summaries[..]), vec![0; copies]);
        let (mut mapper, rng) = (Mapper::default(), &mut stream(&[5]));
        if self.exchangeabilities == EQUAL {
            let components = std::slice::from_ref(&component);
            let poisson = Poisson::new(&data, components, &self.tree.lengths, self.shape);
            dispatch!(level, simd => poisson.map(simd, &sites, &[0], out, rng));
        } else {
            dispatch!(level, simd => mapper.map(simd, &data, &setting, &sites, out, rng));
        }
        dispatch!(level, simd => histories.measure_times(simd, &lengths, &mut summaries));
        (histories, summaries)
    }

    fn assert_pruning_is_exact(&self) {
        let exact = self.exact();
        for &(name, level) in levels() {
            let found = self.map(level, 1).0.tally.log_likelihood;
            assert!(
                (found - exact).abs() < 1e-3 + 2e-6 * exact.abs(),
                "{name}: {found}, not {exact}"
            );
        }
    }

    /// Fisher's identity: the mean score of the histories is the score of the data.
    fn assert_histories_give_the_score(mut self) {
        let slope = |case: &mut Self, nudge: &dyn Fn(&mut Self, f64)| {
            nudge(case, 1e-2);
            let above = case.exact();
            nudge(case, -2e-2);
            let below = case.exact();
            nudge(case, 1e-2);
            (above - below) / 2e-2
        };
        let copies = 40_000;
        for &(name, level) in levels() {
            let (histories, summaries) = self.map(level, copies);
            for branch in 0..self.tree.branches() {
                let events = f64::from(histories.tally.branch_events[branch]);
                let expected = histories.tally.branch_exposures[branch] * self.tree.lengths[branch];
                let exact = slope(&mut self, &|case, log| case.tree.lengths[branch] *= log.exp());
                let error = (events + expected).sqrt().max(1.0);
                assert!(
                    (events - expected - exact * copies as f64).abs() < 5.0 * error,
                    "{name}: branch {branch}"
                );
            }
            let (rates, profile) =
                (category_rates(self.shape, 1.0), self.log_profile.map(f64::exp));
            for state in 0..STATES {
                // Along this direction the profile still sums to one.
                let tilt = |case: &mut Self, log: f64| {
                    case.log_profile[state] += log;
                    let total = case.log_profile.iter().map(|log| log.exp()).sum::<f64>().ln();
                    case.log_profile = case.log_profile.map(|log| log - total);
                };
                let exact = slope(&mut self, &tilt);
                let score = |summary: &Summary| {
                    let times = summary
                        .times
                        .map(|time| f64::from(time * rates[usize::from(summary.rate)]));
                    let exposures = crate::cat::per_state::times(&self.exchangeabilities, &times);
                    let own = |b: usize| f64::from(summary.arrivals[b]) - exposures[b] * profile[b];
                    own(state) - profile[state] * (0..STATES).map(own).sum::<f64>()
                };
                let (mean, error) = mean_and_error(summaries.iter().map(score));
                assert!((mean - exact).abs() < 5.0 * error + 2e-4, "{name}: state {state}");
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn pruning_matches_the_oracle(
        log_lengths in prop::collection::vec(-9.0..3.5_f64, 8),
        column in prop::collection::vec(0..=UNKNOWN, 6),
        base in 0.05..3.0,
        shape in 0.1..5.0,
        seed: u64,
    ) {
        let tree = six_tips(log_lengths.iter().map(|log| log.exp()).collect());
        let log_profile = draw_log_profile(&[base; STATES], &mut stream(&[seed]));
        let case = Case { tree, exchangeabilities: lg(), log_profile, shape, column };
        case.assert_pruning_is_exact();
        Case { exchangeabilities: EQUAL, ..case }.assert_pruning_is_exact();
    }

    /// A likelihood would hide an error in a slow rate or a rare state.
    #[test]
    fn every_entry_of_a_table_matches_the_oracle(
        log_length in -9.0..3.5_f64,
        base in 0.05..3.0,
        shape in 0.2..5.0,
        seed: u64,
    ) {
        let log_profile = draw_log_profile(&[base; STATES], &mut stream(&[seed]));
        let (component, length) = (Component::new(&log_profile, &lg()), log_length.exp() as f32);
        let setting = Setting {
            exchangeabilities: &lg(),
            profile: &component.floored,
            exits: &component.exits,
            lengths: &[length; 2],
            rates: category_rates(shape, 1.0),
        };
        let matrix = rate_matrix(&lg(), &component.floored.map(f64::from));
        let exact = setting.rates.map(|rate| transition(&matrix, f64::from(rate * length)));
        for &(name, level) in levels() {
            for columns in dispatch!(level, simd => tip_and_inner_tables(simd, &setting)) {
                for (rate, exact) in (0..).zip(&exact) {
                    for (from, to) in (0..STATES * STATES).map(|at| (at / STATES, at % STATES)) {
                        let ratio = f64::from(columns[to].at(cell(from as u8, rate))) / exact[from][to];
                        prop_assert!((ratio - 1.0).abs() < 1e-4, "{name}: {from} to {to}, {ratio}");
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn tip_and_inner_tables<S: Simd>(simd: S, setting: &Setting) -> [[Partial; STATES]; 2] {
    let (mut tables, mut tip) = (Tables::default(), [Partial::ZEROS; STATES]);
    tables.prepare(simd, setting, 1);
    tables.sum_columns(simd, 0, u32::MAX, &mut tip);
    tables.sum_inner_columns(simd, 1);
    [tip, UNIT.map(|unit| Partial::from(tables.cross(simd, 1, &unit)))]
}

#[test]
fn sites_that_share_subtrees_keep_their_own_likelihoods() {
    // A node with one child, one with four, and several batches of sites that are much alike.
    let parents = vec![7, 7, 7, 7, 9, 10, 10, 8, 9, 10];
    let (tree, rng) = (Tree::new(7, parents, vec![0.3; 10]).unwrap(), &mut stream(&[9]));
    let profile = draw_log_profile(&[1.0; STATES], rng).map(f64::exp);
    let codes: Vec<u8> =
        (0..7 * 70).map(|_| [0, 0, 0, 19, UNKNOWN, UNKNOWN][rng.random_range(0..6)]).collect();
    let data =
        Data::new(&Alignment::from_columns(7, codes.clone()).unwrap(), tree.clone()).unwrap();
    let scorer = Scorer {
        data: &data,
        exchangeabilities: &lg(),
        lengths: &tree.lengths,
        shape: 0.6,
        profiles: &[profile],
    };
    let found = scorer.log_likelihoods(&(0..70).collect::<Vec<_>>(), &[0; 70]).unwrap();
    let matrix = rate_matrix(&lg(), &profile);
    for (found, column) in found.iter().zip(codes.chunks(7)) {
        assert!((found - log_likelihood(&tree, &matrix, &profile, 0.6, column)).abs() < 1e-4);
    }
}

#[test]
fn a_ladder_of_two_thousand_tips_does_not_underflow() {
    let (tips, rng) = (2000, &mut stream(&[4]));
    let parent = |node: usize| if node < tips { tips + node.max(1) - 1 } else { node + 1 };
    let tree =
        Tree::new(tips, (0..2 * tips - 2).map(parent).collect(), vec![0.1; 2 * tips - 2]).unwrap();
    let column = (0..tips).map(|_| rng.random_range(0..=UNKNOWN)).collect();
    let log_profile = draw_log_profile(&[1.0; STATES], rng);
    let case = Case { tree, exchangeabilities: lg(), log_profile, shape: 0.5, column };
    case.assert_pruning_is_exact();
    Case { exchangeabilities: EQUAL, ..case }.assert_pruning_is_exact();
}

#[test]
fn histories_have_the_right_means() {
    let case = |exchangeabilities| Case {
        tree: six_tips(vec![0.05, 0.4, 4.0, 0.2, 0.7, 0.3, 1.5, 0.02]),
        exchangeabilities,
        log_profile: draw_log_profile(&[0.6; STATES], &mut stream(&[6])),
        shape: 0.8,
        column: vec![9, 19, 9, UNKNOWN, 10, 9],
    };
    case(lg()).assert_histories_give_the_score();
    case(EQUAL).assert_histories_give_the_score();
    let mut long = case(EQUAL);
    long.tree.lengths[2] = 40.0;
    long.assert_histories_give_the_score();
}

#[test]
fn a_short_poisson_history_lists_its_arrivals() {
    let case = Case {
        tree: six_tips(vec![0.5; 8]),
        exchangeabilities: EQUAL,
        log_profile: [-(20_f64.ln()); STATES],
        shape: 0.8,
        column: vec![0, 19, 0, UNKNOWN, 10, 0],
    };
    for &(name, level) in levels() {
        let summaries = case.map(level, 2000).1;
        let is_short = |it: &Summary| it.arrivals.iter().sum::<f32>() <= MOST_ARRIVALS as f32;
        assert!((1..2000).contains(&summaries.iter().filter(|it| is_short(it)).count()));
        for summary in &summaries {
            let mut listed = [0.0; STATES];
            summary.few.states().for_each(|state| listed[state] += 1.0);
            let expected = if is_short(summary) { summary.arrivals } else { [0.0; STATES] };
            assert_eq!(listed.map(f32::to_bits), expected.map(f32::to_bits), "{name}");
        }
    }
}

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
