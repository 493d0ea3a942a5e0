//! The resource groups of Windows failover clusters, from their events.

use std::collections::BTreeMap;

use iogauge_core::result::{ClusterGroup, GroupState, Outcome, Stall};
use jiff::Timestamp;

use super::{Logged, NEAR};
use crate::pattern;

fn state_of(event: &Logged) -> Option<GroupState> {
    let state = match event.id? {
        1201 => GroupState::Online,
        1204 => GroupState::Offline,
        1069 => GroupState::Failed,
        1167 => GroupState::Degraded,
        _ => return None,
    };
    // Other programs use the same numbers.
    let mentions = |text: &str| text.to_lowercase().contains("clus");
    (event.provider.as_deref().is_none_or(mentions) || mentions(&event.text)).then_some(state)
}

/// The resource and the group that a message names.
fn subjects(text: &str) -> (Option<&str>, Option<&str>) {
    let first = |pattern: &regex_lite::Regex| {
        Some(pattern.captures(text)?.iter().skip(1).flatten().next()?.as_str())
    };
    let group = first(pattern!(r#"(?i)(?:role|application|group) ['"‘“](.+?)['"’”](?:[ .]|$)"#));
    let resource =
        first(pattern!(r#"(?i)resource (?:['"‘“](.+?)['"’”](?:[ .]|$)|(.+?) (?:has|is) )"#));
    if group.is_some() || resource.is_some() {
        return (resource, group);
    }
    // In other languages the names keep their order: resource, its type, group.
    let quoted = pattern!(r#"(?:^|\s)['"„“«] ?([^'"“”»]+?) ?['"“”»]"#).captures_iter(text);
    let names = Vec::from_iter(quoted.filter_map(|parts| Some(parts.get(1)?.as_str())).take(3));
    (names.first().copied().filter(|_| names.len() > 1), names.last().copied())
}

fn stall_near(at: Timestamp, outcome: &Outcome) -> Option<&Stall> {
    let stalls =
        outcome.runs.iter().flat_map(|run| run.stalls.iter().map(move |stall| (run, stall)));
    let distances = stalls.filter_map(|(run, stall)| {
        let (start, end) =
            (run.time_at(stall.start_s)?, run.time_at(stall.start_s + stall.duration_s)?);
        Some((start.duration_since(at).max(at.duration_since(end)), stall))
    });
    distances
        .filter(|(distance, _)| *distance <= NEAR)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, stall)| stall)
}

/// `events` are in order of time.
pub fn groups(events: &[Logged], outcome: &Outcome) -> Vec<ClusterGroup> {
    let mut changes = Vec::from_iter(
        events.iter().filter_map(|event| Some((event, state_of(event)?, subjects(&event.text)))),
    );
    // Exports keep whole seconds. Within one, a group that moves goes down before it comes up.
    changes.sort_by_key(|(event, state, _)| (event.at, *state == GroupState::Online));
    let owners: BTreeMap<_, _> = changes
        .iter()
        .filter_map(|(event, _, (resource, group))| {
            Some(((&event.cluster, (*resource)?), (*group)?))
        })
        .collect();
    let mut groups: BTreeMap<(&String, &str), ClusterGroup> = BTreeMap::new();
    for &(event, state, (resource, group)) in &changes {
        let owner = resource
            .map(|resource| owners.get(&(&event.cluster, resource)).copied().unwrap_or(resource));
        let name = group.or(owner).unwrap_or("(not named)");
        let group = groups.entry((&event.cluster, name)).or_default();
        (group.cluster, group.group) = (event.cluster.clone(), name.to_owned());
        (group.node, group.state) = (event.node.clone(), state);
        group.stall = stall_near(event.at, outcome).cloned().or(group.stall.take());
        *match state {
            GroupState::Online => &mut group.online_at,
            GroupState::Offline => &mut group.offline_at,
            GroupState::Failed => &mut group.failed_at,
            GroupState::Degraded => &mut group.degraded_at,
        } = Some(format!("{:.3}", event.at));
    }
    groups.into_values().collect()
}

#[test]
fn names_are_found_in_old_new_and_translated_messages() {
    for (text, names) in [
        (
            "Cluster resource 'Disk 2' of type 'Physical Disk' in clustered role 'Bob's SQL' failed. The error code was '0x2'.",
            (Some("Disk 2"), Some("Bob's SQL")),
        ),
        (
            "The Cluster service successfully brought the clustered service or application 'Mail' online.",
            (None, Some("Mail")),
        ),
        ("Cluster Agent: The cluster resource Disk 2 has become degraded.", (Some("Disk 2"), None)),
        (
            "Fehler in der Clusterressource \"Disk 2\" des Typs \"Physical Disk\" in der Clusterrolle \"Mail\".",
            (Some("Disk 2"), Some("Mail")),
        ),
    ] {
        assert_eq!(subjects(text), names);
    }
}
