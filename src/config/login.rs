//! What `smoke.toml` gives for signing in: the fields of a login form, and pre-registered clients.

use std::sync::Arc;

use url::Url;

use super::file::File;
use super::network::parse_target;
use crate::base::secrets::Secrets;
use crate::base::{UsageError, text};
use crate::model::oauth::StaticClients;
use crate::model::profile::{Library, Profile};
use crate::protocol::oauth::LoginFields;

/// A field whose name ends in one of these says who signs in. The value of any other is a secret.
const USER_FIELDS: [&str; 6] = ["user", "username", "login", "email", "name", "identifier"];

/// What `[login]` gives to fill in a login form with.
pub(super) fn fields(file: &File, secrets: &Secrets) -> Result<Option<Arc<LoginFields>>, UsageError> {
    let Some(entry) = &file.entries.login else { return Ok(None) };
    for (name, value) in &entry.fields {
        // What goes into a password field is hidden as well, whatever its name.
        if !USER_FIELDS.iter().any(|ending| name.to_lowercase().ends_with(ending)) {
            secrets.add(value);
        }
    }
    let origins = entry
        .origins
        .iter()
        .map(|origin| parse_target(origin.get_ref()).map_err(|error| file.error(origin, error)))
        .collect::<Result<_, _>>()?;
    Ok(Some(Arc::new(LoginFields { values: entry.fields.clone(), origins })))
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
