//! A mail store with JetStress's mix.

use iogauge_core::Error;
use iogauge_core::evidence::Gauges;
use iogauge_core::result::Verdict;
use iogauge_core::text::counted;
use iogauge_core::workload::{App, OpKind};
use postgres::binary_copy::BinaryCopyInWriter;
use postgres::types::Type;
use postgres::{Client, Statement};
use rand::{Rng as _, RngExt, SeedableRng};

use super::connect::failed;
use super::measure::failure;
use super::schema::{Job, statement};
use crate::Rng;
use crate::crowd::{Done, Failure, Seat, User};

pub const SQL: &str = include_str!("mailbox.sql");
const LAZY_SHARE: f64 = 0.7;
const JOB_MIB: u64 = 16;

/// From 2 to 128 KiB, about 30 on average. No two are alike, and none compresses.
fn write_message(rng: &mut Rng, body: &mut Vec<u8>) {
    body.resize((2048.0 * 64f64.powf(rng.random())) as usize, 0);
    rng.fill_bytes(body);
}

pub fn jobs(mib: u64) -> [Vec<Job>; 2] {
    let part = |first: u64| -> Job {
        Box::new(move |client| {
            let (mut rng, mut body, mut left) = (
                Rng::seed_from_u64(iogauge_engine::fresh_number()),
                Vec::new(),
                (JOB_MIB.min(mib - first) << 20) as usize,
            );
            let mut writer = BinaryCopyInWriter::new(
                client.copy_in("COPY message (id, body) FROM STDIN BINARY").map_err(failed)?,
                &[Type::INT8, Type::BYTEA],
            );
            while left > 0 {
                write_message(&mut rng, &mut body);
                writer.write(&[&rng.random::<i64>(), &body]).map_err(failed)?;
                left = left.saturating_sub(body.len());
            }
            writer.finish().map(drop).map_err(failed)
        })
    };
    [
        (0..mib).step_by(JOB_MIB as usize).map(part).collect(),
        vec![statement("ALTER TABLE message ADD PRIMARY KEY (id); ANALYZE message")],
    ]
}

pub struct Session {
    client: Client,
    rng: Rng,
    /// For changes, and for reads.
    statements: [Statement; 2],
    body: Vec<u8>,
    think_s: f64,
}

impl Session {
    pub fn new(mut client: Client, mut rng: Rng, app: &App) -> Result<Session, Error> {
        let change = client.prepare("SELECT change($1, $2, $3, $4)").map_err(failed)?;
        let read = client
            .prepare("SELECT body FROM message WHERE id >= $1 ORDER BY id LIMIT 1")
            .map_err(failed)?;
        // Kept data already has the keys of an earlier run with this seed.
        rng = Rng::seed_from_u64(rng.next_u64() ^ iogauge_engine::fresh_number());
        Ok(Session {
            client,
            rng,
            statements: [change, read],
            body: Vec::new(),
            think_s: app.think_s.unwrap_or(0.0),
        })
    }
}

impl User for Session {
    fn choose(&mut self) -> (OpKind, f64) {
        let kind = match self.rng.random_range(0..100) {
            0..40 => OpKind::MessageInsert,
            40..60 => OpKind::MessageDelete,
            60..65 => OpKind::MessageReplace,
            _ => OpKind::MessageRead,
        };
        self.body.clear();
        if matches!(kind, OpKind::MessageInsert | OpKind::MessageReplace) {
            write_message(&mut self.rng, &mut self.body);
        }
        (kind, self.think_s)
    }

    fn act(&mut self, kind: OpKind, _: &Seat) -> Result<Done, Failure> {
        let (key, is_lazy) = (self.rng.random::<i64>(), self.rng.random_bool(LAZY_SHARE));
        let done = match kind {
            OpKind::MessageRead => self.client.execute(&self.statements[1], &[&key]),
            _ => self
                .client
                .execute(&self.statements[0], &[&kind.name(), &key, &self.body, &is_lazy]),
        };
        done.map(|_| Done(kind, Gauges::default())).map_err(failure)
    }
}

/// The server checks each page as it reads it, and fails the query on a bad one.
pub fn audit(client: &mut Client) -> Result<(Verdict, String), Error> {
    const SCAN: &str =
        "SELECT count(get_byte(body, 0)), current_setting('data_checksums')::bool FROM message";
    let (messages, has_checksums): (i64, bool) = client
        .query_one(SCAN, &[])
        .and_then(|row| Ok((row.try_get(0)?, row.try_get(1)?)))
        .map_err(failed)?;
    let read = format!("All {} were read back", counted(messages as u64, "message"));
    Ok(match has_checksums && messages > 0 {
        true => (Verdict::Pass, format!("{read}, and the checksums of their pages hold.")),
        false => (Verdict::Unknown, format!("{read}, but no page checksums were there to check.")),
    })
}
