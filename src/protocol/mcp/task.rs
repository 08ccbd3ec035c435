//! A call that is made as a task, as 2025-11-25 has it.

use serde_json::{Map, Value, json};

use super::Session;
use crate::model::exchange::WireError;
use crate::model::reply::Reply;
use crate::model::tool::Tool;

/// How long the server is asked to keep the task.
const TTL_MS: u32 = 300_000;

impl Session {
    /// The call is answered with a handle, and `tasks/result` once the task has ended.
    pub(super) async fn call_as_task(&self, tool: &Tool, arguments: &Value) -> Reply {
        let params = Map::from_iter([("task".to_owned(), json!({"ttl": TTL_MS}))]);
        let mut request = self.prepare_call(tool, arguments, params);
        // A repeat would start a second task.
        request.options.idempotent = false;
        let handle = self.send(request).await;
        let Some(id) = handle.result().and_then(|result| result["task"]["taskId"].as_str()) else { return handle };
        let task = json!({"taskId": id});
        let mut reply = self.ask("tasks/result", task.clone()).await;
        // To take long is what tasks are for, so that is no fault. But nobody is left to wait for this one.
        if matches!(reply.exchange.error, Some(WireError::Timeout(_))) {
            self.ask("tasks/cancel", task).await;
            return Reply { needed_person: true, ..handle };
        }
        reply.earlier_rounds.push(handle.exchange);
        reply
    }
}
