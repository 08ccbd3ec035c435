//! One key, `ui.domain`, whose format each host defines.

use url::Url;

use super::by_evidence;
use crate::base::{json, text};
use crate::check::Finding;
use crate::inspect::widget::domain;
use crate::model::profile::Key;
use crate::model::profile::behaviour::DomainRule;
use crate::model::record::{AddressWaiver, Journey, Widget};

pub fn judge(journey: &Journey, widget: &Widget) -> Option<Finding> {
    let host = &journey.profile.behaviour.apps;
    let meta = &widget.page.as_ref().ok()?.meta;
    let alias = json::text(&meta["openai/widgetDomain"]).filter(|_| host.openai);
    let Some(stated) = alias.or(json::text(&meta["ui"]["domain"])) else {
        return Some(Finding::pass("none is set"));
    };
    let quoted = text::excerpt(stated);
    let problem = match host.domain {
        DomainRule::Origin if !Url::parse(stated).is_ok_and(|url| url.scheme() == "https") => {
            format!("the widget's domain is \"{quoted}\", and this host asks for an origin with https://")
        }
        DomainRule::UrlHash if !domain::is_right(stated, &widget.endpoint, &host.sandbox) => {
            let right = domain::hashed(widget.endpoint.as_str(), &host.sandbox);
            let wrong = match domain::near_miss(stated, &widget.endpoint, &host.sandbox) {
                Some((url, how)) => format!("is the digest of {}, which is the server's URL {how}", url.trim_end()),
                None if !domain::is_well_formed(stated, &host.sandbox) => format!("is \"{quoted}\""),
                None if matches!(
                    journey.address_waiver,
                    Some(AddressWaiver::Loopback | AddressWaiver::AllowPrivate)
                ) =>
                {
                    return Some(Finding::untested("ui.domain is a digest of another URL, perhaps of the public one"));
                }
                None => "is the digest of another URL".to_owned(),
            };
            format!("ui.domain {wrong}; the host shows an error unless it is {right}")
        }
        DomainRule::Any | DomainRule::Origin | DomainRule::UrlHash => {
            return Some(Finding::pass("of the host's format"));
        }
    };
    Some(by_evidence(&journey.profile, Key::AppsDomain, problem))
}
