//! One chain, and the order of the moves in its sweep.

use super::component::Component;
use super::data::Data;
use super::groups::{Groups, Run, slots_of, split};
use super::history::{Histories, Summary, Tally, add};
use super::menu::Lanes;
use super::pass::{Mappers, Pass};
use super::poisson::{Poisson, by_residues};
use super::scratch::Scratch;
use super::slots::Slots;
use super::start::{SETTLING_SWEEPS, start};
use super::state::{Exchange, Model, PAIRS, State, Statistics, check_lengths, pairs};
use crate::alignment::Profile;
use crate::error::{Error, Result};
use crate::random::{Stream, stream};
use crate::simd;
use fearless_simd::dispatch;
use rayon::prelude::*;
use std::sync::Arc;

/// Each use of random numbers in a sweep has its own streams.
#[derive(Clone, Copy)]
pub(super) enum Draw {
    Start,
    Histories,
    Parameters,
    Rates,
    Profiles,
    Atoms,
    Allocation,
    Trial,
}

#[derive(Clone, Copy)]
pub(super) struct Key {
    seed: u64,
    chain: u64,
    sweep: u64,
    pub round: u64,
}

impl Key {
    pub fn at_sweep(self, sweep: u64) -> Self {
        Self { sweep, round: 0, ..self }
    }

    pub fn stream(self, draw: Draw, item: usize) -> Stream {
        stream(&[self.seed, self.chain, self.sweep, self.round, draw as u64, item as u64])
    }
}

/// Sums over sweeps, from which the posterior means come.
pub struct Sums<'a> {
    /// One for each site.
    pub profiles: &'a mut [Profile],
    pub rates: &'a mut [f64],
    /// Each sweep's are first scaled to a mean of one.
    pub exchangeabilities: &'a mut [Profile],
}

pub struct Chain {
    pub(super) data: Arc<Data>,
    pub(super) model: Model,
    pub(super) key: Key,
    pub(super) rounds: u64,
    pub(super) state: State,
    pub(super) components: Vec<Component>,
    /// Each component's spare normal scores, drawn when they are first needed in a sweep.
    pub(super) spares: Vec<Option<Profile>>,
    pub(super) groups: Groups,
    pub(super) tasks: Vec<Vec<Run>>,
    /// One for each task, and one for each slot.
    pub(super) histories: Vec<Histories>,
    pub(super) summaries: Vec<Summary>,
    mappers: Mappers,
    pub(super) chances: Scratch<Vec<Lanes>>,
}

/// Rounds worth about half of the histories' cost. That cost grows with the taxa, and a round's
/// with the components, about as the root of the sites. Past five, the histories limit the mixing.
/// The number is odd, because two reflections about the same histories would cancel.
fn rounds(data: &Data, model: &Model) -> u64 {
    let per_taxon = if matches!(model.exchange, Exchange::Poisson) { 0.2 } else { 0.35 };
    let affordable = per_taxon * data.taxa() as f64 / (1.5 + (data.sites() as f64).sqrt() / 150.0);
    (affordable.round() as u64 | 1).min(5)
}

impl Chain {
    /// Chain `number` of those with this `seed`, from `state` or else from its own start.
    pub fn new(
        data: Arc<Data>,
        model: Model,
        seed: u64,
        number: u64,
        state: Option<State>,
    ) -> Result<Self> {
        let sweep = state.as_ref().map_or(0, |state| state.sweeps);
        let key = Key { seed, chain: number, sweep, round: 0 };
        let state = state.unwrap_or_else(|| start(&data, &model, &mut key.stream(Draw::Start, 0)));
        state.check(data.tree.branches(), data.sites(), &model)?;
        let component = |logs| Component::new(logs, &state.exchangeabilities);
        Ok(Self {
            components: state.log_profiles.par_iter().map(component).collect(),
            summaries: vec![Summary::default(); data.sites()],
            spares: Vec::new(),
            groups: Groups::default(),
            tasks: Vec::new(),
            rounds: rounds(&data, &model),
            histories: Vec::new(),
            mappers: Mappers::default(),
            chances: Scratch::default(),
            data,
            model,
            key,
            state,
        })
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Moves every parameter once. The statistics, and what is added to `sums`, describe the state
    /// from which the sweep started.
    pub fn sweep(&mut self, sums: &mut Sums) -> Result<Statistics> {
        check_lengths(&self.state.lengths, &self.state.exchangeabilities)?;
        let tally = self.draw_histories();
        if !tally.log_likelihood.is_finite() {
            return Err(Error::NotFinite("the sampler's log-likelihood"));
        }
        let statistics = self.statistics(tally.log_likelihood);
        let slots = self.slots();
        self.add_to(sums, &slots, statistics.exchangeability_mean);
        self.update_parameters(&tally, slots);
        self.warm_up();
        Ok(statistics)
    }

    pub(super) fn slots(&self) -> Slots {
        Slots::new(&self.data, &self.state, &self.groups.sites, &self.summaries)
    }

    fn add_to(&self, sums: &mut Sums, slots: &Slots, exchangeability_mean: f64) {
        let state = &self.state;
        let tasks = sums.profiles.par_chunks_mut(512).zip(state.allocation.par_chunks(512));
        tasks.for_each(|(sums, labels)| {
            dispatch!(simd::level(), _simd => {
                for (sum, &label) in sums.iter_mut().zip(labels) {
                    let profile = self.components[label as usize].profile;
                    add(sum, &profile);
                }
            });
        });
        for (site, &category) in slots.sites.iter().zip(&slots.categories) {
            sums.rates[site.column as usize] += f64::from(slots.rates[usize::from(category)]);
        }
        for (sum, row) in sums.exchangeabilities.iter_mut().zip(&state.exchangeabilities) {
            add(sum, &row.map(|value| value / exchangeability_mean));
        }
    }

    pub(super) fn draw_histories(&mut self) -> Tally {
        if self.is_poisson() {
            self.map_by_closed_form();
        } else {
            self.map_by_tables();
        }
        self.histories.iter().fold(Tally::default(), |sum, histories| sum.add(&histories.tally))
    }

    fn map_by_tables(&mut self) {
        let State { exchangeabilities, lengths, shape, allocation, .. } = &self.state;
        let order = self.data.by_likeness.iter().copied();
        self.groups = Groups::in_order(order, allocation, self.components.len());
        self.tasks = self.groups.tasks();
        self.histories.resize_with(self.tasks.len(), Histories::default);
        Pass::new(&self.data, exchangeabilities, &self.components, lengths, *shape).map(
            &self.mappers,
            (&self.groups, &self.tasks),
            (&mut self.histories, &mut self.summaries),
            |task| self.key.stream(Draw::Histories, task),
        );
    }

    fn map_by_closed_form(&mut self) {
        let State { lengths, shape, allocation, .. } = &self.state;
        if self.tasks.is_empty() {
            self.groups = by_residues(&self.data, 0..self.data.sites());
            self.tasks = self.groups.even_tasks(self.data.least_task());
            self.histories.resize_with(self.tasks.len(), Histories::default);
        }
        let poisson = Poisson::new(&self.data, &self.components, lengths, *shape);
        let outs = self.histories.par_iter_mut().zip(split(&mut self.summaries, &self.tasks));
        self.tasks.par_iter().zip(outs).enumerate().for_each(|(index, (task, out))| {
            let sites = &self.groups.sites[slots_of(task)];
            let rng = &mut self.key.stream(Draw::Histories, index);
            dispatch!(simd::level(), simd => poisson.map(simd, sites, allocation, out, rng));
        });
    }

    /// A move that reads exit rates from before a change of the exchangeabilities is wrong by too
    /// little for a statistical test, yet diverges on a long alignment.
    pub(super) fn components_are_current(&self) -> bool {
        let fresh = Component::new(&self.state.log_profiles[0], &self.state.exchangeabilities);
        fresh.exits.map(f32::to_bits) == self.components[0].exits.map(f32::to_bits)
    }

    pub(super) fn moves_exchangeabilities(&self) -> bool {
        matches!(self.model.exchange, Exchange::Free(_)) && self.state.sweeps >= SETTLING_SWEEPS
    }

    pub(super) fn is_poisson(&self) -> bool {
        matches!(self.model.exchange, Exchange::Poisson)
    }

    fn statistics(&self, log_likelihood: f64) -> Statistics {
        let state = &self.state;
        let (mut entropy, mut speed) = (0.0, 0.0);
        let mut members = vec![0_usize; self.components.len()];
        state.allocation.iter().for_each(|&label| members[label as usize] += 1);
        for (component, size) in self.components.iter().zip(members) {
            entropy += component.entropy * size as f64;
            speed += component.speed * (size + 1) as f64;
        }
        let (sites, components) = (self.data.sites(), self.components.len());
        let values = || pairs().map(|(a, b)| state.exchangeabilities[a][b]);
        let total: f64 = values().sum();
        let shares = values().filter(|&value| value > 0.0).map(|value| value / total);
        Statistics {
            log_likelihood,
            length: state.lengths.iter().sum::<f64>() * speed / (sites + components) as f64,
            shape: state.shape,
            components,
            entropy: entropy / sites as f64,
            base_total: state.base.iter().sum(),
            exchangeability_entropy: -shares.map(|share| share * share.ln()).sum::<f64>(),
            exchangeability_mean: total / PAIRS as f64,
        }
    }
}
