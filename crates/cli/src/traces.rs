//! Reads a trace file into a profile, and makes a workload that replays it.

use std::path::Path;
use std::sync::Arc;

use iogauge_core::Refusal;
use iogauge_core::observe::Io;
use iogauge_core::workload::{Replay, Stream, Test, Workload, to_toml};
use iogauge_formats::Input;
use iogauge_formats::traces::{self, Kind, Summary};
use iogauge_formats::workloads::Loaded;
use iogauge_study::fit::Profile;

use crate::inputs;

/// The I/O of one disk of a trace.
#[derive(Debug)]
pub struct Chosen {
    pub disk: usize,
    pub profile: Profile,
    pub summary: Summary,
}

/// Takes the disk that is named, or else the busiest. `keeps` picks the operations.
pub fn profile(
    kind: Kind,
    input: Input<'_>,
    named: Option<&str>,
    empty: &Profile,
    keeps: &mut dyn FnMut(&Io) -> bool,
) -> Result<Chosen, Refusal> {
    let (file, mut profiles) = (input.name.clone(), Vec::<Profile>::new());
    let mut summary = traces::read(kind, input, &mut |disk, io| {
        profiles.resize_with(profiles.len().max(disk + 1), || empty.clone());
        if keeps(&io) {
            profiles[disk].take(&io);
        }
        true
    })?;
    let names = Vec::from_iter(std::collections::BTreeSet::from_iter(
        summary.disks.iter().map(|disk| disk.name.as_str()),
    ));
    if let Some(name) = named.filter(|name| !names.contains(&&*name.replace(':', ","))) {
        let fix = if names == [""] {
            "leave --device out".to_owned()
        } else {
            format!("name one of {}", names.join(" "))
        };
        return Err(Refusal::new(format!("{file} has no disk called {name}"), fix));
    }
    let used = || {
        summary
            .disks
            .iter()
            .zip(&profiles)
            .enumerate()
            .filter(|(_, (_, profile))| profile.ops() > 0)
    };
    let busiest = used()
        .filter(|(_, (disk, _))| named.is_none_or(|name| disk.name == name.replace(':', ",")))
        .max_by_key(|(_, (_, profile))| profile.ops());
    let nearest = busiest.and_then(|(_, (chosen, _))| {
        used()
            .filter(|(_, (disk, _))| disk.name == chosen.name)
            .min_by_key(|(_, (disk, _))| disk.view.0)
    });
    let Some((disk, (own, _))) = nearest else {
        return Err(Refusal::new(
            format!("{file} shows no reads or writes"),
            "trace while the application is busy, and check any --start and --end",
        ));
    };
    let choice = (names.len() > 1 && named.is_none()).then(|| {
        format!(
            "{} is the busiest disk. `capture --device` names another of {}.",
            own.name,
            names.join(" ")
        )
    });
    let view = (!own.view.1.is_empty()).then(|| format!("These are the {}.", own.view.1));
    summary.notes.extend(choice.into_iter().chain(view));
    Ok(Chosen { disk, profile: profiles.swap_remove(disk), summary })
}

/// A first pass over the trace describes it, and each run makes another.
pub fn replay(path: &Path, kind: Kind) -> Result<Loaded, Refusal> {
    let Chosen { disk, profile, summary } =
        profile(kind, inputs::open(path)?, None, &Profile::default(), &mut |_| true)?;
    let (seen, path) = (profile.observed(None, None), path.to_owned());
    let player = move |take: &mut dyn FnMut(Io) -> bool| {
        let read = inputs::open(&path)
            .and_then(|input| traces::read(kind, input, &mut |own, io| own != disk || take(io)));
        read.map(drop).map_err(|refusal| refusal.cause)
    };
    let stream = profile.outline();
    // Deep enough for a trace's bursts, within 256 MiB of buffers.
    let depth = ((256 << 20) / stream.largest_block_bytes()).clamp(1, 128) as u32;
    let test = Test {
        name: "replay".to_owned(),
        warmup_s: Some(0.0),
        streams: vec![Stream { depth, ..stream }],
        ..Test::default()
    };
    let workload = Workload::parse("the trace", to_toml(&[test]).as_bytes())?;
    let replay = Replay {
        speed: None,
        span_s: seen.duration_s,
        ops: profile.ops(),
        player: Some(Arc::new(player)),
    };
    let folded = "The trace's offsets wrap round in the working set, its sizes are rounded up to what direct I/O takes, and trims are left out.".to_owned();
    Ok(Loaded {
        workload: workload.replaying(replay),
        notes: [summary.notes, vec![folded]].concat(),
        ..Loaded::default()
    })
}
