//! The Windows program, under Wine. One that fails to load there exits 0, so each test reads its output.

use iogauge_rigs::PostgresServer;

use crate::portable;
use crate::support::*;

fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::with_command_prefix(["wine"]);
    sandbox.binary = std::env::var_os("IOGAUGE_WINDOWS_PROGRAM")
        .expect("set IOGAUGE_WINDOWS_PROGRAM, as .ci/run does")
        .into();
    sandbox
}

#[test]
#[ignore = "needs Wine and the Windows build"]
fn a_watch_probes_alerts_and_writes_its_metrics() {
    let sandbox = sandbox();
    let line = "watch t --size 1MiB --duration 2 --slo max<1ns --metrics 0 --metrics-file m.prom \
        --on-alert echo␣%IOGAUGE_EVENT%>>seen";
    sandbox.run(line).exits(3).prints(&["Z objective-missed", "missed max<1ns"]);
    assert_contains(&sandbox.read("seen"), &["objective-missed"]);
    assert_contains(&sandbox.read("m.prom"), &["iogauge_stalls_total", "op=\"write\""]);
    assert!(sandbox.list("t").is_empty());
}

#[test]
#[ignore = "needs Wine and the Windows build"]
fn blocks_are_measured_verified_swept_and_reported() {
    let sandbox = sandbox();
    let quick = sandbox
        .run("quick t --budget 4s --size 16MiB --json --out q.html --out q.xlsx")
        .exits(0)
        .result();
    assert_contains(quick["environment"]["os"].as_str().unwrap(), &["Windows"]);
    assert!(quick["environment"]["targets"][0]["file_system"]["cluster_bytes"].as_u64() > Some(0));
    for run in quick["runs"].as_array().unwrap() {
        let is_alone = run["test"]["streams"][0]["depth"] == 1;
        assert_eq!(run["engine"], if is_alone { "blocking" } else { "iocp" });
        assert!(run["total"]["ops"].as_u64().unwrap() > 0);
    }
    assert_eq!(quick["runs"][8]["flush_call"], "FlushFileBuffers");
    assert!(sandbox.read("q.html").contains("Common uses"));
    assert!(sandbox.list("t").is_empty());
    sandbox
        .run("report latest --verbose")
        .exits(0)
        .prints(&["Random reads, 4 KiB, 32 at once", "iocp"]);

    for engine in ["iocp", "threads"] {
        let run = sandbox.measure(&format!(
            "run t {SHORT_RUN} --read 50 --workers 2 --verify --write-through --engine {engine}"
        ));
        assert_check(&run, "integrity", "pass", &[]);
    }
    assert_near(
        &sandbox.measure("run t --size 8MiB --rate 500 --warmup 0 --duration 2")["total"]["iops"],
        500.0,
        0.1,
    );
    sandbox.run("convert real-life --size 8MiB --depth 2 --out w.icf").exits(0);
    assert_eq!(
        sandbox.measure(&format!("run t -w w.icf {SHORT_RUN}"))["test"]["streams"][0]["mix"][0]["bytes"],
        8192
    );
    sandbox.write(
        "s.toml",
        "[sweep]\nsetup = 'echo %IOGAUGE_KIND%>> seen'\n[sweep.custom]\nkind = ['a', 'b']",
    );
    sandbox
        .run(&format!("sweep t -w s.toml {SHORT_RUN} --repeat 2 --allow-commands"))
        .exits(0)
        .prints(&["baseline"]);
    assert_eq!(sandbox.read("seen").lines().count(), 2);
}

#[test]
#[ignore = "needs Wine and the Windows build"]
fn paths_are_literal_and_what_windows_cannot_do_is_refused() {
    let sandbox = sandbox();
    let long = format!("t/{0}/{0}/{0}", "a long name ".repeat(9) + "x");
    std::fs::create_dir_all(sandbox.path(&long)).unwrap();
    assert!(
        sandbox.measure(&format!("run {} {SHORT_RUN}", long.replace(' ', "␣")))["total"]["ops"]
            .as_u64()
            > Some(0)
    );
    sandbox.run("run C: --size 8MiB --dry-run").exits(0).prints(&[r"C:\ (directory"]);
    sandbox.write("mine", vec![7; 1 << 20]);
    sandbox.run("run mine --read 0").refuses(&["--overwrite"]);
    sandbox.run(r"run \\.\PhysicalDrive77").refuses(&["PhysicalDrive77"]);
    sandbox.run("run t --engine io_uring").refuses(&["does not have it"]);
    sandbox.run("capture --pid 4").refuses(&["Process Monitor"]);
    sandbox.run("sweep t --vary fs=ext4,xfs").refuses(&["NTFS or ReFS"]);
    sandbox.run("run #77").refuses(&["#77", "does not exist"]);
    sandbox.write("my file", vec![7; 1 << 20]);
    sandbox.run("run my␣file --read 0").refuses(&[r#"--overwrite "Z:\"#, r#"\my file" if"#]);
    sandbox.write("t/log.blg", [0, 0, 1, 0]);
    sandbox.run(r"capture --from t\log.blg").refuses(&["PDH", r"relog t\log.blg"]);
    sandbox.run("capture --device t").refuses(&["--print-collector"]);
    sandbox.run(r#"run t --label D:"␣--slo␣iops>9"#).refuses(&["backslash before the closing"]);
    sandbox.run("capture --print-collector").exits(0).prints(&["logman create counter"]);
}

#[test]
#[ignore = "needs Wine and the Windows build"]
fn the_scenarios_of_every_system_work() {
    let sandbox = sandbox();
    portable::kept_data_is_verified_later(&sandbox);
    portable::trees_appends_and_paced_streams_run(&sandbox);
    let result = portable::piped_json_is_ascii(&sandbox);
    assert_eq!(result["environment"]["targets"][0]["windows"]["compressed"], false);
    find_check(&result["runs"][0], "windows-settings");
}

/// Wine finishes each operation on a file within its call, as Windows does for cached data.
#[test]
#[ignore = "needs Wine and the Windows build"]
fn a_queue_that_windows_empties_within_each_call_is_not_called_held() {
    let sandbox = sandbox();
    let cached_reads = format!("run t {SHORT_RUN} --buffered --depth 8");
    assert_eq!(sandbox.measure(&cached_reads)["engine"], "threads");
    let run = sandbox.measure(&format!("{cached_reads} --engine iocp"));
    assert_check(&run, "depth-held", "fail", &["within the call"]);
}

/// The stand-in for ssh gives its last argument to cmd, as the sshd of Windows does.
#[test]
#[ignore = "needs Wine and the Windows build"]
fn an_agent_is_started_through_cmd() {
    let program = sandbox().binary;
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("R&D tools")).unwrap();
    std::os::unix::fs::symlink(program, sandbox.path("R&D tools/iogauge.exe")).unwrap();
    sandbox.write("ssh", "for script; do :; done\nprintf '@%s\\r\\n' \"$script\" > login.cmd\nexec wine cmd /c login.cmd");
    let on_windows = format!("run t {SHORT_RUN} --hosts db1 --ssh sh␣ssh");
    let run = sandbox.measure(&format!(r"{on_windows} --agent R&D␣tools\iogauge.exe"));
    assert!(number_at(&run, "/hosts/0/total/ops") > 0.0);
    find_check(&run, "windows-settings");
    // A program for Linux is not copied to Windows.
    sandbox.run(&on_windows).refuses(&["db1 has no iogauge that runs"]);
}

#[test]
#[ignore = "needs root, Wine, the Windows build and PostgreSQL"]
fn xray_a_command_and_orders_run() {
    let sandbox = sandbox();
    let dir = tempfile::tempdir_in("/tmp").unwrap();
    sandbox
        .run("xray t --budget 20s --size 16MiB --write-limit 200MiB")
        .exits(0)
        .prints(&["Not found, or not ruled out", "Burst credits"]);
    assert!(
        sandbox.measure("run --duration 2 --command exit␣0")["total"]["ops"].as_u64() > Some(0)
    );
    sandbox.run("run --duration 2 --command exit␣3").exits(1).prints(&["exit code: 3"]);
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let server = PostgresServer::start(
        dir.path().to_str().unwrap(),
        &format!("listen_addresses = '127.0.0.1'\nport = {port}"),
    )
    .unwrap();
    server.run(&format!("psql -p {port} -c \"ALTER ROLE postgres PASSWORD 'test'\"")).unwrap();
    let run = sandbox.measure(&format!("run -w orders --warehouses 1 --users 2 --warmup 0 --duration 2 --url postgres://postgres:test@127.0.0.1:{port}"));
    assert_check(&run, "consistency", "pass", &[]);
    assert!(run["db"]["nopm"].as_f64() > Some(0.0));
}

#[test]
#[ignore = "needs Wine and the Windows build"]
fn a_coordinator_on_windows_keeps_the_backslashes_of_its_ssh_command() {
    let sandbox = sandbox();
    std::fs::create_dir(sandbox.path("my tools")).unwrap();
    std::os::unix::fs::symlink(&sandbox.binary, sandbox.path("iogauge.exe")).unwrap();
    sandbox.write("my tools/ssh.cmd", "@iogauge.exe agent\r\n");
    let run =
        sandbox.measure(&format!(r#"run t {SHORT_RUN} --hosts db1 --ssh "my␣tools\ssh.cmd""#));
    assert!(number_at(&run, "/hosts/0/total/ops") > 0.0);
}
