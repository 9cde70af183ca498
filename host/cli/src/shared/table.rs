//! Rows of text in aligned columns.

use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str};

use crate::output;

pub fn print<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let one_line = |cell: String| alp_model::text::excerpt(&cell, 400);
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(one_line)).collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| measure_text_width(&row[column]))
            .max()
    };
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    for row in &rows {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
        output::line(cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}
