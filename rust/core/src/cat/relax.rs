//! Over-relaxed draws.
//!
//! Given histories and allocations, a parameter's conditional is far narrower than its posterior,
//! so plain Gibbs draws creep. Reflecting the parameter through the centre of its conditional keeps
//! the same law and covers the posterior about twice as fast.

use super::per_state::{each_state, exp, exp_each, ln, ln_each};
use crate::alignment::{Profile, STATES};
use crate::random::Stream;
use rand::RngExt;
use rand_distr::{Exp1, Gamma, StandardNormal};

/// The share of draws made afresh, which brings back a value too far out to reflect.
pub const FRESH: f64 = 0.1;
/// The correlation that `relax` aims for between the old value and the new.
const REFLECTION: f64 = -0.9;

pub fn gamma(shape: f64, rng: &mut Stream) -> f64 {
    Gamma::new(shape, 1.0).map_or(f64::NAN, |law| rng.sample(law))
}

/// The logarithm of a gamma draw, which would itself underflow for a tiny shape.
pub fn log_gamma(shape: f64, rng: &mut Stream) -> f64 {
    if shape < 1.0 {
        gamma(shape + 1.0, rng).ln() - rng.sample::<f64, _>(Exp1) / shape
    } else {
        gamma(shape, rng).ln()
    }
}

pub fn accept(log_ratio: f64, rng: &mut Stream) -> bool {
    log_ratio > -rng.sample::<f64, _>(Exp1)
}

/// How twenty gamma draws follow from old ones, which are given as logarithms.
pub enum Gammas<'a> {
    Fresh,
    Reflected(&'a Profile),
    /// Each trades its normal score for a spare one: a standard normal, independent of all else.
    Traded(&'a Profile, &'a mut Profile),
}

/// The logarithms of twenty draws of x ~ Gamma(`shapes`, 1).
///
/// The cube root of x is nearly normal. Its density is y^(3 mode) exp(-mode y³), which gives the
/// scores, their test, and Marsaglia and Tsang's (2000) fresh draw. A shape under one is raised by
/// one, and its draw multiplied by a power of a uniform.
pub fn log_gammas(source: Gammas, shapes: &Profile, rng: &mut Stream) -> Profile {
    let (old, spares) = match source {
        Gammas::Fresh => (None, None),
        Gammas::Reflected(old) => (Some(old), None),
        Gammas::Traded(old, spares) => (Some(old), Some(spares)),
    };
    let (mut normals, mut slacks, mut drops) = ([0.0; STATES], [0.0; STATES], [0.0; STATES]);
    let mut related = [0.0; STATES];
    for b in 0..STATES {
        let is_fresh = old.is_none() | (shapes[b] < 1.5) | (rng.random::<f64>() < FRESH);
        related[b] = f64::from(!is_fresh);
        (normals[b], slacks[b]) = (rng.sample(StandardNormal), rng.sample::<f64, _>(Exp1));
        drops[b] = rng.sample::<f64, _>(Exp1);
    }
    let old = old.unwrap_or(shapes);
    let modes = shapes.map(|shape| shape + if shape < 1.0 { 2.0 / 3.0 } else { -1.0 / 3.0 });
    let log_modes = ln_each(&modes);
    let spreads = each_state!(b => (9.0 * modes[b]).sqrt().recip());
    let old_scores = each_state!(b => (exp((old[b] - log_modes[b]) / 3.0) - 1.0) / spreads[b]);
    let offered =
        spares.as_deref().map_or_else(|| old_scores.map(|score| -score), |spares| *spares);
    let mut logs = each_state!(b => {
        let (mode, is_fresh) = (modes[b], related[b] == 0.0);
        let score = if is_fresh { normals[b] } else { offered[b] };
        let (root, old_root) = (1.0 + score * spreads[b], 1.0 + old_scores[b] * spreads[b]);
        let log = 3.0 * ln(root);
        let old_level = over_normal(mode, old[b] - log_modes[b], old_root, old_scores[b]);
        let gain = over_normal(mode, log, root, score) - if is_fresh { -mode } else { old_level };
        let accepted = (root > 0.0) & (gain > -slacks[b]);
        let proposal = log + log_modes[b] - if shapes[b] < 1.0 { drops[b] / shapes[b] } else { 0.0 };
        if accepted { proposal } else if is_fresh { f64::NAN } else { old[b] }
    });
    for (b, spare) in spares.into_iter().flatten().enumerate() {
        let has_traded = (related[b] != 0.0) & (logs[b].to_bits() != old[b].to_bits());
        *spare = if has_traded { old_scores[b] } else { *spare };
    }
    for b in 0..STATES {
        if logs[b].is_nan() {
            logs[b] = log_gamma(shapes[b], rng);
        }
    }
    logs
}

/// The logarithm of a cube `root`'s density over that of its normal `score`. `log` is of its cube.
#[inline(always)]
fn over_normal(mode: f64, log: f64, root: f64, score: f64) -> f64 {
    mode * (log - root * root * root) + score * score / 2.0
}

/// A step that keeps each of `values` ~ Gamma(shape, rate), where `law` gives those by index.
pub fn relax_gammas(values: &mut [f64], law: impl Fn(usize) -> (f64, f64), rng: &mut Stream) {
    for (chunk, values) in values.chunks_mut(STATES).enumerate() {
        let laws: [_; STATES] =
            std::array::from_fn(|b| law(chunk * STATES + b.min(values.len() - 1)));
        let scaled: Profile = std::array::from_fn(|b| values[b.min(values.len() - 1)] * laws[b].1);
        let logs = log_gammas(Gammas::Reflected(&ln_each(&scaled)), &laws.map(|law| law.0), rng);
        for ((value, scaled), law) in values.iter_mut().zip(exp_each(&logs)).zip(laws) {
            *value = scaled / law.1;
        }
    }
}

/// The same, but keeping the sum of value times rate, which is independent of the shares in it.
pub fn relax_shares(values: &mut [f64], law: impl Fn(usize) -> (f64, f64), rng: &mut Stream) {
    let sum = |values: &[f64]| -> f64 { values.iter().zip(0..).map(|(x, at)| x * law(at).1).sum() };
    let (kept, shape) = (sum(values), (0..values.len()).map(|at| law(at).0).sum());
    let factor = gamma(shape, rng) / kept;
    values.iter_mut().for_each(|value| *value *= factor);
    relax_gammas(values, &law, rng);
    let factor = kept / sum(values);
    values.iter_mut().for_each(|value| *value *= factor);
}

/// A Metropolis-Hastings step for any smooth density, which `log_density` gives at three points
/// at once. `scale` is a rough standard deviation that must not depend on `x`.
pub fn relax(
    x: f64,
    scale: f64,
    mut log_density: impl FnMut([f64; 3]) -> [f64; 3],
    rng: &mut Stream,
) -> f64 {
    if rng.random::<f64>() < FRESH {
        // A random walk of any size brings back a value that is too far out to reflect.
        let size = scale * 2_f64.powf(rng.random_range(0.0..6.0));
        let proposal = x + size.min(2.0) * rng.sample::<f64, _>(StandardNormal);
        let [here, there, _] = log_density([x, proposal, x]);
        return if accept(there - here, rng) { proposal } else { x };
    }
    // From each point, the proposal reflects through the normal that fits the density there.
    let mut survey = |x: f64| {
        let [left, here, right] = log_density([x - scale, x, x + scale]);
        let bend = 2.0 * here - left - right;
        let shift = (right - left) / (2.0 * bend);
        if bend > 0.01 && (shift * scale).abs() < 1.0 {
            let spread = scale * ((1.0 - REFLECTION * REFLECTION) / bend).sqrt();
            (here, x + (1.0 - REFLECTION) * shift * scale, spread)
        } else {
            (here, x, 3.0 * scale)
        }
    };
    let (here, centre, spread) = survey(x);
    let noise: f64 = rng.sample(StandardNormal);
    let proposal = centre + spread * noise;
    let (there, back_centre, back_spread) = survey(proposal);
    let back_noise = (x - back_centre) / back_spread;
    let hastings = (noise * noise - back_noise * back_noise) / 2.0 + (spread / back_spread).ln();
    if accept(there - here + hastings, rng) { proposal } else { x }
}
