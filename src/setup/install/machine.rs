//! The machine, as a value, so that every system's paths can be tested on any.

use std::path::PathBuf;

use serde::Deserialize;

use crate::config::env::Env;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    Macos,
    Linux,
    Windows,
}

/// A path, and the machines on which it applies.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Location {
    os: Option<Os>,
    /// It begins with `/`, `~` or `${VARIABLE}`.
    path: String,
    if_exists: Option<String>,
}

pub struct Machine {
    pub os: Os,
    pub env: Env,
    pub root: PathBuf,
}

impl Machine {
    /// The machine that we run on.
    pub fn this(env: &Env) -> Self {
        let os = match std::env::consts::OS {
            "macos" => Os::Macos,
            "windows" => Os::Windows,
            _ => Os::Linux,
        };
        Self { os, env: env.clone(), root: "/".into() }
    }

    /// `None` if the location does not apply here.
    pub fn locate(&self, location: &Location) -> Option<PathBuf> {
        if location.os.is_some_and(|os| os != self.os) {
            return None;
        }
        if let Some(required) = &location.if_exists
            && !self.expand(required)?.exists()
        {
            return None;
        }
        self.expand(&location.path)
    }

    /// Finds an executable on the `PATH`.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        which::which_in_global(name, self.env.path()).ok()?.next()
    }

    fn expand(&self, path: &str) -> Option<PathBuf> {
        let (start, rest) = path.split_once('/')?;
        let mut expanded = match start.trim_matches(['$', '{', '}']) {
            "" => self.root.clone(),
            "~" if self.os == Os::Windows => self.folder_in("USERPROFILE").or_else(|| self.folder_in("HOME"))?,
            "~" => self.folder_in("HOME")?,
            variable => self.folder_in(variable).or_else(|| self.expand(default_of(variable)?))?,
        };
        expanded.extend(rest.split('/'));
        Some(expanded)
    }

    fn folder_in(&self, variable: &str) -> Option<PathBuf> {
        std::path::absolute(self.env.get(variable)?).ok()
    }
}

/// The folder that a variable stands for when it is not set.
fn default_of(variable: &str) -> Option<&'static str> {
    match variable {
        "XDG_CONFIG_HOME" => Some("~/.config"),
        "APPDATA" => Some("~/AppData/Roaming"),
        "LOCALAPPDATA" => Some("~/AppData/Local"),
        _ => None,
    }
}
