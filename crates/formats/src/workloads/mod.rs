//! Other tools' workloads. Each becomes the load that its own tool would have run.

mod command;
pub(crate) mod diskspd;
pub(crate) mod fio;
pub(crate) mod iometer;
pub(crate) mod parts;
mod vdbench;

use iogauge_core::Refusal;
use iogauge_core::text::decode;
use iogauge_core::workload::{MAX_FILE_BYTES, Overrides, Test, Workload, to_toml};
use serde::Serialize;

use crate::line::Line;
use crate::pattern;
use parts::Findings;

const MAX_INCLUDES: usize = 64;

/// What a file may refer to outside itself.
pub trait Surroundings {
    /// An environment variable.
    fn variable(&self, name: &str) -> Option<String>;
    /// fio's `$ncpus`, `$pagesize` or `$mb_memory`.
    fn machine(&self, name: &str) -> Option<u64>;
    /// The name and contents of a file that the file `from` includes, or why it cannot be read.
    fn include(&self, from: &str, name: &str) -> Result<(String, Vec<u8>), String>;
}

/// For a file that must stand alone.
#[derive(Debug)]
pub struct Nothing;

impl Surroundings for Nothing {
    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn machine(&self, _: &str) -> Option<u64> {
        None
    }

    fn include(&self, _: &str, _: &str) -> Result<(String, Vec<u8>), String> {
        Err("there are no other files".into())
    }
}

#[derive(Debug, Clone, Default)]
pub struct Loaded {
    pub workload: Workload,
    /// None for iogauge's own files.
    pub tool: Option<&'static str>,
    /// What might surprise.
    pub notes: Vec<String>,
    /// Options that change the load, and have no equal here.
    pub unmapped: Vec<String>,
    /// The tests are a choice to pick from, not a list to run.
    pub is_menu: bool,
}

/// What `convert --json` prints.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Converted {
    #[schemars(extend("const" = "iogauge-workload"))]
    pub format: &'static str,
    pub version: u32,
    pub tests: Vec<Test>,
    /// What might surprise, and all that is `unmapped`.
    pub notes: Vec<String>,
    /// Options that change the load, and have no equal in iogauge.
    pub unmapped: Vec<String>,
    /// The workload in the format of `--to`.
    pub text: String,
}

type Reader = fn(&str, &str, &dyn Surroundings, &mut Findings) -> Result<Vec<Test>, Refusal>;

fn detect(text: &str) -> Option<(&'static str, Reader)> {
    let readers: [(bool, &str, Reader); 5] = [
        (
            pattern!(r"(?m)^\W*'(TEST SETUP|ACCESS SPECIFICATIONS|MANAGER LIST)").is_match(text),
            "Iometer",
            iometer::read,
        ),
        (pattern!(r"<Profile[\s>]").is_match(text), "DiskSpd", diskspd::read_profile),
        (pattern!(r"(?mi)^\s*(sd|fsd|wd|fwd|rd|hd)=\w").is_match(text), "vdbench", vdbench::read),
        (fio::is_job_file(text), "fio", fio::read_file),
        (command::has(text, "diskspd"), "DiskSpd", diskspd::read_commands),
    ];
    let fio_command = || command::has(text, "fio").then_some(("fio", fio::read_commands as Reader));
    readers
        .into_iter()
        .find(|reader| reader.0)
        .map(|(_, tool, reader)| (tool, reader))
        .or_else(fio_command)
}

/// Whether this is a pasted fio or DiskSpd command, and so not the name of a file.
pub fn is_command(text: &str) -> bool {
    command::has(text, "fio") || command::has(text, "diskspd")
}

/// Reads a workload of any format, which is told from its content.
pub fn read(name: &str, bytes: &[u8], around: &dyn Surroundings) -> Result<Loaded, Refusal> {
    let own = Workload::parse(name, bytes).map(|workload| Loaded { workload, ..Loaded::default() });
    if own.is_ok() || bytes.len() as u64 > MAX_FILE_BYTES {
        return own;
    }
    let text = decode(bytes);
    let Some((tool, reader)) = detect(&text).filter(|_| !text.contains("[[test")) else {
        return own;
    };
    let mut findings = Findings::default();
    let mut tests = reader(name, &text, around, &mut findings)?;
    if tests.is_empty() {
        return Err(Refusal::new(
            format!("{name} is a {tool} file that describes no load"),
            "check that it is whole",
        ));
    }
    parts::name_apart(&mut tests);
    // Going through our own format gives flags their meaning, and applies every rule and limit.
    let workload = Workload::parse(&format!("{name} as converted"), to_toml(&tests).as_bytes())?;
    workload.tests(&Overrides::default())?;
    let Findings { notes, unmapped, is_menu } = findings;
    Ok(Loaded { workload, tool: Some(tool), notes, unmapped, is_menu })
}

/// A file's lines, with those of the files that it includes. `included` gives the name in a line.
fn lines_of(
    name: &str,
    text: &str,
    around: &dyn Surroundings,
    included: fn(&str) -> Option<&str>,
) -> Result<Vec<Line>, Refusal> {
    let (mut open, mut lines, mut bytes) =
        (vec![Line::all(name, text).into_iter()], Vec::new(), text.len());
    while let Some(innermost) = open.last_mut() {
        let Some(line) = innermost.next() else {
            open.pop();
            continue;
        };
        let Some(other) = included(&line.text) else {
            lines.push(line);
            continue;
        };
        let (name, contents) = around.include(&line.file, other).map_err(|why| {
            line.refuse(
                format!("cannot include {other}: {why}"),
                "put it beside the file that includes it",
            )
        })?;
        bytes += contents.len().max(4096);
        if open.len() > MAX_INCLUDES {
            return Err(line.refuse(
                "includes are nested past the limit of 64",
                "check that no file includes itself",
            ));
        }
        if bytes as u64 > MAX_FILE_BYTES {
            return Err(line.refuse(
                "with its includes, the workload is past the limit of 16 MiB",
                "check that no file includes itself",
            ));
        }
        open.push(Line::all(&name, &decode(&contents)).into_iter());
    }
    Ok(lines)
}
