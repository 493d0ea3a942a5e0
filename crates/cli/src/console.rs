//! The standard streams: data on one, messages on the other, and no panic when either is closed.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use iogauge_core::Error;
use iogauge_core::text::printable;
use iogauge_report::Style;

/// Whether `stream` is a terminal that understands escape sequences.
pub fn is_screen(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

fn width() -> usize {
    terminal_size::terminal_size().map_or(100, |(width, _)| usize::from(width.0).min(100))
}

pub fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn style(verbose: bool) -> Style {
    Style { colour: is_screen(&io::stdout()) && wants_colour(), width: width(), verbose }
}

/// Whether the live view stands below the cursor.
static HAS_VIEW: AtomicBool = AtomicBool::new(false);

/// Draws lines from the cursor down, and goes back up. A resize may rewrap them, but the cursor
/// stays with the first, so the next drawing still clears them all.
pub fn draw_view(lines: &[String]) {
    HAS_VIEW.store(true, Ordering::Relaxed);
    let up = if lines.len() > 1 { format!("\x1b[{}A", lines.len() - 1) } else { String::new() };
    raw(&format!("\r{ERASE}{}{up}\r", lines.join("\r\n")));
}

pub fn clear_view() {
    if HAS_VIEW.swap(false, Ordering::Relaxed) {
        raw(&format!("\r{ERASE}"));
    }
}

/// Clears to the end of the screen. From the top left corner some terminals would first copy the
/// screen to their history, so it is done from the second column.
const ERASE: &str = " \x1b[J\r";

/// Writes to standard output. A reader that has had enough is no error.
pub fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    clear_view();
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
fn raw(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn say(message: &str) {
    clear_view();
    raw(&format!("{}\n", printable(message)));
}

/// `message` may have several lines, and must be printable already.
pub fn error(message: &str) {
    clear_view();
    raw(&format!("error: {message}\n"));
}

/// Several lines that are printable already, beside the data.
pub fn aside(text: &str) {
    clear_view();
    raw(&format!("{text}\n"));
}
