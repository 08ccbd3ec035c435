//! Reads the command line, in which `run` may be left out, and words the errors of one that is wrong.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Parser, Subcommand};
use url::Url;

use super::{Cli, Command};
use crate::base::UsageError;
use crate::base::secrets::{MASK, is_plain, public_parts};

const OWN_FLAGS: [&str; 4] = ["-h", "--help", "-V", "--version"];
pub const QUOTE_HEADERS: &str = "put quotes around each header, as in --header 'Name: value'";

/// Prints the help or the version and exits, if that is what is asked for.
pub fn parse(mut arguments: Vec<OsString>) -> Result<Command, UsageError> {
    let mut words: Vec<String> = arguments.iter().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    if words == ["-v"] {
        return Err(UsageError("say `mcp-smoke -V` for the version, or `mcp-smoke run -v` for a run".to_owned()));
    }
    if words.first().is_some_and(|first| means_run(first)) {
        arguments.insert(1, "run".into());
        words.insert(0, "run".to_owned());
    }
    let command = Cli::try_parse_from(arguments).map_err(|error| reworded(error, &words))?.command;
    if let Command::Run(args) = &command
        && let Some(word) = args.urls.iter().find(|word| *word == "help" || Command::has_subcommand(word))
    {
        return Err(UsageError(format!("the command comes first: mcp-smoke {word} …")));
    }
    Ok(command)
}

fn means_run(first: &str) -> bool {
    if first.starts_with('-') {
        return !OWN_FLAGS.contains(&first);
    }
    // No command has such a character. Any other word is left to be told as a mistyped one.
    first.contains(['.', ':', '/']) || first == "localhost"
}

fn reworded(mut error: clap::Error, words: &[String]) -> UsageError {
    // Its tip is to put `--` before the flag, which would start the flag as a program.
    if error.kind() == ErrorKind::UnknownArgument {
        error.remove(ContextKind::Suggested);
    }
    // A word too many may be the secret of a header or of a server's command.
    if error.kind() == ErrorKind::UnknownArgument
        && let Some(ContextValue::String(stray)) = error.get(ContextKind::InvalidArg)
        && !stray.starts_with('-')
    {
        if words.windows(2).any(|pair| pair[0] == "--header" && !pair[1].contains(' ')) {
            return UsageError(format!("there is a word too many; {QUOTE_HEADERS}"));
        }
        if !is_plain("", stray) {
            error.insert(ContextKind::InvalidArg, ContextValue::String(MASK.to_owned()));
        }
    }
    let text = error.to_string();
    let Some(problem) = text.strip_prefix("error: ") else { error.exit() };
    if error.kind() == ErrorKind::InvalidSubcommand
        && error.get(ContextKind::SuggestedSubcommand).is_none()
        && let [first, _, ..] = words
        && !Command::has_subcommand(first)
    {
        return UsageError(format!("{problem}To test a local server, put `--` before its command."));
    }
    UsageError(problem.to_owned())
}

/// An error may quote a URL that stood in the wrong place, such as that of a file.
pub fn without_secrets_of_urls(mut problem: String, arguments: &[OsString]) -> String {
    for word in arguments.iter().filter_map(|word| word.to_str()) {
        let value = word.strip_prefix("--").and_then(|flag| flag.split_once('=')).map_or(word, |(_, value)| value);
        let Ok(url) = Url::parse(value) else { continue };
        let public = public_parts(&url);
        if !public.private.is_empty() || !url.username().is_empty() || url.password().is_some() {
            problem = problem.replace(value, &public.text);
        }
    }
    problem
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Result<Command, UsageError> {
        parse(["mcp-smoke"].into_iter().chain(line.split(' ')).map(OsString::from).collect())
    }

    fn problem(line: &str) -> String {
        parsed(line).err().expect(line).0
    }

    #[test]
    fn a_server_or_a_flag_alone_means_run() {
        let servers = ["https://a.test/mcp -v", "a.test", "localhost", "-v http://a", "-- node init", "-- node --"];
        let flags = ["--strict", "--profile claude", "--targets list", "--deploy-id demo http://a"];
        for line in servers.into_iter().chain(flags) {
            assert!(matches!(parsed(line), Ok(Command::Run(_))), "{line}");
        }
        assert!(matches!(parsed("init http://a"), Ok(Command::Init(_))));
    }

    /// Scripts write `-- $COMMAND` with a variable that may be empty.
    #[test]
    fn a_line_may_end_with_two_dashes() {
        for line in ["--", "run --", "run --targets list --", "run a.test --", "http://a --"] {
            assert!(matches!(parsed(line), Ok(Command::Run(_))), "{line}");
        }
        assert!(matches!(parsed("init --"), Ok(Command::Init(_))));
    }

    #[test]
    fn only_a_server_or_a_flag_of_run_stands_for_the_command() {
        assert!(["localhost:80", "--strict", "--"].into_iter().all(means_run));
        assert!(!["rnu", "init", "--help"].into_iter().any(means_run));
        assert!(problem("-v run --").contains("comes first: mcp-smoke run"));
    }

    #[test]
    fn a_line_that_may_mean_something_else_starts_no_run() {
        for (line, words) in [
            ("-v", "-V"),
            ("http://a login", "comes first: mcp-smoke login"),
            ("-v demo", "comes first: mcp-smoke demo"),
            ("--strict help", "comes first: mcp-smoke help"),
            ("python3 server.py", "put `--` before"),
        ] {
            assert!(problem(line).contains(words), "{line}: {}", problem(line));
        }
    }

    #[test]
    fn a_mistyped_word_draws_only_a_tip_that_helps() {
        assert!(problem("--stirct").contains("'--strict'") && !problem("--stirct").contains("'-- --stirct'"));
        assert!(problem("logni http://a").contains("'login'") && !problem("logni http://a").contains("put `--`"));
    }
}
