//! Looks for places to which subtrees might move (SPR), with no length fitted.
//!
//! Each subtree is tried in the middle of the branches near it, on a sample of sites. The search
//! goes further only beyond the places that did well, so it needs no fixed radius.

use super::patch::Patch;
use super::splits::{Guard, Sides, taxon_keys};
use super::tune;
use crate::error::Result;
use crate::fit::Fit;
use crate::likelihood::Likelihood;
use crate::likelihood::program::{Frame, Program, Value};
use std::collections::HashSet;

/// The subtrees that share one pass.
const BATCH: usize = 400;

struct Place {
    path: Vec<usize>,
    gain: f64,
}

/// The search for one subtree.
struct Scout {
    pruned: usize,
    /// The paths to go on from.
    frontier: Vec<Vec<usize>>,
    found: Vec<Place>,
}

/// The most promising moves of each of the `pruned` subtrees, interchanges aside.
pub fn scan(
    likelihood: &Likelihood,
    base: &Fit,
    guard: &Guard,
    pruned: impl Iterator<Item = usize>,
) -> Result<Vec<Patch>> {
    let tree = &base.tree;
    let all = likelihood.patterns.groups();
    let groups = (all / 16).max(tune("SCAN", 32.0) as usize).min(all);
    let scout = |pruned: usize| {
        let frontier = tree.children(pruned ^ 1)?.map(|arc| vec![arc]).to_vec();
        Some(Scout { pruned, frontier, found: Vec::new() })
    };
    let mut scouts: Vec<Scout> = pruned.filter_map(scout).collect();
    loop {
        let mut active: Vec<_> = scouts.iter_mut().filter(|it| !it.frontier.is_empty()).collect();
        if active.is_empty() {
            break;
        }
        if tune("TRACE", 0.0) > 1.0 {
            eprintln!("  scan {} active", active.len());
        }
        for batch in active.chunks_mut(BATCH) {
            extend(likelihood, base, batch, groups)?;
        }
    }

    let sides = Sides::new(tree, &taxon_keys(tree.tips()));
    let (mut patches, mut seen) = (Vec::new(), HashSet::new());
    for Scout { pruned, mut found, .. } in scouts {
        found.retain(|place| place.path.len() > 2 && guard.permits(pruned, &place.path));
        found.sort_by(|first, second| second.gain.total_cmp(&first.gain));
        for Place { path, .. } in found.iter().take(tune("KEEP", 2.0) as usize) {
            let changes = sides.exchanged(pruned, path).map(|(old, new)| new.wrapping_sub(old));
            if seen.insert(changes.fold(0, u64::wrapping_add)) {
                patches.push(Patch::regraft(tree, pruned, path));
            }
        }
    }
    Ok(patches)
}

/// Scores the places up to two branches beyond each scout's frontier.
fn extend(
    likelihood: &Likelihood,
    base: &Fit,
    scouts: &mut [&mut Scout],
    groups: usize,
) -> Result<()> {
    let mut plan = Plan::new(base);
    let mut places = Vec::new();
    for (index, scout) in scouts.iter_mut().enumerate() {
        for path in std::mem::take(&mut scout.frontier) {
            plan.explore(scout.pruned, path, |path, is_last| places.push((index, path, is_last)));
        }
    }
    if places.is_empty() {
        return Ok(());
    }
    let totals = likelihood.run::<f32>(&mut plan.program, base.shape, groups, false)?;
    let mut scored: Vec<_> = places.into_iter().zip(&totals.targets[1..]).collect();
    scored
        .sort_by(|(_, first), (_, second)| second.log_likelihood.total_cmp(&first.log_likelihood));
    let (cut, z, beam) = (tune("CUT", 5.0), tune("CUTZ", 2.5), tune("BEAM", 3.0) as usize);
    for ((index, path, is_last), sums) in scored {
        let (scout, gain) = (&mut scouts[index], sums.log_likelihood);
        if gain + cut + z * sums.squares.sqrt() > 0.0 {
            let goes_on = is_last && !base.tree.is_tip(path[path.len() - 1]);
            if goes_on && scout.frontier.len() < beam && path.len() < LONGEST_PATH {
                scout.frontier.push(path.clone());
            }
            scout.found.push(Place { path, gain });
        }
    }
    Ok(())
}

/// A sequence of gaps fits everywhere, and would wander through the whole tree.
const LONGEST_PATH: usize = 20;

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

    /// Adds a target for each place one or two branches beyond `path`, and reports its path.
    fn explore(
        &mut self,
        pruned: usize,
        path: Vec<usize>,
        mut report: impl FnMut(Vec<usize>, bool),
    ) {
        let tree = self.whole.tree;
        if tree.is_tip(path[path.len() - 1]) {
            return;
        }
        let graft = self.whole.message(&mut self.program, pruned);
        // What is left of the tree behind the path, carried along it.
        let mut behind = self.whole.message(&mut self.program, tree.sibling(pruned ^ 1, path[0]));
        behind = self.program.cross(self.whole.branch(path[0]), behind);
        for arcs in path.windows(2) {
            let near = self.pass_by(behind, arcs[0], arcs[1]);
            behind = self.program.cross(self.whole.branch(arcs[1]), near);
        }
        let mut stack = vec![(path, behind, false)];
        while let Some((path, behind, is_last)) = stack.pop() {
            let last = path[path.len() - 1];
            for arc in tree.children(last).into_iter().flatten() {
                let (half, far) = self.middle(arc);
                let near = self.pass_by(behind, last, arc);
                let near = self.program.cross(half, near);
                let joined = self.program.join(near, far);
                self.program.score(joined, graft);
                let longer = [&path[..], &[arc]].concat();
                if !is_last && !tree.is_tip(arc) {
                    stack.push((longer.clone(), self.program.cross(half, near), true));
                }
                report(longer, is_last);
            }
        }
    }

    /// Adds to `behind` the subtree that the path leaves aside when it turns into `child`.
    fn pass_by(&mut self, behind: Value, parent: usize, child: usize) -> Value {
        let aside = self.whole.message(&mut self.program, self.whole.tree.sibling(parent, child));
        self.program.join(behind, aside)
    }

    fn middle(&mut self, arc: usize) -> (usize, Value) {
        let length = self.whole.tree.lengths[arc / 2];
        let half = *self.halves[arc / 2].get_or_insert_with(|| self.program.branch(length / 2.0));
        let far = *self.halfway[arc].get_or_insert_with(|| {
            let partial = self.whole.partial(&mut self.program, arc);
            self.program.cross(half, partial)
        });
        (half, far)
    }
}
