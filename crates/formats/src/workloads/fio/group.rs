//! Puts the fio jobs that run at the same time into one test.

use std::collections::BTreeMap;

use iogauge_core::Refusal;
use iogauge_core::stats::{MAX_STEADY_ROUNDS, MIN_STEADY_ROUNDS};
use iogauge_core::workload::{EngineKind, Pace, Poll, Slo, Stream, Test};

use super::load::JobLoad;
use super::{content, depth_search, replay, verification};
use crate::workloads::assemble::{StreamOnPath, test_with_streams};
use crate::workloads::notes::ImportNotes;

pub fn to_tests(loads: Vec<JobLoad>, notes: &mut ImportNotes) -> Result<Vec<Test>, Refusal> {
    // In fio, `exitall` in any job applies to them all.
    let exits_all = loads.iter().any(|load| load.job.raw_value("exitall").is_some());
    let mut groups = concurrent_groups(loads, notes);
    let group_count = groups.len();
    content::check_global_duplicates(&mut groups, notes);
    verification::connect_checks_to_writers(&mut groups, notes);
    let mut tests = Vec::new();
    for (index, group) in groups.iter_mut().enumerate() {
        let mut test = Test { name: joined_names(group), ..Test::default() };
        replay::check_runs_alone(group, notes);
        apply_times(group, &mut test, notes);
        apply_steady_state(group, &mut test, notes);
        depth_search::apply_to_test(group, &mut test, notes);
        apply_engine(group, &mut test, notes);
        apply_flow(group, notes);
        if exits_all {
            apply_exit(group, index + 1 == group_count, notes);
        }
        tests.push(finish_test(test, group, notes)?);
    }
    Ok(tests)
}

/// A job starts the next group if it waits for all jobs of the last one. No group is empty.
fn concurrent_groups(loads: Vec<JobLoad>, notes: &mut ImportNotes) -> Vec<Vec<JobLoad>> {
    let mut groups: Vec<Vec<JobLoad>> = Vec::new();
    for load in loads {
        let Some(group) = groups.last_mut().filter(|_| !load.timing.waits_for_earlier_jobs) else {
            groups.push(vec![load]);
            continue;
        };
        let awaited_name = load.job.raw_value("wait_for");
        if awaited_name == group[0].job.raw_value("wait_for") {
            group.push(load);
        } else if group.iter().all(|earlier| Some(earlier.job.name.as_str()) == awaited_name) {
            groups.push(vec![load]);
        } else {
            let reason = "in iogauge, a job waits either for all jobs before it or for none";
            let waiting_job = if awaited_name.is_some() { &load.job } else { &group[0].job };
            waiting_job.report_unmapped("wait_for", reason, notes);
            group.push(load);
        }
    }
    groups
}

fn joined_names(group: &[JobLoad]) -> String {
    let mut names: Vec<&str> = group.iter().map(|load| load.stream.name.as_str()).collect();
    names.dedup();
    names.join("+")
}

/// A time that all jobs share is the test's. Otherwise each stream has its own.
fn apply_times(group: &mut [JobLoad], test: &mut Test, notes: &mut ImportNotes) {
    let first = group[0].timing.clone();
    if let Some(differing) = group.iter().find(|load| load.timing.ramp_s != first.ramp_s) {
        let reason = "its ramp_time differs from that of the jobs that run with it, and iogauge \
                      gives them all the longest";
        notes.add_unmapped(&differing.job.line, &format!("[{}]", differing.job.name), reason);
    }
    test.warmup_s = group.iter().map(|load| load.timing.ramp_s).reduce(f64::max);

    let shared_delay_s =
        group.iter().map(|load| load.timing.start_delay_s).fold(f64::MAX, f64::min);
    if shared_delay_s > 0.0 {
        notes.add_note(format!(
            "fio would wait {shared_delay_s} s before it starts `{}`. iogauge starts it at once.",
            test.name
        ));
    }
    let share_their_times = group.iter().all(|load| {
        load.timing.runtime_s == first.runtime_s && load.timing.start_delay_s == shared_delay_s
    });
    if share_their_times {
        test.duration_s = first.runtime_s;
        return;
    }
    for JobLoad { stream, timing, .. } in group {
        stream.lifetime.duration_s = timing.runtime_s;
        stream.lifetime.delay_s =
            Some(timing.start_delay_s - shared_delay_s).filter(|&delay_s| delay_s > 0.0);
    }
}

/// fio stops once a window of time is steady. iogauge waits for such a window, and then measures.
fn apply_steady_state(group: &[JobLoad], test: &mut Test, notes: &mut ImportNotes) {
    let windows_s = group.iter().filter_map(|load| load.timing.steady_window_s);
    let Some(window_s) = windows_s.reduce(f64::max) else { return };
    let has_own_times = |load: &JobLoad| {
        load.stream.lifetime.duration_s.is_some() || load.stream.lifetime.delay_s.is_some()
    };
    if group.iter().any(has_own_times) {
        for load in group {
            let reason = "iogauge waits for a steady state only if all jobs have the same times";
            load.job.report_unmapped("steadystate", reason, notes);
        }
        return;
    }
    let round_s = (window_s / MIN_STEADY_ROUNDS as f64).ceil();
    let duration_s = test.duration_s.unwrap_or(window_s).min(window_s);
    test.steady_round_s = Some(round_s as u64);
    test.warmup_s = None;
    test.duration_s = Some(duration_s);
    notes.add_note(format!(
        "`steadystate` became `steady-state`, which uses the SNIA rule instead of fio's criterion. \
         iogauge runs up to {MAX_STEADY_ROUNDS} rounds of {round_s} s until the last \
         {MIN_STEADY_ROUNDS} are steady, and then measures for {duration_s} s."
    ));
}

fn apply_engine(group: &[JobLoad], test: &mut Test, notes: &mut ImportNotes) {
    let first = group[0].engine;
    if group.iter().all(|load| load.engine.kind == first.kind) {
        test.engine = first.kind;
    } else if let Some(load) = group.iter().find(|load| load.engine.kind == EngineKind::Null) {
        let reason =
            "the jobs that run with it do real I/O, so in iogauge this job would do real I/O too";
        load.job.report_unmapped("ioengine", reason, notes);
    }
    if group.iter().all(|load| load.engine.poll == first.poll) {
        test.poll = first.poll;
        return;
    }
    for load in group.iter().filter(|load| load.engine.poll != Poll::Off) {
        let key = if load.engine.poll == Poll::Device { "hipri" } else { "sqthread_poll" };
        load.job.report_unmapped(key, "in iogauge, all streams of a test poll alike", notes);
    }
}

/// One job alone in a flow has nothing to keep pace with.
fn apply_flow(group: &mut [JobLoad], notes: &mut ImportNotes) {
    let mut members: Vec<&mut JobLoad> =
        group.iter_mut().filter(|load| load.timing.flow.is_some()).collect();
    let [first, _, ..] = &members[..] else { return };
    let flow_id = |load: &JobLoad| load.job.raw_value("flow_id").unwrap_or("0").to_owned();
    let first_id = flow_id(first);
    let can_be_weighted = members
        .iter()
        .all(|load| flow_id(load) == first_id && load.stream.lifetime.delay_s.is_none());
    for JobLoad { stream, timing, job, .. } in members.iter_mut().map(|load| &mut **load) {
        if can_be_weighted {
            stream.weight = timing.flow.map(|flow| flow.saturating_mul(stream.workers));
        } else {
            let reason = "iogauge has one flow in a test, of jobs without a start delay";
            job.report_unmapped("flow", reason, notes);
        }
    }
    if can_be_weighted {
        keep_only_limiting_rate(&mut members, notes);
    }
}

/// A rate is an upper limit in fio. In a flow, only the lowest for its weight is ever reached.
fn keep_only_limiting_rate(members: &mut [&mut JobLoad], notes: &mut ImportNotes) {
    let iops_per_weight = |stream: &Stream| Some(stream.rate_iops()? / f64::from(stream.weight?));
    let mut paced: Vec<(f64, &mut Stream)> = members
        .iter_mut()
        .filter_map(|load| Some((iops_per_weight(&load.stream)?, &mut load.stream)))
        .collect();
    paced.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (_, stream) in paced.into_iter().skip(1) {
        stream.pace = Pace::FlatOut;
        notes.add_note(format!(
            "The rate of `{}` is left out, because `flow` and the rate of another job already keep \
             it within that rate.",
            stream.name
        ));
    }
}

/// A job that ends also ends those of its reporting group, unless `exit_what` names more.
fn apply_exit(group: &mut [JobLoad], is_last_group: bool, notes: &mut ImportNotes) {
    let job_count = group.len();
    for reporting_group in group.chunk_by_mut(|_, next| next.job.raw_value("new_group").is_none()) {
        let member_count = reporting_group.len();
        for JobLoad { stream, job, .. } in reporting_group {
            let scope = job.raw_value("exit_what").unwrap_or("group");
            let ended_count = if scope == "group" { member_count } else { job_count };
            stream.lifetime.ends_test = ended_count > 1 && stream.lifetime.has_end();
            if scope == "all" && !is_last_group {
                job.report_unmapped("exit_what", "iogauge goes on with the later tests", notes);
            } else if stream.lifetime.ends_test && ended_count < job_count {
                let reason =
                    "iogauge ends all streams of the test, and not only one reporting group";
                job.report_unmapped("exitall", reason, notes);
            }
        }
    }
}

fn finish_test(test: Test, group: &[JobLoad], notes: &mut ImportNotes) -> Result<Test, Refusal> {
    if group.iter().any(|load| load.stream.lifetime.has_amount()) {
        notes.add_note(
            "Unless a job has both `time_based` and `runtime`, it ends when it has transferred its \
             amount of data, in fio and in iogauge. That may be too soon for a steady figure. To run \
             for a time instead, use --passes none --amount none --duration TIME.",
        );
    }
    if group.len() > 1 {
        notes.add_note("Jobs without `stonewall` between them run at the same time, as in fio.");
    }
    let streams = group
        .iter()
        .map(|load| StreamOnPath { stream: load.stream.clone(), path: load.path.clone() })
        .collect();
    let mut test = test_with_streams(test, streams, &group[0].job.line, notes)?;
    name_verified_data(&mut test, group);
    let mut objectives = Vec::new();
    for (load, stream) in group.iter().zip(test.streams()) {
        let prefix = if group.len() > 1 { format!("{}.", stream.name) } else { String::new() };
        for objective in &load.objectives {
            objectives.push(Slo::parse(&format!("{prefix}{objective}"))?);
        }
    }
    test.slo = objectives;
    Ok(test)
}

/// Each set of verified data gets the name by which other jobs find it, unless another set has
/// taken that name.
fn name_verified_data(test: &mut Test, group: &[JobLoad]) {
    let mut old_names_by_new_name = BTreeMap::new();
    for (stream, load) in test.streams_mut().iter_mut().zip(group) {
        if !stream.content.verify {
            continue;
        }
        let new_name = verification::data_name(load);
        let old_name = stream.data_name().to_owned();
        if *old_names_by_new_name.entry(new_name.clone()).or_insert(old_name.clone()) == old_name {
            stream.working_set.data = Some(new_name);
        }
    }
}
