//! Resources, prompts and the directories' rules.

use std::time::Duration;

use serde_json::json;

use super::{PLAIN, named, play};
use crate::demo::faults::{Fault, only};
use crate::demo::http::{Request, Response};
use crate::demo::site::Site;
use crate::model::stage::Stage;
use crate::report::baseline::{Gate, Run};
use crate::report::{Mark, Outcome};

const SOUND: Fault = PLAIN.with_features();

#[tokio::test]
async fn only_what_the_server_offers_has_a_column_and_an_earlier_baseline_still_holds() {
    let plain = play(PLAIN).await;
    assert_eq!(plain.report.client_stages(), Stage::JOURNEY);
    assert!(
        plain
            .requests(|request| request.rpc().starts_with("resources/") || request.rpc().starts_with("prompts/"))
            .is_empty()
    );

    let played = play(SOUND).await;
    played.assert_clean();
    let marks = |index: usize| Stage::FEATURES.map(|stage| played.report.clients[index].mark(stage));
    assert_eq!([marks(0), marks(3)], [[Mark::Pass; 3], [Mark::Pass, Mark::Pass, Mark::Skip]]);
    assert_eq!(played.requests(|request| request.rpc() == "resources/list").len(), 4);
    assert!(Gate::judge(&Run::of(&plain.report).baseline().unwrap(), &Run::of(&played.report)).success);
}

#[tokio::test]
async fn a_broken_prompt_fails_only_those_known_to_use_it_and_stops_nobody() {
    let played = play(named("prompt-has-system-role")).await;
    assert_eq!(played.with(Outcome::Fail), ["gemini"]);
    assert!(played.report.clients.iter().all(|client| client.stopped_at.is_none()));
    played.assert_says("chatgpt", "prompts.get", Mark::Warn, "has the role \"system\"");
    // Codex uses no prompt, but nobody else is there to look.
    let alone = play(named("prompt-has-system-role").flags(|args| only(args, "codex"))).await;
    alone.assert_says("codex", "prompts.get", Mark::Warn, "review");
}

#[tokio::test]
async fn a_few_of_many_resources_are_read_and_none_that_is_named_for_secrets() {
    let played = play(SOUND.flags(|args| only(args, "claude")).intercept(|site, request| {
        let page = request.json["params"]["cursor"].as_str().unwrap_or("0").parse::<usize>().unwrap();
        site.edit_result(request, "resources/list", |result| {
            let uri = if page == 0 { "file:///.env".to_owned() } else { format!("site://gone/{page}") };
            result["resources"] = json!([{"uri": uri, "name": "a"}]);
            result["nextCursor"] = json!((page + 1).to_string());
        })
    }))
    .await;
    played.assert_says("claude", "resources.listed", Mark::Pass, "10 resources");
    played.assert_says("claude", "resources.read", Mark::Fail, "site://gone/3");
    let read = |start: &'static str| {
        played
            .requests(|request| request.json["params"]["uri"].as_str().is_some_and(|uri| uri.starts_with(start)))
            .len()
    };
    assert_eq!((read("site:"), read("file:")), (3, 0));
}

#[tokio::test]
async fn a_resource_that_this_token_may_not_read_is_untested_and_no_fault() {
    let played = play(SOUND.intercept(|site, request| {
        (request.rpc() == "resources/read").then(|| site.challenge(403, "error=\"insufficient_scope\""))
    }))
    .await;
    played.assert_clean();
    assert!(played.closing_line().contains("not tested: resources.read, apps.resource"), "{}", played.text());
}

#[tokio::test]
async fn expectations_look_at_the_text_and_a_false_one_keeps_no_client_out() {
    let config = "[[resource]]\nuri = 'site://style-guide'\nexpect = [{ path = '$', contains = 'plainly' }]\n\
                  [[prompt]]\nname = 'review'\narguments = { tone = 'kind' }\n\
                  expect = [{ path = '$', matches = '^Review' }]";
    let played = play(SOUND.config(config)).await;
    played.assert_clean();
    played.assert_says("gemini", "prompts.contract", Mark::Pass, "1 expectation");
    assert!(play(named("resource-changed")).await.closing_line().starts_with("1 expectation fails · 4 of 4"));
    let gone = play(
        PLAIN.config(config).intercept(|_, request| (request.rpc() == "prompts/get").then(|| Response::empty(404))),
    );
    gone.await.assert_says("claude", "resources.contract", Mark::Fail, "-32601");
}

#[tokio::test]
async fn a_directorys_rules_apply_only_when_asked_and_name_their_source() {
    play(named("hint-missing").flags(|_| {})).await.assert_clean();
    let played = play(named("hint-missing")).await;
    let [finding] = played.findings()[..] else { panic!("{}", played.text()) };
    assert_eq!((finding.stage, finding.subject.as_deref()), (Stage::Directory, Some("chatgpt:every-hint")));
    assert!(finding.advice.as_ref().unwrap().reference.contains("openai.com"));
    assert!(played.text().contains("only a person can judge") && played.with(Outcome::Pass).len() == 4);
}

#[tokio::test]
async fn a_declared_list_that_is_not_served_is_told_even_if_no_client_minds() {
    let played = play(SOUND.flags(|args| only(args, "cursor")).intercept(|site, request| {
        site.replace_result(request, "prompts/list", || Response::rpc_error(request, 200, -32601, "Method not found"))
    }))
    .await;
    played.assert_says("cursor", "prompts.listed", Mark::Warn, "-32601");
}

#[tokio::test]
async fn a_nameless_entry_and_empty_contents_are_warnings() {
    let played = play(SOUND.flags(|args| only(args, "inspector")).intercept(|site, request| {
        site.edit_result(request, "resources/list", |list| list["resources"][0]["name"] = json!(null))
            .or_else(|| site.edit_result(request, "resources/read", |read| read["contents"] = json!([])))
    }))
    .await;
    played.assert_says("inspector", "resources.listed", Mark::Warn, "no string `name`");
    played.assert_says("inspector", "resources.read", Mark::Warn, "`contents` is empty");
}

#[tokio::test]
async fn a_stage_in_which_nothing_could_be_read_has_no_tick() {
    let played = play(
        SOUND
            .flags(|args| only(args, "claude"))
            .intercept(|site, request| site.replace_result(request, "resources/read", || Response::empty(401))),
    )
    .await;
    let marks = Stage::FEATURES.map(|stage| played.report.clients[0].mark(stage));
    assert_eq!(marks, [Mark::Skip, Mark::Pass, Mark::Skip]);
}

#[tokio::test]
async fn an_answer_that_is_only_in_the_text_is_lost_to_a_client_that_passes_on_the_structure() {
    let played = play(PLAIN.flags(|args| only(args, "claude-code,gemini")).intercept(|site, request| {
        site.edit_result(request, "tools/call", |result| {
            let titles: Vec<String> = (0..200).map(|number| format!("page{number}")).collect();
            result["content"][0]["text"] = json!(titles.join(" "));
            result["structuredContent"]["more"] = json!(false);
        })
    }))
    .await;
    played.assert_says("claude-code", "calls.content", Mark::Warn, "only in the text");
    assert!(played.findings().iter().all(|finding| finding.client == "claude-code"));
}

#[tokio::test]
async fn a_tool_that_must_be_a_task_is_called_as_one() {
    let config = "[[call]]\ntool = 'list_pages'\nexpect = [{ path = '$', contains = 'done at last' }]";
    let played = play(PLAIN.legacy().config(config).intercept(with_a_task)).await;
    assert_eq!(played.check("claude", "calls.contract").outcome, Mark::Pass);
}

#[tokio::test]
async fn only_the_client_that_drops_a_slash_needs_the_endpoint_without_it() {
    assert_eq!(play(named("only-with-a-slash")).await.with(Outcome::Fail), ["claude"]);
}

#[tokio::test]
async fn a_redirect_to_an_inner_host_is_not_the_networks_fault() {
    let played =
        play(PLAIN.intercept(|_, _| Some(Response::empty(307).header("location", "http://app.internal/mcp")))).await;
    played.assert_says("claude", "http.redirect", Mark::Fail, "307 redirect to http://app.internal/mcp");
}

#[tokio::test]
async fn public_prompts_must_be_the_same_for_each_token() {
    let played = play(SOUND.intercept(|site, request| {
        request.meta_version()?;
        site.edit_result(request, "prompts/list", |list| {
            list["cacheScope"] = json!("public");
            if !request.header("user-agent").contains("Claude") || request.bearer() == first_token(request.bearer()) {
                return;
            }
            list["prompts"] = json!([]);
        })
    }))
    .await;
    played.assert_says("any", "guards.cache-scope", Mark::Warn, "prompts/list is marked public");
}

/// The first token that Claude's request for the prompts came with.
fn first_token(token: &str) -> &'static str {
    static FIRST: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    FIRST.get_or_init(|| token.to_owned())
}

#[tokio::test]
async fn a_task_that_outlasts_the_wait_is_cancelled_and_blames_nobody() {
    let slow = PLAIN.legacy().config("[[call]]\ntool = 'list_pages'").flags(|args| {
        only(args, "claude");
        args.network.timeout = Some(Duration::from_secs(1));
    });
    let played = play(slow.intercept(|site, request| {
        if request.rpc() == "tasks/result" {
            return Some(Response::events(futures_util::stream::pending()));
        }
        with_a_task(site, request)
    }))
    .await;
    assert_eq!(played.report.outcome, Outcome::Incomplete);
    played.assert_says("claude", "calls.contract", Mark::Incomplete, "did not end in time");
    assert_eq!(played.requests(|request| request.rpc() == "tasks/cancel").len(), 1);
}

/// Offers one tool, which must be called as a task.
fn with_a_task(site: &Site, request: &Request) -> Option<Response> {
    let result = match request.rpc() {
        "tasks/result" if request.json["params"]["taskId"] == "t1" => {
            json!({"content": [{"type": "text", "text": "done at last"}]})
        }
        "tools/call" if request.json["params"]["task"].is_object() => json!({"task": {"taskId": "t1"}}),
        _ => {
            return site.edit_result(request, "tools/list", |list| {
                let tool = json!({"name": "list_pages", "inputSchema": {"type": "object"},
                        "annotations": {"readOnlyHint": true}, "execution": {"taskSupport": "required"}});
                list["tools"] = json!([tool]);
            });
        }
    };
    Some(Response::json(200, json!({"jsonrpc": "2.0", "id": request.json["id"], "result": result})))
}

#[tokio::test]
async fn a_bare_object_is_not_taken_for_the_handle_of_a_task() {
    let played = play(PLAIN.legacy().flags(|args| only(args, "claude-code")).intercept(|site, request| {
        site.edit_result(request, "tools/call", |result| *result = json!({"task": "tidy up"}))
    }))
    .await;
    played.assert_says("claude-code", "protocol.results", Mark::Warn, "has no content");
}

#[tokio::test]
async fn an_image_must_be_of_a_type_that_the_model_takes_and_be_what_it_says() {
    let played = play(PLAIN.flags(|args| only(args, "claude-code")).intercept(|site, request| {
        let kind = match request.tool() {
            "get_page" => "image/svg+xml",
            "list_pages" => "image/jpeg",
            _ => "image/png",
        };
        let image = json!({"type": "image", "mimeType": kind, "data": "iVBORw0KGgo="});
        site.edit_result(request, "tools/call", |result| result["content"] = json!([image]))
    }))
    .await;
    let text = played.text();
    assert!(text.contains("of the type image/svg+xml") && text.contains("an image/png under the type image/jpeg"));
    assert_eq!(played.findings().len(), 2);
}
