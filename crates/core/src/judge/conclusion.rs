//! The words that stand for a check in the answer, the conclusion and the advice of a report.

use super::definitions::definition;
use super::wording;
use crate::schema::v1::result::{Check, Verdict};

impl Check {
    /// One short sentence on what the verdict means for the user. The value is `None` for a pass.
    pub fn conclusion(&self) -> Option<String> {
        if self.status == Verdict::Pass {
            return None;
        }
        if let Some(summary) = &self.summary {
            return Some(summary.clone());
        }
        // A result of an older build has no summaries, and one of a newer build may have checks
        // that this build does not know.
        Some(match self.id.parse() {
            Ok(id) => wording::general_summary(id, self.status),
            Err(_) => wording::summary_of_unknown_check(&self.id, self.status),
        })
    }

    /// Words that can follow "but" in a short answer. They state the figures, if that is brief.
    pub fn clause(&self) -> String {
        const MAX_CLAUSE_CHARS: usize = 75;
        match &self.summary {
            Some(summary) if self.as_clause(summary).chars().count() <= MAX_CLAUSE_CHARS => {
                self.as_clause(summary)
            }
            _ => self.general_clause(),
        }
    }

    /// The same without any figure, so that it is true of every run with this verdict.
    pub fn general_clause(&self) -> String {
        self.as_clause(&match self.id.parse() {
            Ok(id) => wording::general_summary(id, self.status),
            Err(_) => wording::summary_of_unknown_check(&self.id, self.status),
        })
    }

    /// What to do if the check warns or fails, as a sentence. Keys and flags stand in backticks.
    pub fn advice(&self) -> Option<String> {
        let general = || Some(format!("{}.", definition(self.id.parse().ok()?).advice));
        self.next_step.clone().or_else(general)
    }

    /// Drops the full stop, and the capital of an ordinary first word. A path or `I/O` stays as it
    /// is. Only a failure keeps the words on what follows from it.
    fn as_clause(&self, sentence: &str) -> String {
        let clause = match sentence.split_once(", so ") {
            Some((fact, _)) if self.status != Verdict::Fail => fact,
            _ => sentence.strip_suffix('.').unwrap_or(sentence),
        };
        match clause.split_once(' ') {
            Some((word, rest)) if word.chars().skip(1).all(|it| it.is_ascii_lowercase()) => {
                format!("{} {rest}", word.to_ascii_lowercase())
            }
            _ => clause.to_owned(),
        }
    }
}
