//! Progress on standard error: one changing line on a terminal, a few plain lines elsewhere.

use std::time::{Duration, Instant};

use iogauge_core::evidence::Sample;
use iogauge_core::result::Run;
use iogauge_core::runner::{Event, Sink};
use iogauge_core::text::printable;
use iogauge_core::units::{seconds, show_bytes, show_ns, show_number};

use crate::console;

const PLAIN_EVERY: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct Progress {
    on_screen: bool,
    /// The number of the present run, and of all runs.
    pub runs: (usize, usize),
    title: String,
    /// The varied values of the present run.
    varied: String,
    duration_s: Option<f64>,
    measured_s: f64,
    last_plain: Instant,
    last_chore: String,
}

impl Progress {
    pub fn new(runs: usize) -> Self {
        let on_screen = console::is_screen(&std::io::stderr());
        Progress {
            on_screen,
            runs: (0, runs),
            title: String::new(),
            varied: String::new(),
            duration_s: None,
            measured_s: 0.0,
            last_plain: Instant::now(),
            last_chore: String::new(),
        }
    }

    fn status(&mut self, text: &str, is_news: bool) {
        if self.on_screen {
            let line: String =
                printable(text).chars().take(console::width().saturating_sub(1)).collect();
            console::raw(&format!("\r\x1b[K{line}"));
        } else if is_news || self.last_plain.elapsed() >= PLAIN_EVERY {
            self.last_plain = Instant::now();
            console::say(text);
        }
    }

    pub fn next_run(&mut self, varied: &crate::session::Labels) {
        self.runs.0 += 1;
        self.varied = varied.iter().map(|(axis, value)| format!(" {axis}={value}")).collect();
    }

    pub fn clear(&self) {
        if self.on_screen {
            console::raw("\r\x1b[K");
        }
    }

    pub fn finished(&self, run: &Run) {
        if !self.on_screen && self.runs.1 != 1 {
            console::say(&format!("{}: {}", self.title, iogauge_report::summary(run)));
        }
    }

    fn second(&mut self, sample: &Sample) {
        let (total, duration_s) = (sample.tally().total(), seconds(sample.duration_ns).max(1e-9));
        self.measured_s += if sample.warmup { 0.0 } else { duration_s };
        let phase = match self.duration_s {
            _ if sample.warmup => "warming up".to_owned(),
            Some(all_s) => format!("{:.0} of {all_s:.0} s", self.measured_s),
            None => format!("{:.0} s", self.measured_s),
        };
        let latency =
            total.latency.mean_ns().map(|ns| format!(", {}", show_ns(ns))).unwrap_or_default();
        self.status(
            &format!(
                "{}: {phase}, {} IOPS{latency}",
                self.title,
                show_number(total.ops as f64 / duration_s)
            ),
            false,
        );
    }
}

impl Sink for Progress {
    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Chore { what, done_bytes, total_bytes } => {
                let amount = (total_bytes > 0).then(|| {
                    format!(": {} of {}", show_bytes(done_bytes), show_bytes(total_bytes))
                });
                let is_news = total_bytes > 0
                    && std::mem::replace(&mut self.last_chore, what.to_owned()) != what;
                self.status(&format!("{what}{}", amount.unwrap_or_default()), is_news);
            }
            Event::Started(setup) => {
                let count = if self.runs.1 > 1 {
                    format!("[{}/{}] ", self.runs.0, self.runs.1)
                } else {
                    String::new()
                };
                (self.title, self.duration_s, self.measured_s) = (
                    format!("{count}{}{}", setup.test.name, self.varied),
                    setup.test.duration_s,
                    0.0,
                );
                self.last_plain = Instant::now();
                self.status(&format!("{}: started", self.title), self.runs.1 == 1);
            }
            Event::Second(sample) => self.second(sample),
            Event::Notice(notice) => {
                self.clear();
                console::say(&format!("note: {notice}"));
            }
            Event::Interval(_) | Event::Ended(_) => {}
        }
    }
}
