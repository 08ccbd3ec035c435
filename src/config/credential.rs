//! The credentials that `smoke.toml` and the variables give.

use std::collections::BTreeMap;

use super::env::Env;
use super::file::{File, ScopeEntry};
use crate::base::UsageError;
use crate::model::contract::{ANONYMOUS, ApiKey, Bearer, Credential, LADDER, MachineClient};
use crate::model::exchange::Headers;

/// The scope's variable beats the file. There, a `token` beats an `oauth_scope`, and other mixtures are refused.
pub fn of_scope(name: &str, entry: &ScopeEntry, env: &Env) -> Result<Option<Credential>, String> {
    let token = given(&entry.token);
    let oauth_scope = given(&entry.oauth_scope);
    let has_key = entry.headers.values().any(|value| !value.trim().is_empty());
    let has_client = given(&entry.client_id).is_some() || given(&entry.client_secret).is_some();
    if name == ANONYMOUS {
        if token.is_some() || oauth_scope.is_some() || has_key || has_client {
            return Err("the scope `anonymous` sends no token, so it takes no credential".to_owned());
        }
        return Ok(Some(Credential::Anonymous));
    }
    if (has_key && (token.is_some() || has_client || oauth_scope.is_some())) || (has_client && token.is_some()) {
        return Err(format!(
            "[scope.{name}] has more than one credential; a header that goes with a token belongs in --header"
        ));
    }
    let variable = format!("{}_BEARER", name.to_uppercase());
    if LADDER.contains(&name)
        && let Some(token) = env.get(&variable)
    {
        return bearer(token, &variable).map(Some);
    }
    if let Some(token) = token {
        return bearer(token, &format!("the token of [scope.{name}]")).map(Some);
    }
    if has_key {
        return key(name, &entry.headers).map(Some);
    }
    if has_client {
        let (Some(id), Some(secret)) = (given(&entry.client_id), given(&entry.client_secret)) else {
            return Err(format!("[scope.{name}] needs both a client_id and a client_secret, and neither may be empty"));
        };
        let oauth_scope = oauth_scope.map(str::to_owned);
        return Ok(Some(Credential::Machine(MachineClient { id: id.into(), secret: secret.into(), oauth_scope })));
    }
    Ok(oauth_scope.map(|scope| Credential::OAuth(scope.to_owned())))
}

/// That of `[guards]`.
pub fn foreign_token(file: &File) -> Result<Option<String>, UsageError> {
    let Some(written) = &file.entries.guards.foreign_token else { return Ok(None) };
    if written.get_ref().trim().is_empty() {
        return Ok(None);
    }
    match clean_bearer(written.get_ref()) {
        Some(token) => Ok(Some(token)),
        None => Err(file.error(written, "foreign_token does not hold one token")),
    }
}

/// A variable that is set to nothing gives nothing.
fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

fn key(scope: &str, written: &BTreeMap<String, String>) -> Result<Credential, String> {
    let source = format!("the headers of [scope.{scope}]");
    let mut headers = Headers::default();
    for (name, value) in written {
        let value = value.trim();
        // Neither is quoted, since the two may have been swapped.
        if name.parse::<http::HeaderName>().is_err() || headers.get(name).is_some() {
            return Err(format!("one of {source} has a name that is not a header's, or that is there twice"));
        }
        if value.is_empty() || http::HeaderValue::from_str(value).is_err() {
            return Err(format!("one of {source} is empty, or is not on one line"));
        }
        headers.set(name, value);
    }
    Ok(Credential::Key(ApiKey { headers, source }))
}

/// `place` says where the token was given.
fn bearer(pasted: &str, place: &str) -> Result<Credential, String> {
    let token = clean_bearer(pasted).ok_or_else(|| format!("{place} does not hold one token"))?;
    Ok(Credential::Bearer(Bearer::given(&token, place)))
}

/// A token, however it was pasted.
fn clean_bearer(pasted: &str) -> Option<String> {
    let words = pasted.trim_start_matches('\u{feff}').trim().trim_matches(['"', '\'']).split_whitespace();
    let words: Vec<&str> = words
        .skip_while(|word| word.eq_ignore_ascii_case("authorization:") || word.eq_ignore_ascii_case("bearer"))
        .collect();
    match words[..] {
        [token] if token.bytes().all(|byte| byte.is_ascii_graphic()) => Some(token.to_owned()),
        _ => None,
    }
}
