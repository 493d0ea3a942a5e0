//! A workload that was fitted to observed I/O, and its workload file.

use std::collections::BTreeMap;

use iogauge_core::judge::capture_caveats;
use iogauge_core::observe::DiskRates;
use iogauge_core::units::MIB;
use iogauge_core::workload::{
    Captured, Load, Pace, Profile, RateCurve, Size, Stream, Test, to_toml,
};

use super::cache_simulation::CacheSimulation;
use super::document::{Basis, KeyBasis, Observed};
use super::reuse::round_distance;
use super::saturation::counters_show_saturation;

const MIN_RATE_IOPS: f64 = 0.001;
const MAX_RATE_IOPS: f64 = 1e9;
const MAX_DEPTH: u32 = 65_536;
const MAX_COMMENT_CHARS: usize = 96;
/// A paced stream gets the measured queue depth only from about half of the default depth up.
const MIN_DEPTH_TO_SET: f64 = 7.5;
const MAX_WRITES_PER_FLUSH: f64 = 1e9;
/// A number of writes per flush that is this near to a whole number is rounded to it.
const FLUSH_ROUNDING_TOLERANCE: f64 = 0.04;

/// Which observed rate the workload gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RateBasis {
    Average,
    /// The rate of the busiest second, or of the busiest interval of a log.
    Peak,
}

#[derive(Debug, Clone, Default)]
pub struct FittedWorkload {
    pub test: Test,
    pub observed: Observed,
    /// Whether each key of the workload was measured or assumed.
    pub values: BTreeMap<&'static str, KeyBasis>,
    pub notes: Vec<String>,
    pub(super) cache_simulation: Option<CacheSimulation>,
    /// The reads and writes over time, as they were observed.
    pub(super) observed_curve: Option<RateCurve>,
}

/// Rounds to three significant digits, because more would suggest a precision that is not there.
pub fn round_to_three_digits(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

/// A measured rate, as the `rate` of a stream.
pub fn workload_rate(iops: f64) -> f64 {
    round_to_three_digits(iops).clamp(MIN_RATE_IOPS, MAX_RATE_IOPS)
}

impl FittedWorkload {
    pub(super) fn new(observed: Observed) -> FittedWorkload {
        let captured = Some(Captured::default());
        let test = Test { name: "captured".to_owned(), captured, ..Test::default() };
        FittedWorkload { test, observed, ..FittedWorkload::default() }
    }

    pub(super) fn captured_mut(&mut self) -> &mut Captured {
        self.test.captured.get_or_insert_default()
    }

    /// Looks for saturation in the counters that a disk had while it was traced.
    pub fn check_counters(&mut self, samples: &[DiskRates]) {
        self.captured_mut().is_saturated |= counters_show_saturation(samples);
    }

    /// Says that the load was seen from its start to its end, so that no cycle can be cut short.
    pub fn mark_as_whole(&mut self) {
        self.captured_mut().is_too_short = false;
    }

    /// Says that the application also did I/O on a volume that was not watched.
    pub fn mark_as_partial(&mut self) {
        self.captured_mut().is_partial = true;
    }

    /// Records the space that the application's files need. It is rounded down to whole MiB.
    pub fn set_data_bytes(&mut self, bytes: u64) {
        self.captured_mut().data_bytes = (bytes >= MIB).then_some(bytes / MIB * MIB);
    }

    /// Replaces the share of random operations by one that the user knows. A log stays sequential.
    pub fn set_random_pct(&mut self, random_pct: f64) {
        let streams = self.test.streams_mut().iter_mut();
        for stream in streams.filter(|stream| stream.working_set.target.is_none()) {
            for entry in &mut stream.mix {
                entry.random_pct = random_pct;
            }
            if !stream.seeks() {
                stream.hot_spots.skew = None;
                stream.hot_spots.drift_pct_per_min = None;
            }
        }
        self.mark_assumed("random", "given with --random");
    }

    pub(super) fn mark_measured(&mut self, keys: &[&'static str]) {
        for key in keys {
            self.values.insert(key, KeyBasis { basis: Basis::Measured, remark: None });
        }
    }

    pub(super) fn mark_assumed(&mut self, key: &'static str, reason: &str) {
        self.values
            .insert(key, KeyBasis { basis: Basis::Assumed, remark: Some(reason.to_owned()) });
    }

    /// For a paced stream the depth is only an upper limit, so a low depth is left at the default.
    pub(super) fn set_depth(&mut self, stream: &mut Stream, measured_depth: Option<f64>) {
        if let Some(depth) = measured_depth
            && (depth >= MIN_DEPTH_TO_SET || !stream.is_paced())
        {
            stream.depth = (depth.round() as u32).clamp(1, MAX_DEPTH);
            self.mark_measured(&["depth"]);
        } else if !self.values.contains_key("depth") {
            self.mark_assumed("depth", "the default");
        }
    }

    /// Gives a stream its profile. A mean depth would smooth the bursts, so the depth becomes the
    /// default, unless the measured one is higher.
    pub(super) fn set_profile(&mut self, stream_index: usize, profile: Profile) {
        let stream = &mut self.test.streams_mut()[stream_index];
        if let Pace::Rate(rate) = &mut stream.pace {
            rate.profile = Some(profile);
        }
        if stream.depth <= stream.default_depth() {
            stream.depth = stream.default_depth();
            self.mark_assumed("depth", "the default");
        }
        self.mark_measured(&["profile"]);
    }

    /// Adds a stream to the test, and makes it flush as often as was observed.
    pub(super) fn add_stream(&mut self, stream: Stream, writes_per_flush: Option<f64>) {
        let mut streams = self.test.streams().to_vec();
        match writes_per_flush {
            Some(writes_per_flush) if stream.writes() => {
                streams.extend(flushing_streams(stream, writes_per_flush));
            }
            _ => streams.push(stream),
        }
        self.test.load = Load::Streams(streams);
    }

    /// The workload file, with comments that say which values were measured or assumed.
    pub fn to_toml(&self) -> String {
        let mut text = String::from(
            "# Made by `iogauge capture`. It holds none of the application's data or paths.\n",
        );
        for caveat in capture_caveats(&self.test) {
            text += &comment(&format!("Warning: {caveat}"));
        }
        if self.test.has_profile() {
            text += &comment(
                "A profile is a list of TIME: IOPS. Where several rates follow one time, each \
                 lasts that long. The steps are scaled so that their mean is the stream's `rate`.",
            );
        }
        text.push('\n');
        let mut streams = self.test.streams().iter();
        let mut default_depth = 0;
        for line in to_toml(std::slice::from_ref(&self.test)).lines() {
            if line == "[[test.stream]]" {
                default_depth = streams.next().map_or(0, Stream::default_depth);
            }
            text.push_str(&self.commented_line(line, default_depth));
            text.push('\n');
        }
        text
    }

    fn commented_line(&self, line: &str, default_depth: u32) -> String {
        let (key, value) = line.split_once(" = ").unwrap_or((line, ""));
        match key {
            // `capacity` raises the queue depth only if the workload does not set it.
            "depth" if self.is_assumed("depth") && value.parse() == Ok(default_depth) => {
                let observation = match self.observed.depth {
                    Some(depth) => format!("measured: {} on average", round_to_three_digits(depth)),
                    None => "not measured".to_owned(),
                };
                format!("# The depth is left at its default ({observation}).")
            }
            // A comment cannot follow the first line of a text that has several.
            "profile" | "read-profile" | "write-profile" => line.to_owned(),
            "mix" => {
                let comments = ["block-size", "read", "random"].map(|key| {
                    format!("  # {key} {}", self.describe_basis(key).unwrap_or_default())
                });
                format!("{line}\n{}", comments.join("\n"))
            }
            _ => match self.describe_basis(key) {
                Some(basis) => format!("{line:24} # {basis}"),
                None => line.to_owned(),
            },
        }
    }

    fn is_assumed(&self, key: &str) -> bool {
        self.values.get(key).is_some_and(|value| value.basis == Basis::Assumed)
    }

    fn describe_basis(&self, key: &str) -> Option<String> {
        let KeyBasis { basis, remark } = self.values.get(key)?;
        match remark {
            Some(remark) => Some(format!("{basis}: {remark}")),
            None => Some(basis.to_string()),
        }
    }
}

/// The text as comment lines that fit a screen.
fn comment(text: &str) -> String {
    let mut lines = String::new();
    let mut line = String::from("#");
    for word in text.split_whitespace() {
        if line.len() + word.len() >= MAX_COMMENT_CHARS {
            lines += &std::mem::replace(&mut line, String::from("#"));
            lines.push('\n');
        }
        line += &format!(" {word}");
    }
    format!("{lines}{line}\n")
}

/// A stream flushes after a whole number of writes. To give a number in between, such as 1.5, a
/// stream with a rate is split into two that use the whole numbers on either side.
fn flushing_streams(mut stream: Stream, writes_per_flush: f64) -> Vec<Stream> {
    let writes_per_flush = writes_per_flush.clamp(1.0, MAX_WRITES_PER_FLUSH);
    let is_nearly_whole =
        (writes_per_flush / writes_per_flush.round() - 1.0).abs() <= FLUSH_ROUNDING_TOLERANCE;
    let total_iops = match stream.rate_iops() {
        Some(iops) if !is_nearly_whole => iops,
        _ => {
            stream.io.flush_every = Some(writes_per_flush.round() as u32);
            return vec![stream];
        }
    };

    if stream.seeks() {
        stream.working_set.data.get_or_insert_with(|| stream.name.clone());
    }
    if let Some(Size::Bytes(bytes)) = stream.working_set.size {
        // Two sequential writers on shared data would write the same blocks, so each gets half.
        let bytes = if stream.working_set.data.is_some() { bytes } else { bytes / 2 };
        let bytes = bytes.next_multiple_of(MIB).max(stream.largest_block_bytes());
        stream.working_set.size = Some(Size::Bytes(bytes));
    }

    let small_batch = writes_per_flush.floor();
    let large_batch = writes_per_flush.ceil();
    // With this share of the writes in small batches, the flushes per write come out right.
    let small_batch_share =
        (1.0 / writes_per_flush - 1.0 / large_batch) / (1.0 / small_batch - 1.0 / large_batch);
    let part = |name: String, batch_size: f64, share: f64| {
        let mut part = Stream { name, ..stream.clone() };
        part.io.flush_every = Some(batch_size as u32);
        part.set_rate_iops(workload_rate(total_iops * share));
        // A distance counts only the I/O of its own stream.
        for reuse in &mut part.hot_spots.reuse {
            reuse.within_bytes = round_distance(reuse.within_bytes as f64 * share);
        }
        part
    };
    vec![
        part(stream.name.clone(), small_batch, small_batch_share),
        part(format!("{}-batched", stream.name), large_batch, 1.0 - small_batch_share),
    ]
}
