//! Finds the highest queue depth at which a stream keeps to its latency target. Each depth is tried
//! in a short run of the whole test, which is not part of the result.

use iogauge_core::Error;
use iogauge_core::judge::Evidence;
use iogauge_core::runner::Event;
use iogauge_core::schema::v1::result::Status;
use iogauge_core::units::{show_ns, show_seconds};
use iogauge_core::workload::{LatencyTarget, Test};

use super::context::{RunContext, TaskError};
use super::execute::execute;
use crate::layout::TestLayout;
use crate::random::scramble;

/// The search of one stream. It doubles the depth until one is too slow, and then bisects.
#[derive(Debug)]
struct Search {
    stream_index: usize,
    target: LatencyTarget,
    max_depth: u32,
    /// Zero until a depth has kept to the target.
    highest_within: u32,
    lowest_beyond: Option<u32>,
    /// Each depth that was tried with its latency, in words.
    trials: Vec<String>,
}

impl Search {
    /// `None` when the search is over.
    fn next_depth(&self) -> Option<u32> {
        let depth = match self.lowest_beyond {
            Some(beyond) => u32::midpoint(self.highest_within, beyond),
            None => (2 * self.highest_within).clamp(1, self.max_depth),
        };
        (depth > self.highest_within).then_some(depth)
    }

    fn best_depth(&self) -> u32 {
        self.highest_within.max(1)
    }

    /// Returns the trial in words.
    fn record(&mut self, depth: u32, latency_ns: Option<u64>) -> String {
        if latency_ns.is_some_and(|latency_ns| latency_ns <= self.target.limit_ns) {
            self.highest_within = depth;
        } else {
            self.lowest_beyond = Some(depth);
        }
        let latency = latency_ns.map_or("unknown".to_owned(), |ns| show_ns(ns as f64));
        let trial = format!("{latency} at depth {depth}");
        self.trials.push(trial.clone());
        trial
    }

    fn describe_result(&self, stream_name: &str, window_s: f64) -> String {
        let Search { target, highest_within: depth, .. } = *self;
        let result = match (depth, self.lowest_beyond) {
            (0, _) => format!("missed {target} even at depth 1, and is measured at that depth"),
            (_, None) => format!("kept to {target} up to its full depth of {depth}"),
            (_, Some(_)) => format!("kept to {target} up to depth {depth}, and is measured there"),
        };
        format!(
            "In trials of {} each, stream `{stream_name}` {result}. Its {} latency was {}.",
            show_seconds(window_s),
            target.metric_name(),
            self.trials.join(", ")
        )
    }
}

/// All streams are tried together, so the longest window applies. `None` if there is no search.
fn window_s(test: &Test) -> Option<f64> {
    let searching = test.streams().iter().filter(|stream| stream.latency_target().is_some());
    searching.map(|stream| stream.depth_search.window_or_default_s()).reduce(f64::max)
}

/// What a plan says about the time that the search adds to each run.
pub fn note_on_search_time(test: &Test) -> Option<String> {
    let window_s = window_s(test)?;
    let searching = test.streams().iter().filter(|stream| stream.latency_target().is_some());
    let max_depth = searching.map(|stream| stream.stated_depth()).max()?;
    let max_trials = (2 * max_depth.next_power_of_two().ilog2()).max(1);
    Some(format!(
        "Before each run, the search for the queue depth takes up to {} more.",
        show_seconds(f64::from(max_trials) * window_s)
    ))
}

/// Gives each stream that has a latency target the depth that was found, and adds a note on it.
pub fn search_depths(
    context: &mut RunContext<'_>,
    layout: &mut TestLayout,
    mut seed: u64,
) -> Result<(), TaskError> {
    let Some(window_s) = window_s(&layout.test) else { return Ok(()) };
    let mut searches = Vec::new();
    for (stream_index, stream) in layout.test.streams().iter().enumerate() {
        if let Some(target) = stream.latency_target() {
            searches.push(Search {
                stream_index,
                target,
                max_depth: stream.stated_depth(),
                highest_within: 0,
                lowest_beyond: None,
                trials: Vec::new(),
            });
        }
    }
    let mut window = one_window(layout, window_s);
    while searches.iter().any(|search| search.next_depth().is_some()) {
        for search in &searches {
            let depth = search.next_depth().unwrap_or(search.best_depth());
            window.test.streams_mut()[search.stream_index].depth = depth;
        }
        // With the same offsets, a trial would find the blocks of the last one in a cache.
        seed = scramble(seed.wrapping_add(1));
        let evidence = run_window(context, &window, seed)?;
        for search in &mut searches {
            let Some(depth) = search.next_depth() else { continue };
            let name = &window.test.streams()[search.stream_index].name;
            let trial =
                search.record(depth, evidence.latency_percentile_ns(name, search.target.pct));
            let metric = search.target.metric_name();
            let notice = format!("searching for the depth of `{name}`: {metric} is {trial}");
            context.sink.event(Event::Notice(&notice));
        }
    }
    for search in &searches {
        let stream = &mut layout.test.streams_mut()[search.stream_index];
        stream.depth = search.best_depth();
        stream.depth_search.max_depth = Some(search.max_depth);
        layout.run_notes.push(search.describe_result(&stream.name, window_s));
    }
    Ok(())
}

fn one_window(layout: &TestLayout, window_s: f64) -> TestLayout {
    let test = Test {
        warmup_s: Some(0.0),
        duration_s: Some(window_s),
        steady_round_s: None,
        ..layout.test.clone().without_lifetimes()
    };
    TestLayout {
        test,
        assignments: layout.assignments.clone(),
        notes: Vec::new(),
        run_notes: Vec::new(),
        ..*layout
    }
}

fn run_window(
    context: &mut RunContext<'_>,
    window: &TestLayout,
    seed: u64,
) -> Result<Evidence, TaskError> {
    let RunContext { storage, cancel, .. } = *context;
    let mut pass_on_notices = |event: Event<'_>| {
        if matches!(event, Event::Notice(_)) {
            context.sink.event(event);
        }
    };
    let mut quiet_context = RunContext { storage, sink: &mut pass_on_notices, cancel };
    let mut evidence = execute(&mut quiet_context, window, seed, true)?.evidence;
    let ending = &mut evidence.ending;
    if let Some(description) = ending.hung.take() {
        return Err(TaskError::Hung { description });
    }
    match (ending.status, ending.error.take()) {
        (Status::Complete, _) => Ok(evidence),
        (_, Some(error)) => Err(TaskError::failed(format!("in the search for the depth, {error}"))),
        (_, None) => Err(Error::Interrupted.into()),
    }
}
