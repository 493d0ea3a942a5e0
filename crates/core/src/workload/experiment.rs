//! What a workload file can add for `sweep`: axes, a disk layout, and commands around each setting.

use crate::{Place, Refusal};

/// The keys of a disk layout. They are flags, axes and top-level keys, but only of `sweep`.
pub const LAYOUT_KEYS: [&str; 5] = ["disks", "stripe", "chunk", "fs", "cluster-size"];

#[derive(Debug, Clone, PartialEq)]
pub struct Axis {
    pub name: String,
    /// As typed.
    pub values: Vec<String>,
    /// Its values mean something only to the set-up command.
    pub is_custom: bool,
    pub place: Place,
}

impl Axis {
    /// Reads `KEY=A,B`. Values that have commas of their own are parted by semicolons.
    pub fn from_flag(text: &str) -> Result<Axis, Refusal> {
        let place = Place::Flag(format!("--vary {}", crate::text::shell_word(text)));
        let refuse = || {
            Refusal::new("this is not KEY=A,B,...", "write it like --vary depth=1,4,16")
                .at(place.clone())
        };
        let (name, values) = text.split_once('=').ok_or_else(refuse)?;
        let values = values
            .split(if values.contains(';') { ';' } else { ',' })
            .map(|value| value.trim().to_owned());
        Ok(Axis { name: name.trim().to_owned(), values: values.collect(), is_custom: false, place })
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Experiment {
    pub axes: Vec<Axis>,
    /// Layout keys with one value, which are no column of the table.
    pub layout: Vec<Axis>,
    pub setup: Option<String>,
    pub teardown: Option<String>,
}

impl Experiment {
    /// Adds the command line's axes and layout keys, in place of the file's of the same name.
    pub fn override_with(&mut self, mut axes: Vec<Axis>, layout: Vec<Axis>) {
        for axis in &mut axes {
            axis.is_custom = self.axes.iter().any(|own| own.name == axis.name && own.is_custom);
        }
        let stays = |own: &Axis| axes.iter().chain(&layout).all(|axis| axis.name != own.name);
        self.axes.retain(stays);
        self.layout.retain(stays);
        self.axes.extend(axes);
        self.layout.extend(layout);
    }
}
