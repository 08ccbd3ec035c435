//! What the operator says the server must do, from the file and the environment.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use url::Url;

use super::credential;
use super::env::Env;
use super::file::{File, ProbeEntry};
use super::network::parse_target;
pub use super::scopes::is_bearer_variable;
use super::scopes::{self, require};
use crate::base::source::Source;
use crate::base::{UsageError, json};
use crate::model::contract::{CallContract, Contract, ItemContract, WRITE, WriteProbe};
use crate::model::tool::schema::{self, Schema};

/// What the run will do with the contract, which decides the credentials that it needs.
#[derive(Clone, Copy)]
pub struct Options {
    /// Whether write probes are sent.
    pub enable_writes: bool,
    /// Whether the tools of each scope are checked.
    pub assert_scopes: bool,
    /// Whether the server is a local process, which takes no token.
    pub is_stdio: bool,
}

/// Reads the contract, and refuses one that could not be tested.
pub fn read(file: &File, env: &Env, options: Options) -> Result<Contract, UsageError> {
    let mut contract = Contract {
        scopes: scopes::read(file, env, options)?,
        foreign_token: credential::foreign_token(file)?,
        ..Contract::default()
    };
    add_calls(&mut contract, file, options)?;
    add_items(&mut contract, file);
    add_write_probes(&mut contract, file, env, options)?;
    add_documents(&mut contract, file)?;
    Ok(contract)
}

fn add_calls(contract: &mut Contract, file: &File, options: Options) -> Result<(), UsageError> {
    let mut subjects = Subjects::default();
    for entry in &file.entries.call {
        let call = entry.get_ref();
        let located = |problem: String| file.error(entry, problem);
        if let Some(scope) = &call.scope {
            require(contract, scope, options).map_err(located)?;
        }
        let schema = match &call.schema {
            Some(path) => Some(Arc::new(load_schema(&file.folder.join(path)).map_err(located)?)),
            None => None,
        };
        contract.calls.push(CallContract { subject: subjects.next(&call.tool), entry: call.clone(), schema });
    }
    Ok(())
}

fn add_items(contract: &mut Contract, file: &File) {
    let mut subjects = Subjects::default();
    for entry in &file.entries.resource {
        let params = json!({"uri": entry.uri});
        contract.resources.push(ItemContract {
            subject: subjects.next(&entry.uri),
            params,
            expect: entry.expect.clone(),
        });
    }
    for entry in &file.entries.prompt {
        let params = json!({"name": entry.name, "arguments": entry.arguments});
        contract.prompts.push(ItemContract {
            subject: subjects.next(&entry.name),
            params,
            expect: entry.expect.clone(),
        });
    }
}

/// A probe is validated even when writes are not enabled.
fn add_write_probes(contract: &mut Contract, file: &File, env: &Env, options: Options) -> Result<(), UsageError> {
    let mut subjects = Subjects::default();
    for entry in &file.entries.write_probe {
        let located = |problem: String| file.error(entry, problem);
        let probe = write_probe(entry.get_ref(), &mut subjects).map_err(located)?;
        if options.enable_writes {
            require(contract, &probe.scope, options).map_err(located)?;
            contract.writes.push(probe);
        }
    }
    if options.enable_writes && file.entries.write_probe.is_empty() {
        require(contract, WRITE, options).map_err(|problem| UsageError(format!("--enable-writes: {problem}")))?;
        let entry = default_probe().map_err(UsageError)?;
        let mut probe = write_probe(&entry, &mut subjects).map_err(UsageError)?;
        probe.is_default = true;
        if let Some(slug) = env.get("WRITE_TEST_SLUG") {
            probe.arguments["slug"] = slug.into();
        }
        contract.writes.push(probe);
    }
    Ok(())
}

fn add_documents(contract: &mut Contract, file: &File) -> Result<(), UsageError> {
    let is_valid = |url: &str| url.starts_with('/') || parse_target(url).is_ok();
    let mut subjects = Subjects::default();
    for entry in &file.entries.document {
        let document = entry.get_ref();
        if !is_valid(&document.url) || document.same_as.as_ref().is_some_and(|other| !is_valid(&other.url)) {
            return Err(file.error(entry, "a document's url must begin with /, http:// or https://"));
        }
        // An identity holds no port and no credential.
        let name = match Url::parse(&document.url) {
            Ok(url) => format!("{}{}", url.host_str().unwrap_or_default(), url.path()),
            Err(_) => document.url.clone(),
        };
        contract.documents.push((subjects.next(&name), document.clone()));
    }
    Ok(())
}

/// Gives each entry of one kind a subject of its own: `name`, then `name #2`, and so on.
#[derive(Default)]
struct Subjects(BTreeMap<String, usize>);

impl Subjects {
    fn next(&mut self, name: &str) -> String {
        let uses = self.0.entry(name.to_owned()).or_default();
        *uses += 1;
        if *uses == 1 { name.to_owned() } else { format!("{name} #{uses}") }
    }
}

fn load_schema(path: &Path) -> Result<Schema, String> {
    let source = Source::read(path).map_err(|error| error.0)?;
    let document = json::parse(source.text.as_bytes()).map_err(|error| format!("{} holds {error}", source.name))?;
    let compiled = Schema::new(&document);
    match schema::defect(&document).as_deref().or(compiled.problem()) {
        Some(problem) => Err(format!("{} is not a usable JSON Schema: {problem}", source.name)),
        None => Ok(compiled),
    }
}

fn default_probe() -> Result<ProbeEntry, String> {
    let arguments = json!({"slug": "posts/interop-smoke-dry-run", "title": "smoke", "body": "probe"});
    serde_json::from_value(
        json!({"tool": "create_page", "arguments": arguments, "expect": [{"path": "$.data.dry_run", "equals": true}]}),
    )
    .map_err(|error| error.to_string())
}

fn write_probe(entry: &ProbeEntry, subjects: &mut Subjects) -> Result<WriteProbe, String> {
    let dry_run_argument = entry.dry_run_argument.clone().unwrap_or_else(|| "dry_run".to_owned());
    let mut arguments: Map<String, Value> = entry.arguments.clone();
    if arguments.insert(dry_run_argument.clone(), json!(true)).is_some_and(|given| given != true) {
        return Err(format!("a write probe always sends {dry_run_argument} = true; take it out of `arguments`"));
    }
    if entry.witness.as_ref().is_some_and(|witness| witness.tool == entry.tool) {
        return Err("the witness must be another tool than the one that writes".to_owned());
    }
    Ok(WriteProbe {
        subject: subjects.next(&entry.tool),
        tool: entry.tool.clone(),
        scope: entry.scope.clone().unwrap_or_else(|| WRITE.to_owned()),
        arguments: arguments.into(),
        dry_run_argument,
        is_default: false,
        expect: entry.expect.clone(),
        witness: entry.witness.clone(),
    })
}
