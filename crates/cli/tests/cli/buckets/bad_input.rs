//! Where the keys and the settings come from, and what is said when they are wrong.

use iogauge_rigs::object_store::{ACCESS_KEY, MockSettings, Operation};

use super::*;

const KEY_VARIABLES: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];

fn short_run(extra_flags: &str) -> String {
    format!("run {TARGET} --tree read:100 {FEW_OBJECTS} --operations 8{extra_flags}")
}

/// The command must be refused with these words, before it has stored anything.
#[track_caller]
fn assert_refused_before_any_load(lab: &Lab<MockS3>, line: &str, words: &[&str]) {
    let finished = lab.run(line).refuses(words);
    lab.assert_secret_is_nowhere(&finished);
    lab.assert_nothing_is_left();
    assert_eq!(lab.store.take_counts().of(Operation::GetObject), 0);
}

#[test]
fn wrong_keys_are_told_apart() {
    for (variable, words) in [
        ("AWS_ACCESS_KEY_ID", "does not know the access key"),
        ("AWS_SECRET_ACCESS_KEY", "secret key"),
        ("AWS_SESSION_TOKEN", "session token"),
    ] {
        let mut lab = mock();
        lab.set_variable(variable, "mistyped");
        assert_refused_before_any_load(&lab, &short_run(""), &[words]);
        assert_refused_before_any_load(&lab, &short_run(" --dry-run"), &[words]);
    }
}

#[test]
fn a_wrong_region_is_answered_with_the_right_one() {
    let lab = mock_with(MockSettings { region: "eu-north-1".to_owned(), ..Default::default() });
    assert_refused_before_any_load(&lab, &short_run(""), &["us-east-1", "--region eu-north-1"]);
    lab.run(&short_run(" --region eu-north-1")).exits(0);
}

#[test]
fn a_missing_bucket_is_named_and_is_not_created() {
    let lab = mock();
    let line = short_run("").replace("payroll-backups", "payrol");
    assert_refused_before_any_load(&lab, &line, &["there is no bucket `payrol`"]);
}

#[test]
fn a_skewed_clock_is_measured() {
    let lab = mock_with(MockSettings { clock_offset_s: 7200, ..Default::default() });
    assert_refused_before_any_load(&lab, &short_run(""), &["clock", "behind"]);
}

#[test]
fn keys_that_may_only_read_are_refused() {
    let lab = mock_with(MockSettings { is_read_only: true, ..Default::default() });
    let finished = lab.run(&short_run(""));
    assert_ne!(finished.code, Some(0));
    assert_contains(&finished.stderr, &["s3:DeleteObject"]);
    assert_eq!(lab.store.counts().of(Operation::GetObject), 0);
}

#[test]
fn a_load_that_a_bucket_cannot_carry_is_refused() {
    let lab = mock();
    for (arguments, word) in [
        (format!("run {TARGET} --block-size 4KiB --random 100"), "--tree"),
        (format!("run {TARGET} --tree read:50,rename:50"), "rename"),
        (format!("run {TARGET} --tree write:100 --part-size 1MiB"), "5 MiB"),
        (format!("xray {TARGET}"), "bucket"),
        ("run s3:// --tree read:100".to_owned(), "bucket"),
    ] {
        assert_refused_before_any_load(&lab, &arguments, &[word]);
    }
}

#[test]
fn a_profile_gives_the_keys_and_the_region() {
    let mut lab = mock_with(MockSettings { region: "eu-north-1".to_owned(), ..Default::default() });
    lab.write("aws-config", "[profile lab]\r\nregion = eu-north-1\r\n");
    let keys = format!("aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}");
    lab.write("aws-credentials", format!("[lab]\n{keys}\n"));
    lab.unset_variables(&KEY_VARIABLES);
    lab.unset_variables(&["AWS_REGION"]);

    lab.run(&short_run(" --aws-profile lab")).exits(0).prints(&["eu-north-1"]);
    lab.run(&short_run(" --aws-profile lap")).refuses(&["lap"]);
    lab.set_variable("AWS_PROFILE", "lab");
    lab.run(&short_run("")).exits(0);
}

#[test]
fn the_metadata_service_is_asked_only_with_its_flag() {
    let session_token = Some(SESSION_TOKEN.to_owned());
    let mut lab = mock_with(MockSettings { session_token, ..Default::default() });
    lab.unset_variables(&KEY_VARIABLES);
    lab.run(&short_run("")).refuses(&["AWS_ACCESS_KEY_ID", "--instance-metadata"]);
    assert_eq!(lab.store.counts().metadata_requests, 0);

    let finished = lab.run(&short_run(" --instance-metadata")).exits(0);
    assert_ne!(lab.store.counts().metadata_requests, 0);
    lab.assert_secret_is_nowhere(&finished);
}
