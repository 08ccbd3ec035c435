//! `observe`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use tokio::net::TcpListener;

use super::views::{ViewArgs, exit_code};
use super::{EXIT_INCOMPLETE, console};
use crate::base::{UsageError, disk};
use crate::config::Plan;
use crate::config::args::{NetworkArgs, ResultArgs, RunArgs, seconds};
use crate::config::env::Env;
use crate::config::network::parse_target;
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
    text.parse()
        .ok()
        .or_else(|| Some((Ipv4Addr::LOCALHOST, port.parse().ok()?).into()))
        .ok_or("give a port, or an address such as 127.0.0.1:8080")
}

pub(super) async fn observe(args: ObserveArgs, env: &Env) -> Result<u8, UsageError> {
    if let Some(path) = args.write_profile.as_ref().filter(|path| path.symlink_metadata().is_ok()) {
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
    let plan = Plan::for_results(parse_target(&args.url)?, &run, env)?;
    let cannot = |error: std::io::Error| UsageError(format!("cannot listen on {}: {error}", args.listen));
    let listener = TcpListener::bind(args.listen).await.map_err(cannot)?;
    let (own, target) = (listener.local_addr().map_err(cannot)?, &plan.network.target);
    if target.port_or_known_default() == Some(own.port())
        && (target.host_str() == Some("localhost") || target.authority() == own.to_string())
    {
        return Err(UsageError("the observer would pass requests to itself; give the server's own URL".to_owned()));
    }
    let (mut observer, mut interrupted) = (Observer::start(&plan, listener)?, Box::pin(console::interrupted()));
    console::say(&plan.secrets.redact(&format!(
        "listening on http://{own}{}, for {}",
        target.path(),
        crate::base::secrets::public_url(target)
    )));
    let told = |line: &str| console::say(&format!("{} {line}", jiff::Timestamp::now().strftime("%TZ")));
    let (mut worst, mut drafted) = (None, (None, 0));
    loop {
        let heard = tokio::select! {
            silent = observer.until_silence(args.idle, args.once, &told) => Some(silent),
            () = &mut interrupted => None,
        };
        let is_last = args.once || heard.is_none();
        let verdict = match heard {
            Some(silent) => Some(observer.verdict(silent).await),
            None => observer.interrupt().await,
        };
        if let Some(Verdict { report, written, draft }) = verdict {
            // A later, shorter visit must not replace a fuller draft.
            let fuller = draft.filter(|(stage, text)| (*stage, text.len()) > drafted).map(|(stage, text)| {
                drafted = (stage, text.len());
                text
            });
            let saved = match (&args.write_profile, fuller) {
                (Some(path), Some(draft)) => {
                    disk::replace(path, draft.as_bytes()).map_err(|error| disk::unwritable(path, &error))
                }
                _ => Ok(()),
            };
            match args.view.conclude(&report, written.and(saved), env) {
                // Traffic may depend on the observer, so a full disk does not end it.
                Err(error) if !is_last => console::error(&error.0),
                shown => shown.map(drop)?,
            }
            worst = worst.into_iter().chain([report.verdict()]).max_by_key(|outcome| Mark::from(*outcome));
        }
        if is_last {
            worst.is_none().then(|| console::say("no client came"));
            return Ok(worst.map_or(EXIT_INCOMPLETE, exit_code));
        }
    }
}
