//! Bowker's matched-pairs test of symmetry (Bowker 1948).

use crate::alignment::STATES;
use crate::statistics::chi_squared_tail;

/// Room for every residue code, as a power of two.
const CODES: usize = 32;

pub struct PairTest {
    /// The sites where both sequences have an unambiguous residue, and those where they differ.
    pub sites: u32,
    pub differences: u32,
    pub statistic: f64,
    pub degrees: u32,
    pub p: f64,
}

pub fn bowker(first: &[u8], second: &[u8]) -> PairTest {
    let mut counts = [[0_u32; CODES]; CODES];
    for (&a, &b) in first.iter().zip(second) {
        counts[a as usize % CODES][b as usize % CODES] += 1;
    }
    let (mut same, mut differences, mut statistic, mut degrees) = (0, 0, 0.0, 0);
    for a in 0..STATES {
        same += counts[a][a];
        for b in 0..a {
            let both = counts[a][b] + counts[b][a];
            let gap = f64::from(counts[a][b].abs_diff(counts[b][a]));
            statistic += gap * gap / f64::from(both.max(1));
            degrees += u32::from(both > 0);
            differences += both;
        }
    }
    let p = chi_squared_tail(statistic, f64::from(degrees));
    PairTest { sites: same + differences, differences, statistic, degrees, p }
}
