//! The files that `--out` writes.

use calamine::{Data, Reader, Xlsx};
use serde_json::Value;

use crate::support::*;

const ALL: &str = "--out r.html --out r.xlsx --out r.csv --out r.intervals.csv --out r.md --out r.xml --out r.txt --out r.json";

fn sheet(bench: &Bench, name: &str) -> Vec<Vec<Data>> {
    let mut book: Xlsx<_> = calamine::open_workbook(bench.path("r.xlsx")).unwrap();
    assert!(book.worksheet_formula(name).unwrap().is_empty());
    book.worksheet_range(name).unwrap().rows().map(<[Data]>::to_vec).collect()
}

fn column<T: Clone + PartialEq<str>>(rows: &[Vec<T>], name: &str) -> Vec<T> {
    let at = rows[0].iter().position(|cell| *cell == *name).unwrap();
    rows[1..].iter().map(|row| row[at].clone()).collect()
}

fn csv_rows(bench: &Bench, name: &str) -> Vec<Vec<String>> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_path(bench.path(name)).unwrap();
    reader.into_records().map(|row| row.unwrap().iter().map(Into::into).collect()).collect()
}

#[test]
fn spreadsheets_read_back_with_the_numbers_of_the_json() {
    let bench = Bench::new();
    let result =
        bench.run(&format!("run t {BRIEF} --read 70 --repeat 2 --json {ALL}")).exits(0).result();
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
                column(&sheet(&bench, name), heading),
                Vec::from_iter(truths.iter().copied().map(Data::Float))
            );
            assert_eq!(
                column(&csv_rows(&bench, file), heading),
                Vec::from_iter(truths.iter().map(f64::to_string))
            );
        }
    }
    let runs = sheet(&bench, "Runs");
    assert_eq!(
        (&column(&runs, "block_bytes")[0], &column(&runs, "flush_mean_ns")[0]),
        (&Data::Float(4096.0), &Data::Empty)
    );
    assert!(matches!(column(&runs, "started_at")[0], Data::DateTime(_)));
    assert_has(
        &String::from_utf8_lossy(&std::fs::read(bench.path("r.xlsx")).unwrap()),
        &["xl/charts/chart1.xml"],
    );
}

#[test]
fn users_text_stays_text_in_every_form() {
    let bench = Bench::new();
    let name = Value::from(HOSTILE);
    bench.write(
        "w.toml",
        format!(
            "[[test]]\nname = {name}\n[[test.stream]]\nname = {name}\n[[test.stream]]\nname = '```'"
        ),
    );
    let ran = bench
        .run(&format!("run t -w w.toml {BRIEF} --label {HOSTILE} --tag k={HOSTILE} {ALL}"))
        .exits(0);
    let texts = ["r.txt", "r.md", "r.csv", "r.xml", "r.html"].map(|name| bench.read(name));
    assert!(
        texts
            .iter()
            .chain([&ran.stdout, &ran.stderr, &bench.run("history").stdout])
            .all(|text| !text.contains('\x1b'))
    );
    let [_, markdown, _, junit, html] = texts;
    assert!(!html.contains("<img") && html.matches("</script>").count() == 3);
    let prose = markdown.split("\n```").next().unwrap();
    assert!(
        !prose.contains("<img") && prose.contains(r"\|\[a\](b)") && markdown.contains("\n````text")
    );
    assert!(
        roxmltree::Document::parse(&junit)
            .unwrap()
            .descendants()
            .all(|node| !node.has_tag_name("img"))
    );
    assert!(column(&csv_rows(&bench, "r.csv"), "label.k")[0].starts_with("'=1+1"));
    assert!(
        matches!(&column(&sheet(&bench, "Runs"), "label.k")[0], Data::String(text) if text.starts_with("=1+1"))
    );
}

#[test]
fn junit_fails_what_the_exit_code_fails() {
    let bench = Bench::new();
    let failures = || {
        let text = bench.read("r.xml");
        let document = roxmltree::Document::parse(&text).unwrap();
        let failed = document.descendants().filter(|node| node.has_tag_name("failure"));
        let names = Vec::from_iter(
            failed.map(|node| node.parent().unwrap().attribute("name").unwrap().to_owned()),
        );
        assert_eq!(document.root_element().attribute("failures").unwrap(), names.len().to_string());
        names
    };
    let line = "run --engine null --warmup 0 --duration 100ms --out r.xml";
    bench.run(&format!("{line} --slo iops>1 --slo iops<1 --label one")).exits(3);
    assert_eq!(failures(), ["iops<1"]);
    bench.run(&format!("{line} --strict --label two")).exits(3);
    assert_eq!(failures(), ["check reached-device"]);
    bench.run("compare one two --out r.xml").exits(0);
    assert!(failures().is_empty());
    bench.run("compare one two --out r.xml --strict").exits(3);
    assert_eq!(failures()[0], "iops");
}

#[test]
fn a_redacted_report_has_no_host_path_or_serial() {
    let bench = Bench::new();
    std::fs::create_dir(bench.path("t/pay roll")).unwrap();
    let mut result = bench
        .run(&format!("sweep --vary target=t,t/pay␣roll {BRIEF} --repeat 1 --json"))
        .exits(0)
        .result();
    result["environment"]["hostname"] = "hr-db7.example.org".into();
    result["environment"]["targets"][0]["devices"] =
        serde_json::json!([{ "name": "sda", "serial": "ZX81Q" }]);
    result["notes"] = serde_json::json!(["HR-DB7 lost ZX81Q"]);
    bench.write("in.json", result.to_string());
    let secrets = ["hr-db7", "zx81q", "pay roll", &bench.path("").to_str().unwrap().to_lowercase()];
    for (flag, leaks) in [("--verbose", 4), ("--redact", 0)] {
        let ran = bench.run(&format!("report in.json {flag} {ALL}")).exits(0);
        let files = ["r.html", "r.csv", "r.md", "r.xml", "r.txt", "r.json"]
            .map(|name| bench.read(name))
            .concat();
        let compared = bench.run(&format!("compare in.json latest {flag} --json")).stdout;
        let all =
            format!("{}{files}{compared}{:?}", ran.stdout, sheet(&bench, "Summary")).to_lowercase();
        assert_eq!(secrets.iter().filter(|secret| all.contains(**secret)).count(), leaks);
    }
    assert_eq!(
        bench.run("report r.json --json").result()["runs"][0]["total"],
        result["runs"][0]["total"]
    );
}

#[test]
fn the_workload_in_a_report_repeats_the_test() {
    let bench = Bench::new();
    let first = bench.measure(&format!("run t -w oltp {BRIEF} --out r.md"));
    bench.write(
        "again.toml",
        bench.read("r.md").split("```text\n").nth(2).unwrap().split("```").next().unwrap(),
    );
    let again = bench.measure("run t -w again.toml");
    assert_eq!((&again["fingerprint"], &again["seed"]), (&first["fingerprint"], &first["seed"]));
}

#[test]
fn a_place_that_cannot_be_written_is_refused_before_the_run() {
    let bench = Bench::new();
    for path in ["/proc/r.html".to_owned(), "r.pdf".to_owned(), format!("{}.md", "x".repeat(300))] {
        bench.run(&format!("run t {BRIEF} --out {path}")).refuses(&["--out"]);
    }
    assert!(bench.list("results").is_empty() && bench.list("t").is_empty());
}
