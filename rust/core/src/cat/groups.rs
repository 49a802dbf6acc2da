//! Sites in order of component, and the cut of that order into parallel tasks.

use std::ops::Range;

#[derive(Default)]
pub struct Groups {
    /// The sites, component after component. A site's place here is its slot.
    pub sites: Vec<u32>,
    starts: Vec<usize>,
}

/// A stretch of slots within one component.
pub struct Run {
    pub component: usize,
    pub slots: Range<usize>,
}

impl Groups {
    pub fn new(allocation: &[u32], components: usize) -> Self {
        Self::in_order(0..allocation.len() as u32, allocation, components)
    }

    /// Within a component, the sites keep this `order`.
    pub fn in_order(
        order: impl Iterator<Item = u32>,
        allocation: &[u32],
        components: usize,
    ) -> Self {
        let mut starts = vec![0; components + 2];
        allocation.iter().for_each(|&component| starts[component as usize + 2] += 1);
        (2..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut sites = vec![0; allocation.len()];
        for site in order {
            let next = &mut starts[allocation[site as usize] as usize + 1];
            sites[*next] = site;
            *next += 1;
        }
        starts.pop();
        Self { sites, starts }
    }

    pub fn members(&self, component: usize) -> &[u32] {
        &self.sites[self.starts[component]..self.starts[component + 1]]
    }

    /// Values that come slot by slot, rearranged site by site.
    pub fn in_site_order<T: Clone + Default>(&self, values: impl Iterator<Item = T>) -> Vec<T> {
        let mut ordered = vec![T::default(); self.sites.len()];
        self.sites.iter().zip(values).for_each(|(&site, value)| ordered[site as usize] = value);
        ordered
    }

    fn sizes(&self) -> impl Iterator<Item = usize> {
        self.starts.windows(2).map(|pair| pair[1] - pair[0])
    }

    /// Enough tasks for a large server. The cut never depends on the number of threads.
    fn task_size(&self) -> usize {
        (self.sites.len() / 192).clamp(128, 1024)
    }

    /// Tasks of whole vectors of sites, whatever their groups.
    pub fn even_tasks(&self, least: usize) -> Vec<Vec<Run>> {
        let (size, slots) = (self.task_size().max(least).next_multiple_of(16), self.sites.len());
        let task = |start: usize| vec![Run { component: 0, slots: start..slots.min(start + size) }];
        (0..slots).step_by(size).map(task).collect()
    }

    /// A component is cut only when large, since each piece builds its own tables.
    pub fn tasks(&self) -> Vec<Vec<Run>> {
        const TABLES_IN_SITES: usize = 8;
        let target = self.task_size();
        let (mut tasks, mut cost) = (Vec::<Vec<Run>>::new(), target);
        for (component, size) in self.sizes().enumerate() {
            let (start, pieces) = (self.starts[component], size.div_ceil(3 * target));
            for piece in 0..pieces {
                if cost >= target {
                    tasks.push(Vec::new());
                    cost = 0;
                }
                let slots = start + size * piece / pieces..start + size * (piece + 1) / pieces;
                cost += slots.len() + TABLES_IN_SITES;
                tasks.last_mut().expect("one was pushed").push(Run { component, slots });
            }
        }
        tasks
    }
}

pub fn slots_of(task: &[Run]) -> Range<usize> {
    task[0].slots.start..task[task.len() - 1].slots.end
}

/// Each task's own part of `values`, which has an entry per slot.
pub fn split<'a, T>(mut values: &'a mut [T], tasks: &[Vec<Run>]) -> Vec<&'a mut [T]> {
    let take = |task: &Vec<Run>| values.split_off_mut(..slots_of(task).len());
    tasks.iter().map(take).collect::<Option<_>>().expect("the tasks cover the slots")
}

/// Renumbers `allocation` over its occupied components, by moving the last into the empty places.
/// Returns their old numbers.
pub fn drop_empty(allocation: &mut [u32], components: usize) -> Vec<usize> {
    let mut is_occupied = vec![false; components];
    allocation.iter().for_each(|&label| is_occupied[label as usize] = true);
    let mut kept: Vec<usize> = (0..components).collect();
    for component in (0..components).rev().filter(|&old| !is_occupied[old]) {
        kept.swap_remove(component);
    }
    let mut labels = vec![0; components];
    (0..).zip(&kept).for_each(|(new, &old)| labels[old] = new);
    allocation.iter_mut().for_each(|label| *label = labels[*label as usize]);
    kept
}
