//! PostgreSQL tests, on a private server or an existing one.

mod cluster;
mod connect;
mod mailbox;
mod measure;
mod monitor;
mod orders;
mod schema;

use std::collections::BTreeMap;

use cluster::Clusters;
pub use cluster::kept_bytes;
use connect::Address;
use iogauge_core::evidence::Evidence;
use iogauge_core::runner::{Cancel, Event, Plan, Sink};
use iogauge_core::workload::{App, AppKind};
use iogauge_core::{Error, Refusal};
use iogauge_host::Meter;
use schema::Schema;

use crate::AppOptions;

pub const WAREHOUSE_BYTES: u64 = 105_000_000;

/// A kind of data and its size: warehouses, or mebibytes of messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Data(AppKind, u64);

impl Data {
    fn of(app: &App) -> Data {
        Data(
            app.kind,
            app.warehouses
                .map(u64::from)
                .or(app.size_bytes.map(|bytes| bytes.div_ceil(1 << 20)))
                .unwrap_or(1),
        )
    }

    fn bytes(self) -> u64 {
        if self.0 == AppKind::Orders { self.1 * WAREHOUSE_BYTES } else { self.1 << 20 }
    }
}

#[derive(Debug)]
enum Place {
    Private(Box<Clusters>),
    Existing(Box<Address>),
}

#[derive(Debug)]
pub struct Database {
    place: Place,
    keep: bool,
    /// Each with its schema, once that is loaded and while its server runs.
    data: BTreeMap<Data, Option<Schema>>,
}

impl Database {
    pub fn plan(options: &AppOptions, apps: &[App], plan: &mut Plan) -> Result<Database, Refusal> {
        let data: BTreeMap<_, _> = apps
            .iter()
            .filter(|app| app.kind.is_database())
            .map(|app| (Data::of(app), None))
            .collect();
        let place = match &options.url {
            Some(url) => {
                let address = Address::parse(url, &|name| std::env::var(name).ok())?;
                plan.notes.push(format!(
                    "The data goes in a schema of its own, on the server at {address}."
                ));
                Place::Existing(address.into())
            }
            None => Place::Private(
                Clusters::plan(options.keep, &Vec::from_iter(data.keys().copied()), plan)?.into(),
            ),
        };
        if data.keys().any(|own| own.0 == AppKind::Orders) {
            plan.notes.push("`orders` is derived from TPC-C. Its figures are not comparable with audited results. Of HammerDB's, only NOPM compares.".into());
        }
        Ok(Database { place, keep: options.keep, data })
    }

    /// Loads all the data. Returns notes.
    pub fn prepare(&mut self, sink: &mut dyn Sink, cancel: &Cancel) -> Result<Vec<String>, Error> {
        let all = Vec::from_iter(self.data.keys().copied());
        all.into_iter()
            .rev()
            .map(|data| Ok(self.open(data, sink, cancel)?.0.note.clone()))
            .collect()
    }

    /// One private server runs at a time, so that none disturbs another.
    fn open(
        &mut self,
        data: Data,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<(&mut Schema, Option<&mut Clusters>), Error> {
        let (address, mut clusters) = match &mut self.place {
            Place::Existing(address) => ((**address).clone(), None),
            Place::Private(clusters) => {
                if !clusters.is_running(data.0) {
                    self.data.values_mut().for_each(|schema| *schema = None);
                }
                (clusters.start(data.0, sink, cancel)?, Some(&mut **clusters))
            }
        };
        let slot = self.data.entry(data).or_default();
        let schema = match slot.take() {
            Some(schema) => slot.insert(schema),
            None => {
                let schema = slot.insert(Schema::claim(address, data)?);
                schema.load(self.keep || clusters.is_some(), sink, cancel)?;
                clusters.iter_mut().try_for_each(|clusters| clusters.mark_ready(data.0))?;
                schema
            }
        };
        Ok((schema, clusters))
    }

    pub fn run(
        &mut self,
        app: &App,
        meter: &Meter,
        evidence: &mut Evidence,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        let (schema, clusters) = self.open(Data::of(app), sink, cancel)?;
        measure::run((schema, clusters), app, meter, evidence, sink, cancel)
    }

    pub fn close(self, sink: &mut dyn Sink) -> Result<(), Error> {
        let schemas = self.data.into_values().flatten();
        match self.place {
            Place::Private(clusters) => {
                drop(schemas);
                clusters.close(sink)
            }
            Place::Existing(_) if self.keep => {
                schemas.for_each(|schema| {
                    sink.event(Event::Notice(&format!(
                        "the schema {} is kept; a run without --keep removes it",
                        schema.name
                    )))
                });
                Ok(())
            }
            Place::Existing(_) => schemas.map(Schema::remove).fold(Ok(()), Result::and),
        }
    }
}
