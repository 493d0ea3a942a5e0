//! The initial population, after clause 4.3.3.

use std::io::Write;

use iogauge_core::Error;
use postgres::Client;
use rand::seq::SliceRandom;
use rand::{Rng as _, RngExt, SeedableRng};

use super::{CUSTOMERS, DISTRICTS, ITEMS, skewed, surname};
use crate::Rng;
use crate::database::schema::{Job, copy, statement};

/// The orders from this one on are not yet delivered.
const FIRST_NEW: i32 = 2101;
const SURNAME_SHIFT: i32 = 157;
const NULL: &str = "\\N";
const LOADED_AT: &str = "2026-01-01";

/// Rows in COPY's text format.
struct Rows {
    rng: Rng,
    text: Vec<u8>,
}

impl Rows {
    fn new() -> Rows {
        // Hosts that share an array must not load the same bytes, which it could deduplicate.
        Rows { rng: Rng::seed_from_u64(iogauge_engine::fresh_number()), text: Vec::new() }
    }

    fn put(&mut self, value: impl std::fmt::Display) -> &mut Rows {
        // Writing to memory cannot fail.
        let _ = write!(self.text, "{value}\t");
        self
    }

    fn number(&mut self, least: i32, most: i32) -> &mut Rows {
        let value = self.rng.random_range(least..=most);
        self.put(value)
    }

    /// A number of hundredths, or of ten-thousandths.
    fn decimal(&mut self, least: i32, most: i32, places: u32) -> &mut Rows {
        let (value, unit) = (self.rng.random_range(least..=most), 10i32.pow(places));
        self.put(format_args!("{}.{:02$}", value / unit, value % unit, places as usize))
    }

    fn of(&mut self, alphabet: &[u8], least: usize, most: usize) -> &mut Rows {
        let start = self.text.len();
        self.text.resize(start + self.rng.random_range(least..=most), 0);
        self.rng.fill_bytes(&mut self.text[start..]);
        self.text[start..]
            .iter_mut()
            .for_each(|byte| *byte = alphabet[(usize::from(*byte) * alphabet.len()) >> 8]);
        self.put("")
    }

    fn letters(&mut self, least: usize, most: usize) -> &mut Rows {
        self.of(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", least, most)
    }

    fn address(&mut self) -> &mut Rows {
        let zip = self.rng.random_range(0..10_000);
        self.letters(10, 20)
            .letters(10, 20)
            .letters(10, 20)
            .letters(2, 2)
            .put(format_args!("{zip:04}11111"))
    }

    /// One in ten names a brand.
    fn description(&mut self) -> &mut Rows {
        let start = self.text.len();
        if self.letters(26, 50).rng.random_bool(0.1) {
            let at = self.rng.random_range(start..self.text.len() - 8);
            self.text[at..at + 8].copy_from_slice(b"ORIGINAL");
        }
        self
    }

    fn end(&mut self) {
        self.text.pop();
        self.text.push(b'\n');
    }

    fn send(&mut self, client: &mut Client, table: &str) -> Result<(), Error> {
        copy(client, table, &self.text).map(|()| self.text.clear())
    }
}

fn items(client: &mut Client) -> Result<(), Error> {
    let mut rows = Rows::new();
    (1..=ITEMS).for_each(|item| {
        rows.put(item).number(1, 10_000).letters(14, 24).decimal(100, 10_000, 2).description().end()
    });
    rows.send(client, "item")
}

fn warehouse(client: &mut Client, w: i32) -> Result<(), Error> {
    let mut rows = Rows::new();
    rows.put(w).letters(6, 10).address().decimal(0, 2000, 4).put(300_000).end();
    rows.send(client, "warehouse")?;
    for item in 1..=ITEMS {
        (0..DISTRICTS)
            .fold(rows.put(w).put(item).number(10, 100), |rows, _| rows.letters(24, 24))
            .put("0\t0\t0")
            .description()
            .end();
        if item % 10_000 == 0 {
            rows.send(client, "stock")?;
        }
    }
    (1..=DISTRICTS).try_for_each(|d| customers(client, w, d).and_then(|()| orders(client, w, d)))
}

fn customers(client: &mut Client, w: i32, d: i32) -> Result<(), Error> {
    let mut rows = Rows::new();
    rows.put(w)
        .put(d)
        .letters(6, 10)
        .address()
        .decimal(0, 2000, 4)
        .put(30_000)
        .put(CUSTOMERS + 1)
        .end();
    rows.send(client, "district")?;
    for c in 1..=CUSTOMERS {
        let name = surname(if c <= 1000 {
            c - 1
        } else {
            skewed(&mut rows.rng, 255, SURNAME_SHIFT, (0, 999))
        });
        let credit = if rows.rng.random_bool(0.1) { "BC" } else { "GC" };
        rows.put(w)
            .put(d)
            .put(c)
            .letters(8, 16)
            .put("OE")
            .put(name)
            .address()
            .of(b"0123456789", 16, 16)
            .put(LOADED_AT)
            .put(credit);
        rows.put(50_000).decimal(0, 5000, 4).put("-10\t10\t1\t0").letters(300, 500).end();
    }
    rows.send(client, "customer")?;
    (1..=CUSTOMERS).for_each(|c| {
        rows.put(w).put(d).put(c).put(w).put(d).put(LOADED_AT).put(10).letters(12, 24).end()
    });
    rows.send(client, "history")
}

fn orders(client: &mut Client, w: i32, d: i32) -> Result<(), Error> {
    let (mut rows, mut lines, mut buyers) =
        (Rows::new(), Rows::new(), Vec::from_iter(1..=CUSTOMERS));
    buyers.shuffle(&mut rows.rng);
    for (order, buyer) in (1..).zip(buyers) {
        let (count, is_new) = (rows.rng.random_range(5..=15), order >= FIRST_NEW);
        rows.put(w).put(d).put(order).put(buyer).put(LOADED_AT);
        if is_new { rows.put(NULL) } else { rows.number(1, 10) }.put(count).put(1).end();
        for line in 1..=count {
            lines
                .put(w)
                .put(d)
                .put(order)
                .put(line)
                .number(1, ITEMS)
                .put(w)
                .put(if is_new { NULL } else { LOADED_AT })
                .put(5);
            if is_new { lines.decimal(1, 999_999, 2) } else { lines.put(0) }.letters(24, 24).end();
        }
    }
    rows.send(client, "orders").and_then(|()| lines.send(client, "order_line"))?;
    (FIRST_NEW..=CUSTOMERS).for_each(|order| rows.put(w).put(d).put(order).end());
    rows.send(client, "new_order")
}

/// The rows, and then the keys, with the longest jobs first.
pub fn jobs(warehouses: u64) -> [Vec<Job>; 2] {
    let each = (1..=warehouses as i32)
        .map(|w| Box::new(move |client: &mut Client| warehouse(client, w)) as Job);
    let keys = [
        "ALTER TABLE order_line ADD PRIMARY KEY (ol_w_id, ol_d_id, ol_o_id, ol_number); ANALYZE order_line",
        "ALTER TABLE stock ADD PRIMARY KEY (s_w_id, s_i_id); ANALYZE stock",
        "ALTER TABLE customer ADD PRIMARY KEY (c_w_id, c_d_id, c_id); CREATE INDEX ON customer (c_w_id, c_d_id, c_last, c_first); ANALYZE customer",
        "ALTER TABLE orders ADD PRIMARY KEY (o_w_id, o_d_id, o_id); CREATE INDEX ON orders (o_w_id, o_d_id, o_c_id, o_id); ANALYZE orders",
        "ALTER TABLE new_order ADD PRIMARY KEY (no_w_id, no_d_id, no_o_id); ALTER TABLE item ADD PRIMARY KEY (i_id);
         ALTER TABLE district ADD PRIMARY KEY (d_w_id, d_id); ALTER TABLE warehouse ADD PRIMARY KEY (w_id);
         ANALYZE new_order, item, district, warehouse, history",
    ];
    [each.chain([Box::new(items) as Job]).collect(), keys.into_iter().map(statement).collect()]
}
