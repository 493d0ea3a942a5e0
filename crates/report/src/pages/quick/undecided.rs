//! Says why a use is undecided, and what would decide it.

use iogauge_core::judge::Outcome;
use iogauge_core::schema::v1::result::{JudgedUse, MemorySign, QuickAnswer, UndecidedCause, UseId};
use iogauge_study::quick::needs_power_cut;

use super::uses;
use crate::formatting::optional_text;
use crate::page::Page;

/// A page shows few steps, and may have a more urgent one. Any further ones become notes.
const MAX_STEPS: usize = 2;

pub fn write_next_steps(page: &mut Page, outcome: &Outcome, quick: &QuickAnswer) {
    let is_on_hosts = outcome.runs.iter().any(|run| !run.hosts.is_empty());
    let other_flags = if !outcome.environment.pods.is_empty() {
        " with your other flags for pods"
    } else if is_on_hosts {
        " with the same hosts"
    } else {
        ""
    };
    let mut groups: Vec<(&JudgedUse, Vec<UseId>)> = Vec::new();
    for judged in quick.uses.iter().filter(|judged| judged.cause.is_some()) {
        let is_alike = |other: &JudgedUse| {
            other.cause == judged.cause
                && other.check == judged.check
                && other.command == judged.command
        };
        match groups.iter_mut().find(|(first, _)| is_alike(first)) {
            Some((_, ids)) => ids.push(judged.id),
            None => groups.push((judged, vec![judged.id])),
        }
    }
    for (index, (judged, ids)) in groups.iter().enumerate() {
        let (Some(cause), Some(command)) = (judged.cause, &judged.command) else { continue };
        let text = format!(
            "To decide {}, run `{command}`{other_flags}{}. {}",
            uses::names(ids),
            if needs_power_cut(judged, quick.memory_sign) { POWER_CUT_ADVICE } else { "" },
            reason(cause, judged, quick)
        );
        if index < MAX_STEPS {
            page.next_step(&text);
        } else {
            page.note(&text);
        }
    }
}

const POWER_CUT_ADVICE: &str =
    " on a test system, cut its storage's power meanwhile, and then run `iogauge verify`";

fn reason(cause: UndecidedCause, judged: &JudgedUse, quick: &QuickAnswer) -> String {
    let sentence = match cause {
        UndecidedCause::ReadOnly => "This target was only read, so name a directory on it.",
        UndecidedCause::NotMeasured => "This result lacks a test that is needed.",
        UndecidedCause::NotADirectory => "A log can be appended to only in a directory.",
        UndecidedCause::ChangedLoad => {
            "Leave out `--workers` and `--buffered`, and give each host one target."
        }
        UndecidedCause::TooShort => "This test was too short to tell.",
        UndecidedCause::NearLimit => "The figure is too uncertain, or too near the need, to tell.",
        UndecidedCause::DependsOnMix => "It depends on the mix of reads and writes.",
        UndecidedCause::QueueTooShallow => "A deeper queue may reach the need.",
        UndecidedCause::OnlyTogether => {
            "The hosts or targets reach the need only together, which is enough if they share the load."
        }
        UndecidedCause::SmallWorkingSet => "The test file was small enough to fit in a cache.",
        UndecidedCause::Check => {
            let id = optional_text(judged.check.as_ref(), |id| format!(" \"{id}\""));
            return format!("The check{id} did not pass, which puts the figure in doubt.");
        }
        UndecidedCause::LooksLikeMemory if quick.memory_sign == Some(MemorySign::MemoryBacked) => {
            "Name a directory that is on a disk."
        }
        UndecidedCause::LooksLikeMemory if needs_power_cut(judged, quick.memory_sign) => {
            "Only that shows whether flushed data is safe."
        }
        UndecidedCause::LooksLikeMemory => "The test file must be larger than the cache.",
        UndecidedCause::FlushesOff => {
            "First turn flushes back on: a mount option or a setting of Windows has turned them off."
        }
        UndecidedCause::FlushesTooFast => {
            "A cache acknowledges the flushes, which is safe only if it survives a power cut."
        }
    };
    sentence.to_owned()
}
