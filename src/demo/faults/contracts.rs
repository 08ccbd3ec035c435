//! Faults that break what a `smoke.toml` states about calls and writes.

use serde_json::json;

use super::{Fault, fails, holds_up, remove, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::{Site, State, WRITE_BEARER};
use crate::model::stage::Party::{Config, Server, Tool};

const VERSIONED_CALL: &str =
    "[[call]]\ntool = 'get_site_information'\nexpect = [{ path = '$.meta.schema_version', type = 'string' }]";
const PROBE: &str =
    "[[write_probe]]\ntool = 'create_page'\narguments = { slug = 'probe' }\nwitness = { tool = 'list_pages' }";

pub const FAULTS: &[Fault] = &[
    fails("envelope-changed", "calls.contract", Tool, "a result has lost a field that a [[call]] expects")
        .config(VERSIONED_CALL)
        .intercept(|site, request| remove_from_meta(site, request, "schema_version")),
    fails("call-on-a-writing-tool", "calls.contract", Config, "a [[call]] names a tool that writes")
        .config("[[call]]\ntool = 'delete_page'\nscope = 'admin'\narguments = { slug = 'home' }"),
    warns("vouched-for-but-destructive", "calls.destructive", Config, "read_only = true names a destructive tool")
        .config("[[call]]\ntool = 'list_pages'\nread_only = true")
        .setup(|state| state.tools[1].1["annotations"] = json!({"destructiveHint": true})),
    holds_up("rolling-deploy", "writes.dry-run", "two versions of the server are answering")
        .writes(PROBE)
        .intercept(rolling_deploy),
    warns("dry-run-unwitnessed", "writes.dry-run", Config, "a write probe has neither expect nor witness")
        .writes("[[write_probe]]\ntool = 'create_page'\narguments = { slug = 'probe' }"),
    warns("provenance-missing", "calls.provenance", Tool, "one tool's results are not tagged")
        .intercept(provenance_missing),
    fails("dry-run-writes", "writes.dry-run", Tool, "the dry run creates the page")
        .writes(PROBE)
        .intercept(dry_run_writes),
    fails("dry-run-undeclared", "writes.dry-run", Config, "create_page has no dry_run argument")
        .writes(PROBE)
        .setup(dry_run_undeclared),
    holds_up("witness-unsteady", "writes.dry-run", "the witness's result holds a counter")
        .writes(PROBE)
        .intercept(witness_unsteady),
    fails(
        "reader-may-write",
        "writes.read-refused",
        Server,
        "write tools are hidden from the read scope, but not refused",
    )
    .writes(PROBE)
    .intercept(reader_may_write),
];

impl Fault {
    /// Gives the run a `smoke.toml` with a write probe, and `--enable-writes`.
    const fn writes(self, config: &'static str) -> Self {
        self.config(config).flags(|args| args.enable_writes = true)
    }
}

fn remove_from_meta(site: &Site, request: &Request, field: &str) -> Option<Response> {
    site.edit_result(request, "tools/call", |result| remove(&mut result["structuredContent"]["meta"], field))
}

/// `server/discover` goes on giving the true version.
fn rolling_deploy(site: &Site, request: &Request) -> Option<Response> {
    site.edit_result(request, "initialize", |result| result["serverInfo"]["version"] = json!("0.0.1"))
}

fn provenance_missing(site: &Site, request: &Request) -> Option<Response> {
    if request.tool() != "get_page" {
        return None;
    }
    remove_from_meta(site, request, "content_provenance")
}

fn dry_run_writes(site: &Site, request: &Request) -> Option<Response> {
    if request.tool() == "create_page" {
        site.state().pages.push("probe".to_owned());
    }
    None
}

fn dry_run_undeclared(state: &mut State) {
    for (_, tool) in &mut state.tools {
        remove(&mut tool["inputSchema"]["properties"], "dry_run");
    }
}

fn witness_unsteady(site: &Site, request: &Request) -> Option<Response> {
    site.edit_result(request, "tools/call", |result| {
        result["structuredContent"]["served"] = json!(site.tally("served"));
    })
}

fn reader_may_write(site: &Site, request: &Request) -> Option<Response> {
    if request.tool() != "create_page" {
        return None;
    }
    site.handle_with_bearer(request, WRITE_BEARER)
}
