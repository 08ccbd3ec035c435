//! From the record to a snapshot of the catalogue, without secrets and without the server's address.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

use crate::base::json::{self, Canonical};
use crate::base::secrets::{Secrets, credentials_in};
use crate::check::changes::live;
use crate::model::change::{Held, Recheck, Rechecks};
use crate::model::contract::{Contract, Credential};
use crate::model::feature::Feature;
use crate::model::record::{Asset, Inventory, Journey, LoadKind, Record, ScopeVisit};
use crate::model::snapshot::{self, Address, AssetEntry, Entries, Reach, Section, Snapshot, View, Viewer, WidgetEntry};
use crate::model::tool::Tool;
use crate::model::tool::schema::Fit;

/// What a run has seen of the catalogue.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Seen {
    pub snapshot: Snapshot,
    /// What it has tried of the earlier one.
    #[serde(skip)]
    pub rechecks: BTreeMap<Viewer, Rechecks>,
}

struct Taker<'a> {
    contract: &'a Contract,
    secrets: &'a Secrets,
    address: Address,
    /// Each tool is cleaned once, however many see it.
    tools: HashMap<*const Tool, (Arc<str>, Canonical)>,
}

pub fn take(record: &Record, contract: &Contract, secrets: &Secrets, endpoint: &Url) -> Seen {
    let mut taker = Taker { contract, secrets, address: Address::of(endpoint), tools: HashMap::new() };
    let mut seen = Seen::default();
    let stand_in = contract.stand_in().map(|scope| scope.name.as_str());
    for journey in &record.journeys {
        let credential = if journey.sign_in.stand_in().is_some() { stand_in } else { None };
        taker.add(&mut seen, Viewer::Client(journey.profile.name.clone()), journey, credential);
    }
    for visit in &record.scopes {
        let viewer = Viewer::Scope(visit.name.clone());
        if is_turned_away(visit) {
            let sections = [Section::Tools, Section::Prompts, Section::Templates].map(|one| (one, Entries::new()));
            seen.snapshot.views.insert(viewer, View { sections: sections.into(), ..View::default() });
        } else {
            let has_one = contract.scope(&visit.name).is_some_and(|scope| scope.credential != Credential::Anonymous);
            taker.add(&mut seen, viewer, &visit.journey, has_one.then_some(&visit.name));
        }
    }
    seen
}

fn is_turned_away(visit: &ScopeVisit) -> bool {
    visit.journey.catalogue.is_none() && visit.tool_names().is_some()
}

impl Taker<'_> {
    /// A journey that did not get all the tools has no view.
    fn add(&mut self, seen: &mut Seen, viewer: Viewer, journey: &Journey, credential: Option<&str>) {
        let Some(catalogue) = &journey.catalogue else { return };
        let mut view = View { reach: self.reach(journey, credential), ..View::default() };
        view.sections.insert(Section::Tools, self.tools(&catalogue.listed));
        if let Some(parts) = journey.handshake.as_ref().and_then(|handshake| handshake.introduction.as_ref()) {
            let named = [snapshot::CAPABILITIES, snapshot::INSTRUCTIONS].into_iter().zip(parts);
            let entries = named.map(|(name, part)| (name.into(), self.clean(part.parse())));
            view.sections.insert(Section::Server, entries.collect());
        }
        for call in journey.calls.iter().flatten().filter(|call| matches!(call.result_fit, Some(Fit::Breaks(_)))) {
            view.misfits.insert(self.secrets.redact_name(&call.tool));
        }
        if let Some(inventory) = &journey.features.inventory {
            let sections = [
                (Section::Prompts, inventory.prompts.as_ref().map(|prompts| self.listed(prompts, "name"))),
                (Section::Templates, inventory.templates.as_ref().map(|all| self.listed(all, "uriTemplate"))),
                (Section::Resources, self.named_resources(journey)),
                (Section::Widgets, self.widgets(journey, inventory)),
            ];
            view.sections.extend(sections.into_iter().filter_map(|(section, entries)| Some((section, entries?))));
            let rechecks = inventory.rechecks.iter().map(|(what, held)| self.recheck(what, held));
            seen.rechecks.insert(viewer.clone(), rechecks.collect());
        }
        seen.snapshot.views.insert(viewer, view);
    }

    fn reach(&self, journey: &Journey, credential: Option<&str>) -> Reach {
        let sign_in = &journey.sign_in;
        // A token's answer may leave out its scope if that is what was asked for.
        let asked = sign_in.grant.as_ref().map(|_| sign_in.scope.as_deref().unwrap_or_default());
        let mut scopes = sign_in.granted_scope().or(asked);
        if credential.is_none() && journey.has_credential() {
            scopes.get_or_insert("");
        }
        Reach {
            credential: credential.map(str::to_owned),
            oauth_scopes: scopes.map(|scopes| Reach::scopes_in(&self.address.hide(&self.secrets.redact_name(scopes)))),
        }
    }

    fn clean(&self, mut definition: Value) -> Canonical {
        self.secrets.redact_definition("", &mut definition);
        sort_sets(&mut definition);
        self.address.hide_in(&Canonical::new(definition))
    }

    fn clean_text(&self, text: &str) -> String {
        self.address.hide(&self.secrets.redact_exactly(text))
    }

    fn tools(&mut self, tools: &[Arc<Tool>]) -> Entries {
        let mut entries = Entries::new();
        for tool in tools.iter().filter(|tool| !tool.name.is_empty()) {
            let key = Arc::as_ptr(tool);
            if !self.tools.contains_key(&key) {
                self.tools.insert(key, (self.secrets.redact_name(&tool.name).into(), self.clean(tool.parse())));
            }
            let (name, definition) = self.tools[&key].clone();
            insert(&mut entries, name, definition);
        }
        entries
    }

    fn listed(&self, list: &[Canonical], id_field: &str) -> Entries {
        let mut entries = Entries::new();
        for definition in list.iter().map(Canonical::parse) {
            let Some(id) = json::text(&definition[id_field]) else { continue };
            let name = if id_field == "name" { self.secrets.redact_name(id) } else { self.clean_text(id) };
            insert(&mut entries, name.into(), self.clean(definition));
        }
        entries
    }

    /// Those of the contract that can be read. Their content is data, and is not kept.
    fn named_resources(&self, journey: &Journey) -> Option<Entries> {
        let named = self.contract.items(Feature::Resources);
        let replies = journey.features.resources.as_ref().map_or(&[][..], |offer| &offer.asked);
        if replies.len() != named.len() || replies.iter().any(live::is_inconclusive) {
            return None;
        }
        let mut entries = Entries::new();
        for (entry, reply) in named.iter().zip(replies) {
            if let (Some(uri), Some(result)) = (entry.params["uri"].as_str(), reply.result()) {
                let definition = json!({"mimeType": result["contents"][0]["mimeType"]});
                insert(&mut entries, self.clean_text(uri).into(), self.clean(definition));
            }
        }
        Some(entries)
    }

    /// Those that cannot be read are left out.
    fn widgets(&self, journey: &Journey, inventory: &Inventory) -> Option<Entries> {
        let mut widgets: BTreeMap<&String, WidgetEntry> =
            inventory.listed_widgets.iter().map(|uri| (uri, WidgetEntry::default())).collect();
        for uri in inventory.linked_widgets.as_ref()? {
            widgets.entry(uri).or_default().linked = true;
        }
        for widget in &journey.features.widgets {
            match &widget.page {
                Ok(page) => {
                    let entry = widgets.entry(&widget.uri).or_default();
                    entry.mime_type = Some(page.mime_type.clone());
                    entry.assets = widget.assets.iter().filter_map(|asset| self.asset(asset)).collect();
                }
                Err(_) if live::is_inconclusive(&widget.reply) => {}
                Err(_) => drop(widgets.remove(&widget.uri)),
            }
        }
        Some(widgets.iter().map(|(uri, entry)| (self.clean_text(uri).into(), self.clean(json!(entry)))).collect())
    }

    /// One that was served, and that can be asked for again without a secret.
    fn asset(&self, asset: &Asset) -> Option<AssetEntry> {
        let url = asset.load.url.as_ref().ok()?;
        // A hash in the path is how bundlers name their files.
        let mut pathless = url.clone();
        pathless.set_path("");
        let has_a_secret =
            !credentials_in(&pathless).is_empty() || self.secrets.redact_exactly(url.as_str()) != url.as_str();
        if has_a_secret || live::asset(asset) != Held::Holds {
            return None;
        }
        let load = &asset.load;
        let url = self.address.hide(url.as_str());
        Some(AssetEntry { url, script: load.kind == LoadKind::Script, module: load.is_module, cors: load.needs_cors })
    }

    fn recheck(&self, what: &Recheck, held: &Held) -> (Recheck, Held) {
        let what = match what {
            Recheck::Widget(uri) => Recheck::Widget(self.address.hide(uri)),
            Recheck::Asset(url) => Recheck::Asset(self.address.hide(url)),
            Recheck::Result(_) => what.clone(),
        };
        let held = match held {
            Held::Holds => Held::Holds,
            Held::Broken(why) => Held::Broken(self.secrets.redact(why)),
            Held::Unknown(why) => Held::Unknown(self.secrets.redact(why)),
        };
        (what, held)
    }
}

/// Of two entries with one name, the same one is kept whatever their order.
fn insert(entries: &mut Entries, name: Arc<str>, definition: Canonical) {
    if entries.get(&name).is_none_or(|known| definition < *known) {
        entries.insert(name, definition);
    }
}

/// Some servers write these lists from hash sets, in another order at each start.
fn sort_sets(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                sort_sets(item);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                match (key.as_str(), member) {
                    ("required" | "enum" | "type" | "tags", Value::Array(items)) => {
                        items.sort_by_cached_key(Value::to_string);
                    }
                    ("const" | "default" | "examples", _) => {}
                    (_, member) => sort_sets(member),
                }
            }
        }
        _ => {}
    }
}
