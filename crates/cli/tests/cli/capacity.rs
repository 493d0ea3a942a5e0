//! `capacity` and `cost` in the user's terms, objectives relative to a baseline, and named steps.

use serde_json::Value;

use crate::support::Sandbox;

#[test]
fn candidates_are_ranked_and_cost_prices_the_stated_load() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("u")).unwrap();
    sandbox.run("capacity t --each --slo p99<1s").refuses(&["fewer than two"]);
    sandbox.run("capacity t ./t --each --slo p99<1s").refuses(&["named twice"]);

    // Nothing meets this objective, so each search ends after a few short runs.
    let search = "capacity t u --each --size 8MiB --rate 800 --duration 100ms --slo max<1ns --json";
    let result = sandbox.run(search).exits(3).result();
    let candidates = result["capacity"]["candidates"].as_array().unwrap();
    assert_eq!(Vec::from_iter(candidates.iter().map(|each| &each["path"])), ["t", "u"]);
    for candidate in candidates {
        assert_eq!(candidate["capacity"]["load_factor"], 0.0);
        assert_eq!(candidate["capacity"]["verdict"], "no");
    }
    sandbox
        .run("report latest")
        .prints(&["No: the best candidate, t, does not carry your load of 800 IOPS", "2. u"]);
    let quote = sandbox.run("cost latest --size 1TiB --headroom 0 --slo p99<20ms --json");
    assert_eq!(quote.exits(0).json()["need"]["iops"], 800.0);
}

#[test]
fn the_answer_says_that_a_candidate_has_no_room_for_the_captured_folder() {
    let sandbox = Sandbox::new();
    let search_with = |size: &str| {
        sandbox
            .write("db.toml", format!("size = '1MiB'\nrate = 800\ncaptured = 'trace,data:{size}'"));
        let search = "capacity t -w db.toml --duration 100ms --slo max<1ns --json";
        sandbox.run(search).exits(3).result()["capacity"]["lack_of_space"].clone()
    };
    assert!(search_with("2MiB").is_null());
    assert_eq!(search_with("900TiB")["data_bytes"], 900_u64 << 40);
    sandbox.run("report latest").prints(&["free for 900 TiB of data", "choose larger storage"]);
}

#[test]
fn a_capture_that_lacks_a_volume_gives_no_yes() {
    let sandbox = Sandbox::new();
    sandbox.write("db.toml", "rate = 50\ncaptured = 'trace,partial'");
    let quote = sandbox.run("cost -w db.toml --size 500GiB --slo p99<50ms --json").exits(0).json();
    assert_eq!(quote["options"][0]["meets_objectives"], "undecided", "{quote}");
    assert!(quote["caveats"].to_string().contains("another volume"), "{quote}");
}

#[test]
fn cost_offers_a_database_no_hard_disk_or_wide_stripe_and_names_a_doubtful_capture() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "db.toml",
        "block-size = '16KiB'\nread = 20\nprofile = '900ms: 500, 100ms: 40000'\n\
         captured = 'trace,too-short,saturated'",
    );
    let command = "cost -w db.toml --size 500GiB --slo p99<50ms";
    sandbox.run(command).exits(0).prints(&["too short", "saturated", "assumed to be"]);
    let quote = sandbox.run(&format!("{command} --json")).exits(0).json();
    for offer in quote["options"].as_array().unwrap() {
        assert!(offer["count"].as_u64().unwrap() <= 4, "{offer}");
        assert!(offer["p99_wait_s"].as_f64().unwrap() < 0.05, "{offer}");
    }
    assert!(quote["unmet"].to_string().contains("st1: a hard disk"), "{quote}");
    sandbox.run("cost --size 1TiB --iops 10 --slo iops>5").refuses(&["--iops"]);
    sandbox.run("cost -w db.toml --size 1TiB --slo log.p99<5ms").refuses(&["no stream"]);
}

#[cfg(unix)]
#[test]
fn steps_are_timed_apart_and_judged_against_their_own_baseline() {
    let sandbox = Sandbox::new();
    // `open` takes as many seconds as the number of its user, so it is 1 s at the lightest load.
    let script = format!(
        "echo \"open ${{IOGAUGE_USER}}s\" >> \"$IOGAUGE_STEPS\"\n\
         '{}' step write -- sleep 0.02\n",
        env!("CARGO_BIN_EXE_iogauge")
    );
    sandbox.write("desk.sh", script);
    let run_with = |users: u32, exit_code: i32| -> Value {
        let command = format!(
            "run --users {users} --duration 400ms --slo open.max<baseline+1.5s --slo write.p50<9s \
             --json -- sh desk.sh"
        );
        sandbox.run(&command).exits(exit_code).result()["runs"][0].clone()
    };
    let run = run_with(2, 0);
    assert_eq!(run["objectives"][0]["limit_ns"], 2.5e9);
    assert!(run["objectives"][1]["value"].as_f64().unwrap() >= 20e6, "{run}");
    assert_eq!(run["other"]["step:open"]["ops"], run["total"]["ops"]);
    assert_eq!(run_with(3, 3)["objectives"][0]["met"], false);

    sandbox.run("run --logon-window 1m --duration 10s -- true").refuses(&["logon window"]);
    sandbox.run("capacity --logon-window 1m --budget 1m --slo p90<1s -- true").refuses(&["budget"]);
    sandbox.run("run --slo a.b.p90<1s -- true").refuses(&["name of a step"]);
}
