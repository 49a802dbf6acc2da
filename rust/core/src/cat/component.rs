//! A mixture component, in the forms that the kernels read.

use super::per_state::{exp_each, sum_of_products, times};
use crate::alignment::{Matrix, Profile, STATES};

/// The kernels raise a smaller frequency to this, so that their f32 products do not underflow.
const KERNEL_FLOOR: f64 = 1e-10;

#[derive(Clone)]
pub struct Component {
    pub profile: Profile,
    pub floored: [f32; STATES],
    pub log2_floored: [f32; STATES],
    /// The rate of events in each state.
    pub exits: [f32; STATES],
    pub entropy: f64,
    /// The substitutions per unit of length.
    pub speed: f64,
}

impl Component {
    pub fn new(log_profile: &Profile, exchangeabilities: &Matrix) -> Self {
        let profile = exp_each(log_profile);
        let floored = profile.map(|value| value.max(KERNEL_FLOOR));
        let exits = times(exchangeabilities, &floored);
        let changes = |a: usize| profile[a] * (exits[a] - exchangeabilities[a][a] * floored[a]);
        let log2 = |log: f64| (log.max(KERNEL_FLOOR.ln()) * std::f64::consts::LOG2_E) as f32;
        Self {
            profile,
            floored: floored.map(|value| value as f32),
            log2_floored: log_profile.map(log2),
            exits: exits.map(|exit| exit as f32),
            entropy: -sum_of_products(&profile, log_profile),
            speed: (0..STATES).map(changes).sum(),
        }
    }
}
