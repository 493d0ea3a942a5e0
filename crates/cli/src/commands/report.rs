//! `iogauge report`.

use iogauge_core::result::{Outcome, Run};
use iogauge_core::{Error, Refusal};

use crate::Exit;
use crate::args::Report;
use crate::outputs::Outputs;
use crate::store::Store;

pub fn report(args: &Report) -> Result<Exit, Error> {
    let store = Store::for_reading(args.output.results.as_deref());
    let found =
        args.names.iter().map(|name| store.find(name)).collect::<Result<Vec<_>, Refusal>>()?;
    let (outcomes, paths): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    let outputs = Outputs::new(&args.output, &paths)?;
    let outcome = outcomes.into_iter().reduce(join).unwrap_or_default();
    outputs.deliver(&outcome)?;
    Ok(if args.output.strict && outcome.runs.iter().any(Run::has_failed_check) {
        Exit::Missed
    } else {
        Exit::Done
    })
}

/// Several results are shown as one, under the first one's id and environment.
fn join(mut first: Outcome, next: Outcome) -> Outcome {
    let paths: Vec<&str> =
        next.environment.targets.iter().map(|target| target.path.as_str()).collect();
    let host = next.environment.hostname.as_deref().unwrap_or("an unknown host");
    first.notes.push(format!(
        "Also holds the runs of {}, measured on {} of {host}.",
        next.id,
        paths.join(", ")
    ));
    first.notes.extend(next.notes);
    first.status = first.status.max(next.status);
    first.error = first.error.or(next.error);
    first.runs.extend(next.runs);
    first
}
