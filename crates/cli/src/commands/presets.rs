//! `iogauge presets`.

use iogauge_core::workload::{PRESETS, Preset};
use iogauge_core::{Error, Refusal};
use serde_json::json;

use crate::args::Presets;
use crate::{Exit, console};

pub fn presets(args: &Presets) -> Result<Exit, Error> {
    let chosen = args.name.as_deref().map(Preset::find).transpose()?;
    let described = |preset: &'static Preset| {
        Ok((preset, preset.workload()?.description().unwrap_or_default().to_owned()))
    };
    let listed = chosen
        .map_or(PRESETS, std::slice::from_ref)
        .iter()
        .map(described)
        .collect::<Result<Vec<_>, Refusal>>()?;
    if args.json {
        let entries = listed.iter().map(|(preset, about)| json!({ "name": preset.name, "description": about, "toml": preset.text }));
        console::print_json(
            &json!({ "format": "iogauge-presets", "version": 1, "presets": entries.collect::<Vec<_>>() }),
        )?;
    } else if let Some(preset) = chosen {
        console::print(preset.text)?;
    } else {
        console::print(
            &listed
                .iter()
                .map(|(preset, about)| format!("{:15}{about}\n", preset.name))
                .collect::<String>(),
        )?;
        console::say(
            "Run one with `iogauge run TARGET -w NAME`. `iogauge presets NAME` prints it, with its sources and limits.",
        );
    }
    Ok(Exit::Done)
}
