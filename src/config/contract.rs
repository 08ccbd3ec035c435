//! What the operator says the server must do, from the file and the environment.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::env::Env;
use super::file::{File, ProbeEntry, ScopeEntry};
use crate::base::source::Source;
use crate::base::{UsageError, json, text};
use crate::model::contract::{
    ANONYMOUS, Bearer, BearerSource, CallContract, Contract, Credential, LADDER, Scope, WRITE, WriteProbe,
};
use crate::model::tool::schema::{self, Schema};

/// Reads the contract, and refuses one that could not be tested.
pub fn read(
    file: &File,
    env: &Env,
    enable_writes: bool,
    assert_scopes: bool,
    local: bool,
) -> Result<Contract, UsageError> {
    let mut contract = Contract { scopes: scopes(file, env, assert_scopes, local)?, ..Contract::default() };
    let mut subjects = Subjects::default();
    for entry in &file.entries.call {
        let call = entry.get_ref();
        call.scope
            .iter()
            .try_for_each(|scope| require(&mut contract, scope, local))
            .map_err(|problem| file.error(entry, problem))?;
        let schema = call
            .schema
            .as_ref()
            .map(|path| load_schema(&file.folder.join(path)))
            .transpose()
            .map_err(|problem| file.error(entry, problem))?;
        contract.calls.push(CallContract {
            subject: subjects.next("call", &call.tool),
            entry: call.clone(),
            schema: schema.map(Arc::new),
        });
    }
    for entry in &file.entries.write_probe {
        let probe = write_probe(entry.get_ref(), &mut subjects).map_err(|problem| file.error(entry, problem))?;
        if enable_writes {
            require(&mut contract, &probe.scope, local).map_err(|problem| file.error(entry, problem))?;
            contract.writes.push(probe);
        }
    }
    if enable_writes && contract.writes.is_empty() {
        require(&mut contract, WRITE, local).map_err(|problem| UsageError(format!("--enable-writes: {problem}")))?;
        let probe = default_probe().and_then(|entry| write_probe(&entry, &mut subjects)).map_err(UsageError)?;
        contract.writes.push(WriteProbe { is_default: true, ..probe });
    }
    if let Some(slug) = env.get("WRITE_TEST_SLUG")
        && file.entries.write_probe.is_empty()
        && let Some(default) = contract.writes.first_mut()
    {
        default.arguments["slug"] = slug.into();
    }
    for entry in &file.entries.document {
        let document = entry.get_ref();
        let urls = [&document.url].into_iter().chain(document.same_as.as_ref().map(|other| &other.url));
        if urls.into_iter().any(|url| !url.starts_with('/') && super::network::parse_target(url).is_err()) {
            return Err(file.error(entry, "a document's url must begin with /, http:// or https://"));
        }
        // An identity holds no port and no credential.
        let name = url::Url::parse(&document.url).map_or_else(
            |_| document.url.clone(),
            |url| format!("{}{}", url.host_str().unwrap_or_default(), url.path()),
        );
        contract.documents.push((subjects.next("document", &name), document.clone()));
    }
    Ok(contract)
}

/// Makes sure that a scope has a credential. A `local` process takes no token, so any scope will do without one.
fn require(contract: &mut Contract, name: &str, local: bool) -> Result<(), String> {
    if (name == ANONYMOUS || local) && contract.scope(name).is_none() {
        contract.scopes.insert(0, scope(name, Credential::Anonymous, ScopeEntry::default()));
    }
    let known = contract.scopes.iter().map(|scope| scope.name.as_str());
    contract.scope(name).map(drop).ok_or_else(|| no_credential(name) + &text::suggestion(name, known))
}

#[derive(Default)]
struct Subjects(BTreeMap<(&'static str, String), usize>);

impl Subjects {
    fn next(&mut self, kind: &'static str, name: &str) -> String {
        let uses = self.0.entry((kind, name.to_owned())).or_default();
        *uses += 1;
        if *uses == 1 { name.to_owned() } else { format!("{name} #{uses}") }
    }
}

pub fn is_bearer_variable(name: &str) -> bool {
    name.strip_suffix("_BEARER").is_some_and(|scope| LADDER.contains(&&*scope.to_lowercase()))
}

fn no_credential(name: &str) -> String {
    let variable =
        if LADDER.contains(&name) { format!("set {}_BEARER, or ", name.to_uppercase()) } else { String::new() };
    format!("the scope `{name}` has no credential: {variable}give [scope.{name}] a token or an oauth_scope")
}

fn scope(name: &str, credential: Credential, entry: ScopeEntry) -> Scope {
    Scope {
        name: name.to_owned(),
        credential,
        tools: entry.tools,
        forbidden: entry.forbidden,
        exact: entry.exact,
        min_tools: entry.min_tools,
    }
}

fn scopes(file: &File, env: &Env, asserted: bool, local: bool) -> Result<Vec<Scope>, UsageError> {
    let written = |name: &str| file.entries.scope.iter().find(|(key, _)| key.get_ref() == name);
    let others = file.entries.scope.keys().map(|key| key.get_ref().as_str()).filter(|name| !LADDER.contains(name));
    let mut scopes = Vec::new();
    for name in LADDER.into_iter().chain(others) {
        let mut entry = written(name).map(|(_, entry)| entry.clone()).unwrap_or_default();
        let located = |problem: String| {
            written(name).map_or_else(|| UsageError(problem.clone()), |(key, _)| file.error(key, &problem))
        };
        let variables =
            if LADDER[1..].contains(&name) { expectations_from(env, name, &mut entry)? } else { Vec::new() };
        let given = if local { Some(Credential::Anonymous) } else { credential(name, &entry, env).map_err(located)? };
        let given = match (given, written(name).is_some() || !variables.is_empty()) {
            (Some(Credential::Anonymous), false) => continue,
            (given, _) => given,
        };
        // Any expectation at all turns a credential that does not work from a warning into a failure.
        if matches!(given, Some(Credential::Bearer(_))) && env.flag("MCP_SMOKE_REQUIRE_BEARERS")? {
            entry.min_tools.get_or_insert(0);
        }
        let scope = scope(name, given.clone().unwrap_or(Credential::Anonymous), entry);
        match given {
            Some(_) => scopes.push(scope),
            None if !asserted => {}
            None if !variables.is_empty() => {
                return Err(UsageError(format!("{} is set, but {}", variables.join(" and "), no_credential(name))));
            }
            None if scope.expects_tools() => return Err(located(no_credential(name))),
            None => {}
        }
    }
    Ok(scopes)
}

fn credential(name: &str, entry: &ScopeEntry, env: &Env) -> Result<Option<Credential>, String> {
    let (token, oauth_scope) = (
        entry.token.as_deref().filter(|token| !token.trim().is_empty()),
        entry.oauth_scope.as_deref().filter(|scope| !scope.trim().is_empty()),
    );
    let variable = format!("{}_BEARER", name.to_uppercase());
    let bearer = |token: &str, source: String| {
        Ok(Some(Credential::Bearer(Bearer {
            token: clean_bearer(token).ok_or_else(|| format!("{source} does not hold one token"))?,
            source: BearerSource::Given(source),
        })))
    };
    match (env.get(&variable).filter(|_| LADDER.contains(&name)), token, oauth_scope) {
        (_, None, None) if name == ANONYMOUS => Ok(Some(Credential::Anonymous)),
        _ if name == ANONYMOUS => Err("the scope `anonymous` sends no token, so it takes none".to_owned()),
        (Some(token), _, _) => bearer(token, variable),
        (None, Some(token), _) => bearer(token, format!("the token of [scope.{name}]")),
        (None, None, scope) => Ok(scope.map(|scope| Credential::OAuth(scope.to_owned()))),
    }
}

/// A token, however it was pasted.
fn clean_bearer(pasted: &str) -> Option<String> {
    let words = pasted.trim_start_matches('\u{feff}').trim().trim_matches(['"', '\'']).split_whitespace();
    let words: Vec<&str> = words
        .skip_while(|word| word.eq_ignore_ascii_case("authorization:") || word.eq_ignore_ascii_case("bearer"))
        .collect();
    match words[..] {
        [token] if token.bytes().all(|byte| byte.is_ascii_graphic()) => Some(token.to_owned()),
        _ => None,
    }
}

/// Applies a scope's variables, and returns the names of those that are set.
fn expectations_from(env: &Env, scope: &str, entry: &mut ScopeEntry) -> Result<Vec<String>, UsageError> {
    let (tools, minimum) =
        (format!("EXPECTED_{}_TOOLS_JSON", scope.to_uppercase()), format!("EXPECT_{}_TOOLS_MIN", scope.to_uppercase()));
    if let Some(names) = env.get(&tools) {
        entry.tools = serde_json::from_str(names).map_err(|error| {
            UsageError(format!("{tools} must be a JSON array of tool names, such as [\"list_pages\"]: {error}"))
        })?;
    }
    if let Some(number) = env.get(&minimum) {
        entry.min_tools = Some(number.parse().map_err(|_| UsageError(format!("{minimum} must be a whole number")))?);
    }
    Ok([tools, minimum].into_iter().filter(|name| env.get(name).is_some()).collect())
}

fn load_schema(path: &std::path::Path) -> Result<Schema, String> {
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
        subject: subjects.next("write", &entry.tool),
        tool: entry.tool.clone(),
        scope: entry.scope.clone().unwrap_or_else(|| WRITE.to_owned()),
        arguments: arguments.into(),
        dry_run_argument,
        is_default: false,
        expect: entry.expect.clone(),
        witness: entry.witness.clone(),
    })
}
