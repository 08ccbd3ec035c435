//! What is secret by where it stands: in a URL, a command or a variable, unless it is known to be plain.

mod hidden;

use url::{Position, Url};

use self::hidden::Hidden;
use super::MASK;
use super::heuristics::{credentials_among, credentials_within, names_a_secret};
use super::plain::{SHORT_WORD, is_key_like, is_trivial, name_words};
use crate::base::text::{percent_decoded, printable};

/// What follows one of these words is a script or a package.
const RUNNERS: &str = "npx bunx uvx pipx node deno bun python python3 run exec dlx";
/// The variables that describe the machine, whatever they look like.
const MACHINE_VARIABLES: &str = "PATH HOME PWD OLDPWD USER LOGNAME USERNAME HOSTNAME SHELL TERM LANG LS_COLORS TMPDIR \
    TEMP TMP PATHEXT DEPLOY_ID COMMAND_MODE XPC_FLAGS XPC_SERVICE_NAME __CF_USER_TEXT_ENCODING COMPUTERNAME HOMEDRIVE \
    HOMEPATH LOGONSERVER OS PROCESSOR_ARCHITECTURE PROCESSOR_IDENTIFIER PROCESSOR_REVISION PROMPT SESSIONNAME \
    SYSTEMDRIVE USERDOMAIN";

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

/// The URL as reports name it: its origin whole, and no secret.
pub fn public_url(url: &Url) -> String {
    public_parts(url).text
}

/// Like `public_url`, with what was taken out.
pub fn public_parts(url: &Url) -> Public {
    let mut private = Vec::new();
    if !url.has_host() {
        return Public { text: printable(&percent_decoded(url.as_str())), private };
    }
    let rest = &url[Position::BeforePath..Position::AfterQuery];
    let mut hidden = Hidden::default();
    hidden.path_and_query(rest, 0);
    let shown = printable(&hidden.apply(rest, &mut private));
    Public { text: format!("{}{shown}", url.origin().ascii_serialization()), private }
}

/// A command as reports name it: `stdio:` and its words, with no secret.
pub fn public_command(words: &[String]) -> Public {
    let mut credentials = credentials_among(words.get(1..).unwrap_or_default());
    credentials.retain(|credential| credential != MASK);
    let mut shown = Vec::new();
    let mut private = Vec::new();
    // The word before this one, if that is a flag.
    let mut flag = "";
    let mut follows_a_runner = false;
    for (index, word) in words.iter().enumerate() {
        let is_a_flag = word.starts_with('-') && !word.contains(['=', ' ']) && !is_key_like(word);
        let mut hidden = Hidden::default();
        if is_a_flag && let Some(value) = attached_value(word) {
            hidden.value(&word[..2], value, 2);
        }
        if index > 0 && !is_a_flag {
            let is_a_package = follows_a_runner && ["", "-y", "--yes", "-m", "-u", "--rm", "-i"].contains(&flag);
            let name = if word.starts_with("--") { "" } else { flag };
            hidden.value(if is_a_package { "package" } else { name }, word, 0);
            hidden.known_credentials(&credentials, word, 0);
        }
        shown.push(quoted(printable(&hidden.apply(word, &mut private))));
        flag = if is_a_flag { word } else { "" };
        if !is_a_flag {
            let program = word.rsplit(['/', '\\']).next().unwrap_or_default();
            follows_a_runner = RUNNERS.split(' ').any(|runner| runner == program);
        }
    }
    Public { text: format!("stdio:{}", shown.join(" ")), private }
}

/// A short flag may have its value attached, as in `-phunter22`.
fn attached_value(flag: &str) -> Option<&str> {
    let value = flag.strip_prefix('-')?.strip_prefix(|c: char| c.is_ascii_lowercase())?;
    value.contains(|c: char| !c.is_alphabetic() && c != '-').then_some(value)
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
