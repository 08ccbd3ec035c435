//! The server under test, as the user names it: a URL or a command.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use url::Url;

use super::env::Env;
use super::network::parse_target;
use crate::UsageError;
use crate::secrets::{Secrets, credentials_among, credentials_within, names_a_secret};
use crate::wire::child::Launch;
use crate::wire::stdio::SCHEME;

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
                Self::local_or_missing(
                    command,
                    env.only(|name| !super::contract::is_bearer_variable(name)).for_child(),
                    None,
                )
                .map(Some)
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
        let (launch, secrets) = (Launch { program, arguments: arguments.to_vec(), env, folder }, Secrets::default());
        credentials_among(arguments).iter().for_each(|secret| secrets.add(secret));
        let quoted = |word: &String| {
            let word = secrets.redact(word);
            if word.contains([' ', '\'', '"']) {
                shlex::try_quote(&word).unwrap_or_default().into_owned()
            } else {
                word
            }
        };
        let line = words.iter().map(quoted).collect::<Vec<_>>().join(" ");
        let escaped = line.replace('%', "%25").replace('?', "%3F").replace('#', "%23");
        // A leading slash would make it a path, which is normalized.
        let escaped = escaped.strip_prefix('/').map_or(escaped.clone(), |rest| format!("%2F{rest}"));
        let url = Url::parse(&format!("{SCHEME}:{escaped}"))
            .map_err(|error| UsageError(format!("the command is malformed: {error}")))?;
        Ok(Self { url, command: Some(launch) })
    }

    /// A process may print what it was started with.
    pub fn hide_from(&self, secrets: &Secrets) {
        let Some(launch) = &self.command else { return };
        credentials_among(&launch.arguments).iter().for_each(|secret| secrets.add(secret));
        for (name, value) in launch.env.iter().map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy())) {
            credentials_within(&value).iter().for_each(|secret| secrets.learn(secret));
            if names_a_secret(&name) {
                secrets.learn(&value);
            }
        }
    }
}

pub fn find_program(
    name: &str,
    path: Option<impl AsRef<std::ffi::OsStr>>,
    folder: Option<&Path>,
) -> Result<PathBuf, UsageError> {
    let here = std::env::current_dir().unwrap_or_default().join(folder.unwrap_or(Path::new("")));
    which::which_in(name, path, &here).map_err(|_| {
        UsageError(match name {
            _ if name.contains(' ') && !here.join(name).exists() => {
                "the command is not found; give its words as separate arguments, without quotes around them all"
                    .to_owned()
            }
            _ if here.join(name).is_file() => format!("the command `{name}` is not executable, or lacks its ./"),
            _ => format!("the command `{name}` is not found"),
        })
    })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::secrets::public_url;

    #[test]
    fn a_command_is_named_by_its_words_without_credentials() {
        let words = ["/bin/sh", "../a b?#%é", "--token", "s3cret-value"].map(str::to_owned);
        let env = Env::from_iter([("READ_BEARER", "ours"), ("API_KEY", "the-servers"), ("EMPTY", "")]);
        let (server, secrets) = (Server::given(None, &words, &env).unwrap().unwrap(), Secrets::default());
        assert_eq!(public_url(&server.url), "stdio:/bin/sh '../a b?#%é' --token REDACTED");
        server.hide_from(&secrets);
        assert_eq!(secrets.redact("the-servers s3cret-value"), "REDACTED REDACTED");
        assert_eq!(server.command.unwrap().env.into_keys().collect::<Vec<_>>(), ["API_KEY", "EMPTY"]);
    }
}
