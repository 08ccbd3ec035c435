//! What a client saw of a server beyond its tools.

use super::{Stop, Widget};
use crate::base::json::Canonical;
use crate::model::change::Rechecks;
use crate::model::exchange::ExchangeRef;
use crate::model::feature::Feature;
use crate::model::reply::Reply;

/// `None` and empty for what the server does not offer, or the client did not look at.
#[derive(Clone, Debug, Default)]
pub struct Features {
    pub resources: Option<Offer>,
    pub prompts: Option<Offer>,
    pub widgets: Vec<Widget>,
    /// Only if the run keeps the catalogue.
    pub inventory: Option<Inventory>,
}

/// The entries of the lists beside the tools. `None` for a list that was not read to its end.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub prompts: Option<Vec<Canonical>>,
    pub templates: Option<Vec<Canonical>>,
    /// The URIs of the widgets that `resources/list` has.
    pub listed_widgets: Vec<String>,
    /// The URIs of the widgets that the client's tools name. `None` if another client looks after those.
    pub linked_widgets: Option<Vec<String>>,
    pub rechecks: Rechecks,
}

/// A server's resources, or its prompts.
#[derive(Clone, Debug)]
pub struct Offer {
    /// How many are listed. `None` if the server declares none, so that only the operator's were asked for.
    pub listed: Option<Result<usize, Stop>>,
    /// Whether it is the first page that failed, and that was asked for beside `tools/list`.
    pub failed_beside_tools: bool,
    /// The first page, if it is marked for sharing between users.
    pub public_page: Option<ExchangeRef>,
    /// What the SDKs would refuse in one of its entries.
    pub entry_flaw: Option<String>,
    /// Those that were fetched unasked, each after its URI or name.
    pub samples: Vec<(String, Reply)>,
    /// The replies for the contract's entries, in their order.
    pub asked: Vec<Reply>,
    /// The reply for one that does not exist.
    pub unknown: Option<Reply>,
    /// The reply to a request for an argument's suggestions, after the name of its prompt or template.
    pub completion: Option<(String, Reply)>,
}

impl Features {
    pub fn of(&self, feature: Feature) -> Option<&Offer> {
        match feature {
            Feature::Resources => self.resources.as_ref(),
            Feature::Prompts => self.prompts.as_ref(),
        }
    }
}
