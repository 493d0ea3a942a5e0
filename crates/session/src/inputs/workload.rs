//! Loads a workload from a preset, a file, standard input or a pasted command.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use iogauge_core::Refusal;
use iogauge_core::units::MIB;
use iogauge_core::workload::{Preset, TraceSource};
use iogauge_formats::workloads::{
    self, IncludedFile, LoadedWorkload, MachineValue, ReaderEnvironment,
};
use iogauge_host::prelude::*;

use super::detect::trace_format;
use super::files::read_up_to_limit;
use super::trace::{replay_workload, trace_source};
use crate::session::Session;

/// `source` is a file, `-` for standard input, a pasted command, or the name of a preset.
///
/// If a file has the name of a preset, the file is used. A directory of that name is ignored,
/// because a target may well be called `etcd`.
pub fn load_workload(session: &Session, source: &Path) -> Result<LoadedWorkload, Refusal> {
    let names_a_file = source.exists() && !source.is_dir();
    let Some(text) = source.to_str().filter(|_| !names_a_file) else {
        return load_file(session, source);
    };
    if text == "-" {
        // The shell may have redirected standard input from a file.
        session.protected_files.add_input(Path::new("/dev/stdin"))?;
        let name = "standard input";
        let bytes = read_up_to_limit(io::stdin()).map_err(|error| cannot_load(name, &error))?;
        return workloads::read(name, &bytes, &ThisMachine(session));
    }
    if workloads::is_pasted_command(text) {
        return workloads::read("the pasted command", text.as_bytes(), &ThisMachine(session));
    }
    if text.contains(['.', '/', '\\']) {
        return load_file(session, source);
    }
    Ok(LoadedWorkload { workload: Preset::find(text)?.workload()?, ..LoadedWorkload::default() })
}

/// A note for each option of another tool's file that has no equivalent in iogauge.
pub fn unmapped_notes(loaded: &LoadedWorkload) -> Vec<String> {
    loaded.unmapped.iter().map(|option| format!("Left out: {option}.")).collect()
}

/// A file that is not a workload may be a trace, which is then replayed.
fn load_file(session: &Session, path: &Path) -> Result<LoadedWorkload, Refusal> {
    session.protected_files.add_input(path)?;
    let name = path.to_string_lossy();
    let bytes =
        File::open(path).and_then(read_up_to_limit).map_err(|error| cannot_load(&name, &error))?;
    let refusal = match workloads::read(&name, &bytes, &ThisMachine(session)) {
        Ok(loaded) => return Ok(loaded),
        Err(refusal) => refusal,
    };
    match trace_format(session, path) {
        Some(format) => replay_workload(session, path, format),
        None => Err(refusal),
    }
}

fn cannot_load(name: &str, error: &io::Error) -> Refusal {
    Refusal::new(
        format!("cannot read the workload {name}: {error}"),
        "name a workload file or a preset, or paste a fio or DiskSpd command",
    )
}

/// Supplies the variables, machine values and included files that another tool's file refers to.
struct ThisMachine<'a>(&'a Session);

impl ReaderEnvironment for ThisMachine<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        // `var_os` is not used, because the name comes from a file and may hold `=` or a zero byte.
        let (_, value) = std::env::vars_os().find(|(variable_name, _)| variable_name == name)?;
        value.into_string().ok()
    }

    fn machine_value(&self, value: MachineValue) -> Option<u64> {
        match value {
            MachineValue::CpuCount => Some(System::usable_cpu_count() as u64),
            MachineValue::MemoryMib => Some(System::live().memory_bytes()? / MIB),
            MachineValue::PageBytes => Some(System::page_bytes()),
        }
    }

    fn include(&self, including_file: &str, name: &str) -> Result<IncludedFile, String> {
        let path = self.input_beside(including_file, name)?;
        let contents =
            File::open(&path).and_then(read_up_to_limit).map_err(|error| error.to_string())?;
        Ok(IncludedFile { name: path.display().to_string(), contents })
    }

    fn open_iolog(&self, job_file: &str, name: &str) -> Result<Arc<TraceSource>, String> {
        let path = self.input_beside(job_file, name)?;
        let format = trace_format(self.0, &path).filter(|format| format.is_iolog());
        Ok(trace_source(path, format.ok_or("it is not a fio iolog of version 2 or 3")?, 0))
    }
}

impl ThisMachine<'_> {
    /// The path of a file that another file names. The error says why it must not be read.
    fn input_beside(&self, naming_file: &str, name: &str) -> Result<PathBuf, String> {
        let path = Path::new(naming_file).with_file_name("").join(name);
        // Reading a pipe or a device might never end.
        if !path.metadata().map_err(|error| error.to_string())?.is_file() {
            return Err("it is not a regular file".to_owned());
        }
        if self.0.protected_files.add_input(&path).is_err() {
            return Err("`--out` would replace it".to_owned());
        }
        Ok(path)
    }
}
