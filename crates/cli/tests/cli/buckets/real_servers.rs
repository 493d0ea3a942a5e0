//! Real MinIO and SeaweedFS. Starting one takes seconds, so each test tries several things.
#![cfg(target_os = "linux")]

use iogauge_rigs::object_store::{ACCESS_KEY, BUCKET, ObjectServer, ServerOptions, ServerProduct};

use super::*;

const EVERY_KIND: &str = "--tree read:40,stat:15,write:15,list:10,create:10,delete:10 \
    --file-size 4KiB:80,300KiB:20 --files 120 --depth 8 --warmup 0 --operations 400 --verify";
const LARGE_OBJECTS: &str = "--file-size 6MiB --part-size 5MiB --files 4 --depth 2 --warmup 0";
const SHORT_LOAD: &str =
    "--tree read:50,write:50 --file-size 4KiB --files 4 --depth 2 --warmup 0 --operations 20";

fn start(product: ServerProduct, options: ServerOptions) -> Lab<ObjectServer> {
    Lab::new(ObjectServer::start(product, options).unwrap())
}

fn try_every_kind_of_request(lab: &Lab<ObjectServer>) {
    let run = lab.run_load(EVERY_KIND, 0);
    assert_store_did_well(&run);
    assert_check(&run, "integrity", "pass", &[]);
    for kind in ["stat", "list", "create", "delete"] {
        assert!(count_at(&run, &format!("/other/{kind}/ops")) > 0, "{kind}");
    }
    let ranges = "--tree read:80,write:20 --range-size 1MiB --operations 20 --verify";
    assert_check(&lab.run_load(&format!("{ranges} {LARGE_OBJECTS}"), 0), "integrity", "pass", &[]);
}

/// Kills a run while it has an unfinished upload, and cleans up after it.
fn try_clean_after_a_kill(lab: &Lab<ObjectServer>) {
    let line = format!("run {TARGET} --tree write:100 {LARGE_OBJECTS} --duration 1m");
    let running = lab.start(&line, 1);
    let is_upload = |leftover: &Leftover| matches!(leftover, Leftover::UnfinishedUpload(_));
    wait_until(|| {
        running.send_signal("STOP");
        // A request that was already sent may still complete its upload.
        std::thread::sleep(std::time::Duration::from_millis(300));
        let has_upload = lab.leftovers().iter().any(is_upload);
        if !has_upload {
            running.send_signal("CONT");
        }
        has_upload
    });
    running.finish_with_signal("KILL");
    lab.run(&format!("clean {TARGET}")).exits(0);
    lab.assert_nothing_is_left();
}

fn try_wrong_keys_and_a_missing_bucket(lab: &Lab<ObjectServer>) {
    let line = format!("run {TARGET} {SHORT_LOAD}");
    for (variable, words) in [
        ("AWS_ACCESS_KEY_ID", "does not know the access key"),
        ("AWS_SECRET_ACCESS_KEY", "secret key"),
    ] {
        Finished::from(lab.command(&line).env(variable, "mistyped").output().unwrap())
            .refuses(&[words]);
    }
    lab.run(&line.replace("payroll-backups", "payrol")).refuses(&["there is no bucket `payrol`"]);
}

#[test]
#[ignore = "needs root and MinIO"]
fn minio_with_tls_versions_and_the_least_policy() {
    let mut lab = start(ServerProduct::Minio, ServerOptions { has_tls: true, is_versioned: true });
    let line = format!("run {TARGET} {SHORT_LOAD}");
    lab.run(&line).refuses(&["certificate", "--ca-bundle"]);
    let ca_file = lab.store.ca_file().display().to_string();
    lab.run(&format!("{line} --ca-bundle {ca_file}")).exits(0).prints(&["MinIO", "versioned"]);

    lab.set_variable("AWS_CA_BUNDLE", &ca_file);
    lab.run(&format!("{line} --endpoint https://localhost:9000")).refuses(&["certificate"]);
    lab.run(&format!("{line} --addressing virtual")).exits(0).prints(&["by virtual host"]);

    let manual = include_str!("../../../../../docs/object-storage.md");
    let policy = manual.split("```").find_map(|block| block.strip_prefix("json")).unwrap();
    let limited_keys = lab.store.keys_limited_to(&policy.replace("backups", BUCKET)).unwrap();
    lab.sandbox.environment.extend(limited_keys);
    lab.run(&line.replace("/lab", "/lab-archive")).refuses(&["may not"]);
    try_every_kind_of_request(&lab);
    try_clean_after_a_kill(&lab);
}

#[test]
#[ignore = "needs root, MinIO and faketime"]
fn minio_without_tls() {
    let mut lab = start(ServerProduct::Minio, ServerOptions::default());
    let line = format!("run {TARGET} {SHORT_LOAD}");
    try_wrong_keys_and_a_missing_bucket(&lab);
    lab.run(&format!("{line} --region eu-north-1")).refuses(&["--region us-east-1"]);
    // MinIO checks each checksum against the content.
    for checksum in ["crc32", "sha256", "md5"] {
        let flags = format!("--tree read:50,write:50 --checksum {checksum} --operations 4");
        lab.run_load(&format!("{flags} {LARGE_OBJECTS}"), 0);
        lab.run_load(&format!("{SHORT_LOAD} --checksum {checksum}"), 0);
    }
    let odd_prefix = format!("{TARGET}/März␣a+b&c=%20");
    lab.run(&format!("run {odd_prefix} {EVERY_KIND}")).exits(0);
    lab.run(&format!("quick {TARGET} --budget 4s")).exits(0).prints(&["This bucket reads large"]);
    lab.assert_nothing_is_left();

    // The server's namespace has no route, so a profile that is ignored can reach no provider.
    let keys = format!("aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}");
    lab.write("aws-config", format!("[default]\nendpoint_url = {}\n{keys}", lab.store.endpoint()));
    lab.unset_variables(&["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]);
    lab.run(&line).exits(0);

    lab.sandbox.command_prefix.extend(["faketime", "-f", "+2h"].map(String::from));
    lab.run(&line).refuses(&["clock", "ahead"]);
}

#[test]
#[ignore = "needs root and SeaweedFS"]
fn seaweedfs_without_and_with_versions() {
    let lab = start(ServerProduct::SeaweedFs, ServerOptions::default());
    try_wrong_keys_and_a_missing_bucket(&lab);
    try_every_kind_of_request(&lab);
    try_clean_after_a_kill(&lab);

    lab.store.enable_versioning().unwrap();
    let mix = "--tree read:30,write:30,create:20,delete:20";
    assert_store_did_well(
        &lab.run_load(&format!("{mix} {FEW_OBJECTS} --operations 60 --verify"), 0),
    );
}
