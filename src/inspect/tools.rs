//! Reads the tools that a server lists, as one client takes them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::listing::Page;
use crate::base::text::clip;
use crate::model::exchange::ExchangeRef;
use crate::model::profile::Profile;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::{MAX_SIGHTINGS, Quirk, Sighting};
use crate::model::record::{Catalogue, Cause, Journey, Stop};
use crate::model::shape::Deviation;
use crate::model::shape::naming::Twins;
use crate::model::stage::Stage;
use crate::model::tool::{Tool, ToolCache};

const MAX_NAME_CHARS: usize = 200;

/// Adds the definitions on a page to the catalogue.
pub fn add_page(
    catalogue: &mut Catalogue,
    page: &Page<'_>,
    exchange: &ExchangeRef,
    cache: &ToolCache,
) -> Result<(), Stop> {
    for text in &page.items {
        let tool = cache.tool(text).map_err(|limit| Stop::new(Stage::Tools, Cause::Limit, limit).at(exchange))?;
        catalogue.listed.push(tool);
    }
    catalogue.is_public |= page.is_public;
    catalogue.first_page.get_or_insert_with(|| exchange.clone());
    Ok(())
}

/// For a server whose handshake did not declare tools.
pub fn undeclared(catalogue: &Catalogue) -> Option<Sighting> {
    if catalogue.listed.is_empty() {
        return None;
    }
    Some(Quirk::ToolsUndeclared.seen("the server has tools, but its capabilities do not say so"))
}

/// The tools that the journey's client would offer its model, and the quirks of them all.
pub fn offered(listed: &[Arc<Tool>], is_modern: bool, journey: &Journey) -> (Vec<Arc<Tool>>, Vec<Sighting>) {
    let mut twins = twins(listed, &journey.profile);
    let mut counts: HashMap<(Quirk, Reaction), usize> = HashMap::new();
    let mut offered = Vec::new();
    let mut sightings = Vec::new();
    for (index, tool) in listed.iter().enumerate() {
        let mut own = quirks(tool, is_modern, &journey.profile);
        own.extend(twins.remove(&index));
        let mut is_dropped = tool.has_an_invalid_input && journey.profile.behaviour.mcp.drops_invalid_schemas;
        let mut worded = Vec::new();
        let mut deviations = Vec::new();
        for sighting in own {
            let reaction = journey.quirks.reaction(&sighting);
            is_dropped |= reaction == Reaction::DropsTool;
            let count = counts.entry((sighting.quirk, reaction)).or_default();
            *count += 1;
            if *count > MAX_SIGHTINGS {
                continue;
            }
            match sighting.deviation {
                Some(deviation) => deviations.push(deviation),
                None => worded.push(sighting),
            }
        }
        worded.extend(tool.sightings(&deviations));
        for sighting in worded {
            sightings.push(Sighting { subject: Some(clip(&tool.name, MAX_NAME_CHARS)), ..sighting });
        }
        if !is_dropped {
            offered.push(tool.clone());
        }
    }
    (offered, sightings)
}

/// The quirks of one tool. Those of its deviations have no words yet.
fn quirks(tool: &Tool, is_modern: bool, profile: &Profile) -> Vec<Sighting> {
    let mut sightings = Vec::new();
    for (quirk, detail) in &tool.quirks {
        if quirk.applies(is_modern) {
            sightings.push(quirk.seen(detail));
        }
    }
    for &deviation in &tool.deviations {
        let deviation = Deviation { is_modern, ..deviation };
        if profile.notices(deviation) {
            sightings.push(Sighting::of(deviation, String::new()));
        }
    }
    sightings
}

/// By their place in the list, the tools that have to give way to another of the same name.
fn twins(listed: &[Arc<Tool>], profile: &Profile) -> HashMap<usize, Sighting> {
    let naming = profile.naming();
    let mut twins = HashMap::new();
    if let Some(naming) = naming {
        for index in losers(listed, naming.same_after_renaming, |name| naming.renamed(name).into()) {
            let name = clip(&naming.renamed(&listed[index].name), MAX_NAME_CHARS);
            twins.insert(index, Quirk::NameCollides.seen(format!("the client names it and another tool \"{name}\"")));
        }
    }
    // A duplicate is reported also to a client that keeps both.
    let fate = naming.map(|naming| naming.same_name).filter(|fate| fate.costs_a_tool()).unwrap_or(Twins::KeepsFirst);
    for index in losers(listed, fate, Cow::Borrowed) {
        twins.insert(index, Quirk::NameDuplicate.seen("another tool has the same name"));
    }
    twins
}

fn losers<'a>(listed: &'a [Arc<Tool>], fate: Twins, name_for: impl Fn(&'a str) -> Cow<'a, str>) -> Vec<usize> {
    let mut first_and_last = HashMap::new();
    for (index, tool) in listed.iter().enumerate() {
        first_and_last.entry(name_for(&tool.name)).or_insert((index, index)).1 = index;
    }
    let mut losers = Vec::new();
    if first_and_last.len() < listed.len() {
        for (index, tool) in listed.iter().enumerate() {
            if first_and_last.get(&name_for(&tool.name)).is_some_and(|&places| fate.loses(index, places)) {
                losers.push(index);
            }
        }
    }
    losers
}
