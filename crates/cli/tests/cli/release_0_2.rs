//! Files that release 0.2.0 wrote. Every later build opens them whole, so they are never edited.

use std::fs;
use std::path::Path;

use flate2::read::GzDecoder;
use iogauge_study::diagnose::Diagnosis;
use serde_json::Value;

use crate::compatibility::{assert_keeps_fields, read_json};
use crate::support::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1-0.2.0");

/// Copies a folder of fixtures and its subfolders into the sandbox, and returns the files' names.
fn unpack(sandbox: &Sandbox, folder: impl AsRef<Path>) -> Vec<String> {
    let folder = folder.as_ref();
    fs::create_dir_all(sandbox.path("").join(folder)).unwrap();
    let mut names = Vec::new();
    for fixture in sandbox.list(Path::new(FIXTURES).join(folder)) {
        let mut name = folder.join(fixture.file_name().unwrap());
        if fixture.is_dir() {
            names.extend(unpack(sandbox, name));
            continue;
        }
        let mut contents = fs::read(&fixture).unwrap();
        if name.extension() == Some("gz".as_ref()) {
            name.set_extension("");
            contents = std::io::read_to_string(GzDecoder::new(&contents[..])).unwrap().into();
        }
        let name = name.display().to_string();
        sandbox.write(&name, contents);
        names.push(name);
    }
    names
}

/// The names and contents of all the fixtures that have this `format`, in whichever folder.
fn unpack_documents(sandbox: &Sandbox, format: &str) -> Vec<(String, Value)> {
    let mut documents = Vec::new();
    for name in unpack(sandbox, "").into_iter().filter(|name| name.ends_with(".json")) {
        let document = read_json(sandbox, &name);
        if document["format"] == format {
            documents.push((name, document));
        }
    }
    documents
}

#[test]
fn results_open_whole_and_render() {
    let sandbox = Sandbox::new();
    let results = unpack_documents(&sandbox, "iogauge-result");
    for (name, released) in &results {
        let finished = sandbox.run(&format!("report {name} --json --out r.html --out r.xlsx"));
        assert_keeps_fields(&finished.exits(0).result(), released, name);
    }
    for kind in ["quick", "runs", "sweep", "capacity", "xray", "verify", "watch"] {
        assert!(results.iter().any(|(_, result)| result["kind"] == kind), "no {kind}");
    }
    let listed = sandbox.run("history --json").exits(0).json();
    let saved_count = results.iter().filter(|(name, _)| name.starts_with("results/")).count();
    assert_eq!(listed["results"].as_array().unwrap().len(), saved_count);
}

#[test]
fn diagnoses_open_whole() {
    let diagnoses = unpack_documents(&Sandbox::new(), "iogauge-diagnosis");
    assert_eq!(diagnoses.len(), 3, "one of a machine, one of a log and one of a watch's stall");
    for (name, released) in diagnoses {
        let diagnosis: Diagnosis = serde_json::from_value(released.clone()).unwrap();
        assert_keeps_fields(&serde_json::to_value(diagnosis).unwrap(), &released, &name);
    }
}

/// No command reads these documents, but users' scripts do.
#[test]
fn other_documents_still_match_their_schemas() {
    let sandbox = Sandbox::new();
    unpack(&sandbox, "documents");
    for kind in ["capture", "comparison", "cost", "diagnosis"] {
        let path = format!("{}/../../docs/schema/{kind}.json", env!("CARGO_MANIFEST_DIR"));
        let mut schema = read_json(&sandbox, &path);
        allow_missing_fields_and_refuse_unknown_ones(&mut schema);
        let document = read_json(&sandbox, &format!("documents/{kind}.json"));
        jsonschema::validate(&schema, &document).unwrap_or_else(|error| panic!("{kind}: {error}"));
    }
}

/// A later release may add fields, but the schema must still list those at the top of a document.
fn allow_missing_fields_and_refuse_unknown_ones(schema: &mut Value) {
    schema["required"] = Value::Array(Vec::new());
    schema["additionalProperties"] = false.into();
    for definition in schema["$defs"].as_object_mut().unwrap().values_mut() {
        definition.as_object_mut().unwrap().remove("required");
    }
}

#[test]
fn a_killed_run_and_a_killed_watch_give_the_same_figures() {
    let sandbox = Sandbox::new();
    for (folder, result) in [("journal", "journal/killed.journal"), ("watch", "--results watch")] {
        unpack(&sandbox, folder);
        let expected_name = format!("{folder}/expected.json");
        let expected = read_json(&sandbox, &expected_name);
        fs::remove_file(sandbox.path(&expected_name)).unwrap();
        let current = sandbox.run(&format!("report {result} --json")).exits(0).result();
        assert_keeps_fields(&current, &expected, folder);
    }
}

#[test]
fn captured_and_converted_workloads_mean_the_same_load() {
    let sandbox = Sandbox::new();
    let mut names = unpack(&sandbox, "workloads");
    names.retain(|name| name.ends_with(".toml"));
    assert_eq!(names.len(), 4);
    for name in &names {
        let converted = sandbox.run(&format!("convert {name} --json")).exits(0).json();
        let released = read_json(&sandbox, &name.replace(".toml", ".json"));
        assert_keeps_fields(&converted["tests"], &released, name);
    }
}

#[test]
fn the_record_of_a_crashed_run_still_shows_which_writes_were_lost() {
    let sandbox = Sandbox::new();
    unpack(&sandbox, "results");
    let names = unpack(&sandbox, "crash");
    let assert_finds = |released_name: &str, exit_code: i32| {
        let finished = sandbox.run("verify crash/data --results crash/results --json");
        let current = finished.exits(exit_code).result();
        let mut released = read_json(&sandbox, released_name);
        let mut released = released["runs"][0]["integrity"]["recovery"].take();
        // The data is in another place now.
        released["volumes"][0].as_object_mut().unwrap().remove("path");
        assert_keeps_fields(&current["runs"][0]["integrity"]["recovery"], &released, released_name);
    };
    assert_finds("results/verify.json", 0);

    let is_data_file = |name: &&String| name.starts_with("crash/data") && name.ends_with(".bin");
    let data_file = sandbox.path(names.iter().find(is_data_file).unwrap());
    fs::copy(sandbox.path("crash/earlier.bin"), data_file).unwrap();
    assert_finds("results/verify-lost.json", 1);
}

#[test]
fn kept_data_with_a_pattern_is_still_checked() {
    let sandbox = Sandbox::new();
    let names = unpack(&sandbox, "pattern");
    let verify = || sandbox.run("verify pattern/data --results pattern/results");
    verify().exits(0).prints(&["intact in all 8 blocks"]);

    let data_file = sandbox.path(names.iter().find(|name| name.ends_with(".bin")).unwrap());
    let mut data = fs::read(&data_file).unwrap();
    data[5000] ^= 1;
    fs::write(data_file, data).unwrap();
    verify().exits(1).prints(&["corrupt in 1 block"]);
}
