//! `iogauge run`.

use std::io::Read;
use std::path::Path;

use iogauge_core::workload::{MAX_FILE_BYTES, Preset, Workload};
use iogauge_core::{Error, Refusal};

use crate::Exit;
use crate::args::Run;
use crate::session::{Request, measure};

pub fn run(args: &Run) -> Result<Exit, Error> {
    let mut overrides = args.keys.overrides()?;
    args.set.iter().try_for_each(|assignment| overrides.set(assignment))?;
    let workload = args.workload.as_deref().map_or_else(|| Ok(Workload::default()), load)?;
    let mut options = args.measuring.disk_options(args.targets.clone());
    options.bindings = args.bind.iter().map(|(role, path)| (role.clone(), path.into())).collect();
    let inputs = Vec::from_iter(args.workload.clone());
    measure(
        Request { tests: workload.tests(&overrides)?, options, inputs, notes: Vec::new() },
        &args.measuring,
    )
}

/// A file of that name wins over a preset. A directory does not: a target may be called `etcd`.
fn load(path: &Path) -> Result<Workload, Refusal> {
    let name = path
        .to_str()
        .filter(|name| !name.contains(['.', '/', '\\']) && (path.is_dir() || !path.exists()));
    if let Some(name) = name {
        return Preset::find(name)?.workload();
    }
    let mut bytes = Vec::new();
    // One byte past the limit is enough to refuse it.
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            Refusal::new(
                format!("cannot read the workload {}: {error}", path.display()),
                "name a TOML workload file or a preset",
            )
        })?;
    Workload::parse(&path.to_string_lossy(), &bytes)
}
