//! Reads a server's statistics on a thread of its own, since a server may stop answering.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use iogauge_core::Error;
use iogauge_core::evidence::{Gauge, Gauges, Server};
use postgres::Client;

use super::connect::failed;
use crate::locked;

/// Running totals. Views differ between versions, so each has queries that are tried in turn.
const TOTALS: [(Gauge, &[&str]); 7] = [
    (Gauge::Hits, &["blks_hit FROM pg_stat_database WHERE datname = current_database()"]),
    (Gauge::Reads, &["blks_read FROM pg_stat_database WHERE datname = current_database()"]),
    (
        Gauge::ReadNs,
        &[
            "blk_read_time * 1e6 FROM pg_stat_database WHERE datname = current_database() AND current_setting('track_io_timing')::bool",
        ],
    ),
    (
        Gauge::Writes,
        &[
            "buffers_checkpoint + buffers_clean + buffers_backend FROM pg_stat_bgwriter",
            "sum(writes) FROM pg_stat_io WHERE object = 'relation'",
        ],
    ),
    (
        Gauge::LogWrites,
        &[
            "wal_write FROM pg_stat_wal",
            "sum(writes) FROM pg_stat_io WHERE object = 'wal' AND context = 'normal'",
        ],
    ),
    (
        Gauge::LogWriteNs,
        &[
            "(wal_write_time + wal_sync_time) * 1e6 FROM pg_stat_wal WHERE current_setting('track_wal_io_timing')::bool",
            "sum(write_time + fsync_time) * 1e6 FROM pg_stat_io WHERE object = 'wal' AND context = 'normal' AND current_setting('track_wal_io_timing')::bool",
        ],
    ),
    (
        Gauge::Checkpoints,
        &[
            "checkpoints_timed + checkpoints_req FROM pg_stat_bgwriter",
            "num_timed + num_requested FROM pg_stat_checkpointer",
        ],
    ),
];

/// Waiting for another session's write of the log or of a page is waiting for the disk too.
const WAITS: &str = "SELECT count(*)::float8,
    count(*) FILTER (WHERE wait_event_type = 'IO' OR wait_event ~* '^(wal_?write|wal_?buf|buffer_?io)')::float8,
    count(*) FILTER (WHERE wait_event_type IN ('Lock', 'LWLock') AND wait_event !~* '^(wal_?write|wal_?buf|buffer_?io)')::float8
    FROM pg_stat_activity WHERE application_name = current_setting('application_name') AND state = 'active' AND pid <> pg_backend_pid()";

pub fn describe(client: &mut Client) -> Result<Server, Error> {
    const ASK: &str = "SELECT split_part(current_setting('server_version'), ' ', 1), pg_size_bytes(current_setting('shared_buffers')),
        array(SELECT name FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit', 'full_page_writes') AND setting = 'off')";
    let read = |row: postgres::Row| {
        Ok(Server {
            version: row.try_get(0)?,
            cache_bytes: row.try_get::<_, i64>(1)? as u64,
            unsafe_settings: row.try_get(2)?,
            ..Server::default()
        })
    };
    client.query_one(ASK, &[]).and_then(read).map_err(failed)
}

/// Set for one session, this would leave the log's own writer out, and so understate the mean.
pub fn times_its_log(client: &mut Client) -> bool {
    client
        .query_one("SHOW track_wal_io_timing", &[])
        .is_ok_and(|row| row.try_get(0).ok() == Some("on"))
}

/// Stops when it is dropped.
#[derive(Debug)]
pub struct Monitor(Arc<Mutex<Gauges>>);

impl Monitor {
    /// `chore` is done twice a second.
    pub fn start(mut client: Client, chore: impl Fn() + Send + 'static) -> Result<Monitor, Error> {
        let mut totals = Vec::new();
        for (gauge, queries) in TOTALS {
            totals.extend(queries.iter().find_map(|query| {
                let statement = client.prepare(&format!("SELECT (SELECT {query})::float8")).ok()?;
                let first: f64 = client.query_one(&statement, &[]).ok()?.try_get(0).ok()?;
                Some((gauge, statement, first))
            }));
        }
        let (waits, shared) =
            (client.prepare(WAITS).map_err(failed)?, Arc::new(Mutex::new(Gauges::default())));
        let own = Arc::downgrade(&shared);
        let work = move || -> Option<()> {
            for look in 0u64.. {
                let (mut seen, row) = (Gauges::default(), client.query_one(&waits, &[]).ok()?);
                for (at, gauge) in
                    [Gauge::Seen, Gauge::SeenInIo, Gauge::SeenInLock].into_iter().enumerate()
                {
                    seen.add(gauge, row.try_get(at).ok()?);
                }
                if look % 7 == 0 {
                    chore();
                    for (gauge, statement, last) in &mut totals {
                        let now: f64 = client.query_one(statement, &[]).ok()?.try_get(0).ok()?;
                        seen.add(*gauge, (now - std::mem::replace(last, now)).max(0.0));
                    }
                }
                locked(&*own.upgrade()?).merge(&seen);
                // Out of step with throttles, which work in tenths of a second.
                std::thread::sleep(Duration::from_millis(71));
            }
            None
        };
        std::thread::Builder::new()
            .name("iogauge-monitor".into())
            .spawn(work)
            .map_err(|error| Error::Failed(error.to_string()))?;
        Ok(Monitor(shared))
    }

    /// What has been seen since the last call.
    pub fn take(&self) -> Gauges {
        std::mem::take(&mut locked(&self.0))
    }
}
