//! What a widget's markup and style sheets load.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use crate::base::html;
use crate::model::record::{Load, LoadKind};

const MAX_LOADS: usize = 200;
/// A longer script is a bundle, whose strings may look like imports.
const MAX_MODULE_BYTES: usize = 20_000;

/// Each with the attribute that holds the URL.
const ELEMENTS: [(&str, &str, LoadKind); 5] = [
    ("script[src]:not([nomodule])", "src", LoadKind::Script),
    ("link[rel~=modulepreload i][href]", "href", LoadKind::Script),
    ("link[rel~=stylesheet i][href]", "href", LoadKind::Style),
    ("img[src], video[src], audio[src], source[src]", "src", LoadKind::Media),
    ("iframe[src]", "src", LoadKind::Frame),
];

/// Only absolute URLs: a bundler leaves relative ones behind in rules that never apply.
static IN_CSS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?-u)(@import[ \t]*(?:url\()?|url\()[ \t"']*(https?://[!#-&*-~]+)"#).ok());
static IMPORT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?-u)\b(?:from|import)[ \t]*["'](https?://[!#-&(-~]+)["']"#).ok());

pub fn read(page: &str) -> Vec<Load> {
    // The parser runs no scripts, and so would load what is in a `<noscript>`. What is in a template stays inert.
    let document = html::parse_with_code(&page.replace("<noscript", "<template").replace("</noscript", "</template"));
    for script in document.select("script[type]").nodes() {
        let kind = script.attr("type").unwrap_or_default().trim().to_ascii_lowercase();
        // Any other type makes it a block of data, which is never fetched.
        if !kind.is_empty() && kind != "module" && !is_javascript(&kind) {
            script.remove_from_parent();
        }
    }
    let base = document.select_single("base[href]").attr("href").and_then(|href| Url::parse(&href).ok());
    let mut loads = Vec::new();
    let mut add = |kind: LoadKind, written: &str, needs_cors: bool, is_module: bool| {
        let Some(url) = resolve(written.trim(), base.as_ref()) else { return };
        let load = Load { kind, url, needs_cors, is_module };
        if loads.len() < MAX_LOADS && !loads.contains(&load) {
            loads.push(load);
        }
    };
    for (selector, attribute, kind) in ELEMENTS {
        for element in document.select(selector).nodes() {
            let is_module = element.is("[type=module i], [rel~=modulepreload i]");
            let needs_cors = is_module || element.has_attr("crossorigin");
            add(kind, &element.attr(attribute).unwrap_or_default(), needs_cors, is_module);
        }
    }
    for style in document.select("style").nodes() {
        let css = style.text();
        for found in IN_CSS.iter().flat_map(|pattern| pattern.captures_iter(&css)) {
            add(if found[1].starts_with('@') { LoadKind::Style } else { LoadKind::Media }, &found[2], false, false);
        }
    }
    for module in document.select("script[type=module i]:not([src])").nodes() {
        let code = module.text();
        if code.len() <= MAX_MODULE_BYTES {
            for found in IMPORT.iter().flat_map(|pattern| pattern.captures_iter(&code)) {
                add(LoadKind::Script, &found[1], true, true);
            }
        }
    }
    loads
}

/// Whether a media type, in lower case, is one of those that HTML has for JavaScript.
pub fn is_javascript(media_type: &str) -> bool {
    ["javascript", "ecmascript", "jscript", "livescript"].iter().any(|name| media_type.contains(name))
}

/// Whether a page may fetch code by means that its markup does not show.
pub fn may_fetch_code(page: &str) -> bool {
    ["importmap", "import(", "createElement(\"script", "createElement('script"].iter().any(|way| page.contains(way))
}

/// `None` for what needs no network, and for a placeholder of a template.
fn resolve(written: &str, base: Option<&Url>) -> Option<Result<Url, String>> {
    if written.is_empty() || written.starts_with('#') || written.contains('{') {
        return None;
    }
    let absolute = if written.starts_with("//") { format!("https:{written}") } else { written.to_owned() };
    match Url::options().base_url(base).parse(&absolute) {
        Ok(url) if url.scheme().starts_with("http") => Some(Ok(url)),
        Ok(_) => None,
        Err(_) => Some(Err(written.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn markup_styles_and_small_modules_are_read() {
        let page = r#"<script type=module src="//a.test/m.js"></script><script src="app.js"></script>
            <img src="data:image/png;base64,AA"><iframe src="https://b.test/"></iframe><a href="https://c.test/">c</a>
            <style>@import url("https://d.test/s.css"); p { mask: url(https://e.test/p.png), url(own.png) }</style>
            <script type=module>import x from "https://f.test/x.js"; fetch("https://g.test/")</script>"#;
        let told = |load: Load| {
            format!("{:?} {} {}", load.kind, load.url.map_or_else(|own| own, String::from), load.needs_cors)
        };
        let expected = [
            "Script https://a.test/m.js true",
            "Script app.js false",
            "Frame https://b.test/ false",
            "Style https://d.test/s.css false",
            "Media https://e.test/p.png false",
            "Script https://f.test/x.js true",
        ];
        assert_eq!(read(page).into_iter().map(told).collect::<Vec<_>>(), expected);
        assert!(read("<base href='https://a.test/v/'><script src=app.js></script>")[0].url.is_ok());
    }

    #[test]
    fn markup_that_a_browser_passes_over_loads_nothing() {
        let page = "<noscript><img src=https://a.test/p.gif></noscript><script type=text/plain src=c.js></script>";
        assert_eq!(read(page), []);
        assert_eq!(read("<script type=text/JavaScript src=c.js></script>").len(), 1);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn only_http_urls_are_loads(
            page in "(<script src=|<style>|url\\(|@import |https?://|data:|//|[a'\">;é ]){0,12}"
        ) {
            prop_assert!(read(&page).iter().flat_map(|load| &load.url).all(|url| url.scheme().starts_with("http")));
        }
    }
}
