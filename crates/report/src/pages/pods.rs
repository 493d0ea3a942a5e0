//! The Kubernetes pods of a result with their volumes, and the manifests of a dry run.

use std::collections::BTreeSet;

use iogauge_core::schema::v1::pods::{Pod, PodVolume};
use iogauge_core::text::{counted, listed};
use iogauge_core::units::{show_bytes, show_number};
use serde_json::Value;

use super::machine::write_list;
use crate::page::{DetailLevel, Page, Section};

const UNKNOWN: &str = "unknown";
/// A brief page lists only this many pods, those that were slowest to start.
const MAX_BRIEF_PODS: usize = 8;

pub fn write(page: &mut Page, pods: &[Pod]) {
    let Some(first) = pods.first() else { return };
    let detail = page.detail;
    let section = page.evidence("Pods and volumes");
    write_table(section, pods, detail);
    section.blank_line();
    let mut place = counted(pods.len() as u64, "pod");
    for (preposition, name) in [
        ("of the image", first.image.as_str()),
        ("in the namespace", &first.namespace),
        ("of the context", first.context.as_deref().unwrap_or_default()),
    ] {
        if !name.is_empty() {
            place += &format!(" {preposition} {name}");
        }
    }
    section.fact("Pods", &place);

    let volumes = || pods.iter().filter_map(|pod| pod.volume.as_ref());
    for class in BTreeSet::from_iter(volumes().map(describe_class)) {
        section.fact("Class", &class);
    }
    let earlier_claims = BTreeSet::from_iter(volumes().filter(|it| it.existed).map(|it| &it.claim));
    write_list(section, "Claims", earlier_claims.into_iter().cloned());
    let retained =
        volumes().filter(|it| !it.existed && it.reclaim_policy.as_deref() == Some("Retain"));
    let names = BTreeSet::from_iter(retained.filter_map(|volume| volume.volume_name.as_deref()));
    if !names.is_empty() {
        page.warning(&format!(
            "The reclaim policy Retain keeps {} when the claims are deleted, which may cost money.",
            listed(&Vec::from_iter(names))
        ));
    }
}

fn write_table(section: &mut Section, pods: &[Pod], detail: DetailLevel) {
    let mut shown: Vec<&Pod> = pods.iter().collect();
    let is_shortened = detail == DetailLevel::Brief && pods.len() > MAX_BRIEF_PODS;
    if is_shortened {
        shown.sort_by(|a, b| b.start_s.total_cmp(&a.start_s));
        shown.truncate(MAX_BRIEF_PODS);
    }
    let mut header = vec![if is_shortened { "Slowest pods" } else { "Pod" }, "Node"];
    if pods.iter().any(|pod| pod.volume.is_some()) {
        header.extend(["Class", "Size", "Bind", "Attach"]);
    }
    let text_column_count = header.len().min(3);
    header.extend(["Start", "CPU limit", "Memory limit"]);

    let or_unknown = |text: Option<String>| text.unwrap_or_else(|| UNKNOWN.to_owned());
    let mut rows = Vec::new();
    for pod in shown {
        let mut row = vec![pod.host.clone(), pod.node.clone()];
        if let Some(volume) = &pod.volume {
            let bind_time = volume.bind_s.map(|seconds| format!("{seconds:.1} s"));
            row.extend([
                volume.storage_class.clone().unwrap_or_else(|| "none".to_owned()),
                or_unknown(volume.size_bytes.map(show_bytes)),
                if volume.existed { "earlier".to_owned() } else { or_unknown(bind_time) },
                or_unknown(volume.attach_s.map(|seconds| format!("{seconds:.0} s"))),
            ]);
        }
        row.extend([
            format!("{:.1} s", pod.start_s),
            pod.cpu_limit_cores.map_or("none".to_owned(), show_number),
            pod.memory_limit_bytes.map_or("none".to_owned(), show_bytes),
        ]);
        rows.push(row);
    }
    section.table(&header, &rows, text_column_count);
}

fn describe_class(volume: &PodVolume) -> String {
    let parameters = match &volume.parameters {
        None => format!("parameters {UNKNOWN}"),
        Some(parameters) if parameters.is_empty() => "no parameters".to_owned(),
        Some(parameters) => {
            Vec::from_iter(parameters.iter().map(|(name, value)| format!("{name}={value}")))
                .join(" ")
        }
    };
    format!(
        "{}: provisioner {}, {parameters}, {} mode{}, reclaim policy {}",
        volume.storage_class.as_deref().unwrap_or("none"),
        volume.provisioner.as_deref().unwrap_or(UNKNOWN),
        volume.mode,
        if volume.is_shared { ", shared" } else { "" },
        volume.reclaim_policy.as_deref().unwrap_or(UNKNOWN)
    )
}

pub fn write_manifests(page: &mut Page, manifests: &[Value]) {
    if manifests.is_empty() {
        return;
    }
    let mut lines = Vec::new();
    for manifest in manifests {
        lines.push("---".to_owned());
        lines.extend(yaml_lines(manifest));
    }
    page.evidence("Manifests").listing("", &lines.join("\n"));
}

fn yaml_lines(value: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (name, child) in fields {
                let name = yaml_text(name);
                match (child, &yaml_lines(child)[..]) {
                    (Value::Object(_) | Value::Array(_), child_lines) => {
                        lines.push(format!("{name}:"));
                        lines.extend(child_lines.iter().map(|line| format!("  {line}")));
                    }
                    (_, child_lines) => lines.push(format!("{name}: {}", child_lines.concat())),
                }
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                for (index, line) in yaml_lines(item).iter().enumerate() {
                    lines.push(format!("{} {line}", if index == 0 { '-' } else { ' ' }));
                }
            }
        }
        Value::String(text) => lines.push(yaml_text(text)),
        other => lines.push(other.to_string()),
    }
    lines
}

/// Quotes any text that YAML could take for something else. A JSON string is valid YAML.
fn yaml_text(text: &str) -> String {
    const KEYWORDS: [&str; 9] = ["true", "false", "yes", "no", "on", "off", "y", "n", "null"];
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.chars().all(|other| other.is_ascii_alphanumeric() || "-_./".contains(other))
        && !KEYWORDS.contains(&text.to_ascii_lowercase().as_str());
    if is_plain { text.to_owned() } else { Value::from(text).to_string() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_stays_text_in_yaml() {
        let manifest = json!({
            "a": [{ "b": "no", "c": 1 }, "x: y\nprivileged: true"],
            "d": { "e/f": "10", "g: h": "plain" },
        });
        let expected = [
            "a:",
            "  - b: \"no\"",
            "    c: 1",
            r#"  - "x: y\nprivileged: true""#,
            "d:",
            "  e/f: \"10\"",
            "  \"g: h\": plain",
        ];
        assert_eq!(yaml_lines(&manifest), expected);
    }
}
