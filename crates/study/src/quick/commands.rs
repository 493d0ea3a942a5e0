//! The commands that decide what `quick` could not.

use iogauge_core::judge::CheckId;
use iogauge_core::schema::v1::pods::{Pod, VolumeMode};
use iogauge_core::schema::v1::result::{
    JudgedNeed, JudgedUse, MemorySign, NotShown, SlowEffect, UndecidedCause,
};
use iogauge_core::text::shell_word;
use iogauge_core::units::exact_bytes;

use super::class::Behaviour;
use super::doubts::Doubt;
use super::measurements::Measurements;
use super::needs::{PublishedUse, USES};

/// No command that is suggested overwrites data, so the user has to name a directory.
const ON_A_DIRECTORY: &str = "iogauge quick DIRECTORY";
const POWER_CUT_FLAGS: &str = "--read 0 --flush 1 --verify --keep --duration 10m";

pub fn deciding_command(
    published: &PublishedUse,
    needs: &[JudgedNeed],
    doubt: &Doubt,
    measurements: &Measurements<'_>,
    behaviour: &Behaviour,
) -> String {
    use UndecidedCause::*;
    let worst_path = needs.iter().find_map(|need| need.path.as_deref());
    let path = target_words(worst_path, measurements);
    let check_id = doubt.check_id.as_deref();
    let may_be_cached = may_be_cached(doubt.cause, check_id);
    match doubt.cause {
        ReadOnly | NotADirectory => ON_A_DIRECTORY.to_owned(),
        LooksLikeMemory if behaviour.memory_sign == Some(MemorySign::MemoryBacked) => {
            ON_A_DIRECTORY.to_owned()
        }
        NotMeasured | ChangedLoad | FlushesOff => format!("iogauge quick {path}"),
        SmallWorkingSet => format!("iogauge quick {path} --size 4GiB"),
        _ if may_be_cached && published.is_durable => {
            format!("iogauge run {path} {POWER_CUT_FLAGS}")
        }
        LooksLikeMemory => format!("iogauge quick {path} --size 50%"),
        _ => {
            let flags = Vec::from_iter(published.longer_run_flags.split(' ').map(shell_word));
            let size = if may_be_cached { " --size 50%" } else { "" };
            format!("iogauge run {path} {}{size} --duration 5m", flags.join(" "))
        }
    }
}

fn may_be_cached(cause: UndecidedCause, check_id: Option<&str>) -> bool {
    matches!(cause, UndecidedCause::LooksLikeMemory | UndecidedCause::FlushesTooFast)
        || check_id == Some(CheckId::ReachedDevice.name())
}

/// Whether the command of an undecided use is the first half of a power-cut test.
pub fn needs_power_cut(judged: &JudgedUse, memory_sign: Option<MemorySign>) -> bool {
    USES.iter().any(|published| published.id == judged.id && published.is_durable)
        && judged.cause.is_some_and(|cause| may_be_cached(cause, judged.check.as_deref()))
        && memory_sign != Some(MemorySign::MemoryBacked)
}

pub fn not_shown(measurements: &Measurements<'_>) -> Vec<NotShown> {
    // The search for bursts gets a quarter of this budget, and cloud credits last 30 minutes or more.
    let command = format!("iogauge xray {} --budget 2h", target_words(None, measurements));
    vec![
        NotShown { id: SlowEffect::BurstCredits, command: command.clone() },
        NotShown { id: SlowEffect::WriteCliff, command: format!("{command} --write-limit 500GiB") },
    ]
}

/// The path as it is typed on the machine that has it, or the flags that give a pod such a volume.
/// Without a path, it is the first target's.
fn target_words(path: Option<&str>, measurements: &Measurements<'_>) -> String {
    let first_path = measurements.targets().first().map(|target| target.path.as_str());
    let path = path.or(first_path).unwrap_or("DIRECTORY");
    let mut pods = measurements.outcome.environment.pods.iter();
    if let Some(flags) = pods.find_map(|pod| volume_flags(pod, path)) {
        return flags;
    }
    let on_its_host =
        measurements.host_names().find_map(|host| path.strip_prefix(host)?.strip_prefix(':'));
    shell_word(on_its_host.unwrap_or(path))
}

/// It is `None` unless the path is on the volume of this pod. Such a path means nothing outside it.
fn volume_flags(pod: &Pod, path: &str) -> Option<String> {
    let path_in_pod = path.strip_prefix(&pod.host)?.strip_prefix(":/")?;
    let volume = pod.volume.as_ref()?;
    let mut words: Vec<String> = Vec::new();
    let mut add_flag =
        |flag: &str, value: &str| words.push(format!("{flag} {}", shell_word(value)));
    if volume.existed {
        add_flag("--claim", &volume.claim);
    } else {
        if let Some(class) = &volume.storage_class {
            add_flag("--storage-class", class);
        }
        if let Some(size_bytes) = volume.size_bytes {
            add_flag("--volume-size", &exact_bytes(size_bytes));
        }
        if volume.mode == VolumeMode::Block {
            add_flag("--volume-mode", "block");
        }
    }
    add_flag("--namespace", &pod.namespace);
    if let Some(context) = &pod.context {
        add_flag("--context", context);
    }
    if volume.existed
        && volume.mode == VolumeMode::File
        && let Some((_mount_point, directory)) = path_in_pod.split_once('/')
    {
        words.insert(0, shell_word(directory));
    }
    Some(words.join(" "))
}

#[cfg(test)]
mod tests {
    use iogauge_core::schema::v1::pods::PodVolume;

    use super::*;

    #[test]
    fn the_volume_of_a_pod_is_named_by_its_class_or_its_claim() {
        let pod = |existed| Pod {
            host: "pod-1".into(),
            namespace: "lab".into(),
            volume: Some(PodVolume {
                claim: "data".into(),
                storage_class: Some("fast".into()),
                size_bytes: Some(2 << 30),
                existed,
                ..PodVolume::default()
            }),
            ..Pod::default()
        };
        assert_eq!(
            volume_flags(&pod(false), "pod-1:/volume").unwrap(),
            "--storage-class fast --volume-size 2GiB --namespace lab"
        );
        assert_eq!(
            volume_flags(&pod(true), "pod-1:/volume/a/b").unwrap(),
            "a/b --claim data --namespace lab"
        );
        assert_eq!(volume_flags(&pod(false), "pod-10:/volume"), None);
    }
}
