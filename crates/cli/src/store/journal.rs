//! A line of JSON for each thing that happens, so that a killed run can still be read.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use iogauge_core::evidence::{Ending, Evidence, Sample, Setup};
use iogauge_core::result::{Outcome, Status};
use iogauge_core::runner::{Event, Sink};
use serde::{Deserialize, Serialize};

use crate::console;

/// How every journal begins.
pub const OPENING: &[u8] = br#"{"opened":"#;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry<'a> {
    Opened { result: Box<Cow<'a, Outcome>>, labels: Cow<'a, BTreeMap<String, String>> },
    Started(Box<Cow<'a, Setup>>),
    Interval(Box<Cow<'a, Sample>>),
    Ended(Cow<'a, Ending>),
}

/// Writes on a thread of its own, so that a slow results folder cannot hold up the supervisor.
#[derive(Debug)]
pub struct Journal {
    path: PathBuf,
    lines: Sender<Vec<u8>>,
    writer: JoinHandle<()>,
}

fn line(entry: &Entry<'_>) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    console::write_json(&mut line, entry).map(|()| line)
}

impl Journal {
    pub fn create(
        path: PathBuf,
        opening: &Outcome,
        labels: &BTreeMap<String, String>,
    ) -> io::Result<Journal> {
        let opened = line(&Entry::Opened {
            result: Box::new(Cow::Borrowed(opening)),
            labels: Cow::Borrowed(labels),
        })?;
        let mut file = File::create_new(&path)?;
        file.write_all(&opened).inspect_err(|_| drop(fs::remove_file(&path)))?;
        let (lines, waiting) = channel::<Vec<u8>>();
        // Never flushed: that would load the disk under test. The page cache outlives a kill.
        let writer = std::thread::Builder::new().name("iogauge-journal".into()).spawn(move || {
            if let Err(error) = waiting.iter().try_for_each(|line| file.write_all(&line)) {
                console::say(&format!("note: the journal has stopped, so a crash would lose the rest of this run: {error}"));
            }
        })?;
        Ok(Journal { path, lines, writer })
    }

    pub fn discard(self) {
        drop(self.lines);
        let _ = self.writer.join();
        let _ = fs::remove_file(self.path);
    }
}

impl Sink for Journal {
    fn event(&mut self, event: Event<'_>) {
        let entry = match event {
            Event::Started(setup) => Entry::Started(Box::new(Cow::Borrowed(setup))),
            Event::Interval(sample) => Entry::Interval(Box::new(Cow::Borrowed(sample))),
            Event::Ended(ending) => Entry::Ended(Cow::Borrowed(ending)),
            Event::Chore { .. } | Event::Second(_) | Event::Notice(_) => return,
        };
        // The writer has said so already if it has stopped.
        let _ = line(&entry).map(|line| self.lines.send(line));
    }
}

/// Rebuilds a result from a journal, up to its last whole line.
pub fn recover(journal: impl BufRead) -> Option<Outcome> {
    let mut entries = journal
        .split(b'\n')
        .map_while(|line| serde_json::from_slice::<Entry<'_>>(&line.ok()?).ok());
    let Entry::Opened { result, labels } = entries.next()? else { return None };
    let (mut outcome, mut open) = (result.into_owned(), None::<Evidence>);
    for entry in entries {
        match (entry, &mut open) {
            (Entry::Started(setup), _) => {
                let before = open.replace(Evidence::new(setup.into_owned()));
                outcome
                    .runs
                    .extend(before.map(|evidence| evidence.assess(labels.clone().into_owned())));
            }
            (Entry::Interval(sample), Some(evidence)) => evidence.push(&sample),
            (Entry::Ended(ending), Some(evidence)) => evidence.ending = ending.into_owned(),
            _ => break,
        }
    }
    outcome.runs.extend(open.map(|evidence| evidence.assess(labels.into_owned())));
    outcome.status = Status::Interrupted;
    outcome
        .notes
        .push("Rebuilt from the journal of a command that was killed, or is still running.".into());
    Some(outcome)
}
