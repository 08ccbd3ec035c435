//! The differences between two lists of words or lines.

use similar::DiffOp;
use similar::algorithms::{Capture, Replace, myers};

/// This names one algorithm, since the crate's shorter calls bring a megabyte of code for all of them.
pub fn operations(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let mut found = Replace::new(Capture::new());
    let Ok(()) = myers::diff_deadline_raw(&mut found, old, 0..old.len(), new, 0..new.len(), None);
    found.into_inner().into_ops()
}
