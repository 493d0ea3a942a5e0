//! Files that release 0.1.0 wrote. Every later build opens them whole, so they are never edited.

use std::fs;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde_json::Value;

use crate::support::*;

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1");

/// Unpacks a folder of fixtures into the sandbox, and returns the names that have this extension.
fn unpack_fixtures(sandbox: &Sandbox, folder: &str, extension: &str) -> Vec<String> {
    fs::create_dir_all(sandbox.path(folder)).unwrap();
    let mut names = Vec::new();
    for fixture in sandbox.list(Path::new(VERSION_1).join(folder)) {
        let mut name = PathBuf::from(folder).join(fixture.file_name().unwrap());
        let mut contents = fs::read(&fixture).unwrap();
        if name.extension() == Some("gz".as_ref()) {
            name.set_extension("");
            contents = std::io::read_to_string(GzDecoder::new(&contents[..])).unwrap().into();
        }
        let name = name.display().to_string();
        sandbox.write(&name, contents);
        if name.ends_with(extension) {
            names.push(name);
        }
    }
    names
}

/// Later builds may add fields, but neither drop nor change one.
pub fn assert_keeps_fields(current: &Value, released: &Value, pointer: &str) {
    match (current, released) {
        (Value::Object(current), Value::Object(released)) => {
            for (key, released) in released {
                let current = current.get(key).unwrap_or_else(|| panic!("{pointer}/{key} is lost"));
                assert_keeps_fields(current, released, &format!("{pointer}/{key}"));
            }
        }
        (Value::Array(current), Value::Array(released)) => {
            assert_eq!(current.len(), released.len(), "{pointer}");
            for (index, (current, released)) in current.iter().zip(released).enumerate() {
                assert_keeps_fields(current, released, &format!("{pointer}/{index}"));
            }
        }
        _ => assert_eq!(current, released, "{pointer}"),
    }
}

pub fn read_json(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_str(&sandbox.read(name)).unwrap()
}

#[test]
fn results_open_whole_and_render() {
    let sandbox = Sandbox::new();
    let names = unpack_fixtures(&sandbox, "results", ".json");
    for name in &names {
        let finished =
            sandbox.run(&format!("report {name} --json --out r.html --out r.xlsx --out r.md"));
        assert_keeps_fields(&finished.exits(0).result(), &read_json(&sandbox, name), name);
    }
    let listed = sandbox.run("history --json").exits(0).json();
    assert_eq!(names.len(), 15);
    assert_eq!(listed["results"].as_array().unwrap().len(), 15);
    sandbox.run("compare results/run.json results/run.json").exits(0).prints(&["2 runs before"]);
    sandbox.run("cost results/capacity.json").exits(0).prints(&["the cheapest is"]);
}

#[test]
fn the_result_of_a_bucket_opens_whole_and_renders() {
    let sandbox = Sandbox::new();
    sandbox.write("bucket.json", include_str!("../fixtures/v1-0.2.0/bucket.json"));
    let finished = sandbox.run("report bucket.json --json --out r.html --out r.xlsx");
    assert_keeps_fields(&finished.exits(0).result(), &read_json(&sandbox, "bucket.json"), "");
    sandbox.run("report bucket.json").exits(0).prints(&["First byte", "MinIO"]);
}

#[test]
fn a_journal_gives_the_same_figures() {
    let sandbox = Sandbox::new();
    let [name] = &unpack_fixtures(&sandbox, "journal", ".journal")[..] else {
        panic!("one journal")
    };
    let result = sandbox.run(&format!("report {name} --json")).exits(0).result();
    assert_keeps_fields(&result, &read_json(&sandbox, "journal/expected.json"), name);
}

#[test]
fn workloads_mean_the_same_load() {
    let sandbox = Sandbox::new();
    let names = unpack_fixtures(&sandbox, "workloads", ".toml");
    assert_eq!(names.len(), 7);
    for name in &names {
        let converted = sandbox.run(&format!("convert {name} --json")).exits(0).json();
        assert_keeps_fields(
            &converted["tests"],
            &read_json(&sandbox, &name.replace(".toml", ".json")),
            name,
        );
    }
    let plan = sandbox.run("sweep t -w workloads/experiment.toml --allow-commands --dry-run");
    plan.exits(0).prints(&["20 runs", "echo up"]);
}

#[test]
fn a_load_keeps_its_fingerprint() {
    let sandbox = Sandbox::new();
    unpack_fixtures(&sandbox, "results", "");
    unpack_fixtures(&sandbox, "workloads", "");
    let run = sandbox.measure("run t -w workloads/plain.toml --repeat 1");
    assert_eq!(run["fingerprint"], read_json(&sandbox, "results/run.json")["fingerprint"]);
    let task = sandbox.measure("run --users 2 --warmup 0 --duration 1s --command sleep␣0.1");
    assert_eq!(task["fingerprint"], read_json(&sandbox, "results/task.json")["fingerprint"]);
}

#[test]
fn kept_data_still_verifies() {
    let sandbox = Sandbox::new();
    unpack_fixtures(&sandbox, "kept/verify", "");
    let mut data = fs::read(format!("{VERSION_1}/kept/data.bin")).unwrap();
    sandbox.write("data.bin", &data);
    sandbox.run("verify data.bin --results kept").exits(0).prints(&["none is damaged"]);
    data[5000] ^= 1;
    sandbox.write("data.bin", &data);
    sandbox.run("verify data.bin --results kept").exits(1);
}
