//! How findings become the checks of a result, and how a check is named in a conclusion.

use strum::IntoEnumIterator;

use crate::judge::finding::{Finding, combine};
use crate::judge::reason::{RateReason, ReachedDeviceReason, StreamName, Transfer};
use crate::judge::{CheckId, checks_reference};
use crate::schema::v1::result::{Check, Verdict};

fn missed_rate(stream: Option<&str>, verdict: Verdict, achieved_iops: f64) -> Finding {
    let reason = RateReason::Missed {
        stream: StreamName(stream.map(str::to_owned)),
        achieved_iops,
        requested_iops: 1000.0,
        achieved_pct: achieved_iops / 10.0,
        was_queue_full: true,
        is_bucket: false,
    };
    Finding::new(CheckId::RateHeld, verdict, reason)
}

#[test]
fn a_check_has_its_figures_and_a_plain_conclusion() {
    let check = missed_rate(None, Verdict::Fail, 630.0).into_check();
    assert_eq!(
        serde_json::json!(check.figures),
        serde_json::json!({ "achieved_iops": 630.0, "requested_iops": 1000.0, "achieved_pct": 63.0 })
    );
    assert_eq!(
        check.conclusion().unwrap(),
        "This volume cannot keep up: it did 63% of the requested IOPS."
    );
}

#[test]
fn a_figure_that_is_not_a_number_is_left_out_so_that_the_result_opens_again() {
    let check = missed_rate(None, Verdict::Fail, f64::NAN).into_check();
    assert_eq!(check.figure("achieved_iops"), None);
    let json = serde_json::to_string(&check).unwrap();
    assert_eq!(serde_json::from_str::<Check>(&json).unwrap(), check);
}

#[test]
fn a_check_words_only_its_worst_findings_and_has_the_figures_of_the_first() {
    let mut findings = vec![missed_rate(Some("mild"), Verdict::Warn, 970.0)];
    for (index, name) in ["a", "b", "c", "d", "e", "f"].into_iter().enumerate() {
        findings.push(missed_rate(Some(name), Verdict::Fail, 500.0 + index as f64));
    }
    let check = combine(findings).unwrap();
    assert_eq!(check.status, Verdict::Fail);
    assert_eq!(check.figure("achieved_iops"), Some(500.0));
    for (words, is_expected) in
        [("Stream mild", false), ("Stream d", true), ("Stream e", false), ("2 more findings", true)]
    {
        assert_eq!(check.message.contains(words), is_expected, "{words}: {}", check.message);
    }
}

#[test]
fn the_figures_of_reads_and_of_writes_stand_side_by_side() {
    let reached = |transfer| {
        let reason = ReachedDeviceReason::Reached { device: "sda".to_owned(), transfer };
        Finding::new(CheckId::ReachedDevice, Verdict::Pass, reason)
    };
    let check = combine(vec![
        reached(Transfer::Reads { read_bytes: 10, device_read_bytes: 11 }),
        reached(Transfer::Writes { written_bytes: 20, device_written_bytes: 21 }),
    ])
    .unwrap();
    assert_eq!(check.figure("device_read_bytes"), Some(11.0));
    assert_eq!(check.figure("device_written_bytes"), Some(21.0));
    assert_eq!(check.conclusion(), None);
}

#[test]
fn the_name_of_every_figure_ends_with_its_unit() {
    const UNITS: [&str; 17] = [
        "_errors",
        "_celsius",
        "_bytes",
        "_s",
        "_ns",
        "_pct",
        "_iops",
        "_ops",
        "_count",
        "_blocks",
        "_pages",
        "_rounds",
        "_requests",
        "_executions",
        "_transactions",
        "_orders",
        "_messages",
    ];
    // Each numeric field of a reason is a figure. `count` is renamed in the JSON.
    const EXCEPTIONS: [&str; 1] = ["count"];
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/judge/reason");
    let mut figure_count = 0;
    for entry in std::fs::read_dir(folder).unwrap() {
        let source = std::fs::read_to_string(entry.unwrap().path()).unwrap();
        let words: Vec<&str> = source.split_whitespace().collect();
        for pair in words.windows(2) {
            let Some(name) = pair[0].strip_suffix(':') else { continue };
            let field_type = pair[1].trim_start_matches("Option<");
            if ["u32", "u64", "f64"].iter().any(|number| field_type.starts_with(number)) {
                figure_count += 1;
                let has_unit = UNITS.iter().any(|unit| name.ends_with(unit));
                assert!(has_unit || EXCEPTIONS.contains(&name), "`{name}` has no unit");
            }
        }
    }
    assert!(figure_count > 50, "only {figure_count} figures were found");
}

#[test]
fn a_check_of_an_older_or_a_newer_build_opens_and_has_a_conclusion() {
    let conclusion = |id: &str, status: &str| {
        let json = serde_json::json!({ "id": id, "status": status, "message": "Some words." });
        let check: Check = serde_json::from_value(json.clone()).unwrap();
        assert_eq!(serde_json::json!(check), json);
        check.conclusion().unwrap()
    };
    assert_eq!(conclusion("rate-held", "fail"), "The run did not reach the requested IOPS.");
    assert_eq!(conclusion("steady", "unknown"), "It is not known whether this speed is steady.");
    assert_eq!(
        conclusion("from-the-future", "warn"),
        "The check `from-the-future` gave a warning."
    );
}

#[test]
fn the_reference_has_a_row_for_every_check() {
    let page = checks_reference();
    for id in CheckId::iter() {
        assert_eq!(page.matches(&format!("\n| `{}`<br>", id.name())).count(), 1, "{id:?}");
    }
}
