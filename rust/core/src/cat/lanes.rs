//! Twenty states under four rates, packed into five vectors of sixteen.
//!
//! Each vector holds a quad of states, once per rate, so no lane is wasted and one rate's values
//! are five whole blocks of four.

use crate::alignment::STATES;
use crate::random::Stream;
use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16, i32x4, i32x16, u32x16};
use rand::Rng;

pub const RATES: usize = 4;
pub const QUADS: usize = STATES / 4;

/// A `Partial` in registers.
pub type Vectors<S> = [f32x16<S>; QUADS];
/// Twenty values for one rate, in registers.
pub type Quads<S> = [f32x4<S>; QUADS];

/// Builds an array of five without a closure, which would not share the caller's instruction set.
macro_rules! each_quad {
    ($quad:ident => $value:expr) => {
        [
            {
                let $quad = 0;
                $value
            },
            {
                let $quad = 1;
                $value
            },
            {
                let $quad = 2;
                $value
            },
            {
                let $quad = 3;
                $value
            },
            {
                let $quad = 4;
                $value
            },
        ]
    };
}
pub(super) use each_quad;

/// The place of a state and a rate in a `Partial`.
#[inline(always)]
pub fn cell(state: u8, rate: u8) -> u8 {
    state / 4 * 16 + rate * 4 + state % 4
}

/// A value for each state and rate.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Partial([f32; STATES * RATES]);

impl Default for Partial {
    fn default() -> Self {
        Self::ZEROS
    }
}

impl Partial {
    pub const ZEROS: Self = Self([0.0; STATES * RATES]);
    pub const ONES: Self = Self([1.0; STATES * RATES]);

    /// The same values under every rate.
    #[inline(always)]
    pub fn repeat<S: Simd>(simd: S, values: &[f32; STATES]) -> Self {
        Self::from(
            each_quad!(q => f32x16::block_splat(f32x4::from_slice(simd, &values[4 * q..][..4]))),
        )
    }

    #[inline(always)]
    pub fn from<S: Simd>(vectors: Vectors<S>) -> Self {
        let mut partial = Self::ZEROS;
        partial.store(vectors);
        partial
    }

    #[inline(always)]
    pub fn at(&self, cell: u8) -> f32 {
        self.0[usize::from(cell)]
    }

    #[inline(always)]
    pub fn set(&mut self, cell: u8, value: f32) {
        self.0[usize::from(cell)] = value;
    }

    #[inline(always)]
    pub fn vector<S: Simd>(&self, simd: S, quad: usize) -> f32x16<S> {
        f32x16::load_array_ref(simd, self.lanes(quad))
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Vectors<S> {
        each_quad!(q => self.vector(simd, q))
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vectors: Vectors<S>) {
        for quad in 0..QUADS {
            vectors[quad].store_array(self.lanes_mut(quad));
        }
    }

    #[inline(always)]
    fn add_times<S: Simd, const N: usize>(
        &self,
        simd: S,
        factor: f32x16<S>,
        quads: [usize; N],
        sums: &mut [f32x16<S>; N],
    ) {
        for n in 0..N {
            sums[n] = self.vector(simd, quads[n]).mul_add(factor, sums[n]);
        }
    }

    #[inline(always)]
    pub fn lanes(&self, quad: usize) -> &[f32; 16] {
        &self.0.as_chunks().0[quad]
    }

    #[inline(always)]
    pub fn lanes_mut(&mut self, quad: usize) -> &mut [f32; 16] {
        &mut self.0.as_chunks_mut().0[quad]
    }

    #[inline(always)]
    pub fn quads<S: Simd>(&self, simd: S, rate: usize) -> Quads<S> {
        each_quad!(q => f32x4::from_slice(simd, &self.0[16 * q + 4 * (rate % RATES)..][..4]))
    }
}

/// For each state, one in its own place and zero elsewhere.
pub static UNIT: [Partial; STATES] = {
    let mut units = [Partial::ZEROS; STATES];
    let mut index = 0;
    while index < STATES * RATES {
        units[index / 16 * 4 + index % 4].0[index] = 1.0;
        index += 1;
    }
    units
};

#[inline(always)]
pub fn inner_product<S: Simd>(simd: S, left: &[f32; STATES], right: &[f32; STATES]) -> f32 {
    let mut sums = f32x4::splat(simd, 0.0);
    for (left, &right) in left.as_chunks().0.iter().zip(right.as_chunks::<4>().0) {
        sums = f32x4::load_array_ref(simd, left).mul_add(right, sums);
    }
    sums.reduce_sum()
}

/// Each rate's value in all four of its lanes.
#[inline(always)]
pub fn per_rate<S: Simd>(simd: S, values: [f32; RATES]) -> f32x16<S> {
    f32x16::from_fn(simd, |lane| values[lane / 4])
}

/// Each rate's lane `LANE` in all four of its lanes.
#[inline(always)]
fn spread<S: Simd, const LANE: u8>(vector: f32x16<S>) -> f32x16<S> {
    let bytes = const {
        let (mut bytes, mut byte) = ([0; 64], 0);
        while byte < 64 {
            bytes[byte] = 4 * LANE + byte as u8 % 4;
            byte += 1;
        }
        bytes
    };
    vector.swizzle_dyn_within_blocks(bytes)
}

/// A second set of so many `vectors` hides the latency of the multiply-add, where both fit in twelve
/// registers.
pub const fn sets_of_sums<S: Simd>(vectors: usize) -> usize {
    if 2 * vectors * 16 <= 12 * S::f32s::LEN { 2 } else { 1 }
}

/// These `quads` of the matrix with these `columns` times `input`, rate by rate.
#[inline(always)]
pub fn multiply<S: Simd, const N: usize>(
    simd: S,
    columns: &[Partial; STATES],
    input: &Partial,
    quads: [usize; N],
) -> [f32x16<S>; N] {
    let mut sums = [[f32x16::splat(simd, 0.0); N]; 2];
    let odd = sets_of_sums::<S>(N) - 1;
    for (quad, columns) in columns.as_chunks::<4>().0.iter().enumerate() {
        let input = input.vector(simd, quad);
        columns[0].add_times(simd, spread::<S, 0>(input), quads, &mut sums[0]);
        columns[1].add_times(simd, spread::<S, 1>(input), quads, &mut sums[odd]);
        columns[2].add_times(simd, spread::<S, 2>(input), quads, &mut sums[0]);
        columns[3].add_times(simd, spread::<S, 3>(input), quads, &mut sums[odd]);
    }
    for n in 0..N * odd {
        sums[0][n] += sums[1][n];
    }
    sums[0]
}

/// Exchanges rows and columns within each rate's four lanes of four vectors.
#[inline(always)]
pub fn transpose<S: Simd>(simd: S, [a, b, c, d]: [S::f32s; 4]) -> [S::f32s; 4] {
    let ([a, b], [c, d]) = (exchange::<S, 1>(simd, a, b), exchange::<S, 1>(simd, c, d));
    let ([a, c], [b, d]) = (exchange::<S, 2>(simd, a, c), exchange::<S, 2>(simd, b, d));
    [a, b, c, d]
}

/// The lanes of `left` whose number has this `BIT` change places with those of `right` that lack it.
#[inline(always)]
fn exchange<S: Simd, const BIT: usize>(simd: S, left: S::f32s, right: S::f32s) -> [S::f32s; 2] {
    let bytes = S::u8s::from_fn(simd, |byte| ((byte % 16) ^ (4 * BIT)) as u8);
    let stays = S::u32s::from_fn(simd, |lane| (lane & BIT) as u32).simd_eq(0);
    [
        stays.select(left, right.swizzle_dyn_within_blocks(bytes)),
        stays.select(left.swizzle_dyn_within_blocks(bytes), right),
    ]
}

/// The sum over states of `weights` times `input`, in all four lanes of each rate.
#[inline(always)]
pub fn dot<S: Simd>(simd: S, weights: &Partial, input: &Vectors<S>) -> f32x16<S> {
    let mut sum = weights.vector(simd, 0) * input[0];
    for quad in 1..QUADS {
        sum = weights.vector(simd, quad).mul_add(input[quad], sum);
    }
    sum += sum.slide_within_blocks::<1>(sum);
    sum + sum.slide_within_blocks::<2>(sum)
}

/// Brings each rate's largest value to between 1 and 2, and returns the powers of two that did so.
#[inline(always)]
pub fn rescale<S: Simd>(vectors: &mut Vectors<S>) -> [f32; RATES] {
    let mut largest = vectors[0].max(vectors[1]).max(vectors[2].max(vectors[3])).max(vectors[4]);
    largest = largest.max(largest.slide_within_blocks::<1>(largest));
    largest = largest.max(largest.slide_within_blocks::<2>(largest));
    let exponent = largest.bitcast::<i32x16<S>>() >> 23;
    let factor: f32x16<S> = ((i32x16::splat(largest.token(), 254) - exponent) << 23).bitcast();
    *vectors = each_quad!(q => vectors[q] * factor);
    [factor[0], factor[4], factor[8], factor[12]]
}

/// A uniform draw that is never 0 or 1, so that it never picks an outcome with no weight.
#[inline(always)]
pub fn uniform(rng: &mut Stream) -> f32 {
    ((rng.next_u64() >> 40) as i32 | 1) as f32 / (1 << 24) as f32
}

/// Sixteen of Blackman and Vigna's xoshiro128+ generators, side by side.
pub struct Uniforms<S: Simd>([u32x16<S>; 4]);

impl<S: Simd> Uniforms<S> {
    #[inline(always)]
    pub fn new(simd: S, rng: &mut Stream) -> Self {
        let mut words = [u32x16::splat(simd, 0); 4];
        for word in &mut words {
            word.iter_mut().for_each(|lane| *lane = rng.next_u32());
        }
        Self(words)
    }

    /// Like `uniform`, these are never 0 or 1.
    #[inline(always)]
    pub fn draw(&mut self) -> f32x16<S> {
        let [a, b, c, d] = self.0;
        let (bits, mixed) = (((a + d) >> 8) | 1, d ^ b);
        self.0 = [a ^ mixed, b ^ c ^ a, c ^ a ^ (b << 9), (mixed << 11) | (mixed >> 21)];
        bits.bitcast::<i32x16<S>>().to_float::<f32x16<S>>() * (1.0 / (1 << 24) as f32)
    }
}

/// A state drawn in proportion to `weights`, with no branch to mispredict.
#[inline(always)]
pub fn draw_state<S: Simd>(simd: S, mut weights: Quads<S>, rng: &mut Stream) -> usize {
    // The states are laid end to end lane by lane, which needs only sums of whole quads.
    const STATE_AT: [u8; STATES + 1] =
        [0, 4, 8, 12, 16, 1, 5, 9, 13, 17, 2, 6, 10, 14, 18, 3, 7, 11, 15, 19, 19];
    for quad in 1..QUADS {
        weights[quad] += weights[quad - 1];
    }
    let [a, b, c, d] = *weights[QUADS - 1];
    let starts = f32x4::load_array(simd, [0.0, a, a + b, a + b + c]);
    let target = uniform(rng) * (a + b + c + d);
    let mut passed = i32x4::splat(simd, 0);
    for sums in weights {
        passed -= (sums + starts).simd_le(target).to_vector();
    }
    usize::from(STATE_AT[passed.reduce_sum() as usize])
}

/// A category drawn in proportion to `weights`, and their sum.
#[inline(always)]
pub fn pick_rate([a, b, c, d]: [f32; RATES], rng: &mut Stream) -> (usize, f32) {
    let total = a + b + c + d;
    let target = uniform(rng) * total;
    ([a, a + b, a + b + c].into_iter().filter(|&sum| sum <= target).count(), total)
}
