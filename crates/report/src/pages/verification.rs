//! The answer of `iogauge verify`, and of any run that found damaged data.

use iogauge_core::judge::{CheckId, Outcome, Run};
use iogauge_core::schema::v1::result::{Integrity, Recovery, Status, Verdict};
use iogauge_core::text::counted;
use iogauge_core::units::{grouped, show_seconds};

use super::checks::qualify_answer;
use crate::charts::verification::fate_of_writes;
use crate::formatting::optional_text;
use crate::page::{Answer, DetailLevel, FIGURES_TITLE, Figure, Page, Tone};

const MAX_LISTED_DAMAGE: usize = 50;

/// Returns `None` unless data was lost or damaged.
pub fn harm_answer(integrity: &Integrity) -> Option<Answer> {
    let recovery = integrity.recovery.as_deref();
    let lost_writes = recovery.filter(|it| !it.is_copy).map_or(0, |it| it.lost_writes);
    let claim = if lost_writes > 0 {
        format!("The storage lost {}", counted(lost_writes, "durable write"))
    } else if integrity.damaged_blocks > 0 {
        format!("The data is corrupt in {}", counted(integrity.damaged_blocks, "block"))
    } else if recovery.is_some_and(|it| it.is_copy && it.consistent == Some(false)) {
        "The copy is not one consistent moment".to_owned()
    } else {
        return None;
    };
    Some(Answer::new(Tone::Bad, &claim))
}

/// The page of a run that only checked data. The caller replaces the answer if that run failed.
pub fn page(outcome: &Outcome, run: &Run, integrity: &Integrity, detail: DetailLevel) -> Page {
    let mut page = Page::new(detail, answer(outcome, run, integrity));
    let recovery = integrity.recovery.as_deref();
    page.add_figures(recovery.map(recovery_figures).unwrap_or_default());
    page.add_figure(
        harm_figure("Damaged blocks", integrity.damaged_blocks)
            .with_remark(&format!("of {} checked", grouped(integrity.blocks_checked))),
    );
    if let Some(recovery) = recovery {
        if integrity.after_crash {
            let time = recovery.unchecked_s.map_or("unknown".to_owned(), show_seconds);
            page.add_figure(Figure::new("Time that could not be checked", &time));
        }
        page.set_chart(fate_of_writes(recovery));
        write_volumes(&mut page, recovery);
        for target in &recovery.unchecked_targets {
            page.warning(&format!("The run also wrote data to {target}, which was not checked."));
            page.next_step("Name all the targets of the run to `iogauge verify`.");
        }
    }
    let is_copy = recovery.is_some_and(|recovery| recovery.is_copy);
    if page.answer.tone() == Tone::Good && integrity.after_crash && !is_copy {
        page.next_step("Repeat the test several times, because a loss may not show in each crash.");
    }
    page
}

fn answer(outcome: &Outcome, run: &Run, integrity: &Integrity) -> Answer {
    if let Some(answer) = harm_answer(integrity) {
        return answer;
    }
    if !integrity.read_back || run.status != Status::Complete {
        return Answer::new(Tone::Warning, "Not all of the data was checked");
    }
    let recovery = integrity.recovery.as_deref();
    let questions = [
        (CheckId::Integrity, "the storage kept every durable write"),
        (CheckId::RecoveryPoint, "the copy is one consistent moment"),
    ];
    for (id, question) in questions {
        if run.check(id).is_some_and(|check| check.status != Verdict::Pass) {
            return Answer::new(Tone::Warning, &format!("It is not known whether {question}"));
        }
    }
    let blocks = counted(integrity.blocks_checked, "block");
    let claim = match recovery {
        Some(recovery) if recovery.is_copy => {
            format!("The copy is one consistent moment, {}", lag_text(recovery))
        }
        Some(recovery) if integrity.after_crash => format!(
            "The data is intact: none of the {} in the record was lost",
            counted(recovery.demanded_writes, "durable write")
        ),
        _ if integrity.after_crash => {
            format!("The data is intact: all {blocks} checked are as they were written")
        }
        // Someone who cut the power after the run had ended must not take this for a test of that.
        _ => format!("The data is intact in all {blocks} checked, after a run that ended normally"),
    };
    let mut answer = Answer::new(Tone::Good, &claim);
    if recovery.is_some_and(|recovery| !recovery.unchecked_targets.is_empty()) {
        answer.add_doubt(Tone::Warning, "the run's other targets were not checked");
    }
    qualify_answer(&mut answer, &[run], outcome);
    answer
}

/// The lag is only a lower bound if the record may lack the oldest of the missing writes.
fn is_lag_exact(recovery: &Recovery) -> bool {
    recovery.undated_writes == 0 && !recovery.is_record_cut_short && recovery.consistent.is_some()
}

fn lag_text(recovery: &Recovery) -> String {
    match recovery.behind_s {
        _ if recovery.lost_writes == 0 => "with every durable write that was recorded".to_owned(),
        Some(lag_s) if is_lag_exact(recovery) => format!("{} behind the run", show_seconds(lag_s)),
        Some(lag_s) => format!("at least {} behind the run", show_seconds(lag_s)),
        None => "an unknown time behind the run".to_owned(),
    }
}

fn harm_figure(label: &str, count: u64) -> Figure {
    Figure::new(label, &grouped(count)).with_tone(if count > 0 { Tone::Bad } else { Tone::Plain })
}

fn recovery_figures(recovery: &Recovery) -> Vec<Figure> {
    let mut figures = Vec::new();
    if recovery.is_copy {
        figures.push(Figure::new("Durable writes that it lacks", &grouped(recovery.lost_writes)));
    } else {
        let remark = format!("of {} in the record", grouped(recovery.demanded_writes));
        figures.push(harm_figure("Durable writes lost", recovery.lost_writes).with_remark(&remark));
    }
    if let Some(behind_s) = recovery.behind_s.filter(|_| recovery.lost_writes > 0) {
        let label =
            if recovery.is_copy { "Behind the run" } else { "Age of the oldest lost write" };
        let remark = if is_lag_exact(recovery) { "" } else { "or more" };
        figures.push(Figure::new(label, &show_seconds(behind_s)).with_remark(remark));
    }
    figures
}

fn write_volumes(page: &mut Page, recovery: &Recovery) {
    if recovery.volumes.len() < 2 {
        return;
    }
    let rows = recovery.volumes.iter().map(|volume| {
        let mut row = vec![volume.path.clone()];
        row.extend([volume.run_writes, volume.demanded_writes, volume.lost_writes].map(grouped));
        row.push(optional_text(volume.behind_s, show_seconds));
        row
    });
    let header = ["Volume", "Writes", "Durable", "Missing", "Behind"];
    page.evidence(FIGURES_TITLE).table(&header, &Vec::from_iter(rows), 1);
}

pub fn write_damage(page: &mut Page, runs: &[Run]) {
    let damage = runs.iter().filter_map(|run| run.integrity.as_ref()).flat_map(|it| &it.damage);
    for damage in damage.take(MAX_LISTED_DAMAGE) {
        page.folded("The first damaged blocks").fact("Block", &damage.to_string());
    }
}
