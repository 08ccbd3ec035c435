//! Reads profile files: the built-in ones, and a user's own.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::Key;
use super::behaviour::Reaction;
use super::{ANY, Evidence, Fact, Facts, Grade, Profile, behaviour_of};
use crate::base::source::Source;
use crate::base::{UsageError, text};
use crate::model::quirk::{Quirk, Standing};

const FORMAT: u32 = 1;
/// The profile that follows the specification, and defines every key.
pub const BASE: &str = "spec";

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../profiles/", $name, ".toml")))),*] };
}

const BUILT_IN: [(&str, &str); 12] = built_in!(
    "claude",
    "chatgpt",
    "mcpjam",
    "gemini",
    "claude-code",
    "codex",
    "inspector",
    "cursor",
    "vscode",
    "le-chat",
    "gemini-app",
    "spec"
);

type Section = BTreeMap<Spanned<String>, Value>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    format: Option<Spanned<u32>>,
    name: Option<String>,
    title: Option<String>,
    version: Option<String>,
    extends: Option<Spanned<String>>,
    evidence: BTreeMap<String, Arc<Evidence>>,
    http: Section,
    mcp: Section,
    stdio: Section,
    discovery: Section,
    registration: Section,
    oauth: Section,
    features: Section,
    apps: Section,
    limits: Section,
    shapes: Section,
    reacts: Section,
}

/// A fact that a file states itself, as against one that it inherits.
struct OwnFact {
    key: Arc<str>,
    fact: Fact,
    /// Where its key begins in the file.
    offset: usize,
}

impl File {
    fn own_facts(&self, source: &Source, inherited: &Facts) -> Result<Vec<OwnFact>, UsageError> {
        let stated = Arc::new(Evidence { grade: Grade::Stated, date: String::new(), source: source.name.clone() });
        let sections = [
            ("http", &self.http),
            ("mcp", &self.mcp),
            ("stdio", &self.stdio),
            ("discovery", &self.discovery),
            ("registration", &self.registration),
            ("oauth", &self.oauth),
            ("features", &self.features),
            ("apps", &self.apps),
            ("limits", &self.limits),
            ("shapes", &self.shapes),
            ("reacts", &self.reacts),
        ];
        let mut own = Vec::new();
        for (section, entries) in sections {
            for (name, entry) in entries {
                let offset = name.span().start;
                let located = |problem: String| source.error(offset, &problem);
                let key = format!("{section}.{}", name.get_ref());
                if !inherited.contains_key(key.as_str()) {
                    check_new_key(section, name.get_ref(), inherited).map_err(located)?;
                }
                let fact = fact_from(entry, &self.evidence, &stated).map_err(located)?;
                own.push(OwnFact { key: key.into(), fact, offset });
            }
        }
        Ok(own)
    }
}

/// The built-in profiles. Each is read when it is first needed, since most runs need few.
#[derive(Clone, Debug)]
pub struct Library(());

impl Library {
    pub fn load() -> Result<Self, UsageError> {
        let library = Self(());
        library.named(BASE)?;
        Ok(library)
    }

    /// A test shows that each can be read.
    pub fn all(&self) -> &'static [Arc<Profile>] {
        static ALL: OnceLock<Vec<Arc<Profile>>> = OnceLock::new();
        ALL.get_or_init(|| self.names().filter_map(|name| self.named(name).ok()).collect())
    }

    pub fn names<'a>(&self) -> impl Iterator<Item = &'a str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    pub fn named(&self, name: &str) -> Result<Arc<Profile>, UsageError> {
        static READ: [OnceLock<Result<Arc<Profile>, String>>; BUILT_IN.len()] = [const { OnceLock::new() }; _];
        let Some(index) = self.names().position(|known| known == name) else {
            return Err(UsageError(format!(
                "there is no profile `{name}`{}\nprofiles: {}; or the path of a .toml file",
                text::suggestion(name, self.names()),
                text::list(self.names())
            )));
        };
        let read = || {
            let source = Source::new(name, BUILT_IN[index].1);
            let inherited = if name == BASE { BTreeMap::new() } else { self.assumed_facts() };
            self.read_over(inherited, &source, name).map(Arc::new).map_err(|error| error.0)
        };
        READ[index].get_or_init(read).clone().map_err(UsageError)
    }

    /// The client that the tester is when it imitates nobody: it takes whatever it can use.
    pub fn tester(&self) -> Result<Arc<Profile>, UsageError> {
        static TESTER: OnceLock<Arc<Profile>> = OnceLock::new();
        if let Some(tester) = TESTER.get() {
            return Ok(tester.clone());
        }
        // Legacy first, because only that era has sessions to examine.
        let changes = [
            (Key::McpEra, "legacy-first".into()),
            (Key::DiscoveryGuessesEndpoints, "always".into()),
            (Key::ShapesSession, "".into()),
            (Key::ShapesSignIn, "".into()),
            (Key::StdioProbes, false.into()),
        ];
        let mut tester = self.named(BASE)?.with(changes).map_err(|error| UsageError(error.to_string()))?;
        for (key, fact) in &mut tester.facts {
            if key.starts_with("reacts.") {
                fact.value = Arc::new("accepts".into());
            }
        }
        for reaction in tester.behaviour.reacts.values_mut() {
            *reaction = Reaction::Accepts;
        }
        tester.name = ANY.to_owned();
        tester.title = "the tester".to_owned();
        Ok(TESTER.get_or_init(|| Arc::new(tester)).clone())
    }

    /// A profile from the text of its file. It may extend a built-in one.
    pub fn read(&self, source: &Source, default_name: &str) -> Result<Profile, UsageError> {
        self.read_over(self.assumed_facts(), source, default_name)
    }

    /// `assumed` are the facts of a profile that extends no other.
    fn read_over(&self, assumed: Facts, source: &Source, default_name: &str) -> Result<Profile, UsageError> {
        let file: File = source.deserialize(source.table()?)?;
        source.check_format(file.format.as_ref(), FORMAT)?;
        let parent = match &file.extends {
            Some(name) => Some(self.named(name.get_ref()).map_err(|error| source.error(name.span().start, &error.0))?),
            None => None,
        };
        let inherited = match &parent {
            Some(parent) => parent.facts.clone(),
            None => assumed,
        };
        let own = file.own_facts(source, &inherited)?;
        let mut facts = inherited.clone();
        for own in &own {
            facts.insert(own.key.clone(), own.fact.clone());
        }
        let behaviour = behaviour_of(&facts)
            .map_err(|error| first_bad_fact(source, inherited, own).unwrap_or_else(|| UsageError(error.to_string())))?;
        let name = file.name.unwrap_or_else(|| default_name.to_owned());
        if !is_valid_name(&name) {
            return Err(UsageError(format!(
                "{}: `{name}` cannot be a profile's name; set `name` to a word other than `any` and `all`",
                source.name
            )));
        }
        let version = file
            .version
            .or_else(|| parent.map(|parent| parent.version.clone()))
            .unwrap_or_else(|| "unknown".to_owned());
        Ok(Profile { title: file.title.unwrap_or_else(|| name.clone()), name, version, behaviour, facts })
    }

    /// The specification's facts, for a client of which nothing else is known.
    fn assumed_facts(&self) -> Facts {
        let Ok(base) = self.named(BASE) else { return BTreeMap::new() };
        let evidence = Arc::new(Evidence {
            grade: Grade::Assumed,
            date: String::new(),
            source: "no evidence; follows the specification".to_owned(),
        });
        // Many clients accept what is lawful but for the letter, so none is assumed to mind that.
        let mut facts = base.facts.clone();
        for quirk in Quirk::ALL.iter().filter(|quirk| quirk.standing() == Standing::Legal) {
            facts.remove(format!("reacts.{}", quirk.name()).as_str());
        }
        for fact in facts.values_mut() {
            fact.evidence = evidence.clone();
        }
        facts
    }
}

/// Adds the facts one by one, to find the line at which they stop making a profile.
fn first_bad_fact(source: &Source, mut facts: Facts, own: Vec<OwnFact>) -> Option<UsageError> {
    for OwnFact { key, fact, offset } in own {
        facts.insert(key.clone(), fact);
        if let Err(error) = behaviour_of(&facts) {
            return Some(source.error(offset, &format!("{key}: {error}")));
        }
    }
    None
}

fn is_valid_name(name: &str) -> bool {
    !["", ANY, "all"].contains(&name) && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

/// For a key that the profile does not inherit.
fn check_new_key(section: &str, name: &str, inherited: &Facts) -> Result<(), String> {
    // The base profile inherits nothing: it defines the keys.
    if section != "reacts" && inherited.is_empty() {
        return Ok(());
    }
    let known: Vec<&str> = match section {
        "reacts" => Quirk::ALL.iter().map(|quirk| quirk.name()).collect(),
        _ => inherited.keys().filter_map(|key| key.strip_prefix(section)?.strip_prefix('.')).collect(),
    };
    if known.contains(&name) {
        return Ok(());
    }
    Err(Source::unknown_key(name, known))
}

/// A fact is `{ value = …, evidence = "key" }`, or in a user's file a bare value.
fn fact_from(
    entry: &Value,
    evidence: &BTreeMap<String, Arc<Evidence>>,
    stated: &Arc<Evidence>,
) -> Result<Fact, String> {
    let Some(value) = entry.get("value") else {
        return Ok(Fact { value: Arc::new(entry.clone()), evidence: stated.clone() });
    };
    if let Some(table) = entry.as_object()
        && let Some(stray) = table.keys().find(|key| !["value", "evidence"].contains(&key.as_str()))
    {
        return Err(Source::unknown_key(stray, ["value", "evidence"]));
    }
    let evidence = match entry.get("evidence") {
        None => stated,
        Some(key) => {
            key.as_str().and_then(|key| evidence.get(key)).ok_or_else(|| format!("[evidence] has no entry {key}"))?
        }
    };
    Ok(Fact { value: Arc::new(value.clone()), evidence: evidence.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Profile, String> {
        Library::load().unwrap().read(&Source::new("mine.toml", text), "mine").map_err(|error| error.0)
    }

    #[test]
    fn every_built_in_fact_has_a_source_a_grade_and_a_date() {
        let library = Library::load().unwrap();
        for profile in library.names().map(|name| library.named(name).unwrap()) {
            for (key, fact) in &profile.facts {
                let evidence = &fact.evidence;
                assert_ne!(evidence.grade, Grade::Stated, "{} {key}", profile.name);
                assert!(
                    evidence.grade == Grade::Assumed
                        || (evidence.date.starts_with("20") && !evidence.source.is_empty()),
                    "{} {key}",
                    profile.name
                );
            }
        }
    }

    #[test]
    fn an_inherited_breakage_never_stops_a_client() {
        let blank = read("").unwrap();
        assert_eq!(blank.reaction_to_quirk(Quirk::IssuerMismatch), (Reaction::Stops, Grade::Assumed));
        assert_eq!(blank.reaction(&Quirk::IssuerMismatch.seen("")), Reaction::Accepts);
    }

    #[test]
    fn a_file_extends_a_built_in_profile() {
        let mine =
            read("extends = \"gemini\"\n[http]\nuser_agent = \"mine/1\"\n[reacts]\nname-long = \"stops\"").unwrap();
        assert_eq!(
            (mine.name.as_str(), mine.behaviour.http.user_agent.as_str(), mine.behaviour.mcp.follows_cursor),
            ("mine", "mine/1", false)
        );
        assert_eq!(mine.reaction(&Quirk::NameLong.seen("")), Reaction::Stops);
    }

    #[test]
    fn mistakes_are_named_with_their_line() {
        for (text, says) in [
            ("[http]\nuser_agnet = \"x\"", "`user_agent`"),
            ("[mcp]\nera = \"future\"", "modern-first"),
            ("[reacts]\nname-lng = \"stops\"", "`name-long`"),
            ("[mcp]\nera = { value = \"legacy\", evidence = \"x\" }", "no entry"),
            ("\nformat = 2", "newer"),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.starts_with("mine.toml, line 2") && error.contains(says), "{error}");
        }
    }
}
