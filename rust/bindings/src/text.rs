//! Large tables of numbers, which Python reads several times more slowly.

use crate::convert::InputError;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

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

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(parse_rows, module)?)
}
