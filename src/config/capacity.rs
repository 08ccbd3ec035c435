//! How much of a fleet this machine can take at once. Load of our own making must never fail a server.

use std::num::NonZero;

/// The open files of the process itself.
const OWN_FILES: u64 = 32;
/// A job's runtime, result file and requests in flight.
const FILES_PER_JOB: u64 = 20;
/// A client's streams, or the pipes of its process.
const FILES_PER_CLIENT: u64 = 6;

/// How many of the `wanted` jobs fit into the limit of open files, which is first raised as far as they need.
pub fn jobs_within_open_files(wanted: usize, clients: usize) -> usize {
    let per_job = FILES_PER_JOB + FILES_PER_CLIENT * clients as u64;
    let limit = raise_open_files(OWN_FILES + per_job * wanted as u64);
    let fitting = limit.saturating_sub(OWN_FILES) / per_job;
    usize::try_from(fitting).unwrap_or(wanted).min(wanted).max(1)
}

/// Local servers share our processors, and would time out if they had to queue for them.
pub fn local_jobs() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// Returns the limit that holds afterwards.
#[cfg(unix)]
fn raise_open_files(needed: u64) -> u64 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.unwrap_or(u64::MAX);
    let wanted = needed.min(limit.maximum.unwrap_or(u64::MAX));
    if wanted > current && setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit }).is_ok() {
        return wanted;
    }
    current
}

#[cfg(not(unix))]
fn raise_open_files(needed: u64) -> u64 {
    needed
}
