//! `smoke.toml` as it is written.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};
use toml::Spanned;
use toml::de::DeValue;
use url::Url;

use super::env::Env;
use super::network::parse_target;
use crate::base::UsageError;
use crate::base::secrets::names_a_secret;
use crate::base::source::Source;
use crate::model::contract::expect::Expectation;
use crate::model::contract::{CallEntry, DocumentEntry, PromptEntry, ResourceEntry, Witness};
use crate::model::oauth::StaticClient;

pub const FORMAT: u32 = 1;
pub const DEFAULT_NAME: &str = "smoke.toml";

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Entries {
    #[cfg_attr(test, schemars(with = "Option<u32>"))]
    format: Option<Spanned<u32>>,
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub url: Option<Spanned<String>>,
    #[cfg_attr(test, schemars(with = "Option<Vec<String>>"))]
    pub profiles: Option<Spanned<Vec<String>>>,
    pub login: Option<LoginEntry>,
    #[cfg_attr(test, schemars(with = "BTreeMap<String, StaticClient>"))]
    pub client: BTreeMap<Spanned<String>, StaticClient>,
    #[cfg_attr(test, schemars(with = "BTreeMap<String, ScopeEntry>"))]
    pub scope: BTreeMap<Spanned<String>, ScopeEntry>,
    pub guards: GuardsEntry,
    #[cfg_attr(test, schemars(with = "Vec<CallEntry>"))]
    pub call: Vec<Spanned<CallEntry>>,
    pub resource: Vec<ResourceEntry>,
    pub prompt: Vec<PromptEntry>,
    #[cfg_attr(test, schemars(with = "Vec<ProbeEntry>"))]
    pub write_probe: Vec<Spanned<ProbeEntry>>,
    #[cfg_attr(test, schemars(with = "Vec<DocumentEntry>"))]
    pub document: Vec<Spanned<DocumentEntry>>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct LoginEntry {
    pub fields: BTreeMap<String, String>,
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub origins: Vec<Spanned<String>>,
    #[cfg_attr(test, schemars(with = "Option<BrowserEntry>"))]
    pub browser: Option<Spanned<BrowserEntry>>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "`browser` must be the path of a browser, or false")]
pub enum BrowserEntry {
    Path(String),
    Wanted(bool),
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ScopeEntry {
    pub token: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub oauth_scope: Option<String>,
    pub tools: Vec<String>,
    pub forbidden: Vec<String>,
    pub exact: bool,
    pub min_tools: Option<usize>,
}

impl ScopeEntry {
    pub fn holds_a_secret(&self) -> bool {
        self.token.is_some() || self.client_secret.is_some() || !self.headers.is_empty()
    }
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct GuardsEntry {
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub foreign_token: Option<Spanned<String>>,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ProbeEntry {
    pub tool: String,
    pub scope: Option<String>,
    #[serde(default)]
    pub arguments: Map<String, Value>,
    pub dry_run_argument: Option<String>,
    #[serde(default)]
    pub expect: Vec<Expectation>,
    pub witness: Option<Witness>,
}

/// A `smoke.toml` that has been read, with its variables filled in.
pub struct File {
    pub source: Source,
    /// What paths in the file are relative to.
    pub folder: PathBuf,
    pub entries: Entries,
    /// The credentials among the arguments of its calls.
    pub secrets: Vec<String>,
    /// Whether it was merely found, and so may be anybody's who could write to this folder.
    pub was_found: bool,
}

impl File {
    /// For a run without a file.
    pub fn none() -> Self {
        Self {
            source: Source::new(DEFAULT_NAME, ""),
            folder: PathBuf::new(),
            entries: Entries::default(),
            secrets: Vec::new(),
            was_found: false,
        }
    }

    /// The named file; else `./smoke.toml`, unless that is meant for another server.
    pub fn find(
        named: Option<&Path>,
        target: Option<&Url>,
        env: &Env,
        unused: &[&str],
        notices: &mut Vec<String>,
    ) -> Result<Self, UsageError> {
        let path = named.unwrap_or(Path::new(DEFAULT_NAME));
        if named.is_none() && !path.exists() {
            return Ok(Self::none());
        }
        let source = Source::read(path)?;
        if named.is_none()
            && let Some(target) = target
            && let Some(own) = own_url(&source, env)?
            && own.origin() != target.origin()
        {
            notices.push(format!(
                "{DEFAULT_NAME} is ignored: it is for {}; name it with --config to use it here",
                own.origin().ascii_serialization()
            ));
            return Ok(Self::none());
        }
        let file = Self::parse(source, path.parent().unwrap_or(Path::new("")), env, unused)?;
        Ok(Self { was_found: named.is_none(), ..file })
    }

    /// The `unused` tables are left out, so their variables need not be set.
    pub fn parse(source: Source, folder: &Path, env: &Env, unused: &[&str]) -> Result<Self, UsageError> {
        let mut table = source.table()?;
        for name in unused {
            table.get_mut().remove(*name);
        }
        let mut secrets = Vec::new();
        for calls in ["call", "prompt", "write_probe"].into_iter().filter_map(|name| table.get_ref().get(name)) {
            secrets_in("", calls.get_ref(), env, &mut secrets);
        }
        for (_, value) in table.get_mut().iter_mut() {
            interpolate(value, env, &source)?;
        }
        let entries: Entries = source.deserialize(table)?;
        source.check_format(entries.format.as_ref(), FORMAT)?;
        Ok(Self { source, folder: folder.to_owned(), entries, secrets, was_found: false })
    }

    /// An error that shows the line of `entry`.
    pub fn error<T>(&self, entry: &Spanned<T>, problem: impl ToString) -> UsageError {
        self.source.error(entry.span().start, &problem.to_string())
    }
}

/// The file's `url` alone: an ignored file need not have its other variables set.
pub fn own_url(source: &Source, env: &Env) -> Result<Option<Url>, UsageError> {
    let table = source.table()?;
    let Some(entry) = table.get_ref().get("url") else { return Ok(None) };
    let Some(text) = entry.get_ref().as_str() else { return Ok(None) };
    let at = entry.span().start;
    let text = env.interpolate(text).map_err(|problem| source.error(at, &problem))?;
    let url = parse_target(&text).map_err(|error| source.error(at, &error.0))?;
    Ok(Some(url))
}

/// The values of variables and of keys that are named as credentials are.
fn secrets_in(key: &str, value: &DeValue<'_>, env: &Env, found: &mut Vec<String>) {
    match value {
        DeValue::String(text) => secrets_in_string(key, text, env, found),
        DeValue::Array(items) => {
            for item in items.iter() {
                secrets_in(key, item.get_ref(), env, found);
            }
        }
        DeValue::Table(table) => {
            for (key, item) in table.iter() {
                secrets_in(key.get_ref(), item.get_ref(), env, found);
            }
        }
        _ => {}
    }
}

fn secrets_in_string(key: &str, text: &str, env: &Env, found: &mut Vec<String>) {
    let variables = text.split("${").skip(1).filter_map(|rest| rest.split([':', '}']).next());
    for name in variables {
        if names_a_secret(name)
            && let Some(value) = env.get(name)
        {
            found.push(value.to_owned());
        }
    }
    // A literal under `key` or `project_key` is an ordinary word.
    let lowercase = key.to_lowercase();
    let is_plain = lowercase.ends_with("key") && !lowercase.contains("api") && !text.contains("${");
    if names_a_secret(key)
        && !is_plain
        && let Ok(value) = env.interpolate(text)
    {
        found.push(value);
    }
}

/// Works on parsed strings, so that a variable's value is never read as TOML.
fn interpolate(value: &mut Spanned<DeValue<'_>>, env: &Env, source: &Source) -> Result<(), UsageError> {
    let at = value.span().start;
    match value.get_mut() {
        DeValue::String(text) => *text = env.interpolate(text).map_err(|problem| source.error(at, &problem))?.into(),
        DeValue::Array(items) => {
            for item in items.iter_mut() {
                interpolate(item, env, source)?;
            }
        }
        DeValue::Table(table) => {
            for (_, item) in table.iter_mut() {
                interpolate(item, env, source)?;
            }
        }
        // JSON has no dates.
        DeValue::Datetime(date) => *value.get_mut() = DeValue::String(date.to_string().into()),
        _ => {}
    }
    Ok(())
}
