//! Splits a request with `--each` into the options for each target.

use std::path::Path;

use iogauge_core::Refusal;
use iogauge_engine::StorageOptions;
use iogauge_host::prelude::*;

use crate::request::RunRequest;

pub fn separate_targets(request: &RunRequest) -> Result<Vec<StorageOptions>, Refusal> {
    if request.targets.len() < 2 {
        return Err(Refusal::new(
            "--each ranks several targets, and fewer than two are named",
            "name every candidate, or leave --each out",
        ));
    }
    for (flag, is_given) in [
        ("--hosts, --launcher or pods", request.hosts.is_some()),
        ("--cloud-disk", request.cloud_disk.is_some()),
        ("--url", request.database_url.is_some()),
    ] {
        if is_given {
            let cause = format!("--each cannot be combined with {flag}");
            return Err(Refusal::new(cause, "search each target with a command of its own"));
        }
    }

    let mut all_options = Vec::new();
    for (index, target) in request.targets.iter().enumerate() {
        if request.targets[..index].iter().any(|earlier| is_same_target(earlier, target)) {
            let cause = format!("{} is named twice", target.display());
            return Err(Refusal::new(cause, "name each candidate once"));
        }
        let mut options = request.storage_options();
        options.targets = vec![target.clone()];
        // A path that names no candidate at all stays, so that planning refuses it.
        options.consent.overwrite.retain(|path| {
            is_same_target(path, target)
                || !request.targets.iter().any(|other| is_same_target(path, other))
        });
        all_options.push(options);
    }
    Ok(all_options)
}

fn is_same_target(first: &Path, second: &Path) -> bool {
    match (System::identity_at(first), System::identity_at(second)) {
        (Ok(first), Ok(second)) => first == second,
        _ => false,
    }
}
