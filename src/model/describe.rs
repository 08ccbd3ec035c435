//! An exchange in words, and as a `curl` line.

use http::Method;
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::exchange::{Exchange, Headers, Kind, Request};
use crate::base::html;
use crate::base::text::excerpt;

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

pub fn outcome(exchange: &Exchange) -> String {
    let status = exchange.http_status().map(|status| {
        let server = exchange
            .header("server")
            .filter(|_| !exchange.succeeded() && exchange.json().is_null())
            .map(|server| format!(", server: {}", excerpt(server)));
        let media = Some(exchange.media_type())
            .filter(|media| !media.is_empty() && media != "application/json")
            .map(|media| format!(" {}", excerpt(&media)));
        format!("{status}{}{}", media.unwrap_or_default(), server.unwrap_or_default())
    });
    match (status, &exchange.error) {
        (Some(status), Some(error)) => format!("{status}, then {error}"),
        (None, Some(error)) => error.to_string(),
        (None, None) if exchange.request.is_stdio() => {
            words(exchange).unwrap_or_else(|| if exchange.body().is_empty() { "sent" } else { "answered" }.to_owned())
        }
        (status, None) => format!(
            "{}{}",
            status.unwrap_or_default(),
            words(exchange).map(|words| format!(": {words}")).unwrap_or_default()
        ),
    }
}

/// What an error answer says. A successful one may hold tokens or production data, and is not quoted.
fn words(exchange: &Exchange) -> Option<String> {
    let body = exchange.json();
    let words = match &body["error"] {
        _ if exchange.is_html() => html::heading(&html::parse(&exchange.text()), &["title", "h1", "body"]),
        Value::String(code) => [Some(code.as_str()), body["error_description"].as_str()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", "),
        error if error["code"].is_number() => {
            format!("JSON-RPC error {}, {}", error["code"], error["message"].as_str().unwrap_or_default())
        }
        _ if matches!(exchange.status(), Some(200..400)) => return None,
        _ => exchange.text(),
    };
    Some(excerpt(words.trim_end().trim_end_matches('.'))).filter(|words| !words.is_empty())
}

/// A command that repeats the request. Credentials are left to shell variables.
pub fn curl(
    request: &Request,
    user_headers: &Headers,
    ca_file: Option<&std::path::Path>,
    redact: impl Fn(&str) -> String,
) -> String {
    let quote = |text: &str| format!("'{}'", redact(text).replace('\'', r"'\''"));
    let mut words = vec!["curl".to_owned(), if request.method == Method::HEAD { "-I" } else { "-i" }.to_owned()];
    if request.method == Method::DELETE {
        words.push("-X DELETE".to_owned());
    }
    let url = request.url.as_str();
    words.extend(url.contains(['[', '{']).then(|| "-g".to_owned()));
    words.push(quote(url));
    words.extend(ca_file.map(|path| format!("--cacert {}", quote(&path.to_string_lossy()))));
    for (name, value) in request.headers.iter().filter(|(name, _)| {
        user_headers.get(name).is_none() && !["content-length", "connection", "transfer-encoding"].contains(name)
    }) {
        words.push(match name {
            "user-agent" => format!("-A {}", quote(value)),
            "authorization" if value.starts_with("Basic ") => "-u \"$CLIENT_ID:$CLIENT_SECRET\"".to_owned(),
            "authorization" if request.options.made_up_token => {
                let forged = if value.contains('.') { "${TOKEN%.*}." } else { "" };
                format!("-H \"Authorization: Bearer {forged}made-up\"")
            }
            // An observer's own address is not the server's.
            "host" if ["127.0.0.1", "localhost", "[::1]"].iter().any(|local| value.starts_with(local)) => continue,
            "authorization" => "-H \"Authorization: Bearer $TOKEN\"".to_owned(),
            "mcp-session-id" => "-H \"Mcp-Session-Id: $SESSION\"".to_owned(),
            "cookie" => "-b \"$COOKIES\"".to_owned(),
            _ => format!("-H {}", quote(&format!("{name}: {value}"))),
        });
    }
    for (name, _) in user_headers.iter() {
        let variable: String =
            name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect();
        words.push(format!("-H {}\"${variable}\"", quote(&format!("{name}: "))));
    }
    if request.kind == Kind::Browser && !request.body.is_empty() {
        words.push("--data-raw \"$FORM\"".to_owned());
    } else if request.headers.get("content-type").is_some_and(|media| media.contains("x-www-form-urlencoded")) {
        let (secret, plain): (Vec<_>, Vec<_>) =
            form_urlencoded::parse(&request.body).partition(|(name, _)| SECRET_FIELDS.contains(&&**name));
        let plain = form_urlencoded::Serializer::new(String::new()).extend_pairs(plain).finish();
        words.push(format!("--data-raw {}", quote(&crate::base::text::clip(&plain, MAX_CURL_BODY))));
        words.extend(secret.iter().map(|(name, _)| format!("--data-urlencode \"{name}=${}\"", name.to_uppercase())));
    } else if !request.body.is_empty() {
        words.push(format!(
            "--data-raw {}",
            quote(&crate::base::text::clip(&String::from_utf8_lossy(&request.body), MAX_CURL_BODY))
        ));
    }
    words.join(" ")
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
            r#"curl -i 'https://h.test/mcp' -H "Authorization: Bearer $TOKEN" -H 'mcp-name: '\''; $(id) `x`' -H 'content-type: application/json' --data-raw '"it'\''s"'"#
        );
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
