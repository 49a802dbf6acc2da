//! Pruning and histories against the oracle, at every SIMD level.

use super::oracle::{log_likelihood, rate_matrix};
use super::{EQUAL, lg, mean_and_error, seeded, six_tips};
use crate::alignment::{Alignment, Matrix, Profile, STATES, UNKNOWN};
use crate::cat::component::Component;
use crate::cat::few::MOST_ARRIVALS;
use crate::cat::history::{Histories, Summary};
use crate::cat::mapping::Mapper;
use crate::cat::poisson::Poisson;
use crate::cat::process::Setting;
use crate::cat::profiles::draw_log_profile;
use crate::cat::rate_law::category_rates;
use crate::cat::{Data, Scorer};
use crate::random::stream;
use crate::simd::levels;
use crate::tree::Tree;
use fearless_simd::{Level, dispatch};
use proptest::prelude::*;
use rand::RngExt;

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
    #![proptest_config(seeded())]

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
