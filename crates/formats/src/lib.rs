//! Other tools' files, in and out. Nothing here opens a file, and no path or command that a file
//! names is ever used.
#![forbid(unsafe_code)]

pub mod events;
pub mod export;
mod input;
mod line;
pub mod logs;
pub mod results;
mod stamp;
mod table;
pub mod traces;
pub mod workloads;
mod xml;

pub use input::Input;
pub use stamp::{Clock, DateOrder};

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| $crate::compile($text));
        &*PATTERN
    }};
}
use pattern;

#[expect(clippy::expect_used, reason = "patterns are literals, and tests use each of them")]
fn compile(text: &str) -> regex_lite::Regex {
    regex_lite::Regex::new(text).expect("a valid pattern")
}
