//! The commands that decide what `quick` could not.

use iogauge_core::judge::CheckId;
use iogauge_core::schema::v1::result::{
    JudgedNeed, JudgedUse, MemorySign, NotShown, SlowEffect, UndecidedCause,
};
use iogauge_core::text::shell_word;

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
    let path = path_word(worst_path, measurements);
    let check_id = doubt.check.as_ref().map(|check| check.id.as_str());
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
    let command = format!("iogauge xray {} --budget 2h", path_word(None, measurements));
    vec![
        NotShown { id: SlowEffect::BurstCredits, command: command.clone() },
        NotShown { id: SlowEffect::WriteCliff, command: format!("{command} --write-limit 500GiB") },
    ]
}

/// The path as it is typed on the machine that has it. Without a path, it is the first target's.
fn path_word(path: Option<&str>, measurements: &Measurements<'_>) -> String {
    let first_path = measurements.targets().first().map(|target| target.path.as_str());
    let path = path.or(first_path).unwrap_or("DIRECTORY");
    let on_its_host =
        measurements.host_names().find_map(|host| path.strip_prefix(host)?.strip_prefix(':'));
    shell_word(on_its_host.unwrap_or(path))
}
