//! Residue codes and the alignment, stored site by site.

use crate::error::{Result, require};

/// Amino acids, in PAML order: ARNDCQEGHILKMFPSTWYV.
pub const STATES: usize = 20;
/// The states, then B, Z, J and the code for a gap or an unknown residue.
pub const CODES: usize = 24;
pub const UNKNOWN: u8 = 23;

/// One value for each amino acid, such as a site's frequencies.
pub type Profile = [f64; STATES];
/// A row for each amino acid, such as the symmetric exchangeabilities with a zero diagonal.
pub type Matrix = [Profile; STATES];

/// The states that a code allows, one bit each.
pub const fn allowed_states(code: u8) -> u32 {
    match code {
        0..20 => 1 << code,
        20 => 1 << 2 | 1 << 3,
        21 => 1 << 5 | 1 << 6,
        22 => 1 << 9 | 1 << 10,
        _ => (1 << STATES) - 1,
    }
}

#[derive(Clone, Debug)]
pub struct Alignment {
    taxa: usize,
    codes: Vec<u8>,
}

impl Alignment {
    /// `codes` holds one column after another.
    pub fn from_columns(taxa: usize, codes: Vec<u8>) -> Result<Self> {
        require(taxa > 0 && !codes.is_empty(), "the alignment is empty")?;
        require(codes.len().is_multiple_of(taxa), "the alignment is ragged")?;
        require(codes.iter().all(|&code| code <= UNKNOWN), "a residue code is out of range")?;
        Ok(Self { taxa, codes })
    }

    pub fn taxa(&self) -> usize {
        self.taxa
    }

    pub fn sites(&self) -> usize {
        self.codes.len() / self.taxa
    }

    #[inline]
    pub fn column(&self, site: usize) -> &[u8] {
        &self.codes[site * self.taxa..][..self.taxa]
    }
}
