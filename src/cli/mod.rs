//! Arguments, the terminal and exit codes.

mod account;
mod arguments;
mod clients;
mod console;
mod demo;
mod diff;
mod drive;
mod files;
mod history;
mod init;
mod observe;
mod run;
mod signals;
mod views;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::base::{UsageError, time_limit};
use crate::check;
use crate::config::env::Env;
use crate::demo::faults;
use crate::model::profile::{self, Library};
use crate::run::block_on;

const EXIT_FAILED: u8 = 1;
const EXIT_USAGE: u8 = 2;
const EXIT_INCOMPLETE: u8 = 3;

/// Will Claude, ChatGPT, MCPJam and Gemini connect to this MCP server, and if not, whose fault is it?
#[derive(Parser)]
#[command(
    name = "mcp-smoke",
    version,
    override_usage = "mcp-smoke <URL> [OPTIONS]\n       \
                      mcp-smoke [OPTIONS] -- <PROGRAM>...\n       \
                      mcp-smoke <COMMAND>",
    after_help = "Exit codes: 0 all work; 1 something failed; 2 bad usage, or a result could not be written; \
                  3 incomplete."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
// Only the chosen command's flags are built.
#[command(defer = true)]
enum Command {
    /// Walk each client's path to a server, or to several
    Run(run::Args),
    /// The same run against an embedded server, healthy or with a named fault
    Demo(demo::DemoArgs),
    /// Write a commented smoke.toml from what a live server offers
    Init(init::Args),
    /// Print the dated compatibility matrix, and its history, from result files
    Report(history::ReportArgs),
    /// Compare two catalogues, from baselines, reports or live servers, and say what breaks
    Diff(diff::Args),
    /// Work with baselines, offline
    #[command(subcommand)]
    Baseline(history::BaselineCommand),
    /// Stand in front of a server, and show where real clients stop
    Observe(observe::ObserveArgs),
    /// Configure and drive the real clients on this machine
    #[command(subcommand)]
    Clients(clients::ClientsCommand),
    /// Sign in once through a browser, for later runs to use
    Login(account::LoginArgs),
    /// Revoke and delete the saved sign-ins for a server
    Logout(account::AccountArgs),
    /// List the checks, or explain one
    Explain {
        /// A check's id
        check: Option<String>,
    },
    /// List the client profiles, or show one with its evidence
    Profiles {
        /// A profile's name, or the path of a profile file
        name: Option<String>,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let env = Env::of_process();
    console::set_up(&env);
    time_limit::contain_panics();
    let words: Vec<_> = std::env::args_os().collect();
    let outcome = arguments::parse(words.clone()).and_then(|command| block_on(dispatch(command, &env)));
    match outcome {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            console::error(&arguments::without_secrets_of_urls(error.0, &words));
            ExitCode::from(EXIT_USAGE)
        }
    }
}

fn own_program() -> Result<PathBuf, UsageError> {
    std::env::current_exe().map_err(|error| UsageError(format!("cannot find this program's own file: {error}")))
}

async fn dispatch(command: Command, env: &Env) -> Result<u8, UsageError> {
    let text = match command {
        Command::Run(args) => return run::command(args, env).await,
        Command::Demo(args) => return demo::demo(args, env).await,
        Command::Init(args) => return init::command(args, env).await,
        Command::Diff(args) => return diff::command(args, env).await,
        Command::Clients(command) => return clients::clients(command, env).await,
        Command::Observe(args) => return observe::observe(args, env).await,
        Command::Login(args) => return account::login(args, env).await,
        Command::Logout(args) => return account::logout(args, env).await,
        Command::Report(args) => return history::report(&args, env).map(|()| 0),
        Command::Baseline(command) => return console::print(history::baseline(&command)?.trim_end()).map(|()| 0),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mcp-smoke", &mut script);
            return console::print(String::from_utf8_lossy(&script).trim_end()).map(|()| 0);
        }
        Command::Explain { check: None } => check::explain::overview(),
        Command::Explain { check: Some(id) } => {
            let firing: Vec<&str> = faults::all().filter(|fault| fault.fires == id).map(|fault| fault.name).collect();
            check::explain::details(&id, &Library::load()?, &firing)?
        }
        Command::Profiles { name: None } => profile::overview(&Library::load()?),
        Command::Profiles { name: Some(name) } => {
            profile::details(&*crate::config::find_profile(&Library::load()?, &name, "".as_ref())?)
        }
    };
    console::print_wrapped(text.trim_end(), env).map(|()| 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_and_flag_is_in_the_manual() {
        let manual = include_str!("../../docs/usage.md");
        Cli::command().debug_assert();
        let mut top = Cli::command();
        top.build();
        for command in top
            .get_subcommands()
            .flat_map(|command| command.get_subcommands().chain([command]))
            .filter(|command| !command.is_hide_set() && command.get_name() != "help")
        {
            assert!(
                ["`", " "].iter().any(|before| manual.contains(&format!("{before}{}", command.get_name()))),
                "{}",
                command.get_name()
            );
            for flag in command.get_arguments().filter_map(clap::Arg::get_long) {
                assert!(manual.contains(&format!("--{flag}")), "--{flag}");
            }
        }
    }
}
