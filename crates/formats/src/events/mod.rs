//! Outside events: a CSV of times and texts, or an exported Windows event log.

mod cluster;
mod read;

use iogauge_core::Refusal;
use iogauge_core::result::{Outcome, OutsideEvent};
use iogauge_core::text::counted;
use jiff::{SignedDuration, Timestamp};

use crate::{Clock, Input};

/// An event belongs to a run, or to a pause, if it is this close. Clocks differ, and a cluster
/// takes a while to notice a fault.
const NEAR: SignedDuration = SignedDuration::from_secs(30);

/// One file of events.
#[derive(Debug)]
pub struct Log<'a> {
    /// The cluster that the user says it is from.
    pub cluster: Option<String>,
    pub input: Input<'a>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Logged {
    at: Timestamp,
    id: Option<u32>,
    node: Option<String>,
    text: String,
    provider: Option<String>,
    cluster: String,
}

/// Gives a result the events that fall within its runs, and the state of each cluster group.
pub fn add(outcome: &mut Outcome, logs: Vec<Log<'_>>, clock: &Clock) -> Result<(), Refusal> {
    let spans = outcome
        .runs
        .iter()
        .filter_map(|run| Some(run.time_at(0.0)?..=run.time_at(run.warmup_s + run.duration_s)?));
    let spans: Vec<_> = spans.collect();
    let whole = spans
        .iter()
        .map(|span| *span.start())
        .min()
        .zip(spans.iter().map(|span| *span.end()).max());
    let (mut all, mut unzoned) = (Vec::<Logged>::new(), false);
    for Log { cluster, input } in logs {
        let name = input.name.clone();
        let rows = read::rows(input)?;
        let stamps = Vec::from_iter(rows.iter().map(|row| row.stamp));
        unzoned |= stamps.iter().any(|stamp| !stamp.has_zone());
        let moments =
            clock.moments(&name, &stamps, whole.map(|(start, end)| start..=end).as_ref())?;
        // An export does not name its cluster, but a node belongs to only one.
        let nodes =
            std::collections::BTreeSet::from_iter(rows.iter().filter_map(|row| row.node.as_ref()));
        let known =
            all.iter().find(|event| event.node.as_ref().is_some_and(|node| nodes.contains(node)));
        let stem = std::path::Path::new(&name).file_stem().unwrap_or_default().to_string_lossy();
        let fallback = known.map_or_else(|| stem.into_owned(), |event| event.cluster.clone());
        all.extend(rows.into_iter().zip(moments).map(|(row, at)| Logged {
            at,
            id: row.id,
            node: row.node,
            text: row.text,
            provider: row.provider,
            cluster: cluster.clone().or(row.cluster).unwrap_or_else(|| fallback.clone()),
        }));
    }
    all.sort();
    all.dedup();
    outcome.cluster_groups = cluster::groups(&all, outcome);
    let is_within = |event: &&Logged| {
        spans.iter().any(|span| {
            span.start().duration_since(event.at) <= NEAR
                && event.at.duration_since(*span.end()) <= NEAR
        })
    };
    let shown = |event: &Logged| OutsideEvent {
        at: format!("{:.3}", event.at),
        text: event.text.clone(),
        id: event.id,
        node: event.node.clone(),
    };
    outcome.events = all.iter().filter(is_within).map(shown).collect();
    let outside = (all.len() - outcome.events.len()) as u64;
    if outside > 0 && !outcome.runs.is_empty() {
        let advice = if outcome.events.is_empty() { " Check --time-zone." } else { "" };
        outcome.notes.push(format!(
            "Left off the timeline: {} from before or after the runs.{advice}",
            counted(outside, "event")
        ));
    }
    if unzoned && clock.zone.is_none() {
        let zone = clock.zone().iana_name().unwrap_or("unnamed").to_owned();
        outcome.notes.push(format!("Event times without a zone were taken to be in this machine's ({zone}); --time-zone names another."));
    }
    Ok(())
}
