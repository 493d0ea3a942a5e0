//! `iogauge report`.

use iogauge_core::result::{Outcome, Run};
use iogauge_core::{Error, Refusal};

use iogauge_study::Pivot;

use crate::Exit;
use crate::args::Report;
use crate::outputs::Outputs;
use crate::store::Store;

pub fn report(args: &Report) -> Result<Exit, Error> {
    let store = Store::for_reading(args.output.results.as_deref());
    let find = |name: &String| {
        if args.by.is_empty() {
            store.find(name).map(|one| vec![one])
        } else {
            store.find_all(name)
        }
    };
    let (mut found, mut paths) = (Vec::new(), Vec::new());
    for (outcome, path) in
        args.names.iter().map(find).collect::<Result<Vec<_>, Refusal>>()?.into_iter().flatten()
    {
        // Runs that counted twice would narrow every interval.
        found.extend(found.iter().all(|other: &Outcome| other.id != outcome.id).then_some(outcome));
        paths.push(path);
    }
    let outputs = Outputs::new(&args.output, &paths)?;
    let mut outcome = found.into_iter().reduce(join).unwrap_or_default();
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
    Ok(if args.output.strict && outcome.decisive_runs().any(Run::has_failed_check) {
        Exit::Missed
    } else {
        Exit::Done
    })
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
    first.notes.extend(next.notes);
    first.environment.targets.extend(next.environment.targets);
    (first.capacity, first.tables) = (None, Vec::new());
    first.status = first.status.max(next.status);
    first.error = first.error.or(next.error);
    first.runs.extend(next.runs);
    first
}
