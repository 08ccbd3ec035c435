//! Drafts a commented `smoke.toml` from what a run saw, so that it passes as written.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::base::json;
use crate::base::secrets::Secrets;
use crate::base::text::printable;
use crate::config::Plan;
use crate::config::file::FORMAT;
use crate::model::contract::{ANONYMOUS, Credential};
use crate::model::record::{Call, Journey, Record};
use crate::model::stage::Stage;
use crate::report::{Outcome, Report};

const DRY_RUN_NAMES: [&str; 3] = ["dry_run", "dryRun", "preview"];

const HEADING: &str = "# What this server must do. `mcp-smoke run` reads this file; ${NAME} reads the environment.\n";

const SCOPE_EXAMPLES: &str = r#"# forbidden = ["delete_*"]  # none of these may be
# exact = true              # nothing else may be
"#;

const CLOSING_EXAMPLES: &str = r#"
# A document beside the endpoint, and what it must say.
# [[document]]
# url = "/auth.md"
# contains = ["registration_endpoint"]

# To get through a login form unattended, by the names of its fields. Use a dedicated account.
# [login]
# fields = { username = "smoke", password = "${SMOKE_PASSWORD}" }
"#;

/// `None` when no client works, so that there is nothing to hold the server to.
pub fn draft(plan: &Plan, secrets: &Secrets, report: &Report, record: &Record, url_is_secret: bool) -> Option<String> {
    let (working, others): (Vec<&Journey>, Vec<&Journey>) =
        record.journeys.iter().map(|journey| &**journey).partition(|journey| works(journey, report));
    let names = |journeys: &[&Journey]| journeys.iter().map(|journey| journey.profile.name.clone()).collect::<Vec<_>>();
    // The draft follows one journey: if possible, that of a client which reads every page of tools.
    let model = *working.iter().find(|journey| journey.profile.behaviour.mcp.follows_cursor).or(working.first())?;
    let mut file = format!("{HEADING}format = {FORMAT}\n");
    // A URL with a credential in it stays out of a file that will be committed.
    if url_is_secret {
        file += "url = \"${MCP_URL}\"\n";
    } else {
        file += &format!("url = {}\n", literal(&report.base_url.as_str().into()));
    }
    if !others.is_empty() {
        file += &format!("# Left out, because they do not work today: {}\n", names(&others).join(", "));
    }
    file += &format!("profiles = {}\n", literal(&names(&working).into()));
    file += &scopes(plan, secrets, record, model);
    file += &calls(model, &working, secrets);
    file += &write_probe(record, model, secrets);
    file += CLOSING_EXAMPLES;
    Some(file)
}

fn works(journey: &Journey, report: &Report) -> bool {
    report.clients.iter().any(|client| client.client == journey.profile.name && client.outcome == Outcome::Pass)
        && journey.passed(Stage::Calls)
}

/// What the server says goes into the file whole or not at all: with a mask in it, the file would not pass.
fn holds_secret(text: &str, secrets: &Secrets) -> bool {
    secrets.redact(text) != printable(text)
}

fn is_secret_name(name: &str, secrets: &Secrets) -> bool {
    secrets.redact_name(name) != printable(name)
}

/// A `[scope.NAME]` for each token that the user gave; without any, one for what the model journey saw.
fn scopes(plan: &Plan, secrets: &Secrets, record: &Record, model: &Journey) -> String {
    let mut given = String::new();
    for visit in &record.scopes {
        if let Some(scope) = plan.policy.contract.scope(&visit.name)
            && let Credential::Bearer(bearer) = &scope.credential
            && let Some(tools) = visit.tool_names()
        {
            let credential = format!("token = \"${{{}}}\"\n", bearer.source);
            given += &scope_section(&visit.name, &credential, &tools, secrets);
        }
    }
    if !given.is_empty() {
        return given;
    }
    let tools: Vec<&str> = model.tools().iter().map(|tool| tool.name.as_str()).collect();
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
    if model.token().is_none() && plan.network.headers.get("authorization").is_none() {
        return scope_section(ANONYMOUS, "", &tools, secrets);
    }
    commented_out(&scope_section("read", "token = \"${READ_BEARER}\"\n", &tools, secrets))
}

/// `credential` is whole lines of TOML, or empty.
fn scope_section(name: &str, credential: &str, tools: &[&str], secrets: &Secrets) -> String {
    let sorted: BTreeSet<&str> = tools.iter().copied().filter(|tool| !is_secret_name(tool, secrets)).collect();
    let mut section = format!("\n[scope.{name}]\n{credential}# Each of these must be listed.\ntools = [\n");
    for tool in sorted {
        section += &format!("  {},\n", literal(&tool.into()));
    }
    section + "]\n" + SCOPE_EXAMPLES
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
fn calls(model: &Journey, working: &[&Journey], secrets: &Secrets) -> String {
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
fn write_probe(record: &Record, model: &Journey, secrets: &Secrets) -> String {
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
        "\n# A dry run, sent only with --enable-writes and WRITE_BEARER. The witness must not change.\n\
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

/// TOML has no null.
fn has_null(value: &Value) -> bool {
    value.is_null()
        || json::items(value).iter().any(has_null)
        || value.as_object().is_some_and(|fields| fields.values().any(has_null))
}

/// A value as TOML on one line, safe from interpolation.
fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(&text.replace("${", "$${")),
        Value::Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) if fields.is_empty() => "{}".to_owned(),
        Value::Object(fields) => {
            let pairs: Vec<String> =
                fields.iter().map(|(name, value)| format!("{} = {}", key(name), literal(value))).collect();
            format!("{{ {} }}", pairs.join(", "))
        }
        other => other.to_string(),
    }
}

fn key(name: &str) -> String {
    let may_be_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if may_be_bare { name.to_owned() } else { quoted(name) }
}

/// A TOML string, with an escape for whatever is not safe to print.
fn quoted(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if c == '"' || c == '\\' {
            escaped.push('\\');
            escaped.push(c);
        } else if printable(&c.to_string()).starts_with('\\') {
            escaped += &format!("\\u{:04X}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    format!("\"{escaped}\"")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::base::source::Source;
    use crate::config::env::Env;
    use crate::config::file::File;

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn server_text_stays_a_value(text in "[\"\\\\$\\{\\}\n\r\u{1b}\u{7f}\u{202e}#a é]{0,12}") {
            let arguments = json!({&text: [&text]});
            let toml = format!("[[call]]\ntool = {}\narguments = {}", literal(&json!(text)), literal(&arguments));
            let file = File::parse(Source::new("f", &toml), "".as_ref(), &Env::default(), &[]).unwrap();
            let call = file.entries.call[0].get_ref();
            prop_assert_eq!((&call.tool, json!(call.arguments)), (&text, arguments));
        }
    }
}
