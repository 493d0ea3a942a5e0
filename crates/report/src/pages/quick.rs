//! The page of `quick`: what the storage behaves like, and which common uses it is fast enough for.

mod behaviour;
pub(super) mod main_figures;
mod undecided;
mod uses;

use iogauge_core::judge::{Outcome, Run};
use iogauge_core::schema::v1::result::{NeedVerdict, QuickAnswer, SlowEffect, StorageClass};

use crate::page::{Answer, DetailLevel, Page, Tone};

/// Returns `None` if no test of a disk was completed.
pub fn page(outcome: &Outcome, runs: &[&Run], detail: DetailLevel) -> Option<Page> {
    let quick = outcome.quick.as_ref()?;
    let mut page = Page::new(detail, answer(quick));
    page.add_figures(main_figures::large_figures(runs));
    page.set_chart(uses::chart(quick));
    undecided::write_next_steps(&mut page, outcome, quick);
    if quick.memory_sign.is_none() {
        page.next_step(
            "To test your own application's load, record it with `iogauge capture` or choose one \
             of `iogauge presets`, and give it to `iogauge capacity`.",
        );
    }
    write_details(&mut page, outcome);
    Some(page)
}

/// The verdicts and what qualifies them. They also go on a page whose answer is about objectives.
pub fn write_details(page: &mut Page, outcome: &Outcome) {
    let Some(quick) = &outcome.quick else { return };
    uses::write_evidence(page, quick);
    if let Some(warning) = behaviour::memory_warning(quick) {
        page.warning(&warning);
    }
    page.notes(&behaviour::class_explanation(quick));
    page.notes(&not_shown_note(quick));
    uses::write_sources(page, quick);
}

/// The answer, each verdict and the main figures, for a format that has no room for a page.
pub fn conclusion(outcome: &Outcome, runs: &[&Run]) -> Option<String> {
    let quick = outcome.quick.as_ref()?;
    let mut sentences = vec![answer(quick).sentence()];
    if let Some(names) = uses::names_with(quick, NeedVerdict::Undecided) {
        sentences.push(format!("Whether it meets the needs of {names} is undecided."));
    }
    sentences.extend(main_figures::sentence(runs));
    Some(sentences.join(" "))
}

fn answer(quick: &QuickAnswer) -> Answer {
    let memory = behaviour::memory_name(quick);
    let missed = uses::names_with(quick, NeedVerdict::Misses);
    let met = uses::names_with(quick, NeedVerdict::Meets);
    if quick.behaves_like == Some(StorageClass::MemoryOrCache) && missed.is_none() {
        let claim = format!("These figures look like {memory}, so they say little about any disk");
        return Answer::new(Tone::Warning, &claim);
    }
    let subject = match quick.behaves_like {
        Some(class) => format!("This storage behaves like {}, and", behaviour::class_name(class)),
        None => "This storage".to_owned(),
    };
    let met_count = quick.uses.iter().filter(|judged| judged.verdict == NeedVerdict::Meets).count();
    let use_count = quick.uses.len();
    let (tone, claim) = match (missed, met) {
        (Some(_), Some(_)) => {
            (Tone::Plain, format!("meets the needs of {met_count} of {use_count} common uses"))
        }
        (Some(missed), None) => (Tone::Warning, format!("is too slow for {missed}")),
        (None, Some(met)) => {
            let tone = if met_count == use_count { Tone::Good } else { Tone::Plain };
            (tone, format!("meets the published needs of {met}"))
        }
        (None, None) => (Tone::Plain, "could not be judged for any common use".to_owned()),
    };
    let answer = Answer::new(tone, &format!("{subject} {claim}"));
    // Memory cannot have made the storage too slow, so it casts no doubt on a miss.
    if quick.memory_sign.is_some() && tone != Tone::Warning {
        return answer.but(Tone::Warning, &format!("some figures look like {memory}"));
    }
    answer
}

fn not_shown_note(quick: &QuickAnswer) -> Option<String> {
    let command_for = |id| Some(&quick.not_shown.iter().find(|it| it.id == id)?.command);
    Some(format!(
        "So short a test cannot show a cloud volume running out of burst credits, or an SSD's \
         writes slowing down once its cache is full. `{}` looks for the first, and `{}` for both.",
        command_for(SlowEffect::BurstCredits)?,
        command_for(SlowEffect::WriteCliff)?
    ))
}
