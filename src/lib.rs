mod json;
mod profile;
mod quirk;
mod secrets;
mod source;
mod stage;
mod text;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Bad usage or configuration, or a result that could not be written. The command exits with 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(String);

/// No invariant spans a lock here, so a poisoned one is still good.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(9728);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
