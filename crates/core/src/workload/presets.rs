//! The built-in workloads. Each is an ordinary workload file.

use super::Workload;
use crate::Refusal;
use crate::text::nearest;

#[derive(Debug)]
pub struct Preset {
    pub name: &'static str,
    /// The TOML, with its comments.
    pub text: &'static str,
}

macro_rules! presets {
    ($($name:literal),*) => {
        &[$(Preset { name: $name, text: include_str!(concat!("../../presets/", $name, ".toml")) }),*]
    };
}

pub static PRESETS: &[Preset] = presets![
    "splunk",
    "max-iops",
    "max-bandwidth",
    "real-life",
    "exchange",
    "etcd",
    "crystal",
    "oltp",
    "warehouse",
    "vdi",
    "file-server",
    "web-server",
    "mixed-tenants",
    "orders",
    "mailbox",
    "test-vm"
];

impl Preset {
    /// The preset called `name`, or a refusal that suggests the nearest.
    pub fn find(name: &str) -> Result<&'static Preset, Refusal> {
        PRESETS.iter().find(|preset| preset.name == name).ok_or_else(|| {
            let guess = nearest(name, PRESETS.iter().map(|preset| preset.name))
                .map(|name| format!("did you mean `{name}`? "));
            Refusal::new(
                format!("there is no preset `{name}`"),
                format!("{}`iogauge presets` lists them", guess.unwrap_or_default()),
            )
        })
    }

    pub fn workload(&self) -> Result<Workload, Refusal> {
        Workload::parse(&format!("the preset {}", self.name), self.text.as_bytes())
    }
}
