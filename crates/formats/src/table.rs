//! Delimited text, whichever delimiter the program or the region chose.

use std::collections::BTreeMap;
use std::io::Read;

use csv::{Reader, ReaderBuilder, StringRecord};
use iogauge_core::{Place, Refusal};

use crate::input::{Input, place, unreadable};

#[derive(Debug)]
pub struct Table<'a> {
    reader: Reader<Input<'a>>,
    row: StringRecord,
    pub delimiter: u8,
}

fn reader<R: Read>(source: R, delimiter: u8) -> Reader<R> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(source)
}

/// The one that gives the most rows the same width. A decimal comma splits no header, so it loses.
fn delimiter_of(head: &str) -> u8 {
    let agreement = |delimiter: &u8| {
        let mut rows = BTreeMap::new();
        for row in
            reader(head.as_bytes(), *delimiter).into_byte_records().map_while(Result::ok).take(200)
        {
            *rows.entry(row.len()).or_insert(0) += usize::from(row.len() > 1);
        }
        rows.into_values().max().filter(|rows| *rows > 0)
    };
    let declared = head.strip_prefix("sep=").and_then(|rest| rest.bytes().next());
    let best = [b'|', b',', b';', b'\t']
        .into_iter()
        .filter(|mark| agreement(mark).is_some())
        .max_by_key(agreement);
    declared.or(best).unwrap_or(b',')
}

impl<'a> Table<'a> {
    pub fn new(input: Input<'a>) -> Self {
        let delimiter = delimiter_of(input.head());
        Table { reader: reader(input, delimiter), row: StringRecord::new(), delimiter }
    }

    pub fn name(&self) -> &str {
        &self.reader.get_ref().name
    }

    /// Moves to the next row that holds anything. Returns whether there is one.
    pub fn advance(&mut self) -> Result<bool, Refusal> {
        while self
            .reader
            .read_record(&mut self.row)
            .map_err(|error| unreadable(self.name(), error))?
        {
            if self.cells().any(|cell| !cell.is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.row.iter().map(str::trim)
    }

    /// Empty beyond the end of the row.
    pub fn cell(&self, at: usize) -> &str {
        self.row.get(at).unwrap_or_default().trim()
    }

    pub fn width(&self) -> usize {
        self.row.len()
    }

    pub fn place(&self) -> Place {
        let cells = Vec::from_iter(self.row.iter().take(40));
        let line = self.row.position().map_or(1, |position| position.line() as usize);
        place(self.name(), line, &cells.join(&char::from(self.delimiter).to_string()))
    }
}
