//! Finds the browser that shows widgets, and is driven through a login which needs JavaScript. None is ever downloaded.

use std::path::{Path, PathBuf};

use super::env::Env;
use super::file::{BrowserEntry, File};
use super::server::find_program;
use crate::base::UsageError;
use crate::model::record::Obstacle;
use crate::protocol::oauth::NoBrowser;
use crate::wire::child::Launch;

/// Chrome comes first, since Ubuntu's `chromium-browser` may be only a note that says to install a snap.
const NAMES: [&str; 7] =
    ["google-chrome-stable", "google-chrome", "chrome", "chromium", "chromium-browser", "microsoft-edge", "msedge"];
const MACOS_APPS: [&str; 3] = ["Google Chrome", "Chromium", "Microsoft Edge"];

/// The browser, or why there is none. That matters only to a run which comes to need one.
pub fn find(file: &File, env: &Env) -> Result<Result<Launch, NoBrowser>, UsageError> {
    let none = |obstacle: Obstacle, why: &str| Ok(Err(NoBrowser { obstacle, why: why.to_owned() }));
    if cfg!(windows) {
        return none(Obstacle::NoBrowser, "on Windows, mcp-smoke drives no browser");
    }
    let entry = file.entries.login.as_ref().and_then(|login| login.browser.as_ref());
    let program = match entry.map(|entry| (entry, entry.get_ref())) {
        Some((_, BrowserEntry::Wanted(false))) => return none(Obstacle::BrowserOff, "[login] browser is false"),
        Some((entry, BrowserEntry::Path(path))) if !path.is_empty() => {
            if file.was_found && is_relative_path(path) {
                let problem = "a file that was merely found starts no program beside it; give the browser's \
                               absolute path, or name this file with --config";
                return Err(file.error(entry, problem));
            }
            match find_program(path, env.path(), Some(&file.folder)) {
                Ok(program) => program,
                Err(_) => {
                    return none(Obstacle::NoBrowser, &format!("[login] browser names {path}, which is no program"));
                }
            }
        }
        _ => match installed(env) {
            Some(program) => program,
            None => return none(Obstacle::NoBrowser, "no Chrome, Chromium or Edge is installed"),
        },
    };
    Ok(Ok(Launch { program, env: env.basic().for_child(), ..Launch::default() }))
}

/// For `--render`, which cannot do without one.
pub fn for_widgets(file: &File, env: &Env) -> Result<Launch, UsageError> {
    if cfg!(windows) {
        return Err(UsageError("--render works only on Linux and macOS; on Windows, use WSL".to_owned()));
    }
    find(file, env)?.map_err(|NoBrowser { why, .. }| {
        UsageError(format!("--render needs a browser, but {why}; install one, or give its path as [login] browser"))
    })
}

/// A bare name is looked up in `PATH`. `/proc/self/cwd` is the working folder by another name.
fn is_relative_path(path: &str) -> bool {
    let path = Path::new(path);
    (path.is_relative() && path.components().count() > 1) || path.starts_with("/proc")
}

fn installed(env: &Env) -> Option<PathBuf> {
    let path = env.path()?;
    let mut candidates: Vec<String> = NAMES.map(str::to_owned).into();
    if cfg!(target_os = "macos") {
        candidates.extend(MACOS_APPS.map(|app| format!("/Applications/{app}.app/Contents/MacOS/{app}")));
    }
    candidates.iter().find_map(|name| find_program(name, Some(path), None).ok())
}
