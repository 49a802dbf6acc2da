//! A chain's first state: near the posterior, and different for every chain.

use super::data::Data;
use super::groups::drop_empty;
use super::history::add;
use super::process::states_in;
use super::profiles::draw_log_profile;
use super::state::{Exchange, Model, PAIRS, State, pairs};
use crate::alignment::{Matrix, Profile, STATES};
use crate::random::Stream;
use rand::RngExt;
use rayon::prelude::*;

const BASE: f64 = 0.5;
/// The first profiles are broad: each residue has this count, and a component's sites add only
/// `EVIDENCE` between them. A chain narrows profiles far sooner than it merges needless narrow ones.
const BROAD: f64 = 0.7;
const EVIDENCE: f64 = 6.0;
/// Free exchangeabilities start with this much of their mean added, and stay there while the
/// profiles settle. A pair that fell to zero under the first, haphazard profiles would be held
/// there, since one component can then serve the sites of both residues.
const EVEN_EXCHANGE: f64 = 0.25;
pub const SETTLING_SWEEPS: u64 = 16;

pub fn start(data: &Data, model: &Model, rng: &mut Stream) -> State {
    let least_changes: u32 =
        (0..data.sites()).map(|site| data.residues(site).count_ones().max(1) - 1).sum();
    let concentration = (f64::from(least_changes).sqrt() / 3.0).max(1.0);

    // Sites go to the most fitting of some profiles drawn around random columns.
    let seeds = (concentration * (data.sites() as f64 / concentration).ln_1p()).ceil() as usize;
    let seeds: Vec<Profile> = match &model.fixed_profiles {
        Some(fixed) => fixed.iter().map(|profile| profile.map(|p| p.max(1e-300).ln())).collect(),
        None => (0..seeds)
            .map(|_| {
                let counts = counts_at(data, rng.random_range(0..data.sites()));
                draw_log_profile(&counts.map(|count| BROAD + count), rng)
            })
            .collect(),
    };
    let nearest = |site| {
        let counts = counts_at(data, site);
        let fit = |seed: &Profile| -> f64 {
            states_in(data.residues(site)).map(|b| counts[b] * seed[b]).sum()
        };
        let fits = seeds.iter().map(fit).enumerate();
        fits.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(seed, _)| seed as u32)
    };
    let mut allocation: Vec<u32> = (0..data.sites()).into_par_iter().map(nearest).collect();
    let (log_profiles, weights) = if model.fixed_profiles.is_some() {
        let weights = vec![1.0 / seeds.len() as f64; seeds.len()];
        (seeds, weights)
    } else {
        let kept = drop_empty(&mut allocation, seeds.len());
        let mut totals = vec![[BASE; STATES]; kept.len()];
        let mut weights = vec![0.0; kept.len()];
        for (site, &component) in allocation.iter().enumerate() {
            add(&mut totals[component as usize], &counts_at(data, site));
            weights[component as usize] += 1.0 / (data.sites() as f64 + concentration);
        }
        let draw = |counts: &Profile| {
            let scale = EVIDENCE / counts.iter().sum::<f64>();
            draw_log_profile(&counts.map(|count| BROAD + scale * count), rng)
        };
        (totals.iter().map(draw).collect(), weights)
    };

    let lengths = first_lengths(data, f64::from(least_changes) / data.sites() as f64, rng);
    State {
        sweeps: 0,
        length_rate: lengths.len() as f64 / lengths.iter().sum::<f64>(),
        lengths,
        shape: model.fixed_shape.unwrap_or_else(|| rng.random_range(0.4..1.0)),
        exchangeabilities: first_exchangeabilities(&model.exchange),
        concentration,
        base: [BASE; STATES],
        log_profiles,
        weights,
        allocation,
    }
}

/// Relatives share residues by descent, so a residue's count overstates its evidence.
fn counts_at(data: &Data, site: usize) -> Profile {
    let mut counts = [0.0_f64; STATES + 1];
    data.column(site).iter().for_each(|&code| counts[usize::from(code)] += 1.0);
    std::array::from_fn(|state| counts[state].sqrt())
}

/// The guide's lengths, which may be zero or in any unit, brought to a plausible total.
fn first_lengths(data: &Data, least_changes: f64, rng: &mut Stream) -> Vec<f64> {
    let given = &data.tree.lengths;
    let given_total = given.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let least = least_changes.max(0.01);
    let total = given_total.clamp(least, 10.0 * least) * rng.random_range(1.0..2.0);
    let floor = 0.01 / given.len() as f64;
    let shares: Vec<f64> = given.iter().map(|length| (length / given_total).max(floor)).collect();
    let scale = total / shares.iter().sum::<f64>();
    shares.iter().map(|share| share * scale).collect()
}

/// A matrix is scaled to a mean of one, as in PhyloBayes.
fn first_exchangeabilities(exchange: &Exchange) -> Matrix {
    match exchange {
        Exchange::Poisson => [[1.0; STATES]; STATES],
        Exchange::Fixed(matrix) | Exchange::Free(matrix) => {
            let mean = pairs().map(|(a, b)| matrix[a][b]).sum::<f64>() / PAIRS as f64;
            let even = if matches!(exchange, Exchange::Free(_)) { EVEN_EXCHANGE } else { 0.0 };
            let value = |a: usize, b: usize| (matrix[a][b] / mean + even) / (1.0 + even);
            std::array::from_fn(|a| std::array::from_fn(|b| f64::from(a != b) * value(a, b)))
        }
    }
}
