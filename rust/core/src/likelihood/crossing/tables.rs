//! One rate matrix for all sites: each branch and rate has a table of P, built once in a pass.

use super::{Block, Crossing, Step, multiply};
use crate::alignment::{CODES, Matrix, Profile, STATES, allowed_states};
use crate::likelihood::Class;
use crate::likelihood::eigen::decompose;
use crate::likelihood::lanes::{GROUP, Lanes, Real, States, dot, exp_and_expm1, load, splat};
use crate::likelihood::program::Branch;
use crate::simd::level;
use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rayon::prelude::*;

/// A table has a row for each state and a column for each code.
const ENTRIES: usize = STATES * CODES;
/// A look-up reads two whole vectors from the start of a row.
const PADDED: usize = ENTRIES + GROUP;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Table<T>([T; PADDED]);

/// The rate matrix as a sum of modes: P(t) = I + Σ expm1(value × t) mode.
pub struct Spectrum {
    frequencies: Profile,
    /// Frequency × rate, which is symmetric.
    flux: Matrix,
    /// Padded with zeros to whole vectors.
    values: [f64; 2 * GROUP],
    /// The tables of the modes, and then that of I.
    double: Vec<f64>,
    single: Vec<f32>,
}

impl Spectrum {
    pub fn new(rates: &Matrix, frequencies: &Profile) -> Self {
        let in_lanes = frequencies.map(|frequency| [frequency; GROUP]);
        let system = dispatch!(level(), simd => decompose(simd, rates, &in_lanes));
        let vectors = system.vectors.map(|row| row.map(|lanes| lanes[0]));
        let entry = |mode: usize, from: usize, to: usize| match vectors.get(mode) {
            Some(vector) => {
                vector[from] * vector[to] * (frequencies[to] / frequencies[from]).sqrt()
            }
            None => f64::from(from == to),
        };
        let double: Vec<f64> = (0..(STATES + 1) * ENTRIES)
            .map(|index| {
                let allowed = allowed_states((index % CODES) as u8);
                let states = (0..STATES).filter(|state| allowed >> state & 1 == 1);
                states.map(|to| entry(index / ENTRIES, index % ENTRIES / CODES, to)).sum()
            })
            .collect();
        let mut flux: Matrix = std::array::from_fn(|from| {
            std::array::from_fn(|to| frequencies[from] * rates[from][to] * frequencies[to])
        });
        let total: f64 = flux.as_flattened().iter().sum();
        for (state, row) in flux.iter_mut().enumerate() {
            row[state] = -row.iter().sum::<f64>();
            *row = row.map(|entry| entry / total);
        }
        let single = double.iter().map(|&entry| entry as f32).collect();
        let values =
            std::array::from_fn(|mode| system.values.get(mode).map_or(0.0, |lanes| lanes[0]));
        Self { frequencies: *frequencies, flux, values, double, single }
    }
}

#[derive(Default)]
pub struct Tables<T> {
    frequencies: [T; STATES],
    flux: [[T; STATES]; STATES],
    branches: usize,
    /// P for each class and branch.
    transitions: Vec<Table<T>>,
    /// Q P for each class and each branch that needs it, found through `slope_index`.
    tip_slopes: Vec<Table<T>>,
    slope_index: Vec<usize>,
}

/// Whether a row of a table fits two vectors, so that one shuffle looks up all lanes. With
/// narrower vectors a tip is multiplied like any other vector.
const fn looks_up<S: Simd, T: Real>() -> bool {
    2 * Lanes::<S, T>::LEN >= CODES
}

impl<T: Real> Tables<T> {
    pub fn fill<S: Simd>(
        &mut self,
        simd: S,
        spectrum: &Spectrum,
        classes: &[Class],
        all: &[Branch],
    ) {
        let build = |tables: &mut Vec<Table<T>>, lengths: &[f64], slope: bool| {
            let count = classes.len() * lengths.len();
            tables.resize(count.max(tables.len()), Table([T::default(); PADDED]));
            tables[..count].par_iter_mut().with_min_len(32).enumerate().for_each(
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
            if branch.tip_slope && looks_up::<S, T>() {
                tip_lengths.push(branch.length);
            }
        }
        self.slope_index.push(tip_lengths.len());
        let lengths: Vec<f64> = all.iter().map(|branch| branch.length).collect();
        build(&mut self.transitions, &lengths, false);
        build(&mut self.tip_slopes, &tip_lengths, true);
        self.frequencies = spectrum.frequencies.map(T::of);
        self.flux = spectrum.flux.map(|row| row.map(T::of));
        self.branches = all.len();
    }
}

/// P at `time`, or its derivative.
#[simd]
fn fill_table<S: Simd, T: Real>(
    simd: S,
    spectrum: &Spectrum,
    time: f64,
    slope: bool,
    table: &mut Table<T>,
) {
    const AT_ONCE: usize = 10;
    let lanes = Lanes::<S, T>::LEN;
    let mut weights = [T::default(); 2 * GROUP];
    for first in (0..STATES).step_by(lanes) {
        let values = load::<S, T>(simd, &spectrum.values[first..]);
        let (exp, expm1) = exp_and_expm1::<S, T>(values * T::of(time.min(1e30)));
        (if slope { values * exp } else { expm1 }).store_slice(&mut weights[first..first + lanes]);
    }
    weights[STATES] = T::from(!slope);
    let modes = T::pick(&spectrum.single, &spectrum.double);
    for first in (0..ENTRIES).step_by(AT_ONCE * lanes) {
        let mut sums = [splat::<S, T>(simd, 0.0); AT_ONCE];
        for (mode, &weight) in modes.chunks_exact(ENTRIES).zip(&weights) {
            let entries = &mode[first..][..AT_ONCE * lanes];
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
    /// For each tip, the bytes of a table's row that its lanes want.
    tips: Vec<ByteLanes<S, T>>,
}

impl<S: Simd, T: Real> SharedTables<S, T> {
    #[inline(always)]
    fn look_up(&self, simd: S, table: &Table<T>, tip: usize, found: &mut States<S, T>) {
        let (lanes, wanted) = (Lanes::<S, T>::LEN, self.tips[tip]);
        for (state, found) in found.iter_mut().enumerate() {
            let row = &table.0[state * CODES..];
            let low = Lanes::<S, T>::from_slice(simd, &row[..lanes]);
            let high = Lanes::<S, T>::from_slice(simd, &row[lanes..2 * lanes]);
            *found = low.concat_swizzle_dyn(high, wanted);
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
        for (lanes, &frequency) in self.frequencies.iter_mut().zip(&shared.frequencies) {
            *lanes = Lanes::<S, T>::splat(simd, frequency);
        }
        self.tips.clear();
        if looks_up::<S, T>() {
            for (codes, _) in tips {
                let mut bytes = [[0; 4]; GROUP];
                for (bytes, &code) in bytes.iter_mut().zip(&codes[..GROUP]) {
                    *bytes = (u32::from(code) * 0x0404_0404 + 0x0302_0100).to_le_bytes();
                }
                self.tips.push(ByteLanes::<S, T>::from_slice(simd, bytes.as_flattened()));
            }
        }
    }

    fn frequencies(&self) -> &States<S, T> {
        &self.frequencies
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
        let table = &shared.transitions[step.class * shared.branches + step.branch];
        match step.tip {
            Some(tip) if looks_up::<S, T>() => self.look_up(simd, table, tip, to),
            _ => multiply::<S, T, _>(simd, |row, column| table.0[row * CODES + column], from, to),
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
        let mut change = [splat::<S, T>(simd, 0.0); STATES];
        match step.tip {
            Some(tip) if looks_up::<S, T>() => {
                let tips = shared.slope_index[shared.branches];
                let table = &shared.tip_slopes[step.class * tips + shared.slope_index[step.branch]];
                self.look_up(simd, table, tip, &mut change);
                for state in 0..STATES {
                    change[state] *= shared.frequencies[state];
                }
            }
            _ => multiply::<S, T, _>(
                simd,
                |row, column| shared.flux[column][row],
                message,
                &mut change,
            ),
        }
        dot::<S, T>(outer, &change)
    }
}
