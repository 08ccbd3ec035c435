//! The server under test, as the user names it: a URL or a command.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use url::Url;

use super::contract::is_bearer_variable;
use super::env::Env;
use super::network::parse_target;
use crate::base::UsageError;
use crate::base::secrets::{Private, Secrets, public_command, public_parts};
use crate::model::exchange::STDIO_SCHEME;
use crate::wire::child::Launch;

#[derive(Clone, Debug)]
pub struct Server {
    /// For a command, `stdio:` and its words, without credentials.
    pub url: Url,
    pub command: Option<Launch>,
}

impl From<Url> for Server {
    fn from(url: Url) -> Self {
        Self { url, command: None }
    }
}

impl Server {
    /// From a command line. A process gets our environment, less the tester's own bearers.
    pub fn given(url: Option<&str>, command: &[String], env: &Env) -> Result<Option<Self>, UsageError> {
        match (url, command) {
            (_, []) => Ok(url.map(parse_target).transpose()?.map(Self::from)),
            (None, [name, ..]) => {
                find_program(name, env.path(), None)?;
                let inherited = env.only(|name| !is_bearer_variable(name)).for_child();
                Self::local_or_missing(command, inherited, None).map(Some)
            }
            _ => Err(UsageError("give a URL or `-- COMMAND`, not both".to_owned())),
        }
    }

    /// A program that is not found fails when it is started, so that in a fleet it spoils only its own row.
    pub fn local_or_missing(
        words: &[String],
        env: BTreeMap<OsString, OsString>,
        folder: Option<PathBuf>,
    ) -> Result<Self, UsageError> {
        let (name, arguments) = words.split_first().ok_or_else(|| UsageError("the command is empty".to_owned()))?;
        let path = env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH")).map(|(_, path)| path);
        let program = find_program(name, path, folder.as_deref()).unwrap_or_else(|_| name.into());
        let launch = Launch { program, arguments: arguments.to_vec(), env, folder };
        Ok(Self { url: command_url(words)?, command: Some(launch) })
    }

    /// The parts of its URL or its command that reports do not show.
    pub fn private_parts(&self) -> Vec<Private> {
        let Some(launch) = &self.command else { return public_parts(&self.url).private };
        let mut words = vec![launch.program.to_string_lossy().into_owned()];
        words.extend(launch.arguments.iter().cloned());
        public_command(&words).private
    }

    /// A server may echo its URL, and a process may print what it was started with.
    pub fn hide_from(&self, secrets: &Secrets) {
        for private in self.private_parts() {
            secrets.add_private(&private);
        }
        let Some(launch) = &self.command else { return };
        for (name, value) in &launch.env {
            secrets.add_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
    }
}

/// The `stdio:` URL that stands for a command.
fn command_url(words: &[String]) -> Result<Url, UsageError> {
    let public = public_command(words).text;
    let line = public.split_once(':').map_or("", |(_, line)| line);
    let mut escaped = line.replace('%', "%25").replace('?', "%3F").replace('#', "%23");
    // A leading slash would make it a path, which is normalized.
    if let Some(rest) = escaped.strip_prefix('/') {
        escaped = format!("%2F{rest}");
    }
    Url::parse(&format!("{STDIO_SCHEME}:{escaped}"))
        .map_err(|error| UsageError(format!("the command is malformed: {error}")))
}

/// Finds a program as a shell in `folder` would, with `path` as its `PATH`.
pub fn find_program(name: &str, path: Option<impl AsRef<OsStr>>, folder: Option<&Path>) -> Result<PathBuf, UsageError> {
    let here = std::env::current_dir().unwrap_or_default().join(folder.unwrap_or(Path::new("")));
    which::which_in(name, path, &here).map_err(|_| UsageError(why_not_found(name, &here)))
}

fn why_not_found(name: &str, folder: &Path) -> String {
    let file = folder.join(name);
    if name.contains(' ') && !file.exists() {
        "the command is not found; give its words as separate arguments, without quotes around them all".to_owned()
    } else if file.is_file() {
        format!("the command `{name}` is not executable, or lacks its ./")
    } else {
        format!("the command `{name}` is not found")
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::base::secrets::public_url;

    #[test]
    fn a_command_is_named_by_its_words_without_credentials() {
        let words = ["/bin/sh", "../a b?#%é", "--token", "s3cret-value"].map(str::to_owned);
        let env = Env::from_iter([("READ_BEARER", "ours"), ("API_KEY", "the-servers"), ("EMPTY", "")]);
        let server = Server::given(None, &words, &env).unwrap().unwrap();
        let secrets = Secrets::default();
        assert_eq!(public_url(&server.url), "stdio:/bin/sh '../a b?#%é' --token REDACTED");
        server.hide_from(&secrets);
        assert_eq!(secrets.redact("the-servers s3cret-value"), "REDACTED REDACTED");
        assert_eq!(server.command.unwrap().env.into_keys().collect::<Vec<_>>(), ["API_KEY", "EMPTY"]);
    }
}
