//! Every secret that a run is given or meets, and the one function that takes them out of text.

mod echo;
mod signs;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use regex::Regex;
use url::{Url, form_urlencoded};

pub use self::signs::{credentials_among, credentials_in, credentials_within, names_a_secret, percent_decoded};
use self::signs::{is_named_secret, looks_random};
use crate::lock;
use crate::text::printable;
use crate::wire::{Exchange, Headers, Kind};

pub const MASK: &str = "REDACTED";
/// A value that the server chose is a secret from this length on: cookies also hold `1` and `en`.
const LEARNT_MIN: usize = 6;
/// A flood of cookies must not fill memory, or slow redaction down: up to a thousand values are learnt.
/// What the run itself uses as a credential is always added.
const LEARNT_BYTES: usize = 1 << 20;
const LEARNT_OVERHEAD: usize = 1 << 10;

/// OAuth's secret fields in JSON or a form. A pattern finds them in broken documents too.
static SECRET_FIELD: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let names = "(?i:(?:access|refresh|id)_?token|client_?secret|code_?verifier)";
    Regex::new(&format!(r#"(?-u)(?:{names})\\?["']?[ \t]*[:=][ \t]*\\?["']?([!#-%(-+\--9:-;=?-\[\]-z|~]+)"#)).ok()
});

#[derive(Debug, Default)]
pub struct Secrets {
    spellings: Mutex<BTreeSet<String>>,
    learnt: AtomicUsize,
}

impl Secrets {
    /// Remembers a secret, as it is and as it would stand anywhere inside base64.
    pub fn add(&self, secret: &str) {
        let secret = secret.trim();
        if secret.is_empty() {
            return;
        }
        let mut spellings = vec![
            secret.to_owned(),
            secret.split_whitespace().collect::<Vec<_>>().join(" "),
            STANDARD_NO_PAD.encode(secret),
        ];
        for skipped in (0..3).filter(|_| secret.len() > 8) {
            let whole_groups = secret.as_bytes()[skipped..].as_chunks::<3>().0.as_flattened();
            spellings.extend([STANDARD_NO_PAD.encode(whole_groups), URL_SAFE_NO_PAD.encode(whole_groups)]);
        }
        lock(&self.spellings).extend(spellings.iter().map(|spelling| echo::folded(spelling)));
    }

    /// Remembers a value that the server chose, unless it is too short to be a secret.
    pub fn learn(&self, value: &str) {
        let is_new = value.len() >= LEARNT_MIN && !lock(&self.spellings).contains(&echo::folded(value));
        if is_new && self.learnt.fetch_add(4 * value.len() + LEARNT_OVERHEAD, Relaxed) < LEARNT_BYTES {
            self.add(value);
        }
    }

    pub fn learn_fields(&self, text: &str) {
        for found in SECRET_FIELD.iter().flat_map(|pattern| pattern.captures_iter(text)).take(32) {
            self.learn(&found[1]);
        }
    }

    /// Remembers the credentials of an OAuth redirect, in its query or its fragment.
    pub fn learn_redirect(&self, url: &Url) {
        let fragment = form_urlencoded::parse(url.fragment().unwrap_or_default().as_bytes());
        for (name, value) in url.query_pairs().chain(fragment) {
            if name.ends_with("code") || name.ends_with("token") || name.ends_with("secret") {
                self.learn(&value);
            }
        }
    }

    /// From an answer's headers.
    pub fn learn_headers(&self, url: &Url, headers: &Headers) {
        headers
            .all("set-cookie")
            .filter_map(|cookie| cookie.split(';').next())
            .for_each(|pair| self.learn_cookie(pair));
        headers.all("mcp-session-id").for_each(|session| self.learn(session));
        let refresh = headers.get("refresh").and_then(|content| Some(content.split_once('=')?.1));
        for to in headers.get("location").into_iter().chain(refresh).filter_map(|to| url.join(to).ok()) {
            self.learn_redirect(&to);
        }
    }

    fn learn_cookie(&self, pair: &str) {
        self.learn(pair.split_once('=').map_or(pair, |(_, value)| value).trim_matches('"'));
    }

    /// From an exchange that others made. A header that is not known to be plain is taken for a secret.
    pub fn learn_exchange(&self, exchange: &Exchange) {
        const PLAIN: [&str; 13] = [
            "host",
            "user-agent",
            "origin",
            "accept",
            "content-",
            "connection",
            "cache-",
            "sec-",
            "mcp-protocol",
            "mcp-method",
            "mcp-name",
            "x-forwarded-host",
            "x-forwarded-proto",
        ];
        // What differs in every request would use up the room for secrets.
        const TRACING: [&str; 5] = ["trace", "-ray", "request-id", "baggage", "mcp-param"];
        let request = &exchange.request;
        for (name, value) in request.headers.iter() {
            match name {
                "cookie" => value.split(';').for_each(|pair| self.learn_cookie(pair)),
                _ if PLAIN.iter().any(|plain| name.starts_with(plain))
                    || TRACING.iter().any(|word| name.contains(word)) => {}
                _ => self.learn(value.rsplit(' ').next().unwrap_or_default()),
            }
        }
        credentials_in(&request.url).iter().for_each(|part| self.learn(part));
        exchange.response.iter().for_each(|response| self.learn_headers(&request.url, &response.headers));
        if request.kind == Kind::OAuth {
            let fields = form_urlencoded::parse(&request.body)
                .filter(|(name, _)| is_named_secret(name) || name.contains("assertion"));
            fields.for_each(|(_, value)| self.learn(&value));
            [String::from_utf8_lossy(&request.body).into_owned(), exchange.text()]
                .iter()
                .for_each(|text| self.learn_fields(text));
        }
    }

    /// From a text that may quote a token which we never saw.
    pub fn learn_likely(&self, text: &str) {
        text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.~+".contains(c))
            .filter(|word| looks_random(word))
            .for_each(|word| self.learn(word));
    }

    pub fn absorb(&self, other: &Self) {
        lock(&self.spellings).extend(lock(&other.spellings).iter().cloned());
    }

    /// Remembers the parts of a user's URL that look like credentials.
    pub fn add_url(&self, url: &Url) {
        credentials_in(url).iter().for_each(|part| self.add(part));
    }

    /// The text without secrets, and safe to print.
    pub fn redact(&self, text: &str) -> String {
        printable(&self.masked(text))
    }

    /// The same for a body, whose line breaks stay.
    pub fn redact_lines(&self, text: &str) -> String {
        self.masked(text).split('\n').map(|line| printable(line.trim_end_matches('\r'))).collect::<Vec<_>>().join("\n")
    }

    fn masked(&self, text: &str) -> String {
        let mut hidden = echo::places(text, lock(&self.spellings).iter());
        hidden.sort_unstable();
        let (mut clean, mut copied) = (String::new(), 0);
        for (start, end) in hidden {
            if start >= copied {
                clean.push_str(&text[copied..start]);
                clean.push_str(MASK);
            }
            copied = copied.max(end);
        }
        clean.push_str(&text[copied..]);
        clean
    }
}

/// The URL as reports name it: its origin whole, and no credential.
pub fn public_url(url: &Url) -> String {
    if !url.has_host() {
        return printable(&percent_decoded(url.as_str()));
    }
    let secrets = Secrets::default();
    secrets.add_url(url);
    format!(
        "{}{}",
        url.origin().ascii_serialization(),
        secrets.redact(&url[url::Position::BeforePath..url::Position::AfterQuery])
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::clip;

    fn knowing(secret: &str) -> Secrets {
        let secrets = Secrets::default();
        secrets.add(secret);
        secrets
    }

    #[test]
    fn every_spelling_is_hidden() {
        let secrets = knowing("p&ss w/rd=é");
        for echo in [
            "p&ss w/rd=é",
            "p%26ss+w%2Frd%3D%C3%A9",
            "p%26ss%20w%2Frd%3D%C3%A9",
            "p&amp;ss w/rd=é",
            "p&ss w/rd=\\u00e9",
            "p\\u0026ss\\u0020w\\/rd=\\u00E9",
            "p%26ss%20w/rd%3d%c3%a9",
            "p&#38;ss w&#x2F;rd=&#233;",
            "p%2526ss%2Bw%252Frd%253D%25C3%25A9",
            "p\\\\u0026ss w/rd=é",
        ] {
            assert_eq!(secrets.redact(&format!("got {echo}.")), "got REDACTED.");
        }
    }

    #[test]
    fn a_token_is_hidden_by_its_end_and_inside_base64() {
        let token = "Zq7/Kp2+Wm9xR4tYv8Ln3Bc6Hd==";
        let secrets = knowing(token);
        assert_eq!(secrets.redact(&format!("...{} is bad", &token[9..])), "...REDACTED is bad");
        for before in ["Bearer ", "user:", "id:"] {
            let shown = secrets.redact(&STANDARD_NO_PAD.encode(format!("{before}{token}!")));
            assert!(shown.replace(MASK, "").len() < 2 * before.len() + 6, "{shown}");
        }
    }

    #[test]
    fn a_short_secret_does_not_eat_words() {
        assert_eq!(knowing("on").redact("connection: on"), "connection: REDACTED");
    }

    #[test]
    fn tokens_are_found_in_broken_documents() {
        let secrets = Secrets::default();
        secrets.learn_fields(r#"{"access_token": "abc.def-123", "refresh_token":null, 'client_secret':'xyz/789+="#);
        assert_eq!(secrets.redact("abc.def-123 null xyz/789+="), "REDACTED null REDACTED");
    }

    #[test]
    fn a_public_url_keeps_what_names_the_server() {
        let public = |url: &str| public_url(&url.parse().unwrap());
        assert_eq!(
            public("https://u:pw@h.test/mcp?tenant=acme&api_key=s3cr3t#x"),
            "https://h.test/mcp?tenant=acme&api_key=REDACTED"
        );
        assert_eq!(public("https://h.test/s/Zm9vYmFyMTIzNDU2Nzg5MGFiY2RlZg/mcp"), "https://h.test/s/REDACTED/mcp");
        let tenant = "https://h.test/0b5a3f0e-7c1d-4b8e-9a55-3f2f6f6f1c11/mcp";
        assert_eq!(public(tenant), tenant);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn no_cut_leaves_a_piece_of_a_secret(secret in "[a-z0-9]{8,40}", before in "[ -@é]{0,30}", cut in 0usize..80) {
            let clean = knowing(&secret).redact(&clip(&format!("{before} {secret} !"), cut));
            prop_assert!(!clean.contains(&secret[..5]), "{clean}");
        }

        #[test]
        fn any_secret_is_hidden_in_any_text(secret in "[^\\s\\pC]{9,20}", text in "\\PC{0,40}") {
            let clean = knowing(&secret).redact(&format!("{text}{secret}{text}"));
            prop_assert!(!clean.contains(&secret));
        }
    }

    #[test]
    fn credentials_in_a_command_are_found_and_nothing_else() {
        let line = r#"--api-key s3cret-1 --token=s3cret-2 postgres://u:s3cret-3@h/db --header 'Authorization: Bearer s3cret-4'
GITHUB_PAT=s3cret-5 --config '{"apiKey":"s3cret-6"}' 'host=x password=s3cret-7' --env=GITHUB_TOKEN_RW=s3cret-8
--access-token-value s3cret-9 -c 'srv --token s3cret-10' DATABASE_URL=postgres://u:s3cret-11@db/x
https://s3cret-12@github.com/x 'Server=x;Password=s3cret-13;' DB_PWD=s3cret-14
--auth-mode browser --no-auth /srv/data/files --auth oauth-device --verbose --key '${KEY_NAME}' --key /etc/a.pem
--token-file tokens/current MAX_TOKENS=1000000 'https://h.test/?api_key=${TOK}' server.js"#;
        let found: BTreeSet<String> = credentials_among(&shlex::split(line).unwrap()).into_iter().collect();
        assert_eq!(found, (1..=14).map(|number| format!("s3cret-{number}")).collect());
        assert_eq!(credentials_within("-k sk-abcdefghij0123456789"), ["sk-abcdefghij0123456789"]);
    }

    #[test]
    fn a_url_in_a_query_is_no_credential() {
        let url = Url::parse("https://a.test/authorize?resource=http%3A%2F%2F127.0.0.1%3A9001%2Fmcp").unwrap();
        assert!(credentials_in(&url).is_empty());
    }
}
