//! Work on a server's data that a library may never finish.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use tokio::sync::oneshot;

use super::lock;

const TIME_LIMIT: Duration = Duration::from_secs(2);
const STACK_BYTES: usize = 16 << 20;
const THREAD_NAME: &str = "timed work";

type Job = Box<dyn FnOnce() + Send>;

/// The threads that have nothing to do. To start one takes longer than most jobs.
static IDLE: Mutex<Vec<mpsc::Sender<Job>>> = Mutex::new(Vec::new());

/// Runs `work` on another thread, which is abandoned if it takes too long. Other tasks go on meanwhile.
pub async fn run<T: Send + 'static>(what: &str, work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    let (send_id, id) = oneshot::channel();
    let (send_result, result) = oneshot::channel();
    let worker = idle_worker()?;
    let job = move || {
        send_id.send(priority::this_thread()).ok();
        send_result.send(work()).ok();
    };
    worker.send(Box::new(job)).ok();
    // The time counts from when the thread runs, which on a busy machine may be a while.
    let id = id.await;
    match (tokio::time::timeout(TIME_LIMIT, result).await, id) {
        (Ok(Ok(done)), _) => {
            lock(&IDLE).push(worker);
            return Ok(done);
        }
        (Err(_), Ok(id)) => priority::lower(id),
        // The work has panicked, and its thread is gone.
        _ => {}
    }
    Err(format!("{what} was cut off at the limit of {} s", TIME_LIMIT.as_secs()))
}

/// In the release build a panic ends the process. After this call, one inside timed work only stops its thread, so
/// that a library's bug costs one answer, and the run still tidies up and reports.
///
/// The stopped thread stays inside the hook, so a later `set_hook` or `take_hook` would never return.
pub fn contain_panics() {
    let usual_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        while std::thread::current().name() == Some(THREAD_NAME) {
            std::thread::park();
        }
        usual_hook(panic);
    }));
}

/// Its thread ends when the sender is dropped and its job is done.
fn idle_worker() -> Result<mpsc::Sender<Job>, String> {
    if let Some(worker) = lock(&IDLE).pop() {
        return Ok(worker);
    }
    let (worker, jobs) = mpsc::channel::<Job>();
    let serve = move || {
        for job in jobs {
            job();
        }
    };
    let thread = std::thread::Builder::new().name(THREAD_NAME.to_owned()).stack_size(STACK_BYTES);
    thread.spawn(serve).map_err(|error| error.to_string())?;
    Ok(worker)
}

/// A thread cannot be stopped from outside, but it can be left with only the time that nobody else wants.
#[cfg(target_os = "linux")]
mod priority {
    use rustix::process::{Pid, setpriority_process};

    const LOWEST: i32 = 19;

    pub struct Thread(Pid);

    pub fn this_thread() -> Thread {
        Thread(rustix::thread::gettid())
    }

    pub fn lower(thread: Thread) {
        setpriority_process(Some(thread.0), LOWEST).ok();
    }
}

/// Elsewhere a priority belongs to the whole process.
#[cfg(not(target_os = "linux"))]
mod priority {
    pub struct Thread;

    pub fn this_thread() -> Thread {
        Thread
    }

    pub fn lower(_: Thread) {}
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn other_tasks_go_on_while_it_works() {
        // The work ends only when a task on the runtime's one thread lets it.
        let (sender, receiver) = mpsc::channel();
        let other_task = async {
            tokio::task::yield_now().await;
            sender.send(7).unwrap();
        };
        let (outcome, ()) = tokio::join!(run("waiting", move || receiver.recv().unwrap()), other_task);
        assert_eq!(outcome, Ok(7));
    }

    #[tokio::test]
    async fn endless_work_is_cut_off() {
        let (_sender, receiver) = mpsc::channel::<()>();
        let outcome = run("waiting", move || receiver.recv().ok()).await;
        assert_eq!(outcome, Err("waiting was cut off at the limit of 2 s".to_owned()));
    }

    /// The test harness would wait for ever to take its panic hook back. So this test starts itself again as a child,
    /// which exits before the harness gets that far.
    #[tokio::test]
    async fn a_panic_is_held_before_it_could_end_the_process() {
        const IN_CHILD: &str = "TEST_HOLDS_A_PANIC";
        const WAS_HELD: i32 = 42;
        if std::env::var_os(IN_CHILD).is_none() {
            let mut child = std::process::Command::new(std::env::current_exe().unwrap());
            let output = child.arg("a_panic_is_held").env(IN_CHILD, "1").output().unwrap();
            assert_eq!(output.status.code(), Some(WAS_HELD));
            return;
        }
        contain_panics();
        let (sender, receiver) = mpsc::channel::<()>();
        let outcome = run("reading", move || sender.send(()).map(|()| panic!("a library's bug"))).await;
        let has_run = receiver.try_recv().is_ok();
        // Had the panic gone on, the sender would be gone.
        let is_held = receiver.try_recv() == Err(mpsc::TryRecvError::Empty);
        std::process::exit(if outcome.is_err() && has_run && is_held { WAS_HELD } else { 1 });
    }
}
