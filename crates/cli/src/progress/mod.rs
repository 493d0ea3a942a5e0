//! Progress on standard error: a live view on a terminal, a few plain lines elsewhere.

mod view;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use iogauge_core::evidence::{Evidence, Sample, Setup};
use iogauge_core::result::{Check, Run, Verdict};
use iogauge_core::runner::{Event, Plan, Sink};
use iogauge_core::text::counted;
use iogauge_core::units::{seconds, show_bytes, show_ns, show_number, show_throughput};
use view::View;

use crate::console;
use crate::session::Labels;

const PLAIN_EVERY: Duration = Duration::from_secs(10);
/// More seconds than a terminal has columns.
const SECONDS_KEPT: usize = 400;

#[derive(Debug)]
pub struct Progress {
    on_screen: bool,
    /// The number of the present run, and of all runs; zero if that is not known.
    pub runs: (usize, usize),
    /// The varied values of the present run.
    varied: String,
    /// The least and the most time that the runs after this one take.
    later_s: (f64, f64),
    /// The same for the warm-up and the measuring of this one.
    phases_s: [(f64, f64); 2],
    spent_s: f64,
    /// The present run so far.
    evidence: Option<Evidence>,
    /// What the finished runs were warned of.
    earlier: Vec<Check>,
    /// The checks that a plain line has told of.
    told: Vec<String>,
    last_chore: String,
    view: View,
    last_plain: Instant,
}

fn less(range: (f64, f64), by: (f64, f64)) -> (f64, f64) {
    ((range.0 - by.0).max(0.0), (range.1 - by.1).max(0.0))
}

impl Progress {
    pub fn new(runs: usize, time_s: (f64, f64)) -> Self {
        Progress {
            on_screen: console::is_screen(&std::io::stderr()),
            runs: (0, runs),
            varied: String::new(),
            later_s: time_s,
            phases_s: Default::default(),
            spent_s: 0.0,
            evidence: None,
            earlier: Vec::new(),
            told: Vec::new(),
            last_chore: String::new(),
            view: View::default(),
            last_plain: Instant::now(),
        }
    }

    /// Redraws the view; or else prints `line`, if it is news or there has long been none.
    fn show(&mut self, line: &str, is_news: bool) {
        if self.on_screen {
            self.view.draw();
        } else if is_news || self.last_plain.elapsed() >= PLAIN_EVERY {
            self.last_plain = Instant::now();
            console::say(line);
        }
    }

    pub fn next_run(&mut self, varied: &Labels) {
        self.runs.0 += 1;
        self.varied = varied.iter().map(|(axis, value)| format!(" {axis}={value}")).collect();
    }

    pub fn clear(&self) {
        console::clear_view();
    }

    pub fn finished(&mut self, run: &Run) {
        let is_new = |check: &&Check| {
            check.status >= Verdict::Warn && self.earlier.iter().all(|known| known.id != check.id)
        };
        let named = |check: &Check| Check {
            message: format!("In {}: {}", run.title(), check.message),
            ..check.clone()
        };
        // A search overloads the storage on purpose.
        let fresh =
            Vec::from_iter(run.checks.iter().filter(is_new).filter(|_| self.runs.1 > 0).map(named));
        self.earlier.extend(fresh);
        if !self.on_screen && self.runs.1 != 1 {
            console::say(&format!("{}: {}", self.view.title, iogauge_report::summary(run)));
        }
    }

    fn started(&mut self, setup: &Setup) {
        let count = if self.runs.1 > 1 {
            format!("[{}/{}] ", self.runs.0, self.runs.1)
        } else {
            String::new()
        };
        let test = iogauge_core::workload::Test { repeat: 1, ..setup.test.clone() };
        let (warmup_s, whole_s) =
            (test.warmup_range_s(), Plan { tests: vec![test], ..Plan::default() }.time_s());
        (self.phases_s, self.later_s) =
            ([warmup_s, less(whole_s, warmup_s)], less(self.later_s, whole_s));
        self.view = View {
            title: format!("{count}{}{}", setup.test.name, self.varied),
            load: setup.test.describe_fully(),
            seconds: Some(VecDeque::new()),
            warnings: self.earlier.clone(),
            ..View::default()
        };
        self.evidence = Some(Evidence::new(setup.clone()));
        self.pass_time(true, 0.0);
        self.last_plain = Instant::now();
        self.show(&format!("{}: started", self.view.title), self.runs.1 == 1);
    }

    fn pass_time(&mut self, is_warmup: bool, duration_s: f64) {
        let [warmup, measuring] = &mut self.phases_s;
        match is_warmup {
            true => *warmup = less(*warmup, (duration_s, duration_s)),
            false => {
                (*warmup, *measuring) = ((0.0, 0.0), less(*measuring, (duration_s, duration_s)))
            }
        }
        self.spent_s += duration_s;
        let (least_s, most_s) =
            (warmup.0 + measuring.0 + self.later_s.0, warmup.1 + measuring.1 + self.later_s.1);
        let left = iogauge_core::units::show_time_range((
            least_s.round().min(most_s.round()),
            most_s.round(),
        ));
        let phase = if is_warmup { "warming up" } else { "measuring" };
        self.view.done = self.spent_s / (self.spent_s + most_s).max(1e-9);
        self.view.phase = format!("{phase}, {left} left");
    }

    fn second(&mut self, sample: &Sample) {
        let (tally, duration_s) = (sample.tally(), seconds(sample.duration_ns).max(1e-9));
        let total = tally.total();
        self.pass_time(sample.warmup, duration_s);
        let (iops, mean_ns) = (total.ops as f64 / duration_s, total.latency.mean_ns());
        self.view.figures = [
            match self.evidence.as_ref().and_then(|evidence| evidence.setup.test.app.as_ref()) {
                Some(app) => format!("{} {}s a second", show_number(iops), app.noun()),
                None => format!(
                    "{} IOPS, {}",
                    show_number(iops),
                    show_throughput(total.bytes as f64 / duration_s)
                ),
            },
            mean_ns.zip(total.latency.max_ns()).map_or(
                "no operation completed".to_owned(),
                |(mean, max)| {
                    format!("mean latency {}, max {}", show_ns(mean), show_ns(max as f64))
                },
            ),
        ];
        let kept = self.view.seconds.get_or_insert_default();
        kept.push_back([iops, mean_ns.unwrap_or(0.0)]);
        kept.drain(..kept.len().saturating_sub(SECONDS_KEPT));
        let mut concerns = self.evidence.as_mut().map_or(Vec::new(), |evidence| {
            evidence.count(sample);
            evidence.concerns()
        });
        // A log keeps its lines, so it gets only what is unlikely to pass.
        for check in concerns.iter().filter(|check| {
            !self.on_screen
                && self.runs.1 > 0
                && (check.status == Verdict::Fail || check.id == "stalls")
        }) {
            if !self.told.contains(&check.id) {
                console::say(&format!("so far, {}: {}", check.id, check.message));
                self.told.push(check.id.clone());
            }
        }
        if tally.errors > 0 {
            let message =
                format!("{} in the last second.", counted(tally.errors, "failed operation"));
            concerns.insert(0, Check { id: "errors".into(), status: Verdict::Warn, message });
        }
        let earlier = Vec::from_iter(
            self.earlier.iter().filter(|old| concerns.iter().all(|new| new.id != old.id)).cloned(),
        );
        self.view.warnings = [concerns, earlier].concat();
        let View { title, phase, figures: [rate, latency], .. } = &self.view;
        self.show(&format!("{title}: {phase}; {rate}, {latency}"), false);
    }

    fn chore(&mut self, what: &str, done_bytes: u64, total_bytes: u64) {
        let is_news =
            total_bytes > 0 && std::mem::replace(&mut self.last_chore, what.to_owned()) != what;
        let amount = (total_bytes > 0)
            .then(|| format!("{} of {}", show_bytes(done_bytes), show_bytes(total_bytes)));
        let line = amount.as_ref().map_or(what.to_owned(), |amount| format!("{what}: {amount}"));
        let done = done_bytes as f64 / total_bytes.max(1) as f64;
        let view = View {
            title: what.to_owned(),
            phase: amount.unwrap_or_default(),
            done,
            ..View::default()
        };
        // A run's own view outlasts a chore within it, such as the final flush.
        let own = std::mem::replace(&mut self.view, view);
        self.show(&line, is_news);
        self.view = own;
    }
}

impl Sink for Progress {
    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Chore { what, done_bytes, total_bytes } => {
                self.chore(what, done_bytes, total_bytes)
            }
            Event::Started(setup) => self.started(setup),
            Event::Second(sample) => self.second(sample),
            Event::Notice(notice) => console::say(&format!("note: {notice}")),
            Event::Hosts(rates) => {
                let mut rates = rates.to_vec();
                rates.sort_by(|a, b| a.1.total_cmp(&b.1));
                let shown = rates
                    .iter()
                    .take(40)
                    .map(|(name, iops)| format!("{name} {}", show_number(*iops)));
                self.view.hosts = format!("slowest first: {}", Vec::from_iter(shown).join(", "));
            }
            Event::Ready | Event::Interval(_) | Event::Ended(_) => {}
        }
    }
}
