//! The standard streams: data on one, messages on the other, and no panic when either is closed.

use std::io::{self, BufWriter, IsTerminal, Write};

use iogauge_core::Error;
use iogauge_core::text::printable;
use iogauge_report::Style;

/// Whether `stream` is a terminal that understands escape sequences.
pub fn is_screen(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub fn width() -> usize {
    terminal_size::terminal_size().map_or(100, |(width, _)| usize::from(width.0).min(100))
}

pub fn style(verbose: bool) -> Style {
    let unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    Style { colour: is_screen(&io::stdout()) && !unwanted, width: width(), verbose }
}

/// Writes to standard output. A reader that has had enough is no error.
pub fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print(text: &str) -> Result<(), Error> {
    print_with(|out| out.write_all(text.as_bytes()))
}

pub fn write_json(out: &mut dyn Write, document: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, document)?;
    out.write_all(b"\n")
}

pub fn print_json(document: &impl serde::Serialize) -> Result<(), Error> {
    print_with(|out| write_json(out, document))
}

/// Writes to standard error as it is.
pub fn raw(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn say(message: &str) {
    raw(&format!("{}\n", printable(message)));
}

/// `message` may have several lines, and must be printable already.
pub fn error(message: &str) {
    raw(&format!("error: {message}\n"));
}
