//! `--login-command`: a program of the operator's is given the authorization URL, and prints the callback URL.

use std::process::Stdio;
use std::time::Duration;

use cookie_store::CookieStore;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::time::timeout;
use url::Url;

use super::attempt::Attempt;
use super::route::{Callback, Route, error_in};
use crate::base::secrets::Secrets;
use crate::base::text;
use crate::model::record::{Cause, Obstacle, Reason, Stop};
use crate::model::stage::Stage;
use crate::protocol::oauth::Login;
use crate::wire::child::{Launch, ProcessGroup};

const MAX_LINE_BYTES: u64 = 64 << 10;
/// How long a program that has printed the callback is given to tidy up and end.
const TIME_TO_END: Duration = Duration::from_secs(3);

/// `route` has no login of its own. `has_signed_in`: this is a probe or a control, which the server may well refuse.
pub async fn sign_in(route: Route<'_>, login: &Login, has_signed_in: bool) -> Result<Callback, Stop> {
    // On an error page the program could only wait for its time to run out.
    if has_signed_in && let Some(outcome) = without_a_login(route).await {
        return outcome;
    }
    let mut attempt = Attempt::default();
    let outcome = run_in_turn(route, login, &mut attempt).await;
    // If the server refuses this client before any login, the program is not at fault, and no password was tried.
    if outcome.is_err()
        && !has_signed_in
        && let Some(Err(refusal)) = without_a_login(route).await
    {
        return Err(refusal);
    }
    attempt.conclude(outcome)
}

async fn run_in_turn<'a>(route: Route<'_>, login: &'a Login, attempt: &mut Attempt<'a>) -> Result<Callback, Stop> {
    let launch = login.settings.command.as_ref().ok_or_else(|| failed("is not given"))?;
    super::vet(route).await?;
    attempt.wait_for_turn(login).await?;
    // It may keep a profile on disk, or use a code that is valid once.
    let _alone = login.shared.command.lock().await;
    // What it does with a password cannot be seen.
    attempt.gave_password = true;
    let url = run(route, launch).await?;
    // That may be the server's word on this client, or on the password, or the program may have pressed Deny.
    if attempt.is_first() && error_in(&url).as_deref() == Some("access_denied") {
        return Err(failed("came back with error=access_denied; check its account, and that it gives consent"));
    }
    route.come_back(url, None)
}

/// How the request ends, if it does so before any login page.
async fn without_a_login(route: Route<'_>) -> Option<Result<Callback, Stop>> {
    match Box::pin(super::fill_in(route, &mut CookieStore::default())).await {
        Ok(callback) => Some(Ok(callback)),
        Err(stop) => {
            // The program may get in where we do not: with a certificate, or as a real browser.
            let is_plain = |status: u16| status >= 400 && !matches!(status, 401 | 403 | 407);
            let is_refused = stop.exchange.as_ref().and_then(|answer| answer.status()).is_some_and(is_plain);
            (stop.is(Cause::Denied) || (is_refused && !stop.needs_person())).then_some(Err(stop))
        }
    }
}

fn failed(what: &str) -> Stop {
    Stop::new(Stage::Authorize, Obstacle::Command, format!("the program of --login-command {what}"))
}

async fn run(route: Route<'_>, launch: &Launch) -> Result<Url, Stop> {
    let wire = &route.agent.wire;
    let mut launch = launch.clone();
    launch.arguments.push(route.start.to_string());
    let mut process = launch
        .spawn(Stdio::null(), Stdio::piped(), Stdio::piped())
        .map_err(|error| failed(&format!("cannot be started: {error}")))?;
    let (Some(output), Some(errors)) = (process.child.stdout.take(), process.child.stderr.take()) else {
        return Err(failed("has no output"));
    };
    let mut complaint = String::new();
    let work = async {
        let listen = async {
            read_complaint(errors, &mut complaint).await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = listen => never,
            outcome = timeout(wire.settings.timeout, callback_or_end(route, output, &mut process)) => outcome,
        }
    };
    let what = match wire.clock.within(false, work).await {
        Ok(Ok(Ok(url))) => {
            wire.clock.within(false, timeout(TIME_TO_END, process.child.wait())).await.ok();
            return Ok(url);
        }
        Ok(Ok(Err(end))) => format!("ended ({end}) without printing a URL of the client's callback"),
        Ok(Err(_)) => format!("printed no callback URL in {:.0} s", wire.settings.timeout.as_secs_f64()),
        Err(error) => return Err(Stop::new(Stage::Authorize, Reason::RunEnded, error.to_string())),
    };
    Err(with_complaint(failed(&what), &complaint, &wire.secrets))
}

/// The first line of its output that is a URL of the client's; else how it ended.
async fn callback_or_end(
    route: Route<'_>,
    output: impl AsyncRead + Unpin,
    process: &mut ProcessGroup,
) -> Result<Url, String> {
    let mut output = BufReader::new(output);
    while let Some(line) = next_line(&mut output).await {
        if let Ok(url) = Url::parse(line.trim_start_matches('\u{feff}').trim())
            && route.is_callback(&url)
            // A program may log the redirect URI itself.
            && url != *route.callback
        {
            return Ok(url);
        }
    }
    Err(process.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string()))
}

/// Keeps the last line that names an error, else the last line. A stack trace may come before it or after.
async fn read_complaint(errors: impl AsyncRead + Unpin, kept: &mut String) {
    let names_an_error = |line: &str| line.contains("Error") && !line.starts_with(char::is_whitespace);
    let mut errors = BufReader::new(errors);
    while let Some(line) = next_line(&mut errors).await {
        if !line.trim().is_empty() && (names_an_error(&line) || !names_an_error(kept)) {
            *kept = line;
        }
    }
}

async fn next_line(reader: &mut BufReader<impl AsyncRead + Unpin>) -> Option<String> {
    let mut line = Vec::new();
    let length = reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.ok()?;
    (length > 0).then(|| String::from_utf8_lossy(&line).into_owned())
}

fn with_complaint(stop: Stop, complaint: &str, secrets: &Secrets) -> Stop {
    if complaint.is_empty() {
        return stop;
    }
    // It may quote a code or a cookie that we never saw.
    secrets.learn_likely(complaint);
    stop.because(&format!("it says \"{}\"", text::excerpt(&secrets.redact(complaint.trim()))))
}
