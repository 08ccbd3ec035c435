//! The catalogue as text: `mcp-smoke explain`, and the reference in the docs.

use super::{Check, Rule, all};
use crate::base::{UsageError, text};
use crate::model::profile::behaviour::Reaction;
use crate::model::profile::{ANY, Library};
use crate::model::stage::Stage;

fn in_groups() -> impl Iterator<Item = (&'static str, Vec<&'static Check>)> {
    let stages = Stage::all().map(Some).chain([None]);
    stages.map(|stage| {
        (stage.map_or("wherever a client stops", Stage::name), all().filter(|check| check.stage == stage).collect())
    })
}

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

pub fn details(id: &str, library: &Library, faults: &[&str]) -> Result<String, UsageError> {
    let check = all().find(|check| check.id == id).ok_or_else(|| {
        UsageError(format!("there is no check `{id}`{}", text::suggestion(id, all().map(|check| check.id))))
    })?;
    let made = match check.rule {
        Rule::Server(_) => format!("once for the server, under the client name `{ANY}`"),
        Rule::Cause(_) => "for a client that stops for this reason".to_owned(),
        _ => "for each client".to_owned(),
    };
    let mut lines = vec![
        check.id.to_owned(),
        format!("  holds when  {}", check.holds),
        format!("  reported    {made}"),
        format!("  fix         {}", check.fix),
        format!("  reference   {}", check.reference),
    ];
    lines.extend(faults.first().map(|fault| format!("  see it      mcp-smoke demo --fault {fault}")));
    for quirk in check.quirks() {
        let those = |firm: bool| {
            text::list(library.all().iter().filter(|profile| matches!(profile.expected_reaction(quirk), (reaction, grade) if reaction != Reaction::Accepts && grade.is_firm() == firm)).map(|profile| &profile.name))
        };
        lines.extend([String::new(), format!("  {}: {}", quirk.name(), quirk.fix())]);
        lines.extend(
            [("breaks", those(true)), ("may break", those(false))]
                .into_iter()
                .filter(|(_, names)| !names.is_empty())
                .map(|(verb, names)| format!("    {verb:<10}{names}")),
        );
    }
    Ok(lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn markdown() -> String {
        let mut page = String::from(
            "# Checks\n\nGenerated from the catalogue by `UPDATE_DOCS=1 cargo test`. `mcp-smoke explain CHECK` also names the clients that each quirk breaks, \
             and a demo fault that shows the check firing.\n",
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
    fn the_reference_in_the_docs_is_current() {
        crate::testing::schemas::assert_current("docs/checks.md", &markdown());
    }
}
