//! The verdict for a named application. It rests on how the application's threads spend their
//! time, since slow storage does no harm to a program that does not wait for it.

use iogauge_core::activity::{Application, Place, Snapshot, ThreadState};
use iogauge_core::schema::v1::OpKind;

use super::answer::{Answer, Doubt};
use super::device_trouble::{DOUBTFUL_LATENCY_S, MIN_PAUSE_S};
use super::document::{ApplicationTime, CauseId};
use super::evidence::Evidence;
use super::load::{NS_PER_S, sum};
use super::machine::Program;
use super::reason::Reason;
use super::threads::{
    Threads, is_blocked, may_wait_for_storage, sleeps, waits_at, waits_for_file, waits_unplaced,
};
use super::volume::{LASTING_SHARE, VolumeState};

/// `storage` needs this many threads waiting on average, and no more threads that are runnable.
/// One waiting thread is enough, because the others may be waiting for a lock that it holds.
const MIN_WAITING_THREADS: f64 = 0.25;
/// `not-storage` needs fewer threads waiting than this, or else a small share of the active ones.
const NEGLIGIBLE_THREADS: f64 = 0.1;
const NEGLIGIBLE_SHARE: f64 = 0.15;
/// With fewer looks at the threads, waits could be missed or overrated.
pub const MIN_LOOKS: u32 = 10;

pub fn judge(evidence: &Evidence<'_>, volumes: &[VolumeState<'_>]) -> Answer {
    let suspects = || volumes.iter().flat_map(|volume| volume.troubles(evidence)).collect();
    if evidence.threads.look_count() < MIN_LOOKS {
        return Answer::unknown(Doubt::TooShort, suspects());
    }
    let swapping = swapping(evidence);
    if let Some(swapping) = &swapping
        && let Some(answer) = blame_swap(evidence, volumes, swapping)
    {
        return answer;
    }

    let blamed = volumes.iter().filter_map(|volume| blame_volume(evidence, volume));
    let worst = blamed.max_by(|one, other| one.0.total_cmp(&other.0));
    if let Some(mut reasons) = worst.map(|(_, reasons)| reasons).or(blame_other_storage(evidence)) {
        reasons.extend(swapping);
        return Answer::storage(reasons);
    }

    let Some(doubt) = doubt(evidence, volumes) else {
        let mut reasons = vec![use_of_time(evidence)];
        if reasons[0].id() == CauseId::WaitingElsewhere && may_be_a_client(evidence, volumes) {
            return Answer::unknown(Doubt::MayBeAClient, [suspects(), reasons].concat());
        }
        if reasons[0].id() == CauseId::WaitingElsewhere
            && let Some(doubt) = one_worker(evidence)
        {
            return Answer::unknown(doubt, [suspects(), reasons].concat());
        }
        if let [volume] = volumes
            && volume.troubles(evidence).is_empty()
        {
            reasons.extend(volume.good_health());
        }
        return Answer::not_storage(reasons);
    };
    let mut suspects: Vec<Reason> = suspects();
    suspects.extend(swapping);
    let is_waiting = |state| may_wait_for_storage(state) || state == ThreadState::AsyncIo;
    if let [volume] = volumes
        && suspects.is_empty()
        && !volume.load.is_idle()
    {
        suspects.extend(io_bound(evidence, volume, is_waiting));
    }
    let blocked_threads = evidence.threads.mean(waits_unplaced);
    if blocked_threads >= NEGLIGIBLE_THREADS / 2.0 {
        suspects.push(Reason::Blocked { blocked_threads });
    }
    if runnable(evidence) >= MIN_WAITING_THREADS {
        suspects.push(use_of_time(evidence));
    }
    let is_mostly_asleep = doubt == Doubt::PartlyWaiting && evidence.threads.mean(sleeps) >= 0.5;
    Answer::unknown(one_worker(evidence).filter(|_| is_mostly_asleep).unwrap_or(doubt), suspects)
}

/// Of all the workers that commit, only the one that holds the log's lock waits for the disk. So
/// the sleep of one worker says nothing about the storage.
fn one_worker(evidence: &Evidence<'_>) -> Option<Doubt> {
    let server_process_id = evidence.scope.application.as_ref()?.server_process_id?;
    Some(Doubt::OneWorker { server_process_id })
}

/// A sleeping program that has no files on slow storage may be waiting for a server that has.
fn may_be_a_client(evidence: &Evidence<'_>, volumes: &[VolumeState<'_>]) -> bool {
    volumes.iter().any(|volume| {
        let is_slow =
            volume.slow_s >= LASTING_SHARE * evidence.duration_s || volume.throttles_anyone;
        is_slow && !evidence.application_programs().any(|one| one.volumes.contains(&volume.index))
    })
}

fn runnable(evidence: &Evidence<'_>) -> f64 {
    evidence.threads.in_state(ThreadState::Runnable)
}

fn holds_up(evidence: &Evidence<'_>, waiting_threads: f64) -> bool {
    waiting_threads >= MIN_WAITING_THREADS && waiting_threads >= runnable(evidence)
}

fn swapping(evidence: &Evidence<'_>) -> Option<Reason> {
    const MIN_FAULTS_PER_S: f64 = 10.0;
    const HIGH_MEMORY_PRESSURE_PCT: f64 = 10.0;
    let faults_per_s = evidence.application_total(|program| program.swap_faults_per_s);
    let pages_per_s = evidence.machine.swapped_in_pages_per_s?;
    // The faults may be those of a mapped file, unless about as many pages come from swap.
    let are_faults_from_swap =
        faults_per_s >= MIN_FAULTS_PER_S && pages_per_s >= faults_per_s / 2.0;
    let is_felt = evidence.threads.mean(is_blocked) >= NEGLIGIBLE_THREADS
        || evidence.machine.memory_pressure_pct >= Some(HIGH_MEMORY_PRESSURE_PCT);
    (are_faults_from_swap && is_felt).then_some(Reason::Swapping {
        swapped_in_pages_per_s: pages_per_s,
        major_faults_per_s: Some(faults_per_s),
    })
}

/// Swapping is a lack of memory, though the threads wait for a disk. `None` if the application
/// waits more for its files.
fn blame_swap(
    evidence: &Evidence<'_>,
    volumes: &[VolumeState<'_>],
    swapping: &Reason,
) -> Option<Answer> {
    let others = volumes.iter().filter(|volume| !volume.is_loaded_by_swap(evidence));
    let waiting_for_files = sum(others
        .clone()
        .map(|volume| evidence.threads.mean(|state| waits_at(state, volume.place()))));
    if holds_up(evidence, waiting_for_files) {
        return None;
    }
    let mut reasons = vec![swapping.clone()];
    reasons.extend(others.flat_map(|volume| volume.troubles(evidence)));
    if reasons.len() > 1 && !evidence.scope.sees_waits {
        return Some(Answer::unknown(Doubt::WaitsHidden, reasons));
    }
    Some(Answer::not_storage(vec![swapping.clone()]))
}

/// If the volume holds the application up, returns the waiting threads and the causes.
fn blame_volume(evidence: &Evidence<'_>, volume: &VolumeState<'_>) -> Option<(f64, Vec<Reason>)> {
    let threads = evidence.threads;
    let mut reasons = volume.troubles(evidence);
    let placed = threads.mean(|state| waits_at(state, volume.place()));
    let unplaced = threads.mean(waits_unplaced);
    if reasons.is_empty() {
        return blame_healthy_volume(evidence, volume, placed, unplaced);
    }

    let asynchronous = threads.in_state(ThreadState::AsyncIo).min(in_flight(evidence, volume));
    let is_in_use = !volume.load.is_idle() || volume.has_paused() || !volume.limits.is_empty();
    let waiting = placed + asynchronous + if is_in_use { unplaced } else { 0.0 };
    // A group that holds only the application is at its limit, whatever its threads seem to do.
    let is_at_own_limit =
        volume.reached_limit(evidence).is_some_and(|limit| limit.binds_only_application())
            && running_and_waiting_for_cpu(evidence).0 < MIN_WAITING_THREADS;
    if holds_up(evidence, waiting) || is_at_own_limit {
        let is_slow_first = reasons[0].id() == CauseId::SlowDevice;
        if let Some(flushes) =
            waiting_for_flushes(evidence, volume, waiting).filter(|_| is_slow_first)
        {
            reasons.insert(0, flushes);
        }
        return Some((waiting, reasons));
    }
    if was_caught_in_pause(evidence, volume, &reasons) {
        reasons.sort_by_key(|reason| reason.id() != CauseId::Pause);
        return Some((waiting, reasons));
    }
    None
}

fn blame_healthy_volume(
    evidence: &Evidence<'_>,
    volume: &VolumeState<'_>,
    placed: f64,
    unplaced: f64,
) -> Option<(f64, Vec<Reason>)> {
    /// A request is in flight for only a part of the time that its thread is blocked.
    const MIN_DEPTH_FOR_EACH_WAITING_THREAD: f64 = 0.3;

    let depth = volume.load.depth.unwrap_or(0.0);
    let are_unplaced_in_flight =
        in_flight(evidence, volume) >= MIN_DEPTH_FOR_EACH_WAITING_THREAD * unplaced;
    let waiting = placed + if are_unplaced_in_flight { unplaced } else { 0.0 };
    if !holds_up(evidence, waiting) {
        return None;
    }
    // Bursts hit a limit that the mean stays below. The threads then wait above the device.
    let is_waiting_above_device = depth < MIN_DEPTH_FOR_EACH_WAITING_THREAD * waiting;
    if is_waiting_above_device
        && let Some(limit) = volume.limits.iter().find(|limit| limit.may_be_in_use())
    {
        return Some((waiting, vec![limit.reason(volume.latency_ns())]));
    }
    let is_waiting = |state| {
        waits_at(state, volume.place()) || (are_unplaced_in_flight && waits_unplaced(state))
    };
    let reason = io_bound(evidence, volume, is_waiting)?;
    Some((waiting, vec![reason]))
}

pub fn io_bound(
    evidence: &Evidence<'_>,
    volume: &VolumeState<'_>,
    is_waiting: impl Fn(ThreadState) -> bool,
) -> Option<Reason> {
    let thread = evidence.threads.most_bound(is_waiting)?;
    Some(Reason::IoBound {
        device: volume.name.clone(),
        process: thread.process_name,
        waiting_pct: 100.0 * thread.waiting_share,
        latency_ns: volume.latency_ns(),
        iops: volume.load.all.per_s,
    })
}

/// A disk without a write cache gets no flushes, and a network share does not count them. Their
/// slowness then shows only in what the threads wait for.
fn waiting_for_flushes(
    evidence: &Evidence<'_>,
    volume: &VolumeState<'_>,
    waiting_threads: f64,
) -> Option<Reason> {
    let flushing_threads =
        evidence.threads.in_state(ThreadState::FileIo(Some(OpKind::Flush), volume.place()));
    (flushing_threads > waiting_threads / 2.0).then(|| Reason::WaitingForFlushes {
        device: volume.name.clone(),
        flushing_threads,
        write_latency_ns: volume.load.writes.latency_s.map(|latency_s| latency_s * NS_PER_S),
    })
}

/// A pause matters even if it is a small part of the time, but only to those who were waiting.
fn was_caught_in_pause(
    evidence: &Evidence<'_>,
    volume: &VolumeState<'_>,
    reasons: &[Reason],
) -> bool {
    const MIN_FROZEN_S: f64 = 0.2;
    let is_waiting = |state| {
        waits_at(state, volume.place()) || waits_unplaced(state) || state == ThreadState::AsyncIo
    };
    let waited_in_silence = |snapshot: &Snapshot| {
        let mut names = volume.volume.counter_names();
        names.extend(volume.volume.target.leaf_devices().map(|disk| disk.name.clone()));
        let mut activities = names.iter().filter_map(|name| snapshot.devices.get(name));
        activities.any(|activity| activity.silence_s >= MIN_PAUSE_S)
            && Threads::in_snapshot(snapshot).mean(is_waiting) >= MIN_WAITING_THREADS
    };
    reasons.iter().any(|reason| match reason {
        Reason::Frozen { frozen_s, .. } => *frozen_s >= MIN_FROZEN_S,
        Reason::NothingCompleted { .. } => true,
        Reason::DevicePaused { .. } => evidence.snapshots.iter().any(waited_in_silence),
        _ => false,
    })
}

fn blame_other_storage(evidence: &Evidence<'_>) -> Option<Vec<Reason>> {
    let is_waiting = |state| waits_at(state, Place::OtherStorage);
    let waiting_threads = evidence.threads.mean(is_waiting);
    let sightings = evidence.threads.sightings().filter(|sighting| is_waiting(sighting.state));
    let path = sightings.max_by_key(|sighting| sighting.count)?.file.clone()?;
    holds_up(evidence, waiting_threads)
        .then(|| vec![Reason::OtherStorage { path, waiting_threads }])
}

/// The most requests that the application can have had in flight on the volume, on average. This
/// covers asynchronous I/O, whose threads look asleep.
fn in_flight(evidence: &Evidence<'_>, volume: &VolumeState<'_>) -> f64 {
    let mut share = 1.0;
    if evidence.sees_application_io() {
        let may_use_volume = |program: &Program| {
            program.volumes.is_empty() || program.volumes.contains(&volume.index)
        };
        let bytes_per_s = evidence.application_total(|program| {
            if may_use_volume(program) { program.bytes_per_s() } else { 0.0 }
        });
        if bytes_per_s == 0.0 {
            return 0.0;
        }
        // Small requests take more than their share of bytes, so the share is taken generously.
        let operations_per_s = bytes_per_s / 4096.0;
        share = (operations_per_s / volume.load.all.per_s.unwrap_or(0.0)).min(1.0);
    }
    // The requests that a throttle holds back are not in the device's queue.
    if volume.limits.iter().any(|limit| limit.near_s > 0.0) {
        return f64::INFINITY;
    }
    share * volume.load.depth.unwrap_or(0.0)
}

/// Why storage cannot be ruled out. `None` if it can.
fn doubt(evidence: &Evidence<'_>, volumes: &[VolumeState<'_>]) -> Option<Doubt> {
    let threads = evidence.threads;
    let sees_waits = evidence.scope.sees_waits;
    let runnable = runnable(evidence);
    let seen = threads.mean(may_wait_for_storage);
    let asynchronous = threads.in_state(ThreadState::AsyncIo);
    let does_io =
        !evidence.sees_application_io() || evidence.application_total(Program::bytes_per_s) > 0.0;

    let is_unmeasured =
        |volume: &VolumeState<'_>| !volume.is_measurable() && !volume.load.is_idle();
    let may_wait_unseen = !sees_waits || asynchronous >= NEGLIGIBLE_THREADS;
    if may_wait_unseen && (volumes.is_empty() || volumes.iter().any(is_unmeasured)) {
        return Some(Doubt::NoCounters);
    }

    let in_flight = sum(volumes.iter().map(|volume| in_flight(evidence, volume)));
    let watched_bytes_per_s = sum(volumes.iter().filter_map(|volume| volume.load.all.bytes_per_s));
    let works_elsewhere =
        evidence.application_total(Program::bytes_per_s) > 2.0 * watched_bytes_per_s;
    let waiting = seen.max(in_flight) + if works_elsewhere { asynchronous } else { 0.0 };

    let is_troubled = |volume: &VolumeState<'_>| {
        volume.troubled_s >= LASTING_SHARE * evidence.duration_s || volume.has_paused()
    };
    let has_slow_operations = volumes.iter().any(|volume| {
        let flows = [volume.load.all, volume.load.flushes];
        is_troubled(volume) || flows.iter().any(|flow| flow.latency_s >= Some(DOUBTFUL_LATENCY_S))
    });
    let is_minor = waiting <= NEGLIGIBLE_SHARE * (waiting + runnable) && waiting.is_finite();
    // A lightly used application waits little in all, and yet each of its requests may be slow.
    let is_negligible = match (waiting < NEGLIGIBLE_THREADS, has_slow_operations) {
        (true, false) => true,
        (true, true) => is_minor || (seen == 0.0 && !does_io),
        (false, false) => is_minor,
        (false, true) => false,
    };
    if is_negligible && !evidence.snapshots.iter().any(was_stalled) {
        None
    } else if !sees_waits {
        Some(Doubt::WaitsHidden)
    } else if threads.mean(waits_unplaced) > threads.mean(waits_for_file) {
        Some(Doubt::WaitsUnexplained)
    } else {
        Some(Doubt::PartlyWaiting)
    }
}

/// Whether the application did little but wait for storage in this one interval.
fn was_stalled(snapshot: &Snapshot) -> bool {
    const MIN_LOOKS_IN_INTERVAL: u32 = 3;
    let threads = Threads::in_snapshot(snapshot);
    let waiting = threads.mean(may_wait_for_storage);
    snapshot.look_count >= MIN_LOOKS_IN_INTERVAL
        && waiting >= 0.5
        && waiting > threads.in_state(ThreadState::Runnable)
}

/// The one child process that did nearly all the waiting for storage while others slept, with its
/// name. It may be a background task that no client waits for.
pub fn only_waiting_child<'a>(evidence: &Evidence<'a>) -> Option<(u32, &'a str)> {
    const MIN_SHARE: f64 = 0.9;
    let threads = evidence.threads;
    let application = evidence.scope.application.as_ref()?;
    let waits = threads.sightings().filter(|sighting| may_wait_for_storage(sighting.state));
    let longest = waits.max_by_key(|sighting| sighting.count)?;
    let waiting_in_process = threads.mean_of(|sighting| {
        sighting.process_id == longest.process_id && may_wait_for_storage(sighting.state)
    });
    let is_alone = waiting_in_process >= MIN_SHARE * threads.mean(may_wait_for_storage);
    // The first process usually sleeps, so one sleeper shows no other worker.
    let do_others_sleep = threads.mean(sleeps) >= 2.0;
    (is_alone && do_others_sleep && longest.process_id != application.process_id)
        .then_some((longest.process_id, longest.process_name.as_str()))
}

pub fn time_of(evidence: &Evidence<'_>, application: &Application) -> ApplicationTime {
    let (running_threads, cpu_waiting_threads) = running_and_waiting_for_cpu(evidence);
    ApplicationTime {
        pid: application.process_id,
        process: application.name.clone(),
        running_threads,
        cpu_waiting_threads,
        storage_waiting_threads: evidence.threads.mean(waits_for_file),
        async_waiting_threads: evidence.threads.in_state(ThreadState::AsyncIo),
        blocked_threads: evidence.threads.mean(is_blocked),
        sleeping_threads: evidence
            .threads
            .mean(|state| sleeps(state) && state != ThreadState::AsyncIo),
    }
}

/// A thread that is runnable for longer than it runs has waited for a CPU.
fn running_and_waiting_for_cpu(evidence: &Evidence<'_>) -> (f64, f64) {
    if evidence.application_programs().next().is_none() {
        return (runnable(evidence), 0.0);
    }
    let running = evidence.application_total(|program| program.running_threads);
    (running, (runnable(evidence) - running).max(0.0))
}

/// What an application that does not wait for storage does with its time.
fn use_of_time(evidence: &Evidence<'_>) -> Reason {
    let threads = evidence.threads;
    let (running_threads, cpu_waiting_threads) = running_and_waiting_for_cpu(evidence);
    let storage_waiting_threads = threads.mean(may_wait_for_storage);
    if cpu_waiting_threads >= 0.5 && cpu_waiting_threads >= 1.5 * running_threads {
        return Reason::ApplicationWaitsForCpu {
            running_threads,
            cpu_waiting_threads,
            cpu_throttled_pct: evidence.machine.cpu_throttled_pct,
            cpu_steal_pct: evidence.machine.cpu_steal_pct,
        };
    }
    if running_threads + cpu_waiting_threads >= 0.6 {
        return Reason::CpuBound { running_threads, storage_waiting_threads };
    }
    let if_seen = |state| evidence.scope.sees_waits.then(|| threads.in_state(state));
    Reason::WaitingElsewhere {
        running_threads,
        storage_waiting_threads,
        sleeping_threads: threads.mean(sleeps),
        lock_waiting_threads: if_seen(ThreadState::Lock),
        event_waiting_threads: if_seen(ThreadState::Event),
        stopped_threads: threads.in_state(ThreadState::Stopped),
    }
}
