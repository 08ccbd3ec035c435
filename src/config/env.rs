//! The environment, as a value.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::PathBuf;

use crate::base::UsageError;

#[derive(Clone, Default)]
pub struct Env(HashMap<String, String>);

impl Env {
    pub fn of_process() -> Self {
        std::env::vars_os()
            .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
            .collect()
    }

    /// A variable as it is. An empty one counts as unset.
    pub fn raw(&self, name: &str) -> Option<&str> {
        self.0.get(&spelling(name)).map(String::as_str).filter(|value| !value.trim().is_empty())
    }

    /// A variable without the white space and the byte order mark that pasting it may have added.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.raw(name).map(|value| value.trim_start_matches('\u{feff}').trim())
    }

    /// A variable that is on or off. Unset is off.
    pub fn flag(&self, name: &str) -> Result<bool, UsageError> {
        match self.get(name).map(str::to_ascii_lowercase).as_deref() {
            Some("1" | "true" | "yes" | "on") => Ok(true),
            None | Some("0" | "false" | "no" | "off") => Ok(false),
            Some(_) => Err(UsageError(format!("{name} must be 1 or 0"))),
        }
    }

    /// Where programs are looked for.
    pub fn path(&self) -> Option<&str> {
        self.raw("PATH")
    }

    /// The variables whose names pass `keep`.
    pub fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        self.0.iter().filter(|(name, _)| keep(name)).collect()
    }

    /// The names of the variables that are set and not empty.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str).filter(|name| self.raw(name).is_some())
    }

    /// What any program needs in order to run, and no credential.
    pub fn basic(&self) -> Self {
        const NAMES: &str = "APPDATA COMSPEC HOME HOMEDRIVE HOMEPATH LANG LOCALAPPDATA LOGNAME PATH PATHEXT \
            PROGRAMDATA PROGRAMFILES SHELL SYSTEMDRIVE SYSTEMROOT TEMP TERM TMP TMPDIR USER USERNAME USERPROFILE \
            WINDIR";
        self.only(|name| NAMES.split(' ').any(|basic| basic.eq_ignore_ascii_case(name)))
    }

    /// In the form that a child process is started with.
    pub fn for_child(&self) -> BTreeMap<OsString, OsString> {
        self.0.iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// Where sign-ins and kept registrations live.
    pub fn state_folder(&self) -> Option<PathBuf> {
        let under = |variable: &str, folder: &str| self.get(variable).map(|base| PathBuf::from(base).join(folder));
        under("MCP_SMOKE_STATE_DIR", "")
            .or_else(|| under("XDG_STATE_HOME", "mcp-smoke"))
            .or_else(|| under("LOCALAPPDATA", "mcp-smoke"))
            .or_else(|| under("HOME", ".local/state/mcp-smoke"))
    }

    /// Replaces `${NAME}` and `${NAME:-default}`. `$${` stands for `${`.
    pub fn interpolate(&self, text: &str) -> Result<String, String> {
        let mut done = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                done.push_str(before);
                done.push_str("${");
                rest = after;
                continue;
            }
            let (inside, after) = after.split_once('}').ok_or("`${` is not closed; for a literal one, write `$${`")?;
            done.push_str(before);
            done.push_str(self.expand(inside)?);
            rest = after;
        }
        Ok(done + rest)
    }

    /// The value of `NAME` or `NAME:-default`.
    fn expand<'a>(&'a self, reference: &'a str) -> Result<&'a str, String> {
        let (name, default) = match reference.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (reference, None),
        };
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err("`${…}` must hold a variable's name; for a literal `${`, write `$${`".to_owned());
        }
        match self.raw(name) {
            Some(value) => Ok(value.trim_end_matches(['\r', '\n'])),
            None => default.ok_or_else(|| format!("the environment variable {name} is not set")),
        }
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(variables: I) -> Self {
        Self(variables.into_iter().map(|(name, value)| (spelling(&name.into()), value.into())).collect())
    }
}

/// To Windows, `Path` and `PATH` are one variable.
fn spelling(name: &str) -> String {
    if cfg!(windows) { name.to_ascii_uppercase() } else { name.to_owned() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn values_are_taken_literally() {
        let env = Env::from_iter([("A", "\"${B}\"\n"), ("EMPTY", "")]);
        assert_eq!(env.interpolate("$x ${A} ${EMPTY:-d} ${B:-}$${C}").unwrap(), "$x \"${B}\" d ${C}");
        assert_eq!(env.interpolate("${EMPTY}").unwrap_err(), "the environment variable EMPTY is not set");
    }

    #[test]
    fn only_windows_ignores_the_case_of_a_name() {
        let env = Env::from_iter([("Path", "bin")]);
        assert_eq!(env.get("Path"), Some("bin"));
        assert_eq!(env.path().is_some(), cfg!(windows));
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn escaped_text_comes_back_whole(text in "[${}:Aé-]{0,20}") {
            prop_assert_eq!(Env::default().interpolate(&text.replace("${", "$${")), Ok(text));
        }
    }
}
