//! One sheet as CSV.

use std::io::{self, Write};

use crate::sheets::{Cell, Sheet};

/// A spreadsheet would run text that starts like a formula, so that gets an apostrophe first.
fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

/// Writes the sheet called `name`, or else the first that has rows.
pub fn write(sheets: &[Sheet], name: &str, out: &mut dyn Write) -> io::Result<()> {
    let named = sheets.iter().find(|sheet| sheet.name.eq_ignore_ascii_case(name));
    let Some(sheet) =
        named.or(sheets.iter().find(|sheet| !sheet.rows.is_empty())).or(sheets.first())
    else {
        return Ok(());
    };
    if sheet.columns.is_empty() {
        return Ok(());
    }
    // Quotes keep a text in one cell also where semicolons part the cells.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out);
    writer.write_record(sheet.columns.iter().map(|column| inert(column)))?;
    for row in &sheet.rows {
        writer.write_record(row.iter().map(|cell| match cell {
            Cell::Empty => String::new(),
            Cell::Text(text) => inert(text),
            Cell::Number(number) => number.to_string(),
            Cell::Flag(flag) => flag.to_string(),
            Cell::Time(at) => format!("{at:.3}"),
        }))?;
    }
    writer.flush()
}
