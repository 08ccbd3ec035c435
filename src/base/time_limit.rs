//! Work on a server's data that a library may never finish.

use std::sync::mpsc;
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(2);
const STACK_BYTES: usize = 16 << 20;

/// Runs `work` on a thread that is abandoned if it takes too long.
pub fn run<T: Send + 'static>(what: &str, work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || sender.send(work()).is_ok())
        .map_err(|error| error.to_string())?;
    receiver
        .recv_timeout(TIME_LIMIT)
        .map_err(|_| format!("{what} was cut off at the limit of {} s", TIME_LIMIT.as_secs()))
}
