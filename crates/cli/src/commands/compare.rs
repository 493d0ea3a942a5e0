//! `iogauge compare`.

use iogauge_core::Error;
use iogauge_core::result::Judgement;
use iogauge_report::Subject;

use crate::Exit;
use crate::args::Compare;
use crate::outputs::Outputs;
use crate::store::Store;

pub fn compare(args: &Compare) -> Result<Exit, Error> {
    let store = Store::for_reading(args.output.results.as_deref());
    let (before, old_paths): (Vec<_>, Vec<_>) = store.find_all(&args.before)?.into_iter().unzip();
    let (after, new_paths): (Vec<_>, Vec<_>) = store.find_all(&args.after)?.into_iter().unzip();
    let mut outputs = Outputs::new(&args.output, &[old_paths, new_paths].concat())?;
    let (before, after) = (outputs.shareable(&before)?, outputs.shareable(&after)?);
    let document = iogauge_study::compare(&before, &after, args.margin.pct)?;
    outputs.deliver(Subject::Comparison(&document))?;
    let falls_short = document.has(Judgement::Worse)
        || (args.output.strict && document.has(Judgement::Undecided));
    Ok(if falls_short { Exit::Missed } else { Exit::Done })
}
