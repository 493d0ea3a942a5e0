//! Recordings of a live machine.

use iogauge_core::activity::{
    DeviceActivity, Place, Rebuild, ThreadState, TimedCall, TimedRequest, Trace,
};
use iogauge_core::schema::v1::OpKind;

use super::recording::{PID, Recording, answer, operations, reads, sighting};
use crate::diagnose::document::Cause;
use crate::diagnose::{of_snapshots, of_stall};

const READING: ThreadState = ThreadState::FileIo(Some(OpKind::Read), Place::Volume(0));
const FLUSHING: ThreadState = ThreadState::FileIo(Some(OpKind::Flush), Place::Volume(0));
const OWN_GROUP: [bool; 2] = [true, false];
const SHARED_GROUP: [bool; 2] = [true, true];
const OTHERS_GROUP: [bool; 2] = [false, true];

fn computing() -> Recording {
    Recording::new().program("app", 1.0, 0.0).thread(1, ThreadState::Runnable, 1.0)
}

/// Commits of one write and one flush each. Linux counts the flush as a second write.
fn commits(per_s: f64, flush_ms: f64) -> DeviceActivity {
    let writes = operations(2.0 * per_s, flush_ms / 2.0);
    let flushes = Some(operations(per_s, flush_ms));
    DeviceActivity {
        writes,
        flushes,
        wait_s: writes.wait_s,
        busy_s: writes.wait_s,
        ..reads(0.0, 0.0)
    }
}

#[test]
fn one_thread_in_a_slow_flush_holds_up_all_that_wait_for_its_lock() {
    let recording = Recording::new().disk(commits(30.0, 30.0)).thread(1, FLUSHING, 0.9);
    let diagnosis = recording.thread(0, ThreadState::Lock, 40.0).gives("storage slow-flushes");
    assert_eq!(diagnosis.causes[0].figures["flush_latency_ns"].as_f64().unwrap().round(), 30e6);
}

#[test]
fn one_worker_that_queues_for_a_lock_does_not_clear_the_storage() {
    let as_worker = |mut recording: Recording| {
        recording.scope.application.as_mut().unwrap().server_process_id = Some(42);
        recording
    };
    let queueing = Recording::new().thread(1, FLUSHING, 0.05).thread(0, ThreadState::Lock, 0.9);
    queueing.gives("not-storage waiting-elsewhere");
    assert!(as_worker(queueing).gives("unknown").next_step.contains("--pid 42"));
    let partly = Recording::new().thread(1, FLUSHING, 0.15).thread(0, ThreadState::Lock, 0.85);
    assert!(as_worker(partly).gives("unknown").next_step.contains("--pid 42"));
    as_worker(computing()).gives("not-storage cpu-bound");
}

#[test]
fn a_child_that_alone_waits_for_storage_is_named() {
    let notes_with = |process_ids: &[u32]| {
        let recording = Recording::new().disk(commits(30.0, 30.0)).each(|_, snapshot| {
            for id in process_ids {
                snapshot.sightings.push(sighting(*id, FLUSHING, 0.5));
                snapshot.sightings.last_mut().unwrap().process_id = *id;
            }
        });
        recording.thread(0, ThreadState::Event, 8.0).gives("storage slow-flushes").notes.concat()
    };
    assert!(notes_with(&[101]).contains("one process, app (pid 101)"));
    assert_eq!(notes_with(&[101, 102]), "");
}

#[test]
fn the_slowest_kind_of_request_is_named_with_its_device() {
    let mixed = DeviceActivity {
        writes: operations(100.0, 90.0),
        wait_s: Some(10.0),
        ..reads(100.0, 10.0)
    };
    let diagnosis = Recording::new().disk(mixed).without_pid().diagnose();
    let is_named = |cause: &&Cause| cause.message.contains("writes took 90 ms");
    let cause = diagnosis.causes.iter().find(is_named).unwrap();
    assert_eq!(cause.device.as_deref(), Some("sda"));
}

#[test]
fn rare_but_slow_commits_do_not_clear_the_storage() {
    let with_flushes_of = |flush_ms| {
        Recording::new()
            .disk(commits(2.0, flush_ms))
            .program("app", 0.0, 2.0)
            .thread(1, FLUSHING, 0.05)
    };
    with_flushes_of(30.0).gives("unknown");
    with_flushes_of(0.5).gives("not-storage waiting-elsewhere");
}

#[test]
fn a_cap_is_found_behind_a_healthy_device_even_if_the_threads_only_sleep() {
    let fast = || Recording::new().disk(reads(500.0, 0.1));
    let asynchronous = fast().program("app", 0.0, 500.0).thread(1, ThreadState::AsyncIo, 1.0);
    let capped = asynchronous.clone().read_limit(500.0, 500.0, OWN_GROUP);
    capped.gives("storage cgroup-cap");
    assert_eq!(answer(&capped.as_user().diagnose()), "storage cgroup-cap");
    capped.without_pid().gives("storage cgroup-cap");
    asynchronous.read_limit(5000.0, 500.0, OWN_GROUP).gives("not-storage waiting-elsewhere");

    let bursts = fast().program("app", 0.0, 500.0).thread(1, READING, 0.6);
    bursts.read_limit(2000.0, 500.0, OWN_GROUP).gives("storage cgroup-cap");
}

#[test]
fn trouble_that_the_application_does_not_wait_for_is_not_its_cause() {
    let beside = |disk| computing().disk(disk).program("backup", 0.0, 500.0);
    let diagnosis = beside(reads(500.0, 60.0)).gives("not-storage cpu-bound");
    assert!(diagnosis.notes[0].contains("backup"), "{:?}", diagnosis.notes);
    for group in [OTHERS_GROUP, SHARED_GROUP] {
        beside(reads(500.0, 0.1)).read_limit(500.0, 500.0, group).gives("not-storage cpu-bound");
    }
}

#[test]
fn a_client_of_a_program_on_slow_storage_does_not_clear_that_storage() {
    let sleeping = Recording::new().uneven_reads(430.0, 40.0).program("server", 0.0, 430.0);
    sleeping.gives("not-storage waiting-elsewhere");
    sleeping.each(|_, snapshot| snapshot.processes[0].volumes.clear()).gives("unknown");
}

#[test]
fn a_queue_is_blamed_on_whoever_makes_it() {
    let queued = || Recording::new().uneven_reads(430.0, 40.0).thread(1, READING, 1.0);
    queued().program("app", 0.0, 430.0).gives("storage saturated-device");
    let beside_backup = queued().program("app", 0.0, 20.0).program("backup", 0.0, 410.0);
    assert!(beside_backup.gives("storage neighbour").summary.contains("backup (pid 200)"));
    beside_backup.without_pid().gives("storage neighbour");
    queued().program("app", 0.0, 430.0).without_pid().gives("storage saturated-device");

    let busy_elsewhere = queued().program("app", 0.0, 430.0).program("compiler", 0.0, 9000.0);
    busy_elsewhere.gives("storage saturated-device");

    let rebuild = Rebuild { device: "sda".into(), action: "rebuild".into(), done_pct: Some(5.0) };
    queued().each(|_, one| one.rebuilds.push(rebuild.clone())).gives("storage raid-rebuild");
}

#[test]
fn a_fixed_round_rate_behind_a_queue_is_a_cloud_cap() {
    let held_at = |iops| {
        let recording = Recording::new().disk(reads(iops, 6.0)).program("app", 0.0, iops);
        recording.thread(1, ThreadState::AsyncIo, 1.0)
    };
    held_at(3000.0).gives("storage cloud-cap");
    held_at(3000.0).without_pid().gives("storage cloud-cap");
    held_at(2740.0).gives("storage saturated-device");
}

#[test]
fn full_utilisation_of_a_fast_device_is_no_saturation() {
    let busy = Recording::new().uneven_reads(20_000.0, 0.1).program("app", 0.3, 20_000.0);
    let paced = (1..9).fold(busy.clone(), |recording, id| recording.thread(id, READING, 0.25));
    let diagnosis = paced.clone().without_pid().gives("not-storage healthy");
    assert!(diagnosis.causes[0].message.contains("100% utilised"));
    paced.gives("unknown");

    let serial = busy.thread(1, READING, 0.7).thread(1, ThreadState::Runnable, 0.3);
    serial.gives("storage io-bound");
    serial.without_pid().gives("unknown");
}

#[test]
fn a_short_pause_counts_only_if_the_application_was_caught_in_it() {
    let paused = Recording::new().each(|second, snapshot| {
        let silence_s = if second == 7 { 1.0 } else { 0.0 };
        snapshot.devices.insert("sda".into(), DeviceActivity { silence_s, ..reads(0.0, 0.0) });
    });
    let in_second_7 = |recording: Recording, state| {
        recording.each(|second, one| {
            one.sightings.extend((second == 7).then(|| sighting(1, state, 1.0)))
        })
    };
    paused.gives("not-storage waiting-elsewhere");
    in_second_7(paused, READING).gives("storage pause");
    let frozen = in_second_7(Recording::new(), ThreadState::Frozen(Place::Volume(0)));
    frozen.gives("storage pause");
    frozen.without_pid().gives("storage pause");
}

#[test]
fn waits_that_cannot_be_placed_give_no_verdict() {
    Recording::new().thread(1, ThreadState::Blocked, 1.0).gives("unknown");
    let elsewhere = ThreadState::FileIo(Some(OpKind::Read), Place::OtherStorage);
    Recording::new().thread(1, elsewhere, 1.0).gives("storage other-storage");

    let uncounted = Recording::new().each(|_, snapshot| snapshot.devices.clear());
    assert_eq!(answer(&uncounted.as_user().diagnose()), "unknown");
    uncounted.without_pid().gives("unknown");
    computing().each(|_, snapshot| snapshot.look_count = 0).gives("unknown");
}

#[test]
fn waiting_for_swap_is_a_lack_of_memory_but_waiting_for_a_mapped_file_is_not() {
    let faulting = |swapped_in_pages: f64| {
        let mut recording = Recording::new().uneven_reads(430.0, 30.0).program("app", 0.0, 430.0);
        recording.scope.volumes[0].holds_swap = true;
        recording.thread(1, ThreadState::PageFault, 1.0).each(|_, snapshot| {
            snapshot.machine.swapped_in_pages = Some(swapped_in_pages);
            snapshot.machine.swapped_bytes = Some(swapped_in_pages * 4096.0);
            snapshot.processes[0].major_faults = 400.0;
            snapshot.processes[0].has_swapped_memory = true;
        })
    };
    faulting(430.0).gives("not-storage swapping");
    faulting(430.0).without_pid().gives("not-storage swapping");
    faulting(0.0).gives("storage saturated-device");
}

#[test]
fn threads_that_are_runnable_for_longer_than_they_run_wait_for_a_cpu() {
    computing().gives("not-storage cpu-bound");
    computing().thread(2, ThreadState::Runnable, 3.0).gives("not-storage cpu-wait");
}

#[test]
fn a_system_that_shows_only_counters_is_judged_by_them() {
    let counters_only = |recording: Recording| {
        let recording = recording.without_pid().as_user().each(|_, snapshot| {
            snapshot.look_count = 0;
            snapshot.processes.clear();
        });
        answer(&recording.diagnose())
    };
    assert_eq!(
        counters_only(Recording::new().uneven_reads(430.0, 40.0)),
        "storage saturated-device"
    );
    assert_eq!(counters_only(Recording::new().uneven_reads(100.0, 8.0)), "unknown");
    assert_eq!(counters_only(Recording::new().uneven_reads(9000.0, 0.2)), "not-storage healthy");
    assert_eq!(counters_only(Recording::new()), "not-storage idle");
}

#[test]
fn a_known_stall_is_explained_by_one_slow_second_and_never_cleared() {
    let quiet = Recording::new().disk(reads(20.0, 0.2));
    assert_eq!(answer(&of_stall(&quiet.scope, &quiet.snapshots)), "unknown");
    let mut stalled = quiet;
    stalled.snapshots[7].devices.insert("sda".into(), reads(2.0, 400.0));
    assert_eq!(answer(&of_stall(&stalled.scope, &stalled.snapshots)), "storage slow-device");
}

#[test]
fn a_slow_call_is_split_by_its_own_requests_and_not_by_those_of_others() {
    let request = |submitter, [queued_ns, issued_ns, completed_ns]: [u64; 3]| TimedRequest {
        disk: "sda".into(),
        kind: OpKind::Read,
        bytes: 4096,
        submitter,
        queued_ns,
        issued_ns,
        completed_ns,
    };
    let call = TimedCall {
        volume: 0,
        process_id: PID,
        thread_id: 1,
        kind: OpKind::Read,
        file: "/data/table".into(),
        bytes: 4096,
        start_ns: 0,
        end_ns: 100,
        is_asynchronous: false,
    };
    let trace = Trace {
        calls: vec![call],
        requests: vec![request(Some((200, 200)), [5, 5, 60]), request(None, [70, 80, 100])],
        application_processes: [PID].into(),
        ..Trace::default()
    };
    let parts = |recording: Recording| {
        let diagnosis = of_snapshots(&recording.scope, &recording.snapshots, Some(&trace));
        let slow = diagnosis.trace.unwrap().slowest.remove(0);
        [slow.throttle_ns, slow.queue_ns, slow.device_ns, slow.other_ns]
    };
    assert_eq!(parts(Recording::new().read_limit(500.0, 500.0, OWN_GROUP)), [70, 10, 20, 0]);
    assert_eq!(parts(Recording::new()), [0, 10, 20, 70]);
}

#[test]
fn one_long_traced_call_does_not_clear_the_storage() {
    let with_call = |recording: &Recording, process_id, latency_ms: u64| {
        let call = TimedCall {
            volume: 0,
            process_id,
            thread_id: 1,
            kind: OpKind::Write,
            file: "/data/log".into(),
            bytes: 4096,
            start_ns: 0,
            end_ns: latency_ms * 1_000_000,
            is_asynchronous: false,
        };
        let trace =
            Trace { calls: vec![call], application_processes: [PID].into(), ..Trace::default() };
        answer(&of_snapshots(&recording.scope, &recording.snapshots, Some(&trace)))
    };
    let healthy = Recording::new().disk(commits(30.0, 0.5));
    assert_eq!(with_call(&healthy, PID, 1400), "unknown");
    assert_eq!(with_call(&healthy, PID, 40), "not-storage waiting-elsewhere");
    assert_eq!(with_call(&healthy, 200, 1400), "not-storage waiting-elsewhere");
    assert_eq!(with_call(&healthy.without_pid(), 200, 1400), "unknown");
}

#[test]
fn a_second_of_waiting_above_a_quiet_device_does_not_clear_the_storage() {
    let stalled = computing().disk(commits(30.0, 0.5)).each(|second, snapshot| {
        snapshot.sightings.extend((second == 7).then(|| sighting(2, FLUSHING, 1.0)));
    });
    assert!(stalled.diagnose().causes[0].message.contains("app waited about 1 s"));
    assert_eq!(answer(&stalled.diagnose()), "unknown");
    stalled.without_pid().gives("unknown");

    let otherwise_asleep = Recording::new().disk(commits(30.0, 0.5)).each(|second, snapshot| {
        snapshot.sightings.extend((second == 7).then(|| sighting(2, FLUSHING, 1.0)));
    });
    assert!(otherwise_asleep.gives("unknown").causes[0].message.contains("app waited about 1 s"));
}

#[test]
fn a_namesake_on_other_storage_does_not_make_a_program_the_neighbour() {
    let queued = Recording::new().uneven_reads(430.0, 40.0).thread(1, READING, 1.0);
    let recording = queued.program("app", 0.0, 20.0).program("java", 0.0, 1.0);
    let with_namesake = recording.program("java", 0.0, 9000.0).each(|_, snapshot| {
        let namesake = snapshot.processes.last_mut().unwrap();
        (namesake.process_id, namesake.volumes) = (300, Vec::new());
    });
    let summary = with_namesake.diagnose().summary;
    assert!(summary.starts_with("It is the storage") && !summary.contains("java"), "{summary}");
}
