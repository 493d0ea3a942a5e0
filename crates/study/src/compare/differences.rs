//! Lists what was different in the environment and the workload on the two sides of a comparison.

use std::collections::{BTreeMap, BTreeSet};

use iogauge_core::judge::{Outcome, Run};
use serde_json::{Value, json};

/// The values of each JSON field, by a path such as `targets[0].kind`. A field can have several
/// values, because one side can consist of several results.
type ValuesByPath = BTreeMap<String, BTreeSet<String>>;

pub fn environment_differences(before: &[Outcome], after: &[Outcome]) -> Vec<String> {
    let is_ignored = |path: &str| {
        // The size of a directory is its free space, which is never the same twice.
        let is_target_size = path.ends_with("].size_bytes") && !path.contains("devices");
        let is_progress = path.contains(".thin_pool.") || path.ends_with(".sync_done_pct");
        let differs_for_every_pod = path.starts_with("pods[")
            && [".name", ".claim", ".volume_name", "_s"].iter().any(|end| path.ends_with(end));
        path == "command" || is_target_size || is_progress || differs_for_every_pod
    };
    list_differences(&environment_values(before), &environment_values(after), is_ignored)
}

pub fn run_differences(before: &Run, after: &Run) -> Vec<String> {
    list_differences(&run_values(before), &run_values(after), is_ignored_in_run)
}

/// For the runs that gave the answers of two searches. It leaves out what the searches chose.
pub fn search_differences(before: &Run, after: &Run) -> Vec<String> {
    const CHOSEN_FIELDS: [&str; 5] =
        [".rate_iops", ".users", ".offered-iops", ".duration_s", ".warmup_s"];
    let is_ignored = |path: &str| {
        is_ignored_in_run(path) || CHOSEN_FIELDS.iter().any(|field| path.ends_with(field))
    };
    list_differences(&run_values(before), &run_values(after), is_ignored)
}

/// For the engine and the size, the values that were really used are compared instead.
fn is_ignored_in_run(path: &str) -> bool {
    matches!(path, "workload.name" | "workload.seed" | "workload.repeat" | "workload.engine")
        || path.contains("].size.")
        // `quick` gives each run the time that its noise needs, which does not change the load.
        || path.starts_with("workload.flexible_time.")
}

fn environment_values(outcomes: &[Outcome]) -> ValuesByPath {
    let mut values = ValuesByPath::new();
    for outcome in outcomes {
        collect_values("", &json!(outcome.environment), &mut values);
    }
    values
}

fn run_values(run: &Run) -> ValuesByPath {
    let mut values = ValuesByPath::new();
    let compared = json!({ "workload": run.test, "engine": run.engine, "labels": run.labels });
    collect_values("", &compared, &mut values);
    values
}

fn collect_values(path: &str, value: &Value, values: &mut ValuesByPath) {
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            let separator = if path.is_empty() { "" } else { "." };
            for (name, field) in fields {
                collect_values(&format!("{path}{separator}{name}"), field, values);
            }
        }
        Value::Array(items) if items.iter().all(Value::is_object) => {
            for (index, item) in items.iter().enumerate() {
                collect_values(&format!("{path}[{index}]"), item, values);
            }
        }
        Value::String(rules) if is_limit_for_each_device(path, rules) => {
            for rule in rules.lines() {
                let (device, limit) = rule.split_once(' ').unwrap_or((rule, ""));
                let path = format!("{path} of device {device}");
                values.entry(path).or_default().insert(limit.to_owned());
            }
        }
        _ => {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let text = if path.ends_with("profile") { abridged_profile(text) } else { text };
            values.entry(path.to_owned()).or_default().insert(text);
        }
    }
}

/// Such a file has a line for each device, as in `8:16 500`, and most of them have not changed.
/// It is known by its content, because `--redact` replaces its name.
fn is_limit_for_each_device(path: &str, content: &str) -> bool {
    let has_device = content.split_once(':').is_some_and(|(major, _)| major.parse::<u32>().is_ok());
    path.starts_with("cgroup_limits.") && has_device
}

/// A captured profile has thousands of steps, so a hash stands for all but the first.
fn abridged_profile(text: String) -> String {
    const MAX_CHARS: usize = 60;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => {
            format!("{}... ({:016x})", &text[..end], xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
        }
        None => text,
    }
}

/// One line for each field that differs, such as `kernel: 6.1 -> 6.9`.
fn list_differences(
    before: &ValuesByPath,
    after: &ValuesByPath,
    is_ignored: fn(&str) -> bool,
) -> Vec<String> {
    let paths: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    paths
        .into_iter()
        .filter(|path| !is_ignored(path) && before.get(*path) != after.get(*path))
        .map(|path| {
            format!("{path}: {} -> {}", show_values(before.get(path)), show_values(after.get(path)))
        })
        .collect()
}

fn show_values(values: Option<&BTreeSet<String>>) -> String {
    match values {
        Some(values) => values.iter().map(String::as_str).collect::<Vec<_>>().join(" or "),
        None => "none".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_device_whose_limit_changed_is_listed() {
        let side = |rules: &str| {
            let mut outcome = Outcome::default();
            outcome.environment.cgroup_limits.insert("/a/io.max".to_owned(), rules.to_owned());
            [outcome]
        };
        let before = side("8:0 riops=100\n8:16 riops=500");
        let after = side("8:16 riops=400\n8:0 riops=100");
        assert_eq!(
            environment_differences(&before, &after),
            ["cgroup_limits./a/io.max of device 8:16: riops=500 -> riops=400"]
        );
    }
}
