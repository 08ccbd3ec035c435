//! Drafts a commented `smoke.toml` from what a run saw, so that it passes as written.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::base::secrets::Secrets;
use crate::base::text::printable;
use crate::config::Plan;
use crate::config::file::FORMAT;
use crate::model::contract::{ANONYMOUS, Credential};
use crate::model::record::{Call, Journey, Record};
use crate::model::stage::Stage;
use crate::report::{Outcome, Report};

const DRY_RUN_NAMES: [&str; 3] = ["dry_run", "dryRun", "preview"];

/// `None` when no client works, so that there is nothing to hold the server to.
pub fn draft(plan: &Plan, secrets: &Secrets, report: &Report, record: &Record, url_is_secret: bool) -> Option<String> {
    let works = |journey: &&Journey| {
        report.clients.iter().any(|client| client.client == journey.profile.name && client.outcome == Outcome::Pass)
            && journey.passed(Stage::Calls)
    };
    let (working, others): (Vec<&Journey>, Vec<&Journey>) =
        record.journeys.iter().map(|journey| &**journey).partition(works);
    let names = |journeys: &[&Journey]| journeys.iter().map(|journey| journey.profile.name.clone()).collect::<Vec<_>>();
    let model = *working.iter().find(|journey| journey.profile.behaviour.mcp.follows_cursor).or(working.first())?;
    let mut file =
        String::from("# What this server must do. `mcp-smoke run` reads this file; ${NAME} reads the environment.\n");
    file += &format!("format = {FORMAT}\n");
    // A URL with a credential in it stays out of a file that will be committed.
    file += &if url_is_secret {
        "url = \"${MCP_URL}\"\n".to_owned()
    } else {
        format!("url = {}\n", literal(&report.base_url.as_str().into()))
    };
    if !others.is_empty() {
        file += &format!("# Left out, because they do not work today: {}\n", names(&others).join(", "));
    }
    file += &format!("profiles = {}\n", literal(&names(&working).into()));
    file += &scopes(plan, secrets, record, model);
    file += &calls(model, &working, secrets);
    file += &write_probe(record, model, secrets);
    file += "\n# A document beside the endpoint, and what it must say.\n# [[document]]\n# url = \"/auth.md\"\n# contains = [\"registration_endpoint\"]\n";
    file += "\n# To get through a login form unattended, by the names of its fields. Use a dedicated account.\n# [login]\n# fields = { username = \"smoke\", password = \"${SMOKE_PASSWORD}\" }\n";
    Some(file)
}

/// What the server says goes into the file whole or not at all: with a mask in it, the file would not pass.
fn holds_secret(text: &str, secrets: &Secrets) -> bool {
    secrets.redact(text) != printable(text)
}

fn is_secret_name(name: &str, secrets: &Secrets) -> bool {
    secrets.redact_name(name) != printable(name)
}

fn scopes(plan: &Plan, secrets: &Secrets, record: &Record, model: &Journey) -> String {
    let section = |name: &str, credential: String, tools: Vec<&str>| {
        let listed: String = tools
            .iter()
            .filter(|tool| !is_secret_name(tool, secrets))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|tool| format!("  {},\n", literal(&(*tool).into())))
            .collect();
        format!(
            "\n[scope.{name}]\n{credential}# Each of these must be listed.\ntools = [\n{listed}]\n# forbidden = [\"delete_*\"]  # none of these may be\n# exact = true              # nothing else may be\n"
        )
    };
    let given = record.scopes.iter().filter_map(|visit| match &plan.policy.contract.scope(&visit.name)?.credential {
        Credential::Bearer(bearer) => {
            Some(section(&visit.name, format!("token = \"${{{}}}\"\n", bearer.source), visit.tool_names()?))
        }
        _ => None,
    });
    let given: String = given.collect();
    let tools = || model.tools().iter().map(|tool| tool.name.as_str()).collect();
    match (
        &model.sign_in.grant,
        model.sign_in.scope.as_deref().or(model
            .sign_in
            .grant
            .as_ref()
            .and_then(|grant| grant.granted_scope.as_deref())),
    ) {
        _ if !given.is_empty() => given,
        (Some(_), Some(scope)) if !is_secret_name(scope, secrets) => section(
            "default",
            format!(
                "# What {} asks for. Or give a token: token = \"${{READ_BEARER}}\"\noauth_scope = {}\n",
                model.profile.name,
                literal(&scope.into())
            ),
            tools(),
        ),
        _ if model.token().is_none() && plan.network.headers.get("authorization").is_none() => {
            section(ANONYMOUS, String::new(), tools())
        }
        _ => section("read", "token = \"${READ_BEARER}\"\n".to_owned(), tools())
            .lines()
            .map(
                |line| {
                    if line.is_empty() || line.starts_with('#') { format!("{line}\n") } else { format!("# {line}\n") }
                },
            )
            .collect(),
    }
}

fn calls(model: &Journey, working: &[&Journey], secrets: &Secrets) -> String {
    let succeeded =
        |call: &Call| call.sent().is_some_and(|(_, reply)| reply.complaint().is_none() && !reply.needed_person);
    let everywhere = |call: &&Call| {
        working
            .iter()
            .all(|journey| journey.calls.iter().flatten().any(|other| other.tool == call.tool && succeeded(other)))
    };
    let mut text = String::new();
    for (call, reply) in model
        .calls
        .iter()
        .flatten()
        .filter(everywhere)
        .filter(|call| !has_null(&call.arguments))
        .filter(|call| !is_secret_name(&call.tool, secrets) && !holds_secret(&call.arguments.to_string(), secrets))
        .filter_map(|call| Some((call, call.sent()?.1)))
    {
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

fn write_probe(record: &Record, model: &Journey, secrets: &Secrets) -> String {
    let journeys =
        record.scopes.iter().map(|visit| &visit.journey).chain(record.journeys.iter().map(|journey| &**journey));
    let mut writers = journeys.flat_map(Journey::tools).filter(|tool| !tool.read_only);
    let Some((tool, argument)) =
        writers.find_map(|tool| Some((tool, DRY_RUN_NAMES.into_iter().find(|name| tool.takes_boolean(name))?)))
    else {
        return String::new();
    };
    let required: serde_json::Map<String, Value> =
        crate::base::json::strings(&tool.definition()["inputSchema"]["required"])
            .into_iter()
            .filter(|name| *name != argument)
            .map(|name| (name.to_owned(), "…".into()))
            .collect();
    let witness = model
        .calls
        .iter()
        .flatten()
        .max_by_key(|call| call.tool.contains("list"))
        .map(|call| format!("# witness = {{ tool = {} }}\n", literal(&call.tool.as_str().into())));
    let comment = format!(
        "\n# A dry run, sent only with --enable-writes and WRITE_BEARER. The witness must not change.\n# [[write_probe]]\n# tool = {}\n# arguments = {}\n# dry_run_argument = \"{argument}\"\n{}",
        literal(&tool.name.as_str().into()),
        literal(&required.into()),
        witness.unwrap_or_default()
    );
    // All of it is a comment, so a mask does no harm.
    comment.lines().map(|line| secrets.redact_name(line) + "\n").collect()
}

/// TOML has no null.
fn has_null(value: &Value) -> bool {
    value.is_null()
        || crate::base::json::items(value).iter().any(has_null)
        || value.as_object().is_some_and(|fields| fields.values().any(has_null))
}

/// A value as TOML on one line, safe from interpolation.
fn literal(value: &Value) -> String {
    let string = |text: &str| {
        let escaped = text.chars().map(|c| match c {
            '"' | '\\' => format!("\\{c}"),
            _ if printable(c.encode_utf8(&mut [0; 4])).starts_with('\\') => format!("\\u{:04X}", u32::from(c)),
            _ => c.to_string(),
        });
        format!("\"{}\"", escaped.collect::<String>())
    };
    let key = |name: &str| {
        if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            name.to_owned()
        } else {
            string(name)
        }
    };
    match value {
        Value::String(text) => string(&text.replace("${", "$${")),
        Value::Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) if fields.is_empty() => "{}".to_owned(),
        Value::Object(fields) => format!(
            "{{ {} }}",
            fields
                .iter()
                .map(|(name, value)| format!("{} = {}", key(name), literal(value)))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        other => other.to_string(),
    }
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
