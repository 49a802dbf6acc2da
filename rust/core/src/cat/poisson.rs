//! Equal exchangeabilities, in closed form.
//!
//! Events come at rate one and each redraws the state from the profile, perhaps to the same
//! state. Only a branch's last event shows, so the others are counted and their states summed out.

use super::history::Recorder;
use super::lanes::{Partial, RATES, UNIT, Vectors, dot, draw_state, each_quad, per_rate, uniform};
use super::process::{Process, Setting, Step, states_in};
use crate::alignment::STATES;
use crate::random::Stream;
use fearless_simd::{f32x16, prelude::*};
use rand::RngExt;

#[derive(Default)]
pub struct Poisson {
    profile: Partial,
    tips: Vec<[Partial; STATES + 1]>,
    branches: Vec<Branch>,
}

#[derive(Clone, Default)]
struct Branch {
    events: [f32; RATES],
    /// The chances of no event and of some, laid out as by `per_rate`.
    quiet: [f32; 16],
    busy: [f32; 16],
}

impl Process for Poisson {
    #[inline(always)]
    fn prepare<S: Simd>(&mut self, simd: S, setting: &Setting, tip_codes: &[u32]) {
        self.profile = Partial::repeat(simd, setting.profile);
        self.branches.resize(setting.lengths.len(), Branch::default());
        for (branch, length) in self.branches.iter_mut().zip(setting.lengths) {
            let events = setting.rates.map(|rate| rate * length);
            // These do not depend on the profile, so most calls find them ready.
            if events.map(f32::to_bits) != branch.events.map(f32::to_bits) || events[3] == 0.0 {
                let quiet = *per_rate(simd, events.map(|mean| (-mean).exp()));
                let busy = *per_rate(simd, events.map(|mean| -(-mean).exp_m1()));
                *branch = Branch { events, quiet, busy };
            }
        }
        self.tips.resize(tip_codes.len(), [Partial::ONES; STATES + 1]);
        for (tip, &codes) in tip_codes.iter().enumerate() {
            for state in states_in(codes) {
                let column = self.cross(simd, tip, &UNIT[state].load(simd));
                self.tips[tip][state].store(column);
            }
        }
    }

    #[inline(always)]
    fn tip(&self, tip: usize, code: u8) -> &Partial {
        &self.tips[tip][usize::from(code)]
    }

    #[inline(always)]
    fn cross<S: Simd>(&self, simd: S, branch: usize, below: &Vectors<S>) -> Vectors<S> {
        let branch = &self.branches[branch];
        let redrawn = dot(simd, &self.profile, below) * f32x16::load_array(simd, branch.busy);
        each_quad!(q => below[q].mul_add(branch.quiet, redrawn))
    }

    #[inline(always)]
    fn quiet(&self, step: Step) -> f32 {
        self.branches[step.branch].quiet[4 * step.rate]
    }

    #[inline(always)]
    fn draw_end<S: Simd>(&self, simd: S, step: Step, below: &Partial, rng: &mut Stream) -> usize {
        let (profile, below) = (self.profile.quads(simd, 0), below.quads(simd, step.rate));
        draw_state(simd, each_quad!(q => profile[q] * below[q]), rng)
    }

    #[inline(always)]
    fn draw_path<S: Simd>(
        &self,
        _: S,
        step: Step,
        to: usize,
        recorder: &mut Recorder,
        rng: &mut Stream,
    ) {
        let branch = &self.branches[step.branch];
        let mean = branch.events[step.rate];
        let events = if mean < 30.0 {
            let mut left = uniform(rng) * branch.busy[4 * step.rate];
            let (mut events, mut chance) = (1, mean * branch.quiet[4 * step.rate]);
            while left > chance && chance > 1e-20 {
                left -= chance;
                events += 1;
                chance *= mean / events as f32;
            }
            events
        } else {
            let law = rand_distr::Poisson::new(mean).expect("the mean is positive");
            (rng.sample(law) as u32).max(1)
        };
        recorder.redraw(step.branch, events, to);
    }
}
