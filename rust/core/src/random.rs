//! Random streams keyed by the work item, so that no draw depends on the thread that makes it.

use rand::{Rng as _, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

pub type Stream = Xoshiro256PlusPlus;

/// The stream for `key`, such as (seed, chain, sweep, move, block of sites).
pub fn stream(key: &[u64]) -> Stream {
    let hash = key.iter().fold(0, |hash, part| SplitMix64::seed_from_u64(hash ^ part).next_u64());
    Stream::seed_from_u64(hash)
}
