//! Over-relaxed draws.
//!
//! Given histories and allocations, a parameter's conditional is far narrower than its posterior,
//! so plain Gibbs draws creep. Reflecting the parameter through the centre of its conditional keeps
//! the same law and covers the posterior about twice as fast.

use crate::random::Stream;
use rand::RngExt;
use rand_distr::{Exp1, Gamma, StandardNormal};

/// The share of draws made afresh, which brings back a value too far out to reflect.
const FRESH: f64 = 0.1;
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

/// A reversible step on ln x that keeps x ~ Gamma(`shape`, 1).
pub fn relax_log_gamma(log_x: f64, shape: f64, rng: &mut Stream) -> f64 {
    if shape < 1.5 || rng.random::<f64>() < FRESH {
        return log_gamma(shape, rng);
    }
    // The cube root of x is nearly normal. Its density is y^(3 mode) exp(-mode y³).
    let mode = shape - 1.0 / 3.0;
    let log_mode = mode.ln();
    let old = ((log_x - log_mode) / 3.0).exp();
    let new = 2.0 - old;
    let proposal = 3.0 * new.ln() + log_mode;
    let log_ratio = mode * (proposal - log_x + old.powi(3) - new.powi(3));
    if accept(log_ratio, rng) { proposal } else { log_x }
}

/// A step that keeps x ~ Gamma(`shape`, `rate`).
pub fn relax_gamma(x: f64, shape: f64, rate: f64, rng: &mut Stream) -> f64 {
    relax_log_gamma((x * rate).ln(), shape, rng).exp() / rate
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
