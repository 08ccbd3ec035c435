//! Builds, on another core, what a default run would otherwise stop to build when it first needs it.
//!
//! All of it is built once and shared, so a run that gets there first loses nothing.

use serde_json::json;

use crate::base::secrets::Secrets;
use crate::model::mcp::TOOL_CALL;
use crate::model::profile::behaviour::ShapesOf;
use crate::model::profile::{DEFAULTS, Library};
use crate::model::shape;
use crate::model::tool::schema;

pub fn start() {
    std::thread::Builder::new().spawn(build).ok();
}

/// In the order in which a run needs them.
fn build() {
    Secrets::default().learn_fields("");
    let Ok(library) = Library::load() else { return };
    // The run reads the profiles from the first.
    let profiles: Vec<_> = DEFAULTS.iter().rev().filter_map(|name| library.named(name).ok()).collect();
    shape::message(TOOL_CALL);
    for profile in profiles {
        for shapes in [profile.behaviour.shapes.sign_in, profile.behaviour.shapes.session] {
            if let ShapesOf::Client(table) = shapes {
                table.file();
            }
        }
    }
    schema::defect(&json!({}));
}
