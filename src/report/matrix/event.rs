//! A pass or a failure at a point in time, with what is known of the run that saw it.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

/// A line's time. Within one second, its place in the input decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub Timestamp, pub u64);

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.strftime("%FT%TZ"))
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    #[serde(rename = "timestamp")]
    pub when: Moment,
    pub run_id: Option<Arc<str>>,
    pub server_version: Option<Arc<str>>,
    pub client_runtime_version: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deploy_id: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dimension: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_attribution: Option<Arc<str>>,
    /// Each client of the run that was given tools, and their digest.
    #[serde(skip)]
    pub catalogues: Arc<[(Box<str>, Box<str>)]>,
}

impl Event {
    /// Whose the failure is, if that is known.
    pub fn party(&self) -> Option<&str> {
        self.failure_attribution.as_deref().filter(|party| !["unknown", "server_verified"].contains(party))
    }

    /// A failure's own line has the cause, and its run's summary knows the server.
    pub fn merged(&self, other: &Self) -> Self {
        let (own, more) =
            if self.dimension.is_none() && other.dimension.is_some() { (other, self) } else { (self, other) };
        let mut merged = own.clone();
        merged.server_version = merged.server_version.or(more.server_version.clone());
        merged.deploy_id = merged.deploy_id.or(more.deploy_id.clone());
        if merged.catalogues.is_empty() {
            merged.catalogues = more.catalogues.clone();
        }
        merged
    }
}
