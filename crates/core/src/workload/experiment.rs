//! What a workload can add for `sweep`: the keys to vary, a disk layout, and commands that run
//! before and after each combination of values.

use crate::text::shell_word;
use crate::{Location, Refusal};

/// The keys of a disk layout. Only `sweep` takes them: as flags, as axes, or at the top of a file.
pub const LAYOUT_KEYS: [&str; 5] = ["disks", "stripe", "chunk", "fs", "cluster-size"];

/// The axes that choose the volumes of Kubernetes pods.
pub const VOLUME_KEYS: [&str; 3] = ["storage-class", "volume-mode", "volume-size"];

/// A key that a sweep varies, with the values to try.
#[derive(Debug, Clone, PartialEq)]
pub struct Axis {
    pub name: String,
    /// The values as they were typed.
    pub values: Vec<String>,
    /// The name is not one of iogauge's keys. Only the user's set-up command uses the values.
    pub is_custom: bool,
    pub location: Location,
}

impl Axis {
    /// Parses `KEY=A,B`. Values that contain commas are separated by semicolons instead.
    pub fn from_flag(text: &str) -> Result<Axis, Refusal> {
        let location = Location::Flag(format!("--vary {}", shell_word(text)));
        let Some((name, values)) = text.split_once('=') else {
            let refusal = Refusal::new(
                "--vary needs a key and its values, as KEY=A,B,...",
                "write it like --vary depth=1,4,16",
            );
            return Err(refusal.at(location));
        };
        let separator = if values.contains(';') { ';' } else { ',' };
        Ok(Axis {
            name: name.trim().to_owned(),
            values: values.split(separator).map(|value| value.trim().to_owned()).collect(),
            is_custom: false,
            location,
        })
    }
}

/// The settings of a sweep.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Experiment {
    pub axes: Vec<Axis>,
    /// Layout keys that have a single value. They are not columns of the sweep's table.
    pub layout: Vec<Axis>,
    /// A shell command that runs before each combination of values.
    pub setup: Option<String>,
    /// A shell command that runs after each combination of values.
    pub teardown: Option<String>,
}

impl Experiment {
    /// Adds the axes and layout keys of the command line. Each replaces any in the file that has
    /// the same name.
    pub fn override_with(&mut self, mut axes: Vec<Axis>, layout: Vec<Axis>) {
        for axis in &mut axes {
            axis.is_custom = self
                .axes
                .iter()
                .any(|file_axis| file_axis.name == axis.name && file_axis.is_custom);
        }
        let is_kept =
            |file_axis: &Axis| axes.iter().chain(&layout).all(|axis| axis.name != file_axis.name);
        self.axes.retain(is_kept);
        self.layout.retain(is_kept);
        self.axes.extend(axes);
        self.layout.extend(layout);
    }
}
