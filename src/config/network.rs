//! The target's URL and the network flags, into the wire's settings.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use url::Url;

use super::args::NetworkArgs;
use super::env::Env;
use super::server::Server;
use crate::base::UsageError;
use crate::base::secrets::{Private, Secrets, is_plain};
use crate::base::source::Source;
use crate::base::text::percent_decoded;
use crate::model::exchange::Headers;
use crate::model::profile::Profile;
use crate::wire::address::Names;
use crate::wire::{Proxies, Settings};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_DEADLINE: Duration = Duration::from_secs(300);
/// A longer part of a header is a credential, whatever it looks like.
const LONGEST_WORD: usize = 8;

/// An HTTP URL that the user gave, without its fragment.
pub fn parse_target(text: &str) -> Result<Url, UsageError> {
    let text = text.trim();
    // What could hold a credential is not repeated.
    let is_harmless = !text.contains(['@', '?']) && text.split(['/', ':']).all(|part| is_plain("", part));
    let shown = if is_harmless { format!("the URL `{text}`") } else { "the URL".to_owned() };
    match Url::parse(text) {
        Ok(mut url) if matches!(url.scheme(), "http" | "https") => {
            url.set_fragment(None);
            Ok(url)
        }
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            Err(UsageError(format!("{shown} must begin with https:// or http://")))
        }
        Err(error) => Err(UsageError(format!("{shown} is malformed: {error}"))),
    }
}

/// Adds to `secrets` the credentials in the URL, the headers and the proxies.
pub fn settings(
    Server { url: mut target, command }: Server,
    args: &NetworkArgs,
    wait: Duration,
    env: &Env,
    profiles: &[Arc<Profile>],
    secrets: &Secrets,
) -> Result<Settings, UsageError> {
    let mut headers = Headers::default();
    if command.is_none() {
        secrets.add_url(&target);
    } else if !args.header.is_empty() {
        return Err(UsageError("--header is for a URL; a command takes its settings from the environment".to_owned()));
    }
    if let Some(basic) = take_credentials(&mut target, secrets) {
        headers.set("authorization", &basic);
    }
    for (number, header) in args.header.iter().enumerate() {
        let (name, value) = parse_header(header).ok_or_else(|| {
            UsageError(format!("header number {} must look like 'Name: value', on one line", number + 1))
        })?;
        hide_header(name, value, secrets);
        headers.set(name, value);
    }
    let proxy = |names: [&str; 4]| names.into_iter().find_map(|name| Some(parse_proxy(name, env.get(name)?, secrets)));
    let proxies = Proxies::new(
        proxy(["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"]),
        proxy(["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]),
        env.get("NO_PROXY").or(env.get("no_proxy")).unwrap_or_default(),
    );
    if command.is_none() {
        proxies.check(&target).map_err(|problem| {
            UsageError(format!("{problem}; unset it, or list {} in NO_PROXY", target.host_str().unwrap_or_default()))
        })?;
    }
    Ok(Settings {
        profiles: profiles.to_vec(),
        target,
        command,
        hosts: Default::default(),
        timeout: args.timeout.unwrap_or(DEFAULT_TIMEOUT),
        deadline: args.deadline.unwrap_or(DEFAULT_DEADLINE + wait),
        headers,
        roots: args.ca_cert.as_deref().map(roots).transpose()?.unwrap_or_default(),
        proxies,
        ca_file: args.ca_cert.clone(),
        names: Names::System,
        allow_private: args.allow_private,
        keep_traffic: false,
    })
}

/// Moves `user:password@` out of a URL, into the value of a Basic header.
fn take_credentials(url: &mut Url, secrets: &Secrets) -> Option<String> {
    let user = percent_decoded(url.username());
    let password = url.password().map(percent_decoded);
    if user.is_empty() && password.is_none() {
        return None;
    }
    secrets.add(password.as_ref().unwrap_or(&user));
    let pair = format!("{user}:{}", password.unwrap_or_default());
    secrets.add(&pair);
    url.set_username("").and(url.set_password(None)).ok()?;
    Some(format!("Basic {}", STANDARD.encode(pair)))
}

fn parse_header(header: &str) -> Option<(&str, &str)> {
    let (name, value) = header.split_once(':').map(|(name, value)| (name.trim(), value.trim()))?;
    (name.parse::<http::HeaderName>().is_ok() && http::HeaderValue::from_str(value).is_ok()).then_some((name, value))
}

pub(super) fn hide_header(name: &str, value: &str, secrets: &Secrets) {
    if ["host", "user-agent", "origin", "accept"].iter().any(|plain| name.eq_ignore_ascii_case(plain)) {
        return;
    }
    // `X-Debug: true` and `X-Tenant: site` must not take those words out of the report.
    if is_plain(name, value) {
        return;
    }
    let parts: Vec<&str> = match name.to_ascii_lowercase().as_str() {
        "authorization" => value.rsplit(' ').take(1).collect(),
        "cookie" => value.split(';').map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value)).collect(),
        _ => vec![value, value.strip_prefix("Bearer ").unwrap_or_default()],
    };
    let basic = value.strip_prefix("Basic ").and_then(|pair| String::from_utf8(STANDARD.decode(pair).ok()?).ok());
    let password = basic.as_ref().and_then(|pair| Some(pair.split_once(':')?.1));
    for part in parts.into_iter().chain(password).filter(|part| part.len() > 3) {
        if part.len() > LONGEST_WORD {
            secrets.add(part);
        } else {
            secrets.add_private(&Private { value: part.to_owned(), is_credential: true });
        }
    }
}

fn parse_proxy(variable: &str, value: &str, secrets: &Secrets) -> Result<Url, String> {
    let url = parse_target(&if value.contains("://") { value.to_owned() } else { format!("http://{value}") })
        .map_err(|_| format!("{variable} must be the URL of an http:// or https:// proxy; SOCKS is not supported"))?;
    take_credentials(&mut url.clone(), secrets);
    Ok(url)
}

fn roots(path: &Path) -> Result<Vec<CertificateDer<'static>>, UsageError> {
    let source = Source::read(path).map_err(|error| UsageError(format!("--ca-cert needs a PEM file: {error}")))?;
    let lines: Vec<&str> = source.text.lines().map(str::trim).collect();
    let roots: Option<Vec<CertificateDer<'static>>> =
        CertificateDer::pem_slice_iter(lines.join("\n").as_bytes()).map(Result::ok).collect();
    roots
        .filter(|roots| !roots.is_empty() && roots.iter().all(|root| x509_parser::parse_x509_certificate(root).is_ok()))
        .ok_or_else(|| UsageError(format!("--ca-cert: {} holds no readable PEM certificate", source.name)))
}
