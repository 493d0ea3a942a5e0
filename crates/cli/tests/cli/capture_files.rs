//! Captures, replays and comparisons from logs and traces. The fixtures are made up.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, assert_near};

fn captured(text: impl AsRef<[u8]>, flags: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("log", text);
    sandbox.run(format!("capture --from log --json {flags}").trim()).exits(0).json()
}

/// Reads a second, writes a second, bytes per read, bytes per write, and the percentage that is
/// random.
fn key_figures(capture: &Value) -> Value {
    let rounded =
        |name: &&str| capture["observed"][*name].as_f64().map(|value| value.round() as u64);
    json!(Vec::from_iter(
        ["read_iops", "write_iops", "bytes_per_read", "bytes_per_write", "random_pct"]
            .iter()
            .map(rounded)
    ))
}

const PERFMON: &str = r#""(PDH-CSV 4.0) (UTC)(0)","\\db\PhysicalDisk(_Total)\Disk Reads/sec","\\db\PhysicalDisk(1 E:)\Disk Reads/sec","\\db\PhysicalDisk(1 E:)\Disk Writes/sec","\\db\PhysicalDisk(1 E:)\Avg. Disk Bytes/Read","\\db\PhysicalDisk(0 C:)\Disk Reads/sec","\\db\Memory\Page Reads/sec"
"01/02/2026 09:00:00.000"," "," "," "," "," "," "
"01/02/2026 09:00:10.000","101","100","50","4096","1","9999"
"01/02/2026 09:00:20.000","301","300","50","8192","1","9999"
"#;

#[test]
fn perfmon_gives_the_busiest_disk_weighted_by_operations_and_says_what_it_assumed() {
    let capture = captured(PERFMON, "");
    assert_eq!(key_figures(&capture), json!([200, 50, 7168, null, null]));
    assert_contains(
        capture["text"].as_str().unwrap(),
        &["random = 90", "random assumed", "rate = 250"],
    );
    assert_contains(&capture["notes"].to_string(), &["1 E: is the busiest", "typeperf"]);
    assert_eq!(captured(PERFMON, "--peak")["tests"][0]["streams"][0]["rate_iops"], 350.0);
    assert_eq!(key_figures(&captured(PERFMON, "--end 09:00:15"))[0], 100);
    assert_eq!(key_figures(&captured(PERFMON, "--device C:"))[0], 1);
    let german = b"(PDH-CSV 4.0);\\\\db\\Physikalischer Datentr\xe4ger(0)\\Lesevorg\xe4nge/s;\\\\db\\Physikalischer Datentr\xe4ger(0)\\Bytes gelesen/s\r\n02.01.2026 09:00:10;2,5;10240,0\r\n";
    assert_eq!(captured(german, "")["observed"]["bytes_per_read"], 4096.0);
}

#[test]
fn a_log_whose_interval_changes_keeps_the_length_of_its_peak() {
    let mut log = r"(PDH-CSV 4.0),\\db\PhysicalDisk(0)\Disk Reads/sec".to_owned();
    for second in 1..60 {
        log += &format!("\n01/02/2026 09:00:{second:02}.000,100");
    }
    for minute in 1..=10 {
        log += &format!("\n01/02/2026 09:{minute:02}:59.000,2000");
    }
    let capture = captured(log + "\n", "");
    assert_contains(capture["text"].as_str().unwrap(), &["59s: 100", "10m: 2000", "averages:60s"]);
    assert_eq!(capture["tests"][0]["streams"][0]["rate_iops"], 1830.0);
}

#[test]
fn sysstat_leaves_out_the_report_since_boot_and_the_volumes() {
    let report = |reads| {
        format!(
            "Device r/s w/s rMB/s wkB/s\nsdq {reads},00 10,00 1,00 80,00\ndm-0 900,00 900,00 1,00 1,00\nsdq1 900,00 900,00 1,00 1,00\n\n"
        )
    };
    assert_eq!(
        key_figures(&captured(format!("Linux 6.1 (db)\n\n{}{}", report(7), report(64)), "")),
        json!([64, 10, 16384, 8192, null])
    );
    let unclosed = r#"{"sysstat": {"hosts": [{"statistics": [{"disk": [{"disk_device": "sdq", "r/s": 1, "w/s": 1}]}, {"disk": [{"disk_device": "sdq", "r/s": 8, "w/s": 2}]}, {"di"#;
    assert_eq!(key_figures(&captured(unclosed, "")), json!([8, 2, null, null, null]));
    let sar = captured(
        "Linux 6.1 (db) 01/02/26 _x86_64_\n11:59:58 PM DEV tps rd_sec/s wr_sec/s\n11:59:59 PM dev8-0 10.00 40.00 120.00\n12:00:01 AM dev8-0 10.00 40.00 120.00\nAverage: dev8-0 99.00 1.00 1.00\n",
        "",
    );
    assert_eq!(key_figures(&sar)[0].clone(), json!(null));
    assert_eq!(sar["observed"]["bytes_per_op"], json!(8192.0));
    assert_eq!(sar["observed"]["duration_s"], json!(2.0));
    assert_eq!(sar["values"]["read"]["basis"], "assumed");
}

#[test]
fn each_kind_of_useless_log_has_its_own_message() {
    let sandbox = Sandbox::new();
    for (text, words) in [
        (PERFMON.replace("PhysicalDisk", "Processor"), ["no disk counters", "typeperf"]),
        (
            PERFMON
                .replace("Disk Reads/sec", "Avg. Disk Queue Length")
                .replace("Disk Writes/sec", "% Idle Time"),
            ["none that counts", "typeperf"],
        ),
        ("Device r/s w/s\nsdq 0.00 0.00\n".into(), ["idle", "busy"]),
        ("time,op,offset,size\n17,R,0,512\n".into(), ["unit of this time", "line 2"]),
        ("hello\n".into(), ["does not recognise the format", "relog"]),
    ] {
        sandbox.write("log", text);
        sandbox.run("capture --from log").refuses(&words);
    }
}

#[test]
fn traces_give_their_operations_and_none_of_their_paths() {
    let blkparse = "8,0 0 1 0.0 7 Q R 0 + 8 [a]\n8,0 0 2 0.1 7 Q R 8 + 8 [a]\n8,0 0 3 0.2 7 D R 0 + 16 [a]\n8,0 0 4 0.5 7 Q FWS [a]\n8,0 0 5 1.0 7 Q WS 900 + 32 [a]\n8,0 0 6 1.1 7 Q W 9";
    assert_eq!(key_figures(&captured(blkparse, "")), json!([2, 1, 4096, 16384, 67]));
    assert_eq!(key_figures(&captured(blkparse.replace(" Q ", " I "), ""))[2], 8192);
    let procmon = "\"Time of Day\",\"Operation\",\"Path\",\"Result\",\"Detail\"\n\"11:59:59.5 PM\",\"ReadFile\",\"C:\\secret\",\"SUCCESS\",\"Offset: 0, Length: 65\u{a0}536, Priority: Normal\"\n\
        \"11:59:59.6 PM\",\"ReadFile\",\"C:\\secret\",\"END OF FILE\",\"Offset: 9, Length: 7\"\n\"12:00:00.5 AM\",\"WriteFile\",\"C:\\secret\",\"SUCCESS\",\"Offset: 65,536, Length: 1,024\"\n";
    let capture = captured(procmon, "");
    assert_eq!(key_figures(&capture), json!([1, 1, 65536, 1024, 50]));
    assert_eq!(capture["files"][0]["path"], "C:\\secret");
    assert!(!capture["text"].to_string().contains("secret"));
    let strace = "7 1700000000.0 openat(AT_FDCWD, \"db\", O_RDWR|O_DIRECT) = 3\n7 1700000000.0 pread64(3,  <unfinished ...>\n8 1700000000.2 read(5, \"net\", 9) = 3\n\
        7 1700000000.3 <... pread64 resumed>\"x) = 1, 2\"..., 8192, 0) = 8192 <0.3>\n7 1700000001.0 write(3, \"\"..., 512) = 512\n7 1700000001.1 write(3, \"\", 9) = -1 EIO (I/O error)\n";
    assert_eq!(key_figures(&captured(strace, "")), json!([1, 1, 8192, 512, 100]));
    assert_eq!(
        key_figures(&captured(
            "fio version 3 iolog\n0 a b open\n0 a b read 0 512\n500000 a b read 512 512\n",
            ""
        )),
        json!([4, 0, 512, null, 50])
    );
    assert_eq!(
        key_figures(&captured(
            "128000000000000000,h,0,Read,0,512,9\n128000000010000000,h,0,Write,4096,1024,9\n128000000010000000,h,1,Write,0,9,9\n",
            ""
        )),
        json!([1, 1, 512, 1024, 100])
    );
}

#[test]
fn a_trace_is_replayed_whole_at_any_speed() {
    let sandbox = Sandbox::new();
    let row = |index: u64| {
        format!(
            "{},{},{},{}\n",
            index * 200,
            ["R", "R", "W", "R", "F"][index as usize % 5],
            index << 30,
            if index == 7 { 1 << 20 } else { 4096 }
        )
    };
    sandbox.write(
        "trace",
        format!("time_us,op,offset,size\n{}", String::from_iter((0..5000).map(row))),
    );
    for (speed, least_s) in [("1", 0.99), ("4x", 0.24), ("max", 0.0)] {
        let run = sandbox.measure(&format!("run t -w trace --size 8MiB --speed {speed}"));
        assert_eq!(
            [
                &run["read"]["ops"],
                &run["write"]["ops"],
                &run["flush"]["ops"],
                &run["write"]["bytes"]
            ],
            [3000, 1000, 1000, 999 * 4096 + (1 << 20)]
        );
        assert!(run["duration_s"].as_f64().unwrap() >= least_s);
        assert!(run["test"]["streams"][0]["rate_iops"].is_null() == (speed == "max"));
    }
    sandbox.run("run t -w trace --read 50").refuses(&["`read`"]);
    sandbox.run("run t --speed 2").refuses(&["is for a trace"]);
}

#[test]
fn two_logs_are_compared_within_business_hours() {
    let sandbox = Sandbox::new();
    let log = |by_day: u32| {
        format!(
            "time,cpu\n{}",
            String::from_iter((0..288).map(|index| format!(
                "05/01/2026 {}:{:02},{}\n",
                index / 12,
                index % 12 * 5,
                index * 7 % 5 + if (108..204).contains(&index) { by_day } else { 5 }
            )))
        )
    };
    sandbox.write("old", log(48));
    sandbox.write("new", log(73));
    sandbox.run("compare old new --business-hours").refuses(&["two ways", "--date-order"]);
    let compared =
        sandbox.run("compare old new --business-hours --date-order dmy --json").exits(3).json();
    assert_near(&compared["comparisons"][0]["metrics"][0]["change_pct"], 50.0, 0.01);
    assert_eq!(
        compared["comparisons"][0]["timelines"][1]["hourly_peaks"].as_array().unwrap().len(),
        8
    );
    let trace = |seconds| {
        format!(
            "Operation,Result,Detail,Duration\n{}",
            format!("RegQueryValue,NAME NOT FOUND,,{seconds}\nReadFile,SUCCESS,,0.001\n").repeat(9)
        )
    };
    sandbox.write("old", trace(0.002));
    sandbox.write("new", trace(0.003));
    sandbox
        .run("compare old new")
        .exits(3)
        .prints(&["the mean of RegQueryValue rose by 50%", "equivalent"]);
}

#[test]
fn a_captured_log_keeps_its_caveats_in_a_run_and_in_an_export_and_can_run_flat_out() {
    let sandbox = Sandbox::new();
    sandbox.write("log", PERFMON);
    sandbox.run("capture --from log --random 25 --out w.toml --out w.fio").exits(0).prints(&[
        "25% random",
        "shorter bursts",
        "too short",
    ]);
    assert_contains(&sandbox.read("w.toml"), &[r#"read-profile = "10s: 100 300""#, "too-short"]);
    assert_contains(&sandbox.read("w.fio"), &["cannot express a `profile`", "too short"]);

    let flags = "-w w.toml --size 8MiB --warmup 0 --duration 200ms";
    let short_run = sandbox.run(&format!("run t {flags} --slo p99<9s"));
    short_run.exits(3).prints(&["too short to show", "too short for the peaks"]);
    let flat_out = sandbox.measure(&format!("run t {flags} --rate none"));
    assert!(flat_out["test"]["streams"][0]["rate_iops"].is_null());
}
