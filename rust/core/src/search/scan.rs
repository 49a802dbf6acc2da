//! Looks for places to which subtrees might move (SPR), with no length fitted.
//!
//! Each subtree is tried in the middle of the branches near it, on a sample of sites. The search
//! goes further only beyond the places that did well, so it needs no fixed radius. Where the
//! sample cannot tell a subtree's best places apart, larger ones do.

use super::patch::Patch;
use super::splits::{Guard, Sides, taxon_keys};
use crate::error::Result;
use crate::fit::Fit;
use crate::likelihood::Likelihood;
use crate::likelihood::program::{Frame, Program, Value};
use crate::topology::Topology;
use std::collections::{HashMap, HashSet};

/// The groups of patterns in the first sample, at least.
const FIRST_SAMPLE: usize = 32;
/// The subtrees that share one pass, unless the tree is larger: each pass repeats its traversal.
const BATCH: usize = 400;
/// A sequence of gaps fits everywhere, and would wander through the whole tree.
const LONGEST_PATH: usize = 20;

/// How hard a scan looks.
#[derive(Clone, Copy)]
pub struct Effort {
    /// How far behind a place may be on the first sample: in log units, and standard deviations.
    log_units: f64,
    deviations: f64,
    /// For each subtree, the places beyond which the scan goes on, and those that it gives.
    beam: usize,
    kept: usize,
}

impl Effort {
    pub const QUICK: Self = Self { log_units: 3.0, deviations: 1.5, beam: 3, kept: 1 };
    pub const THOROUGH: Self = Self { log_units: 10.0, deviations: 3.0, beam: 6, kept: 3 };
}

struct Place {
    path: Vec<usize>,
    gain: f64,
    deviation: f64,
}

/// The search for one subtree.
struct Scout {
    pruned: usize,
    /// The places to score next, and then those just scored, best first.
    current: Vec<Place>,
    found: Vec<Place>,
}

/// The most promising moves of each of the `pruned` subtrees, interchanges aside.
pub fn scan(
    likelihood: &Likelihood,
    base: &Fit,
    guard: &Guard,
    pruned: impl Iterator<Item = usize>,
    effort: Effort,
) -> Result<Vec<Patch>> {
    let tree = &base.tree;
    let scout = |pruned: usize| {
        let ends = tree.children(pruned ^ 1)?;
        let current = ends.iter().flat_map(|&arc| places_beyond(tree, &[arc])).collect();
        Some(Scout { pruned, current, found: Vec::new() })
    };
    let mut scouts: Vec<Scout> = pruned.filter_map(scout).collect();
    let all = likelihood.patterns.groups();
    let mut groups = (all / 32).max(FIRST_SAMPLE).min(all);
    while score(likelihood, base, &mut scouts, groups)? {
        for scout in &mut scouts {
            scout.go_further(tree, guard, effort);
        }
    }
    while 2 * groups < all {
        groups = if 8 * groups < all { 4 * groups } else { all };
        for scout in &mut scouts {
            scout.drop_stragglers(effort);
        }
        score(likelihood, base, &mut scouts, groups)?;
        for scout in &mut scouts {
            scout.found.append(&mut scout.current);
        }
    }

    let sides = Sides::new(tree, &taxon_keys(tree.tips()));
    let (mut patches, mut seen) = (Vec::new(), HashSet::new());
    for Scout { pruned, mut found, .. } in scouts {
        sort(&mut found);
        for Place { path, .. } in found.iter().take(effort.kept) {
            let changes = sides.exchanged(pruned, path).map(|(old, new)| new.wrapping_sub(old));
            if seen.insert(changes.fold(0, u64::wrapping_add)) {
                patches.push(Patch::regraft(tree, pruned, path));
            }
        }
    }
    Ok(patches)
}

impl Scout {
    fn go_further(&mut self, tree: &Topology, guard: &Guard, effort: Effort) {
        let mut scored = std::mem::take(&mut self.current);
        scored.retain(|it| it.gain + effort.log_units + effort.deviations * it.deviation > 0.0);
        // The places come two branches at a time, so the furthest have paths of odd length.
        let paths = scored.iter().map(|place| &place.path);
        let open = paths.filter(|path| {
            path.len() % 2 == 1 && path.len() < LONGEST_PATH && !tree.is_tip(path[path.len() - 1])
        });
        self.current = open.take(effort.beam).flat_map(|path| places_beyond(tree, path)).collect();
        scored.retain(|place| place.path.len() > 2 && guard.permits(self.pruned, &place.path));
        self.found.extend(scored);
    }

    /// Keeps the places that might be the best, and has them scored again if they are too many.
    fn drop_stragglers(&mut self, effort: Effort) {
        sort(&mut self.found);
        let Some(best) = self.found.first().map(|place| place.gain) else { return };
        self.found.retain(|place| place.gain + effort.deviations * place.deviation >= best);
        if self.found.len() > effort.kept {
            self.found.truncate(4 * effort.beam);
            std::mem::swap(&mut self.current, &mut self.found);
        }
    }
}

fn sort(places: &mut [Place]) {
    places.sort_by(|first, second| second.gain.total_cmp(&first.gain));
}

/// The places one or two branches beyond the end of `path`.
fn places_beyond(tree: &Topology, path: &[usize]) -> Vec<Place> {
    let place = |more: &[usize]| Place { path: [path, more].concat(), gain: 0.0, deviation: 0.0 };
    let mut places = Vec::new();
    for near in tree.children(path[path.len() - 1]).into_iter().flatten() {
        places.push(place(&[near]));
        places.extend(tree.children(near).into_iter().flatten().map(|far| place(&[near, far])));
    }
    places
}

/// Scores the scouts' current places, and says whether there were any.
fn score(likelihood: &Likelihood, base: &Fit, scouts: &mut [Scout], groups: usize) -> Result<bool> {
    let mut active: Vec<_> = scouts.iter_mut().filter(|scout| !scout.current.is_empty()).collect();
    for batch in active.chunks_mut(BATCH.max(base.tree.branches())) {
        let mut plan = Plan::new(base);
        for scout in &*batch {
            plan.add(scout);
        }
        let totals = likelihood.run::<f32>(&mut plan.program, base.shape, groups, false)?;
        let mut sums = totals.targets[1..].iter();
        for scout in batch {
            for (place, sums) in scout.current.iter_mut().zip(&mut sums) {
                (place.gain, place.deviation) = (sums.log_likelihood, sums.squares.sqrt());
            }
            sort(&mut scout.current);
        }
    }
    Ok(!active.is_empty())
}

struct Plan<'a> {
    program: Program,
    whole: Frame<'a>,
    /// For each branch, the program's branch of half its length.
    halves: Vec<Option<usize>>,
    /// Each subtree, at the middle of its branch.
    halfway: Vec<Option<Value>>,
}

impl<'a> Plan<'a> {
    fn new(base: &'a Fit) -> Self {
        let mut program = Program::new(base.tree.tips());
        let mut whole = program.frame(&base.tree, |tip| tip);
        whole.score(&mut program, false);
        let branches = base.tree.branches();
        Self { program, whole, halves: vec![None; branches], halfway: vec![None; 2 * branches] }
    }

    /// Adds a target for each of the scout's current places.
    fn add(&mut self, Scout { pruned, current, .. }: &Scout) {
        let tree = self.whole.tree;
        let graft = self.whole.message(&mut self.program, *pruned);
        // What the pruning leaves of the tree behind an arc of a path: at the middle of the arc,
        // and at its far end. Paths that start alike share these.
        let (mut at_middle, mut at_end) = (HashMap::new(), HashMap::new());
        for Place { path, .. } in current {
            let last = path.len() - 1;
            for (step, &arc) in path.iter().enumerate() {
                if step < last && at_end.contains_key(&arc) {
                    continue;
                }
                let (branch, from) = if let Some(&middle) = at_middle.get(&arc) {
                    (self.half(arc), middle)
                } else if step == 0 {
                    (self.whole.branch(arc), self.message(tree.sibling(pruned ^ 1, arc)))
                } else {
                    let aside = self.message(tree.sibling(path[step - 1], arc));
                    let branch = if step == last { self.half(arc) } else { self.whole.branch(arc) };
                    (branch, self.program.join(at_end[&path[step - 1]], aside))
                };
                let known = if step == last { &mut at_middle } else { &mut at_end };
                known.insert(arc, self.program.cross(branch, from));
            }
            let far = self.halfway(path[last]);
            let joined = self.program.join(at_middle[&path[last]], far);
            self.program.score(joined, graft);
        }
    }

    fn message(&mut self, arc: usize) -> Value {
        self.whole.message(&mut self.program, arc)
    }

    fn half(&mut self, arc: usize) -> usize {
        let length = self.whole.tree.lengths[arc / 2];
        *self.halves[arc / 2].get_or_insert_with(|| self.program.branch(length / 2.0))
    }

    fn halfway(&mut self, arc: usize) -> Value {
        let half = self.half(arc);
        *self.halfway[arc].get_or_insert_with(|| {
            let partial = self.whole.partial(&mut self.program, arc);
            self.program.cross(half, partial)
        })
    }
}
