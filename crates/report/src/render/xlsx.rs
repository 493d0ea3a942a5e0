//! Renders an Excel workbook: a summary with the page's text and charts, then the data sheets.

use iogauge_core::text::printable;
use jiff::Timestamp;
use rust_xlsxwriter::{
    Chart, ChartFont, ChartLine, ChartSolidFill, ChartType, Format, FormatAlign, Workbook,
    Worksheet, XlsxError,
};

use crate::charts::PALETTE;
use crate::formatting::shortened;
use crate::page::{Block, Item, Medium, Page, Part};
use crate::sheets::{Cell, Sheet, SheetChart, SheetChartKind};

/// The rows that Excel allows in a worksheet, less one for the header.
const MAX_DATA_ROWS: usize = 1_048_575;
/// Excel allows 32,767 characters in a cell, and 255 in the title of a chart.
const MAX_CELL_CHARS: usize = 32_000;
const MAX_TITLE_CHARS: usize = 240;

const LABEL_COLUMN: u16 = 0;
const TEXT_COLUMN: u16 = 1;
/// How many rows of the summary one chart covers.
const ROWS_PER_CHART: u32 = 18;

/// The width of a column is chosen from its first rows.
const ROWS_MEASURED_FOR_WIDTH: usize = 100;
const MAX_TEXT_WIDTH: usize = 60;
const TIME_WIDTH: usize = 22;
const NUMBER_WIDTH: usize = 12;
const FILTER_BUTTON_WIDTH: usize = 2;
const COLUMN_PADDING: usize = 2;

pub fn render(page: &Page, sheets: &[Sheet]) -> Result<Vec<u8>, XlsxError> {
    let sheets: Vec<&Sheet> = sheets.iter().filter(|sheet| !sheet.rows.is_empty()).collect();
    let mut workbook = Workbook::new();
    let summary = workbook.add_worksheet();
    let first_free_row = write_summary_text(summary, page)?;
    write_summary_charts(summary, first_free_row, &sheets)?;
    for sheet in sheets {
        write_data_sheet(workbook.add_worksheet(), sheet)?;
    }
    workbook.save_to_buffer()
}

/// Writes the page's title, conclusion and items. Returns the first row that is still free.
fn write_summary_text(summary: &mut Worksheet, page: &Page) -> Result<u32, XlsxError> {
    summary
        .set_name("Summary")?
        .set_column_width(LABEL_COLUMN, 12)?
        .set_column_width(TEXT_COLUMN, 110)?
        .set_screen_gridlines(false);
    let plain = Format::new().set_text_wrap().set_align(FormatAlign::Top);
    let bold = plain.clone().set_bold();

    let mut row = 0;
    let mut write_row = |label: &str, text: &str, text_format: &Format| -> Result<(), XlsxError> {
        summary.write_string_with_format(row, LABEL_COLUMN, label, &bold)?;
        summary.write_string_with_format(row, TEXT_COLUMN, cell_text(text), text_format)?;
        row += 1;
        Ok(())
    };
    write_row("", page.title(), &bold)?;
    write_row("", page.subtitle(), &plain)?;
    write_row("Conclusion", &page.conclusion(), &bold)?;
    for part in page.parts(Medium::TextOnly) {
        if let Part::NextSteps(steps) = part {
            for step in steps {
                write_row("Next", step, &plain)?;
            }
        }
        for item in items_of(part) {
            write_row(&item.label, &item.text, &plain)?;
        }
    }
    Ok(row)
}

fn items_of(part: Part<'_>) -> Vec<&Item> {
    let mut items = Vec::new();
    match part {
        Part::Warnings(listed) | Part::Notes(listed) => items.extend(listed),
        Part::Evidence(section) | Part::Folded(section) => {
            for block in &section.blocks {
                if let Block::Items(listed) = block {
                    items.extend(listed);
                }
            }
        }
        _ => {}
    }
    items
}

fn write_summary_charts(
    summary: &mut Worksheet,
    mut row: u32,
    sheets: &[&Sheet],
) -> Result<(), XlsxError> {
    for sheet in sheets {
        if sheet.rows.len() > MAX_DATA_ROWS {
            let notice = format!(
                "The sheet {} has more rows than Excel allows, so it is cut off. \
                 Write a CSV file to get all of them.",
                sheet.name
            );
            summary.write_string(row, TEXT_COLUMN, notice)?;
            row += 1;
        }
        for chart in &sheet.charts {
            if !chart.rows.is_empty() && chart.rows.end <= MAX_DATA_ROWS {
                summary.insert_chart(row + 1, TEXT_COLUMN, &excel_chart(sheet, chart))?;
                row += ROWS_PER_CHART;
            }
        }
    }
    Ok(())
}

fn write_data_sheet(worksheet: &mut Worksheet, sheet: &Sheet) -> Result<(), XlsxError> {
    worksheet.set_name(sheet.name)?.set_freeze_panes(1, 0)?;
    let header_format = Format::new().set_bold();
    for (column, name) in (0..).zip(&sheet.columns) {
        worksheet.set_column_width(column, column_width(sheet, usize::from(column)) as f64)?;
        worksheet.write_string_with_format(0, column, cell_text(name), &header_format)?;
    }

    let time_format = Format::new().set_num_format("yyyy-mm-dd hh:mm:ss.000");
    let integer_format = Format::new().set_num_format("#,##0");
    let decimal_format = Format::new().set_num_format("0.0##");
    for (row, cells) in (1..).zip(sheet.rows.iter().take(MAX_DATA_ROWS)) {
        for (column, cell) in (0..).zip(cells) {
            match cell {
                Cell::Empty => continue,
                // A cell that is written as a string is never run as a formula.
                Cell::Text(text) => worksheet.write_string(row, column, cell_text(text))?,
                Cell::Number(number) => {
                    let needs_decimals = number.fract() != 0.0 && number.abs() < 1000.0;
                    let format = if needs_decimals { &decimal_format } else { &integer_format };
                    worksheet.write_number_with_format(row, column, *number, format)?
                }
                Cell::Boolean(value) => worksheet.write_boolean(row, column, *value)?,
                Cell::Time(time) => {
                    let days = days_since_excel_epoch(*time);
                    worksheet.write_number_with_format(row, column, days, &time_format)?
                }
            };
        }
    }

    let last_row = sheet.rows.len().min(MAX_DATA_ROWS) as u32;
    let last_column = sheet.columns.len().saturating_sub(1) as u16;
    worksheet.autofilter(0, 0, last_row, last_column)?;
    Ok(())
}

fn cell_text(text: &str) -> String {
    shortened(text, MAX_CELL_CHARS)
}

fn column_width(sheet: &Sheet, column: usize) -> usize {
    let mut width = sheet.columns[column].len().min(MAX_TEXT_WIDTH) + FILTER_BUTTON_WIDTH;
    for row in sheet.rows.iter().take(ROWS_MEASURED_FOR_WIDTH) {
        let cell_width = match &row[column] {
            Cell::Text(text) => text.len().min(MAX_TEXT_WIDTH),
            Cell::Time(_) => TIME_WIDTH,
            _ => NUMBER_WIDTH,
        };
        width = width.max(cell_width);
    }
    width + COLUMN_PADDING
}

fn days_since_excel_epoch(time: Timestamp) -> f64 {
    const MILLISECONDS_PER_DAY: f64 = 86_400_000.0;
    const DAYS_BEFORE_UNIX_EPOCH: f64 = 25_569.0;
    time.as_millisecond() as f64 / MILLISECONDS_PER_DAY + DAYS_BEFORE_UNIX_EPOCH
}

fn excel_chart(sheet: &Sheet, sheet_chart: &SheetChart) -> Chart {
    // Row 0 of the worksheet is the header, and both ends of a range are included.
    let first_row = sheet_chart.rows.start as u32 + 1;
    let last_row = sheet_chart.rows.end as u32;
    let range_of = |column_name: &str| {
        let column = sheet.columns.iter().position(|name| name == column_name).unwrap_or(0) as u16;
        (sheet.name, first_row, column, last_row, column)
    };

    let mut chart = Chart::new(match sheet_chart.kind {
        SheetChartKind::Bars => ChartType::Column,
        SheetChartKind::Lines => ChartType::ScatterStraight,
    });
    for (y_column, colour) in sheet_chart.y_columns.iter().zip(PALETTE) {
        let series = chart
            .add_series()
            .set_name(*y_column)
            .set_categories(range_of(sheet_chart.x_column))
            .set_values(range_of(y_column));
        match sheet_chart.kind {
            SheetChartKind::Bars => series.set_format(ChartSolidFill::new().set_color(colour)),
            SheetChartKind::Lines => {
                series.set_format(ChartLine::new().set_color(colour).set_width(1.5))
            }
        };
    }
    chart
        .title()
        .set_name(&chart_title(&sheet_chart.title))
        .set_font(ChartFont::new().set_size(11));
    chart.x_axis().set_name(sheet_chart.x_column);
    chart.y_axis().set_name(&sheet_chart.y_columns.join(", "));
    if sheet_chart.y_columns.len() == 1 {
        chart.legend().set_hidden();
    }
    chart.set_width(760).set_height(340);
    chart
}

/// A title such as `Sheet!A1` would be taken as a reference to a cell, so each `!` is replaced by a
/// letter that looks the same. A title never starts with a user's text, so it cannot start with `=`.
fn chart_title(title: &str) -> String {
    printable(title).replace('!', "\u{1c3}").chars().take(MAX_TITLE_CHARS).collect()
}
