//! What `xray` found, and what it could not rule out.

use iogauge_core::result::{Finding, Outcome};
use iogauge_core::text::listed;

use crate::page::{Page, Tone};

fn phrase(finding: &Finding) -> Option<String> {
    let value = finding.unit?.show(finding.value?);
    let on = if finding.details.get("read_pct") == Some(&0.0) { " on writes" } else { "" };
    Some(match finding.id.as_str() {
        "iops-cap" | "bandwidth-cap" => format!("a cap of {value}{on}"),
        "shared-cap" => format!("a shared limit of {value}"),
        "burst" => format!("burst credits for {value}"),
        "read-cache" => format!("a read cache of {value}"),
        "write-cache" if finding.warns => "a cache that answers flushes".to_owned(),
        "write-cache" => "a write cache".to_owned(),
        "write-cliff" => format!("a write cliff after {value}"),
        "write-penalty" => format!("a write penalty of {value}"),
        "unaligned-writes" => format!("a cost of {value} for unaligned writes"),
        "depth-knee" => return None,
        other => other.to_owned(),
    })
}

pub fn conclusion(findings: &[Finding]) -> String {
    match &Vec::from_iter(findings.iter().filter_map(phrase))[..] {
        [] => "The probes showed no cap, cache or cliff, as far as they reached.".to_owned(),
        phrases => format!("This storage has {}.", listed(phrases)),
    }
}

pub fn write(page: &mut Page, outcome: &Outcome, findings: &[Finding]) {
    if !findings.is_empty() {
        page.section("Findings");
    }
    for finding in findings {
        let (tone, lead) = if finding.warns { (Tone::Yellow, "WARN: ") } else { (Tone::Plain, "") };
        page.item(tone, &finding.id, &format!("{lead}{}", finding.message));
    }
    page.gap();
    if !outcome.not_found.is_empty() {
        page.paragraph(Tone::Bold, "Not found, or not ruled out:");
    }
    for alike in outcome.not_found.chunk_by(|a, b| a.message == b.message) {
        let others = Vec::from_iter(alike[1..].iter().map(|own| &own.id));
        let others = if others.is_empty() {
            String::new()
        } else {
            format!(" The same goes for {}.", listed(&others))
        };
        page.item(Tone::Dim, &alike[0].id, &format!("{}{others}", alike[0].message));
    }
}
