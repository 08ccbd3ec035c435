//! A `--targets` file: a URL a line, a client's own list of servers, or a registry's `server.json`.

use std::path::Path;

use serde_json::{Value, json};
use url::Url;

use super::env::Env;
use super::network::parse_target;
use super::server::Server;
use crate::base::json::commented::{self, Dialect};
use crate::base::source::Source;
use crate::base::{UsageError, json};
use crate::config::text;

/// Claude Code keeps its history in the same file as its servers.
const MAX_MIB: u64 = 16;

/// A server as it is written. Its variables are read only if it falls to this shard.
#[derive(Debug)]
pub struct Entry {
    /// Where it is written, for errors.
    pub place: String,
    pub name: Option<String>,
    pub fields: Value,
}

impl Entry {
    pub fn url(place: String, url: &str) -> Self {
        Self { place, name: None, fields: json!({"url": url}) }
    }

    /// `None` for a command.
    pub fn address(&self, env: &Env) -> Option<Result<Url, UsageError>> {
        let written = ["httpUrl", "url", "serverUrl"].into_iter().find_map(|field| self.fields.get(field))?;
        Some(interpolated(written, env).and_then(|url| parse_target(&url)))
    }

    /// The server, and the headers that are for it alone.
    pub fn resolve(&self, env: &Env) -> Result<(Server, Vec<String>), UsageError> {
        let Some(url) = self.address(env) else { return Ok((self.local_server(env)?, Vec::new())) };
        let headers = self.pairs("headers", env)?.into_iter().map(|(name, value)| format!("{name}: {value}"));
        Ok((url?.into(), headers.collect()))
    }

    fn local_server(&self, env: &Env) -> Result<Server, UsageError> {
        let Some(command) = self.fields.get("command") else {
            return Err(UsageError("it has neither a url nor a command".to_owned()));
        };
        if self.fields.get("args").is_some_and(|args| !args.is_array()) {
            return Err(UsageError("`args` must be an array".to_owned()));
        }
        let mut words = vec![interpolated(command, env)?];
        for argument in json::items(&self.fields["args"]) {
            words.push(interpolated(argument, env)?);
        }
        // The variables that hold the other servers' credentials stay behind.
        let mut variables = env.basic().for_child();
        for (name, value) in self.pairs("env", env)? {
            variables.insert(name.into(), value.into());
        }
        let folder = match self.fields.get("cwd") {
            Some(folder) => Some(interpolated(folder, env)?.into()),
            None => None,
        };
        Server::local_or_missing(&words, variables, folder)
    }

    /// The members of an object such as `headers` or `env`, with their variables filled in.
    fn pairs(&self, field: &str, env: &Env) -> Result<Vec<(&String, String)>, UsageError> {
        match &self.fields[field] {
            Value::Object(pairs) => pairs.iter().map(|(name, value)| Ok((name, interpolated(value, env)?))).collect(),
            Value::Null => Ok(Vec::new()),
            _ => Err(UsageError(format!("`{field}` must be an object"))),
        }
    }
}

/// A value as text, with `${NAME}` and `${env:NAME}` replaced.
fn interpolated(value: &Value, env: &Env) -> Result<String, UsageError> {
    let written = match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    if written.contains("${input:") {
        return Err(UsageError("it asks for an ${input:…}; use ${env:NAME}".to_owned()));
    }
    env.interpolate(&written.replace("${env:", "${")).map_err(UsageError)
}

pub fn read(path: &Path) -> Result<Vec<Entry>, UsageError> {
    parse(&Source::read_up_to(path, MAX_MIB)?)
}

pub fn parse(source: &Source) -> Result<Vec<Entry>, UsageError> {
    let is_json = source.text.trim_start().starts_with(['{', '[', '/']);
    let entries = if is_json { from_json(source)? } else { from_lines(source) };
    if entries.is_empty() {
        return Err(UsageError(format!(
            "{} names no server: give a URL a line, or JSON with `mcpServers`, `servers` or `remotes`",
            source.name
        )));
    }
    Ok(entries)
}

fn from_lines(source: &Source) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (index, line) in source.text.lines().enumerate() {
        // `Source` drops the first byte order mark. A list that was joined from several files has more.
        let url = without_comment(line.trim_start_matches('\u{feff}').trim());
        if !url.is_empty() {
            entries.push(Entry::url(format!("{}, line {}", source.name, index + 1), url.trim_end()));
        }
    }
    entries
}

/// A `#` begins a comment unless it is within a URL.
fn without_comment(line: &str) -> &str {
    for (at, _) in line.match_indices('#') {
        let before = &line[..at];
        if before.is_empty() || before.ends_with([' ', '\t']) {
            return before;
        }
    }
    line
}

/// Those of a registry's `server.json`. A `{variable}` is read from `MCP_VARIABLE`, or else takes its default.
fn remotes(source: &Source, document: &Value) -> Result<Vec<Entry>, UsageError> {
    let mut entries = Vec::new();
    for (index, remote) in json::items(&document["remotes"]).iter().enumerate() {
        let place = format!("{}, remote number {}", source.name, index + 1);
        let mut url = json::text(&remote["url"]).ok_or_else(|| UsageError(format!("{place} has no url")))?.to_owned();
        for (name, variable) in remote["variables"].as_object().into_iter().flatten() {
            let default = json::text(&variable["default"]).map(|value| format!(":-{value}")).unwrap_or_default();
            let in_environment = name.to_ascii_uppercase().replace('-', "_");
            url = url.replace(&format!("{{{name}}}"), &format!("${{MCP_{in_environment}{default}}}"));
        }
        entries.push(Entry::url(place, &url));
    }
    Ok(entries)
}

fn from_json(source: &Source) -> Result<Vec<Entry>, UsageError> {
    let mended = commented::mend_surrogates(&source.text);
    let parsed = commented::parse(&mended, Dialect::CommentsAndTrailingCommas)
        .map_err(|(line, problem)| UsageError(format!("{}, line {line}: {problem}", source.name)))?;
    let document = parsed.value.map(Value::from).unwrap_or_default();
    let servers = ["mcpServers", "servers"].into_iter().filter_map(|field| document[field].as_object()).flatten();
    let mut entries = remotes(source, &document)?;
    for (name, fields) in servers {
        if fields["disabled"] == true || fields["enabled"] == false {
            continue;
        }
        entries.push(Entry {
            place: format!("{}, the server `{name}`", source.name),
            name: Some(text::printable(name)),
            fields: fields.clone(),
        });
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn resolved(text: &str) -> Result<Vec<String>, String> {
        let env = Env::from_iter([("KEY", "k")]);
        let told = |entry: &Entry| {
            let (server, headers) = entry.resolve(&env).map_err(|error| format!("{}: {error}", entry.place))?;
            Ok(format!("{} {}", server.url, headers.concat()).trim_end().to_owned())
        };
        parse(&Source::new("t", text)).map_err(|error| error.0)?.iter().map(told).collect()
    }

    #[test]
    fn each_remote_of_a_server_json_is_a_server() {
        let json = r#"{"remotes": [{"type": "sse", "url": "http://a/sse"},
            {"url": "http://{tenant}.b/mcp", "variables": {"tenant": {"default": "main"}}}]}"#;
        assert_eq!(resolved(json).unwrap(), ["http://a/sse", "http://main.b/mcp"]);
        assert!(resolved(&json.replace("default", "format")).unwrap_err().contains("MCP_TENANT is not set"));
    }

    #[test]
    fn both_kinds_of_list_are_read() {
        assert_eq!(
            resolved("\u{feff}# prod\r\n\r\n http://a/mcp\t# one\r\nhttp://b/mcp#x").unwrap(),
            ["http://a/mcp", "http://b/mcp"]
        );
        let json = r#"// ours
            {"servers": {"a": {"httpUrl": "http://a/", "headers": {"X-Key": "${env:KEY}"}},
            "b": {"url": "x", "disabled": true},}}"#;
        assert_eq!(resolved(json).unwrap(), ["http://a/ X-Key: k"]);
    }

    #[test]
    fn a_list_may_be_joined_from_files_that_each_begin_with_a_bom() {
        assert_eq!(resolved("\u{feff}http://a/\n\u{feff}# more\nhttp://b/\n").unwrap(), ["http://a/", "http://b/"]);
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        for (text, words) in [
            ("http://a/\nb.example", "t, line 2: the URL `b.example` must begin"),
            ("# none", "names no server"),
            ("{\n\"mcpServers\": {\"a\": 1 2}}", "t, line 2"),
            (r#"{"mcpServers": {"a": {}}}"#, "`a`: it has neither"),
            (r#"{"mcpServers": {"a": {"url": "${GONE}"}}}"#, "GONE is not set"),
        ] {
            assert!(resolved(text).unwrap_err().contains(words), "{:?}", resolved(text));
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn comments_and_blank_lines_add_no_server(
            comments in prop::collection::vec("[ \t]{0,2}(#[^\r\n]{0,9})?", 0..5),
        ) {
            let list = format!("{0}\nhttp://a/ {0}", comments.join("\n"));
            prop_assert_eq!(resolved(&list), Ok(vec!["http://a/".to_owned()]));
        }
    }
}
