//! The CAT+G4 Gibbs sampler on a fixed topology. `docs/sampler.md` describes its moves.

mod allocation;
mod chain;
mod component;
mod data;
mod groups;
mod history;
mod lanes;
mod mapping;
mod mixture_moves;
mod pass;
mod per_state;
mod poisson;
mod predictive;
mod process;
mod profiles;
mod rate_law;
mod rate_moves;
mod relax;
mod scoring;
mod start;
mod state;
mod tables;
#[cfg(test)]
mod tests;

pub use chain::{Chain, Sums};
pub use data::Data;
pub use scoring::Scorer;
pub use state::{Exchange, Model, Prior, Priors, State, Statistics};
