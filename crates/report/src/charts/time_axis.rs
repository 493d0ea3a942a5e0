//! The time axis that the charts of one run share, with its warm-up, stalls and events.

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::{OutsideEvent, Stall};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::plotly::{
    GREEN, GREY, PURPLE, RED, hover_label, merge, round_for_chart, shaded_band, vertical_line,
    with_legend_entry,
};

/// A chart marks at most this many stalls, this many events and this many checkpoints.
const MAX_MARKS: usize = 100;
/// An event that is this near to the run is still shown.
const EVENT_TOLERANCE_S: f64 = 1.0;
/// How high up in the chart the events' markers are, from 0 to 1.
const EVENT_MARKER_HEIGHT: f64 = 0.97;

/// The x value of a moment of the run: its time in UTC if that is known, or else its offset. The
/// time has no zone, so that Plotly shows it as it is written.
pub fn x_value(run: &Run, offset_s: f64) -> Value {
    match run.time_at(offset_s) {
        Some(time) => json!(time.strftime("%Y-%m-%d %H:%M:%S%.3f").to_string()),
        None => json!(round_for_chart(offset_s)),
    }
}

#[derive(Debug)]
struct EventMark<'a> {
    offset_s: f64,
    text: &'a str,
}

#[derive(Debug)]
pub struct TimeAxis<'a> {
    run: &'a Run,
    events: Vec<EventMark<'a>>,
}

fn end_s(run: &Run) -> f64 {
    run.warmup_s + run.duration_s
}

impl<'a> TimeAxis<'a> {
    /// Keeps those of the events that happened during the run.
    pub fn new(run: &'a Run, events: &'a [OutsideEvent]) -> TimeAxis<'a> {
        let shown_range_s = -EVENT_TOLERANCE_S..=end_s(run) + EVENT_TOLERANCE_S;
        let event_mark = |event: &'a OutsideEvent| {
            let time: Timestamp = event.at.parse().ok()?;
            let offset_s = time.duration_since(run.time_at(0.0)?).as_secs_f64();
            Some(EventMark { offset_s, text: &event.text })
        };
        let marks = events.iter().filter_map(event_mark);
        let events = marks.filter(|mark| shown_range_s.contains(&mark.offset_s)).take(MAX_MARKS);
        TimeAxis { run, events: events.collect() }
    }

    fn x(&self, offset_s: f64) -> Value {
        x_value(self.run, offset_s)
    }

    pub fn layout(&self) -> Value {
        let title = if self.run.time_at(0.0).is_some() { "Time (UTC)" } else { "Time (s)" };
        let event_offsets_s = self.events.iter().map(|event| event.offset_s);
        let first_s = event_offsets_s.clone().fold(0.0, f64::min);
        // A hung run ends long after its last interval.
        let stall_ends_s = self.run.stalls.iter().map(|stall| stall.start_s + stall.duration_s);
        let last_s = event_offsets_s.chain(stall_ends_s).fold(end_s(self.run), f64::max);
        json!({
            "xaxis": { "title": { "text": title }, "range": [self.x(first_s), self.x(last_s)] },
            // This hidden axis holds the events' markers at a fixed height.
            "yaxis2": { "overlaying": "y", "range": [0, 1], "visible": false, "fixedrange": true },
            "shapes": self.shapes(),
            "hovermode": "x unified",
            "showlegend": true,
        })
    }

    fn shapes(&self) -> Vec<Value> {
        let mut shapes = Vec::new();
        if self.run.warmup_s > 0.0 {
            let warmup = shaded_band(self.x(0.0), self.x(self.run.warmup_s), GREY);
            shapes.push(with_legend_entry(warmup, "warm-up"));
        }

        let mut longest_stalls: Vec<&Stall> = self.run.stalls.iter().collect();
        longest_stalls.sort_by(|a, b| b.duration_s.total_cmp(&a.duration_s));
        let stall_bands = longest_stalls.into_iter().map(|stall| self.stall_band(stall));
        add_marks(&mut shapes, stall_bands, "stall");

        shapes
            .extend(self.events.iter().map(|event| vertical_line(self.x(event.offset_s), PURPLE)));

        let checkpoint_lines = self
            .run
            .intervals
            .iter()
            .filter(|interval| interval.checkpoints.is_some_and(|count| count > 0.0))
            .map(|interval| vertical_line(self.x(interval.start_s), GREEN));
        add_marks(&mut shapes, checkpoint_lines, "checkpoint");
        shapes
    }

    fn stall_band(&self, stall: &Stall) -> Value {
        let band =
            shaded_band(self.x(stall.start_s), self.x(stall.start_s + stall.duration_s), RED);
        // The outline keeps a short stall visible in a long run.
        merge(band, json!({ "line": { "color": RED, "width": 2 } }))
    }

    /// The markers that show an event's text under the mouse, if there are any events.
    pub fn event_trace(&self) -> Option<Value> {
        if self.events.is_empty() {
            return None;
        }
        Some(json!({
            "name": "event",
            "mode": "markers",
            "marker": { "symbol": "triangle-down", "size": 11, "color": PURPLE },
            "yaxis": "y2",
            "cliponaxis": false,
            "x": Vec::from_iter(self.events.iter().map(|event| self.x(event.offset_s))),
            "y": vec![EVENT_MARKER_HEIGHT; self.events.len()],
            "text": Vec::from_iter(self.events.iter().map(|event| hover_label(event.text))),
            "hovertemplate": "%{text}<extra></extra>",
        }))
    }
}

/// Adds marks of one kind, which share one entry in the legend.
fn add_marks(shapes: &mut Vec<Value>, marks: impl Iterator<Item = Value>, legend_name: &str) {
    let mut marks = marks.take(MAX_MARKS);
    if let Some(first_mark) = marks.next() {
        shapes.push(with_legend_entry(first_mark, legend_name));
        shapes.extend(marks);
    }
}
