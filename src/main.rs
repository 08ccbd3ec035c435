//! The `mcp-smoke` binary.

fn main() -> std::process::ExitCode {
    mcp_smoke::command_line()
}
