//! A request of a page, which waits for our answer.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use url::Url;

use super::Chromium;
use crate::base::json;
use crate::model::exchange::{Fetched, Kind, Request};

/// These describe the bytes on the wire, and the browser is given the decoded body.
const FRAMING_HEADERS: [&str; 4] = ["content-encoding", "content-length", "transfer-encoding", "connection"];

/// What a page wants a request for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    /// The tab's own page.
    Page,
    /// The page of a frame or a pop-up.
    Frame,
    /// A script or a style sheet.
    Code,
    /// What a script asks for.
    Data,
    Image,
    /// What no page needs in order to work: fonts, media, beacons and reports.
    Other,
}

pub struct Paused {
    id: Value,
    pub resource: Resource,
    /// With the browser's cookies. `None` if it is no HTTP request.
    pub request: Option<Request>,
}

impl Paused {
    /// From the parameters of `Fetch.requestPaused`.
    pub(super) fn read(params: &Value, main_frame: &str) -> Self {
        let resource = match params["resourceType"].as_str().unwrap_or_default() {
            "Document" if params["frameId"] == main_frame => Resource::Page,
            "Document" => Resource::Frame,
            "Script" | "Stylesheet" => Resource::Code,
            "XHR" | "Fetch" | "Preflight" | "Other" => Resource::Data,
            "Image" => Resource::Image,
            _ => Resource::Other,
        };
        Self { id: params["requestId"].clone(), resource, request: request_in(&params["request"]) }
    }

    pub async fn answer(&self, browser: &Chromium, Fetched { exchange, body }: &Fetched) {
        let Some(status) = exchange.status().filter(|_| exchange.error.is_none()) else {
            return self.refuse(browser).await;
        };
        self.fulfil(browser, status, exchange.headers().collect(), body).await;
    }

    /// Answers with something that no server has sent.
    pub async fn fulfil(&self, browser: &Chromium, status: u16, given: Vec<(&str, &str)>, body: &[u8]) {
        let mut headers = Vec::new();
        for (name, value) in given {
            if !FRAMING_HEADERS.contains(&name) {
                headers.push(json!({"name": name, "value": value}));
            }
        }
        // Without a phrase, the browser takes only the statuses that it knows.
        let mut answer =
            json!({"requestId": self.id, "responseCode": status, "responsePhrase": "-", "responseHeaders": headers});
        answer["body"] = STANDARD.encode(body).into();
        if browser.call("Fetch.fulfillRequest", answer).await.is_err() {
            self.refuse(browser).await;
        }
    }

    /// The page is told that the request was cancelled, and stays as it is.
    pub async fn refuse(&self, browser: &Chromium) {
        browser.call("Fetch.failRequest", json!({"requestId": self.id, "errorReason": "Aborted"})).await.ok();
    }
}

fn request_in(written: &Value) -> Option<Request> {
    let url = format!("{}{}", written["url"].as_str()?, written["urlFragment"].as_str().unwrap_or_default());
    let mut request =
        Request::new("", Kind::Browser, written["method"].as_str()?.parse().ok()?, &Url::parse(&url).ok()?);
    for (name, value) in written["headers"].as_object()? {
        request.headers.set(name, value.as_str()?);
    }
    let mut body = Vec::new();
    for part in json::items(&written["postDataEntries"]) {
        body.extend(STANDARD.decode(part["bytes"].as_str().unwrap_or_default()).ok()?);
    }
    request.body = body.into();
    request.options.manual_redirects = true;
    Some(request)
}
