//! Order entry, derived from the TPC-C specification. Clause numbers refer to its revision 5.11.

mod load;
mod terminal;

use iogauge_core::Error;
use iogauge_core::result::Verdict;
use iogauge_core::text::listed;
use iogauge_core::units::grouped;
pub use load::jobs;
use postgres::Client;
use rand::RngExt;
pub use terminal::Terminal;

use super::connect::failed;
use crate::Rng;

pub const SQL: &str = include_str!("schema.sql");
const ITEMS: i32 = 100_000;
const DISTRICTS: i32 = 10;
const CUSTOMERS: i32 = 3000;

/// The non-uniform keys of clause 2.1.6.
fn skewed(rng: &mut Rng, spread: i32, shift: i32, (least, most): (i32, i32)) -> i32 {
    ((rng.random_range(0..=spread) | rng.random_range(least..=most)) + shift) % (most - least + 1)
        + least
}

/// Clause 4.3.2.3.
fn surname(number: i32) -> String {
    const SYLLABLES: [&str; 10] =
        ["BAR", "OUGHT", "ABLE", "PRI", "PRES", "ESE", "ANTI", "CALLY", "ATION", "EING"];
    [number / 100, number / 10 % 10, number % 10].map(|digit| SYLLABLES[digit as usize]).concat()
}

/// Clause 3.3.2: each condition's number, and a query for the rows that break it.
const CONDITIONS: [(u8, &str); 9] = [
    (1, "warehouse WHERE w_ytd IS DISTINCT FROM (SELECT sum(d_ytd) FROM district WHERE d_w_id = w_id)"),
    (2, "district WHERE d_next_o_id - 1 IS DISTINCT FROM (SELECT max(o_id) FROM orders WHERE o_w_id = d_w_id AND o_d_id = d_id)
         OR d_next_o_id - 1 <> (SELECT max(no_o_id) FROM new_order WHERE no_w_id = d_w_id AND no_d_id = d_id)"),
    (3, "new_order GROUP BY no_w_id, no_d_id HAVING max(no_o_id) - min(no_o_id) + 1 <> count(*)"),
    (4, "(SELECT o_w_id w, o_d_id d, sum(o_ol_cnt) due FROM orders GROUP BY 1, 2) o
         FULL JOIN (SELECT ol_w_id w, ol_d_id d, count(*) held FROM order_line GROUP BY 1, 2) l USING (w, d) WHERE due IS DISTINCT FROM held"),
    (5, "orders FULL JOIN new_order ON (o_w_id, o_d_id, o_id) = (no_w_id, no_d_id, no_o_id) WHERE o_id IS NULL OR (o_carrier_id IS NULL) = (no_o_id IS NULL)"),
    (8, "warehouse LEFT JOIN (SELECT h_w_id w_id, sum(h_amount) paid FROM history GROUP BY 1) h USING (w_id) WHERE w_ytd IS DISTINCT FROM paid"),
    (9, "district LEFT JOIN (SELECT h_w_id d_w_id, h_d_id d_id, sum(h_amount) paid FROM history GROUP BY 1, 2) h USING (d_w_id, d_id) WHERE d_ytd IS DISTINCT FROM paid"),
    // These two hold for each order too; by district they need no join of the largest tables.
    (7, "(SELECT o_w_id w, o_d_id d, sum(o_ol_cnt) due FROM orders WHERE o_carrier_id IS NULL GROUP BY 1, 2) o
         FULL JOIN (SELECT ol_w_id w, ol_d_id d, count(*) held FROM order_line WHERE ol_delivery_d IS NULL GROUP BY 1, 2) l USING (w, d) WHERE due IS DISTINCT FROM held"),
    (12, "(SELECT c_w_id w, c_d_id d, sum(c_balance + c_ytd_payment) due FROM customer GROUP BY 1, 2) c
         JOIN (SELECT ol_w_id w, ol_d_id d, sum(ol_amount) held FROM order_line WHERE ol_delivery_d IS NOT NULL GROUP BY 1, 2) l USING (w, d) WHERE due <> held"),
];

/// The sum of the districts' order counters.
pub fn next_orders(client: &mut Client) -> Result<i64, Error> {
    client
        .query_one("SELECT sum(d_next_o_id) FROM district", &[])
        .and_then(|row| row.try_get(0))
        .map_err(failed)
}

/// `counted` new orders were committed since the counters stood at `first`.
pub fn audit(client: &mut Client, first: i64, counted: u64) -> Result<(Verdict, String), Error> {
    let mut broken = Vec::new();
    for (number, rows) in CONDITIONS {
        let found =
            client.query_opt(&format!("SELECT 1 FROM {rows} LIMIT 1"), &[]).map_err(failed)?;
        broken.extend(found.map(|_| number.to_string()));
    }
    let grown = (next_orders(client)? - first).max(0) as u64;
    let counts = format!(
        "iogauge counted {} new orders with the warm-up, and the districts' counters grew by {}",
        grouped(counted),
        grouped(grown)
    );
    Ok(match &broken[..] {
        [] if grown == counted => {
            (Verdict::Pass, format!("Consistency conditions 1 to 5, 7 to 9 and 12 hold. {counts}."))
        }
        [] => (Verdict::Fail, format!("Committed orders were lost or made up: {counts}.")),
        _ => (
            Verdict::Fail,
            format!("The data is corrupt: it breaks consistency condition {}.", listed(&broken)),
        ),
    })
}
