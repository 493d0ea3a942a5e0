//! The set of charts that the page shows for one run.

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::OutsideEvent;
use iogauge_core::text::printable;
use serde::Serialize;
use serde_json::Value;

use super::heat_maps::{core_chart, latency_heat_map};
use super::percentiles;
use super::plotly::Chart;
use super::time_axis::TimeAxis;
use super::timelines::Timelines;
use crate::summary::run_summary;

/// `report.js` reads these fields by their names.
#[derive(Debug, Serialize)]
pub struct RunView {
    /// The run's entry in the drop-down list.
    label: String,
    caption: String,
    /// The x values of every trace that has none.
    x: Vec<Value>,
    /// The time from one of those values to the next.
    step_s: f64,
    /// The layout of every chart that has no x axis.
    layout: Value,
    charts: Vec<Chart>,
}

impl RunView {
    pub fn new(run: &Run, label: &str, events: &[OutsideEvent], max_points: usize) -> RunView {
        let time_axis = TimeAxis::new(run, events);
        let timelines = Timelines::new(run, max_points);
        let mut charts = timelines.charts();
        if let Some(event_trace) = time_axis.event_trace() {
            for chart in &mut charts {
                chart.data.push(event_trace.clone());
            }
        }
        let shows_time = timelines.has_enough_points();
        charts.extend(latency_heat_map(run, max_points).filter(|_| shows_time));
        charts.extend(percentiles::chart(run));
        charts.extend(core_chart(run, &timelines.slices).filter(|_| shows_time));

        let caption = format!("{label}. {}: {}.", run.test.describe_fully(), run_summary(run));
        RunView {
            label: printable(label).into_owned(),
            caption: printable(&caption).into_owned(),
            x: timelines.x_values(),
            step_s: timelines.step_s(),
            layout: time_axis.layout(),
            charts,
        }
    }
}
