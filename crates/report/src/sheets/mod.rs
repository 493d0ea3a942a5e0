//! Lays out each subject as data sheets, with one observation in each row.
//!
//! The names of the sheets and of their columns are a public interface, because scripts read them.
//! A column's name ends with its unit.

mod bucket;
mod diagnosis;
mod result;
mod sheet;
mod studies;
mod verdicts;
mod watch;

pub use sheet::{Cell, Sheet, SheetChart, SheetChartKind};

use crate::subject::Subject;

pub fn of_subject(subject: Subject<'_>) -> Vec<Sheet> {
    match subject {
        Subject::Result(outcome) => result::sheets(outcome),
        Subject::Comparison(document) => vec![
            studies::comparison_sheet(document),
            verdicts::groups_sheet(document),
            verdicts::failures_sheet(document),
        ],
        Subject::History(history) => vec![studies::history_sheet(history)],
        Subject::Plan(_) => Vec::new(),
        Subject::Cost(quote) => vec![studies::offers_sheet(quote)],
        Subject::Diagnosis(document) => diagnosis::sheets(document),
    }
}
