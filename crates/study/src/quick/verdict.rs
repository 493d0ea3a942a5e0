//! Judges the needs of one use. A verdict rests on the confidence interval, never on the value.

use iogauge_core::schema::v1::environment::TargetKind;
use iogauge_core::schema::v1::result::{
    JudgedNeed, JudgedUse, NeedMetric, NeedVerdict, Status, UndecidedCause, UseId,
};

use super::class::Behaviour;
use super::commands::deciding_command;
use super::doubts::{Doubt, doubt_about_meeting, doubt_about_missing};
use super::measurements::{Measurements, Place};
use super::needs::PublishedUse;

pub fn judge(
    published: &PublishedUse,
    measurements: &Measurements<'_>,
    behaviour: &Behaviour,
) -> JudgedUse {
    let needs = Vec::from_iter(
        published.needs.iter().map(|&(metric, limit)| at_worst_place(metric, limit, measurements)),
    );
    let (verdict, doubt) = match decide(published, &needs, measurements, behaviour) {
        Ok(verdict) => (verdict, None),
        Err(doubt) => (NeedVerdict::Undecided, Some(doubt)),
    };
    JudgedUse {
        id: published.id,
        verdict,
        cause: doubt.as_ref().map(|doubt| doubt.cause),
        command: (doubt.as_ref())
            .map(|doubt| deciding_command(published, &needs, doubt, measurements, behaviour)),
        check: doubt.and_then(|doubt| doubt.check_id),
        citation: published.citation.to_owned(),
        needs,
    }
}

/// What the figure alone shows. The verdict of its use also depends on the checks.
pub fn verdict_of_figure(need: &JudgedNeed) -> NeedVerdict {
    let low = need.low.unwrap_or(0.0);
    let high = need.high.unwrap_or(f64::INFINITY);
    let (is_met, is_missed) = if need.metric.is_latency() {
        (high < need.limit, low >= need.limit)
    } else {
        (low >= need.limit, high < need.limit)
    };
    if is_met {
        NeedVerdict::Meets
    } else if is_missed {
        NeedVerdict::Misses
    } else {
        NeedVerdict::Undecided
    }
}

fn decide(
    published: &PublishedUse,
    needs: &[JudgedNeed],
    measurements: &Measurements<'_>,
    behaviour: &Behaviour,
) -> Result<NeedVerdict, Doubt> {
    if needs.iter().any(|need| need.value.is_none()) {
        return Err(cause_of_missing_figure(measurements).into());
    }
    if measurements.has_changed_load() {
        return Err(UndecidedCause::ChangedLoad.into());
    }
    let with_verdict =
        |verdict| needs.iter().filter(move |need| verdict_of_figure(need) == verdict);
    let missed = Vec::from_iter(with_verdict(NeedVerdict::Misses));
    if !missed.is_empty() {
        if published.id == UseId::VirtualDesktops && missed.len() < needs.len() {
            return Err(UndecidedCause::DependsOnMix.into());
        }
        // One miss that is beyond doubt is enough.
        let doubts: Option<Vec<Doubt>> =
            missed.iter().map(|need| doubt_about_missing(need, measurements, behaviour)).collect();
        return doubts.into_iter().flatten().next().map_or(Ok(NeedVerdict::Misses), Err);
    }
    // These doubts come before a wide interval, because a longer run would not remove them.
    if let Some(doubt) = doubt_about_meeting(published, measurements, behaviour) {
        return Err(doubt);
    }
    match with_verdict(NeedVerdict::Undecided).next() {
        Some(need) if need.high.is_none() => Err(UndecidedCause::TooShort.into()),
        Some(_) => Err(UndecidedCause::NearLimit.into()),
        None => Ok(NeedVerdict::Meets),
    }
}

fn cause_of_missing_figure(measurements: &Measurements<'_>) -> UndecidedCause {
    let outcome = measurements.outcome;
    let is_directory = measurements.targets().iter().all(|it| it.kind == TargetKind::Directory);
    if outcome.status != Status::Complete || is_directory {
        UndecidedCause::NotMeasured
    } else if outcome.runs.iter().any(|run| run.test.writes()) {
        UndecidedCause::NotADirectory
    } else {
        UndecidedCause::ReadOnly
    }
}

fn at_worst_place(metric: NeedMetric, limit: f64, measurements: &Measurements<'_>) -> JudgedNeed {
    let unmeasured = JudgedNeed {
        metric,
        limit,
        value: None,
        low: None,
        high: None,
        hostname: None,
        path: None,
    };
    let at_place = |place: &Place<'_>| {
        let bounded = measurements.bounded(metric, *place)?;
        let mut need = JudgedNeed {
            value: Some(bounded.value),
            low: Some(bounded.low).filter(|low| *low > 0.0),
            high: Some(bounded.high).filter(|high| high.is_finite()),
            ..unmeasured.clone()
        };
        match *place {
            Place::Everywhere => {}
            Place::Host(name) => need.hostname = Some(name.to_owned()),
            Place::Target(path) => need.path = Some(path.to_owned()),
        }
        Some(need)
    };
    let badness =
        |need: &JudgedNeed| need.value.map(|it| if metric.is_latency() { it } else { -it });
    let at_all_places: Option<Vec<JudgedNeed>> = measurements.places.iter().map(at_place).collect();
    let worst = at_all_places.into_iter().flatten().max_by(|a, b| {
        let by_value = badness(a).unwrap_or(0.0).total_cmp(&badness(b).unwrap_or(0.0));
        verdict_of_figure(a).cmp(&verdict_of_figure(b)).then(by_value)
    });
    worst.unwrap_or(unmeasured)
}
