//! Finds the columns of a file of events, and reads its rows.

use iogauge_core::Refusal;

use crate::Input;
use crate::stamp::Stamp;
use crate::table::Table;

const TIME_NAMES: &[&str] = &[
    "timecreated",
    "timegenerated",
    "timestamp",
    "datetime",
    "dateandtime",
    "time",
    "date",
    "when",
];

#[derive(Debug)]
pub struct Row {
    pub stamp: Stamp,
    pub text: String,
    pub id: Option<u32>,
    pub node: Option<String>,
    pub provider: Option<String>,
    pub cluster: Option<String>,
}

#[derive(Debug, Default)]
struct Columns {
    /// One, or a date and a time.
    time: Vec<usize>,
    text: Option<usize>,
    id: Option<usize>,
    node: Option<usize>,
    provider: Option<usize>,
    cluster: Option<usize>,
}

fn stamp_in(table: &Table<'_>, columns: &[usize]) -> Option<Stamp> {
    let text = Vec::from_iter(columns.iter().map(|&at| table.cell(at))).join(" ");
    Stamp::parse(&text).or_else(|| Stamp::from_number(&text))
}

impl Columns {
    /// From the row above, if the present row is the first that has a time.
    fn find(table: &Table<'_>, header: &[String]) -> Option<Columns> {
        let named = |names: &[&str]| {
            names.iter().find_map(|name| header.iter().position(|own| own == name))
        };
        let written = (0..table.width()).filter(|&at| Stamp::parse(table.cell(at)).is_some());
        let singles = named(TIME_NAMES).into_iter().chain(written).map(|at| vec![at]);
        let pairs = (1..table.width())
            .map(|at| vec![at - 1, at])
            .filter(|pair| pair.iter().all(|&at| !table.cell(at).is_empty()));
        let time = singles
            .chain(pairs)
            .chain([vec![0]])
            .find(|columns| stamp_in(table, columns).is_some())?;
        Some(Columns {
            time,
            text: named(&["message", "text", "description"]),
            id: named(&["id", "eventid"]),
            node: named(&["machinename", "node", "computer", "computername", "host"]),
            provider: named(&["providername", "source"]),
            cluster: named(&["cluster", "clustername"]),
        })
    }

    fn row(&self, table: &Table<'_>, header_width: usize) -> Option<Row> {
        let cell =
            |at: Option<usize>| Some(table.cell(at?).to_owned()).filter(|cell| !cell.is_empty());
        let is_other = |at: usize| {
            !self.time.contains(&at) && ![self.id, self.node, self.cluster].contains(&Some(at))
        };
        // A last column that was typed without quotes runs over into more.
        let is_text = |at: usize| {
            self.text
                .map_or(is_other(at), |text| at == text || (text + 1 == header_width && at > text))
        };
        let parts = Vec::from_iter(
            (0..table.width()).filter(|&at| is_text(at)).filter_map(|at| cell(Some(at))),
        );
        let text = Some(parts.join(", ")).filter(|text| !text.is_empty()).or(cell(self.provider));
        Some(Row {
            stamp: stamp_in(table, &self.time)?,
            text: Vec::from_iter(text.unwrap_or_default().split_whitespace()).join(" "),
            id: cell(self.id).and_then(|id| {
                id.trim_end_matches(".0").replace(|c: char| !c.is_alphanumeric(), "").parse().ok()
            }),
            node: cell(self.node),
            provider: cell(self.provider),
            cluster: cell(self.cluster),
        })
    }
}

fn names(table: &Table<'_>) -> Vec<String> {
    table
        .cells()
        .map(|cell| cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), ""))
        .collect()
}

pub fn rows(input: Input<'_>) -> Result<Vec<Row>, Refusal> {
    const FIX: &str = "give each row a date and time, such as 2026-01-31 14:05:00, and a text";
    let mut table = Table::new(input);
    let (mut header, mut columns, mut rows) = (Vec::<String>::new(), None, Vec::new());
    while table.advance()? {
        let is_stray = table.cells().filter(|cell| !cell.is_empty()).count() < 2
            || table.cell(0).starts_with('#');
        if is_stray || names(&table) == header {
            continue;
        }
        columns = columns.or_else(|| Columns::find(&table, &header));
        match columns.as_ref().and_then(|columns| columns.row(&table, header.len())) {
            Some(row) => rows.push(row),
            None if columns.is_none()
                && (names(&table).iter().any(|name| TIME_NAMES.contains(&&**name))
                    || !header.iter().any(|name| TIME_NAMES.contains(&&**name))) =>
            {
                header = names(&table)
            }
            None => {
                return Err(Refusal::new("this event has no date and time that can be read", FIX)
                    .at(table.place()));
            }
        }
    }
    match rows.is_empty() && !header.iter().any(|name| TIME_NAMES.contains(&&**name)) {
        true => Err(Refusal::new(format!("{} holds no events", table.name()), FIX)),
        false => Ok(rows),
    }
}
