//! Each subject as tidy tables of typed cells: one observation a row, units in the column names.

mod result;
mod studies;

use std::collections::BTreeMap;
use std::ops::Range;

use iogauge_core::text::printable;
use jiff::Timestamp;

use crate::Subject;

#[derive(Debug, Clone, Default)]
pub enum Cell {
    #[default]
    Empty,
    Text(String),
    Number(f64),
    Flag(bool),
    Time(Timestamp),
}

/// A native chart of some rows of a sheet.
#[derive(Debug)]
pub struct Plot {
    pub title: String,
    pub is_bars: bool,
    pub x: &'static str,
    pub y: &'static [&'static str],
    pub rows: Range<usize>,
}

#[derive(Debug)]
pub struct Sheet {
    pub name: &'static str,
    pub columns: Vec<String>,
    /// Each as wide as `columns`.
    pub rows: Vec<Vec<Cell>>,
    pub plots: Vec<Plot>,
}

pub fn of(subject: Subject<'_>) -> Vec<Sheet> {
    match subject {
        Subject::Result(outcome) => result::sheets(outcome),
        Subject::Comparison(document) => vec![studies::comparison(document)],
        Subject::History(history) => vec![studies::history(history)],
        Subject::Plan(_) => Vec::new(),
        Subject::Cost(quote) => vec![studies::offers(quote)],
    }
}

/// One row, with the name of each cell's column.
#[derive(Debug, Clone, Default)]
struct Record(Vec<(String, Cell)>);

impl Record {
    fn with(mut self, column: impl Into<String>, cell: impl Into<Cell>) -> Self {
        self.0.push((column.into(), cell.into()));
        self
    }

    fn with_labels<'a>(self, labels: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        labels.into_iter().fold(self, |record, (key, value)| {
            record.with(format!("label.{}", printable(key)), value)
        })
    }

    fn with_interval(self, name: &str, interval: Option<(f64, f64)>) -> Self {
        let (low, high) = interval.unzip();
        self.with(format!("{name}_low"), low).with(format!("{name}_high"), high)
    }
}

impl Sheet {
    /// Columns come in the order in which they first appear.
    fn new(name: &'static str, records: impl IntoIterator<Item = Record>) -> Sheet {
        let (mut columns, mut places, mut rows) = (Vec::new(), BTreeMap::new(), Vec::new());
        for record in records {
            let mut row = Vec::new();
            for (column, cell) in record.0 {
                let at = *places.entry(column).or_insert_with_key(|column| {
                    columns.push(column.clone());
                    columns.len() - 1
                });
                row.resize(row.len().max(at + 1), Cell::Empty);
                row[at] = cell;
            }
            rows.push(row);
        }
        rows.iter_mut().for_each(|row| row.resize(columns.len(), Cell::Empty));
        Sheet { name, columns, rows, plots: Vec::new() }
    }
}

/// From RFC 3339.
fn time(at: Option<&String>) -> Cell {
    at.and_then(|at| at.parse().ok()).map_or(Cell::Empty, Cell::Time)
}

macro_rules! cells {
    ($($kind:ty => |$value:ident| $cell:expr),*) => {
        $(impl From<$kind> for Cell {
            fn from($value: $kind) -> Cell {
                $cell
            }
        })*
    };
}

cells! {
    &str => |text| Cell::Text(printable(text).into_owned()),
    &String => |text| text.as_str().into(),
    String => |text| text.as_str().into(),
    f64 => |number| if number.is_finite() { Cell::Number(number) } else { Cell::Empty },
    u64 => |number| Cell::Number(number as f64),
    usize => |number| Cell::Number(number as f64),
    bool => |flag| Cell::Flag(flag),
    Timestamp => |at| Cell::Time(at)
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Cell {
        value.map_or(Cell::Empty, Into::into)
    }
}
