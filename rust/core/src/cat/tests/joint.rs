//! Geweke's (2004) joint-distribution test.
//!
//! Draw parameters from the prior and data from the parameters. If every move is right, then after
//! any number of sweeps, with the data redrawn now and then, the pair still has that joint law.
//! Replicates are independent, so the errors are exact: each statistic's mean change must be zero.

use super::{lg, mean_and_error, pick, six_tips, symmetric};
use crate::alignment::{Alignment, Profile, STATES, UNKNOWN};
use crate::cat::history::Tally;
use crate::cat::profiles::draw_log_profile;
use crate::cat::relax::gamma;
use crate::cat::start::SETTLING_SWEEPS;
use crate::cat::state::{PAIRS, pairs};
use crate::cat::{Chain, Data, Exchange, Model, Prior, Priors, State};
use crate::random::{Stream, stream};
use crate::rates::gamma_rates;
use crate::simulate::simulate;
use rand::RngExt;
use rayon::prelude::*;
use std::sync::Arc;

const TAXA: usize = 6;
const DATA_SETS: usize = 4;
const SWEEPS_PER_DATA_SET: usize = 2;

/// Light tails, so that every statistic has a variance and no branch is absurdly long.
const PRIORS: Priors = Priors {
    length_rate: Prior { shape: 12.0, rate: 5.0 },
    shape: Prior { shape: 6.0, rate: 7.0 },
    concentration: Prior { shape: 4.0, rate: 1.5 },
    base: Prior { shape: 5.0, rate: 12.0 },
    exchangeability: Prior { shape: 2.0, rate: 2.0 },
};

fn draw_from_prior(model: &Model, sites: usize, rng: &mut Stream) -> State {
    let mut draw = |prior: Prior| gamma(prior.shape, rng) / prior.rate;
    let (length_rate, shape) = (draw(PRIORS.length_rate), draw(PRIORS.shape));
    let concentration = draw(PRIORS.concentration);
    let base: Profile = std::array::from_fn(|_| draw(PRIORS.base));
    let lengths = (0..8).map(|_| draw(Prior { shape: 1.0, rate: length_rate })).collect();
    let exchangeabilities = match &model.exchange {
        Exchange::Poisson => [[1.0; STATES]; STATES],
        Exchange::Fixed(matrix) => **matrix,
        Exchange::Free(_) => symmetric(|| draw(PRIORS.exchangeability)),
    };
    // The Chinese restaurant process, and then the weights given its partition.
    let (mut tables, mut allocation) = (Vec::new(), Vec::new());
    for _ in 0..sites {
        let table = pick(tables.iter().copied().chain([concentration]), rng);
        tables.resize(tables.len().max(table + 1), 0.0);
        tables[table] += 1.0;
        allocation.push(table as u32);
    }
    let masses: Vec<f64> = tables.iter().map(|&seated| gamma(seated, rng)).collect();
    let total = masses.iter().sum::<f64>() + gamma(concentration, rng);
    let mut state = State {
        // The first sweep holds the exchangeabilities, and the others move them.
        sweeps: SETTLING_SWEEPS - 1,
        lengths,
        length_rate,
        shape,
        exchangeabilities,
        concentration,
        base,
        log_profiles: tables.iter().map(|_| draw_log_profile(&base, rng)).collect(),
        weights: masses.iter().map(|mass| mass / total).collect(),
        allocation,
    };
    if let Some(fixed) = &model.fixed_profiles {
        let masses: Vec<f64> = fixed.iter().map(|_| gamma(1.0, rng)).collect();
        state.weights = masses.iter().map(|mass| mass / masses.iter().sum::<f64>()).collect();
        state.allocation.fill_with(|| pick(masses.iter().copied(), rng) as u32);
        state.log_profiles = fixed.iter().map(|profile| profile.map(f64::ln)).collect();
    }
    state
}

fn profile_at(state: &State, site: usize) -> Profile {
    state.log_profiles[state.allocation[site] as usize].map(f64::exp)
}

/// Data from the simulator, which shares no code with the sampler. A fifth of the cells are gaps,
/// and some sites lack a whole subtree or every taxon.
fn draw_data(state: &State, rng: &mut Stream) -> Data {
    let sites = state.allocation.len();
    let tree = six_tips(state.lengths.clone());
    let profiles: Vec<Profile> = (0..sites).map(|site| profile_at(state, site)).collect();
    let categories = gamma_rates(state.shape, 4);
    let rates: Vec<f64> = (0..sites).map(|_| categories[rng.random_range(0..4)]).collect();
    let full = simulate(&tree, &state.exchangeabilities, &profiles, &rates, false, rng.random());
    let full = full.unwrap();
    let cell = |index: usize| {
        let (site, taxon) = (index / TAXA, index % TAXA);
        let hidden = site == 1 || (site % 5 == 2 && taxon < 2) || rng.random::<f64>() < 0.15;
        if hidden { UNKNOWN } else { full.column(site)[taxon] }
    };
    let alignment = Alignment::from_columns(TAXA, (0..sites * TAXA).map(cell).collect()).unwrap();
    Data::new(&alignment, tree).unwrap()
}

/// Functions of the parameters, and of the parameters with the data.
fn statistics(state: &State, data: &Data) -> Vec<(&'static str, f64)> {
    let sites = data.sites();
    let over_sites = |value: &dyn Fn(usize) -> f64| (0..sites).map(value).sum::<f64>();
    let residues = |site| {
        data.column(site).iter().map(|&code| usize::from(code)).filter(|&code| code < STATES)
    };
    let changes = |site| {
        let seen = residues(site).fold(0_u32, |seen, code| seen | 1 << code);
        f64::from(seen.count_ones().max(1) - 1)
    };
    let matrix = &state.exchangeabilities;
    let speed = |site| {
        let profile = profile_at(state, site);
        pairs().map(|(a, b)| matrix[a][b] * profile[a] * profile[b]).sum::<f64>()
    };
    let same_as_next =
        |site: usize| f64::from(state.allocation[site] == state.allocation[(site + 1) % sites]);
    let total: f64 = state.lengths.iter().sum();
    let exchangeability = pairs().map(|(a, b)| matrix[a][b]).sum::<f64>() / PAIRS as f64;
    let changes_per_unit = (over_sites(&changes) + 1.0) / (total * over_sites(&speed));
    let mut values = vec![
        ("tree length", total.ln()),
        ("tip length", state.lengths[0].sqrt()),
        ("inner length", state.lengths[6].sqrt()),
        ("length rate", state.length_rate.ln()),
        ("length by its rate", total * state.length_rate),
        ("shape", state.shape.ln()),
        ("concentration", state.concentration.ln()),
        ("components", state.weights.len() as f64),
        ("sharing", over_sites(&same_as_next)),
        ("own weight", over_sites(&|site| state.weights[state.allocation[site] as usize].ln())),
        ("empty weight", (1.0 - state.weights.iter().sum::<f64>()).max(1e-9).sqrt()),
        ("base total", state.base.iter().sum::<f64>().ln()),
        ("first base", state.base[0].ln()),
        ("homozygosity", over_sites(&|site| profile_at(state, site).iter().map(|p| p * p).sum())),
        ("speed", over_sites(&speed).ln()),
        ("fit", over_sites(&|site| residues(site).map(|code| profile_at(state, site)[code]).sum())),
        ("changes", over_sites(&changes)),
        ("changes by speed", over_sites(&|site| changes(site) * speed(site))),
        ("exchangeability", exchangeability),
        ("log exchangeability", pairs().map(|(a, b)| matrix[a][b].ln()).sum()),
    ];
    // Over-relaxed moves could keep each mean and still get the spread wrong.
    values.extend([
        ("exchangeability spread", (exchangeability - 1.0).abs()),
        ("changes per unit", changes_per_unit.ln()),
        ("shape spread", (state.shape.ln() + 0.24).powi(2)),
        ("length spread", (total.ln() - 1.2).powi(2)),
        ("base spread", state.base.iter().map(|base| (base.ln() + 0.98).powi(2)).sum()),
    ]);
    values
}

/// Sites and replicates. Few sites let the priors show. With many the data decide, and the
/// components are large.
type Design = (usize, u64);
const SHORT: Design = (30, 1000);
const LONG: Design = (1000, 120);

/// Something done wrong on purpose, between the histories and the moves that use them.
type Fault = fn(&mut Chain, &mut Tally);

fn model(exchange: Exchange) -> Model {
    Model { exchange, fixed_shape: None, fixed_profiles: None, priors: PRIORS, warm_up: 0 }
}

/// Each statistic's mean change, in standard errors.
fn z_scores(model: &Model, (sites, replicates): Design, fault: Fault) -> Vec<(&'static str, f64)> {
    let replicate = |number| {
        let rng = &mut stream(&[7, number]);
        let mut state = draw_from_prior(model, sites, rng);
        let mut data = Arc::new(draw_data(&state, rng));
        let before = statistics(&state, &data);
        for set in 0..DATA_SETS {
            if set > 0 {
                data = Arc::new(draw_data(&state, rng));
            }
            let mut chain =
                Chain::new(data.clone(), model.clone(), 11, number, Some(state)).unwrap();
            chain.rounds = 3;
            for _ in 0..SWEEPS_PER_DATA_SET {
                let mut tally = chain.draw_histories();
                fault(&mut chain, &mut tally);
                chain.update_parameters(&tally, chain.slots());
            }
            state = chain.state().clone();
        }
        let after = statistics(&state, &data);
        after.iter().zip(before).map(|(after, before)| (after.0, after.1 - before.1)).collect()
    };
    let changes: Vec<Vec<(&str, f64)>> = (0..replicates).into_par_iter().map(replicate).collect();
    let z_score = |index: usize| {
        let (mean, error) = mean_and_error(changes.iter().map(|row| row[index].1));
        (changes[0][index].0, if error > 0.0 { mean / error } else { mean })
    };
    (0..changes[0].len()).map(z_score).collect()
}

fn worst(scores: &[(&str, f64)]) -> f64 {
    scores.iter().map(|(_, z)| z.abs()).max_by(f64::total_cmp).unwrap()
}

fn assert_joint_law_holds(repeats: u64) {
    let profile = |number| draw_log_profile(&[0.5; STATES], &mut stream(&[number])).map(f64::exp);
    let finite =
        Model { fixed_profiles: Some((0..5).map(profile).collect()), ..model(Exchange::Poisson) };
    for (name, model) in [
        ("Poisson", model(Exchange::Poisson)),
        ("LG", model(Exchange::Fixed(Box::new(lg())))),
        ("GTR", model(Exchange::Free(Box::new(lg())))),
        ("Five profiles", finite),
    ] {
        for (sites, replicates) in [SHORT, LONG] {
            let scores = z_scores(&model, (sites, repeats * replicates), |_, _| ());
            println!("{name}, {sites} sites: largest |z| {:.2}", worst(&scores));
            assert!(worst(&scores) < 4.0, "{scores:.1?}");
        }
    }
}

#[test]
fn sweeps_keep_the_joint_law() {
    assert_joint_law_holds(1);
}

#[test]
#[ignore = "takes minutes"]
fn sweeps_keep_the_joint_law_closely() {
    assert_joint_law_holds(8);
}

#[test]
fn a_broken_move_is_caught() {
    let faults: [(&str, Exchange, Design, Fault); 4] = [
        ("lengths see 10% too much exposure", Exchange::Poisson, SHORT, |_, tally| {
            tally.branch_exposures.iter_mut().for_each(|exposure| *exposure *= 1.1);
        }),
        ("κ has the wrong prior", Exchange::Poisson, SHORT, |chain, _| {
            chain.model.priors.concentration.shape = PRIORS.concentration.shape - 1.0;
        }),
        ("profiles miss an arrival", Exchange::Fixed(Box::new(lg())), SHORT, |chain, _| {
            for summary in chain.summaries.iter_mut().filter(|summary| summary.visited != 0) {
                summary.arrivals[summary.visited.trailing_zeros() as usize] -= 1.0;
            }
        }),
        ("exchangeabilities miss changes", Exchange::Free(Box::new(lg())), LONG, |_, tally| {
            tally.changes[0].fill(0);
        }),
    ];
    for (name, exchange, design, fault) in faults {
        let scores = z_scores(&model(exchange), design, fault);
        println!("{name}: largest |z| {:.1}", worst(&scores));
        assert!(worst(&scores) > 4.0, "{name}: {scores:.1?}");
    }
}
