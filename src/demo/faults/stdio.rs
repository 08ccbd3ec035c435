//! Faults of a server that is a local process.

use super::{Fault, fails, impatient, only, warns};
use crate::demo::stdio::Misstep::{Exit, Ignore, Print};
use crate::model::quirk::Quirk;
use crate::model::stage::Party::Server;

pub const FAULTS: &[Fault] = &[
    fails("stdio-exits-at-once", "stdio.process", Server, "the process lacks a variable, and exits")
        .local(|_| Some(Exit("error: DATABASE_URL is not set"))),
    fails("stdio-exits-on-a-call", "stdio.process", Server, "a tool's crash ends the process")
        .local(|request| (request.tool() == "list_pages").then_some(Exit("panic: index out of range"))),
    fails("stdio-never-flushes", "stdio.answered", Server, "the answer to tools/list stays in a buffer")
        .flags(impatient)
        .local(|request| (request.rpc() == "tools/list").then_some(Ignore)),
    fails("stdio-logs-on-stdout", "stdio.stdout", Server, "a log line goes to stdout, and Gemini CLI disconnects")
        .shows(&[Quirk::StdoutNoise])
        .local(|_| Some(Print("INFO handling a request"))),
    warns("stdio-dies-on-discover", "stdio.discover", Server, "server/discover ends the process")
        .shows(&[Quirk::DiscoverEndsProcess])
        .local(|request| (request.rpc() == "server/discover").then_some(Exit("error: expected initialize"))),
    warns("stdio-ignores-discover", "stdio.discover", Server, "server/discover is never answered")
        .shows(&[Quirk::DiscoverIgnored])
        .flags(|args| only(args, "claude-code,gemini"))
        .local(|request| (request.rpc() == "server/discover").then_some(Ignore)),
];
