//! Tail probabilities, and the count behind Kendall's correlation.

use statrs::function::{beta::beta_reg, gamma::gamma_ur};

/// The chance that χ² exceeds `statistic`.
pub fn chi_squared_tail(statistic: f64, degrees: f64) -> f64 {
    if statistic > 0.0 { gamma_ur(degrees / 2.0, statistic / 2.0) } else { 1.0 }
}

/// The two-sided p-value, by Student's t, of a correlation among three or more pairs.
pub fn correlation_tail(correlation: f64, pairs: usize) -> f64 {
    if pairs < 3 || correlation.is_nan() {
        return f64::NAN;
    }
    beta_reg((pairs - 2) as f64 / 2.0, 0.5, (1.0 - correlation * correlation).max(0.0))
}

/// The number of pairs in which the earlier rank is the larger.
pub fn inversions(ranks: &[u32]) -> u64 {
    // A Fenwick tree counts the ranks seen so far, from the largest down.
    let size = ranks.iter().max().map_or(0, |&largest| largest as usize + 1);
    let (mut seen, mut total) = (vec![0_u32; size + 1], 0);
    for &rank in ranks {
        let mut place = size - rank as usize;
        let mut larger = place - 1;
        while larger > 0 {
            total += u64::from(seen[larger]);
            larger &= larger - 1;
        }
        while place <= size {
            seen[place] += 1;
            place += place & place.wrapping_neg();
        }
    }
    total
}
