//! The CAT+G4 Gibbs sampler on a fixed topology. `docs/sampler.md` describes its moves.

mod allocation;
mod chain;
mod component;
mod data;
mod few;
mod groups;
mod history;
mod lanes;
mod mapping;
mod menu;
mod mixture_moves;
mod pace;
mod pass;
mod paths;
mod per_state;
mod poisson;
mod power;
mod predictive;
mod process;
mod profiles;
mod pruning;
mod query;
mod rate_law;
mod rate_moves;
mod relax;
mod rounds;
mod scoring;
mod scratch;
mod series;
mod slots;
mod start;
mod state;
mod tables;
#[cfg(test)]
mod tests;
mod totals;
mod warm_up;

pub use chain::{Chain, Sums};
pub use data::Data;
pub use scoring::Scorer;
pub use state::{Exchange, Model, Prior, Priors, State, Statistics};
