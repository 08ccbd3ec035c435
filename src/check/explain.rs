//! The catalogue as text: `mcp-smoke explain`, and the reference in the docs.

use super::{Check, Rule, all, by_id};
use crate::base::{UsageError, text};
use crate::model::profile::behaviour::Reaction;
use crate::model::profile::{ANY, Library};
use crate::model::quirk::{Quirk, Standing};
use crate::model::stage::Stage;

/// The checks by stage, each group with its heading.
fn in_groups() -> Vec<(&'static str, Vec<&'static Check>)> {
    let checks_at = |stage: Option<Stage>| all().filter(|check| check.stage == stage).collect::<Vec<_>>();
    let mut groups = Vec::new();
    for stage in Stage::all() {
        groups.push((stage.name(), checks_at(Some(stage))));
    }
    groups.push(("wherever a client stops", checks_at(None)));
    groups
}

/// Every check, a line each.
pub fn overview() -> String {
    let mut lines = Vec::new();
    for (heading, checks) in in_groups() {
        lines.push(heading.to_owned());
        lines.extend(checks.iter().map(|check| format!("  {:<31}{}", check.id, check.holds)));
    }
    lines.push(
        "\n`mcp-smoke explain CHECK` gives a check's fix, its reference, and the clients that it breaks.".to_owned(),
    );
    lines.join("\n")
}

/// One check in full. `faults` are the demo's faults that make it fire.
pub fn details(id: &str, library: &Library, faults: &[&str]) -> Result<String, UsageError> {
    let Some(check) = by_id(id) else {
        let suggestion = text::suggestion(id, all().map(|check| check.id));
        return Err(UsageError(format!("there is no check `{id}`{suggestion}")));
    };
    let reported = match check.rule {
        Rule::Server(_) => format!("once for the server, under the client name `{ANY}`"),
        Rule::Cause(_) => "for a client that stops for this reason".to_owned(),
        _ => "for each client".to_owned(),
    };
    let mut lines = vec![
        check.id.to_owned(),
        format!("  holds when  {}", check.holds),
        format!("  reported    {reported}"),
        format!("  fix         {}", check.fix),
        format!("  reference   {}", check.reference),
    ];
    if let Some(fault) = faults.first() {
        lines.push(format!("  see it      mcp-smoke demo --fault {fault}"));
    }
    for quirk in check.quirks() {
        lines.push(String::new());
        lines.push(format!("  {}: {}", quirk.name(), quirk.fix()));
        lines.extend(affected_clients(library, quirk));
    }
    Ok(lines.join("\n"))
}

/// A line for the clients that a quirk breaks on firm evidence, and one for those that it may break.
fn affected_clients(library: &Library, quirk: Quirk) -> Vec<String> {
    let mut certain = Vec::new();
    let mut possible = Vec::new();
    for profile in library.all() {
        let (reaction, grade) = profile.worst_reaction(quirk);
        if reaction <= Reaction::FallsBack {
            continue;
        }
        // A quirk that stands for many deviations breaks a client by some of them only.
        if grade.is_firm() && quirk.standing() != Standing::Shape {
            certain.push(&profile.name);
        } else {
            possible.push(&profile.name);
        }
    }
    let mut lines = Vec::new();
    for (verb, names) in [("breaks", certain), ("may break", possible)] {
        if !names.is_empty() {
            lines.push(format!("    {verb:<10}{}", text::list(names)));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::schemas::assert_current;

    fn markdown() -> String {
        let mut page = String::from(
            "# Checks\n\nGenerated from the catalogue by `UPDATE_DOCS=1 cargo test`. `mcp-smoke explain CHECK` \
             also names the clients that each quirk breaks, and a demo fault that shows the check firing.\n",
        );
        for (heading, checks) in in_groups() {
            page += &format!(
                "\n## {}{}\n\n| Check | Holds when | Usual fix | Quirks |\n|---|---|---|---|\n",
                heading[..1].to_uppercase(),
                &heading[1..]
            );
            for check in checks {
                let quirks: Vec<String> = check.quirks().iter().map(|quirk| format!("`{}`", quirk.name())).collect();
                let [holds, fix] = [check.holds, check.fix].map(|text| text.replace('*', "\\*"));
                page +=
                    &format!("| [`{}`]({}) | {holds} | {fix} | {} |\n", check.id, check.reference, quirks.join(", "));
            }
        }
        page
    }

    #[test]
    fn a_quirk_names_the_clients_that_their_tables_say_it_breaks() {
        let library = Library::load().unwrap();
        assert!(affected_clients(&library, Quirk::ToolNull)[0].starts_with("    breaks"));
        assert!(affected_clients(&library, Quirk::ToolNull)[0].contains("gemini"));
        assert!(affected_clients(&library, Quirk::ToolShape)[0].starts_with("    may break"));
    }

    #[test]
    fn the_reference_in_the_docs_is_current() {
        assert_current("docs/checks.md", &markdown());
    }
}
