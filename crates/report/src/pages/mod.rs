//! Lays each subject out as a page.

pub mod app;
pub mod capture;
pub mod comparison;
pub mod conclusion;
pub mod cost;
pub mod findings;
pub mod history;
pub mod method;
mod pauses;
pub mod plan;
pub mod result;
pub mod studies;
mod table;

use iogauge_core::units::show_ns;
use jiff::Timestamp;

use crate::page::{Block, Page, Tone};

/// A percentile, marked if too few samples lie beyond it.
pub fn percentile(ns: f64, is_supported: bool) -> String {
    format!("{}{}", if is_supported { "" } else { "~" }, show_ns(ns))
}

/// Explains that mark, if the table just written has it.
fn explain_marks(page: &mut Page) {
    let Some(Block::Grid(grid)) = page.blocks.last() else { return };
    if grid
        .rows
        .iter()
        .flat_map(|row| row.iter().enumerate())
        .any(|(at, cell)| grid.is_figure(at) && cell.starts_with('~'))
    {
        page.paragraph(Tone::Dim, "~ Fewer than ten samples lie beyond this percentile.");
    }
}

/// An RFC 3339 time in UTC, to the second.
fn utc(at: &str) -> String {
    at.parse::<Timestamp>()
        .map_or_else(|_| at.to_owned(), |at| at.strftime("%Y-%m-%d %H:%M:%S").to_string())
}

fn signed(pct: f64) -> String {
    if pct.abs() < 99.95 {
        format!("{pct:+.1}%")
    } else if pct < 1e6 {
        format!("{pct:+.0}%")
    } else {
        "far more".to_owned()
    }
}
