//! Protein likelihoods, tree search and the CAT sampler.
//!
//! Nothing here knows Python, opens a file or prints. Parallel work runs on the caller's Rayon
//! pool, and no result depends on its size.

pub mod alignment;
pub mod cat;
pub mod error;
pub mod fit;
pub mod likelihood;
pub mod parsimony;
pub mod random;
pub mod rates;
pub mod resampling;
pub mod search;
pub mod simd;
pub mod simulate;
pub mod statistics;
pub mod symmetry;
pub mod topology;
pub mod tree;
