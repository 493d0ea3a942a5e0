//! A result's way to and from its JSON.

use serde_json::{Value, json};

use crate::judge::{
    CheckedData, Outcome, ReadError, Run, Study, XrayResult, history_entry_from_json,
    verification_run,
};
use crate::schema::v1::result::{
    Capacity, ClusterGroup, Interval, StreamResult, Sweep, XrayFinding,
};

fn run_named(name: &str) -> Run {
    Run { name: name.to_owned(), ..Run::default() }
}

fn quick_runs() -> Vec<Run> {
    vec![run_named("sequential-read-1MiB-depth8"), run_named("random-read-4KiB-depth32")]
}

/// One result of each kind, with the `kind` of its JSON.
fn one_of_each_kind() -> Vec<(&'static str, Outcome)> {
    let outcome = |study, runs| Outcome { study, runs, ..Outcome::default() };
    let xray = XrayResult { findings: Vec::new(), not_found: vec![XrayFinding::default()] };
    let events = Outcome {
        cluster_groups: vec![ClusterGroup::default()],
        ..outcome(Study::ClusterEvents, Vec::new())
    };
    vec![
        ("runs", outcome(Study::Runs, vec![run_named("verify")])),
        ("quick", outcome(Study::Quick, quick_runs())),
        ("sweep", outcome(Study::Sweep(Sweep::default()), quick_runs())),
        ("capacity", outcome(Study::Capacity(Box::<Capacity>::default()), Vec::new())),
        ("xray", outcome(Study::Xray(xray), Vec::new())),
        ("verify", outcome(Study::Verify, vec![verification_run(CheckedData::default(), false)])),
        ("imported", outcome(Study::Imported { tool: "fio".to_owned() }, quick_runs())),
        ("cluster-events", events),
    ]
}

fn read(json: &Value) -> Outcome {
    Outcome::from_json(&json.to_string()).unwrap()
}

#[test]
fn every_kind_of_result_states_its_kind_and_is_read_back_equal() {
    for (kind, outcome) in one_of_each_kind() {
        let json = json!(outcome);
        assert_eq!(json["kind"], kind);
        assert_eq!(read(&json), outcome);
    }
}

#[test]
fn an_old_file_without_a_kind_is_recognised_and_written_back_unchanged() {
    for (kind, outcome) in one_of_each_kind() {
        let mut old_json = json!(outcome);
        old_json.as_object_mut().unwrap().remove("kind");
        let reopened = read(&old_json);
        assert_eq!(reopened.study, outcome.study, "{kind}");
        assert_eq!(json!(reopened), old_json, "{kind}");
    }
}

#[test]
fn a_stated_kind_is_never_overruled_by_the_names_of_the_runs() {
    let mut json = json!(Outcome { runs: quick_runs(), ..Outcome::default() });
    assert_eq!(read(&json).study, Study::Runs);
    json["kind"] = "from-the-future".into();
    assert_eq!(read(&json).study, Study::Runs);
}

#[test]
fn the_error_tells_why_a_text_is_not_a_result() {
    let error = |text: &str| Outcome::from_json(text).unwrap_err();
    assert!(matches!(error("{"), ReadError::NotJson(_)));
    assert!(matches!(error(r#"{"format":"iogauge-plan"}"#), ReadError::WrongFormat));
    let newer = r#"{"format":"iogauge-result","version":2}"#;
    assert!(matches!(error(newer), ReadError::NewerVersion(2)));
    assert!(matches!(error(r#"{"format":"iogauge-result","version":1}"#), ReadError::Damaged(_)));
}

#[test]
fn skimming_a_result_gives_the_same_history_entry_as_reading_all_of_it() {
    let mut run = run_named("random-read");
    run.ops.total.iops = Some(500.0);
    run.streams.push(StreamResult::default());
    run.intervals.push(Interval::default());
    let with_details = Outcome { runs: vec![run], ..Outcome::default() };
    let outcomes = one_of_each_kind().into_iter().map(|(_, outcome)| outcome);
    for outcome in outcomes.chain([with_details]) {
        let text = serde_json::to_string(&outcome).unwrap();
        assert_eq!(history_entry_from_json(&text), Some(outcome.history_entry()));
    }
}

#[test]
fn the_fields_that_older_results_lack_are_not_required_by_the_schema() {
    let settings = schemars::generate::SchemaSettings::default().for_serialize();
    let schema = json!(settings.into_generator().into_root_schema_for::<Outcome>());
    let check = &schema["$defs"]["Check"];
    for (object, field) in
        [(&schema, "kind"), (&schema, "journal_state"), (check, "figures"), (check, "summary")]
    {
        assert!(object["properties"][field].is_object(), "{field}");
        assert!(!object["required"].as_array().unwrap().contains(&field.into()), "{field}");
    }
}
