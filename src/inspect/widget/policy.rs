//! The Content-Security-Policy that a host builds from what a widget declares.

use serde_json::Value;
use url::Url;

use crate::base::json;
use crate::inspect::csp;
use crate::model::profile::behaviour::Apps;
use crate::model::record::LoadKind;

pub const OPENAI_KEY: &str = "openai/widgetCSP";

/// The sources of each kind.
#[derive(Debug)]
pub struct Policy {
    /// Where the page runs.
    pub sandbox: Url,
    connect: Vec<String>,
    resource: Vec<String>,
    frame: Vec<String>,
    base: Vec<String>,
}

impl Policy {
    /// `meta` is that of the content item. A host of the draft falls back on `listed`, that of the list's entry.
    pub fn of(meta: &Value, listed: &Value, host: &Apps) -> Option<Self> {
        let standard = if meta["ui"]["csp"].is_null() { &listed["ui"]["csp"] } else { &meta["ui"]["csp"] };
        let sources = |key: &str, openai_key: &str| {
            let mut sources = json::strings(&standard[key]);
            if host.openai {
                sources.extend(json::strings(&meta[OPENAI_KEY][openai_key]));
            }
            // Anything else could add a keyword or a directive.
            sources.retain(|source| source.chars().all(|c| c.is_ascii_graphic() && !";,'\"".contains(c)));
            sources.into_iter().map(str::to_owned).collect::<Vec<_>>()
        };
        Some(Self {
            sandbox: Url::parse(&format!("https://widget.{}/", host.sandbox)).ok()?,
            connect: sources("connectDomains", "connect_domains"),
            resource: sources("resourceDomains", "resource_domains"),
            frame: if host.frames { sources("frameDomains", "frame_domains") } else { Vec::new() },
            base: sources("baseUriDomains", ""),
        })
    }

    pub fn allows(&self, kind: LoadKind, url: &Url) -> bool {
        let sources = if kind == LoadKind::Frame { &self.frame } else { &self.resource };
        sources.iter().any(|source| csp::allows(source, &self.sandbox, url, false))
    }

    /// For a script or a style sheet. After a redirect, the path of a source no longer counts.
    pub fn allows_redirect_to(&self, url: &Url) -> bool {
        self.resource.iter().any(|source| csp::allows(source, &self.sandbox, url, true))
    }

    /// The header. Hosts differ on `eval`, `blob:` and `data:`, and nothing says how, so these are let through.
    pub fn header(&self) -> String {
        let [connect, resource, frame, base] =
            [&self.connect, &self.resource, &self.frame, &self.base].map(|sources| sources.join(" "));
        let own = format!("'self' data: blob: {resource}");
        format!(
            "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' {own}; style-src 'unsafe-inline' {own}; \
             img-src {own}; font-src {own}; media-src {own}; connect-src 'self' data: blob: {connect}; \
             frame-src {frame}; base-uri 'self' {base}"
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::profile::Library;

    #[test]
    fn each_host_reads_its_own_keys_and_no_source_adds_a_directive() {
        let meta = json!({
            "ui": {"csp": {"resourceDomains": ["https://*.a.test", "x; script-src *"], "frameDomains": ["f.test"]}},
            OPENAI_KEY: {"resource_domains": ["https://o.test"]},
        });
        for (name, takes_all) in [("claude", false), ("chatgpt", true)] {
            let profile = Library::load().unwrap().named(name).unwrap();
            let policy = Policy::of(&meta, &Value::Null, &profile.behaviour.apps).unwrap();
            let allows = |kind, url: &str| policy.allows(kind, &url.parse().unwrap());
            assert!(
                allows(LoadKind::Script, "https://cdn.a.test/x.js") && !allows(LoadKind::Script, "https://a.test/")
            );
            assert_eq!(allows(LoadKind::Script, "https://o.test/x.js"), takes_all);
            assert_eq!(allows(LoadKind::Frame, "https://f.test/"), takes_all);
            assert!(!policy.header().contains("script-src *"));
        }
    }
}
