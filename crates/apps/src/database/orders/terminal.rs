//! One user's choice of transactions and their inputs, after clauses 2.4 to 2.8 and 5.2.

use iogauge_core::Error;
use iogauge_core::evidence::Gauges;
use iogauge_core::workload::{App, OpKind};
use postgres::error::SqlState;
use postgres::types::ToSql;
use postgres::{Client, Statement};
use rand::RngExt;

use super::{CUSTOMERS, DISTRICTS, ITEMS, skewed, surname};
use crate::Rng;
use crate::crowd::{Done, Failure, Seat, User};
use crate::database::connect::failed;
use crate::database::measure::failure;

/// Each kind with its percentage, its keying time, its mean thinking time and its call.
const MIX: [(OpKind, u32, f64, f64, &str); 5] = [
    (OpKind::NewOrder, 45, 18.0, 12.0, "enter_order($1, $2, $3, $4, $5, $6)"),
    (OpKind::Payment, 43, 3.0, 12.0, "pay($1, $2, $3, $4, $5, $6, $7)"),
    (OpKind::OrderStatus, 4, 2.0, 10.0, "order_status($1, $2, $3, $4)"),
    (OpKind::Delivery, 4, 2.0, 5.0, "deliver($1, $2)"),
    (OpKind::StockLevel, 4, 2.0, 5.0, "stock_level($1, $2, $3)"),
];
/// The constants of clause 2.1.6. That for surnames is 66 from the one of the loading.
const SURNAME_SHIFT: i32 = 223;
const CUSTOMER_SHIFT: i32 = 259;
const ITEM_SHIFT: i32 = 7911;

pub struct Terminal {
    client: Client,
    rng: Rng,
    statements: Vec<Statement>,
    warehouses: i32,
    /// Its number, and how many terminals there are.
    place: (i32, i32),
    keying: bool,
    think_s: f64,
    /// The place in `MIX` of the last choice.
    chosen: usize,
}

impl Terminal {
    pub fn new(mut client: Client, rng: Rng, app: &App, number: u32) -> Result<Terminal, Error> {
        // Each statement of the functions then keeps its plan. Older servers lack the setting.
        let _ = client.batch_execute("SET plan_cache_mode = force_generic_plan");
        let statements = MIX
            .iter()
            .map(|own| client.prepare(&format!("SELECT {}", own.4)))
            .collect::<Result<_, _>>()
            .map_err(failed)?;
        let (warehouses, place) =
            (app.warehouses.unwrap_or(1) as i32, (number as i32, app.users.unwrap_or(1) as i32));
        Ok(Terminal {
            client,
            rng,
            statements,
            warehouses,
            place,
            keying: app.keying,
            think_s: app.think_s.unwrap_or(0.0),
            chosen: 0,
        })
    }

    /// Where warehouses outnumber terminals, each terminal has several, so that all the data is used.
    fn home(&mut self) -> i32 {
        let (number, terminals) = self.place;
        let own = (self.warehouses - number + terminals - 1) / terminals;
        1 + number % self.warehouses + terminals * self.rng.random_range(0..own.max(1))
    }

    /// Another warehouse, by this chance.
    fn supplier(&mut self, home: i32, chance: f64) -> i32 {
        match self.warehouses > 1 && self.rng.random_bool(chance) {
            true => (home + self.rng.random_range(0..self.warehouses - 1)) % self.warehouses + 1,
            false => home,
        }
    }

    /// A number; and, six times in ten, a surname that is used instead.
    fn customer(&mut self) -> (i32, Option<String>) {
        let name = self
            .rng
            .random_bool(0.6)
            .then(|| surname(skewed(&mut self.rng, 255, SURNAME_SHIFT, (0, 999))));
        (skewed(&mut self.rng, 1023, CUSTOMER_SHIFT, (1, CUSTOMERS)), name)
    }

    fn call(&mut self, arguments: &[&(dyn ToSql + Sync)]) -> Result<(), postgres::Error> {
        self.client.execute(&self.statements[self.chosen], arguments).map(drop)
    }

    fn new_order(&mut self, w: i32, d: i32) -> Result<OpKind, postgres::Error> {
        let count = self.rng.random_range(5..=15);
        let mut lines = Vec::from_iter((0..count).map(|_| {
            (self.supplier(w, 0.01), skewed(&mut self.rng, 8191, ITEM_SHIFT, (1, ITEMS)))
        }));
        // All lock their stock in one order, and so never deadlock.
        lines.sort_unstable();
        let is_undone = self.rng.random_bool(0.01);
        lines[count - 1].1 += if is_undone { ITEMS } else { 0 };
        let (suppliers, items): (Vec<i32>, Vec<i32>) = lines.into_iter().unzip();
        let (quantities, (c, _)) =
            (Vec::from_iter((0..count).map(|_| self.rng.random_range(1..=10i32))), self.customer());
        match self.call(&[&w, &d, &c, &items, &suppliers, &quantities]) {
            Err(error) if is_undone && error.code() == Some(&SqlState::NO_DATA_FOUND) => {
                Ok(OpKind::Rollback)
            }
            other => other.map(|()| OpKind::NewOrder),
        }
    }
}

impl User for Terminal {
    fn choose(&mut self) -> (OpKind, f64) {
        let thinking_s = MIX[self.chosen].3 * (-self.rng.random::<f64>().ln()).min(10.0);
        let mut draw = self.rng.random_range(0..100u32);
        self.chosen = MIX
            .iter()
            .position(|own| draw.checked_sub(own.1).map(|rest| draw = rest).is_none())
            .unwrap_or(0);
        let (kind, _, keying_s, ..) = MIX[self.chosen];
        (kind, self.think_s + if self.keying { thinking_s + keying_s } else { 0.0 })
    }

    fn act(&mut self, kind: OpKind, _: &Seat) -> Result<Done, Failure> {
        let (w, d, (c, name)) =
            (self.home(), self.rng.random_range(1..=DISTRICTS), self.customer());
        let done = match kind {
            OpKind::NewOrder => self.new_order(w, d),
            OpKind::Payment => {
                let (home_w, cents) =
                    (self.supplier(w, 0.15), self.rng.random_range(100..=500_000i32));
                let home_d = if home_w == w { d } else { self.rng.random_range(1..=DISTRICTS) };
                self.call(&[&w, &d, &home_w, &home_d, &c, &name, &cents]).map(|()| kind)
            }
            OpKind::OrderStatus => self.call(&[&w, &d, &c, &name]).map(|()| kind),
            // The district serves as the carrier, which is as random and has the same range.
            OpKind::Delivery => self.call(&[&w, &d]).map(|()| kind),
            _ => {
                let threshold = self.rng.random_range(10..=20i32);
                self.call(&[&w, &d, &threshold]).map(|()| kind)
            }
        };
        done.map(|kind| Done(kind, Gauges::default())).map_err(failure)
    }
}
