//! Judges the answers to what a client with the old catalogue would still ask.

use crate::check::apps::loading;
use crate::check::{Verdict, features};
use crate::inspect::widget::{self, plain_type};
use crate::model::change::Held;
use crate::model::describe;
use crate::model::record::Asset;
use crate::model::reply::Reply;
use crate::model::tool::schema::Fit;

/// Whether the reply says nothing of the item that was asked for.
pub fn is_inconclusive(reply: &Reply) -> bool {
    features::shows_nothing(reply)
}

/// `old_type` is the type that the page had.
pub fn widget(uri: &str, old_type: Option<&str>, reply: &Reply) -> Held {
    if is_inconclusive(reply) {
        return Held::Unknown(describe::outcome(&reply.exchange));
    }
    let Some(result) = reply.result() else { return Held::Broken(reply.complaint().unwrap_or_default()) };
    let mime_type = match widget::content(result, uri) {
        Ok((item, _)) => item["mimeType"].as_str().unwrap_or_default(),
        Err(problem) => return Held::Broken(problem),
    };
    match old_type {
        Some(old) if plain_type(old) != plain_type(mime_type) => {
            Held::Broken(format!("its type is now \"{mime_type}\""))
        }
        _ => Held::Holds,
    }
}

pub fn asset(asset: &Asset) -> Held {
    let finding = loading::asset(asset, None);
    if finding.verdict == Verdict::Pass {
        Held::Holds
    } else if finding.untested || asset.answer.error.is_some() {
        Held::Unknown(finding.message)
    } else {
        Held::Broken(finding.message)
    }
}

pub fn result(fit: Fit) -> Held {
    match fit {
        Fit::Fits => Held::Holds,
        Fit::Breaks(problem) => Held::Broken(problem),
        Fit::Unknown(why) => Held::Unknown(why),
    }
}
