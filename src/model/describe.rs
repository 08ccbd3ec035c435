//! An exchange in words, and as a `curl` line.

use std::path::Path;

use http::Method;
use url::{Url, form_urlencoded};

use super::exchange::{Exchange, Headers, Kind, Request};
use crate::base::text::{clip, excerpt};
use crate::base::{html, json};

const MAX_CURL_BODY: usize = 2000;
const SECRET_FIELDS: [&str; 6] =
    ["code", "code_verifier", "refresh_token", "token", "client_secret", "client_assertion"];

/// A URL without its query, which may be long or secret.
pub fn place(url: &Url) -> String {
    if url.has_host() && url.scheme().starts_with("http") {
        format!("{}{}", url.origin().ascii_serialization(), url.path())
    } else {
        url[..url::Position::AfterPath].to_owned()
    }
}

/// "POST /mcp → 403 text/plain, server: cloudflare: blocked"
pub fn exchange(exchange: &Exchange) -> String {
    if exchange.request.is_stdio() {
        return format!(
            "{} → {}",
            exchange.request.rpc_method().unwrap_or_else(|| "the start".to_owned()),
            outcome(exchange)
        );
    }
    format!("{} {} → {}", exchange.request.method, exchange.request.url.path(), outcome(exchange))
}

/// What came of a request: the part after the arrow.
pub fn outcome(exchange: &Exchange) -> String {
    let status = status_line(exchange);
    if let Some(error) = &exchange.error {
        return match status {
            Some(status) => format!("{status}, then {error}"),
            None => error.to_string(),
        };
    }
    let message = error_message(exchange);
    if exchange.request.is_stdio() {
        let without_error = if exchange.body().is_empty() { "sent" } else { "answered" };
        return message.unwrap_or_else(|| without_error.to_owned());
    }
    let status = status.unwrap_or_default();
    match message {
        Some(message) => format!("{status}: {message}"),
        None => status,
    }
}

/// The status, any media type but JSON, and the `Server` of a failure that is not JSON.
fn status_line(exchange: &Exchange) -> Option<String> {
    let mut line = exchange.http_status()?.to_string();
    let media = exchange.media_type();
    if !media.is_empty() && media != "application/json" {
        line += &format!(" {}", excerpt(&media));
    }
    if let Some(server) = exchange.header("server")
        && !exchange.succeeded()
        && exchange.json().is_null()
    {
        line += &format!(", server: {}", excerpt(server));
    }
    Some(line)
}

/// What an error answer says. A successful one may hold tokens or production data, and is not quoted.
fn error_message(exchange: &Exchange) -> Option<String> {
    let body = exchange.json();
    let error = &body["error"];
    let message = if exchange.is_html() {
        html::heading(&html::parse(&exchange.text()), &["title", "h1", "body"])
    } else if let Some(code) = error.as_str() {
        match body["error_description"].as_str() {
            Some(description) => format!("{code}, {description}"),
            None => code.to_owned(),
        }
    } else if error["code"].is_number() {
        format!("JSON-RPC error {}, {}", error["code"], error["message"].as_str().unwrap_or_default())
    } else if matches!(exchange.status(), Some(200..400)) {
        return None;
    } else {
        exchange.text()
    };
    let message = excerpt(message.trim_end().trim_end_matches('.'));
    if message.is_empty() { None } else { Some(message) }
}

/// A command that repeats the request. Credentials are left to shell variables.
pub fn curl(
    request: &Request,
    user_headers: &Headers,
    ca_file: Option<&Path>,
    redact: impl Fn(&str) -> String,
) -> String {
    let quote = |text: &str| format!("'{}'", redact(text).replace('\'', r"'\''"));
    let mut words = vec!["curl".to_owned(), if request.method == Method::HEAD { "-I" } else { "-i" }.to_owned()];
    if request.method == Method::DELETE {
        words.push("-X DELETE".to_owned());
    }
    let url = request.url.as_str();
    if url.contains(['[', '{']) {
        // Or curl would read these as a pattern for several URLs.
        words.push("-g".to_owned());
    }
    words.push(quote(url));
    if let Some(path) = ca_file {
        words.push(format!("--cacert {}", quote(&path.to_string_lossy())));
    }
    for (name, value) in request.headers.iter() {
        if user_headers.get(name).is_none()
            && let Some(option) = header_option(request, name, value, quote)
        {
            words.push(option);
        }
    }
    for (name, _) in user_headers.iter() {
        let variable: String =
            name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect();
        words.push(format!("-H {}\"${variable}\"", quote(&format!("{name}: "))));
    }
    words.extend(body_options(request, quote));
    words.join(" ")
}

/// `None` for a header that is left to curl.
fn header_option(request: &Request, name: &str, value: &str, quote: impl Fn(&str) -> String) -> Option<String> {
    let option = match name {
        "content-length" | "connection" | "transfer-encoding" => return None,
        // An observer's own address is not the server's.
        "host" if ["127.0.0.1", "localhost", "[::1]"].iter().any(|local| value.starts_with(local)) => return None,
        "user-agent" => format!("-A {}", quote(value)),
        "authorization" if value.starts_with("Basic ") => "-u \"$CLIENT_ID:$CLIENT_SECRET\"".to_owned(),
        "authorization" if request.options.made_up_token => {
            let forged = if value.contains('.') { "${TOKEN%.*}." } else { "" };
            format!("-H \"Authorization: Bearer {forged}made-up\"")
        }
        "authorization" => "-H \"Authorization: Bearer $TOKEN\"".to_owned(),
        "mcp-session-id" => "-H \"Mcp-Session-Id: $SESSION\"".to_owned(),
        "cookie" => "-b \"$COOKIES\"".to_owned(),
        _ => format!("-H {}", quote(&format!("{name}: {value}"))),
    };
    Some(option)
}

fn body_options(request: &Request, quote: impl Fn(&str) -> String) -> Vec<String> {
    let data_raw = |body: &str| format!("--data-raw {}", quote(&clip(body, MAX_CURL_BODY)));
    let mut options = Vec::new();
    if request.kind == Kind::Browser && !request.body.is_empty() {
        options.push("--data-raw \"$FORM\"".to_owned());
    } else if request.headers.get("content-type").is_some_and(|media| media.contains("x-www-form-urlencoded")) {
        let (secret, plain): (Vec<_>, Vec<_>) =
            form_urlencoded::parse(&request.body).partition(|(name, _)| SECRET_FIELDS.contains(&&**name));
        options.push(data_raw(&form_urlencoded::Serializer::new(String::new()).extend_pairs(plain).finish()));
        for (name, _) in secret {
            options.push(format!("--data-urlencode \"{name}=${}\"", name.to_uppercase()));
        }
    } else if !request.body.is_empty() {
        options.push(data_raw(&json::inert(&String::from_utf8_lossy(&request.body))));
    }
    options
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::base::text::printable;

    #[test]
    fn server_text_cannot_leave_its_quotes() {
        let url = "https://h.test/mcp".parse().unwrap();
        let request = Request::new("c", Kind::Mcp, Method::POST, &url)
            .bearer(Some("s3cret"))
            .header("mcp-name", "'; $(id) `x`")
            .json(&json!("it's"));
        let line = curl(&request, &Headers::default(), None, printable);
        assert_eq!(
            line,
            concat!(
                r#"curl -i 'https://h.test/mcp' -H "Authorization: Bearer $TOKEN" "#,
                r#"-H 'mcp-name: '\''; $(id) `x`' -H 'content-type: application/json' "#,
                r#"--data-raw '"it'\''s"'"#
            )
        );
    }

    #[test]
    fn a_body_with_hidden_characters_stays_the_same_json() {
        let body = json!({"name": "é\u{1b}\u{7f}\u{9b}\u{202e}\u{e0041}##[error]"});
        let request = Request::new("c", Kind::Mcp, Method::POST, &"https://h.test/mcp".parse().unwrap()).json(&body);
        let words = shlex::split(&curl(&request, &Headers::default(), None, printable)).unwrap();
        assert_eq!(serde_json::from_str::<serde_json::Value>(words.last().unwrap()).unwrap(), body);
    }

    #[test]
    fn a_page_is_reduced_to_its_heading() {
        assert_eq!(
            html::heading(
                &html::parse("<script>x()</script><h1>502 Bad\n Gateway</h1><hr>nginx"),
                &["title", "h1", "body"]
            ),
            "502 Bad Gateway"
        );
    }
}
