//! Reads the tools that a server lists, as one client takes them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::listing::Page;
use crate::base::text::clip;
use crate::model::exchange::ExchangeRef;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::{MAX_SIGHTINGS, Quirk, Sighting};
use crate::model::record::{Catalogue, Cause, Journey, Stop};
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
    let duplicate = (Quirk::NameDuplicate, "another tool has the same name".to_owned());
    let mut names = HashSet::new();
    let mut counts: HashMap<Quirk, usize> = HashMap::new();
    let mut offered = Vec::new();
    let mut sightings = Vec::new();
    for tool in listed {
        let mut quirks: Vec<&(Quirk, String)> =
            tool.quirks.iter().filter(|(quirk, _)| quirk.applies(is_modern)).collect();
        if !names.insert(tool.name.as_str()) {
            quirks.push(&duplicate);
        }
        let mut is_dropped = tool.defect.is_some() && journey.profile.behaviour.mcp.drops_invalid_schemas;
        for (quirk, detail) in quirks {
            is_dropped |= journey.quirks.reaction(*quirk) == Reaction::DropsTool;
            let count = counts.entry(*quirk).or_default();
            *count += 1;
            if *count <= MAX_SIGHTINGS {
                sightings.push(Sighting { subject: Some(clip(&tool.name, MAX_NAME_CHARS)), ..quirk.seen(detail) });
            }
        }
        if !is_dropped {
            offered.push(tool.clone());
        }
    }
    (offered, sightings)
}
