//! One tab of the browser: where it goes, what happens in it, and scripts of ours that run beside the page's.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{MutexGuard, mpsc};
use tokio::time::timeout;
use url::Url;

use super::{Chromium, Paused, devtools};
use crate::base::json;

pub(super) const EVENTS: &[&str] = &[
    "Fetch.requestPaused",
    "Page.frameRequestedNavigation",
    "Page.javascriptDialogOpening",
    "Runtime.exceptionThrown",
    "Audits.issueAdded",
    "Log.entryAdded",
];
const MAX_FRAMES: usize = 12;
const LEAST_TIME_TO_OPEN: Duration = Duration::from_secs(15);

pub enum Event {
    Request(Box<Paused>),
    /// A page sets off for this URL. Unless it is an HTTP one, no request follows.
    Navigation(Url),
    /// `alert` or its like, which blocks the page until it is dismissed.
    Dialog(String),
    ScriptError(String),
    /// The browser will not use an answer, for its CORS headers, its type or its digest. In the browser's words.
    Refused(String),
    /// A Content-Security-Policy has blocked something. Inline code has no URL.
    Blocked {
        directive: String,
        url: Option<Url>,
    },
}

/// What happens in a tab. As long as this is held, no other tab is opened.
pub struct Events<'a> {
    incoming: MutexGuard<'a, mpsc::Receiver<devtools::Event>>,
    main_frame: String,
}

pub struct Tab<'a> {
    pub browser: &'a Chromium,
    session: String,
}

impl Chromium {
    /// Waits until the browser is free, and opens a blank tab.
    pub async fn open_tab(&self, time_limit: Duration) -> Result<(Tab<'_>, Events<'_>), String> {
        let mut incoming = self.events.lock().await;
        let opened = timeout(time_limit.max(LEAST_TIME_TO_OPEN), self.replace_tabs()).await;
        let (tab, main_frame) = opened.map_err(|_| "the browser does not answer")??;
        // The requests of earlier tabs are left unanswered.
        while incoming.try_recv().is_ok() {}
        Ok((tab, Events { incoming, main_frame }))
    }

    /// Returns the one new tab, and the id of its main frame.
    async fn replace_tabs(&self) -> Result<(Tab<'_>, String), String> {
        self.close_tabs().await;
        let blank = json!({"url": "about:blank", "browserContextId": self.context});
        let target = self.call("Target.createTarget", blank).await?["targetId"].take();
        let attached = self.call("Target.attachToTarget", json!({"targetId": target, "flatten": true})).await?;
        let tab = Tab { browser: self, session: attached["sessionId"].as_str().unwrap_or_default().to_owned() };
        for method in ["Page.enable", "Runtime.enable", "Audits.enable"] {
            tab.call(method, json!({})).await?;
        }
        tab.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true})).await?;
        // A tab's main frame has the id of its target.
        Ok((tab, target.as_str().unwrap_or_default().to_owned()))
    }

    /// Closes every tab and pop-up, so that no script runs on.
    pub async fn close_tabs(&self) {
        let Ok(listed) = self.call("Target.getTargets", json!({})).await else { return };
        for target in json::items(&listed["targetInfos"]) {
            if target["type"] == "page" && target["browserContextId"] == self.context {
                self.call("Target.closeTarget", json!({"targetId": target["targetId"]})).await.ok();
            }
        }
    }
}

impl Events<'_> {
    /// `None` once the browser has ended.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            let devtools::Event { method, params } = self.incoming.recv().await?;
            if let Some(event) = self.read(&method, &params) {
                return Some(event);
            }
        }
    }

    fn read(&self, method: &str, params: &Value) -> Option<Event> {
        match method {
            "Fetch.requestPaused" => Some(Event::Request(Box::new(Paused::read(params, &self.main_frame)))),
            "Page.frameRequestedNavigation" => Some(Event::Navigation(Url::parse(params["url"].as_str()?).ok()?)),
            "Page.javascriptDialogOpening" => Some(Event::Dialog(params["message"].as_str()?.to_owned())),
            "Runtime.exceptionThrown" => {
                let details = &params["exceptionDetails"];
                let error = details["exception"]["description"].as_str().or(details["text"].as_str())?;
                Some(Event::ScriptError(error.lines().next()?.to_owned()))
            }
            "Log.entryAdded" => {
                let entry = &params["entry"];
                let words = entry["text"].as_str()?;
                let is_a_refusal =
                    entry["level"] == "error" && (entry["source"] == "javascript" || entry["source"] == "security");
                // What a policy blocks comes as an issue too, which says more.
                (is_a_refusal && !words.contains("Content Security Policy")).then(|| Event::Refused(words.to_owned()))
            }
            _ => {
                let violation = &params["issue"]["details"]["contentSecurityPolicyIssueDetails"];
                let directive = violation["violatedDirective"].as_str()?;
                let url = violation["blockedURL"].as_str().and_then(|url| Url::parse(url).ok());
                let blocked = Event::Blocked { directive: directive.to_owned(), url };
                if violation["isReportOnly"] == true { None } else { Some(blocked) }
            }
        }
    }
}

impl Tab<'_> {
    async fn call(&self, method: &str, params: Value) -> Result<Value, String> {
        self.browser.tools.call(Some(&self.session), method, params).await
    }

    /// Returns once the page has begun to load, so its requests must be answered meanwhile.
    pub async fn go_to(&self, url: &Url) -> Result<(), String> {
        self.call("Page.navigate", json!({"url": url.as_str()})).await.map(drop)
    }

    /// Asks for `Event::Refused`.
    pub async fn report_refusals(&self) -> Result<(), String> {
        self.call("Log.enable", json!({})).await.map(drop)
    }

    /// Has a script run in each page and frame from now on, before their own.
    pub async fn run_first(&self, source: &str) -> Result<(), String> {
        self.call("Page.addScriptToEvaluateOnNewDocument", json!({"source": source})).await.map(drop)
    }

    /// The ids of the page's frames, the main one first.
    pub async fn frames(&self) -> Result<Vec<String>, String> {
        let tree = self.call("Page.getFrameTree", json!({})).await?;
        let mut nodes = vec![&tree["frameTree"]];
        let mut frames = Vec::new();
        while let Some(node) = nodes.pop()
            && frames.len() < MAX_FRAMES
        {
            frames.push(node["frame"]["id"].as_str().unwrap_or_default().to_owned());
            nodes.extend(json::items(&node["childFrames"]).iter().rev());
        }
        Ok(frames)
    }

    /// Calls a JavaScript function in a frame. It shares the page's elements but not its variables, so the page cannot
    /// change what it does. Its own variables last as long as the frame's document.
    pub async fn run(&self, frame: &str, function: &str, argument: Value) -> Result<Value, String> {
        let world = self.call("Page.createIsolatedWorld", json!({"frameId": frame, "worldName": "mcp-smoke"})).await?;
        let call = json!({
            "functionDeclaration": function,
            "executionContextId": world["executionContextId"],
            "arguments": [{"value": argument}],
            "returnByValue": true,
            "userGesture": true,
        });
        let mut outcome = self.call("Runtime.callFunctionOn", call).await?;
        match outcome.get("exceptionDetails") {
            Some(details) => Err(details["exception"]["description"].as_str().unwrap_or_default().to_owned()),
            None => Ok(outcome["result"]["value"].take()),
        }
    }

    /// Presses Enter in the field that has the focus.
    pub async fn press_enter(&self) -> Result<(), String> {
        for (kind, text) in [("keyDown", "\r"), ("keyUp", "")] {
            let key = json!({"type": kind, "key": "Enter", "code": "Enter", "windowsVirtualKeyCode": 13, "text": text});
            self.call("Input.dispatchKeyEvent", key).await?;
        }
        Ok(())
    }

    pub async fn dismiss_dialog(&self) {
        self.call("Page.handleJavaScriptDialog", json!({"accept": false})).await.ok();
    }

    /// What the tab shows, as a PNG in base64. `size` is the width and the height of its top left part.
    pub async fn screenshot(&self, size: Option<(f64, f64)>) -> Result<String, String> {
        let mut params = json!({"format": "png"});
        if let Some((width, height)) = size {
            params["clip"] = json!({"x": 0, "y": 0, "width": width, "height": height, "scale": 1});
        }
        let picture = self.call("Page.captureScreenshot", params).await?;
        Ok(picture["data"].as_str().unwrap_or_default().to_owned())
    }
}
