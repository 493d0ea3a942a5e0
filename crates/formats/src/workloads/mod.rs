//! Reads other tools' workloads. Each becomes the load that its own tool would have run.

mod assemble;
mod command_line;
pub(crate) mod diskspd;
mod environment;
pub(crate) mod fio;
pub(crate) mod iometer;
pub(crate) mod mix;
pub(crate) mod notes;
mod script_blocks;
mod script_variables;
mod shell_words;
mod vdbench;

use iogauge_core::Refusal;
use iogauge_core::text::decode;
use iogauge_core::workload::{MAX_FILE_BYTES, Overrides, Test, Workload, to_toml};
use serde::Serialize;

use crate::pasted_text;
use crate::source_line::SourceLine;
use environment::WorkloadFile;
pub use environment::{EmptyEnvironment, IncludedFile, MachineValue, ReaderEnvironment};
use notes::ImportNotes;

struct WorkloadReader {
    tool: &'static str,
    recognizes: fn(&str) -> bool,
    read: fn(WorkloadFile<'_>, &mut ImportNotes) -> Result<Vec<Test>, Refusal>,
}

/// The first reader that recognises a file reads it.
const READERS: &[WorkloadReader] = &[
    WorkloadReader { tool: "Iometer", recognizes: iometer::recognizes, read: iometer::read },
    WorkloadReader { tool: "DiskSpd", recognizes: diskspd::is_xml, read: diskspd::read_xml },
    WorkloadReader { tool: "vdbench", recognizes: vdbench::recognizes, read: vdbench::read },
    WorkloadReader { tool: "fio", recognizes: fio::is_job_file, read: fio::read_job_file },
    WorkloadReader { tool: "DiskSpd", recognizes: diskspd::has_calls, read: diskspd::read_calls },
    WorkloadReader { tool: "fio", recognizes: fio::has_calls, read: fio::read_calls },
];

#[derive(Debug, Clone, Default)]
pub struct LoadedWorkload {
    pub workload: Workload,
    /// The tool whose format the file has. `None` for iogauge's own format.
    pub tool: Option<&'static str>,
    /// Things about the load that might surprise the user.
    pub notes: Vec<String>,
    /// The options that change the load, but have no equivalent in iogauge.
    pub unmapped: Vec<String>,
    /// Whether the tests are a choice to pick from, and not a list to run.
    pub is_menu: bool,
}

/// What `convert --json` prints.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Converted {
    #[schemars(extend("const" = "iogauge-workload"))]
    pub format: &'static str,
    pub version: u32,
    pub tests: Vec<Test>,
    /// Things about the load that might surprise, and every entry of `unmapped`.
    pub notes: Vec<String>,
    /// The options that change the load, but have no equivalent in iogauge.
    pub unmapped: Vec<String>,
    /// The workload in the format that `--to` names.
    pub text: String,
}

/// Whether a text is a pasted fio or DiskSpd command, and so not the name of a file.
pub fn is_pasted_command(text: &str) -> bool {
    fio::has_calls(text) || diskspd::has_calls(text) || line_that_prints_a_command(text).is_some()
}

fn line_that_prints_a_command(text: &str) -> Option<usize> {
    [fio::PROGRAM, diskspd::PROGRAM]
        .iter()
        .find_map(|program| command_line::first_printing_line(text, program))
}

/// Reads a workload of any format. The format is recognised from the contents.
pub fn read(
    name: &str,
    bytes: &[u8],
    environment: &dyn ReaderEnvironment,
) -> Result<LoadedWorkload, Refusal> {
    let refusal_as_toml = match Workload::parse(name, bytes) {
        Ok(workload) => return Ok(LoadedWorkload { workload, ..LoadedWorkload::default() }),
        Err(refusal) => refusal,
    };
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(refusal_as_toml);
    }
    let decoded = decode(bytes);
    let text = pasted_text::clean(&decoded);
    let is_faulty_iogauge_file = text.contains("[[test");
    match READERS.iter().find(|reader| (reader.recognizes)(&text)) {
        Some(reader) if !is_faulty_iogauge_file => {
            import(reader, WorkloadFile { name, text: &text, environment })
        }
        None => Err(line_that_prints_a_command(&text).map_or(refusal_as_toml, |number| {
            SourceLine::numbered(name, &text, number).refusal(
                "this line only prints a command, and no line runs one",
                "give the command itself, without `echo` and its quotes",
            )
        })),
        Some(_) => Err(refusal_as_toml),
    }
}

fn import(reader: &WorkloadReader, file: WorkloadFile<'_>) -> Result<LoadedWorkload, Refusal> {
    tracing::debug!(file_name = file.name, tool = reader.tool, "importing a workload");
    let mut notes = ImportNotes::default();
    let mut tests = (reader.read)(file, &mut notes)?;
    if tests.is_empty() {
        return Err(Refusal::new(
            format!("{} is a {} file, but it describes no load", file.name, reader.tool),
            "check that the file is complete",
        ));
    }
    assemble::make_test_names_unique(&mut tests);

    // Passing through iogauge's own format applies all its rules and limits, and lets flags
    // override the imported keys.
    let converted_name = format!("{} as converted", file.name);
    let mut workload = Workload::parse(&converted_name, to_toml(&tests).as_bytes())?;
    for test in &tests {
        if let Some(trace) = test.replay() {
            workload = workload.replaying(&test.name, trace.clone());
        }
    }
    workload.tests(&Overrides::default())?;
    Ok(LoadedWorkload {
        workload,
        tool: Some(reader.tool),
        notes: notes.notes,
        unmapped: notes.unmapped,
        is_menu: notes.is_menu,
    })
}
