//! The tables of a draft that state what the server does: its scopes, calls and dry run.

use std::collections::BTreeSet;

use serde_json::Value;

use super::literal::{has_null, literal};
use crate::base::json;
use crate::base::secrets::{Secrets, names_a_secret};
use crate::base::text::printable;
use crate::config::Plan;
use crate::model::contract::{ANONYMOUS, Credential};
use crate::model::record::{Call, Journey, Record};

const DRY_RUN_NAMES: [&str; 3] = ["dry_run", "dryRun", "preview"];

const SCOPE_EXAMPLES: &str = r#"# forbidden = ["delete_*"]  # none of these may be
# exact = true              # nothing else may be
"#;

/// What the server says goes into the file whole or not at all: with a mask in it, the file would not pass.
fn holds_secret(text: &str, secrets: &Secrets) -> bool {
    secrets.redact(text) != printable(text)
}

fn is_secret_name(name: &str, secrets: &Secrets) -> bool {
    secrets.redact_name(name) != printable(name)
}

/// A `[scope.NAME]` for each token that a variable gave and that has no table `written` yet.
pub fn of_variables(plan: &Plan, secrets: &Secrets, record: &Record, written: &[&str]) -> String {
    let mut sections = String::new();
    for visit in record.scopes.iter().filter(|visit| !written.contains(&visit.name.as_str())) {
        if let Some(scope) = plan.policy.contract.scope(&visit.name)
            && let Credential::Bearer(bearer) = &scope.credential
            && let Some(tools) = visit.tool_names()
        {
            let credential = format!("token = \"${{{}}}\"\n", bearer.source);
            sections += &scope_section(&visit.name, &credential, &tools, secrets);
        }
    }
    sections
}

/// A scope for what one client saw.
pub fn of_client(plan: &Plan, secrets: &Secrets, model: &Journey) -> String {
    // A client that has stopped at the list offers nothing, but has seen it.
    let listed = model.catalogue.as_ref().map_or(&[][..], |catalogue| &catalogue.listed);
    let seen = if model.tools().is_empty() { listed } else { model.tools() };
    let tools: Vec<&str> = seen.iter().map(|tool| tool.name.as_str()).collect();
    if let Some(grant) = &model.sign_in.grant
        && let Some(scope) = model.sign_in.scope.as_deref().or(grant.granted_scope.as_deref())
        && !is_secret_name(scope, secrets)
    {
        let credential = format!(
            "# What {} asks for. Or give a token: token = \"${{READ_BEARER}}\"\noauth_scope = {}\n",
            model.profile.name,
            literal(&scope.into())
        );
        return scope_section("default", &credential, &tools, secrets);
    }
    let has_header = plan.network.headers.iter().any(|(name, _)| name == "authorization" || names_a_secret(name));
    if !model.has_credential() && !has_header {
        return scope_section(ANONYMOUS, "", &tools, secrets);
    }
    commented_out(&scope_section("read", "token = \"${READ_BEARER}\"\n", &tools, secrets))
}

/// `credential` is whole lines of TOML, or empty.
fn scope_section(name: &str, credential: &str, tools: &[&str], secrets: &Secrets) -> String {
    format!("\n[scope.{name}]\n{credential}{}", expected_tools(tools, secrets))
}

/// The lines of a scope's table that list its tools.
pub fn expected_tools(tools: &[&str], secrets: &Secrets) -> String {
    let sorted: BTreeSet<&str> = tools.iter().copied().filter(|tool| !is_secret_name(tool, secrets)).collect();
    let mut lines = "# Each of these must be listed.\ntools = [\n".to_owned();
    for tool in sorted {
        lines += &format!("  {},\n", literal(&tool.into()));
    }
    lines + "]\n" + SCOPE_EXAMPLES
}

fn commented_out(toml: &str) -> String {
    let mut comment = String::new();
    for line in toml.lines() {
        if !line.is_empty() && !line.starts_with('#') {
            comment += "# ";
        }
        comment += line;
        comment += "\n";
    }
    comment
}

fn has_called_successfully(journey: &Journey, tool: &str) -> bool {
    let succeeded =
        |call: &Call| call.sent().is_some_and(|(_, reply)| reply.complaint().is_none() && !reply.needed_person);
    journey.calls.iter().flatten().any(|call| call.tool == tool && succeeded(call))
}

/// A `[[call]]` for each call that succeeded for every working client, and that can be written down.
pub fn calls(model: &Journey, working: &[&Journey], secrets: &Secrets) -> String {
    let mut text = String::new();
    for call in model.calls.iter().flatten() {
        let Some((_, reply)) = call.sent() else { continue };
        if !working.iter().all(|journey| has_called_successfully(journey, &call.tool)) || has_null(&call.arguments) {
            continue;
        }
        if is_secret_name(&call.tool, secrets) || holds_secret(&call.arguments.to_string(), secrets) {
            continue;
        }
        text += &format!(
            "\n# Runs in each client's session.\n[[call]]\ntool = {}\narguments = {}\n",
            literal(&call.tool.as_str().into()),
            literal(&call.arguments)
        );
        // Only the shape is pinned: the values are production data, and so may the keys be.
        text += match &*reply.payload() {
            payload if payload["success"] == true => "expect = [{ path = \"$.success\", equals = true }]\n",
            Value::Object(_) => "expect = [{ path = \"$\", type = \"object\" }]\n",
            Value::Array(_) => "expect = [{ path = \"$\", type = \"array\" }]\n",
            _ => "# expect = [{ path = \"$\", contains = \"some text\" }]\n",
        };
        text += "# max_ms = 2000\n";
    }
    text
}

/// A `[[write_probe]]`, commented out, for the first writing tool that offers a dry run.
pub fn write_probe(record: &Record, model: &Journey, secrets: &Secrets) -> String {
    let journeys =
        record.scopes.iter().map(|visit| &visit.journey).chain(record.journeys.iter().map(|journey| &**journey));
    let mut writers = journeys.flat_map(Journey::tools).filter(|tool| !tool.read_only);
    let Some((tool, argument)) =
        writers.find_map(|tool| Some((tool, DRY_RUN_NAMES.into_iter().find(|name| tool.takes_boolean(name))?)))
    else {
        return String::new();
    };
    let required: serde_json::Map<String, Value> = json::strings(&tool.definition()["inputSchema"]["required"])
        .into_iter()
        .filter(|name| *name != argument)
        .map(|name| (name.to_owned(), "…".into()))
        .collect();
    let mut comment = format!(
        "\n# A dry run, sent only with --enable-writes and a credential for `write`. The witness must not change.\n\
         # [[write_probe]]\n\
         # tool = {}\n\
         # arguments = {}\n\
         # dry_run_argument = \"{argument}\"\n",
        literal(&tool.name.as_str().into()),
        literal(&required.into()),
    );
    if let Some(witness) = model.calls.iter().flatten().max_by_key(|call| call.tool.contains("list")) {
        comment += &format!("# witness = {{ tool = {} }}\n", literal(&witness.tool.as_str().into()));
    }
    // All of it is a comment, so a mask does no harm.
    comment.lines().map(|line| secrets.redact_name(line) + "\n").collect()
}
