//! Fits the lengths of many patches at once, on more and more sites, and drops the hopeless ones.

use super::patch::Patch;
use crate::error::Result;
use crate::fit::ascent::Ascent;
use crate::fit::{Fit, noise};
use crate::likelihood::Likelihood;
use crate::likelihood::program::Program;
use rayon::prelude::*;

/// The fewest groups of patterns in a sample, and the factor by which samples grow.
const LEAST_SAMPLE: usize = 12;
const GROWTH: usize = 3;
/// The patches' branches that share a pass, unless the base tree is larger.
const BATCH: usize = 500;
/// How many standard errors a sample must put a patch behind.
const CONFIDENCE: f64 = 2.5;
const TOLERANCE: f64 = 0.01;
const MOST_STEPS: usize = 12;

/// How far behind the base a patch may end and still be wanted.
#[derive(Clone, Copy)]
pub struct Reach {
    pub log_units: f64,
    /// In standard deviations of the gain under resampling of sites.
    pub deviations: f64,
}

impl Reach {
    pub fn holds(self, candidate: &Candidate) -> bool {
        candidate.gain + self.log_units + self.deviations * candidate.deviation > 0.0
    }
}

/// A patch with fitted lengths.
pub struct Candidate {
    pub patch: Patch,
    pub gain: f64,
    pub deviation: f64,
}

struct Runner {
    candidate: Candidate,
    ascent: Ascent,
    settled: bool,
    hopeless: bool,
}

/// The patches that end within reach, best first.
pub fn race(
    likelihood: &Likelihood,
    base: &Fit,
    patches: Vec<Patch>,
    reach: Reach,
) -> Result<Vec<Candidate>> {
    let enter = |mut patch: Patch| {
        let free = vec![true; patch.tree.branches()];
        let ascent = Ascent::new(&mut patch.tree, free, false, likelihood.sites());
        let candidate = Candidate { patch, gain: 0.0, deviation: 0.0 };
        Runner { candidate, ascent, settled: false, hopeless: false }
    };
    let mut runners: Vec<Runner> = patches.into_iter().map(enter).collect();
    let all = likelihood.patterns.groups();
    let samples = (1..=4).map(|stage| all / GROWTH.pow(stage));
    let samples: Vec<usize> = samples.take_while(|&groups| groups >= LEAST_SAMPLE).collect();
    for &groups in samples.iter().rev() {
        advance(likelihood, base, &mut runners, groups, reach)?;
        for runner in &mut runners {
            runner.ascent.restart();
        }
    }
    for _ in 0..MOST_STEPS {
        advance(likelihood, base, &mut runners, all, reach)?;
    }
    let finish = |Runner { mut candidate, ascent, .. }: Runner| {
        candidate.gain = ascent.retreat(&mut candidate.patch.tree, &mut 1.0);
        candidate
    };
    let mut candidates: Vec<Candidate> = runners.into_iter().map(finish).collect();
    candidates.retain(|candidate| reach.holds(candidate));
    sort_by_gain(&mut candidates);
    Ok(candidates)
}

pub fn sort_by_gain(candidates: &mut [Candidate]) {
    candidates.sort_by(|first, second| second.gain.total_cmp(&first.gain));
}

/// Scores the runners that are still moving on `groups` groups, and lets each take a step.
fn advance(
    likelihood: &Likelihood,
    base: &Fit,
    runners: &mut Vec<Runner>,
    groups: usize,
    reach: Reach,
) -> Result<()> {
    let is_sample = groups < likelihood.patterns.groups();
    let share = likelihood.patterns.share(groups);
    let deviations = CONFIDENCE * (1.0 - share).sqrt() + reach.deviations * share.sqrt();
    // A sample may happen to lack the few sites that speak for a patch.
    let slack = reach.log_units + if is_sample { 2.0 } else { 0.1 };
    let noise = noise::<f32>(base.log_likelihood) / 10.0;

    let mut moving: Vec<&mut Runner> = runners.iter_mut().filter(|it| !it.settled).collect();
    let total: usize = moving.iter().map(|it| it.candidate.patch.tree.branches()).sum();
    // Each batch repeats the base's traversal, and holds a table for each of its branches.
    let batches = total.div_ceil((6 * base.tree.branches()).max(BATCH));
    let batch_size = moving.len().div_ceil(batches.max(1)).max(1);
    for batch in moving.chunks_mut(batch_size) {
        let mut program = program(base, batch.iter().map(|it| &it.candidate.patch), true);
        let totals = likelihood.run::<f32>(&mut program, base.shape, groups, false)?;
        batch.par_iter_mut().with_min_len(16).enumerate().for_each(|(index, runner)| {
            let (score, tree) =
                (totals.score(&program, index + 1), &mut runner.candidate.patch.tree);
            let before = tree.lengths.clone();
            let left = runner.ascent.step(score, noise, tree, &mut 1.0);
            if is_sample {
                // Other sites may need a branch that these have no use for.
                tree.lengths
                    .iter_mut()
                    .zip(before)
                    .for_each(|(new, old)| *new = new.max(old / 4.0));
            }
            runner.candidate.deviation = score.sums.squares.sqrt();
            let hope = runner.ascent.log_likelihood() + 1.5 * left + slack;
            runner.hopeless = hope + deviations * runner.candidate.deviation < 0.0;
            runner.settled =
                !is_sample && left < TOLERANCE.max(0.02 * runner.ascent.log_likelihood());
        });
    }
    runners.retain(|runner| !runner.hopeless);
    Ok(())
}

/// The base is the first target, and the patches follow.
pub fn program<'a>(base: &Fit, patches: impl Iterator<Item = &'a Patch>, slopes: bool) -> Program {
    let mut program = Program::new(base.tree.tips());
    let mut whole = program.frame(&base.tree, |tip| tip);
    whole.score(&mut program, false);
    for patch in patches {
        let sources: Vec<_> =
            patch.sources.iter().map(|&arc| whole.partial(&mut program, arc)).collect();
        program.frame(&patch.tree, |tip| sources[tip]).score(&mut program, slopes);
    }
    program
}
