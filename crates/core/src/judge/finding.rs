//! Findings, and how the findings of one check become that check's entry in a result.

use serde_json::Value;

use super::check_id::CheckId;
use super::reason::Reason;
use super::wording;
use crate::schema::v1::result::{Check, Figures, Verdict};

/// A check's verdict on one thing, such as one stream or one target.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub check: CheckId,
    pub verdict: Verdict,
    pub reason: Reason,
    /// The numbers that `reason` carries, by the names of their fields.
    pub figures: Figures,
}

impl Finding {
    pub fn new(check: CheckId, verdict: Verdict, reason: impl Into<Reason>) -> Finding {
        let reason = reason.into();
        let mut figures = Figures::new();
        if let Ok(fields) = serde_json::to_value(&reason) {
            collect_numbers(fields, &mut figures);
        }
        Finding { check, verdict, reason, figures }
    }

    /// The entry of a check that has only this finding.
    pub fn into_check(self) -> Check {
        let summary = (self.verdict != Verdict::Pass).then(|| {
            wording::summary(&self.reason)
                .unwrap_or_else(|| wording::general_summary(self.check, self.verdict))
        });
        let next_step = wording::next_step(&self.reason).filter(|_| self.verdict >= Verdict::Warn);
        Check {
            id: self.check.name().to_owned(),
            status: self.verdict,
            message: wording::message(&self.reason),
            summary,
            next_step: next_step.map(str::to_owned),
            figures: Some(self.figures),
        }
    }
}

/// Adds every field that is a number, however deeply it is nested. JSON has no infinity and no NaN,
/// so such a value has become null and is left out.
fn collect_numbers(value: Value, figures: &mut Figures) {
    let Value::Object(fields) = value else { return };
    for (name, field) in fields {
        if let Value::Number(number) = field {
            figures.insert(name, number);
        } else {
            collect_numbers(field, figures);
        }
    }
}

/// Combines the findings of one check. The check is as bad as its worst finding, and its message
/// covers all the findings that are that bad. The value is `None` without findings.
pub fn combine(findings: Vec<Finding>) -> Option<Check> {
    const MAX_WORDED_FINDINGS: usize = 4;
    let worst_verdict = findings.iter().map(|finding| finding.verdict).max()?;
    let mut worst_findings: Vec<Finding> = Vec::new();
    for finding in findings {
        let is_repeat = worst_findings.iter().any(|earlier| earlier.reason == finding.reason);
        if finding.verdict == worst_verdict && !is_repeat {
            worst_findings.push(finding);
        }
    }

    let (worded, omitted) = worst_findings.split_at(worst_findings.len().min(MAX_WORDED_FINDINGS));
    let mut sentences: Vec<String> =
        worded.iter().map(|finding| wording::message(&finding.reason)).collect();
    if !omitted.is_empty() {
        sentences.push(wording::omitted_findings(omitted.len()));
    }
    Some(Check {
        message: sentences.join(" "),
        figures: Some(combined_figures(worded)),
        ..worded.first()?.clone().into_check()
    })
}

/// A later finding adds its figures only if all of their names are new. So the figures of reads
/// and of writes stand side by side, but those of two streams are never mixed.
fn combined_figures(findings: &[Finding]) -> Figures {
    let mut figures = Figures::new();
    for finding in findings {
        if finding.figures.keys().all(|name| !figures.contains_key(name)) {
            figures.extend(finding.figures.clone());
        }
    }
    figures
}
