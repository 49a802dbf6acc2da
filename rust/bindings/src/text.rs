//! Large tables of numbers, which Python reads and writes several times more slowly.

use crate::convert::InputError;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

type Rows<'py> = (Bound<'py, PyArray1<f64>>, Vec<usize>);

/// The values of rows of `columns` numbers, from line `first_line` on, and each row's line.
#[pyfunction]
fn parse_rows<'py>(
    py: Python<'py>,
    text: &str,
    first_line: usize,
    columns: usize,
) -> PyResult<Rows<'py>> {
    let (values, lines) =
        py.detach(|| rows(text, first_line, columns)).map_err(InputError::new_err)?;
    Ok((values.into_pyarray(py), lines))
}

fn rows(text: &str, first_line: usize, columns: usize) -> Result<(Vec<f64>, Vec<usize>), String> {
    let (mut values, mut lines) = (Vec::new(), Vec::new());
    for (line, number) in text.lines().zip(1..).skip(first_line.saturating_sub(1)) {
        let before = values.len();
        for word in words(line).take_while(|word| !word.starts_with('#')) {
            let value = word.parse();
            values.push(value.map_err(|_| format!("line {number}: '{word:.30}' is not a number"))?);
        }
        match values.len() - before {
            0 => {}
            found if found == columns => lines.push(number),
            found => return Err(format!("line {number} has {found} numbers instead of {columns}")),
        }
    }
    Ok((values, lines))
}

/// Separators are ASCII, so bytes can be scanned without decoding them.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let pieces = line.as_bytes().split(|byte| matches!(byte, b' ' | b'\t' | b',' | b';' | b'"'));
    pieces.filter_map(move |piece| {
        let word = &line[start..start + piece.len()];
        start += piece.len() + 1;
        (!word.is_empty()).then_some(word)
    })
}

/// Lines of a site's number, counting on from `first`, and its row of `values`, all from 0 to 10^7.
/// The first `fractions` columns have eight decimals, and the others are whole numbers.
/// `rows` gives each site's row, where sites share them.
#[pyfunction]
#[pyo3(signature = (first, values, fractions, separator, rows=None))]
fn format_rows<'py>(
    py: Python<'py>,
    first: u64,
    values: PyReadonlyArray2<f64>,
    fractions: usize,
    separator: char,
    rows: Option<PyReadonlyArray1<u32>>,
) -> PyResult<Bound<'py, PyBytes>> {
    let values = values.as_slice()?.chunks(values.as_array().ncols());
    let rows = rows.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
    let text = py.detach(|| {
        let (mut text, mut ends) = (Vec::with_capacity(values.len() * 12 * fractions), vec![0]);
        for (row, site) in values.zip(first..) {
            if rows.is_none() {
                push_whole(&mut text, site);
            }
            push_values(&mut text, row, fractions, separator as u8);
            ends.push(text.len());
        }
        let Some(rows) = rows else { return text };
        let mut lines = Vec::with_capacity(rows.len() * (ends[1] + 10));
        for (&row, site) in rows.iter().zip(first..) {
            push_whole(&mut lines, site);
            lines.extend_from_slice(&text[ends[row as usize]..ends[row as usize + 1]]);
        }
        lines
    });
    Ok(PyBytes::new(py, &text))
}

fn push_values(text: &mut Vec<u8>, row: &[f64], fractions: usize, separator: u8) {
    // Adding this leaves the nearest whole number in the low bits.
    const ROUNDER: f64 = (1_u64 << 52) as f64;
    const UNITS: u64 = 100_000_000;
    for &value in &row[..fractions] {
        let units = (value * UNITS as f64 + ROUNDER).to_bits() - ROUNDER.to_bits();
        let mut cell = [separator, b'0', b'.', 0, 0, 0, 0, 0, 0, 0, 0];
        cell[3..].copy_from_slice(&eight_digits(units % UNITS));
        if units < UNITS {
            text.extend_from_slice(&cell);
        } else {
            text.push(separator);
            push_whole(text, units / UNITS);
            text.extend_from_slice(&cell[2..]);
        }
    }
    for &value in &row[fractions..] {
        text.push(separator);
        push_whole(text, value as u64);
    }
    text.push(b'\n');
}

fn push_whole(text: &mut Vec<u8>, number: u64) {
    if number >= 100_000_000 {
        text.extend_from_slice(number.to_string().as_bytes());
    } else {
        // A copy of fixed size, cut back afterwards, is much the quicker.
        let zeros = 7 - number.max(1).ilog10() as usize;
        let digits = u64::from_le_bytes(eight_digits(number)) >> (8 * zeros);
        text.extend_from_slice(&digits.to_le_bytes());
        text.truncate(text.len() - zeros);
    }
}

/// Halves the number three times, with the parts side by side in one word.
fn eight_digits(number: u64) -> [u8; 8] {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7F_0000_007F;
    let twos = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((twos * 103) >> 10) & 0xF_000F_000F_000F;
    (tens | ((twos - 10 * tens) << 8) | 0x3030_3030_3030_3030).to_le_bytes()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(format_rows, module)?)?;
    module.add_function(wrap_pyfunction!(parse_rows, module)?)
}
