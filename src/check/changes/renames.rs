//! Finds the new entry that a vanished one has probably become.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};

use super::schema::letters;
use crate::base::json::{self, Canonical};
use crate::base::text::short_digest;

pub type Entry<'a> = (&'a Arc<str>, &'a Canonical);

/// From the surest to the least sure. `None`: the entry has too little of it to be told by it.
type Traits = [Option<String>; 4];

/// Each old name with its heir. Only a trait that exactly one old and one new entry share pairs them.
pub fn find<'a>(removed: &[Entry<'a>], added: &[Entry<'a>]) -> BTreeMap<&'a str, Entry<'a>> {
    let mut heirs = BTreeMap::new();
    if removed.is_empty() || added.is_empty() {
        return heirs;
    }
    let with_traits = |entries: &[Entry<'a>]| -> Vec<Option<(Entry<'a>, Traits)>> {
        entries.iter().map(|entry| Some((*entry, traits(entry.0, entry.1.parse())))).collect()
    };
    // An entry that has been paired is taken out.
    let mut sides = [with_traits(removed), with_traits(added)];
    for rank in 0..Traits::default().len() {
        let mut holders: HashMap<String, [Vec<usize>; 2]> = HashMap::new();
        for (side, entries) in sides.iter().enumerate() {
            for (index, entry) in entries.iter().enumerate() {
                if let Some(own) = entry.as_ref().and_then(|(_, traits)| traits[rank].clone()) {
                    holders.entry(own).or_default()[side].push(index);
                }
            }
        }
        for [old, new] in holders.values() {
            if let ([old], [new]) = (old.as_slice(), new.as_slice())
                && let (Some(((name, _), _)), Some((heir, _))) = (sides[0][*old].take(), sides[1][*new].take())
            {
                heirs.insert(&**name, heir);
            }
        }
    }
    heirs
}

fn traits(name: &str, mut definition: Value) -> Traits {
    let description = json::text(&definition["description"]).map(short_digest);
    let has_parameters = definition["inputSchema"]["properties"].as_object().is_some_and(|all| !all.is_empty())
        || !json::items(&definition["arguments"]).is_empty();
    let signature = json!(["inputSchema", "outputSchema", "annotations", "arguments"].map(|part| &definition[part]));
    if let Some(members) = definition.as_object_mut() {
        members.retain(|key, _| key != "name" && key != "uriTemplate");
    }
    let has_substance = has_parameters || description.is_some();
    [
        Some(letters(&skeleton(name))).filter(|letters| !letters.is_empty()),
        has_substance.then(|| short_digest(&definition.to_string())),
        description,
        has_parameters.then(|| short_digest(&signature.to_string())),
    ]
}

/// Whether every URI of the old template is one of the new.
pub fn keeps_its_uris(old: &str, new: &str) -> bool {
    let query = |template: &str| -> BTreeSet<String> {
        let expressions = template.split('{').filter_map(|part| part.strip_prefix(['?', '&'])?.split('}').next());
        expressions.flat_map(|names| names.split(',')).map(str::to_owned).collect()
    };
    skeleton(old) == skeleton(new) && query(old).is_subset(&query(new))
}

/// A URI template without its optional query, and with no names in its other braces.
fn skeleton(template: &str) -> String {
    let mut parts = template.split('{');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (expression, rest) = part.split_once('}').unwrap_or((part, ""));
        if !expression.starts_with(['?', '&']) {
            plain += &format!("{{{}}}", expression.replace(|c: char| c.is_alphanumeric() || c == '_', ""));
        }
        plain += rest;
    }
    plain
}
