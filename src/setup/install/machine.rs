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

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Place {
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
    pub fn this(env: &Env) -> Self {
        let os = match std::env::consts::OS {
            "macos" => Os::Macos,
            "windows" => Os::Windows,
            _ => Os::Linux,
        };
        Self { os, env: env.clone(), root: "/".into() }
    }

    /// `None` if the place does not apply here.
    pub fn locate(&self, place: &Place) -> Option<PathBuf> {
        let exists = |path: &String| self.expand(path).is_some_and(|path| path.exists());
        self.expand(&place.path)
            .filter(|_| place.os.is_none_or(|os| os == self.os) && place.if_exists.iter().all(exists))
    }

    pub fn program(&self, name: &str) -> Option<PathBuf> {
        which::which_in_global(name, self.env.path()).ok()?.next()
    }

    fn expand(&self, path: &str) -> Option<PathBuf> {
        let (start, rest) = path.split_once('/')?;
        let variable = |name: &str| std::path::absolute(self.env.get(name)?).ok();
        let base = match start.trim_matches(['$', '{', '}']) {
            "" => Some(self.root.clone()),
            "~" if self.os == Os::Windows => variable("USERPROFILE").or_else(|| variable("HOME")),
            "~" => variable("HOME"),
            name => variable(name).or_else(|| {
                self.expand(match name {
                    "XDG_CONFIG_HOME" => "~/.config",
                    "APPDATA" => "~/AppData/Roaming",
                    "LOCALAPPDATA" => "~/AppData/Local",
                    _ => return None,
                })
            }),
        };
        Some(rest.split('/').fold(base?, |path, part| path.join(part)))
    }
}
