//! Other tools' results, as iogauge results with the checks that their data allows.

mod crystal;
mod databases;
mod diskspd_text;
mod diskspd_xml;
mod figures;
mod fio;
mod fio_json;
mod fio_text;
mod iometer;

use iogauge_core::Refusal;
use iogauge_core::environment::Environment;
use iogauge_core::result::{FORMAT, Outcome, Run, Status, VERSION};
use jiff::Timestamp;

use crate::pattern;

/// What a file holds.
#[derive(Debug, Default)]
struct Found {
    /// With its version.
    tool: String,
    hostname: Option<String>,
    started: Option<Timestamp>,
    notes: Vec<String>,
    runs: Vec<Run>,
}

impl Found {
    fn note(&mut self, text: impl Into<String>) {
        let text = text.into();
        if self.notes.len() < 100 && !self.notes.contains(&text) {
            self.notes.push(text);
        }
    }
}

type Reader = fn(&str, &str) -> Result<Found, Refusal>;

fn detect(text: &str) -> Option<Reader> {
    let readers: [(&[&str], Reader); 8] = [
        (&["\"fio version\""], fio_json::read),
        (&["(groupid=", ": (g="], fio_text::read),
        (&["<Results>"], diskspd_xml::read),
        (&["Results for timespan", "Input parameters:"], diskspd_text::read),
        (&["'Target Type", "'Test Type,", "'Test Type;"], iometer::read),
        (&["CrystalDiskMark"], crystal::read),
        (&["Vuser 1:", "Vuser 1 created", "Hammerdb Log @", "HammerDB CLI"], databases::hammerdb),
        (&["transaction type:", "pgbench (", " tps, lat "], databases::pgbench),
    ];
    let by_mark = readers
        .into_iter()
        .find(|(marks, _)| marks.iter().any(|mark| text.contains(mark)))
        .map(|(_, reader)| reader);
    by_mark
        .or_else(|| pattern!(r"\(Q= *\d+, *T= *\d+\) *:").is_match(text).then_some(crystal::read))
}

/// Whether the start of a file is that of another tool's result.
pub fn is_known(head: &str) -> bool {
    detect(head).is_some()
}

pub fn read(name: &str, text: &str) -> Result<Outcome, Refusal> {
    const FIX: &str =
        "name a result of iogauge, fio, DiskSpd, Iometer, CrystalDiskMark, HammerDB or pgbench";
    let reader = detect(text)
        .ok_or_else(|| Refusal::new(format!("{name} is in no format that iogauge knows"), FIX))?;
    let Found { tool, hostname, started, notes, runs } = reader(name, text)?;
    if runs.is_empty() {
        let last = crate::line::Line::all(name, text).pop().map(|line| line.place());
        return Err(Refusal::new(
            format!("{name} ends without any result of {tool}"),
            "check that the test ran to its end, and copy all of its output",
        )
        .at(last));
    }
    // From the figures, so that it does not depend on how the file was saved.
    let digest = xxhash_rust::xxh3::xxh3_64(serde_json::json!(runs).to_string().as_bytes());
    Ok(Outcome {
        format: FORMAT.to_owned(),
        version: VERSION,
        id: format!(
            "{}-{:08x}",
            tool.split(' ').next().unwrap_or_default().to_lowercase(),
            digest as u32
        ),
        started_at: started.map(|at| format!("{at:.3}")).unwrap_or_default(),
        status: runs.iter().map(|run| run.status).max().unwrap_or(Status::Complete),
        measured_by: Some(tool),
        environment: Environment { hostname, ..Environment::default() },
        notes,
        runs,
        ..Outcome::default()
    })
}
