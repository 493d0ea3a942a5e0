//! The content of a report, before it is rendered as text, Markdown, HTML or a worksheet.
//!
//! Every page has one shape. A page only fills the slots of [`Page`], and a renderer gets them from
//! [`Page::parts`], so neither can change the order.
//!
//! Every text that enters a page has its control characters escaped, so that a name from a
//! user or from a file cannot control the terminal.

mod answer;
mod section;

use std::cmp::Reverse;

pub use answer::{Answer, Figure};
use iogauge_core::schema::v1::result::Verdict;
use iogauge_core::text::printable;
pub use section::{Block, Item, PageTable, Section};

use crate::charts::plotly::Chart;

pub const MAX_FIGURES: usize = 4;
const MAX_NEXT_STEPS: usize = 3;
/// With a chart of this height, the first three parts of a page fit a window of 1280 by 900.
pub const MAX_CHART_HEIGHT_PX: usize = 400;
/// The title of the section with a page's main table.
pub const FIGURES_TITLE: &str = "The figures";

/// How much a page says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DetailLevel {
    /// Leaves out the folded sections, and cuts long lists short.
    Brief,
    Verbose,
    /// For a reader who did not see the test run. Adds all that is needed to repeat the test.
    Document,
}

/// How a text is emphasised. Each renderer chooses the colours.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Bold,
    Dim,
    Good,
    Warning,
    Bad,
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Tone::Good,
            Verdict::Unknown => Tone::Dim,
            Verdict::Warn => Tone::Warning,
            Verdict::Fail => Tone::Bad,
        }
    }
}

impl Tone {
    /// Worse news is graver.
    fn gravity(self) -> u8 {
        match self {
            Tone::Good => 0,
            Tone::Plain | Tone::Bold | Tone::Dim => 1,
            Tone::Warning => 2,
            Tone::Bad => 3,
        }
    }
}

#[derive(Debug)]
pub struct Page {
    pub detail: DetailLevel,
    title: String,
    subtitle: String,
    pub answer: Answer,
    figures: Vec<Figure>,
    chart: Option<Chart>,
    evidence: Vec<Section>,
    next_steps: Vec<String>,
    /// How many of the first steps are urgent.
    urgent_step_count: usize,
    warnings: Vec<Item>,
    notes: Vec<Item>,
    full_conclusion: Option<String>,
    folded: Vec<Section>,
    /// What the terminal names as the way to see the folded sections.
    pub command_that_unfolds: &'static str,
}

/// One part of a page. The variants are in the order of the page, and none of them is empty.
#[derive(Debug, Clone, Copy)]
pub enum Part<'a> {
    Answer(&'a Answer),
    Figures(&'a [Figure]),
    Chart(&'a Chart),
    /// The figures behind the answer, where they take the place of the chart.
    Evidence(&'a Section),
    NextSteps(&'a [String]),
    Warnings(&'a [Item]),
    Notes(&'a [Item]),
    /// It is folded.
    FullConclusion(&'a str),
    Folded(&'a Section),
}

impl Part<'_> {
    /// The first three parts need no heading.
    pub fn heading(self) -> Option<&'static str> {
        match self {
            Part::Answer(_) | Part::Figures(_) | Part::Chart(_) => None,
            Part::Evidence(section) | Part::Folded(section) => Some(section.title),
            Part::NextSteps(_) => Some("What to do next"),
            Part::Warnings(_) => Some("Warnings"),
            Part::Notes(_) => Some("Notes"),
            Part::FullConclusion(_) => Some("The conclusion in full"),
        }
    }

    pub fn is_folded(self) -> bool {
        matches!(self, Part::FullConclusion(_) | Part::Folded(_))
    }
}

/// Whether a format can show a chart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    TextOnly,
    WithCharts,
}

fn to_printable(text: &str) -> String {
    printable(text).into_owned()
}

fn section_titled<'a>(sections: &'a mut Vec<Section>, title: &'static str) -> &'a mut Section {
    let known_index = sections.iter().position(|section| section.title == title);
    let index = known_index.unwrap_or(sections.len());
    if known_index.is_none() {
        sections.push(Section { title, blocks: Vec::new() });
    }
    &mut sections[index]
}

impl Page {
    pub fn new(detail: DetailLevel, answer: Answer) -> Self {
        Page {
            detail,
            title: String::new(),
            subtitle: String::new(),
            answer,
            figures: Vec::new(),
            chart: None,
            evidence: Vec::new(),
            next_steps: Vec::new(),
            urgent_step_count: 0,
            warnings: Vec::new(),
            notes: Vec::new(),
            full_conclusion: None,
            folded: Vec::new(),
            command_that_unfolds: "--verbose",
        }
    }

    pub fn set_title(&mut self, title: &str, subtitle: &str) {
        self.title = to_printable(title);
        self.subtitle = to_printable(subtitle);
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    pub fn subtitle(&self) -> &str {
        &self.subtitle
    }

    /// Only the first few figures are shown, so the evidence must have them all.
    pub fn add_figure(&mut self, figure: Figure) {
        if self.figures.len() < MAX_FIGURES {
            self.figures.push(figure);
        }
    }

    pub fn add_figures(&mut self, figures: impl IntoIterator<Item = Figure>) {
        for figure in figures {
            self.add_figure(figure);
        }
    }

    pub fn has_figure_with_remark(&self, remark: &str) -> bool {
        self.figures.iter().any(|figure| figure.remark == remark)
    }

    /// The one chart that shows the answer.
    pub fn set_chart(&mut self, chart: Option<Chart>) {
        self.chart = chart.map(|chart| {
            let height_px = chart.height.min(MAX_CHART_HEIGHT_PX);
            chart.with_height(height_px)
        });
    }

    pub fn chart(&self) -> Option<&Chart> {
        self.chart.as_ref()
    }

    /// A section with the figures behind the answer. It is folded only if a chart stands for it.
    pub fn evidence(&mut self, title: &'static str) -> &mut Section {
        section_titled(&mut self.evidence, title)
    }

    pub fn has_evidence(&self, title: &str) -> bool {
        self.evidence.iter().any(|section| section.title == title && !section.is_empty())
    }

    /// Whole sentences. A command or a key may stand in backticks. Only the first few steps are shown.
    pub fn next_step(&mut self, text: &str) {
        self.insert_next_step(self.next_steps.len(), text);
    }

    /// A step that goes before those that the page has already.
    pub fn urgent_step(&mut self, text: &str) {
        if self.insert_next_step(0, text) {
            self.urgent_step_count += 1;
        }
    }

    /// Drops the steps that would follow from an answer that does not hold.
    pub fn keep_only_urgent_steps(&mut self) {
        self.next_steps.truncate(self.urgent_step_count);
    }

    /// For a page on which any other step would do harm.
    pub fn set_only_step(&mut self, text: &str) {
        self.next_steps.clear();
        self.urgent_step_count = 0;
        self.urgent_step(text);
    }

    /// Returns whether the step is new.
    fn insert_next_step(&mut self, index: usize, text: &str) -> bool {
        let text = to_printable(text);
        let is_new = !text.is_empty() && !self.next_steps.contains(&text);
        if is_new {
            self.next_steps.insert(index, text);
            self.next_steps.truncate(MAX_NEXT_STEPS);
        }
        is_new
    }

    /// A warning with a label of its own, such as `FAIL`. The gravest are listed first.
    pub fn alert(&mut self, tone: Tone, label: &str, text: &str) {
        let key = |tone: Tone| Reverse(tone.gravity());
        let index = self.warnings.partition_point(|warning| key(warning.tone) <= key(tone));
        self.warnings.insert(index, Item::new(tone, label, text));
    }

    pub fn warning(&mut self, text: &str) {
        self.alert(Tone::Warning, "WARN", text);
    }

    /// A note is never folded, because it may name something that was left out.
    pub fn note(&mut self, text: &str) {
        let note = Item::new(Tone::Dim, "Note", text);
        if !text.is_empty() && self.notes.iter().all(|known| known.text != note.text) {
            self.notes.push(note);
        }
    }

    pub fn notes<'a>(&mut self, notes: impl IntoIterator<Item = &'a String>) {
        for note in notes {
            self.note(note);
        }
    }

    /// The answer with all of its qualifications, in as many sentences as that takes.
    pub fn set_full_conclusion(&mut self, text: &str) {
        self.full_conclusion = Some(to_printable(text));
    }

    pub fn folded(&mut self, title: &'static str) -> &mut Section {
        section_titled(&mut self.folded, title)
    }

    pub fn parts(&self, medium: Medium) -> Vec<Part<'_>> {
        let chart = self.chart.as_ref().filter(|_| medium == Medium::WithCharts);
        let evidence = self.evidence.iter().filter(|section| !section.is_empty());
        let mut parts = vec![Part::Answer(&self.answer)];
        if !self.figures.is_empty() {
            parts.push(Part::Figures(&self.figures));
        }
        match chart {
            Some(chart) => parts.push(Part::Chart(chart)),
            None => parts.extend(evidence.clone().map(Part::Evidence)),
        }
        if !self.next_steps.is_empty() {
            parts.push(Part::NextSteps(&self.next_steps));
        }
        if !self.warnings.is_empty() {
            parts.push(Part::Warnings(&self.warnings));
        }
        if !self.notes.is_empty() {
            parts.push(Part::Notes(&self.notes));
        }
        if let Some(text) = &self.full_conclusion
            && *text != self.answer.sentence()
        {
            parts.push(Part::FullConclusion(text));
        }
        if chart.is_some() {
            parts.extend(evidence.map(Part::Folded));
        }
        parts.extend(self.folded.iter().filter(|section| !section.is_empty()).map(Part::Folded));
        parts
    }

    /// The full conclusion, or the answer if that says all.
    pub fn conclusion(&self) -> String {
        self.full_conclusion.clone().unwrap_or_else(|| self.answer.sentence())
    }
}
