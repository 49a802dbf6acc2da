//! Transition tables against the oracle, at every SIMD level.

use super::oracle::{rate_matrix, transition};
use super::{lg, seeded};
use crate::alignment::STATES;
use crate::cat::component::Component;
use crate::cat::lanes::{Partial, UNIT, cell};
use crate::cat::process::Setting;
use crate::cat::profiles::draw_log_profile;
use crate::cat::rate_law::category_rates;
use crate::cat::tables::Tables;
use crate::random::stream;
use crate::simd::levels;
use fearless_simd::{dispatch, prelude::*};
use proptest::prelude::*;

proptest! {
    #![proptest_config(seeded())]

    /// A likelihood would hide an error in a slow rate or a rare state.
    #[test]
    fn every_entry_of_a_table_matches_the_oracle(
        log_length in -9.0..3.5_f64,
        base in 0.05..3.0,
        shape in 0.2..5.0,
        seed: u64,
    ) {
        let log_profile = draw_log_profile(&[base; STATES], &mut stream(&[seed]));
        let (component, length) = (Component::new(&log_profile, &lg()), log_length.exp() as f32);
        let setting = Setting {
            exchangeabilities: &lg(),
            profile: &component.floored,
            exits: &component.exits,
            lengths: &[length; 2],
            rates: category_rates(shape, 1.0),
        };
        let matrix = rate_matrix(&lg(), &component.floored.map(f64::from));
        let exact = setting.rates.map(|rate| transition(&matrix, f64::from(rate * length)));
        for &(name, level) in levels() {
            for columns in dispatch!(level, simd => tip_and_inner_tables(simd, &setting)) {
                for (rate, exact) in (0..).zip(&exact) {
                    for (from, to) in (0..STATES * STATES).map(|at| (at / STATES, at % STATES)) {
                        let ratio = f64::from(columns[to].at(cell(from as u8, rate))) / exact[from][to];
                        prop_assert!((ratio - 1.0).abs() < 1e-4, "{name}: {from} to {to}, {ratio}");
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn tip_and_inner_tables<S: Simd>(simd: S, setting: &Setting) -> [[Partial; STATES]; 2] {
    let (mut tables, mut tip) = (Tables::default(), [Partial::ZEROS; STATES]);
    tables.prepare(simd, setting, 1);
    tables.sum_columns(simd, 0, u32::MAX, &mut tip);
    tables.sum_inner_columns(simd, 1);
    [tip, UNIT.map(|unit| Partial::from(tables.cross(simd, 1, &unit)))]
}
