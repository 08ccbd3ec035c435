//! A widget of MCP Apps, as one host finds it.

use std::sync::Arc;

use serde_json::Value;
use url::Url;

use crate::model::exchange::ExchangeRef;
use crate::model::reply::Reply;

#[derive(Clone, Debug)]
pub struct Widget {
    pub uri: String,
    /// The first tool that names it, and that tool's `_meta`.
    pub tool: String,
    pub tool_meta: Value,
    /// The `_meta` of its entry in `resources/list`.
    pub listed_meta: Value,
    /// The URL by which the host knows the server.
    pub endpoint: Url,
    pub reply: Reply,
    /// Else why the reply holds none.
    pub page: Result<WidgetPage, String>,
    pub assets: Vec<Asset>,
    /// With `--render`. `Err` says why the browser could not show it.
    pub rendering: Option<Result<Rendering, String>>,
}

#[derive(Clone, Debug, Default)]
pub struct WidgetPage {
    pub mime_type: String,
    pub meta: Value,
    pub loads: Vec<Load>,
    /// Whether its text, or that of one of its assets, has a way to talk to the host.
    pub names_a_bridge: bool,
    /// Whether it loads scripts, or its own scripts may. Then its text is not all of its code.
    pub has_more_code: bool,
}

/// Something that a page loads without any script deciding so.
#[derive(Clone, Debug, PartialEq)]
pub struct Load {
    pub kind: LoadKind,
    /// `Err` holds a relative URL, which leads into the host's sandbox.
    pub url: Result<Url, String>,
    pub needs_cors: bool,
    pub is_module: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoadKind {
    Script,
    Style,
    /// An image, a font, a sound or a film.
    Media,
    Frame,
}

/// A script or a style sheet, asked for as the host's sandbox would.
#[derive(Clone, Debug)]
pub struct Asset {
    pub load: Load,
    pub answer: ExchangeRef,
}

/// What happened in the browser.
#[derive(Clone, Debug, Default)]
pub struct Rendering {
    /// The URLs that the Content-Security-Policy kept out.
    pub blocked: Vec<String>,
    /// The requests that drew an error, or an answer that the browser refused, in words.
    pub failed: Vec<String>,
    pub script_errors: Vec<String>,
    pub has_shaken_hands: bool,
    /// What was wrong with its `ui/initialize`.
    pub refusal: Option<String>,
    /// The height that it last reported.
    pub height: Option<f64>,
    /// Whether it was given a tool's result.
    pub was_fed: bool,
    /// Whether it asked for something that we do not send, or could not reach. What follows may be our doing.
    pub was_hampered: bool,
    /// A PNG in base64.
    pub screenshot: Option<Arc<str>>,
}
