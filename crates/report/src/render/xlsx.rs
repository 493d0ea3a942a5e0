//! A workbook: the page's words first, then the sheets with typed cells and native charts.

use rust_xlsxwriter::{Chart, ChartType, Format, FormatAlign, Workbook, Worksheet, XlsxError};

use crate::charts::COLOURS;
use crate::page::{Block, Page};
use crate::sheets::{Cell, Plot, Sheet};

/// What a sheet holds, below its header.
const MAX_ROWS: usize = 1_048_575;
const MAX_CELL_CHARS: usize = 32_000;

fn fitted(text: &str) -> String {
    text.char_indices()
        .nth(MAX_CELL_CHARS)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

pub fn of(page: &Page, sheets: &[Sheet]) -> Result<Vec<u8>, XlsxError> {
    let (mut book, mut first) = (Workbook::new(), Worksheet::new());
    let mut row = summary(&mut first, page)?;
    let sheets = Vec::from_iter(sheets.iter().filter(|sheet| !sheet.rows.is_empty()));
    for sheet in &sheets {
        if sheet.rows.len() > MAX_ROWS {
            first.write_string(
                row,
                1,
                format!(
                    "The sheet {} is cut off at Excel's limit. A CSV file holds all of it.",
                    sheet.name
                ),
            )?;
            row += 1;
        }
        for plot in
            sheet.plots.iter().filter(|plot| plot.rows.end <= MAX_ROWS && !plot.rows.is_empty())
        {
            first.insert_chart(row + 1, 1, &chart(sheet, plot))?;
            row += 18;
        }
    }
    book.push_worksheet(first);
    sheets.iter().try_for_each(|sheet| fill(book.add_worksheet(), sheet))?;
    book.save_to_buffer()
}

/// Returns the first free row.
fn summary(sheet: &mut Worksheet, page: &Page) -> Result<u32, XlsxError> {
    let plain = Format::new().set_text_wrap().set_align(FormatAlign::Top);
    let bold = plain.clone().set_bold();
    sheet
        .set_name("Summary")?
        .set_column_width(0, 12)?
        .set_column_width(1, 110)?
        .set_screen_gridlines(false);
    let mut lines = vec![("", page.title.as_str(), &bold), ("", &page.subtitle, &plain)];
    for block in &page.blocks {
        match block {
            Block::Conclusion(_, text) => lines.push(("Conclusion", text, &bold)),
            Block::Items(items) => lines
                .extend(items.iter().map(|item| (item.label.as_str(), item.text.as_str(), &plain))),
            _ => {}
        }
    }
    for (row, (label, text, format)) in (0..).zip(&lines) {
        sheet.write_string_with_format(row, 0, *label, &bold)?.write_string_with_format(
            row,
            1,
            fitted(text),
            format,
        )?;
    }
    Ok(lines.len() as u32)
}

fn fill(out: &mut Worksheet, sheet: &Sheet) -> Result<(), XlsxError> {
    let (bold, time) =
        (Format::new().set_bold(), Format::new().set_num_format("yyyy-mm-dd hh:mm:ss.000"));
    let (whole, fine) =
        (Format::new().set_num_format("#,##0"), Format::new().set_num_format("0.0##"));
    out.set_name(sheet.name)?.set_freeze_panes(1, 0)?;
    for (column, name) in (0..).zip(&sheet.columns) {
        let widths = sheet.rows.iter().take(100).map(|row| match &row[usize::from(column)] {
            Cell::Text(text) => text.len().min(60),
            Cell::Time(_) => 22,
            _ => 12,
        });
        out.set_column_width(column, widths.fold(name.len().min(60) + 2, usize::max) as f64 + 2.0)?;
        out.write_string_with_format(0, column, fitted(name), &bold)?;
    }
    for (row, cells) in (1..).zip(sheet.rows.iter().take(MAX_ROWS)) {
        for (column, cell) in (0..).zip(cells) {
            match cell {
                Cell::Empty => continue,
                Cell::Text(text) => out.write_string(row, column, fitted(text)),
                Cell::Number(number) => {
                    let format = if number.fract() == 0.0 || number.abs() >= 1000.0 {
                        &whole
                    } else {
                        &fine
                    };
                    out.write_number_with_format(row, column, *number, format)
                }
                Cell::Flag(flag) => out.write_boolean(row, column, *flag),
                // Days since Excel's epoch.
                Cell::Time(at) => out.write_number_with_format(
                    row,
                    column,
                    at.as_millisecond() as f64 / 86_400e3 + 25_569.0,
                    &time,
                ),
            }?;
        }
    }
    out.autofilter(
        0,
        0,
        sheet.rows.len().min(MAX_ROWS) as u32,
        sheet.columns.len().saturating_sub(1) as u16,
    )
    .map(drop)
}

fn chart(sheet: &Sheet, plot: &Plot) -> Chart {
    let column = |name: &str| sheet.columns.iter().position(|own| own == name).unwrap_or(0) as u16;
    let range = |name: &str| {
        (sheet.name, plot.rows.start as u32 + 1, column(name), plot.rows.end as u32, column(name))
    };
    let mut chart =
        Chart::new(if plot.is_bars { ChartType::Column } else { ChartType::ScatterStraight });
    for (name, colour) in plot.y.iter().zip(COLOURS) {
        let series = chart
            .add_series()
            .set_name(*name)
            .set_categories(range(plot.x))
            .set_values(range(name));
        match plot.is_bars {
            true => series.set_format(rust_xlsxwriter::ChartSolidFill::new().set_color(colour)),
            false => series
                .set_format(rust_xlsxwriter::ChartLine::new().set_color(colour).set_width(1.5)),
        };
    }
    // A title starts with our own words, since one that looked like a formula would become one.
    let title = String::from_iter(
        iogauge_core::text::printable(&plot.title).replace('!', "\u{1c3}").chars().take(240),
    );
    chart.title().set_name(&title).set_font(rust_xlsxwriter::ChartFont::new().set_size(11));
    chart.x_axis().set_name(plot.x);
    chart.y_axis().set_name(&plot.y.join(", "));
    if plot.y.len() == 1 {
        chart.legend().set_hidden();
    }
    chart.set_width(760).set_height(340);
    chart
}
