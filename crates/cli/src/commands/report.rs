//! `iogauge report`.

use std::path::Path;

use iogauge_core::result::{FORMAT, Outcome, Status, VERSION};
use iogauge_core::{Error, Refusal};

use iogauge_formats::events;
use iogauge_study::Pivot;

use crate::args::Report;
use crate::outputs::Outputs;
use crate::session::exit_for;
use crate::store::Store;
use crate::{Exit, inputs};

pub fn report(args: &Report) -> Result<Exit, Error> {
    let store = Store::for_reading(args.output.results.as_deref());
    let find = |name: &String| {
        if args.by.is_empty() {
            store.find(name).map(|one| vec![one])
        } else {
            store.find_all(name)
        }
    };
    let logs = Vec::from_iter(args.events.iter().map(|typed| named_log(typed)));
    let (mut found, mut paths) =
        (Vec::new(), Vec::from_iter(logs.iter().map(|(_, path)| path.to_path_buf())));
    let latest =
        Vec::from_iter((args.names.is_empty() && logs.is_empty()).then(|| "latest".to_owned()));
    for (outcome, path) in args
        .names
        .iter()
        .chain(&latest)
        .map(find)
        .collect::<Result<Vec<_>, Refusal>>()?
        .into_iter()
        .flatten()
    {
        // Runs that counted twice would narrow every interval.
        found.extend(found.iter().all(|other: &Outcome| other.id != outcome.id).then_some(outcome));
        paths.push(path);
    }
    let mut outputs = Outputs::new(&args.output, &paths)?;
    let empty = || Outcome {
        format: FORMAT.into(),
        version: VERSION,
        status: Status::Complete,
        ..Outcome::default()
    };
    let mut outcome = found.into_iter().reduce(join).unwrap_or_else(empty);
    if !logs.is_empty() {
        add_events(&mut outcome, &logs, args)?;
    }
    // A sweep that was killed has no table yet.
    let own_axes = outcome
        .sweep
        .as_ref()
        .filter(|_| outcome.tables.is_empty() || args.table.metric.is_some())
        .map(|sweep| sweep.axes.clone());
    if let Some(axes) = Some(args.by.clone()).filter(|by| !by.is_empty()).or(own_axes) {
        outcome.tables =
            Pivot { axes, margin_pct: args.table.margin.pct, metric: args.table.metric }
                .tables(&outcome)?;
    }
    outputs.deliver_result(&outcome)?;
    Ok(if args.output.strict { exit_for(&outcome, true) } else { Exit::Done })
}

/// Splits `CLUSTER=FILE`, unless that is the name of a file.
fn named_log(typed: &Path) -> (Option<&str>, &Path) {
    let parts = typed.to_str().and_then(|text| text.split_once('=')).filter(|_| !typed.exists());
    parts.map_or((None, typed), |(cluster, path)| (Some(cluster), Path::new(path)))
}

fn add_events(
    outcome: &mut Outcome,
    logs: &[(Option<&str>, &Path)],
    args: &Report,
) -> Result<(), Refusal> {
    let open = |(cluster, path): &(Option<&str>, &Path)| {
        Ok(events::Log { cluster: cluster.map(Into::into), input: inputs::open(path)? })
    };
    events::add(
        outcome,
        logs.iter().map(open).collect::<Result<_, Refusal>>()?,
        &args.times.clock()?,
    )?;
    if args.names.is_empty() && outcome.cluster_groups.is_empty() {
        return Err(Refusal::new(
            "there is no result to lay these events over, and none of them is a cluster's 1201, 1204, 1069 or 1167",
            "name a result, as in `iogauge report latest --events FILE`",
        ));
    }
    Ok(())
}

/// Several results are shown as one, under the first one's id and environment.
fn join(mut first: Outcome, next: Outcome) -> Outcome {
    let host = next
        .environment
        .hostname
        .as_deref()
        .filter(|_| next.environment.hostname != first.environment.hostname);
    first
        .notes
        .extend(host.map(|host| format!("The runs of {} are from the host {host}.", next.id)));
    let omissions = [&first, &next].map(left_out);
    first.notes.extend(omissions.into_iter().flatten());
    first.notes.extend(next.notes);
    first.environment.targets.extend(next.environment.targets);
    (first.capacity, first.findings, first.not_found) = (None, None, Vec::new());
    (first.tables, first.fingerprint) =
        (Vec::new(), first.fingerprint.filter(|own| next.fingerprint.as_ref() == Some(own)));
    first.sweep = first.sweep.filter(|own| next.sweep.is_some_and(|other| other.axes == own.axes));
    if first.measured_by != next.measured_by {
        let tool = next.measured_by.as_deref().unwrap_or("iogauge");
        first.notes.push(format!("The runs of {} were measured by {tool}.", next.id));
    }
    first.events.extend(next.events);
    first.cluster_groups.extend(next.cluster_groups);
    first.status = first.status.max(next.status);
    first.error = first.error.or(next.error);
    first.runs.extend(next.runs);
    first
}

/// What a search concluded holds only for its own runs.
fn left_out(outcome: &Outcome) -> Option<String> {
    (outcome.capacity.is_some() || outcome.findings.is_some())
        .then(|| format!("Report {} alone to see what its search found.", outcome.id))
}
