//! What `xray` found, and what it could not rule out.

use iogauge_core::judge::XrayResult;
use iogauge_core::schema::v1::result::XrayFinding;
use iogauge_core::text::{counted, listed};
use iogauge_study::xray::FindingId;

use crate::charts::xray::evidence_chart;
use crate::names::capitalised;
use crate::page::{Answer, DetailLevel, Figure, Page, Tone};

const MAX_FEATURES_IN_ANSWER: usize = 2;
const NOTHING_FOUND: &str =
    "The probes showed no cap, cache or write cliff in the range that they tested.";

pub fn conclusion(findings: &[XrayFinding]) -> String {
    let features: Vec<String> = findings.iter().filter_map(feature_phrase).collect();
    if features.is_empty() {
        NOTHING_FOUND.to_owned()
    } else {
        format!("This storage has {}.", listed(&features))
    }
}

/// The words that complete "This storage has ...".
fn feature_phrase(finding: &XrayFinding) -> Option<String> {
    let value = finding.unit?.show(finding.value?);
    let is_only_for_writes = finding.details.get("read_pct") == Some(&0.0);
    let phrase = match FindingId::of(finding) {
        // All storage has a knee, so that is nothing special.
        Some(FindingId::DepthKnee) => return None,
        Some(FindingId::IopsCap | FindingId::BandwidthCap) if is_only_for_writes => {
            format!("a cap of {value} on writes")
        }
        Some(FindingId::IopsCap | FindingId::BandwidthCap) => format!("a cap of {value}"),
        Some(FindingId::SharedCap) => format!("a shared limit of {value}"),
        Some(FindingId::Burst) => format!("burst credits for {value}"),
        Some(FindingId::ReadCache) => format!("a read cache of {value}"),
        Some(FindingId::WriteCache) if finding.warns => {
            "a write cache that acknowledges flushes".to_owned()
        }
        Some(FindingId::WriteCache) => "a write cache".to_owned(),
        Some(FindingId::WriteCliff) => format!("a write cliff after {value}"),
        Some(FindingId::WritePenalty) => format!("a write penalty of {value}"),
        Some(FindingId::UnalignedWrites) => format!("a slowdown of {value} for unaligned writes"),
        _ => finding.id.clone(),
    };
    Some(phrase)
}

pub fn finding_name(finding: &XrayFinding) -> String {
    let name = match FindingId::of(finding) {
        Some(FindingId::Burst) => "Burst credits",
        Some(FindingId::DepthKnee) => "Useful queue depth",
        Some(FindingId::IopsCap) => "IOPS cap",
        Some(FindingId::BandwidthCap) => "Throughput cap",
        Some(FindingId::ReadAhead) => "Read-ahead",
        _ => return capitalised(&finding.id.replace('-', " ")),
    };
    name.to_owned()
}

pub fn page(result: &XrayResult, detail: DetailLevel) -> Page {
    // What puts data at risk comes first, and the knee, which all storage has, comes last.
    let mut findings: Vec<&XrayFinding> = result.findings.iter().collect();
    findings.sort_by_key(|finding| (!finding.warns, feature_phrase(finding).is_none()));
    let mut page = Page::new(detail, answer(&findings));
    for finding in &findings {
        if let Some((value, unit)) = finding.value.zip(finding.unit) {
            let label = match FindingId::of(finding) {
                Some(FindingId::WriteCache) => "A write to its cache".to_owned(),
                _ => finding_name(finding),
            };
            let figure = Figure::new(&label, &unit.show(value));
            page.add_figure(if finding.warns {
                figure.with_remark("see the warning").with_tone(Tone::Warning)
            } else {
                figure
            });
        }
        if finding.warns {
            page.warning(&format!("{}: {}", finding.id, finding.message));
        } else {
            page.evidence("What was found").item(
                Tone::Plain,
                &finding_name(finding),
                &finding.message,
            );
        }
    }
    let mut all_findings = findings.iter().copied().chain(&result.not_found);
    page.set_chart(all_findings.find_map(evidence_chart));
    write_absences(&mut page, &result.not_found);
    page.next_step(
        "To learn whether this storage carries your load, run `iogauge capacity` with your workload \
         and an `--slo`.",
    );
    page
}

fn answer(findings: &[&XrayFinding]) -> Answer {
    let features: Vec<String> = findings.iter().filter_map(|it| feature_phrase(it)).collect();
    let tone =
        if findings.iter().any(|finding| finding.warns) { Tone::Warning } else { Tone::Plain };
    if features.is_empty() {
        return Answer::from_sentence(tone, NOTHING_FOUND);
    }
    let mut shown = features[..features.len().min(MAX_FEATURES_IN_ANSWER)].to_vec();
    if features.len() > shown.len() {
        shown.push(counted((features.len() - shown.len()) as u64, "more trait"));
    }
    Answer::new(tone, &format!("This storage has {}", listed(&shown)))
}

fn write_absences(page: &mut Page, absences: &[XrayFinding]) {
    if absences.is_empty() {
        return;
    }
    let names: Vec<String> = absences.iter().map(finding_name).collect();
    page.note(&format!("Not found, or not ruled out: {}.", names.join(", ")));
    let section = page.folded("How far each probe looked");
    // Several steps are often skipped for one reason, and the same text is shown only once.
    for same_text in absences.chunk_by(|a, b| a.message == b.message) {
        let Some((first, others)) = same_text.split_first() else { continue };
        let mut text = first.message.clone();
        if !others.is_empty() {
            let other_names: Vec<String> = others.iter().map(finding_name).collect();
            text += &format!(" The same applies to: {}.", other_names.join(", "));
        }
        section.fact(&finding_name(first), &text);
    }
}
