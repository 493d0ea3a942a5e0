//! Horizontal bar charts, and those that put the runs or the hosts of a result side by side.

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::HostResult;
use iogauge_core::units::show_ns;
use iogauge_core::workload::Stream;
use serde_json::json;

use super::plotly::{
    Chart, ErrorBar, LIGHT_BLUE, ORANGE, error_bars, escape_label, hover_label, row_axis,
    with_title,
};
use crate::formatting::{Estimate, Quantity, optional_text};
use crate::names::run_title;
use crate::pages::figures::group_by_test;
use crate::summary::run_summary;

const ERROR_BAR_COLOUR: &str = "#66717f";
const CHARACTER_WIDTH_PX: usize = 8;
const MAX_BARS: usize = 120;
/// So many bars fit the chart that shows an answer.
pub const MAX_BARS_OF_ANSWER: usize = 12;
const MARGINS_HEIGHT_PX: usize = 80;
const BAR_HEIGHT_PX: usize = 38;

#[derive(Debug)]
pub struct Bar {
    pub name: String,
    pub value: Option<f64>,
    /// The low and the high end of the 95% confidence interval.
    pub interval: Option<(f64, f64)>,
    /// The load and the latency, without which a rate means nothing.
    pub hover_text: String,
    pub is_highlighted: bool,
}

#[derive(Debug)]
pub struct BarChart<'a> {
    pub title: &'a str,
    pub caption: &'a str,
    pub axis_title: &'a str,
    pub quantity: Quantity,
    pub bars: Vec<Bar>,
}

impl BarChart<'_> {
    pub fn into_chart(self) -> Chart {
        let text_of = |bar: &Bar| {
            optional_text(bar.value, |it| Estimate::within(self.quantity, it, bar.interval).text())
        };
        let value_texts = self.bars.iter().map(text_of).collect();
        self.into_chart_with(value_texts)
    }

    /// The values stand in a column to the right of the bars, where no error bar crosses them.
    pub fn into_chart_with(mut self, value_texts: Vec<String>) -> Chart {
        let mut caption = self.caption.to_owned();
        if self.bars.len() > MAX_BARS {
            self.bars.truncate(MAX_BARS);
            caption.push_str(&format!(" Only the first {MAX_BARS} are drawn."));
        }
        let bars = &self.bars;
        let values =
            bars.iter().map(|bar| bar.value.map(|value| self.quantity.to_axis_unit(value)));
        let colours = bars.iter().map(|bar| if bar.is_highlighted { ORANGE } else { LIGHT_BLUE });
        let hatching = bars.iter().map(|bar| if bar.is_highlighted { "/" } else { "" });
        let value_labels = (0..bars.len()).zip(&value_texts).map(|(row, text)| {
            json!({
                "text": format!("<b>{}</b>", escape_label(text)),
                "xref": "paper", "x": 1, "xanchor": "left", "y": row, "showarrow": false,
            })
        });
        let widest_text = value_texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
        let intervals: Vec<Option<ErrorBar>> = bars.iter().map(|bar| self.error_bar(bar)).collect();
        let trace = json!({
            "type": "bar",
            "orientation": "h",
            "y": Vec::from_iter(0..bars.len()),
            "x": Vec::from_iter(values),
            "error_x": error_bars(&intervals, ERROR_BAR_COLOUR),
            "marker": {
                "color": Vec::from_iter(colours),
                "pattern": {
                    "shape": Vec::from_iter(hatching),
                    "fillmode": "overlay",
                },
            },
            "customdata": Vec::from_iter(bars.iter().map(|bar| hover_label(&bar.hover_text))),
            "hovertemplate": "<b>%{x}</b><br>%{customdata}<extra></extra>",
        });
        let layout = json!({
            "xaxis": with_title(self.quantity.axis(), self.axis_title),
            "yaxis": row_axis(bars.iter().map(|bar| bar.name.clone())),
            "annotations": Vec::from_iter(value_labels),
            "margin": { "r": CHARACTER_WIDTH_PX * (widest_text + 1) },
            "bargap": 0.3,
            "showlegend": false,
        });
        Chart::new(self.title, &caption, vec![trace], layout)
            .with_height(MARGINS_HEIGHT_PX + BAR_HEIGHT_PX * bars.len())
    }

    fn error_bar(&self, bar: &Bar) -> Option<ErrorBar> {
        let value = bar.value?;
        let (low, high) = bar.interval?;
        Some(ErrorBar {
            below: self.quantity.to_axis_unit(value - low.max(0.0)),
            above: self.quantity.to_axis_unit(high - value),
        })
    }
}

fn rate_title(runs: &[&Run]) -> &'static str {
    if runs.iter().any(|run| run.test.is_application()) { "Per second" } else { "IOPS" }
}

/// The IOPS and the throughput of each run, if there are several.
pub fn run_charts(runs: &[&Run]) -> Vec<Chart> {
    [Quantity::Iops, Quantity::Throughput]
        .into_iter()
        .filter_map(|it| run_chart(runs, it))
        .collect()
}

/// The IOPS of different block sizes cannot be compared, so such runs are shown by their throughput.
pub fn main_run_chart(runs: &[&Run]) -> Option<Chart> {
    let block_bytes = |run: &Run| run.test.streams().iter().map(Stream::largest_block_bytes).max();
    let has_one_size = runs.windows(2).all(|pair| block_bytes(pair[0]) == block_bytes(pair[1]));
    let quantity = if has_one_size { Quantity::Iops } else { Quantity::Throughput };
    let mut chart = run_chart(&runs[..runs.len().min(MAX_BARS_OF_ANSWER)], quantity)?;
    if runs.len() > MAX_BARS_OF_ANSWER {
        chart.caption += &format!(" The first {MAX_BARS_OF_ANSWER} of {} are drawn.", runs.len());
    }
    Some(chart)
}

fn run_chart(runs: &[&Run], quantity: Quantity) -> Option<Chart> {
    let is_throughput = quantity == Quantity::Throughput;
    let tests = group_by_test(runs.iter().copied());
    let mut bars = Vec::new();
    for test_runs in &tests {
        for (number, run) in (1..).zip(test_runs) {
            let name = match (tests.len(), test_runs.len()) {
                (1, _) => format!("Run {number}"),
                (_, 1) => run_title(run),
                _ => format!("{}, run {number}", run_title(run)),
            };
            let bar = if is_throughput { throughput_bar(run) } else { iops_bar(run) };
            bars.push(Bar { name, ..bar });
        }
    }
    bars.retain(|bar| bar.value.is_some_and(|value| value > 0.0));
    if bars.len() < 2 {
        return None;
    }
    let (title, axis_title) = match rate_title(runs) {
        _ if is_throughput => ("Throughput of each run", quantity.axis_title()),
        "IOPS" => ("IOPS of each run", "IOPS"),
        axis_title => ("The rate of each run", axis_title),
    };
    let caption = "The error bars are 95% intervals, where a run has one.";
    Some(BarChart { title, caption, axis_title, quantity, bars }.into_chart())
}

fn iops_bar(run: &Run) -> Bar {
    Bar {
        name: run_title(run),
        value: run.ops.total.iops,
        interval: run.iops_ci95,
        hover_text: format!("{}: {}", run.test.describe_fully(), run_summary(run)),
        is_highlighted: false,
    }
}

fn throughput_bar(run: &Run) -> Bar {
    let total = &run.ops.total;
    let bytes_per_op = total.bytes as f64 / total.ops.max(1) as f64;
    Bar {
        value: total.bytes_per_s,
        interval: run.iops_ci95.map(|(low, high)| (low * bytes_per_op, high * bytes_per_op)),
        ..iops_bar(run)
    }
}

/// The IOPS of each host, if the run was made on other hosts.
pub fn hosts_chart(run: &Run) -> Option<Chart> {
    if run.hosts.len() < 2 {
        return None;
    }
    let host_bar = |host: &HostResult| {
        let latency = host.ops.total.latency_ns.mean.map_or("unknown".to_owned(), show_ns);
        Bar {
            name: host.name.clone(),
            value: host.ops.total.iops,
            interval: None,
            hover_text: format!("{}, mean latency {latency}", run.test.describe_fully()),
            is_highlighted: host.is_straggler,
        }
    };
    let mut bars: Vec<Bar> = run.hosts.iter().map(host_bar).collect();
    bars.sort_by(|a, b| a.value.unwrap_or(0.0).total_cmp(&b.value.unwrap_or(0.0)));
    let bar_chart = BarChart {
        title: &format!("Each host in {}", run_title(run)),
        caption: if run.hosts.iter().any(|host| host.is_straggler) {
            "The slowest host comes first. Stragglers are hatched."
        } else {
            "The slowest host comes first."
        },
        axis_title: rate_title(&[run]),
        quantity: Quantity::Iops,
        bars,
    };
    Some(bar_chart.into_chart())
}
