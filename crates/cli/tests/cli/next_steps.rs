//! The top of a page fits its case: the answer names what matters, and each step can be followed.

use serde_json::{Value, json};

use crate::support::*;

const SMALL: &str = "--size 8MiB --warmup 0 --duration 100ms";

fn page_of(sandbox: &Sandbox, result: &Value) -> String {
    sandbox.write("edited.json", result.to_string());
    let page = sandbox.run("report edited.json").stdout;
    Vec::from_iter(page.split_whitespace()).join(" ")
}

#[test]
fn the_step_of_a_failed_check_fits_its_cause_and_the_storage_gets_no_credit() {
    let sandbox = Sandbox::new();
    let line = format!("run t {SMALL} --engine null --slo mean<1s --json");
    let result = sandbox.run(&line).result();
    let page = page_of(&sandbox, &result);
    assert_contains(&page, &["The run met the objective", "leave out `--engine null`"]);
    assert!(!page.contains("direct I/O") && !page.contains("iogauge capacity"), "{page}");
}

#[test]
fn a_failed_run_with_kept_data_is_told_only_to_verify_it() {
    let sandbox = Sandbox::new();
    let line = format!("run t {SMALL} --read 0 --flush 1 --verify --keep --json");
    let mut result = sandbox.run(&line).exits(0).result();
    let error = format!("a write to /{}data.bin failed: Input/output error", "long/".repeat(20));
    result["status"] = json!("failed");
    result["runs"][0]["status"] = json!("failed");
    result["runs"][0]["error"] = json!(error);
    let page = page_of(&sandbox, &result);
    assert!(page.starts_with("The test failed: a write to …"), "{page}");
    assert_contains(&page, &[&error, "run `iogauge verify`", "Do not start another run"]);
    assert_eq!(page.matches(" Next ").count(), 1, "{page}");
}

#[test]
fn capacity_is_offered_only_for_a_limit_on_latency() {
    let sandbox = Sandbox::new();
    for (slo, is_offered) in [("mean<1ns", true), ("iops>9000000000", false)] {
        let mut result = sandbox.run(&format!("run t {SMALL} --slo {slo} --json")).result();
        result["runs"][0]["checks"] = json!([]);
        assert_eq!(page_of(&sandbox, &result).contains("iogauge capacity"), is_offered, "{slo}");
    }
}

#[test]
fn a_comparison_names_its_sides_and_a_large_change_that_it_cannot_prove() {
    let sandbox = Sandbox::new();
    for (label, iops) in [("old", 1000.0), ("new", 1.0)] {
        let line = format!("run t {SMALL} --depth 1 --label {label} --json");
        let mut result = sandbox.run(&line).exits(0).result();
        result["runs"][0]["total"]["iops"] = json!(iops);
        result["runs"][0]["checks"] = json!([]);
        sandbox.write(&format!("{label}.json"), result.to_string());
    }
    let compared = sandbox.run("compare old.json new.json --out c.md");
    compared.prints(&["Undecided: one run cannot", "though IOPS fell by 99.9%"]);
    assert_contains(&sandbox.read("c.md"), &["Before: old, on ", "After: new, on "]);
}
