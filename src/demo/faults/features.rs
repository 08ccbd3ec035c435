//! Faults of resources, prompts and results, and what a directory would not list.

use serde_json::json;

use super::{Fault, fails, only, remove, warns};
use crate::demo::features::{self, GUIDE};
use crate::demo::http::{Request, Response};
use crate::demo::site::Site;
use crate::model::stage::Party::{Server, ServerOrProxy, Tool};

pub const FAULTS: &[Fault] = &[
    warns("resource-list-loops", "resources.listed", Server, "resources/list gives the same cursor for ever")
        .with_features()
        .intercept(|site, request| site.edit_result(request, "resources/list", |page| page["nextCursor"] = json!("a"))),
    warns("resource-unreadable", "resources.read", Server, "a listed resource cannot be read")
        .with_features()
        .intercept(resource_unreadable),
    fails("resource-changed", "resources.contract", Server, "a resource no longer says what smoke.toml expects")
        .with_features()
        .config("[[resource]]\nuri = 'site://style-guide'\nexpect = [{ path = '$', contains = 'Write at length' }]"),
    warns("unknown-resource-crashes", "resources.unknown", ServerOrProxy, "an unknown URI draws a bare 500")
        .with_features()
        .intercept(|site, request| crash_on_errors(site, request, "resources/read")),
    warns("prompt-list-loops", "prompts.listed", Server, "prompts/list gives the same cursor for ever")
        .with_features()
        .intercept(|site, request| site.edit_result(request, "prompts/list", |page| page["nextCursor"] = json!("a"))),
    fails("prompt-has-system-role", "prompts.get", Server, "a prompt's message has the role system")
        .with_features()
        .intercept(|site, request| {
            site.edit_result(request, "prompts/get", |result| result["messages"][0]["role"] = json!("system"))
        }),
    fails("prompt-renamed", "prompts.contract", Server, "a prompt that smoke.toml names is gone")
        .with_features()
        .config("[[prompt]]\nname = 'proofread'"),
    warns("unknown-prompt-crashes", "prompts.unknown", ServerOrProxy, "an unknown prompt draws a bare 500")
        .with_features()
        .intercept(|site, request| crash_on_errors(site, request, "prompts/get")),
    warns("template-completion-fails", "resources.completion", Server, "completions are declared, and not served")
        .with_features()
        .intercept(completions_unserved),
    warns("prompt-completion-fails", "prompts.completion", Server, "a prompt's argument cannot be completed")
        .with_features()
        .intercept(|site, request| {
            let arguments = json!([{"name": "page"}]);
            site.edit_result(request, "prompts/list", |list| list["prompts"][0]["arguments"] = arguments)
                .or_else(|| declare_completions(site, request))
        }),
    warns(
        "answer-only-in-structure",
        "calls.content",
        Tool,
        "a result has no text, which is all that Gemini CLI reads",
    )
    .intercept(|site, request| {
        site.edit_result(request, "tools/call", |result| {
            result["content"] = json!([]);
            result["structuredContent"]["page"] = json!("Home");
        })
    }),
    warns("result-embeds-a-file", "calls.content", Tool, "a result holds a PDF, which Claude does not take")
        .intercept(result_embeds_a_file),
    warns("result-too-long", "calls.content", Tool, "a result is longer than Claude passes on")
        .flags(|args| only(args, "claude"))
        .intercept(|site, request| {
            site.edit_result(request, "tools/call", |result| {
                result["content"][0]["text"] = json!("word ".repeat(40_000))
            })
        }),
    fails("hint-missing", "directory.rules", Tool, "a tool lacks a hint that ChatGPT's directory requires")
        .setup(|state| remove(&mut state.tools[0].1["annotations"], "openWorldHint"))
        .flags(|args| args.directory = vec!["chatgpt".to_owned()]),
];

impl Fault {
    pub const fn with_features(self) -> Self {
        self.setup(features::offer)
    }
}

fn resource_unreadable(site: &Site, request: &Request) -> Option<Response> {
    if request.json["params"]["uri"] != GUIDE {
        return None;
    }
    site.replace_result(request, "resources/read", || Response::rpc_error(request, 200, -32603, "no such file"))
}

fn crash_on_errors(site: &Site, request: &Request, method: &str) -> Option<Response> {
    let mut response = site.handle_method(request, method)?;
    Some(if response.result().is_some() { response } else { Response::empty(500) })
}

fn declare_completions(site: &Site, request: &Request) -> Option<Response> {
    site.edit_result(request, "server/discover", |result| result["capabilities"]["completions"] = json!({}))
}

fn completions_unserved(site: &Site, request: &Request) -> Option<Response> {
    let templates = json!([{"name": "page", "uriTemplate": "site://pages/{slug}"}]);
    site.edit_result(request, "resources/templates/list", |list| list["resourceTemplates"] = templates)
        .or_else(|| declare_completions(site, request))
}

fn result_embeds_a_file(site: &Site, request: &Request) -> Option<Response> {
    let file = json!({"uri": "site://export", "mimeType": "application/pdf", "blob": "JVBERi0="});
    site.edit_result(request, "tools/call", |result| {
        result["content"] = json!([{"type": "resource", "resource": file}])
    })
}
