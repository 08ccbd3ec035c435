//! Locking without a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No invariant spans a lock here, so a poisoned one is still good.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
