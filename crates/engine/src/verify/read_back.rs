//! The end of a verified run: every write is flushed, read back and accounted for.

use iogauge_core::Error;
use iogauge_core::evidence::Evidence;
use iogauge_core::result::Integrity;
use iogauge_core::runner::{Cancel, Sink};
use iogauge_core::workload::{EngineKind, OpKind};

use crate::chore::{Chore, Trouble, flush};
use crate::job::Team;
use crate::layout::Spot;
use crate::stage::Site;

/// One spot for each piece of verified data, marked as written if any stream writes it.
pub fn verified(spots: &[Spot]) -> Vec<Spot> {
    let mut found: Vec<Spot> = Vec::new();
    for spot in spots.iter().filter(|spot| spot.data.ledger.is_some()) {
        match found.iter_mut().find(|other| other.data.salt == spot.data.salt) {
            Some(other) => other.access.write |= spot.access.write,
            None => found.push(spot.clone()),
        }
    }
    found
}

/// Flushes verified data and reads it back, as far as the way the run ended allows.
pub fn check_data(
    site: &dyn Site,
    team: &Team,
    verified: &[(Spot, u32)],
    mut trouble: Result<(), Trouble>,
    evidence: &mut Evidence,
    sink: &mut dyn Sink,
    cancel: &Cancel,
) -> (Result<(), Trouble>, bool) {
    if verified.is_empty() {
        return (trouble, false);
    }
    let test = &evidence.setup.test;
    let written: Vec<&(Spot, u32)> = verified
        .iter()
        .filter(|(spot, _)| spot.access.write && test.engine != EngineKind::Null)
        .collect();
    // After Ctrl-C, flushing direct writes is quick, and lets `verify` check them exactly.
    let is_quick = team.is_finished()
        && team.describe_fault(site).is_none()
        && !test.streams.iter().any(|s| s.buffered);
    let mut flushed = false;
    if trouble.is_ok() || is_quick {
        let spots = written.iter().map(|(spot, _)| spot.clone()).collect();
        let done = flush(
            site,
            "Flushing",
            spots,
            sink,
            &if cancel.is_requested() { soon() } else { cancel.clone() },
        );
        (flushed, trouble) = (done.is_ok(), trouble.and(done));
    }
    trouble = trouble.and_then(|()| {
        written.iter().try_for_each(|(spot, least)| read_back(site, spot, *least, sink, cancel))
    });
    let mut integrity = Integrity { read_back: trouble.is_ok(), ..Integrity::default() };
    verified.iter().for_each(|(spot, _)| spot.report(site, &mut integrity));
    if let Some(corrupt) = integrity.error().filter(|_| !matches!(trouble, Err(Trouble::Hung(_)))) {
        trouble = Err(Error::Failed(corrupt).into());
    }
    evidence.ending.integrity = Some(integrity);
    (trouble, flushed)
}

/// A request to stop that comes after a second.
fn soon() -> Cancel {
    let cancel = Cancel::default();
    let timer = cancel.clone();
    let wait = move || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        timer.request();
    };
    if std::thread::Builder::new().spawn(wait).is_err() {
        cancel.request();
    }
    cancel
}

/// Reads and checks every block that has been written at least `least_generation` times.
pub fn read_back(
    site: &dyn Site,
    spot: &Spot,
    least_generation: u32,
    sink: &mut dyn Sink,
    cancel: &Cancel,
) -> Result<(), Trouble> {
    let spot = Spot { access: site.bypass_cache(spot), ..spot.clone() };
    let chore = Chore {
        what: "Checking the data",
        engine: EngineKind::Auto,
        total_bytes: spot.region.bytes(),
        enough: None,
    };
    chore
        .run(site, Team::for_scan(OpKind::Read, vec![spot], least_generation), sink, cancel)
        .map(drop)
}

impl Spot {
    /// Adds what verification has found here since it was last asked.
    pub fn report(&self, site: &dyn Site, integrity: &mut Integrity) {
        if let Some(ledger) = &self.data.ledger {
            ledger.report(integrity, |file| site.file_name(self, file));
        }
    }
}
