//! The `mcp-smoke` binary.

/// Releases for Linux are built with musl, whose own allocator makes a run take 70% longer.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

fn main() -> std::process::ExitCode {
    mcp_smoke::command_line()
}
