//! The `mcp-smoke` binary.

/// Releases for Linux are built with musl, whose own allocator makes a run take 60% longer. A fleet's threads also
/// queue at its one lock, so the replacement must have a heap for each thread.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    mcp_smoke::command_line()
}
