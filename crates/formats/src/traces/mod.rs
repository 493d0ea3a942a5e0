//! Traces of single operations. They are read as streams, so they may be of any size.

mod blkparse;
mod csv_layout;
mod csv_trace;
mod iolog;
pub(crate) mod procmon;
mod strace;
mod summary;

use iogauge_core::Refusal;

use crate::TextInput;
use crate::pattern::first_chars;
pub use summary::{OperationSink, RequestStage, TraceSummary, TracedDisk};

/// A format is recognised from this much of the start of a file.
const CHARS_TO_RECOGNIZE: usize = 20_000;

/// The first format that recognises a file is used for it.
const FORMATS: &[TraceFormat] =
    &[iolog::FORMAT, procmon::FORMAT, blkparse::FORMAT, strace::FORMAT, csv_trace::FORMAT];

#[derive(Debug, Clone, Copy)]
pub struct TraceFormat {
    name: &'static str,
    shows_file_calls: bool,
    recognizes: fn(&str) -> bool,
    read: fn(TextInput<'_>, &mut OperationSink<'_>) -> Result<TraceSummary, Refusal>,
}

impl TraceFormat {
    /// The format of the file that starts with `preview`, if it is a trace.
    pub fn detect(preview: &str) -> Option<TraceFormat> {
        let start = first_chars(preview, CHARS_TO_RECOGNIZE);
        FORMATS.iter().copied().find(|format| (format.recognizes)(start))
    }

    /// Such as "blkparse trace".
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Whether the trace shows a program's calls on files, and not the requests to a disk.
    pub fn shows_file_calls(self) -> bool {
        self.shows_file_calls
    }

    pub fn is_iolog(self) -> bool {
        self.name == iolog::FORMAT.name
    }

    pub(crate) fn is_process_monitor(self) -> bool {
        self.name == procmon::FORMAT.name
    }
}

/// Gives each operation to `sink`, until the trace ends or `sink` asks to stop.
pub fn read(
    format: TraceFormat,
    input: TextInput<'_>,
    sink: &mut OperationSink<'_>,
) -> Result<TraceSummary, Refusal> {
    tracing::debug!(file_name = input.name, format = format.name, "reading a trace");
    (format.read)(input, sink)
}
