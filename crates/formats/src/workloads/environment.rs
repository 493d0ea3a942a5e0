//! What a workload file can refer to outside itself: variables, the machine, and other files.

use std::sync::Arc;

use iogauge_core::Refusal;
use iogauge_core::text::decode;
use iogauge_core::workload::{MAX_FILE_BYTES, TraceSource};

use crate::source_line::SourceLine;

const MAX_INCLUDE_DEPTH: usize = 64;
/// Each include counts as at least this large, so that the size limit also bounds their number.
const MIN_INCLUDE_BYTES: usize = 4096;

pub trait ReaderEnvironment {
    /// The value of an environment variable.
    fn variable(&self, name: &str) -> Option<String>;

    fn machine_value(&self, value: MachineValue) -> Option<u64>;

    /// Reads a file that `including_file` names. The error says why it cannot be read.
    fn include(&self, including_file: &str, name: &str) -> Result<IncludedFile, String>;

    /// The same for a fio iolog, which may be too large to hold in memory.
    fn open_iolog(&self, _job_file: &str, _name: &str) -> Result<Arc<TraceSource>, String> {
        Err("no other files are available".to_owned())
    }
}

/// The facts about the machine that a fio job can use, such as `$ncpus`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
pub enum MachineValue {
    #[strum(serialize = "ncpus")]
    CpuCount,
    #[strum(serialize = "mb_memory")]
    MemoryMib,
    #[strum(serialize = "pagesize")]
    PageBytes,
}

#[derive(Debug)]
pub struct IncludedFile {
    /// What messages call the file.
    pub name: String,
    pub contents: Vec<u8>,
}

/// The environment for a file that must not depend on anything outside itself.
#[derive(Debug)]
pub struct EmptyEnvironment;

impl ReaderEnvironment for EmptyEnvironment {
    fn variable(&self, _name: &str) -> Option<String> {
        None
    }

    fn machine_value(&self, _value: MachineValue) -> Option<u64> {
        None
    }

    fn include(&self, _including_file: &str, _name: &str) -> Result<IncludedFile, String> {
        Err("no other files are available".to_owned())
    }
}

/// What a reader of workloads is given.
#[derive(Clone, Copy)]
pub struct WorkloadFile<'a> {
    pub name: &'a str,
    pub text: &'a str,
    pub environment: &'a dyn ReaderEnvironment,
}

impl WorkloadFile<'_> {
    pub fn lines(&self) -> Vec<SourceLine> {
        SourceLine::split_file(self.name, self.text)
    }

    /// The lines, with each include replaced by the lines of the file that it names.
    ///
    /// `included_name` returns the name of that file if a line is an include.
    pub fn lines_with_includes(
        &self,
        included_name: fn(&str) -> Option<&str>,
    ) -> Result<Vec<SourceLine>, Refusal> {
        let mut lines = Vec::new();
        let mut total_bytes = self.text.len();
        let mut open_files = vec![self.lines().into_iter()];
        while let Some(innermost_file) = open_files.last_mut() {
            let Some(line) = innermost_file.next() else {
                open_files.pop();
                continue;
            };
            let Some(name) = included_name(&line.text) else {
                lines.push(line);
                continue;
            };
            let included = self.environment.include(&line.file_name, name).map_err(|reason| {
                line.refusal(
                    format!("cannot include {name}: {reason}"),
                    "put that file in the same folder as the file that includes it",
                )
            })?;
            total_bytes += included.contents.len().max(MIN_INCLUDE_BYTES);
            check_include_limits(open_files.len(), total_bytes, &line)?;
            let included_text = decode(&included.contents);
            open_files.push(SourceLine::split_file(&included.name, &included_text).into_iter());
        }
        Ok(lines)
    }
}

fn check_include_limits(
    depth: usize,
    total_bytes: usize,
    line: &SourceLine,
) -> Result<(), Refusal> {
    const FIX: &str = "check that no file includes itself";
    if depth > MAX_INCLUDE_DEPTH {
        let cause = format!("includes are nested deeper than the limit of {MAX_INCLUDE_DEPTH}");
        return Err(line.refusal(cause, FIX));
    }
    if total_bytes as u64 > MAX_FILE_BYTES {
        let cause = "with its includes, the workload is larger than the limit of 16 MiB";
        return Err(line.refusal(cause, FIX));
    }
    Ok(())
}
