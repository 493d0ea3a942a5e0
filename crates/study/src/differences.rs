//! What was not the same on the two sides of a comparison.

use std::collections::{BTreeMap, BTreeSet};

use iogauge_core::result::{Outcome, Run};
use serde_json::{Value, json};

/// Each field's values, by its path. A side of several results can have several.
type Fields = BTreeMap<String, BTreeSet<String>>;

fn flatten(path: String, value: &Value, fields: &mut Fields) {
    let child =
        |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    match value {
        Value::Null => {}
        Value::Object(members) => {
            members.iter().for_each(|(name, value)| flatten(child(name), value, fields))
        }
        Value::Array(items) if items.iter().all(Value::is_object) => {
            items
                .iter()
                .enumerate()
                .for_each(|(at, item)| flatten(format!("{path}[{at}]"), item, fields));
        }
        other => {
            fields
                .entry(path)
                .or_default()
                .insert(other.as_str().map_or_else(|| other.to_string(), Into::into));
        }
    }
}

fn between(before: &[Value], after: &[Value], ignored: fn(&str) -> bool) -> Vec<String> {
    let [old, new] = [before, after].map(|side| {
        let mut fields = Fields::new();
        side.iter().for_each(|value| flatten(String::new(), value, &mut fields));
        fields
    });
    let show = |values: Option<&BTreeSet<String>>| {
        values.map_or("none".to_owned(), |set| Vec::from_iter(set.iter().cloned()).join(" or "))
    };
    let paths: BTreeSet<&String> =
        old.keys().chain(new.keys()).filter(|path| !ignored(path)).collect();
    let changed = paths.into_iter().filter(|path| old.get(*path) != new.get(*path));
    changed
        .map(|path| format!("{path}: {} -> {}", show(old.get(path)), show(new.get(path))))
        .collect()
}

pub fn of_environments(before: &[Outcome], after: &[Outcome]) -> Vec<String> {
    let side = |outcomes: &[Outcome]| {
        Vec::from_iter(outcomes.iter().map(|outcome| json!(outcome.environment)))
    };
    // A directory's size is its free space, which is never the same twice.
    between(&side(before), &side(after), |path| {
        path == "command" || (path.ends_with("].size_bytes") && !path.contains("devices"))
    })
}

pub fn of_runs(before: &Run, after: &Run) -> Vec<String> {
    let side =
        |run: &Run| [json!({ "workload": run.test, "engine": run.engine, "labels": run.labels })];
    let is_incidental = |path: &str| {
        matches!(path, "workload.name" | "workload.seed" | "workload.repeat" | "workload.engine")
            || path.contains("].size.")
    };
    between(&side(before), &side(after), is_incidental)
}
