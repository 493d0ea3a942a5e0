//! `compare` and `report --across`, on saved results and logs whose figures are known.

use std::fs;
use std::io::Read;

use calamine::{Data, Reader, Xlsx};
use serde_json::{Value, json};

use crate::support::*;

const RELEASED_RESULTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1/results");

/// Saves copies of a released result, each with other labels and figures and a later time.
struct Study {
    sandbox: Sandbox,
    template: Value,
    minute: usize,
}

impl Study {
    fn new() -> Study {
        let sandbox = Sandbox::new();
        fs::create_dir(sandbox.path("results")).unwrap();
        let text = fs::read(format!("{RELEASED_RESULTS}/run.json")).unwrap();
        let mut template: Value = serde_json::from_slice(&text).unwrap();
        template["runs"] = json!([template["runs"][0]]);
        for details in ["intervals", "streams", "targets"] {
            template["runs"][0][details] = json!([]);
        }
        Study { sandbox, template, minute: 0 }
    }

    /// Four runs with this mean latency. `edit` can change the result before it is saved.
    fn save(&mut self, label: &str, tags: Value, mean_ms: f64, edit: impl FnOnce(&mut Value)) {
        self.minute += 1;
        let time = |second: usize| format!("2026-03-02T10:{:02}:{second:02}.000Z", self.minute);
        let id = format!("20260302-10{:02}00-0000", self.minute);
        let mut result = self.template.clone();
        let runs = [1.0, 1.001, 0.999, 1.0].into_iter().enumerate().map(|(index, noise)| {
            let mut run = self.template["runs"][0].clone();
            run["started_at"] = time(index).into();
            run["labels"] = tags.clone();
            run["total"]["latency_ns"]["mean"] = (mean_ms * 1e6 * noise).into();
            run
        });
        result["runs"] = runs.collect();
        result["id"] = id.as_str().into();
        result["label"] = label.into();
        result["started_at"] = time(0).into();
        edit(&mut result);
        self.sandbox.write(&format!("results/{id}.json"), result.to_string());
    }
}

fn assert_matches_schema(document: &Value) {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/schema/comparison.json");
    let schema = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    jsonschema::validator_for(&schema).unwrap().validate(document).unwrap();
}

#[test]
fn the_capacities_that_a_release_saved_are_compared() {
    let sandbox = Sandbox::new();
    let packed = fs::File::open(format!("{RELEASED_RESULTS}/capacity.json.gz")).unwrap();
    let mut text = String::new();
    flate2::read::GzDecoder::new(packed).read_to_string(&mut text).unwrap();
    sandbox.write("before.json", &text);
    let mut halved: Value = serde_json::from_str(&text).unwrap();
    let halve = |figure: &mut Value| *figure = (figure.as_f64().unwrap() / 2.0).into();
    halve(&mut halved["capacity"]["iops"]);
    for point in halved["capacity"]["curve"].as_array_mut().unwrap() {
        halve(&mut point["iops"]);
        halve(&mut point["offered_iops"]);
    }
    sandbox.write("after.json", halved.to_string());

    sandbox.run("compare before.json after.json --out page.html").exits(3).prints(&[
        "After is worse: capacity fell by 50%.",
        "-50.0% worse: 481,600 IOPS to 240,800 IOPS",
        "saved without an interval",
    ]);
    assert_contains(&sandbox.read("page.html"), &["before, p99", "after, p99"]);
    assert_matches_schema(&sandbox.run("compare before.json after.json --json").json());
}

#[test]
fn each_system_and_number_of_users_gets_its_own_verdict_and_baseline() {
    let mut study = Study::new();
    for label in ["before", "after"] {
        for (system, usual_ms) in [("a", 2.4), ("b", 40.0)] {
            for users in ["60", "100", "20"] {
                let is_hit = (label, system, users) == ("after", "a", "100");
                let tags = json!({ "system": system, "users": users, "patch": label });
                study.save(label, tags, if is_hit { 228.0 } else { usual_ms }, |_| {});
            }
        }
    }
    let sandbox = &study.sandbox;
    for flags in ["", " --by system,users"] {
        sandbox.run(&format!("compare before after{flags}")).exits(3).prints(&[
            "After is worse in 1 of 6 groups",
            "worse: 2.4 ms to 228 ms",
            "Speed worse in system=a users=100;",
            "system users=20 users=60 users=100 a equivalent equivalent worse: mean latency 95× b",
            "were not interleaved",
        ]);
    }
    assert_matches_schema(&sandbox.run("compare before after --json").json());
    sandbox.run("compare before after --by system").prints(&["pools runs whose tag users differs"]);
    sandbox.run("compare before after --by patch").refuses(&["same values on both sides"]);

    let pivot = "report before after --by system,users --across patch --metric mean --out r.xlsx";
    let finished = sandbox.run(pivot).exits(0).prints(&[
        "Compared with patch=before, the mean latency is worse in 1 of 6 cases",
        "system users patch=before patch=after Change Interval a 20 2.4 ms 2.4 ms 0.0%",
        "a 100 2.4 ms 228 ms 95×",
    ]);
    assert!(!finished.stdout.contains("sweet spot"));
    sandbox.run(&format!("{pivot} --json")).result();
    let mut book: Xlsx<_> = calamine::open_workbook(sandbox.path("r.xlsx")).unwrap();
    let sheet = book.worksheet_range("Pivot").unwrap();
    let cell = |row: usize, name: &str| {
        let column = sheet.headers().unwrap().iter().position(|header| header == name).unwrap();
        sheet[(row, column)].clone()
    };
    assert_eq!([1, 2, 3].map(|row| cell(row, "label.users")), [20.0, 60.0, 100.0].map(Data::Float));
    assert_eq!(cell(3, "patch=after.verdict"), Data::String("worse".into()));
}

#[test]
fn a_pivot_table_clears_no_row_that_had_an_easier_test() {
    type Edit = fn(&mut Value);
    let cases: [(Edit, Option<&str>); 4] = [
        (|_| {}, None),
        (|run| run["test"]["streams"][0]["buffered"] = true.into(), Some("used the page cache")),
        (|run| run["test"]["streams"][0]["rate_iops"] = 20.into(), Some("had a lighter load")),
        (
            |run| {
                run["errors"] = 50.into();
                run["checks"] = json!([{ "id": "executions", "status": "warn", "message": "" }]);
            },
            Some("executions failed after"),
        ),
    ];
    for (edit, reason) in cases {
        let mut study = Study::new();
        study.save("before", json!({ "patch": "before" }), 2.0, |_| {});
        study.save("after", json!({ "patch": "after" }), 1.0, |result| {
            result["runs"].as_array_mut().unwrap().iter_mut().for_each(edit);
        });
        let pivot = "report before after --across patch --metric mean";
        let table = &study.sandbox.run(&format!("{pivot} --json")).result()["tables"][0];
        let verdict = if reason.is_some() { "undecided" } else { "better" };
        assert_eq!(table["rows"][1]["change"]["verdict"], verdict, "{reason:?}");
        study.sandbox.run(pivot).prints(&[&format!("is {verdict}"), reason.unwrap_or_default()]);
    }
}

#[test]
fn a_failed_check_qualifies_an_equivalence() {
    let mut study = Study::new();
    study.save("before", json!({}), 2.0, |_| {});
    study.save("after", json!({}), 2.0, |result| {
        result["runs"][1]["checks"] =
            json!([{ "id": "reached-device", "status": "fail", "message": "" }]);
    });
    let answer = "is within 5%, but the check reached-device failed in some runs.";
    study.sandbox.run("compare before after").exits(0).prints(&[answer]);
    let document = study.sandbox.run("compare before after --json").json();
    assert_eq!(document["failed_checks"], json!(["reached-device"]));
    assert_matches_schema(&document);
}

#[test]
fn corruption_leads_and_exits_1() {
    let mut study = Study::new();
    study.save("before", json!({}), 2.0, |_| {});
    study.save("after", json!({}), 2.0, |result| {
        result["status"] = "failed".into();
        let run = &mut result["runs"][2];
        run["status"] = "failed".into();
        run["error"] = "1 block is damaged".into();
        run["integrity"] = json!({ "blocks_checked": 9, "damaged_blocks": 1 });
    });
    let finished = study.sandbox.run("compare before after --out r.xml").exits(1);
    assert!(finished.stdout.starts_with("Corrupt data was found on the after side"));
    assert_contains(&study.sandbox.read("r.xml"), &["errors=\"1\""]);
}

#[test]
fn a_row_whose_runs_were_interrupted_is_not_called_failed() {
    let mut study = Study::new();
    study.save("runs", json!({ "depth": "1" }), 2.0, |_| {});
    study.save("runs", json!({ "depth": "2" }), 2.0, |result| {
        for run in result["runs"].as_array_mut().unwrap() {
            run["status"] = "interrupted".into();
        }
    });
    study.sandbox.run("report runs --by depth").exits(0).prints(&["baseline 2 0 interrupted"]);
}

#[test]
fn earlier_results_in_the_folder_widen_the_interval() {
    let mut study = Study::new();
    for (label, mean_ms) in
        [("mon", 2.3), ("tue", 1.9), ("wed", 2.4), ("before", 2.0), ("after", 2.3)]
    {
        study.save(label, json!({}), mean_ms, |_| {});
    }
    study.sandbox.run("compare before after").exits(0).prints(&["in 3 earlier results"]);
    study.sandbox.run("compare before after --ignore-earlier").exits(3);
}

/// A Perfmon log of one day in March, with a daily curve in the sessions and in the CPU.
fn perfmon_day(day: u32, busyness: f64, cost: f64, page_life_s: f64) -> String {
    let mut text = r#""(PDH-CSV 4.0) (UTC)(0)","\\h\Processor(_Total)\% Processor Time","\\h\Terminal Services\Active Sessions","\\h\SQLServer:Buffer Manager\Page life expectancy","\\h\PhysicalDisk(_Total)\Avg. Disk sec/Read""#.to_owned();
    for row in 0..288 {
        let noise = 1.0 + f64::from((row * 7 + day) % 5) / 200.0;
        let sessions = busyness * (10.0 + 200.0 * (-(f64::from(row) / 48.0 - 3.2).powi(2)).exp());
        text += &format!(
            "\n03/{day:02}/2026 {:02}:{:02}:00.000,{},{sessions:.0},{page_life_s},0.004",
            row / 12,
            row % 12 * 5,
            (5.0 + 0.25 * cost * sessions) * noise
        );
    }
    text
}

#[test]
fn logs_of_several_days_are_paired_by_time_or_by_load_and_shown_in_their_units() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("old")).unwrap();
    sandbox.write("old/mon.csv", perfmon_day(2, 1.0, 1.0, 3980.0));
    sandbox.write("old/tue.csv", perfmon_day(3, 1.0, 1.0, 3980.0));
    sandbox.write("old/notes.txt", "Patched on Wednesday.");
    sandbox.write("costly.csv", perfmon_day(5, 1.0, 1.2, 906.0));
    sandbox.write("busy.csv", perfmon_day(6, 1.3, 1.0, 3980.0));

    sandbox.run("compare old/mon.csv costly.csv --counter processor").exits(3).prints(&[
        "After is worse: the mean of % Processor Time rose by 1",
        "Processor(_Total)\\% Processor Time",
        "Capacity (CPU use) got worse",
        "paired by time of day",
    ]);
    for sides in [
        "old costly.csv",
        "old/mon.csv,old/tue.csv costly.csv",
        "--after costly.csv --before old/mon.csv old/tue.csv old/mon.csv",
    ] {
        sandbox.run(&format!("compare {sides}")).exits(3).prints(&[
            "576 samples before and 288 after",
            "Mean 3,980 s 906 s -77.2% -77.2% to -77.2% worse",
            "Mean 4 ms 4 ms",
        ]);
    }
    let per_session = "compare old busy.csv --per active␣sessions";
    sandbox.run(per_session).exits(0).prints(&[
        "are equivalent",
        "different loads",
        "notes.txt is not",
    ]);
    assert_matches_schema(&sandbox.run(&format!("{per_session} --json")).json());

    let sessions = "compare old busy.csv --counter sessions";
    sandbox.run(sessions).exits(0).prints(&["After is different", "changed"]);
    sandbox.run(&format!("{sessions} --strict")).exits(3);
    sandbox.run(&format!("{sessions} --lower-is-better=sessions")).exits(3);
    sandbox.run(&format!("{sessions} --higher-is-better")).exits(0).prints(&["After is better"]);
    sandbox.run(&format!("{sessions} --lower-is-better=users")).refuses(&["no compared counter"]);
    sandbox.run("compare old busy.csv --per e").refuses(&["matches", "whole name"]);
    sandbox.run("compare old busy.csv --by system").refuses(&["only to results"]);
    sandbox.run("compare old missing.csv").refuses(&["missing.csv is not"]);
}

/// A table with a row for each minute of an hour. Every row has the same cells.
fn steady_log(header: &str, cells: &str) -> String {
    let rows = (0..60).map(|minute| format!("\n2026-03-02 10:{minute:02}:00,{cells}"));
    format!("time,{header}{}", String::from_iter(rows))
}

#[test]
fn equal_numbers_in_different_units_are_never_equivalent() {
    let sandbox = Sandbox::new();
    let verdict = |[before, after]: [(&str, &str); 2]| {
        for (file, (name, cell)) in [("before.csv", before), ("after.csv", after)] {
            sandbox.write(file, steady_log(&format!("cpu,{name}"), &format!("40,{cell}")));
        }
        sandbox.run("compare before.csv after.csv --json").json()["verdict"].clone()
    };
    let in_cells = ("latency", "4 ms");
    assert_eq!(verdict([in_cells, ("latency", "4000 us")]), "equivalent");
    assert_eq!(verdict([in_cells, ("latency", "4 s")]), "worse");
    assert_eq!(verdict([in_cells, ("latency", "4")]), "undecided");
    assert_eq!(verdict([in_cells, ("latency", "4%")]), "undecided");
    assert_eq!(verdict([("latency (ms)", "4"), ("latency (s)", "4")]), "undecided");
    assert_eq!(verdict([("latency_ms", "4"), ("latency_ms", "4 s")]), "worse");
}

#[test]
fn a_damaged_log_in_a_folder_is_never_equivalent() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("after")).unwrap();
    sandbox.write("before.csv", steady_log("cpu", "40"));
    sandbox.write("after/mon.csv", steady_log("cpu", "40"));
    sandbox.write("after/tue.csv", "\0\0\0\0");
    sandbox.run("compare before.csv after --strict").exits(3).prints(&["Undecided", "tue.csv"]);
}

#[test]
fn the_counters_of_many_cores_do_not_crowd_out_a_disk() {
    let sandbox = Sandbox::new();
    let cores = (0..30).map(|core| format!(r"\\h\Processor({core})\% Processor Time,"));
    let header = String::from_iter(cores) + r"\\h\LogicalDisk(C:)\Avg. Disk sec/Read";
    for (file, latency_s) in [("before.csv", "0.004"), ("after.csv", "0.02")] {
        sandbox.write(file, steady_log(&header, &("40,".repeat(30) + latency_s)));
    }
    sandbox.run("compare before.csv after.csv").exits(3).prints(&["worse: 4 ms to 20 ms"]);
}
