//! Powers of a reversible jump matrix B.
//!
//! By reversibility each block of four rows and four columns gives its mirror image across the
//! diagonal, so only 15 blocks of the 25 are computed.

use super::lanes::{Partial, QUADS, Quads, cell, each_quad, multiply, per_rate};
use crate::alignment::STATES;
use fearless_simd::{f32x4, f32x16, prelude::*};

pub const OWN_QUADS: usize = 3;

/// The quads of rows that are computed for a group of columns. The first is on the diagonal.
#[inline(always)]
pub fn own_quads(group: usize) -> [usize; OWN_QUADS] {
    [group, (group + 1) % QUADS, (group + 2) % QUADS]
}

/// A power of B. Each `Partial` holds four columns where it would hold four rates. A last column
/// has each state's chance to leave and return.
#[derive(Clone, Default)]
pub struct Power([Partial; QUADS + 1]);

/// A place in a `Power`.
#[derive(Clone, Copy)]
pub struct Entry {
    group: u8,
    cell: u8,
}

impl Entry {
    pub const RETURN: u8 = STATES as u8;

    #[inline(always)]
    pub fn new(row: u8, column: u8) -> Self {
        Self { group: column / 4, cell: cell(row, column % 4) }
    }
}

impl Power {
    #[inline(always)]
    pub fn at(&self, entry: Entry) -> f32 {
        self.0[usize::from(entry.group)].at(entry.cell)
    }

    #[inline(always)]
    pub fn column<S: Simd>(&self, simd: S, column: usize) -> Quads<S> {
        each_quad!(q => self.quad(simd, column, q))
    }

    /// Four rows of a column.
    #[inline(always)]
    pub fn quad<S: Simd>(&self, simd: S, column: usize, quad: usize) -> f32x4<S> {
        f32x4::from_slice(simd, &self.0[column / 4].lanes(quad)[column % 4 * 4..][..4])
    }

    pub fn identity() -> Self {
        let mut identity = Self::default();
        for state in 0..STATES as u8 {
            identity.0[usize::from(state / 4)].set(cell(state, state % 4), 1.0);
        }
        identity
    }

    /// The factors that take each entry to its mirror image: its row's frequency over its column's.
    #[inline(always)]
    pub fn mirror_factors<S: Simd>(simd: S, profile: &[f32; STATES]) -> Self {
        let (mut factors, rows) = (Self::default(), Partial::repeat(simd, profile).load(simd));
        for (group, &columns) in factors.0.iter_mut().zip(profile.as_chunks().0) {
            let inverses = f32x16::splat(simd, 1.0) / per_rate(simd, columns);
            group.store(each_quad!(q => rows[q] * inverses));
        }
        factors
    }

    /// Becomes B times `last`. `unchanged` is the chance that none of its jumps changes a state.
    #[inline(always)]
    pub fn follow<S: Simd>(
        &mut self,
        simd: S,
        last: &Self,
        (columns, mirror): (&[Partial; STATES], &Self),
        unchanged: &[f32; STATES],
    ) {
        for group in 0..QUADS {
            let quads = own_quads(group);
            let blocks = multiply(simd, columns, &last.0[group], quads);
            for own in 0..OWN_QUADS {
                let (quad, block) = (quads[own], blocks[own]);
                block.store_array(self.0[group].lanes_mut(quad));
                if own > 0 {
                    let block = block * mirror.0[group].vector(simd, quad);
                    *self.0[quad].lanes_mut(group) =
                        std::array::from_fn(|at| block[at % 4 * 4 + at / 4]);
                }
            }
            for (at, returns) in self.0[QUADS].lanes_mut(group)[..4].iter_mut().enumerate() {
                *returns = (blocks[0][5 * at] - unchanged[4 * group + at]).max(0.0);
            }
        }
    }
}
