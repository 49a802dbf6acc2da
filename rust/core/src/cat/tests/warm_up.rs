//! The trial components of a new chain.

use super::{lg, six_tips};
use crate::alignment::{Alignment, STATES};
use crate::cat::start::SETTLING_SWEEPS;
use crate::cat::{Chain, Data, Exchange, Model, Priors, State};
use std::sync::Arc;

const G: u8 = 7;
const I: u8 = 9;
const L: u8 = 10;
const V: u8 = 19;
const WARM_UP: u64 = 64;

/// The states before and after the chance of a trial. So many `sites` are constant for `filler`,
/// and as many share a component of I and V.
fn around_trial(exchange: Exchange, sweeps: u64, filler: u8, sites: usize) -> [State; 2] {
    let codes = [[filler; 6].repeat(sites), [I, V].repeat(3 * sites)].concat();
    let alignment = Alignment::from_columns(6, codes).unwrap();
    let data = Arc::new(Data::new(&alignment, six_tips(vec![0.3; 8])).unwrap());
    let priors = Priors::default();
    let model =
        Model { exchange, fixed_shape: None, fixed_profiles: None, priors, warm_up: WARM_UP };
    let logs = |residues: &[u8]| {
        let mut logs = [-20.0; STATES];
        for &residue in residues {
            logs[usize::from(residue)] = -(residues.len() as f64).ln();
        }
        logs
    };
    let chain = |state| Chain::new(data.clone(), model.clone(), 1, 0, state).unwrap();
    let before = State {
        sweeps,
        log_profiles: vec![logs(&[filler]), logs(&[I, V])],
        weights: vec![0.4; 2],
        allocation: [vec![0; sites], vec![1; sites]].concat(),
        ..chain(None).state().clone()
    };
    let mut chain = chain(Some(before.clone()));
    chain.warm_up();
    chain.state().check(8, 2 * sites, &model).unwrap();
    [before, chain.state().clone()]
}

fn free() -> Exchange {
    Exchange::Free(Box::new(lg()))
}

#[test]
fn a_trial_is_a_small_copy_of_its_host_that_is_half_filler() {
    let [before, after] = around_trial(free(), SETTLING_SWEEPS, G, 3000);
    assert_eq!(after.log_profiles[..2], before.log_profiles);
    for (residue, frequency) in [(G, 0.5), (I, 0.25), (V, 0.25)] {
        assert!((after.log_profiles[2][usize::from(residue)].exp() - frequency).abs() < 1e-6);
    }
    for labels in after.allocation.chunks(3000) {
        assert!((90..170).contains(&labels.iter().filter(|&&label| label == 2).count()));
    }
    assert!((0.03..0.055).contains(&after.weights[2]));
    assert!((0.99..1.0).contains(&after.weights.iter().sum::<f64>()));
}

#[test]
fn no_trial_is_made_without_a_use_for_it() {
    for (reason, exchange, sweeps, filler, sites) in [
        ("the warm-up is over", free(), WARM_UP, G, 3000),
        ("the profiles are settling", free(), SETTLING_SWEEPS / 2, G, 3000),
        ("the matrix is fixed", Exchange::Fixed(Box::new(lg())), 32, G, 3000),
        ("L exchanges with I and V", free(), 32, L, 3000),
        ("the sites are few", free(), 32, G, 100),
    ] {
        let [before, after] = around_trial(exchange, sweeps, filler, sites);
        assert!(before == after, "{reason}");
    }
}
