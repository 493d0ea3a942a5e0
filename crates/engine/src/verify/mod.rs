//! Verification: blocks that describe themselves, and a ledger of which write each should hold.

mod ledger;
mod read_back;
mod stamp;
mod state;

pub use ledger::{Ledger, Terms};
pub use read_back::{check_data, read_back, verified};
pub use state::{Keeper, Saved, States};
