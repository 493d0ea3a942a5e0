//! The files that `--out` writes.

use calamine::{Data, Reader, Xlsx};
use serde_json::Value;

use crate::support::*;

const EVERY_FORMAT: &str = "--out r.html --out r.xlsx --out r.csv --out r.intervals.csv --out r.md --out r.xml --out r.txt --out r.json";

fn sheet(sandbox: &Sandbox, name: &str) -> Vec<Vec<Data>> {
    let mut book: Xlsx<_> = calamine::open_workbook(sandbox.path("r.xlsx")).unwrap();
    assert!(book.worksheet_formula(name).unwrap().is_empty());
    book.worksheet_range(name).unwrap().rows().map(<[Data]>::to_vec).collect()
}

fn column<T: Clone + PartialEq<str>>(rows: &[Vec<T>], name: &str) -> Vec<T> {
    let index = rows[0].iter().position(|cell| *cell == *name).unwrap();
    rows[1..].iter().map(|row| row[index].clone()).collect()
}

fn csv_rows(sandbox: &Sandbox, name: &str) -> Vec<Vec<String>> {
    let reader =
        csv::ReaderBuilder::new().has_headers(false).from_path(sandbox.path(name)).unwrap();
    reader.into_records().map(|row| row.unwrap().iter().map(Into::into).collect()).collect()
}

#[test]
fn spreadsheets_read_back_with_the_numbers_of_the_json() {
    let sandbox = Sandbox::new();
    let result = sandbox
        .run(&format!("run t {SHORT_RUN} --read 70 --repeat 2 --json {EVERY_FORMAT}"))
        .exits(0)
        .result();
    let runs = result["runs"].as_array().unwrap().clone();
    let intervals =
        runs.iter().flat_map(|run| run["intervals"].as_array().unwrap().clone()).collect();
    let figures = [
        ("iops", "/total/iops"),
        ("bytes_per_s", "/total/bytes_per_s"),
        ("mean_ns", "/total/latency_ns/mean"),
        ("p99_ns", "/total/latency_ns/p99"),
        ("write_iops", "/write/iops"),
        ("duration_s", "/duration_s"),
    ];
    for (name, file, truths) in
        [("Runs", "r.csv", runs), ("Intervals", "r.intervals.csv", intervals)]
    {
        for (heading, pointer) in figures {
            let truths = Vec::from_iter(
                truths
                    .iter()
                    .map(|truth: &Value| truth.pointer(pointer).unwrap().as_f64().unwrap()),
            );
            assert_eq!(
                column(&sheet(&sandbox, name), heading),
                Vec::from_iter(truths.iter().copied().map(Data::Float))
            );
            assert_eq!(
                column(&csv_rows(&sandbox, file), heading),
                Vec::from_iter(truths.iter().map(f64::to_string))
            );
        }
    }
    let runs = sheet(&sandbox, "Runs");
    assert_eq!(column(&runs, "block_bytes")[0], Data::Float(4096.0));
    assert_eq!(column(&runs, "flush_mean_ns")[0], Data::Empty);
    assert!(matches!(column(&runs, "started_at")[0], Data::DateTime(_)));
    assert_contains(
        &String::from_utf8_lossy(&std::fs::read(sandbox.path("r.xlsx")).unwrap()),
        &["xl/charts/chart1.xml"],
    );
}

#[test]
fn users_text_stays_text_in_every_form() {
    let sandbox = Sandbox::new();
    let name = Value::from(CODE_LIKE_TEXT);
    sandbox.write(
        "w.toml",
        format!(
            "[[test]]\nname = {name}\n[[test.stream]]\nname = {name}\n[[test.stream]]\nname = '```'"
        ),
    );
    let finished = sandbox
        .run(&format!(
            "run t -w w.toml {SHORT_RUN} --label {CODE_LIKE_TEXT} --tag k={CODE_LIKE_TEXT} {EVERY_FORMAT}"
        ))
        .exits(0);
    let texts = ["r.txt", "r.md", "r.csv", "r.xml", "r.html"].map(|name| sandbox.read(name));
    assert!(
        texts
            .iter()
            .chain([&finished.stdout, &finished.stderr, &sandbox.run("history").stdout])
            .all(|text| !text.contains('\x1b'))
    );
    let [_, markdown, _, junit, html] = texts;
    assert!(!html.contains("<img"));
    assert!(html.matches("</script>").count() == 3);
    let prose = markdown.split("\n```").next().unwrap();
    assert!(!prose.contains("<img"));
    assert!(prose.contains(r"\|\[a\](b)"));
    assert!(markdown.contains("\n````text"));
    assert!(
        roxmltree::Document::parse(&junit)
            .unwrap()
            .descendants()
            .all(|node| !node.has_tag_name("img"))
    );
    assert!(column(&csv_rows(&sandbox, "r.csv"), "label.k")[0].starts_with("'=1+1"));
    assert!(
        matches!(&column(&sheet(&sandbox, "Runs"), "label.k")[0], Data::String(text) if text.starts_with("=1+1"))
    );
}

#[test]
fn text_has_the_order_of_the_page_and_a_failed_check_is_in_the_answer() {
    let sandbox = Sandbox::new();
    let line = "run --engine null --warmup 0 --duration 100ms --slo iops>1 --out r.md --out r.xml";
    let brief = sandbox.run(line).exits(0).stdout;
    let verbose = sandbox.run("report --verbose").exits(0).stdout;
    let answer = brief.split("\n\n").next().unwrap().replace('\n', " ");
    assert_eq!(
        answer,
        "The run met the objective iops>1, but the null engine does no I/O, so these are not \
         the figures of any storage."
    );
    let assert_order = |text: &str, phrases: &[&str]| {
        let places = phrases.iter().map(|phrase| text.find(phrase).expect(phrase));
        assert!(places.is_sorted(), "{text}");
    };
    assert_order(&brief, &["met iops>1", "p99.9", "\nNext", "\nFAIL", "--verbose` shows"]);
    assert!(!brief.contains("seed") && !brief.contains("\npass"), "{brief}");
    assert_order(&verbose, &["\nFAIL", "Read why the check", "\npass", "seed"]);
    let headings = ["## The figures", "## What to do next", "## Warnings", "## The method"];
    assert_order(&sandbox.read("r.md"), &[&["**The run met"], &headings[..]].concat());
    assert_contains(&sandbox.read("r.xml"), &["Read why the check", "met the objective"]);
}

#[test]
fn junit_fails_what_the_exit_code_fails() {
    let sandbox = Sandbox::new();
    let failures = || {
        let text = sandbox.read("r.xml");
        let document = roxmltree::Document::parse(&text).unwrap();
        let failed = document.descendants().filter(|node| node.has_tag_name("failure"));
        let names = Vec::from_iter(
            failed.map(|node| node.parent().unwrap().attribute("name").unwrap().to_owned()),
        );
        assert_eq!(document.root_element().attribute("failures").unwrap(), names.len().to_string());
        names
    };
    let line = "run --engine null --warmup 0 --duration 100ms --out r.xml";
    sandbox.run(&format!("{line} --slo iops>1 --slo iops<1 --label one")).exits(3);
    assert_eq!(failures(), ["iops<1"]);
    sandbox.run(&format!("{line} --strict --label two")).exits(3);
    assert_eq!(failures(), ["check reached-device"]);
    sandbox.run("compare one two --out r.xml").exits(0);
    assert!(failures().is_empty());
    sandbox.run("compare one two --out r.xml --strict").exits(3);
    assert_eq!(failures()[0], "iops");
}

#[test]
fn a_redacted_report_has_no_host_path_or_serial() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("t/pay roll")).unwrap();
    let mut result = sandbox
        .run(&format!("sweep --vary target=t,t/pay␣roll {SHORT_RUN} --repeat 1 --json"))
        .exits(0)
        .result();
    result["environment"]["hostname"] = "hr-db7.example.org".into();
    result["environment"]["targets"][0]["devices"] =
        serde_json::json!([{ "name": "sda", "serial": "ZX81Q" }]);
    result["notes"] = serde_json::json!(["HR-DB7 lost ZX81Q"]);
    sandbox.write("in.json", result.to_string());
    let secrets =
        ["hr-db7", "zx81q", "pay roll", &sandbox.path("").to_str().unwrap().to_lowercase()];
    for (flag, leaks) in [("--verbose", 4), ("--redact", 0)] {
        let finished = sandbox.run(&format!("report in.json {flag} {EVERY_FORMAT}")).exits(0);
        let files = ["r.html", "r.csv", "r.md", "r.xml", "r.txt", "r.json"]
            .map(|name| sandbox.read(name))
            .concat();
        let compared = sandbox.run(&format!("compare in.json latest {flag} --json")).stdout;
        let all = format!("{}{files}{compared}{:?}", finished.stdout, sheet(&sandbox, "Summary"))
            .to_lowercase();
        assert_eq!(secrets.iter().filter(|secret| all.contains(**secret)).count(), leaks);
    }
    assert_eq!(
        sandbox.run("report r.json --json").result()["runs"][0]["total"],
        result["runs"][0]["total"]
    );
}

#[test]
fn the_workload_in_a_report_repeats_the_test() {
    let sandbox = Sandbox::new();
    let first = sandbox.measure(&format!("run t -w oltp {SHORT_RUN} --out r.md"));
    sandbox.write(
        "again.toml",
        sandbox.read("r.md").split("```text\n").nth(2).unwrap().split("```").next().unwrap(),
    );
    let again = sandbox.measure("run t -w again.toml");
    assert_eq!(again["fingerprint"], first["fingerprint"]);
    assert_eq!(again["seed"], first["seed"]);
}

#[test]
fn a_place_that_cannot_be_written_is_refused_before_the_run() {
    let sandbox = Sandbox::new();
    for path in ["/proc/r.html".to_owned(), "r.pdf".to_owned(), format!("{}.md", "x".repeat(300))] {
        sandbox.run(&format!("run t {SHORT_RUN} --out {path}")).refuses(&["--out"]);
    }
    assert!(sandbox.list("results").is_empty());
    assert!(sandbox.list("t").is_empty());
}
