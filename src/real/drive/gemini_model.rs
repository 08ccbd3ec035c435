//! Gemini CLI calls a tool only when its model asks for that. Here we are its model, in one headless conversation.

use serde_json::{Value, json};

use super::{ClientProcess, Sandbox};
use crate::base::json;
use crate::wire::model_stub::{ModelStub, Turn};

/// With a model named, it does not first ask another which to use.
const ARGUMENTS: [&str; 4] = ["--model", "gemini-2.5-pro", "--prompt", "Call the tools."];

pub struct Conversation {
    process: ClientProcess,
    stub: ModelStub,
    /// The request that brought the last result. Its answer is the next call.
    waiting: Option<Turn>,
}

impl Conversation {
    pub async fn start(sandbox: &Sandbox) -> Result<Self, String> {
        let stub = ModelStub::bind().await.map_err(|error| format!("cannot listen as its model: {error}"))?;
        let mut launch = sandbox.launch(&ARGUMENTS);
        launch.env.insert("GOOGLE_GEMINI_BASE_URL".into(), stub.base_url.clone().into());
        // A proxy could not reach the stub, and must not see the tools' results.
        for name in ["NO_PROXY", "no_proxy"] {
            launch.env.entry(name.into()).or_default().push(",127.0.0.1");
        }
        Ok(Self { process: ClientProcess::start(&sandbox.wire, &launch)?, stub, waiting: None })
    }

    /// What the model is told of the call. `function` is the tool's name as the client offers it.
    pub async fn call(&mut self, function: &str, arguments: &Value) -> Result<Value, String> {
        let turn = match self.waiting.take() {
            Some(turn) => turn,
            None => self.next_turn().await?,
        };
        if !offers(&turn.request, function) {
            self.waiting = Some(turn);
            return Err("it does not offer the tool to its model".to_owned());
        }
        let content = json!({"role": "model", "parts": [{"functionCall": {"name": function, "args": arguments}}]});
        turn.answer(json!({"candidates": [{"content": content, "finishReason": "STOP"}]}));
        let turn = self.next_turn().await?;
        let result = result_in(&turn.request);
        self.waiting = Some(turn);
        result
    }

    /// The next request that offers tools. The client's other questions to its model are refused.
    async fn next_turn(&mut self) -> Result<Turn, String> {
        loop {
            tokio::select! {
                turn = self.stub.next_turn() => {
                    let turn = turn.ok_or("its model no longer listens")?;
                    if !json::items(&turn.request["tools"]).is_empty() {
                        return Ok(turn);
                    }
                }
                // What it prints is of no use, but this is an error once it has ended.
                line = self.process.receive() => drop(line?),
            }
        }
    }

    pub async fn close(&self) {
        self.process.close().await;
    }
}

fn offers(request: &Value, function: &str) -> bool {
    let mut declared = json::items(&request["tools"]).iter().flat_map(|set| json::items(&set["functionDeclarations"]));
    declared.any(|declaration| declaration["name"] == function)
}

/// The answer to the last call, in the form of a tool's result.
fn result_in(request: &Value) -> Result<Value, String> {
    let parts = json::items(&request["contents"]).iter().flat_map(|content| json::items(&content["parts"]));
    let mut responses = parts.filter_map(|part| part.pointer("/functionResponse/response"));
    let response = responses.next_back().ok_or("it tells its model nothing of the call")?;
    if let Some(error) = response["error"].as_str() {
        return Err(error.to_owned());
    }
    Ok(json!({"content": [{"type": "text", "text": response["output"]}]}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_response_is_the_result() {
        let told = |response: Value| json!({"parts": [{"functionResponse": {"response": response}}]});
        let (good, bad) = (told(json!({"output": "3 pages"})), told(json!({"error": "it broke"})));
        assert_eq!(result_in(&json!({"contents": [bad, good]})).unwrap()["content"][0]["text"], "3 pages");
        assert_eq!(result_in(&json!({"contents": [good, bad]})).unwrap_err(), "it broke");
        assert!(result_in(&json!({"contents": [{"parts": [{"text": "hello"}]}]})).is_err());
    }

    #[test]
    fn only_a_declared_function_is_offered() {
        let request = json!({"tools": [{"googleSearch": {}}, {"functionDeclarations": [{"name": "mcp_smoke_a"}]}]});
        assert!(offers(&request, "mcp_smoke_a"));
        assert!(!offers(&request, "mcp_smoke_b"));
    }
}
