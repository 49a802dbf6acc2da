//! One rate matrix for all sites, or for all in one component's turn: each branch and rate has a
//! table of P.

use super::{Block, Crossing, Step, multiply};
use crate::alignment::{CODES, STATES, allowed_states};
use crate::likelihood::lanes::{GROUP, Lanes, Products, Real, States, exp_and_expm1, load, splat};
use crate::likelihood::substitutions::Substitutions;
use crate::likelihood::traversal::Pass;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use prefetch_index::prefetch_index;
use rayon::prelude::*;

/// A table has a row for each state and a column for each code.
const ENTRIES: usize = STATES * CODES;
/// A look-up reads two whole vectors from the start of a row.
const PADDED: usize = ENTRIES + GROUP;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Table<T>([T; PADDED]);

/// The rate matrix as a sum of modes: P(t) = I + Σ expm1(value × t) mode.
#[derive(Default)]
struct Spectrum<T> {
    frequencies: [T; STATES],
    /// Frequency × rate, which is symmetric.
    flux: [[T; STATES]; STATES],
    /// Padded with zeros to whole vectors.
    values: [f64; 2 * GROUP],
    /// The tables of the modes, and then that of I.
    modes: Vec<Table<T>>,
}

impl<T: Real> Spectrum<T> {
    #[simd]
    fn fill<S: Simd>(&mut self, _: S, all: &Substitutions, component: usize) {
        let (system, lane) = (&all.systems[component / GROUP], component % GROUP);
        let frequencies = all.profile(component);
        let roots = frequencies.map(f64::sqrt);
        if self.modes.is_empty() {
            self.modes.resize(STATES + 1, Table([T::default(); PADDED]));
            for (index, entry) in self.modes[STATES].0[..ENTRIES].iter_mut().enumerate() {
                *entry = T::from(allowed_states((index % CODES) as u8) >> (index / CODES) & 1 == 1);
            }
        }
        for mode in 0..STATES {
            self.values[mode] = system.values[mode][lane];
            let vector = &system.vectors[mode];
            let mut arrivals = [0.0; CODES];
            for (code, sum) in arrivals.iter_mut().enumerate() {
                let mut allowed = allowed_states(code as u8);
                while allowed != 0 {
                    let state = allowed.trailing_zeros() as usize;
                    *sum += vector[state][lane] * roots[state];
                    allowed &= allowed - 1;
                }
            }
            for (from, row) in self.modes[mode].0.chunks_exact_mut(CODES).enumerate() {
                let departure = vector[from][lane] / roots[from];
                for (entry, arrival) in row.iter_mut().zip(arrivals) {
                    *entry = T::of(departure * arrival);
                }
            }
        }
        let (mut flux, mut total) = (all.exchangeabilities, 0.0);
        for (from, row) in flux.iter_mut().enumerate() {
            for to in 0..STATES {
                row[to] *= frequencies[from] * frequencies[to];
            }
            row[from] = -row.iter().sum::<f64>();
            total -= row[from];
        }
        self.flux = flux.map(|row| row.map(|entry| T::of(entry / total)));
        self.frequencies = frequencies.map(T::of);
    }
}

#[derive(Default)]
pub struct Tables<T> {
    spectrum: Spectrum<T>,
    branches: usize,
    /// P for each class and branch.
    transitions: Vec<Table<T>>,
    /// Q P for each class and each branch that needs it, found through `slope_index`.
    tip_slopes: Vec<Table<T>>,
    slope_index: Vec<usize>,
}

/// Whether a row of a table fits two vectors, so that one shuffle looks up all lanes.
const fn shuffles<S: Simd, T: Real>() -> bool {
    2 * Lanes::<S, T>::LEN >= CODES
}

impl<T: Real> Tables<T> {
    /// The blocks that should take each operation together. Tables that exceed the cache come from
    /// memory once for each tile, but a wider tile has more partials to hold, and leaves fewer
    /// tasks for the threads.
    pub fn tile(pass: &Pass) -> usize {
        let bytes = size_of::<Table<T>>() * pass.classes.len() * pass.program.branches.len();
        match bytes >> 10 {
            0..256 => 1,
            256..1024 => (pass.groups / 64).clamp(1, 4),
            1024..12_288 => (pass.groups / 16).clamp(2, 4),
            _ => pass.groups.div_ceil(2).min(8),
        }
    }

    pub fn fill<S: Simd>(&mut self, simd: S, pass: &Pass, component: usize) {
        self.spectrum.fill(simd, pass.substitutions, component);
        let (spectrum, classes, all) = (&self.spectrum, pass.classes, &pass.program.branches);
        // In a mixture each thread fills its own.
        let least = if pass.mixing.weights.len() > 1 { usize::MAX } else { 32 };
        let build = |tables: &mut Vec<Table<T>>, lengths: &[f64], slope: bool| {
            let count = classes.len() * lengths.len();
            tables.resize(count.max(tables.len()), Table([T::default(); PADDED]));
            tables[..count].par_iter_mut().with_min_len(least).enumerate().for_each(
                |(index, table)| {
                    let time = classes[index / lengths.len()].rate * lengths[index % lengths.len()];
                    fill_table(simd, spectrum, time, slope, table);
                },
            );
        };
        let mut tip_lengths = Vec::new();
        self.slope_index.clear();
        for branch in all {
            self.slope_index.push(tip_lengths.len());
            if branch.tip_slope {
                tip_lengths.push(branch.length);
            }
        }
        self.slope_index.push(tip_lengths.len());
        let lengths: Vec<f64> = all.iter().map(|branch| branch.length).collect();
        build(&mut self.transitions, &lengths, false);
        build(&mut self.tip_slopes, &tip_lengths, true);
        self.branches = all.len();
    }

    #[inline(always)]
    fn transition(&self, step: Step) -> &Table<T> {
        &self.transitions[step.class * self.branches + step.branch]
    }

    #[inline(always)]
    fn tip_slope(&self, step: Step) -> &Table<T> {
        let tips = self.slope_index[self.branches];
        &self.tip_slopes[step.class * tips + self.slope_index[step.branch]]
    }
}

/// P at `time`, or its derivative.
#[simd]
fn fill_table<S: Simd, T: Real>(
    simd: S,
    spectrum: &Spectrum<T>,
    time: f64,
    slope: bool,
    table: &mut Table<T>,
) {
    const AT_ONCE: usize = 10;
    let lanes = Lanes::<S, T>::LEN;
    let mut weights = [T::default(); 2 * GROUP];
    for first in (0..STATES).step_by(lanes) {
        let values = load::<S, T>(simd, &spectrum.values[first..]);
        let (exp, expm1) = exp_and_expm1::<S, T>(values, time);
        (if slope { values * exp } else { expm1 }).store_slice(&mut weights[first..first + lanes]);
    }
    weights[STATES] = T::from(!slope);
    for first in (0..ENTRIES).step_by(AT_ONCE * lanes) {
        let mut sums = [splat::<S, T>(simd, 0.0); AT_ONCE];
        for (mode, &weight) in spectrum.modes.iter().zip(&weights) {
            let entries = &mode.0[first..][..AT_ONCE * lanes];
            for (sum, entries) in sums.iter_mut().zip(entries.chunks_exact(lanes)) {
                *sum = Lanes::<S, T>::from_slice(simd, entries).mul_add(weight, *sum);
            }
        }
        for (sum, entries) in sums.iter().zip(table.0[first..].chunks_exact_mut(lanes)) {
            sum.store_slice(entries);
        }
    }
}

type ByteLanes<S, T> = <Lanes<S, T> as SimdBase<S>>::ByteVector;

pub struct SharedTables<S: Simd, T: Real> {
    frequencies: States<S, T>,
    /// For each tip, its lanes' codes, and the bytes of a row that a shuffle would take for them.
    tips: Vec<([u8; GROUP], ByteLanes<S, T>)>,
}

impl<S: Simd, T: Real> SharedTables<S, T> {
    #[inline(always)]
    fn look_up(
        &self,
        simd: S,
        table: &Table<T>,
        tip: usize,
        mut finish: impl FnMut(usize, Lanes<S, T>),
    ) {
        let (lanes, (codes, wanted)) = (Lanes::<S, T>::LEN, self.tips[tip]);
        let columns = codes.map(|code| usize::from(code % 32));
        for state in 0..STATES {
            let row = &table.0[state * CODES..][..2 * GROUP];
            let found = if shuffles::<S, T>() {
                let low = Lanes::<S, T>::from_slice(simd, &row[..lanes]);
                let high = Lanes::<S, T>::from_slice(simd, &row[lanes..2 * lanes]);
                low.concat_swizzle_dyn(high, wanted)
            } else {
                Lanes::<S, T>::from_fn(simd, |lane| row[columns[lane]])
            };
            finish(state, found);
        }
    }
}

impl<S: Simd, T: Real> Crossing<S, T> for SharedTables<S, T> {
    type Shared<'a> = Tables<T>;

    fn new(simd: S) -> Self {
        Self { frequencies: [splat::<S, T>(simd, 0.0); STATES], tips: Vec::new() }
    }

    #[inline(always)]
    fn enter<'t>(
        &mut self,
        simd: S,
        shared: &Tables<T>,
        _: Block,
        tips: impl Iterator<Item = (&'t [u8], &'t States<S, T>)>,
    ) {
        for (lanes, &frequency) in self.frequencies.iter_mut().zip(&shared.spectrum.frequencies) {
            *lanes = Lanes::<S, T>::splat(simd, frequency);
        }
        self.tips.clear();
        for (codes, _) in tips {
            let (mut own, mut bytes) = ([0; GROUP], [[0; 4]; GROUP]);
            for lane in 0..Lanes::<S, T>::LEN {
                own[lane] = codes[lane];
                bytes[lane] = (u32::from(codes[lane]) * 0x0404_0404 + 0x0302_0100).to_le_bytes();
            }
            let bytes = &bytes.as_flattened()[..ByteLanes::<S, T>::LEN];
            self.tips.push((own, ByteLanes::<S, T>::from_slice(simd, bytes)));
        }
    }

    fn frequencies(&self) -> &States<S, T> {
        &self.frequencies
    }

    #[inline(always)]
    fn prefetch(shared: &Tables<T>, step: Step, is_slope: bool) {
        let table = match step.tip {
            _ if !is_slope => shared.transition(step),
            Some(_) => shared.tip_slope(step),
            None => return,
        };
        for entry in (0..ENTRIES).step_by(align_of::<Table<T>>() / size_of::<T>()) {
            prefetch_index(table.0.as_slice(), entry);
        }
    }

    #[simd]
    fn cross(
        &mut self,
        simd: S,
        shared: &Tables<T>,
        step: Step,
        from: &States<S, T>,
        to: &mut States<S, T>,
    ) {
        let table = shared.transition(step);
        match step.tip {
            Some(tip) => self.look_up(simd, table, tip, |row, found| to[row] = found),
            None => multiply::<S, T, _>(
                simd,
                |row, column| table.0[row * CODES + column],
                from,
                |row, sum| to[row] = sum,
            ),
        }
    }

    #[simd]
    fn slope(
        &self,
        simd: S,
        shared: &Tables<T>,
        step: Step,
        outer: &States<S, T>,
        message: &States<S, T>,
    ) -> Lanes<S, T> {
        let Spectrum { flux, frequencies, .. } = &shared.spectrum;
        let mut sum = Products::<S, T>::new(simd);
        match step.tip {
            Some(tip) => self.look_up(
                simd,
                shared.tip_slope(step),
                tip,
                #[inline(always)]
                |row, change| sum.add(outer[row] * frequencies[row], change),
            ),
            None => multiply::<S, T, _>(
                simd,
                |row, column| flux[column][row],
                message,
                #[inline(always)]
                |row, change| sum.add(outer[row], change),
            ),
        }
        sum.total()
    }
}
