//! What is secret by where it stands: in a URL, a command or a variable, unless it is known to be plain.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::escapes::Span;
use super::heuristics::{
    credentials_among, credentials_within, is_named_secret, is_secret_word, looks_random, names_a_secret,
};
use super::plain::{SHORT_WORD, is_key_like, is_ordinary, is_plain, is_trivial, keys_in, name_words};
use super::{MASK, with_masks};
use crate::base::text::{percent_decoded, printable};

/// What follows one of these words is a script or a package.
const RUNNERS: &str = "npx bunx uvx pipx node deno bun python python3 run exec dlx";
/// The variables that describe the machine, whatever they look like.
const MACHINE_VARIABLES: &str = "PATH HOME PWD OLDPWD USER LOGNAME USERNAME HOSTNAME SHELL TERM LANG LS_COLORS TMPDIR \
    TEMP TMP PATHEXT DEPLOY_ID";

/// The password of `user:password@host`: where that is a whole value, in a URL, after a name, and as Oracle writes it.
static LOGIN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let forms = [
        r"^(?:[a-z+:]+://)?USER+:([^/ ].*)@",
        r"://USER*:([^ ]+)@",
        r"[ =]USER+:([^/ ][^ ]*)@",
        r"(?:^|:)USER+/([^/ ]+)@",
    ];
    Regex::new(&forms.join("|").replace("USER", "[A-Za-z0-9_.%+-]")).ok()
});
static EMBEDDED_URL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?-u)[a-z][a-z0-9+]*://[!#-&(-:<-~]+").ok());
/// `NAME=value`, `--name=value` and `Name: value`.
static ASSIGNMENT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?-u)^(-{0,2}[A-Za-z_][\w.-]*)(?:=|: +(?:(?i:bearer|basic|token) )?)").ok());

/// A value that is not shown.
#[derive(Clone, Debug, PartialEq)]
pub struct Private {
    pub value: String,
    /// Whether its place or its name says so. Any other value may be what tells one server from another.
    pub is_credential: bool,
}

/// A URL or a command as reports name it, and what was taken out.
#[derive(Debug, Default)]
pub struct Public {
    pub text: String,
    pub private: Vec<Private>,
}

/// The parts of one text that are not shown.
#[derive(Default)]
struct Hidden(Vec<(Span, bool)>);

impl Hidden {
    fn add(&mut self, start: usize, length: usize, is_credential: bool) {
        if length > 0 {
            self.0.push(((start, start + length), is_credential));
        }
    }

    /// The text with masks. Its private values are added to `private`, in their order.
    fn apply(mut self, text: &str, private: &mut Vec<Private>) -> String {
        self.0.sort_by_key(|((start, end), is_credential)| (*start, std::cmp::Reverse((*end, *is_credential))));
        let mut covered = 0;
        for &((start, end), is_credential) in &self.0 {
            if end <= covered {
                continue;
            }
            covered = end;
            let value = &text[start..end];
            private.push(Private { value: value.to_owned(), is_credential });
            // A server may echo it decoded, or echo only one of the keys in it.
            let decoded = percent_decoded(value);
            let mut parts: Vec<&str> = keys_in(&decoded).into_iter().map(|(from, to)| &decoded[from..to]).collect();
            parts.push(&decoded);
            parts.dedup();
            for part in parts.into_iter().filter(|part| *part != value) {
                private.push(Private { value: part.to_owned(), is_credential });
            }
        }
        with_masks(text, self.0.into_iter().map(|(span, _)| span).collect())
    }

    /// A URL's path and query, which stand at `start`.
    fn path_and_query(&mut self, text: &str, start: usize) {
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        let (mut at, mut previous) = (start, "");
        for segment in path.split('/') {
            let decoded = percent_decoded(segment);
            let is_announced = announces_a_key(previous) && !decoded.split(['-', '_', '.']).all(is_ordinary);
            let is_named = decoded.split_once('=').is_some_and(|(name, _)| names_a_secret(name));
            let is_a_key = looks_random(segment) || (decoded.len() >= 8 && is_key_like(&decoded));
            if is_announced || is_named || is_a_key || segment == MASK {
                self.add(at, segment.len(), is_named || announces_a_key(previous));
            }
            at += segment.len() + 1;
            previous = segment;
        }
        for pair in query.split('&') {
            // Base64 ends in `=`, and is no name.
            let (name, value) = match pair.split_once('=') {
                Some((name, value)) if !is_key_like(name) || !value.trim_matches('=').is_empty() => (name, value),
                _ => ("", pair),
            };
            let is_named = is_named_secret(name) || names_a_secret(name);
            if is_named || looks_random(value) || value == MASK || !is_plain(name, &percent_decoded(value)) {
                self.add(at + pair.len() - value.len(), value.len(), is_named);
            }
            at += pair.len() + 1;
        }
    }

    /// One argument or variable, or a part of one that stands at `start`.
    fn value(&mut self, name: &str, value: &str, start: usize) {
        if names_a_secret(name) {
            // `--auth` names a method as often as a credential.
            let is_a_method = name.ends_with("-auth") && value.split('-').all(is_ordinary);
            if value == MASK || !(is_a_method || is_plain(name, value)) {
                self.add(start, value.len(), true);
            }
            return;
        }
        let assignment = ASSIGNMENT.as_ref().and_then(|pattern| pattern.captures(value));
        if let Some(found) = assignment.filter(|found| !is_key_like(&found[1])) {
            let rest = &value[found[0].len()..];
            let is_one_value = found[1].starts_with('-') || !rest.contains([' ', ';']);
            // `package==1.2` and base64 assign nothing.
            if is_one_value && !rest.is_empty() && !rest.starts_with('=') {
                return self.single(&found[1], rest, start + found[0].len());
            }
        }
        self.single(name, value, start);
    }

    fn single(&mut self, name: &str, value: &str, start: usize) {
        if names_a_secret(name) {
            return self.value(name, value, start);
        }
        let has_login = self.logins(value, start);
        // Mere words may be a passphrase, unless they are a shell's script.
        let is_a_script = name.starts_with('-') && name.len() <= 4 && name.ends_with('c');
        let is_a_phrase = !is_a_script && value.chars().all(|c| c.is_alphanumeric() || c == ' ' || c == '_');
        let is_composed = (value.contains(char::is_whitespace) && !is_a_phrase)
            || value.contains("://")
            || value.starts_with(['{', '['])
            || (value.contains('=') && value.contains([';', ',']));
        if has_login || is_composed {
            self.composed(value, start);
        } else if value == MASK || !is_plain(name, &value.replace("==", "@")) {
            self.add(start, value.len(), false);
        }
    }

    /// Hides the passwords before an `@`, and says whether there was one.
    fn logins(&mut self, text: &str, start: usize) -> bool {
        let mut any = false;
        for found in LOGIN.iter().flat_map(|pattern| pattern.captures_iter(text)) {
            let Some(password) = found.iter().skip(1).flatten().next() else { continue };
            // `owner/package@1.2` and `image:tag@sha256:…` name no host.
            let host = &text[found.get_match().end()..];
            let is_a_number = host.trim_start_matches('v').bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
            let is_a_version = (is_a_number && host.matches('.').count() < 3) || host == "latest";
            // In `https://host:8080/@name` it is a port.
            let after_digits = password.as_str().trim_start_matches(|c: char| c.is_ascii_digit());
            let is_a_port = text.contains("http") && after_digits.starts_with('/');
            if !is_a_version && !is_a_port && !host.starts_with("sha256:") {
                self.add(start + password.start(), password.len(), true);
                any = true;
            }
        }
        any
    }

    /// A script, JSON or a connection string. Its words stay, or a failing script could not be read.
    fn composed(&mut self, text: &str, start: usize) {
        let mut urls = Vec::new();
        for url in EMBEDDED_URL.iter().flat_map(|pattern| pattern.find_iter(text)) {
            let Some((scheme, rest)) = url.as_str().split_once("://") else { continue };
            let after_login = rest.rfind('@').filter(|at| rest[..*at].contains(':')).unwrap_or(0);
            let path = rest[after_login..].find(['/', '?']).map_or(rest.len(), |at| after_login + at);
            let host = rest[..path].rfind('@').map_or(0, |at| at + 1);
            let rest_start = url.end() - rest.len();
            // With no password, a web URL's user is a token.
            if host > 0 && scheme.contains("http") && !rest[..host].contains(':') {
                self.add(start + rest_start, host - 1, true);
            }
            if scheme != "file" && !scheme.starts_with("sqlite") {
                self.path_and_query(&rest[path..], start + rest_start + path);
            }
            urls.push(rest_start + host..url.end());
        }
        for (from, to) in keys_in(text) {
            let is_a_password = self.0.iter().any(|((_, end), _)| *end == start + to);
            if !is_a_password && !urls.iter().any(|url| url.contains(&(to - 1))) {
                self.add(start + from, to - from, false);
            }
        }
        for (from, to) in super::fields::credentials(text) {
            self.add(start + from, to - from, true);
        }
        self.each(&credentials_within(text), text, start);
    }

    /// Hides the credentials wherever they stand in the text.
    fn each(&mut self, credentials: &[String], text: &str, start: usize) {
        for credential in credentials {
            for (at, _) in text.match_indices(credential.as_str()) {
                self.add(start + at, credential.len(), true);
            }
        }
    }
}

/// Whether the next segment of a path is a credential, as after `/token/`.
fn announces_a_key(segment: &str) -> bool {
    let words = name_words(segment);
    words.last().is_some_and(|word| word != "auth" && (is_secret_word(word) || word == "tokens" || word == "keys"))
}

/// The URL as reports name it: its origin whole, and no secret.
pub fn public_url(url: &Url) -> String {
    public_parts(url).text
}

pub fn public_parts(url: &Url) -> Public {
    let mut private = Vec::new();
    if !url.has_host() {
        return Public { text: printable(&percent_decoded(url.as_str())), private };
    }
    let rest = &url[url::Position::BeforePath..url::Position::AfterQuery];
    let mut hidden = Hidden::default();
    hidden.path_and_query(rest, 0);
    let shown = printable(&hidden.apply(rest, &mut private));
    Public { text: format!("{}{shown}", url.origin().ascii_serialization()), private }
}

/// A command as reports name it: `stdio:` and its words, with no secret.
pub fn public_command(words: &[String]) -> Public {
    let mut credentials = credentials_among(words.get(1..).unwrap_or_default());
    credentials.retain(|credential| credential != MASK);
    let (mut shown, mut private) = (Vec::new(), Vec::new());
    let (mut flag, mut runs_next) = ("", false);
    for (index, word) in words.iter().enumerate() {
        let is_a_flag = word.starts_with('-') && !word.contains(['=', ' ']) && !is_key_like(word);
        let mut hidden = Hidden::default();
        // A short flag may have its value attached, as in `-phunter22`.
        let attached = word.strip_prefix('-').and_then(|rest| rest.strip_prefix(|c: char| c.is_ascii_lowercase()));
        if let Some(value) =
            attached.filter(|value| is_a_flag && value.contains(|c: char| !c.is_alphabetic() && c != '-'))
        {
            hidden.value(&word[..2], value, 2);
        }
        if index > 0 && !is_a_flag {
            let is_a_package = runs_next && ["", "-y", "--yes", "-m", "-u", "--rm", "-i"].contains(&flag);
            let name = if word.starts_with("--") { "" } else { flag };
            hidden.value(if is_a_package { "package" } else { name }, word, 0);
            hidden.each(&credentials, word, 0);
        }
        shown.push(quoted(printable(&hidden.apply(word, &mut private))));
        flag = if is_a_flag { word } else { "" };
        if !is_a_flag {
            let program = word.rsplit(['/', '\\']).next().unwrap_or_default();
            runs_next = RUNNERS.split(' ').any(|runner| runner == program);
        }
    }
    Public { text: format!("stdio:{}", shown.join(" ")), private }
}

fn quoted(word: String) -> String {
    if word.contains([' ', '\'', '"']) { shlex::try_quote(&word).unwrap_or_default().into_owned() } else { word }
}

/// The private values in one variable.
pub fn in_variable(name: &str, value: &str) -> Vec<Private> {
    let mut private = Vec::new();
    // A server often gives one of these as its version.
    let names_a_build = name_words(name).last().is_some_and(|word| ["sha", "commit", "version"].contains(&&**word));
    let is_the_machines = MACHINE_VARIABLES.split(' ').any(|own| own.eq_ignore_ascii_case(name));
    if is_the_machines || is_trivial(value) || (names_a_build && !names_a_secret(name)) {
        return private;
    }
    let mut hidden = Hidden::default();
    hidden.value(name, value.trim(), 0);
    hidden.apply(value.trim(), &mut private);
    // `SORT_KEY=name` must not take that word out of the report.
    private.retain(|part| part.value.len() > SHORT_WORD || !part.value.chars().all(char::is_alphabetic));
    // A variable that is hidden whole may be echoed in parts.
    for value in credentials_within(value) {
        private.push(Private { value, is_credential: true });
    }
    private
}
