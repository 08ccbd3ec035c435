//! What is given for signing in: the fields of a login form, a program that signs in, and pre-registered clients.

use std::sync::Arc;

use url::Url;

use super::browser;
use super::env::Env;
use super::file::{File, LoginEntry};
use super::network::parse_target;
use super::server::Server;
use crate::base::secrets::Secrets;
use crate::base::{UsageError, text};
use crate::inspect::screen::names_the_user;
use crate::model::oauth::StaticClients;
use crate::model::profile::{Library, Profile};
use crate::protocol::oauth::LoginSettings;
use crate::wire::child::Launch;

/// What `[login]` and `--login-command` give; `None` if there is neither.
pub(super) fn settings(
    file: &File,
    command: Option<&str>,
    env: &Env,
    secrets: &Secrets,
) -> Result<Option<Arc<LoginSettings>>, UsageError> {
    let command = command.map(|line| program(line, env, secrets)).transpose()?;
    if file.entries.login.is_none() && command.is_none() {
        return Ok(None);
    }
    let without_table = LoginEntry::default();
    let entry = file.entries.login.as_ref().unwrap_or(&without_table);
    for (name, value) in &entry.fields {
        // What goes into a password field is hidden as well, whatever its name.
        if !names_the_user(name) {
            secrets.add(value);
        }
    }
    let origins = entry
        .origins
        .iter()
        .map(|origin| parse_target(origin.get_ref()).map_err(|error| file.error(origin, error)))
        .collect::<Result<_, _>>()?;
    let browser = browser::find(file, env)?;
    Ok(Some(Arc::new(LoginSettings { values: entry.fields.clone(), origins, browser, command })))
}

/// The line is split into words as a shell would, but no shell runs it.
fn program(line: &str, env: &Env, secrets: &Secrets) -> Result<Launch, UsageError> {
    let located = |problem: &str| UsageError(format!("--login-command: {problem}"));
    let words = text::command_words(line).ok_or_else(|| located("a quote is not closed"))?;
    // Like a server that is a local process, it may print its arguments or its variables.
    let process = Server::given(None, &words, env).map_err(|error| located(&error.0))?;
    let process = process.ok_or_else(|| located("the command is empty"))?;
    process.hide_from(secrets);
    process.command.ok_or_else(|| located("the command is empty"))
}

/// The pre-registered clients of `[client.NAME]`, by the name of their profile.
pub(super) fn static_clients(
    file: &File,
    library: &Library,
    profiles: &[Arc<Profile>],
    secrets: &Secrets,
) -> Result<StaticClients, UsageError> {
    let known = || library.names().chain(profiles.iter().map(|profile| profile.name.as_str()));
    let mut clients = StaticClients::new();
    for (key, client) in &file.entries.client {
        let name = key.get_ref();
        if !known().any(|known| known == name) {
            return Err(file.error(key, format!("there is no profile `{name}`{}", text::suggestion(name, known()))));
        }
        if client.client_id.is_empty() || client.redirect_uri.as_ref().is_some_and(|uri| Url::parse(uri).is_err()) {
            return Err(file.error(key, "a client needs a client_id, and its redirect_uri must be a URL"));
        }
        let mut client = client.clone();
        client.client_secret.take_if(|secret| secret.is_empty());
        if let Some(secret) = &client.client_secret {
            secrets.add(secret);
        }
        clients.insert(name.clone(), client);
    }
    Ok(clients)
}
