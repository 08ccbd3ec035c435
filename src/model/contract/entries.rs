//! The parts of a contract that are used just as `smoke.toml` has them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::expect::{Expectation, JsonPath};

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CallEntry {
    pub tool: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
    #[serde(default)]
    pub expect: Vec<Expectation>,
    pub schema: Option<PathBuf>,
    pub scope: Option<String>,
    pub max_ms: Option<u64>,
    #[serde(default)]
    pub is_error: bool,
    #[serde(default)]
    pub if_listed: bool,
    #[serde(default)]
    pub read_only: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Witness {
    pub tool: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
    pub path: Option<JsonPath>,
    #[serde(default)]
    pub read_only: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct DocumentEntry {
    pub url: String,
    #[serde(default)]
    pub contains: Vec<String>,
    #[serde(default)]
    pub expect: Vec<Expectation>,
    pub same_as: Option<SameAs>,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SameAs {
    pub url: String,
    /// Empty: the whole documents.
    #[serde(default)]
    pub paths: Vec<JsonPath>,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ResourceEntry {
    pub uri: String,
    #[serde(default)]
    pub expect: Vec<Expectation>,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PromptEntry {
    pub name: String,
    #[serde(default)]
    pub arguments: BTreeMap<String, String>,
    #[serde(default)]
    pub expect: Vec<Expectation>,
}
