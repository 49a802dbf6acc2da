//! Draws what happens along branches whose two ends are known.
//!
//! A path is some jumps of the uniformized chain, most of which change nothing. All the paths of a
//! batch take each jump together, so that no path waits for memory or for a mispredicted branch.

use super::history::Substitution;
use super::lanes::{Uniforms, uniform};
use super::power::Entry;
use super::process::Step;
use super::tables::Tables;
use crate::random::Stream;
use crate::simd::{exp, ln};
use fearless_simd::{f32x16, prelude::*};

struct Path {
    branch: u32,
    /// Where its Poisson weights start.
    series: u32,
    /// A uniform share of its chance, which the terms of the series use up.
    share: f32,
    /// What the remaining jumps must do.
    entry: Entry,
    slot: u8,
    rate: u8,
    state: u8,
    end: u8,
}

#[derive(Default)]
pub struct Paths {
    asked: Vec<Path>,
    /// The paths, those with the most jumps first, and how many have at least 1, 2, … jumps.
    order: Vec<u32>,
    at_least: Vec<usize>,
    /// In that order, the share of the branch that lies after the latest jump.
    rests: Vec<f32>,
    chosen: Vec<u32>,
    changes: Vec<Substitution>,
}

impl Paths {
    /// Asks for a path with at least one change. `chance` is that of any path to `end`.
    #[inline(always)]
    pub fn ask(&mut self, tables: &Tables, slot: usize, step: Step, end: u8, chance: f32) {
        let returns = step.from == end;
        self.asked.push(Path {
            branch: step.branch as u32,
            series: tables.series.start(step.branch),
            share: chance - f32::from(returns) * tables.quiet(step.branch).at(step.cell()),
            entry: Entry::new(step.from, if returns { Entry::RETURN } else { end }),
            slot: slot as u8,
            rate: step.rate,
            state: step.from,
            end,
        });
    }

    /// The changes on all the paths asked for since the last call.
    #[inline(always)]
    pub fn draw<S: Simd>(
        &mut self,
        simd: S,
        tables: &Tables,
        uniforms: &mut Uniforms<S>,
        rng: &mut Stream,
    ) -> &[Substitution] {
        self.count_jumps(tables, rng);
        self.changes.clear();
        self.rests.resize(self.asked.len().next_multiple_of(16), 1.0);
        let mut started = 0;
        for left in (1..=self.at_least.len()).rev() {
            let going = self.at_least[left - 1];
            self.rests[std::mem::replace(&mut started, going)..going].fill(1.0);
            // The jumps are uniform on the branch, so the first of n leaves a share U^(1/n).
            for rests in &mut self.rests.as_chunks_mut::<16>().0[..going.div_ceil(16)] {
                let share = exp(ln(uniforms.draw()) * (1.0 / left as f32));
                *rests = *(f32x16::load_array_ref(simd, rests) * share);
            }
            self.jump(simd, tables, (going, left), rng);
        }
        self.asked.clear();
        &self.changes
    }

    #[inline(always)]
    fn count_jumps(&mut self, tables: &Tables, rng: &mut Stream) {
        let paths = &mut self.asked[..];
        paths.iter_mut().for_each(|path| path.share *= uniform(rng));
        self.chosen.clear();
        self.chosen.extend(0..paths.len() as u32);
        self.order.resize(paths.len(), 0);
        self.at_least.clear();
        let (open, order) = (&mut self.chosen[..], &mut self.order[..]);
        let mut undecided = paths.len();
        while undecided > 0 {
            self.at_least.push(undecided);
            let (jumps, mut kept) = (self.at_least.len(), 0);
            let power = tables.power(jumps);
            let before = undecided;
            for place in 0..before {
                let index = open[place];
                let path = &mut paths[index as usize];
                path.share -=
                    tables.series.weight(path.series, jumps, path.rate) * power.at(path.entry);
                let goes_on = path.share >= 0.0;
                (open[kept], order[undecided - 1]) = (index, index);
                kept += usize::from(goes_on);
                undecided -= usize::from(!goes_on);
            }
        }
    }

    /// The first `going` paths, which have `left` jumps to go, take one.
    #[inline(always)]
    fn jump<S: Simd>(
        &mut self,
        simd: S,
        tables: &Tables,
        (going, left): (usize, usize),
        rng: &mut Stream,
    ) {
        let (paths, changing) = (&mut self.asked[..], &mut self.chosen[..]);
        let (before, after) = (tables.power(left), tables.power(left - 1));
        let mut count = 0;
        for (place, &index) in self.order[..going].iter().enumerate() {
            let path = &paths[index as usize];
            let changes = if left == 1 {
                path.state != path.end
            } else {
                uniform(rng) * before.at(path.entry)
                    > tables.stay(path.state) * after.at(path.entry)
            };
            changing[count] = place as u32;
            count += usize::from(changes);
        }
        for &place in &changing[..count] {
            let path = &mut paths[self.order[place as usize] as usize];
            let (from, end) = (path.state, path.end);
            let to = if left == 1 { end } else { tables.draw_change(simd, from, after, end, rng) };
            (path.state, path.entry) = (to, Entry::new(to, end));
            let rest = self.rests[place as usize];
            self.changes.push(Substitution {
                branch: path.branch,
                rest,
                slot: path.slot,
                from,
                to,
            });
        }
    }
}
