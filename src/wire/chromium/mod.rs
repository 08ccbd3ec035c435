//! A headless Chrome, Chromium or Edge that has no network of its own.
//!
//! It resolves no name and no address. Each request of a page is paused and handed to us, and the page gets the answer
//! that we give. So whatever holds for the tester's requests holds for the browser's.

mod devtools;
mod paused;
mod tab;

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::{Mutex, mpsc};
use tokio::time::timeout;

use self::devtools::DevTools;
pub use self::paused::{Paused, Resource};
pub use self::tab::{Event, Events, Tab};
use super::child::{Launch, ProcessGroup};
use super::scratch::Scratch;
use crate::base::text;

/// The browser takes its commands on descriptor 3, and answers on 4. Unlike a port, these are closed to other users.
const WITH_PIPES: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#;

const FLAGS: [&str; 20] = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--window-size=1024,768",
    "--lang=en-US",
    // These close the ways out that are not paused: WebSockets, WebRTC, and the browser's own errands.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-crash-reporter",
    "--disable-extensions",
    "--no-first-run",
    // The frames of a page stay in its process, where one session can read them all.
    "--disable-site-isolation-trials",
    "--disable-features=IsolateOrigins,site-per-process,IsolateSandboxedIframes,MediaRouter",
    // What a container or a CI runner lacks.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--password-store=basic",
    "--use-mock-keychain",
];

/// How long a browser that has closed its pipe is given to say why.
const LAST_WORDS_TIME_LIMIT: Duration = Duration::from_millis(500);
const MAX_LINE_BYTES: u64 = 4096;

/// Dropping it kills the browser, and removes its profile.
pub struct Chromium {
    tools: DevTools,
    /// Whoever holds them has the browser to itself.
    events: Mutex<mpsc::Receiver<devtools::Event>>,
    /// It keeps cookies and storage in memory, and all tabs share it.
    context: Value,
    /// Before the profile, so that it is dropped first.
    _process: ProcessGroup,
    _profile: Scratch,
}

impl Chromium {
    /// `browser` gives the program and its environment. The error says why it did not start.
    pub async fn start(browser: &Launch, user_agent: &str, time_limit: Duration) -> Result<Self, String> {
        let profile = Scratch::new().map_err(|error| format!("no folder for its profile: {error}"))?;
        let mut process = launch(browser, profile.path(), user_agent).piped().map_err(|error| error.to_string())?;
        let child = &mut process.child;
        let (Some(input), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err("it has no pipes".to_owned());
        };
        let complaint = tokio::spawn(complaint(errors));
        let (tools, events) = DevTools::connect(input, output, tab::EVENTS);
        match timeout(time_limit, prepare(&tools)).await {
            Ok(Ok(context)) => {
                Ok(Self { tools, events: Mutex::new(events), context, _process: process, _profile: profile })
            }
            Ok(Err(problem)) => {
                drop(process);
                match timeout(LAST_WORDS_TIME_LIMIT, complaint).await {
                    Ok(Ok(words)) if !words.is_empty() => Err(format!("it says \"{}\"", text::excerpt(&words))),
                    _ => Err(problem),
                }
            }
            Err(_) => Err(format!("it did not answer in {:.0} s", time_limit.as_secs_f64())),
        }
    }

    async fn call(&self, method: &str, params: Value) -> Result<Value, String> {
        self.tools.call(None, method, params).await
    }

    /// Sets a cookie, given as the protocol's `CookieParam`. One that the browser refuses is left out.
    pub async fn set_cookie(&self, cookie: Value) {
        self.call("Storage.setCookies", json!({"cookies": [cookie], "browserContextId": self.context})).await.ok();
    }
}

fn launch(browser: &Launch, profile: &Path, user_agent: &str) -> Launch {
    let mut arguments = vec!["-c".to_owned(), WITH_PIPES.to_owned(), browser.program.display().to_string()];
    arguments.extend(FLAGS.map(str::to_owned));
    arguments.push(format!("--user-data-dir={}", profile.join("profile").display()));
    arguments.push(format!("--user-agent={user_agent}"));
    // As root, it refuses to start with its sandbox.
    #[cfg(unix)]
    if rustix::process::geteuid().is_root() {
        arguments.push("--no-sandbox".to_owned());
    }
    let mut env = browser.env.clone();
    for name in ["HOME", "TMPDIR"] {
        env.insert(name.into(), profile.into());
    }
    Launch { program: "/bin/sh".into(), arguments, env, folder: Some(profile.to_owned()) }
}

/// Has every request paused, and returns the id of a new browser context.
async fn prepare(tools: &DevTools) -> Result<Value, String> {
    // On the browser itself, this covers pop-ups, frames and workers too.
    tools.call(None, "Fetch.enable", json!({"patterns": [{"urlPattern": "*"}]})).await?;
    let context = tools.call(None, "Target.createBrowserContext", json!({})).await?["browserContextId"].take();
    tools.call(None, "Browser.setDownloadBehavior", json!({"behavior": "deny", "browserContextId": context})).await?;
    Ok(context)
}

/// Reads stderr to its end, and returns the first fatal error, else the last line.
async fn complaint(errors: impl AsyncRead + Unpin) -> String {
    let mut errors = BufReader::new(errors);
    let mut kept = String::new();
    loop {
        let mut line = Vec::new();
        if !matches!((&mut errors).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await, Ok(1..)) {
            // The log's prefix, in brackets, holds only ids and a time.
            return kept.split_once("] ").map_or(kept.as_str(), |(_, words)| words).trim().to_owned();
        }
        if !kept.contains(":FATAL:") && !line.trim_ascii().is_empty() {
            kept = String::from_utf8_lossy(&line).into_owned();
        }
    }
}
