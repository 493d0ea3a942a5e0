//! Figures of any unit against their limits, as bars that start at the limit.

use iogauge_core::schema::v1::result::Fit;
use serde_json::{Value, json};

use super::plotly::{Chart, GREEN, GREY, RED, escape_label, hover_label};
use crate::formatting::shortened;

const MAX_ROWS: usize = 7;
const MARGINS_HEIGHT_PX: usize = 70;
const ROW_HEIGHT_PX: usize = 50;
const MAX_LABEL_CHARS: usize = 90;
/// The ticks on each side of the limit, for ever larger margins. No bar passes the second tick.
const SCALES: [[f64; 2]; 4] = [[1.4, 2.0], [2.0, 4.0], [3.0, 10.0], [10.0, 100.0]];
/// If a figure is within this factor of its limit, huge margins are cut short so that it shows.
const CLOSE_FACTOR: f64 = 2.0;

#[derive(Debug)]
pub struct LimitRow {
    pub name: String,
    /// How many times better than its limit the figure is. Below 1, it misses the limit.
    pub headroom: f64,
    /// The figure and its limit in words.
    pub text: String,
    pub verdict: Fit,
}

#[derive(Debug)]
pub struct LimitChart<'a> {
    pub title: &'a str,
    pub caption: &'a str,
    /// What the line at the limit is called, such as `the objective`.
    pub limit_name: &'a str,
    pub rows: Vec<LimitRow>,
}

impl LimitRow {
    /// The axis counts powers of ten, so that twice and half are equally far from the limit.
    fn bar_length(&self, max_factor: f64) -> f64 {
        self.headroom.clamp(1.0 / max_factor, max_factor).log10()
    }

    /// How many times better or worse than its limit the figure is.
    fn factor(&self) -> f64 {
        self.headroom.max(1.0 / self.headroom)
    }

    /// It stands above the bar, where it has the whole width even on a phone.
    fn label(&self, position: usize) -> Value {
        let sign = match self.verdict {
            Fit::Yes => "✓",
            Fit::No => "✕",
            Fit::Undecided => "?",
        };
        let name = escape_label(&shortened(&self.name, MAX_LABEL_CHARS));
        json!({
            "text": format!("<b>{sign} {name}</b>: {}", escape_label(&self.text)),
            "xref": "paper", "x": 0, "xanchor": "left",
            "y": position as f64 - 0.17, "yanchor": "bottom",
            "name": "row label", "showarrow": false, "borderpad": 0, "align": "left",
        })
    }
}

impl LimitChart<'_> {
    pub fn into_chart(mut self) -> Option<Chart> {
        self.rows.retain(|row| !row.headroom.is_nan());
        if self.rows.is_empty() {
            return None;
        }
        let mut caption = self.caption.to_owned();
        if self.rows.len() > MAX_ROWS {
            caption += &format!(" The {MAX_ROWS} worst of {} are drawn.", self.rows.len());
            self.rows.sort_by(|a, b| {
                let is_met = |row: &LimitRow| row.verdict == Fit::Yes;
                is_met(a).cmp(&is_met(b)).then(a.headroom.total_cmp(&b.headroom))
            });
            self.rows.truncate(MAX_ROWS);
        }
        let rows = &self.rows;
        let scale = self.scale();
        let colours = rows.iter().map(|row| match row.verdict {
            Fit::Yes => GREEN,
            Fit::No => RED,
            Fit::Undecided => GREY,
        });
        let trace = json!({
            "type": "bar",
            "orientation": "h",
            "y": Vec::from_iter(0..rows.len()),
            "x": Vec::from_iter(rows.iter().map(|row| row.bar_length(scale[1]))),
            "width": 0.3,
            "marker": { "color": Vec::from_iter(colours) },
            "customdata": Vec::from_iter(rows.iter().map(|row| hover_label(&row.text))),
            "hovertemplate": "%{customdata}<extra></extra>",
        });
        let labels = rows.iter().enumerate().map(|(position, row)| row.label(position));
        let layout = json!({
            "xaxis": self.headroom_axis(scale),
            "yaxis": { "visible": false, "range": [rows.len() as f64 - 0.6, -0.7] },
            "annotations": Vec::from_iter(labels),
            "margin": { "l": 4, "t": 12 },
        });
        let chart = Chart::new(self.title, &caption, vec![trace], layout);
        Some(chart.with_height(MARGINS_HEIGHT_PX + ROW_HEIGHT_PX * rows.len()))
    }

    fn scale(&self) -> [f64; 2] {
        let has_close_row = self.rows.iter().any(|row| row.factor() < CLOSE_FACTOR);
        let scales = &SCALES[..SCALES.len() - usize::from(has_close_row)];
        let holds_all = |scale: &&[f64; 2]| self.rows.iter().all(|row| row.factor() <= scale[1]);
        *scales.iter().find(holds_all).unwrap_or(&scales[scales.len() - 1])
    }

    fn headroom_axis(&self, factors: [f64; 2]) -> Value {
        let is_cut_short = self.rows.iter().any(|row| row.factor() > factors[1]);
        let mut ticks = vec![(0.0, format!("<b>{}</b>", escape_label(self.limit_name)))];
        for factor in factors {
            let at_least = if is_cut_short && factor == factors[1] { "≥" } else { "" };
            ticks.push((factor.log10(), format!("{at_least}{factor}×<br>better")));
            ticks.push((-factor.log10(), format!("{at_least}{factor}×<br>worse")));
        }
        let (positions, texts): (Vec<f64>, Vec<String>) = ticks.into_iter().unzip();
        let reach = 1.12 * factors[1].log10();
        json!({
            "range": [-reach, reach],
            "tickvals": positions,
            "ticktext": texts,
            "tickangle": 0,
            "zerolinecolor": GREY,
            "zerolinewidth": 2,
        })
    }
}
