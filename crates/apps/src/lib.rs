//! Application tests: a real PostgreSQL, and the user's own command.
#![forbid(unsafe_code)]

mod command;
mod crowd;
mod database;
mod runner;

pub use runner::{AppOptions, AppRunner};

type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// A panic elsewhere must not lose what was counted.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
