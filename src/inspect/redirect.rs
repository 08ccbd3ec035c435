//! Reads the redirect with which an authorization request ends, and makes a client's checks of it.

use url::Url;

use super::shapes::Reader;
use crate::base::text::excerpt;
use crate::model::oauth::Metadata;
use crate::model::profile::Profile;
use crate::model::profile::behaviour::OAuth;
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;

/// The first value of a parameter in a URL's query.
pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// The code in the redirect, if the client takes it. `state` is the one that it sent, if known.
pub fn read(callback: &Url, state: Option<&str>, server: Option<&Metadata>, profile: &Profile) -> Result<String, Stop> {
    let rules = &profile.behaviour.oauth;
    let tolerates = |form: &str| Reader::new(profile, "redirect").tolerates_aspect("query", form);
    if let Some(error) = parameter(callback, "error")
        && !(error.is_empty() && tolerates("error-empty"))
    {
        let mut detail = format!("the redirect carries error={}", excerpt(&error));
        if let Some(description) = parameter(callback, "error_description") {
            detail += &format!(" ({})", excerpt(&description));
        }
        return Err(stop(Cause::Denied, detail));
    }
    let Some(code) = parameter(callback, "code").filter(|code| !code.is_empty()) else {
        return Err(stop(Cause::Denied, "the redirect has no code in its query"));
    };
    if let Some(sent) = state {
        match parameter(callback, "state") {
            None if rules.requires_state => return Err(stop(Cause::State, "the redirect has no state")),
            Some(returned) if returned.is_empty() && tolerates("state-empty") => {}
            Some(returned) if returned != sent && !tolerates("state-other") => {
                return Err(stop(Cause::State, "the redirect's state is not the one that was sent"));
            }
            _ => {}
        }
    }
    if let Some(server) = server {
        let iss = parameter(callback, "iss").filter(|iss| !(iss.is_empty() && tolerates("iss-empty")));
        if iss.is_none() || !tolerates("iss-other") {
            check_iss(iss, server, rules)?;
        }
    }
    Ok(code)
}

/// RFC 9207.
fn check_iss(iss: Option<String>, server: &Metadata, rules: &OAuth) -> Result<(), Stop> {
    let Some(iss) = iss else {
        if server.document["authorization_response_iss_parameter_supported"] == true {
            return Err(stop(Cause::Iss, "the metadata promises iss (RFC 9207), but the redirect has none"));
        }
        return Ok(());
    };
    let Some(issuer) = server.document["issuer"].as_str() else { return Ok(()) };
    if iss == issuer || (rules.iss_ignores_slash && iss.trim_end_matches('/') == issuer.trim_end_matches('/')) {
        return Ok(());
    }
    let detail = format!("the redirect's iss is {}, but the metadata's issuer is {}", excerpt(&iss), excerpt(issuer));
    Err(stop(Cause::Iss, detail))
}

fn stop(cause: Cause, detail: impl Into<String>) -> Stop {
    Stop::new(Stage::Authorize, cause, detail)
}
