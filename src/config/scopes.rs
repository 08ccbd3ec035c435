//! The contract's scopes: the credential of each, and the tools that it must show.

use super::contract::Options;
use super::credential;
use super::env::Env;
use super::file::{File, ScopeEntry};
use crate::base::{UsageError, text};
use crate::model::contract::{ANONYMOUS, Contract, Credential, LADDER, Scope};

/// Makes sure that a scope has a credential. A local process takes no token, so any scope will do without one.
pub fn require(contract: &mut Contract, name: &str, options: Options) -> Result<(), String> {
    if contract.scope(name).is_some() {
        return Ok(());
    }
    if name == ANONYMOUS || options.is_stdio {
        contract.scopes.insert(0, scope(name, Credential::Anonymous, ScopeEntry::default()));
        return Ok(());
    }
    let known = contract.scopes.iter().map(|scope| scope.name.as_str());
    Err(no_credential(name) + &text::suggestion(name, known))
}

/// Whether a variable is `READ_BEARER` or its like.
pub fn is_bearer_variable(name: &str) -> bool {
    name.strip_suffix("_BEARER").is_some_and(|scope| LADDER.contains(&&*scope.to_lowercase()))
}

fn no_credential(name: &str) -> String {
    let variable =
        if LADDER.contains(&name) { format!("set {}_BEARER, or ", name.to_uppercase()) } else { String::new() };
    let kinds = "a token, an oauth_scope, headers, or a client_id and a client_secret";
    format!("the scope `{name}` has no credential: {variable}give [scope.{name}] {kinds}")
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

/// The scopes that have a credential: the standard ones first, then the file's own.
pub fn read(file: &File, env: &Env, options: Options) -> Result<Vec<Scope>, UsageError> {
    let others = file.entries.scope.keys().map(|key| key.get_ref().as_str()).filter(|name| !LADDER.contains(name));
    let mut scopes = Vec::new();
    for name in LADDER.into_iter().chain(others) {
        if let Some(scope) = read_one(name, file, env, options)? {
            scopes.push(scope);
        }
    }
    Ok(scopes)
}

/// `None` for a scope that the run leaves out.
fn read_one(name: &str, file: &File, env: &Env, options: Options) -> Result<Option<Scope>, UsageError> {
    let written = file.entries.scope.iter().find(|(key, _)| key.get_ref() == name);
    let located = |problem: String| match written {
        Some((key, _)) => file.error(key, &problem),
        None => UsageError(problem),
    };
    let mut entry = written.map(|(_, entry)| entry.clone()).unwrap_or_default();
    let variables = if LADDER[1..].contains(&name) { expectations_from(env, name, &mut entry)? } else { Vec::new() };
    let given = if options.is_stdio {
        Some(Credential::Anonymous)
    } else {
        credential::of_scope(name, &entry, env).map_err(located)?
    };
    let Some(credential) = given else {
        if options.assert_scopes && !variables.is_empty() {
            return Err(UsageError(format!("{} is set, but {}", variables.join(" and "), no_credential(name))));
        }
        if options.assert_scopes && scope(name, Credential::Anonymous, entry).expects_tools() {
            return Err(located(no_credential(name)));
        }
        return Ok(None);
    };
    let is_mentioned = written.is_some() || !variables.is_empty();
    if matches!(credential, Credential::Anonymous) && !is_mentioned {
        return Ok(None);
    }
    // Any expectation at all turns a credential that does not work from a warning into a failure.
    let is_required = match credential {
        Credential::Bearer(_) => env.flag("MCP_SMOKE_REQUIRE_BEARERS")?,
        // These do not expire as a pasted token does.
        Credential::Key(_) | Credential::Machine(_) => true,
        Credential::Anonymous | Credential::OAuth(_) => false,
    };
    if is_required {
        entry.min_tools.get_or_insert(0);
    }
    Ok(Some(scope(name, credential, entry)))
}

/// Applies a scope's variables, and returns the names of those that are set.
fn expectations_from(env: &Env, scope: &str, entry: &mut ScopeEntry) -> Result<Vec<String>, UsageError> {
    let tools = format!("EXPECTED_{}_TOOLS_JSON", scope.to_uppercase());
    let minimum = format!("EXPECT_{}_TOOLS_MIN", scope.to_uppercase());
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
