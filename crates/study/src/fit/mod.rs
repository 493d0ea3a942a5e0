//! Fits a workload to observed I/O, and says which of its values were measured.

mod counters;
mod fidelity;
mod locality;
mod profile;
mod reuse;
mod streams;

use std::collections::BTreeMap;

pub use counters::from_counters;
pub use fidelity::fidelity;
use iogauge_core::observe::{Basis, Observed, Value};
use iogauge_core::workload::{Stream, Test, to_toml};
pub use profile::Profile;

#[derive(Debug, Clone, Default)]
pub struct Fit {
    pub test: Test,
    pub observed: Observed,
    pub values: BTreeMap<&'static str, Value>,
    pub notes: Vec<String>,
    /// Only from a profile that follows reuse.
    reuse: Option<reuse::Reuse>,
}

/// Three significant digits: more would claim too much.
fn rounded(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

impl Fit {
    fn new(observed: Observed) -> Fit {
        Fit {
            test: Test { name: "captured".to_owned(), ..Test::default() },
            observed,
            ..Fit::default()
        }
    }

    fn measured(&mut self, keys: &[&'static str]) {
        self.values
            .extend(keys.iter().map(|key| (*key, Value { basis: Basis::Measured, remark: None })));
    }

    fn assumed(&mut self, key: &'static str, why: &str) {
        self.values.insert(key, Value { basis: Basis::Assumed, remark: Some(why.to_owned()) });
    }

    /// A paced stream keeps the default depth unless it needs more, since there the depth is only a limit.
    fn set_depth(&mut self, stream: &mut Stream, depth: Option<f64>) {
        match depth {
            Some(depth) if depth >= 7.5 || !stream.is_paced() => {
                stream.depth = (depth.round() as u32).clamp(1, 65_536);
                self.measured(&["depth"]);
            }
            _ if !self.values.contains_key("depth") => self.assumed("depth", "the default"),
            _ => {}
        }
    }

    /// The workload file, with the basis of each value beside it.
    pub fn to_toml(&self) -> String {
        let basis = |key: &str| {
            let value = self.values.get(key)?;
            let word = if value.basis == Basis::Measured { "measured" } else { "assumed" };
            Some(
                value.remark.as_ref().map_or(word.to_owned(), |remark| format!("{word}: {remark}")),
            )
        };
        let line = |line: &str| match line.split(" = ").next().unwrap_or_default() {
            // Left out, so that `capacity` may open it up.
            "depth"
                if line == format!("depth = {}", Stream::default().depth)
                    && self.values.get("depth").is_some_and(|own| own.basis == Basis::Assumed) =>
            {
                let seen = self.observed.depth.map_or("not measured".to_owned(), |depth| {
                    format!("measured: {} on average", rounded(depth))
                });
                format!("# The depth is left at its default ({seen}).\n")
            }
            "mix" => format!(
                "mix = [{}\n",
                String::from_iter(
                    ["block-size", "read", "random"]
                        .map(|key| format!("\n  # {key} {}", basis(key).unwrap_or_default()))
                )
            ),
            key => basis(key).map_or(format!("{line}\n"), |basis| format!("{line:24} # {basis}\n")),
        };
        format!(
            "# Made by `iogauge capture`. It holds none of the application's data or paths.\n\n{}",
            String::from_iter(to_toml(std::slice::from_ref(&self.test)).lines().map(line))
        )
    }
}
