//! A `--targets` file: a URL a line, or a client's own list of servers.

use std::path::Path;

use serde_json::Value;

use super::env::Env;
use super::network::parse_target;
use super::server::Server;
use crate::base::UsageError;
use crate::base::json::commented::{self, Dialect};
use crate::base::source::Source;

/// Claude Code keeps its history in the same file as its servers.
const MAX_MIB: u64 = 16;

/// A server as it is written. Its variables are read only if it falls to this shard.
#[derive(Debug)]
pub struct Entry {
    /// For errors.
    pub place: String,
    pub name: Option<String>,
    pub fields: Value,
}

impl Entry {
    pub fn url(place: String, url: &str) -> Self {
        Self { place, name: None, fields: serde_json::json!({"url": url}) }
    }

    /// `None` for a command.
    pub fn address(&self, env: &Env) -> Option<Result<url::Url, UsageError>> {
        let written = ["httpUrl", "url", "serverUrl"].into_iter().find_map(|field| self.fields.get(field))?;
        Some(filled(written, env).and_then(|url| parse_target(&url)))
    }

    /// The server, and the headers that are for it alone.
    pub fn resolve(&self, env: &Env) -> Result<(Server, Vec<String>), UsageError> {
        let text = |value: &Value| filled(value, env);
        let pairs = |field: &str| -> Result<Vec<(&String, String)>, UsageError> {
            match &self.fields[field] {
                Value::Object(pairs) => pairs.iter().map(|(name, value)| Ok((name, text(value)?))).collect(),
                Value::Null => Ok(Vec::new()),
                _ => Err(UsageError(format!("`{field}` must be an object"))),
            }
        };
        if let Some(url) = self.address(env) {
            let headers = pairs("headers")?.into_iter().map(|(name, value)| format!("{name}: {value}"));
            return Ok((url?.into(), headers.collect()));
        }
        let command =
            self.fields.get("command").ok_or_else(|| UsageError("it has neither a url nor a command".to_owned()))?;
        if self.fields.get("args").is_some_and(|args| !args.is_array()) {
            return Err(UsageError("`args` must be an array".to_owned()));
        }
        let words: Vec<String> = [command]
            .into_iter()
            .chain(crate::base::json::items(&self.fields["args"]))
            .map(text)
            .collect::<Result<_, _>>()?;
        // The variables that hold the other servers' credentials stay behind.
        let mut own = env.basic().for_child();
        own.extend(pairs("env")?.into_iter().map(|(name, value)| (name.into(), value.into())));
        let folder = self.fields.get("cwd").map(text).transpose()?.map(Into::into);
        Ok((Server::local_or_missing(&words, own, folder)?, Vec::new()))
    }
}

fn filled(value: &Value, env: &Env) -> Result<String, UsageError> {
    let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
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
    Some(entries).filter(|entries| !entries.is_empty()).ok_or_else(|| {
        UsageError(format!(
            "{} names no server: give a URL a line, or JSON with `mcpServers` or `servers`",
            source.name
        ))
    })
}

fn from_lines(source: &Source) -> Vec<Entry> {
    let entry = |(index, line): (usize, &str)| {
        let line = line.trim_start_matches('\u{feff}').trim();
        let url = line
            .match_indices('#')
            .find(|(at, _)| *at == 0 || line[..*at].ends_with([' ', '\t']))
            .map_or(line, |(at, _)| &line[..at]);
        (!url.is_empty()).then(|| Entry::url(format!("{}, line {}", source.name, index + 1), url.trim_end()))
    };
    source.text.lines().enumerate().filter_map(entry).collect()
}

fn from_json(source: &Source) -> Result<Vec<Entry>, UsageError> {
    let text = commented::mend_surrogates(&source.text);
    let parsed = commented::parse(&text, Dialect::CommentsAndTrailingCommas)
        .map_err(|(line, problem)| UsageError(format!("{}, line {line}: {problem}", source.name)))?;
    let document = parsed.value.map(Value::from).unwrap_or_default();
    let servers = ["mcpServers", "servers"].into_iter().filter_map(|field| document[field].as_object()).flatten();
    let entry = |(name, fields): (&String, &Value)| Entry {
        place: format!("{}, the server `{name}`", source.name),
        name: Some(crate::base::text::printable(name)),
        fields: fields.clone(),
    };
    Ok(servers.filter(|(_, fields)| fields["disabled"] != true && fields["enabled"] != false).map(entry).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn resolved(text: &str) -> Result<Vec<String>, String> {
        let env = Env::from_iter([("KEY", "k")]);
        let told = |entry: &Entry| {
            let (server, headers) = entry.resolve(&env).map_err(|error| format!("{}: {error}", entry.place))?;
            Ok(format!("{} {}", server.url, headers.concat()).trim_end().to_owned())
        };
        parse(&Source::new("t", text)).map_err(|error| error.0)?.iter().map(told).collect()
    }

    #[test]
    fn both_kinds_of_list_are_read() {
        assert_eq!(
            resolved("\u{feff}# prod\r\n\r\n http://a/mcp\t# one\r\nhttp://b/mcp#x").unwrap(),
            ["http://a/mcp", "http://b/mcp"]
        );
        let json = r#"// ours
            {"servers": {"a": {"httpUrl": "http://a/", "headers": {"X-Key": "${env:KEY}"}}, "b": {"url": "x", "disabled": true},}}"#;
        assert_eq!(resolved(json).unwrap(), ["http://a/ X-Key: k"]);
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
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn comments_and_blank_lines_add_no_server(comments in prop::collection::vec("[ \t]{0,2}(#[^\r\n]{0,9})?", 0..5)) {
            prop_assert_eq!(resolved(&format!("{0}\nhttp://a/ {0}", comments.join("\n"))), Ok(vec!["http://a/".to_owned()]));
        }
    }
}
