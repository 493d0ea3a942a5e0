//! Turns the targets of the command line into those inside the pods.

use std::path::{Path, PathBuf};

use iogauge_core::Refusal;
use iogauge_core::schema::v1::pods::VolumeMode;
use iogauge_core::workload::{EngineKind, Test};

use super::host_name;
use super::labels::short_digest;
use super::options::PodOptions;
use super::volumes::{ClaimSource, Volumes};
use crate::protocol::HostSettings;

pub const VOLUME_DIRECTORY: &str = "/volume";
pub const VOLUME_DEVICE: &str = "/dev/volume";

/// The state of verified data is saved under the name of its host and its device, and `--overwrite`
/// names them too. So the device of a claim that outlives the command has a name of its own.
pub fn device_path(volumes: &Volumes) -> String {
    match (&volumes.kept_set, &volumes.claim_names()[..]) {
        _ if volumes.are_temporary() => VOLUME_DEVICE.to_owned(),
        (Some(set), _) => format!("{VOLUME_DEVICE}-{set}"),
        (None, [name]) => format!("{VOLUME_DEVICE}-{name}"),
        (None, names) => format!("{VOLUME_DEVICE}-{}", short_digest(&names.join(","))),
    }
}

fn is_url(target: &Path) -> bool {
    let is_scheme = |text: &str| text.len() > 1 && text.chars().all(char::is_alphanumeric);
    target.to_string_lossy().split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// A bucket, a database server elsewhere and the null engine need no volume.
pub fn needs_volume(
    options: &PodOptions,
    settings: &HostSettings,
    tests: &[Test],
) -> Result<bool, Refusal> {
    let mut targets = settings.targets.iter().chain(settings.bindings.iter().map(|(_, it)| it));
    if !settings.targets.is_empty() && targets.all(|target| is_url(target)) {
        return match options.volume_flag() {
            Some(flag) => Err(Refusal::new(
                format!("{flag} describes a volume, and a target that is a URL needs none"),
                format!("leave {flag} out, or leave the target out to test the volume"),
            )),
            None => Ok(false),
        };
    }
    let has_no_target = |test: &Test| {
        test.engine == EngineKind::Null
            || (settings.database_url.is_some() && test.load.database().is_some())
    };
    Ok(options.volume_flag().is_some() || tests.is_empty() || !tests.iter().all(has_no_target))
}

/// Refuses a path that would not exist in the pods. Only an existing claim has directories.
pub fn check_targets(options: &PodOptions, settings: &HostSettings) -> Result<(), Refusal> {
    let targets = settings.targets.iter().chain(settings.bindings.iter().map(|(_, path)| path));
    for target in targets.filter(|target| !is_url(target)) {
        let parts = parts_within_volume(target);
        if parts.is_none_or(|parts| !parts.is_empty() && options.claims.is_empty()) {
            return Err(Refusal::new(
                format!("the pods have no {}: their target is their volume", target.display()),
                "leave the path out; with --claim, a relative path names a directory in the claim",
            ));
        }
    }
    Ok(())
}

/// The names that lead from the top of the volume to the target. `None` if it lies outside.
fn parts_within_volume(target: &Path) -> Option<Vec<&str>> {
    let text = target.to_str()?;
    if target.has_root() {
        // Results show these paths, so a user may type them.
        return (text == VOLUME_DIRECTORY || text.starts_with(VOLUME_DEVICE)).then(Vec::new);
    }
    let parts = text.split(std::path::is_separator).filter(|part| !matches!(*part, "" | "."));
    Some(Vec::from_iter(parts)).filter(|parts| !parts.contains(&".."))
}

pub fn settings_in_pods(settings: &HostSettings, volumes: &Volumes) -> HostSettings {
    let mut settings = settings.clone();
    if volumes.claims.is_empty() {
        settings.targets.retain(|target| is_url(target));
        return settings;
    }
    let is_block = volumes.mode == VolumeMode::Block;
    let device = device_path(volumes);
    let top = if is_block { &device } else { VOLUME_DIRECTORY };
    if settings.targets.is_empty() {
        settings.targets.push(".".into());
    }
    let bound_targets = settings.bindings.iter_mut().map(|(_, path)| path);
    for target in settings.targets.iter_mut().chain(bound_targets) {
        if let Some(parts) = parts_within_volume(target).filter(|_| !is_url(target)) {
            // The pod runs Linux, so the separator of this machine may be the wrong one.
            *target = PathBuf::from([vec![top], parts].concat().join("/"));
        }
    }
    settings.has_own_devices = !volumes.is_shared;
    settings.is_pod = true;
    if is_block {
        // What iogauge has asked for itself holds nobody's data. If a signature on it says
        // otherwise, the agent still refuses.
        for pod_index in 0..volumes.pod_count {
            if volumes.claim_of(pod_index).is_some_and(|it| it.source != ClaimSource::User) {
                settings.overwrite.push(format!("{}:{device}", host_name(pod_index)).into());
            }
        }
    }
    settings
}
