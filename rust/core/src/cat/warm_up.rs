//! Trial components, which lead a new chain to modes that it would take too long to find.
//!
//! A component can also hold the constant sites of a residue that hardly exchanges with its others.
//! That *filler* slows the component's other sites. A large component of this kind seldom arises by
//! small steps, yet a needless one fades within a few dozen sweeps. So the warm-up makes many.
//! This does not keep the posterior, and so the warm-up must lie within the burn-in.

use super::chain::{Chain, Draw};
use super::component::Component;
use super::data::Data;
use super::groups::{Groups, drop_empty};
use super::state::State;
use crate::alignment::STATES;
use rand::RngExt;
use rand::distr::weighted::WeightedIndex;

/// The sweeps between trials.
const INTERVAL: u64 = 4;
/// A filler is left at no more than this share of its host's speed.
const MOST_EXCHANGE: f64 = 0.25;
/// A trial takes at most these shares of the host's sites, and of the filler's constant sites.
const HOST_SHARE: f64 = 2.0 / 3.0;
const FILLER_SHARE: f64 = 1.0 / 3.0;
/// Chains find smaller components by themselves.
const LEAST_SITES: f64 = 40.0;
/// A trial is kept small, so that it lasts only where the posterior makes it grow.
const MOST_SITES: f64 = 128.0;
/// A host with more of a residue than this is not filled with it again.
const FILLED: f64 = 0.2;

/// A copy of `host` that is half `filler`, which could have so many `sites` of each.
struct Trial {
    host: usize,
    filler: usize,
    sites: f64,
}

impl Chain {
    pub(super) fn warm_up(&mut self) {
        let sweeps = self.state.sweeps;
        if sweeps >= self.model.warm_up
            || !sweeps.is_multiple_of(INTERVAL)
            || !self.moves_exchangeabilities()
        {
            return;
        }
        let groups = Groups::new(&self.state.allocation, self.components.len());
        let constant = constant_sites(&self.data);
        let trials = self.trials(&groups, &constant);
        let Ok(choice) = WeightedIndex::new(trials.iter().map(|trial| trial.sites.powi(2))) else {
            return;
        };
        let rng = &mut self.key.stream(Draw::Trial, 0);
        let Trial { host, filler, sites } = trials[rng.sample(choice)];
        let sites = sites.min(MOST_SITES);
        let State { allocation, log_profiles, weights, concentration, .. } = &mut self.state;
        for members in [groups.members(host), constant.members(filler)] {
            let moved = members.iter().filter(|_| rng.random_bool(sites / members.len() as f64));
            moved.for_each(|&site| allocation[site as usize] = log_profiles.len() as u32);
        }
        let mut profile = self.components[host].profile.map(|frequency| frequency / 2.0);
        profile[filler] += 0.5;
        log_profiles.push(profile.map(f64::ln));
        let kept = drop_empty(allocation, log_profiles.len());
        *log_profiles = kept.iter().map(|&old| log_profiles[old]).collect();
        *weights = vec![0.0; kept.len()];
        let share = 1.0 / (allocation.len() as f64 + *concentration);
        allocation.iter().for_each(|&label| weights[label as usize] += share);
        self.refresh_components();
    }

    fn trials(&self, groups: &Groups, constant: &Groups) -> Vec<Trial> {
        let mut trials = Vec::new();
        for (host, Component { profile, exits, speed, .. }) in self.components.iter().enumerate() {
            for filler in 0..STATES {
                let sites = f64::min(
                    HOST_SHARE * groups.members(host).len() as f64,
                    FILLER_SHARE * constant.members(filler).len() as f64,
                );
                let is_apart = f64::from(exits[filler]) < MOST_EXCHANGE * speed;
                if sites >= LEAST_SITES && is_apart && profile[filler] < FILLED {
                    trials.push(Trial { host, filler, sites });
                }
            }
        }
        trials
    }
}

/// The sites that show one residue, grouped by it. All others form a last group.
fn constant_sites(data: &Data) -> Groups {
    let residue = |site| match data.residues(site) {
        seen if seen.is_power_of_two() => seen.trailing_zeros(),
        _ => STATES as u32,
    };
    Groups::new(&(0..data.sites()).map(residue).collect::<Vec<_>>(), STATES + 1)
}
