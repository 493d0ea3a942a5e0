//! Tests that need no cluster. The objects have the form in which kubectl prints them.

use iogauge_core::schema::v1::pods::VolumeMode;
use iogauge_core::units::GIB;
use iogauge_core::workload::{Overrides, Test, Workload};
use serde_json::{Value, json};

use super::clean::{CleanRules, ObjectOutcome};
use super::facts::masked_parameters;
use super::kubectl::first_error;
use super::labels::{CoordinatorLock, CoordinatorState, KEPT_LABEL, RunIdentity};
use super::libraries::SharedLibraries;
use super::manifests::PodPlan;
use super::object::Object;
use super::options::{PodOptions, RunAs, Toleration};
use super::program::LinuxProgram;
use super::sizing::SpaceDemand;
use super::startup::Snapshot;
use super::targets::{check_targets, needs_volume, settings_in_pods};
use super::volumes::{ClaimSource, ClusterView, Volumes};
use crate::protocol::HostSettings;

const NO_TESTS: SpaceDemand<'_> = SpaceDemand { tests: &[], leaves_half_free: false };

fn run(id: &str, owner: &str) -> RunIdentity {
    RunIdentity { id: id.to_owned(), owner: owner.to_owned() }
}

fn plan_with(options: PodOptions) -> PodPlan {
    let run = run("r1", "ann");
    let view = ClusterView::default();
    let volumes = if options.claims.is_empty() {
        Volumes::of_class(&options, &view, &run, NO_TESTS, false)
    } else {
        Volumes::of_user(&options, &view, false)
    };
    PodPlan { options, run, volumes: volumes.unwrap(), program: None }
}

fn two_pods() -> PodOptions {
    PodOptions { pod_count: Some(2), ..PodOptions::default() }
}

fn with_claim(name: &str) -> PodOptions {
    PodOptions { claims: vec![name.to_owned()], ..PodOptions::default() }
}

fn object(kind: &str, name: &str, labels: Value) -> Object {
    Object(json!({ "kind": kind, "metadata": { "name": name, "labels": labels } }))
}

fn claim(name: &str, labels: Value) -> Object {
    object("PersistentVolumeClaim", name, labels)
}

fn pod_using(claim_name: &str) -> Object {
    let mut pod = object("Pod", "database-0", json!({}));
    pod.0["spec"] =
        json!({ "volumes": [{ "persistentVolumeClaim": { "claimName": claim_name } }] });
    pod
}

fn view_of(objects: Vec<Object>) -> ClusterView {
    ClusterView { classes: None, objects: Some(objects) }
}

fn tests_of(text: &str) -> Vec<Test> {
    Workload::parse("test", text.as_bytes()).unwrap().tests(&Overrides::default()).unwrap()
}

#[test]
fn every_new_claim_belongs_to_the_jobs_that_use_it() {
    let owners = |options| -> Vec<Vec<String>> {
        let claims = plan_with(options).claims(&["u0", "u1"]).into_iter().map(Object);
        let uids = |claim: Object| {
            Vec::from_iter(
                claim.list("/metadata/ownerReferences").iter().map(|it| it["uid"].to_string()),
            )
        };
        claims.map(uids).collect()
    };
    assert_eq!(owners(two_pods()), [["\"u0\""], ["\"u1\""]]);
    assert_eq!(owners(PodOptions { is_shared: true, ..two_pods() }), [["\"u0\"", "\"u1\""]]);
    assert!(owners(with_claim("data")).is_empty());
}

#[test]
fn the_files_in_an_existing_claim_keep_their_group_unless_the_user_asks() {
    let fs_group = |options| {
        plan_with(options).jobs()[0]["spec"]["template"]["spec"]["securityContext"]["fsGroup"]
            .as_u64()
    };
    assert_eq!(fs_group(PodOptions::default()), Some(65532));
    assert_eq!(fs_group(with_claim("data")), None);
    assert_eq!(fs_group(PodOptions { fs_group: Some(26), ..with_claim("data") }), Some(26));
}

#[test]
fn only_an_image_of_iogauge_is_started_without_a_shell() {
    let program = |image: &str| {
        let job = &plan_with(PodOptions { image: Some(image.into()), ..two_pods() }).jobs()[0];
        job["spec"]["template"]["spec"]["containers"][0]["command"][0].clone()
    };
    assert_eq!(program("example.com:5000/tools/iogauge:0.2.0"), "iogauge");
    assert_eq!(program("iogauge@sha256:00"), "iogauge");
    assert_eq!(program("example.com/iogauge/busybox"), "sh");
}

#[test]
fn values_that_no_cluster_takes_are_refused() {
    let cause = |options: PodOptions| options.check().unwrap_err().cause;
    assert!(cause(with_claim("--all")).contains("cannot be the name of a claim"));
    assert!(cause(PodOptions { pod_count: Some(0), ..two_pods() }).contains("from 1 to"));
    let with_class = PodOptions { storage_class: Some("fast".into()), ..with_claim("data") };
    assert!(cause(with_class).contains("--claim uses existing ones"));
    assert!(RunAs::parse("0").is_err() && RunAs::parse("ann").is_err());
    assert_eq!(RunAs::parse("26:6"), Ok(RunAs { user_id: 26, group_id: 6 }));
    let expected =
        Toleration { key: "a/b".into(), value: Some("c".into()), effect: Some("NoExecute") };
    assert_eq!(Toleration::parse("a/b=c:noexecute"), Ok(expected));
    assert!(Toleration::parse("a:Never").is_err() && Toleration::parse("=b").is_err());
}

#[test]
fn a_volume_has_room_for_the_data_of_all_tests() {
    let gib = |text: &str, mode, pod_count, leaves_half_free| {
        let demand = SpaceDemand { tests: &tests_of(text), leaves_half_free };
        demand.volume_bytes(mode, pod_count).map(|bytes| bytes / GIB)
    };
    let same_data = "[[test]]\nsize = '10GiB'\n[[test]]\nsize = '4GiB'\nread = 0";
    assert_eq!(gib(same_data, VolumeMode::File, 1, false), Ok(13));
    assert_eq!(gib(same_data, VolumeMode::File, 1, true), Ok(26));
    assert_eq!(gib(same_data, VolumeMode::File, 3, false), Ok(38));
    assert_eq!(gib(same_data, VolumeMode::Block, 1, true), Ok(10));
    let other_data = "[[test]]\nsize = '10GiB'\n[[test]]\nsize = '4GiB'\ncompress = 2";
    assert_eq!(gib(other_data, VolumeMode::File, 1, false), Ok(18));
    assert_eq!(gib("[[test]]\nsize = '8MiB'", VolumeMode::File, 1, false), Ok(1));
    let refusal = gib("[[test]]\nsize = '2xRAM'", VolumeMode::File, 1, false).unwrap_err();
    assert!(refusal.fix.contains("--volume-size"));
}

#[test]
fn targets_stay_within_the_volume_and_a_url_needs_none() {
    let settings =
        |path: &str| HostSettings { targets: vec![path.into()], ..HostSettings::default() };
    let in_claim = plan_with(with_claim("data"));
    let targets = settings_in_pods(&settings("./scratch/a"), &in_claim.volumes).targets;
    assert_eq!(targets[0].to_str(), Some("/volume/scratch/a"));
    assert!(check_targets(&in_claim.options, &settings("scratch")).is_ok());
    assert!(check_targets(&in_claim.options, &settings("../etc")).is_err());
    assert!(check_targets(&in_claim.options, &settings("/mnt/data")).is_err());
    assert!(check_targets(&two_pods(), &settings("scratch")).is_err());

    let bucket = settings("s3://bucket/x");
    let tests = tests_of("[[test]]");
    assert_eq!(needs_volume(&two_pods(), &bucket, &tests), Ok(false));
    assert_eq!(needs_volume(&two_pods(), &settings("."), &tests), Ok(true));
    assert!(needs_volume(&in_claim.options, &bucket, &tests).is_err());
    assert_eq!(settings_in_pods(&bucket, &Volumes::none(&two_pods())).targets, bucket.targets);
}

#[test]
fn only_block_volumes_that_iogauge_made_are_overwritten_without_consent() {
    let overwritten = |options: PodOptions| {
        let plan = plan_with(PodOptions { volume_mode: Some(VolumeMode::Block), ..options });
        settings_in_pods(&HostSettings::default(), &plan.volumes).overwrite.len()
    };
    assert_eq!(overwritten(two_pods()), 2);
    assert_eq!(overwritten(with_claim("data")), 0);

    let in_use = view_of(vec![claim("data", json!({})), pod_using("data")]);
    assert!(Volumes::of_user(&with_claim("data"), &in_use, false).is_ok());
    let refusal = Volumes::of_user(&with_claim("data"), &in_use, true).unwrap_err();
    assert!(refusal.cause.contains("database-0 uses the claim"));
}

#[test]
fn kept_claims_are_found_again_only_by_their_owner_and_only_all_together() {
    let first_run = run("r1", "ann");
    let kept =
        Volumes::of_class(&two_pods(), &view_of(vec![]), &first_run, NO_TESTS, true).unwrap();
    let mut claims = Vec::new();
    for (index, name) in kept.claim_names().into_iter().enumerate() {
        let mut claim = claim(name, first_run.labels(index));
        claim.0["metadata"]["labels"][KEPT_LABEL] = json!(kept.kept_set);
        claim.0["metadata"]["annotations"] = json!({ "iogauge/pods": "2" });
        claims.push(claim);
    }
    let find = |owner: &str, claims: &[Object]| {
        Volumes::kept_earlier(&PodOptions::default(), &view_of(claims.to_vec()), &run("r2", owner))
    };
    assert_eq!(find("ann", &claims).unwrap().claim_names(), kept.claim_names());
    assert!(find("bob", &claims).unwrap_err().cause.contains("nothing to check"));
    assert!(find("ann", &claims[..1]).unwrap_err().cause.contains("not all of 2 pods"));

    let again = Volumes::of_class(&two_pods(), &view_of(claims), &run("r2", "ann"), NO_TESTS, true);
    assert!(again.unwrap().claims.iter().all(|claim| claim.source == ClaimSource::Kept));
}

#[test]
fn clean_removes_only_what_a_run_of_iogauge_has_left() {
    let mut objects = Vec::new();
    for (id, owner) in [("live", "bob"), ("ended", "bob"), ("killed", "ann"), ("starting", "ann")] {
        let run = run(id, owner);
        let mut job = object("Job", &run.job_name(0), run.labels(0));
        if id == "ended" {
            job.0["status"] = json!({ "conditions": [{ "type": "Failed", "status": "True" }] });
        }
        objects.extend([job, claim(&run.job_name(0), run.labels(0))]);
    }
    for (name, owner) in [("iogauge-kept-ann", "ann"), ("iogauge-kept-bob", "bob")] {
        let mut labels = run("old", owner).labels(0);
        labels[KEPT_LABEL] = "set".into();
        objects.push(claim(name, labels));
    }
    objects.extend([
        claim("iogauge-unlabelled", json!({})),
        claim("copy-with-labels", run("old", "ann").labels(0)),
        claim("iogauge-borrowed", run("old", "ann").labels(0)),
        pod_using("iogauge-borrowed"),
    ]);
    let removed = |include_kept| -> Vec<String> {
        let coordinator_state = |id: &str| match id {
            "killed" | "live" => CoordinatorState::Dead,
            _ => CoordinatorState::Unknown,
        };
        let owner = "ann";
        let rules = CleanRules {
            objects: &objects,
            owner,
            include_kept,
            storage_class: None,
            coordinator_state,
        };
        let is_removed = |object: &&Object| rules.outcome(object) == Some(ObjectOutcome::Removed);
        objects.iter().filter(is_removed).map(|object| object.name().to_owned()).collect()
    };
    let leftovers = ["iogauge-ended-0", "iogauge-ended-0", "iogauge-killed-0", "iogauge-killed-0"];
    assert_eq!(removed(false), leftovers);
    assert_eq!(removed(true), [&leftovers[..], &["iogauge-kept-ann"]].concat());
}

#[test]
fn a_coordinator_counts_as_running_for_as_long_as_it_holds_its_lock() {
    let id = RunIdentity::new().unwrap().id;
    let lock = CoordinatorLock::take(&id).unwrap();
    assert_eq!(CoordinatorLock::state(&id), CoordinatorState::Running);
    drop(lock);
    assert_eq!(CoordinatorLock::state(&id), CoordinatorState::Unknown);
}

#[test]
fn the_end_of_a_pod_is_explained_in_the_clusters_words() {
    let plan = plan_with(PodOptions::default());
    let cause = |status: Value| {
        let mut pod = object("Pod", "iogauge-r1-0-abcde", plan.run.labels(0));
        pod.0["status"] = status;
        Snapshot { plan: &plan, objects: vec![pod], events: Vec::new() }.cause_of_end(0)
    };
    assert_eq!(cause(json!({ "phase": "Running" })), None);
    let evicted = json!({ "phase": "Failed", "reason": "Evicted", "message": "low on\nmemory" });
    assert_eq!(cause(evicted).unwrap(), "Evicted: low on memory");
    let container =
        json!({ "name": "iogauge", "state": { "terminated": { "reason": "OOMKilled" } } });
    let killed = json!({ "phase": "Failed", "containerStatuses": [container] });
    assert_eq!(cause(killed).unwrap(), "OOMKilled");
}

#[test]
fn secret_parameters_are_masked() {
    let class = Object(json!({ "parameters": {
        "type": "gp3",
        "restuserkey": "hunter2",
        "csi.storage.k8s.io/node-stage-secret-name": "ceph",
        "url": "https://admin:hunter2@array.example.com",
        "options": "vers=3.0,password=hunter2",
    }}));
    let values = Vec::from_iter(masked_parameters(&class).into_values());
    assert_eq!(values, ["***", "***", "***", "gp3", "***"]);
}

#[test]
fn quantities_are_read_in_all_their_forms() {
    let read = |text: &str| Object(json!(text)).quantity("");
    for (text, value) in [("500m", 0.5), ("2", 2.0), ("1Gi", GIB as f64), ("3k", 3e3), ("1e3", 1e3)]
    {
        assert_eq!(read(text), Some(value), "{text}");
    }
    assert_eq!((read(""), read("1Qi")), (None, None));
}

#[test]
fn the_first_error_of_kubectl_is_told_from_its_log_and_its_warnings() {
    let output = "E0220 08:59:40.764303 19 memcache.go:265] retrying\nWarning: old\n\
        Error from server (Invalid): error when creating \"STDIN\": Job \"a\" is invalid:\n\
        * spec: wrong\nError from server (Invalid): Job \"b\" is invalid";
    assert_eq!(
        first_error(output),
        "Error from server (Invalid): Job \"a\" is invalid: * spec: wrong"
    );
}

#[test]
fn a_program_is_known_by_its_elf_header() {
    let mut header = vec![0; 200];
    header[..6].copy_from_slice(b"\x7fELF\x02\x01");
    for (offset, value) in [(18, 183), (32, 64), (54, 56), (56, 2), (64, 6), (120, 1)] {
        header[offset] = value;
    }
    let program = LinuxProgram::from_header(&header).unwrap();
    assert_eq!((program.architecture.kernel_name, program.is_dynamic), ("aarch64", false));
    header[120] = 3;
    assert!(LinuxProgram::from_header(&header).unwrap().is_dynamic);
    assert_eq!(LinuxProgram::from_header(&header[..40]), None);
    assert_eq!(LinuxProgram::from_header(b"MZ\x90\0"), None);
}

#[test]
fn the_libraries_of_a_program_are_read_from_the_listing_of_ldd() {
    let glibc = "\tlinux-vdso.so.1 (0x00007efc3ec2c000)\n\
        \tlibc.so.6 => /opt/my libs/libc-2.28.so (0x00007efc3a61e000)\n\
        \t/lib64/ld-linux-x86-64.so.2 (0x00007efc3ec2e000)\n";
    let libraries = SharedLibraries::from_listing(glibc).unwrap();
    assert_eq!(libraries.loader_name, "ld-linux-x86-64.so.2");
    let files = libraries.files.iter().map(|it| (it.name.as_str(), it.path.to_str().unwrap()));
    assert_eq!(
        Vec::from_iter(files),
        [
            ("libc.so.6", "/opt/my libs/libc-2.28.so"),
            ("ld-linux-x86-64.so.2", "/lib64/ld-linux-x86-64.so.2")
        ]
    );
    let incomplete = format!("{glibc}\tlibgcc_s.so.1 => not found\n");
    assert_eq!(SharedLibraries::from_listing(&incomplete), None);
    assert_eq!(SharedLibraries::from_listing("\tstatically linked\n"), None);
}
