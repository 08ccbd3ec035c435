//! A server as an entry in a client's file. It names variables, and holds no secret.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use crate::base::secrets::{credentials_among, credentials_in};
use crate::base::{UsageError, json};
use crate::config::network::parse_target;

const HEADER_FILE: &str = "<header-file>";
const NO_VARIABLES: &str =
    "its file has no way to name a variable; have the command read its secret from a file of its own";

/// How a client reaches the server. `bearer` and `variables` are the names of environment variables.
#[derive(Clone, Debug)]
pub enum Connection {
    Url { url: Url, bearer: Option<String> },
    Command { program: String, arguments: Vec<String>, variables: Vec<String> },
}

impl Connection {
    /// From a command line.
    pub fn given(
        url: Option<&str>,
        command: &[String],
        bearer: Option<String>,
        variables: Vec<String>,
    ) -> Result<Self, UsageError> {
        if !bearer.iter().chain(&variables).all(|name| is_variable_name(name)) {
            let problem = "--bearer-env and --env take the name of a variable, in capitals, and never its value";
            return Err(UsageError(problem.to_owned()));
        }
        match (url.map(parse_target).transpose()?, command) {
            (Some(url), []) => {
                refuse_credential_in_url(&url)?;
                if variables.is_empty() {
                    return Ok(Self::Url { url, bearer });
                }
            }
            (None, [program, arguments @ ..]) => {
                refuse_credential_in_command(command)?;
                if bearer.is_none() {
                    return Ok(Self::Command {
                        program: if program.contains(['/', '\\']) { anchored(program) } else { program.clone() },
                        arguments: arguments.iter().map(|argument| anchored(argument)).collect(),
                        variables,
                    });
                }
            }
            _ => {}
        }
        Err(UsageError("give a URL, perhaps with --bearer-env; or `-- COMMAND`, perhaps with --env".to_owned()))
    }
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase() || c == '_')
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}

fn refuse_credential_in_url(url: &Url) -> Result<(), UsageError> {
    let Some(part) = credential_in(url) else { return Ok(()) };
    Err(UsageError(format!(
        "{part} seems to hold a credential, and none is written into a client's file; \
         name a variable with --bearer-env"
    )))
}

fn refuse_credential_in_command(command: &[String]) -> Result<(), UsageError> {
    let credentials = credentials_among(command);
    let Some(found) = credentials.first() else { return Ok(()) };
    let number = command.iter().position(|word| word.contains(found)).unwrap_or(0) + 1;
    Err(UsageError(format!(
        "word {number} of the command seems to hold a credential, and none is written into a client's file; \
         pass a variable on with --env"
    )))
}

/// The part of a URL that has one. An id after a word such as `accounts` is taken to be public.
fn credential_in(url: &Url) -> Option<&'static str> {
    const OWNERS: [&str; 8] = ["account", "tenant", "org", "organization", "project", "workspace", "team", "zone"];
    if !url.username().is_empty() || url.password().is_some() {
        return Some("what the URL has before its @");
    }
    let segments: Vec<&str> = url.path().split('/').collect();
    let is_an_id =
        |part: &str| segments.windows(2).any(|pair| pair[1] == part && OWNERS.contains(&pair[0].trim_end_matches('s')));
    let part = credentials_in(url).into_iter().find(|part| !is_an_id(part))?;
    if url.path().contains(&part) { Some("the URL's path") } else { Some("the URL's query") }
}

/// A client starts the command in some other folder, so a word that names a file here gets its whole path.
fn anchored(word: &str) -> String {
    let is_a_path = word.contains(['/', '\\', '.']) && Path::new(word).is_relative() && Path::new(word).exists();
    if is_a_path
        && let Ok(path) = std::path::absolute(word)
        && let Some(path) = path.to_str()
    {
        return path.to_owned();
    }
    word.to_owned()
}

/// The parts of an entry. Those that apply are merged.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Templates {
    url: Value,
    /// For `http://` to another machine.
    plain_http: Option<Value>,
    bearer: Value,
    command: Value,
    variable: Option<Value>,
}

impl Templates {
    /// The variable of the bearer, if this client cannot pass it on and needs a file in its place.
    pub fn variable_for_file<'a>(&self, connection: &'a Connection) -> Option<&'a str> {
        match connection {
            Connection::Url { bearer, .. } if self.bearer.to_string().contains(HEADER_FILE) => bearer.as_deref(),
            _ => None,
        }
    }

    /// `state_folder` is where a file of headers would be.
    pub fn entry(&self, connection: &Connection, state_folder: &Path) -> Result<Value, String> {
        let mut entry = Value::Null;
        let mut add = |template: &Value, values: &[(&str, Value)]| merge(&mut entry, fill(template, values));
        match connection {
            Connection::Url { url, bearer } => {
                add(&self.url, &[("<url>", url.as_str().into())]);
                let exposed = url.scheme() == "http" && !matches!(url.host_str(), Some("localhost" | "127.0.0.1"));
                if exposed && let Some(template) = &self.plain_http {
                    add(template, &[]);
                }
                if let Some(name) = bearer {
                    let file = header_file(state_folder, name).display().to_string();
                    add(&self.bearer, &[("<variable>", name.as_str().into()), (HEADER_FILE, file.into())]);
                }
            }
            Connection::Command { program, arguments, variables } => {
                add(
                    &self.command,
                    &[("<program>", program.as_str().into()), ("<arguments>", arguments.clone().into())],
                );
                for name in variables {
                    let template = self.variable.as_ref().ok_or(NO_VARIABLES)?;
                    add(template, &[("<variable>", name.as_str().into())]);
                }
            }
        }
        Ok(in_usual_order(&entry))
    }
}

/// The file that stands in for a bearer's variable. The user writes it, and we never do.
pub fn header_file(state_folder: &Path, variable: &str) -> PathBuf {
    let path = state_folder.join(format!("{variable}.headers"));
    std::path::absolute(&path).unwrap_or(path)
}

/// With the keys first that people write first.
fn in_usual_order(entry: &Value) -> Value {
    let mut ordered = Map::new();
    for key in ["type", "command", "url", "httpUrl"] {
        if let Some(value) = entry.get(key) {
            ordered.insert(key.to_owned(), value.clone());
        }
    }
    ordered.extend(entry.as_object().cloned().unwrap_or_default());
    ordered.into()
}

/// Replaces the placeholders in a template. A string that is only a placeholder becomes its value, of whatever type.
fn fill(template: &Value, values: &[(&str, Value)]) -> Value {
    match template {
        Value::String(text) => match values.iter().find(|(placeholder, _)| placeholder == text) {
            Some((_, value)) => value.clone(),
            None => fill_text(text, values).into(),
        },
        Value::Array(items) => items.iter().map(|item| fill(item, values)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (fill_text(name, values), fill(value, values))).collect()
        }
        other => other.clone(),
    }
}

fn fill_text(text: &str, values: &[(&str, Value)]) -> String {
    let mut text = text.to_owned();
    for (placeholder, value) in values {
        text = text.replace(placeholder, value.as_str().unwrap_or_default());
    }
    text
}

/// Objects are merged key by key, and arrays are joined. Anything else is replaced.
pub fn merge(whole: &mut Value, part: Value) {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            for (name, value) in part {
                merge(whole.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(whole), Value::Array(part)) => whole.extend(part),
        (whole, part) => *whole = part,
    }
}

/// Whether two entries say the same. A client that rewrites its file adds and drops empty lists and tables.
pub fn same(a: &Value, b: &Value) -> bool {
    json::same(&without_empty_fields(a), &without_empty_fields(b))
}

fn without_empty_fields(entry: &Value) -> Value {
    let is_empty =
        |value: &Value| value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty);
    let mut fields = entry.as_object().cloned().unwrap_or_default();
    fields.retain(|_, value| !is_empty(value));
    fields.into()
}
