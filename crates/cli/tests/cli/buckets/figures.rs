//! iogauge's figures, against the mock's known latency and its own counts.

use std::time::Duration;

use iogauge_rigs::object_store::{MockCounts, Operation};

use super::*;

#[test]
fn a_good_run_has_the_known_latency_and_first_byte_and_no_warning() {
    let _alone = wait_until_alone();
    let lab = mock_with_latency(30);
    lab.store.change_settings(|settings| settings.body_delay = Duration::from_millis(60));
    let flags = "--tree read:70,write:20,stat:10 --file-size 64KiB --size 4MiB --rate 50 --verify";
    let run = lab.run_load(&format!("{flags} --warmup 300ms --duration 1 --slo p50<1s"), 0);
    for (pointer, truth_ms) in [
        ("/read/first_byte_ns/p50", 30.0),
        ("/read/latency_ns/p50", 90.0),
        ("/write/latency_ns/p50", 30.0),
    ] {
        let measured_ms = number_at(&run, pointer) / 1e6;
        assert!(
            (0.99 * truth_ms..truth_ms + 25.0).contains(&measured_ms),
            "{pointer} {measured_ms}"
        );
    }
    assert_store_did_well(&run);
    assert_check(&run, "integrity", "pass", &["none was wrong or stale"]);
    assert_check(&run, "connections", "pass", &["16 connections"]);
    assert_check(&run, "reached-device", "unknown", &["cache"]);
    for check in run["checks"].as_array().unwrap() {
        let is_calm = check["status"] == "pass" || check["status"] == "unknown";
        assert!(is_calm || check["id"] == "generator-headroom", "{check}");
    }

    let files = "--out r.html --out r.md --out r.xlsx --out r.streams.csv --out r.intervals.csv";
    let page = lab.run(&format!("report {files}")).exits(0);
    page.prints(&["First byte, mean", "Whole read, mean", "0 throttled", "MockS3 at http://"]);
    assert_contains(&lab.read("r.html"), &["First byte, mean"]);
    assert_contains(&lab.read("r.md"), &["First byte, mean"]);
    assert_contains(&lab.read("r.streams.csv"), &["first_byte_p99_ns"]);
    assert_contains(&lab.read("r.intervals.csv"), &["first_byte_mean_ns", "throttled_requests"]);

    let redacted = lab.run("report --redact --json").exits(0);
    assert_eq!(redacted.result()["runs"][0]["engine"], "s3");
    for private in ["payroll", "127.0.0.1"] {
        assert!(!redacted.stdout.contains(private), "{private}");
    }
}

#[test]
fn the_counts_are_those_of_the_server_and_connections_are_kept_alive() {
    let lab = mock();
    let mix = "--tree read:40,stat:20,write:10,list:10,create:10,delete:10";
    let run = lab.run_load(&format!("{mix} {FEW_OBJECTS} --operations 1000"), 0);
    let server = lab.store.counts();
    let object_reads: u64 = object_read_counts(&server).iter().sum();
    assert_eq!(count_at(&run, "/read/ops"), object_reads);
    assert_eq!(count_at(&run, "/read/bytes"), 4096 * object_reads);
    assert_eq!(count_at(&run, "/other/stat/ops"), server.of(Operation::HeadObject));
    assert_eq!(count_at(&run, "/requests/attempts"), 1000);
    assert!(server.connections < 60, "{}", server.connections);
    assert_store_did_well(&run);
    assert_check(&run, "connections", "unknown", &["--vary depth"]);
}

/// How often each of the test's objects was read, starting with the most popular.
fn object_read_counts(server: &MockCounts) -> Vec<u64> {
    let objects = server.reads_by_key.iter().filter(|(key, _)| key.contains("/tree"));
    let mut counts: Vec<u64> = objects.map(|(_, count)| *count).collect();
    counts.sort_by(|a, b| b.cmp(a));
    counts
}

#[test]
fn a_dry_run_changes_nothing_and_gives_the_requests_and_bytes_of_the_real_run() {
    for load in [
        "--tree read:100 --file-size 64KiB --files 150 --operations 300",
        "--tree write:100 --file-size 6MiB --part-size 5MiB --files 4 --depth 2 --operations 4",
    ] {
        let lab = mock();
        let line = format!("run {TARGET} {load} --warmup 0");
        lab.run(&format!("{line} --dry-run")).exits(0).prints(&["Requests", "PUT", "sent"]);
        let plan = lab.run(&format!("{line} --dry-run --json")).exits(0).json();
        let dry_counts = lab.store.take_counts();
        assert_eq!(dry_counts.of(Operation::PutObject) + dry_counts.of(Operation::DeleteObject), 0);

        lab.run(&line).exits(0);
        let server = lab.store.counts();
        let planned = |name: &str| -> u64 {
            let phases = ["preparation", "load", "clean_up"].iter();
            phases
                .map(|phase| count_at(&plan, &format!("/targets/0/requests/{phase}/{name}")))
                .sum()
        };
        let planned_requests: u64 =
            ["get", "head", "put", "post", "list", "delete"].map(planned).iter().sum();
        assert!(planned_requests.abs_diff(server.all_requests()) <= 4, "{plan}\n{server:?}");
        assert_eq!(
            planned("put"),
            server.of(Operation::PutObject) + server.of(Operation::UploadPart)
        );
        // The plan leaves out the few bytes of iogauge's own manifest.
        assert!(planned("upload_bytes").abs_diff(server.uploaded_bytes) < 1000);
        assert!(planned("download_bytes").abs_diff(server.downloaded_bytes) < 1000);
    }
}

#[test]
fn ranges_and_parts_have_the_sizes_that_were_asked_for() {
    let lab = mock();
    let objects = "--file-size 6MiB --files 4 --depth 1 --range-size 64KiB --part-size 5MiB";
    let flags = format!("--tree read:80,write:20 {objects} --operations 15 --warmup 0 --verify");
    let run = lab.run_load(&flags, 0);
    let server = lab.store.counts();
    assert_eq!(count_at(&run, "/read/ops"), server.ranged_reads);
    assert_eq!(count_at(&run, "/read/bytes"), server.ranged_reads << 16);
    assert_eq!(server.largest_upload_bytes, 5 << 20);
    assert_eq!(server.of(Operation::UploadPart), 2 * server.of(Operation::CompleteMultipartUpload));
    assert_check(&run, "integrity", "pass", &[]);
}

#[test]
fn a_checksum_is_sent_only_when_asked_for() {
    let lab = mock();
    let checksum_headers = |flag: &str| {
        lab.run_load(&format!("--tree write:100 {FEW_OBJECTS} --operations 8{flag}"), 0);
        let names = lab.store.take_counts().upload_headers.into_iter();
        Vec::from_iter(names.filter(|name| name.contains("checksum") || name.contains("md5")))
    };
    assert_eq!(checksum_headers(""), [""; 0]);
    assert!(checksum_headers(" --checksum crc32").contains(&"x-amz-checksum-crc32".to_owned()));
    assert_eq!(checksum_headers(" --checksum md5"), ["content-md5"]);
}

#[test]
fn skew_decides_which_objects_are_read() {
    let lab = mock();
    let flags = "--tree read:100 --file-size 1KiB --files 100 --depth 1 --skew 90/10";
    lab.run_load(&format!("{flags} --warmup 0 --operations 1000"), 0);
    let hot_reads: u64 = object_read_counts(&lab.store.counts())[..10].iter().sum();
    assert!((850..=950).contains(&hot_reads), "{hot_reads}");
}

#[test]
fn objects_compress_as_much_as_was_asked_for() {
    for ratio in [1.0, 3.0] {
        let lab = mock();
        let flags = "--tree read:100 --file-size 256KiB --files 4 --depth 1 --rate 10 --warmup 0";
        let running =
            lab.start(&format!("run {TARGET} {flags} --duration 1m --compress {ratio}"), 0);
        let object = || {
            let leftover = lab.leftovers().into_iter().find(|it| it.key().contains("/tree"))?;
            lab.store.content(leftover.key())
        };
        wait_until(|| object().is_some());
        let content = object().unwrap();
        let packed_bytes = zstd::encode_all(&content[..], 3).unwrap().len();
        assert_near(&(content.len() as f64 / packed_bytes as f64).into(), ratio, 0.1);
        running.finish_with_signal("INT").exits(130);
        lab.assert_nothing_is_left();
    }
}

#[test]
fn several_endpoints_share_the_requests() {
    let mut lab = mock();
    let endpoints = [lab.store.add_endpoint().unwrap(), lab.store.add_endpoint().unwrap()];
    let flags = format!("--endpoint {} --endpoint {}", endpoints[0], endpoints[1]);
    lab.run_load(&format!("--tree read:100 {FEW_OBJECTS} --operations 400 {flags}"), 0);
    let by_port = lab.store.counts().requests_by_port;
    assert_eq!(by_port.len(), 2, "the flags replace {}", lab.store.endpoint());
    assert!(by_port.values().all(|count| *count >= 150), "{by_port:?}");
}

#[test]
fn too_few_connections_and_connections_that_are_not_kept_alive_are_named() {
    let lab = mock_with_latency(20);
    let flags = "--tree read:100 --file-size 4KiB --files 4 --warmup 0 --duration 400ms";
    let run = lab.run_load(&format!("{flags} --depth 1 --rate 200"), 0);
    assert_check(&run, "connections", "warn", &["1 connection", "Raise the `depth`"]);

    lab.store.change_settings(|settings| settings.closes_connections = true);
    let run = lab.run_load(&format!("{flags} --depth 4"), 0);
    assert_check(&run, "connections", "warn", &["keep connections alive"]);
    assert_store_did_well(&run);
}

#[test]
#[ignore = "needs root and control groups"]
fn a_client_that_is_short_of_cpu_says_so() {
    let quota = iogauge_rigs::ControlGroup::limit_cpu(10).unwrap();
    let mut lab = mock();
    lab.sandbox.command_prefix = quota.command_prefix();
    let run = lab.run_load(&format!("--tree read:100 {FEW_OBJECTS} --duration 1"), 0);
    assert_check(&run, "generator-headroom", "warn", &["CPU"]);
}
