//! Profiles as text, for `mcp-smoke profiles`.

use super::{DEFAULTS, Evidence, Grade, Library, Profile};
use crate::base::text::printable;

pub fn overview(library: &Library) -> String {
    let mut lines = vec![format!("{:<13}{:<29}{:<12}{}", "name", "imitates", "version", "facts with evidence")];
    for profile in library.all() {
        let known = profile.facts.values().filter(|fact| fact.evidence.grade != Grade::Assumed).count();
        let default = if DEFAULTS.contains(&profile.name.as_str()) { "  (default)" } else { "" };
        lines.push(format!(
            "{:<13}{:<29}{:<12}{known} of {}{default}",
            profile.name,
            profile.title,
            profile.version,
            profile.facts.len()
        ));
    }
    lines.push("\n`mcp-smoke profiles NAME` shows each fact with its source, grade and date.".to_owned());
    lines.join("\n")
}

pub fn details(profile: &Profile) -> String {
    let mut lines = vec![format!("{}: {}, version {}", profile.name, profile.title, profile.version)];
    let (mut sources, mut current): (Vec<&Evidence>, &str) = (Vec::new(), "");
    for (key, fact) in &profile.facts {
        let (section, name) = key.split_once('.').unwrap_or_default();
        if std::mem::replace(&mut current, section) != section {
            lines.extend([String::new(), format!("[{section}]")]);
        }
        let index = sources.iter().position(|known| **known == *fact.evidence).unwrap_or_else(|| {
            sources.push(&fact.evidence);
            sources.len() - 1
        });
        lines.push(format!("  {name:<26}{:<15}{}", format!("{} [{}]", fact.evidence.grade, index + 1), fact.value));
    }
    lines.extend([String::new(), "Sources".to_owned()]);
    for (index, evidence) in sources.iter().enumerate() {
        lines.push(format!(
            "  {:<5}{:<11}{:<11}{}",
            format!("[{}]", index + 1),
            evidence.grade.to_string(),
            evidence.date,
            evidence.source
        ));
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
