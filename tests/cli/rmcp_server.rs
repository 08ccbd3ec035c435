//! A server on the official Rust SDK, which shares nothing with the demo.

use std::sync::Arc;

use rmcp::model::{ServerCapabilities, ServerConfig};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ServerHandler, tool, tool_handler, tool_router};
use serde_json::json;

#[derive(Clone)]
struct Greenhouse;

#[tool_router]
impl Greenhouse {
    #[tool(description = "The temperature inside.", annotations(read_only_hint = true))]
    fn temperature(&self) -> String {
        "21".to_owned()
    }

    #[tool(description = "Opens the vents.")]
    fn ventilate(&self) -> String {
        std::process::abort()
    }
}

#[tool_handler]
impl ServerHandler for Greenhouse {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }
}

#[tokio::test]
async fn every_profile_works_with_a_default_rmcp_server_through_the_library() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let service = StreamableHttpService::new(
        || Ok(Greenhouse),
        Arc::new(LocalSessionManager::default()),
        StreamableHttpServerConfig::default(),
    );
    tokio::spawn(axum::serve(listener, axum::Router::new().route_service("/mcp", service)).into_future());

    let plan = mcp_smoke::Plan::from_args([&url, "--profile", "all", "--no-result-file"]).unwrap();
    let report = tokio::spawn(async move { mcp_smoke::run(&plan).await }).await.unwrap().unwrap();
    let json = serde_json::to_value(&report).unwrap();
    assert_eq!(report.outcome(), mcp_smoke::Outcome::Pass, "{json:#}");
    for client in json["clients"].as_array().unwrap() {
        assert_eq!((&client["tool_count"], &client["call_count"]), (&json!(2), &json!(1)), "{client}");
    }
    assert_eq!(
        (&json["clients"][0]["protocol_version"], &json["clients"][3]["protocol_version"]),
        (&json!("2026-07-28"), &json!("2025-11-25"))
    );
}
