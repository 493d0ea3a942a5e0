//! The built-in workloads. Each is an ordinary workload file.

use super::resolve::Workload;
use crate::Refusal;
use crate::text::with_suggestion;

#[derive(Debug)]
pub struct Preset {
    pub name: &'static str,
    /// The workload file, with its comments.
    pub text: &'static str,
}

macro_rules! preset {
    ($name:literal) => {
        Preset { name: $name, text: include_str!(concat!("../../presets/", $name, ".toml")) }
    };
}

/// Every preset, in the order in which `iogauge presets` lists them.
pub static PRESETS: &[Preset] = &[
    preset!("splunk"),
    preset!("max-iops"),
    preset!("max-bandwidth"),
    preset!("real-life"),
    preset!("exchange"),
    preset!("etcd"),
    preset!("crystal"),
    preset!("oltp"),
    preset!("sql-server"),
    preset!("oracle"),
    preset!("mysql"),
    preset!("warehouse"),
    preset!("vdi"),
    preset!("file-server"),
    preset!("web-server"),
    preset!("mixed-tenants"),
    preset!("s3-mixed"),
    preset!("s3-small"),
    preset!("s3-backup"),
    preset!("orders"),
    preset!("mailbox"),
    preset!("test-vm"),
];

impl Preset {
    /// The preset with this name. If there is none, the refusal suggests a similar name.
    pub fn find(name: &str) -> Result<&'static Preset, Refusal> {
        PRESETS.iter().find(|preset| preset.name == name).ok_or_else(|| {
            let names = PRESETS.iter().map(|preset| preset.name);
            let fix = with_suggestion(name, names, "`iogauge presets` lists the presets");
            Refusal::new(format!("there is no preset `{name}`"), fix)
        })
    }

    pub fn workload(&self) -> Result<Workload, Refusal> {
        Workload::parse(&format!("the preset {}", self.name), self.text.as_bytes())
    }
}
