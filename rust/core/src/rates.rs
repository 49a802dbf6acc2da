//! Rates across sites.

use statrs::function::gamma::{gamma_lr, ln_gamma};

/// The mean rate of each of `categories` equally likely slices of a gamma law with mean one.
pub fn gamma_rates(shape: f64, categories: usize) -> Vec<f64> {
    let count = categories as f64;
    let mut below = 0.0;
    (1..=categories)
        .map(|category| {
            // The share of the mean that lies under a quantile is a gamma integral of shape + 1.
            let up_to = if category == categories {
                1.0
            } else {
                lower_gamma(shape + 1.0, log_quantile(shape, category as f64 / count))
            };
            count * (up_to - std::mem::replace(&mut below, up_to))
        })
        .collect()
}

/// P(shape, x) from ln x, since a small shape has quantiles far below the least float.
fn lower_gamma(shape: f64, log_x: f64) -> f64 {
    if log_x < -30.0 {
        (shape * log_x - ln_gamma(shape + 1.0)).exp()
    } else {
        gamma_lr(shape, log_x.exp())
    }
}

/// Newton's method in ln x, inside a bracket that it narrows.
fn log_quantile(shape: f64, probability: f64) -> f64 {
    let mut low = (probability.ln() + ln_gamma(shape + 1.0)) / shape - 1.0;
    let mut high = (shape / (1.0 - probability)).ln();
    let mut log_x = if shape < 1.0 { low + 1.0 } else { shape.ln() };
    for _ in 0..100 {
        let excess = lower_gamma(shape, log_x) - probability;
        let step = excess / (shape * log_x - log_x.exp() - ln_gamma(shape)).exp();
        if step.abs() < 1e-12 * log_x.abs().max(1.0) {
            return log_x - step;
        }
        *(if excess > 0.0 { &mut high } else { &mut low }) = log_x;
        log_x -= step;
        if !(low < log_x && log_x < high) {
            log_x = f64::midpoint(low, high);
        }
    }
    log_x
}
