//! One pass of the table kernels over sites that are grouped by component.

use super::component::Component;
use super::data::Data;
use super::groups::{Groups, Run, slots_of, split};
use super::history::{Histories, Summary};
use super::lanes::RATES;
use super::mapping::Mapper;
use super::process::Setting;
use super::rate_law::category_rates;
use super::scratch::Scratch;
use crate::alignment::Matrix;
use crate::random::Stream;
use crate::simd;
use fearless_simd::dispatch;
use rayon::prelude::*;

pub type Mappers = Scratch<Mapper>;

pub struct Pass<'a> {
    data: &'a Data,
    exchangeabilities: &'a Matrix,
    components: &'a [Component],
    lengths: Vec<f32>,
    rates: [f32; RATES],
}

impl<'a> Pass<'a> {
    pub fn new(
        data: &'a Data,
        exchangeabilities: &'a Matrix,
        components: &'a [Component],
        lengths: &[f64],
        shape: f64,
    ) -> Self {
        let lengths = lengths.iter().map(|&length| length as f32).collect();
        Self { data, exchangeabilities, components, lengths, rates: category_rates(shape, 1.0) }
    }

    /// Draws every site's history, into one `Histories` for each task and a summary for each slot.
    pub fn map(
        &self,
        mappers: &Mappers,
        (groups, tasks): (&Groups, &[Vec<Run>]),
        (histories, summaries): (&mut [Histories], &mut [Summary]),
        stream: impl Fn(usize) -> Stream + Sync,
    ) {
        let parts = tasks.par_iter().zip(histories).zip(split(summaries, tasks));
        parts.enumerate().with_max_len(1).for_each(|(index, ((task, histories), summaries))| {
            let (rng, first) = (&mut stream(index), slots_of(task).start);
            histories.clear(self.lengths.len());
            mappers.lend(|mapper| {
                for Run { component, slots } in task {
                    let (setting, sites) = (self.setting(*component), &groups.sites[slots.clone()]);
                    let summaries = &mut summaries[slots.start - first..slots.end - first];
                    let out = (&mut *histories, summaries);
                    dispatch!(simd::level(), simd => mapper.map(simd, self.data, &setting, sites, out, rng));
                }
            });
        });
    }

    /// The log-likelihoods of one task's slots. `sites` has an entry for every slot of all tasks.
    pub fn prune(&self, mappers: &Mappers, task: &[Run], sites: &[u32], values: &mut [f64]) {
        let first = slots_of(task).start;
        mappers.lend(|mapper| {
            for Run { component, slots } in task {
                let (setting, sites) = (self.setting(*component), &sites[slots.clone()]);
                let values = &mut values[slots.start - first..slots.end - first];
                dispatch!(simd::level(), simd => mapper.score(simd, self.data, &setting, sites, values));
            }
        });
    }

    fn setting(&self, component: usize) -> Setting<'_> {
        Setting {
            exchangeabilities: self.exchangeabilities,
            profile: &self.components[component].floored,
            exits: &self.components[component].exits,
            lengths: &self.lengths,
            rates: self.rates,
        }
    }
}
