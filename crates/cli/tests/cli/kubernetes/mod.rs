//! Pods and volumes, on a real cluster of one node.
//!
//! A cluster takes long to start, so all scenarios are one test. Each has a namespace of its own,
//! at the restricted level of pod security, and a user with only the role in `examples`.
//! `IOGAUGE_SCENARIOS` chooses scenarios by a comma-separated list of words in their names.

mod bad_input;
mod buckets;
mod endings;
mod measuring;
mod saved_results;
mod trial;
mod volumes;
mod watching;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::time::Instant;

use iogauge_rigs::Kubernetes;

use crate::support::wait_until_alone;
use trial::Trial;

struct Scenario {
    name: &'static str,
    run: fn(&Trial<'_>),
}

macro_rules! scenarios {
    ($($module:ident :: $function:ident),* $(,)?) => {
        &[$(Scenario { name: stringify!($function), run: $module::$function }),*]
    };
}

/// These depend on timing, so no crowd of other pods starts beside them.
const MEASURING: &[Scenario] = scenarios![
    measuring::xray_finds_the_cap_of_a_class,
    measuring::four_pods_of_a_stock_image_add_up_to_their_rate,
    measuring::four_pods_of_our_image_add_up_to_their_rate,
    measuring::a_sweep_finds_the_cap_of_each_class,
];
/// The longest come first.
const WAITING: &[Scenario] = scenarios![
    volumes::kept_data_is_verified_and_then_cleaned,
    bad_input::an_image_that_cannot_be_pulled_is_explained,
    bad_input::a_claim_that_stays_pending_is_explained,
    endings::the_cluster_cleans_up_after_a_killed_coordinator,
    endings::the_cluster_cleans_up_after_a_coordinator_killed_before_the_start,
    watching::a_frozen_volume_is_a_stall_and_a_deleted_pod_is_not,
    watching::the_example_manifest_runs_a_watch,
    volumes::an_existing_claim_and_its_files_survive,
    bad_input::a_quota_is_explained,
    endings::a_deleted_pod_fails_the_run,
    endings::an_interrupt_saves_the_result_and_removes_everything,
    endings::clean_removes_a_dead_run_and_spares_what_is_unlabelled,
    buckets::pods_test_a_bucket_and_no_key_is_stored,
    volumes::pods_share_one_volume,
    volumes::a_block_volume_is_written,
    volumes::a_retained_volume_is_named,
    volumes::a_dry_run_makes_nothing_and_prints_manifests_that_the_cluster_accepts,
    measuring::quick_tests_a_class,
    bad_input::a_program_needs_the_nodes_architecture_but_not_its_libraries,
    bad_input::a_retained_volume_that_is_still_being_made_is_mentioned,
    bad_input::a_missing_class_is_explained,
    bad_input::a_refused_permission_is_explained,
];
const WAITING_AT_ONCE: usize = 7;

#[test]
#[ignore = "needs root, loop devices, MinIO and IOGAUGE_KUBERNETES"]
fn every_scenario_holds_on_a_real_cluster() {
    let _alone = wait_until_alone();
    let cluster = Kubernetes::start(env!("CARGO_BIN_EXE_iogauge").as_ref()).unwrap();
    let mut failed = run_side_by_side(&cluster, MEASURING, 2);
    failed.extend(run_side_by_side(&cluster, WAITING, WAITING_AT_ONCE));
    assert!(failed.is_empty(), "these scenarios failed: {failed:#?}");
}

/// Returns the names of those that failed.
fn run_side_by_side(
    cluster: &Kubernetes,
    scenarios: &[Scenario],
    thread_count: usize,
) -> Vec<&'static str> {
    let words = std::env::var("IOGAUGE_SCENARIOS").unwrap_or_default();
    let is_chosen = |scenario: &&Scenario| words.split(',').any(|it| scenario.name.contains(it));
    let queue = Mutex::new(scenarios.iter().filter(is_chosen));
    let next_scenario = || queue.lock().unwrap().next();
    let failed = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..thread_count {
            scope.spawn(|| {
                while let Some(scenario) = next_scenario() {
                    if !passes(cluster, scenario) {
                        failed.lock().unwrap().push(scenario.name);
                    }
                }
            });
        }
    });
    failed.into_inner().unwrap()
}

fn passes(cluster: &Kubernetes, scenario: &Scenario) -> bool {
    const MAX_NAMESPACE_CHARS: usize = 62;
    let namespace = format!("{:.MAX_NAMESPACE_CHARS$}", scenario.name.replace('_', "-"));
    let start = Instant::now();
    let run = || (scenario.run)(&Trial::new(cluster, namespace.trim_end_matches('-')));
    let has_passed = catch_unwind(AssertUnwindSafe(run)).is_ok();
    let outcome = if has_passed { "ok" } else { "FAILED" };
    eprintln!("{outcome} after {} s: {}", start.elapsed().as_secs(), scenario.name);
    has_passed
}
