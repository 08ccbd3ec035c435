//! A server as an entry in a client's file. It names variables, and holds no secret.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::base::UsageError;
use crate::base::secrets::{credentials_among, credentials_in};
use crate::config::network::parse_target;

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
        let refuse = |problem: &str| Err(UsageError(problem.to_owned()));
        let is_name = |name: &String| {
            name.starts_with(|c: char| c.is_ascii_uppercase() || c == '_')
                && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
        };
        if !bearer.iter().chain(&variables).all(is_name) {
            return refuse("--bearer-env and --env take the name of a variable, in capitals, and never its value");
        }
        match (url.map(parse_target).transpose()?, command) {
            (Some(url), []) if let Some(part) = credential_in(&url) => refuse(&format!(
                "{part} seems to hold a credential, and none is written into a client's file; name a variable with --bearer-env"
            )),
            (Some(url), []) if variables.is_empty() => Ok(Self::Url { url, bearer }),
            (None, [_, ..]) if let Some(found) = credentials_among(command).first() => refuse(&format!(
                "word {} of the command seems to hold a credential, and none is written into a client's file; pass a variable on with --env",
                command.iter().position(|word| word.contains(found)).unwrap_or(0) + 1
            )),
            (None, [program, arguments @ ..]) if bearer.is_none() => Ok(Self::Command {
                program: if program.contains(['/', '\\']) { anchored(program) } else { program.clone() },
                arguments: arguments.iter().map(|argument| anchored(argument)).collect(),
                variables,
            }),
            _ => refuse("give a URL, perhaps with --bearer-env; or `-- COMMAND`, perhaps with --env"),
        }
    }
}

/// The part of a URL that has one. An id after a word such as `accounts` is taken to be public.
fn credential_in(url: &Url) -> Option<&'static str> {
    const OWNERS: [&str; 8] = ["account", "tenant", "org", "organization", "project", "workspace", "team", "zone"];
    let segments: Vec<&str> = url.path().split('/').collect();
    let is_an_id =
        |part: &str| segments.windows(2).any(|pair| pair[1] == part && OWNERS.contains(&pair[0].trim_end_matches('s')));
    match credentials_in(url).into_iter().find(|part| !is_an_id(part)) {
        _ if !url.username().is_empty() || url.password().is_some() => Some("what the URL has before its @"),
        Some(part) if url.path().contains(&part) => Some("the URL's path"),
        found => found.map(|_| "the URL's query"),
    }
}

/// A client starts the command in some other folder, so a word that names a file here gets its whole path.
fn anchored(word: &str) -> String {
    let is_a_path = word.contains(['/', '\\', '.']) && Path::new(word).is_relative() && Path::new(word).exists();
    std::path::absolute(word)
        .ok()
        .filter(|_| is_a_path)
        .and_then(|path| path.to_str().map(str::to_owned))
        .unwrap_or_else(|| word.to_owned())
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
    pub fn entry(&self, connection: &Connection) -> Result<Value, String> {
        let mut entry = Value::Null;
        let mut add = |template: &Value, values: &[(&str, Value)]| merge(&mut entry, fill(template, values));
        match connection {
            Connection::Url { url, bearer } => {
                add(&self.url, &[("<url>", url.as_str().into())]);
                let exposed = url.scheme() == "http" && !matches!(url.host_str(), Some("localhost" | "127.0.0.1"));
                self.plain_http.iter().filter(|_| exposed).for_each(|template| add(template, &[]));
                bearer.iter().for_each(|name| add(&self.bearer, &[("<variable>", name.as_str().into())]));
            }
            Connection::Command { program, arguments, variables } => {
                add(
                    &self.command,
                    &[("<program>", program.as_str().into()), ("<arguments>", arguments.clone().into())],
                );
                for name in variables {
                    let template = self.variable.as_ref().ok_or("its file has no way to name a variable; have the command read its secret from a file of its own")?;
                    add(template, &[("<variable>", name.as_str().into())]);
                }
            }
        }
        // As people write an entry.
        let leading = ["type", "command", "url", "httpUrl"]
            .into_iter()
            .filter_map(|key| Some((key.to_owned(), entry.get(key)?.clone())));
        Ok(leading.chain(entry.as_object().cloned().unwrap_or_default()).collect())
    }
}

fn fill(template: &Value, values: &[(&str, Value)]) -> Value {
    let within = |text: &str| {
        values
            .iter()
            .fold(text.to_owned(), |text, (mark, value)| text.replace(mark, value.as_str().unwrap_or_default()))
    };
    match template {
        Value::String(text) => {
            values.iter().find(|(mark, _)| mark == text).map_or_else(|| within(text).into(), |(_, value)| value.clone())
        }
        Value::Array(items) => items.iter().map(|item| fill(item, values)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, value)| (within(name), fill(value, values))).collect(),
        other => other.clone(),
    }
}

pub fn merge(whole: &mut Value, part: Value) {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            part.into_iter().for_each(|(name, value)| merge(whole.entry(name).or_insert(Value::Null), value))
        }
        (Value::Array(whole), Value::Array(part)) => whole.extend(part),
        (whole, part) => *whole = part,
    }
}

/// Whether two entries say the same. A client that rewrites its file adds and drops empty lists and tables.
pub fn same(a: &Value, b: &Value) -> bool {
    let essence = |entry: &Value| -> Value {
        let says_something = |value: &Value| {
            !(value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(|table| table.is_empty()))
        };
        let fields = entry.as_object().into_iter().flatten().filter(|(_, value)| says_something(value));
        fields.map(|(name, value)| (name.clone(), value.clone())).collect()
    };
    crate::base::json::same(&essence(a), &essence(b))
}
