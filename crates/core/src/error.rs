//! The two ways a command goes wrong: it is refused, or it fails while running.

use std::fmt;

use crate::text::printable;

/// Where a piece of input came from.
#[derive(Debug, Clone, PartialEq)]
pub enum Place {
    /// A command-line argument, as typed.
    Flag(String),
    /// A position in a file. Lines and columns count from 1.
    File { name: String, line: usize, column: usize, excerpt: String },
}

impl Place {
    /// The place of a byte in a file's text.
    pub fn within(name: &str, text: &str, offset: usize) -> Place {
        let (before, rest) = text.split_at_checked(offset).unwrap_or((text, ""));
        let lead = before.rsplit('\n').next().unwrap_or_default();
        Place::File {
            name: name.to_owned(),
            line: before.matches('\n').count() + 1,
            column: lead.chars().count() + 1,
            excerpt: lead
                .chars()
                .chain(rest.chars())
                .take_while(|&c| c != '\n')
                .take(160)
                .collect(),
        }
    }
}

/// Bad input, or a safety rule in the way. Nothing has been written.
#[derive(Debug, Clone, PartialEq)]
pub struct Refusal {
    pub cause: String,
    pub fix: String,
    pub place: Option<Box<Place>>,
}

impl Refusal {
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Refusal { cause: cause.into(), fix: fix.into(), place: None }
    }

    /// Adds the place, unless a more exact one is known already.
    pub fn at(mut self, place: impl Into<Option<Place>>) -> Self {
        self.place = self.place.or(place.into().map(Box::new));
        self
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", printable(&self.cause))?;
        match self.place.as_deref() {
            Some(Place::Flag(flag)) => writeln!(f, "   in: {}", printable(flag))?,
            Some(Place::File { name, line, column, excerpt }) => {
                writeln!(f, "   in: {}, line {line}, column {column}", printable(name))?;
                writeln!(f, "       {}", printable(excerpt.trim()))?;
            }
            None => {}
        }
        write!(f, "  fix: {}", printable(&self.fix))
    }
}

impl std::error::Error for Refusal {}

/// Why a step did not finish.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{0}")]
    Failed(String),
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// For a result, where a refusal has no room for its place.
    pub fn in_a_line(&self) -> String {
        match self {
            Error::Refused(refusal) => format!("{}; {}", refusal.cause, refusal.fix),
            other => other.to_string(),
        }
    }
}
