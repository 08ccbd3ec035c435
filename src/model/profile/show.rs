//! Profiles as text, for `mcp-smoke profiles`.

use super::{DEFAULTS, Evidence, Grade, Library, Profile};
use crate::base::columns::pad;
use crate::base::text::printable;

/// A table with a row for each profile.
pub fn overview(library: &Library) -> String {
    let mut lines = vec![overview_row("name", "imitates", "version", "facts with evidence")];
    for profile in library.all() {
        let known = profile.facts.values().filter(|fact| fact.evidence.grade != Grade::Assumed).count();
        let default = if DEFAULTS.contains(&profile.name.as_str()) { "  (default)" } else { "" };
        let facts = format!("{known} of {}{default}", profile.facts.len());
        lines.push(overview_row(&profile.name, &profile.title, &profile.version, &facts));
    }
    lines.push("\n`mcp-smoke profiles NAME` shows each fact with its source, grade and date.".to_owned());
    lines.join("\n")
}

fn overview_row(name: &str, title: &str, version: &str, facts: &str) -> String {
    format!("{}{}{}{facts}", pad(name, 13), pad(title, 29), pad(version, 12))
}

/// A profile's facts by section, and then the sources that they cite by number.
pub fn details(profile: &Profile) -> String {
    let mut lines = vec![format!("{}: {}, version {}", profile.name, profile.title, profile.version)];
    let mut sources: Vec<&Evidence> = Vec::new();
    let mut current_section = "";
    for (key, fact) in &profile.facts {
        let (section, name) = key.split_once('.').unwrap_or_default();
        if section != current_section {
            lines.extend([String::new(), format!("[{section}]")]);
            current_section = section;
        }
        let citation = format!("{} [{}]", fact.evidence.grade, cite(&mut sources, &fact.evidence));
        lines.push(format!("  {}{}{}", pad(name, 26), pad(&citation, 15), fact.value));
    }
    lines.extend([String::new(), "Sources".to_owned()]);
    for (index, evidence) in sources.iter().enumerate() {
        let number = format!("[{}]", index + 1);
        let grade = evidence.grade.to_string();
        lines.push(format!("  {}{}{}{}", pad(&number, 5), pad(&grade, 11), pad(&evidence.date, 11), evidence.source));
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

/// The number of a source, counted from 1. A new one is added to the list.
fn cite<'a>(sources: &mut Vec<&'a Evidence>, evidence: &'a Evidence) -> usize {
    if let Some(index) = sources.iter().position(|known| *known == evidence) {
        return index + 1;
    }
    sources.push(evidence);
    sources.len()
}
