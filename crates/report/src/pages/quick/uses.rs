//! The verdict on each common use, as a chart and in words.

use iogauge_core::schema::v1::result::{
    Fit, JudgedNeed, JudgedUse, NeedMetric, NeedVerdict, QuickAnswer, UndecidedCause, UseId,
};
use iogauge_core::text::listed;
use iogauge_study::quick::{DESKTOP_COUNT, IOPS_PER_DESKTOP_AT_SIGN_IN, verdict_of_figure};

use crate::charts::limits::{LimitChart, LimitRow};
use crate::charts::plotly::Chart;
use crate::formatting::{Estimate, Quantity, optional_text};
use crate::page::{Page, Tone};

/// The name of a use in a sentence.
fn name(id: UseId) -> String {
    match id {
        UseId::Etcd => "etcd".to_owned(),
        UseId::BusyEtcd => "a busy etcd".to_owned(),
        UseId::DatabaseLog => "a database log".to_owned(),
        UseId::VirtualDesktops => format!("{DESKTOP_COUNT} virtual desktops"),
    }
}

/// The name of a use at the start of a row.
fn label(id: UseId) -> String {
    match id {
        UseId::Etcd => "etcd".to_owned(),
        UseId::BusyEtcd => "Busy etcd".to_owned(),
        UseId::DatabaseLog => "Database log".to_owned(),
        UseId::VirtualDesktops => format!("{DESKTOP_COUNT} desktops"),
    }
}

/// Lists uses in a sentence. If both kinds of etcd are among them, etcd is named once.
pub fn names(ids: &[UseId]) -> String {
    let is_covered = |id: &&UseId| **id == UseId::BusyEtcd && ids.contains(&UseId::Etcd);
    listed(&Vec::from_iter(ids.iter().filter(|id| !is_covered(id)).map(|id| name(*id))))
}

/// Returns `None` if no use has this verdict.
pub fn names_with(quick: &QuickAnswer, verdict: NeedVerdict) -> Option<String> {
    let with_verdict = quick.uses.iter().filter(|judged| judged.verdict == verdict);
    let ids = Vec::from_iter(with_verdict.map(|judged| judged.id));
    (!ids.is_empty()).then(|| names(&ids))
}

fn verdict_style(verdict: NeedVerdict) -> (Tone, &'static str, Fit) {
    match verdict {
        NeedVerdict::Meets => (Tone::Good, "meets", Fit::Yes),
        NeedVerdict::Undecided => (Tone::Warning, "undecided", Fit::Undecided),
        NeedVerdict::Misses => (Tone::Bad, "misses", Fit::No),
    }
}

fn metric_name(metric: NeedMetric) -> &'static str {
    match metric {
        NeedMetric::LogFlushP99Ns => "p99 flush",
        NeedMetric::LogAppendIops => "flushed appends",
        NeedMetric::CommitMeanNs => "mean commit",
        NeedMetric::RandomReadIops => "4 KiB reads",
        NeedMetric::RandomWriteIops => "4 KiB writes",
    }
}

/// Such as `p99 flush 1.2 ms, needs under 10 ms`.
fn need_text(need: &JudgedNeed) -> String {
    let (quantity, unit, relation) = if need.metric.is_latency() {
        (Quantity::Latency, "", "under ")
    } else {
        (Quantity::Iops, "/s", "")
    };
    let value = need.value.map_or("not measured".to_owned(), |value| {
        let interval = (need.low.unwrap_or(0.0), need.high.unwrap_or(f64::INFINITY));
        let estimate = Estimate::within(quantity, value, Some(interval));
        let roughly = if estimate.is_very_uncertain() { "roughly " } else { "" };
        format!("{roughly}{}{unit}", estimate.text_beside(&[need.limit]))
    });
    let limit = quantity.show(need.limit);
    format!("{} {value}, needs {relation}{limit}{unit}", metric_name(need.metric))
}

/// How many times better than its limit the figure is.
fn headroom(need: &JudgedNeed) -> Option<f64> {
    let ratio = need.value? / need.limit;
    Some(if need.metric.is_latency() { 1.0 / ratio } else { ratio })
}

/// The need that decides a use, with its headroom.
fn tightest_need(judged: &JudgedUse) -> Option<(&JudgedNeed, f64)> {
    let measured = judged.needs.iter().filter_map(|need| Some((need, headroom(need)?)));
    measured.max_by(|(a, a_headroom), (b, b_headroom)| {
        verdict_of_figure(a).cmp(&verdict_of_figure(b)).then(b_headroom.total_cmp(a_headroom))
    })
}

pub fn chart(quick: &QuickAnswer) -> Option<Chart> {
    let row_of = |judged: &JudgedUse| {
        let (need, headroom) = tightest_need(judged)?;
        let (_, _, verdict) = verdict_style(judged.verdict);
        Some(LimitRow { name: label(judged.id), headroom, text: need_text(need), verdict })
    };
    LimitChart {
        title: "Common uses, and their published needs",
        caption: "✓ meets, ✕ misses, ? undecided. Each bar shows the tightest need of its use, \
                  which was tested by itself.",
        limit_name: "the need",
        rows: quick.uses.iter().filter_map(row_of).collect(),
    }
    .into_chart()
}

pub fn write_evidence(page: &mut Page, quick: &QuickAnswer) {
    let section = page.evidence("Common uses");
    for judged in &quick.uses {
        let (tone, word, _) = verdict_style(judged.verdict);
        let needs = Vec::from_iter(judged.needs.iter().map(|need| {
            let place = need.hostname.as_ref().or(need.path.as_ref());
            need_text(need) + &optional_text(place, |place| format!(" (worst on {place})"))
        }));
        let room = optional_text(desktop_count(judged), |count| {
            format!(" That is enough for about {} to sign in at once.", Quantity::Iops.show(count))
        });
        let is_measured = judged.needs.iter().any(|need| need.value.is_some());
        let figures = if is_measured { needs.join("; ") } else { "not measured".to_owned() };
        let doubt =
            optional_text(judged.cause.and_then(doubt_text), |doubt| format!(", but {doubt}"));
        let text = format!("{}: {figures}{doubt}.{room}", label(judged.id));
        section.item(tone, &word.to_uppercase(), &text);
    }
}

/// Why figures that seem to settle a use do not. It is `None` if the figures themselves show why.
fn doubt_text(cause: UndecidedCause) -> Option<&'static str> {
    Some(match cause {
        UndecidedCause::ReadOnly | UndecidedCause::NotMeasured | UndecidedCause::NotADirectory => {
            return None;
        }
        UndecidedCause::ChangedLoad => "the load was not the usual one",
        UndecidedCause::TooShort => "the test was too short",
        UndecidedCause::NearLimit => "that is too uncertain",
        UndecidedCause::DependsOnMix => "it depends on the mix",
        UndecidedCause::QueueTooShallow => "a deeper queue may do more",
        UndecidedCause::OnlyTogether => "that takes all of them together",
        UndecidedCause::Check => "a check puts that in doubt",
        UndecidedCause::FlushesOff => "flushes are turned off",
        UndecidedCause::SmallWorkingSet
        | UndecidedCause::LooksLikeMemory
        | UndecidedCause::FlushesTooFast => "a cache may have answered",
    })
}

/// How many desktops the lower end of the interval would carry, rounded down to one digit.
fn desktop_count(judged: &JudgedUse) -> Option<f64> {
    if judged.id != UseId::VirtualDesktops || judged.verdict != NeedVerdict::Meets {
        return None;
    }
    let iops = judged.needs.iter().filter_map(|need| need.low).reduce(f64::min)?;
    let count = iops / IOPS_PER_DESKTOP_AT_SIGN_IN;
    let step = 10f64.powf(count.log10().floor());
    Some((count / step).floor() * step)
}

pub fn write_sources(page: &mut Page, quick: &QuickAnswer) {
    let section = page.folded("Where the needs are published");
    for judged in &quick.uses {
        section.fact(&label(judged.id), &judged.citation);
    }
}
