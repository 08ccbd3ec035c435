//! Reads a page in the browser, and acts on it, by way of `page.js`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::base::json;
use crate::base::secrets::{MASK, Secrets};
use crate::base::text::printable;
use crate::inspect::screen::Screen;
use crate::wire::chromium::Tab;

const SCRIPT: &str = include_str!("page.js");
/// A larger picture would swell the report.
const MAX_SCREENSHOT_BYTES: usize = 3 << 20;

/// One frame of the page, as it was last read.
#[derive(Clone, Default)]
pub struct Frame {
    id: String,
    pub screen: Screen,
}

/// The main frame first. A frame that is being replaced cannot be read, and is left out.
pub async fn read(tab: &Tab<'_>) -> Vec<Frame> {
    let mut frames = Vec::new();
    for id in tab.frames().await.unwrap_or_default() {
        if let Ok(read) = tab.run(&id, SCRIPT, json!({"action": "read"})).await
            && let Ok(screen) = serde_json::from_value(read)
        {
            frames.push(Frame { id, screen });
        }
    }
    frames
}

impl Frame {
    /// An action fails if the page has moved on, and the next reading then shows where to.
    async fn act(&self, tab: &Tab<'_>, action: Value) {
        tab.run(&self.id, SCRIPT, action).await.ok();
    }

    pub async fn type_in(&self, tab: &Tab<'_>, control: usize, text: &str) {
        self.act(tab, json!({"action": "type", "control": control, "text": text})).await;
    }

    pub async fn press(&self, tab: &Tab<'_>, control: usize) {
        self.act(tab, json!({"action": "press", "control": control})).await;
    }

    pub async fn press_enter_in(&self, tab: &Tab<'_>, control: usize) {
        self.act(tab, json!({"action": "focus", "control": control})).await;
        tab.press_enter().await.ok();
    }
}

/// A picture of the page with its fields covered, and with no secret and none of the `values` in its text.
/// `None` unless every frame could be masked.
pub async fn screenshot(
    tab: &Tab<'_>,
    secrets: &Secrets,
    values: &BTreeMap<String, String>,
    size: Option<(f64, f64)>,
) -> Option<Arc<str>> {
    for frame in tab.frames().await.ok()? {
        let texts = tab.run(&frame, SCRIPT, json!({"action": "mask"})).await.ok()?;
        let mut changed = Vec::new();
        for (index, text) in json::strings(&texts).into_iter().enumerate() {
            let mut clean = secrets.redact(text);
            for value in values.values().filter(|value| value.len() > 2) {
                clean = clean.replace(value, MASK);
            }
            if clean != printable(text) {
                changed.push(json!([index, clean]));
            }
        }
        tab.run(&frame, SCRIPT, json!({"action": "rewrite", "texts": changed})).await.ok()?;
    }
    let picture = tab.screenshot(size).await.ok()?;
    (picture.len() <= MAX_SCREENSHOT_BYTES).then(|| picture.into())
}
