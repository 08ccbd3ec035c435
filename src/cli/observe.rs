//! `observe`: stands between real clients and a server, and reports on each client's visit.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use tokio::net::TcpListener;
use url::Url;

use super::views::{ViewArgs, exit_code};
use super::{EXIT_INCOMPLETE, console};
use crate::base::secrets::public_url;
use crate::base::{UsageError, disk};
use crate::config::Plan;
use crate::config::args::{NetworkArgs, ResultArgs, RunArgs, seconds};
use crate::config::env::Env;
use crate::config::network::parse_target;
use crate::model::stage::Stage;
use crate::real::observe::{Observer, Verdict};
use crate::report::Mark;

#[derive(Args)]
pub(super) struct ObserveArgs {
    /// The MCP endpoint, as the observer reaches it
    url: String,
    /// A port on loopback, or ADDRESS:PORT [default: any free port on loopback]
    #[arg(long, value_name = "ADDR", value_parser = address, default_value = "0", hide_default_value = true)]
    listen: SocketAddr,
    /// Give a client its verdict after this much silence
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "15")]
    idle: Duration,
    /// Exit after the first verdict, which waits for every client
    #[arg(long)]
    once: bool,
    /// Draft a profile from what was seen; the file must not exist
    #[arg(long, value_name = "FILE")]
    write_profile: Option<PathBuf>,
    /// Count a request as unanswered after this long; it is never cut off [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    #[command(flatten)]
    results: ResultArgs,
    #[command(flatten)]
    view: ViewArgs,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    if let Ok(address) = text.parse() {
        return Ok(address);
    }
    match port.parse() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => Err("give a port, or an address such as 127.0.0.1:8080"),
    }
}

fn plan(args: &ObserveArgs, env: &Env) -> Result<Plan, UsageError> {
    if let Some(path) = &args.write_profile
        && path.symlink_metadata().is_ok()
    {
        return Err(UsageError(format!(
            "{} exists, and a draft overwrites nothing; name another file",
            path.display()
        )));
    }
    let network = NetworkArgs { timeout: args.timeout, ca_cert: args.ca_cert.clone(), ..NetworkArgs::default() };
    let run = RunArgs { network, results: args.results.clone(), ..RunArgs::default() };
    let mut files = args.view.files(&run, env)?;
    files.writes("the file of --write-profile", args.write_profile.as_deref());
    files.check()?;
    Plan::for_results(parse_target(&args.url)?, &run, env)
}

/// The listener, and the address that it got.
async fn listen(address: SocketAddr, target: &Url) -> Result<(TcpListener, SocketAddr), UsageError> {
    let cannot = |error: std::io::Error| UsageError(format!("cannot listen on {address}: {error}"));
    let listener = TcpListener::bind(address).await.map_err(cannot)?;
    let own = listener.local_addr().map_err(cannot)?;
    if target.port_or_known_default() == Some(own.port())
        && (target.host_str() == Some("localhost") || target.authority() == own.to_string())
    {
        return Err(UsageError("the observer would pass requests to itself; give the server's own URL".to_owned()));
    }
    Ok((listener, own))
}

/// The file of `--write-profile`.
struct DraftFile<'a> {
    path: Option<&'a Path>,
    /// Of the fullest draft so far: the last stage that its client got through, and its length.
    fullest: (Option<Stage>, usize),
}

impl DraftFile<'_> {
    /// A later, shorter visit must not replace a fuller draft.
    fn save_if_fuller(&mut self, stage: Option<Stage>, draft: &str) -> Result<(), UsageError> {
        let Some(path) = self.path else { return Ok(()) };
        let fullness = (stage, draft.len());
        if fullness <= self.fullest {
            return Ok(());
        }
        self.fullest = fullness;
        disk::replace(path, draft.as_bytes()).map_err(|error| disk::unwritable(path, &error))
    }
}

pub(super) async fn observe(args: ObserveArgs, env: &Env) -> Result<u8, UsageError> {
    let plan = plan(&args, env)?;
    let target = &plan.network.target;
    let (listener, own) = listen(args.listen, target).await?;
    let mut observer = Observer::start(&plan, listener)?;
    let mut interrupted = Box::pin(console::interrupted());
    let greeting = format!("listening on http://{own}{}, for {}", target.path(), public_url(target));
    console::say_whole(&plan.secrets.redact(&greeting));
    let show_progress = |line: &str| console::say(&format!("{} {line}", jiff::Timestamp::now().strftime("%TZ")));
    let mut draft_file = DraftFile { path: args.write_profile.as_deref(), fullest: (None, 0) };
    let mut worst = None;
    loop {
        let heard = tokio::select! {
            silent = observer.until_silence(args.idle, args.once, &show_progress) => Some(silent),
            () = &mut interrupted => None,
        };
        let is_last = args.once || heard.is_none();
        let verdict = match heard {
            Some(silent) => Some(observer.verdict(silent).await),
            None => observer.interrupt().await,
        };
        if let Some(Verdict { report, written, draft }) = verdict {
            let saved = match draft {
                Some((stage, draft)) => draft_file.save_if_fuller(stage, &draft),
                None => Ok(()),
            };
            if let Err(error) = args.view.conclude(&report, written.and(saved), env) {
                if is_last {
                    return Err(error);
                }
                // Traffic may depend on the observer, so a full disk does not end it.
                console::error(&error.0);
            }
            let outcome = report.verdict();
            if worst.is_none_or(|worst| Mark::from(outcome) >= Mark::from(worst)) {
                worst = Some(outcome);
            }
        }
        if is_last {
            break;
        }
    }
    let Some(worst) = worst else {
        console::say("no client came");
        return Ok(EXIT_INCOMPLETE);
    };
    Ok(exit_code(worst))
}
