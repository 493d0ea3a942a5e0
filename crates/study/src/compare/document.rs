//! The document that `compare` prints, and its verdicts on many metrics together.

use iogauge_core::schema::v1::comparison::{
    Aspect, Comparison, Comparisons, MetricChange, Side, Verdicts,
};
use iogauge_core::schema::v1::result::Judgement;
use iogauge_core::text::listed;

const MAX_NAMES_IN_SENTENCE: usize = 8;

pub fn empty_document(margin_pct: f64) -> Comparisons {
    Comparisons {
        format: "iogauge-comparison".to_owned(),
        version: 1,
        margin_pct,
        ..Comparisons::default()
    }
}

/// Sets the verdicts of the whole document, once all else is in it.
pub fn conclude(document: &mut Comparisons) {
    let is_complete = document.left_out.is_empty() && document.failures.is_empty();
    let mut verdicts = combined_verdicts(document.metrics(), is_complete);
    if document.failures.iter().any(|failure| failure.side == Side::After) {
        verdicts.verdict = Judgement::Worse;
    }
    document.verdicts = verdicts;
}

/// Makes `better` and `equivalent` undecided. A loss in spite of an advantage is still a loss.
pub fn withhold_approval(comparison: &mut Comparison) {
    withhold(comparison, &[Judgement::Better, Judgement::Equivalent]);
}

/// Makes these verdicts undecided.
pub fn withhold(comparison: &mut Comparison, withheld: &[Judgement]) {
    let verdicts = comparison.metrics.iter_mut().map(|metric| &mut metric.change.verdict);
    for verdict in verdicts.chain([&mut comparison.latency_verdict, &mut comparison.cpu_verdict]) {
        if withheld.contains(verdict) {
            *verdict = Judgement::Undecided;
        }
    }
}

/// Unless `is_complete`, something that was not compared may have changed, so nothing is equivalent.
pub fn combined_verdicts<'a>(
    metrics: impl Iterator<Item = &'a MetricChange> + Clone,
    is_complete: bool,
) -> Verdicts {
    let covered = |verdict: Judgement| match verdict {
        Judgement::Equivalent if !is_complete => Judgement::Undecided,
        _ => verdict,
    };
    let of_aspect = |aspect: Aspect| {
        combined_verdict(metrics.clone().filter(|metric| metric.aspect == Some(aspect)))
            .map(covered)
    };
    Verdicts {
        verdict: combined_verdict(metrics.clone()).map(covered).unwrap_or_default(),
        speed_verdict: of_aspect(Aspect::Speed),
        capacity_verdict: of_aspect(Aspect::Capacity),
    }
}

/// It is "worse" if any of the metrics is worse, and "equivalent" only if all of them are.
fn combined_verdict<'a>(metrics: impl Iterator<Item = &'a MetricChange>) -> Option<Judgement> {
    let verdicts: Vec<Judgement> = metrics.map(|metric| metric.change.verdict).collect();
    Judgement::BY_WEIGHT.into_iter().find(|verdict| verdicts.contains(verdict))
}

/// Names for a sentence. A long list ends with the number of names that it leaves out.
pub fn listed_briefly(names: &[impl AsRef<str>]) -> String {
    let mut shown: Vec<String> =
        names.iter().take(MAX_NAMES_IN_SENTENCE).map(|name| name.as_ref().to_owned()).collect();
    if names.len() > shown.len() {
        shown.push(format!("{} more", names.len() - shown.len()));
    }
    listed(&shown)
}
