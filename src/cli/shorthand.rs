//! The command `run` may be left out: `mcp-smoke URL`, `mcp-smoke -- COMMAND`, or flags alone beside a `smoke.toml`.

use std::ffi::OsString;

use crate::base::UsageError;

/// As the first word, these start no run unless a server is named. `-v` is often typed for the version.
const ASKS_ABOUT_THE_PROGRAM: [&str; 5] = ["-h", "--help", "-V", "--version", "-v"];

/// The arguments, with `run` put in where it is meant.
pub fn with_command(mut arguments: Vec<OsString>, is_a_command: fn(&str) -> bool) -> Result<Vec<OsString>, UsageError> {
    let words: Vec<_> = arguments.iter().skip(1).map(|word| word.to_string_lossy()).collect();
    let Some(first) = words.first() else { return Ok(arguments) };
    let means_run = if first.starts_with('-') {
        let names_a_server = words.iter().any(|word| word.contains("://") || word == "--");
        let names_a_command = words.iter().take_while(|word| *word != "--").any(|word| is_a_command(word));
        !names_a_command && (names_a_server || !ASKS_ABOUT_THE_PROGRAM.contains(&first.as_ref()))
    } else {
        // No command has such a character. Any other word is left to be told as a mistyped one.
        let is_a_server = first.contains(['.', ':', '/']) || first == "localhost";
        if is_a_server && let Some(command) = words.get(1).filter(|word| is_a_command(word)) {
            // It would be taken for the name of a second server.
            return Err(UsageError(format!("the command comes first: mcp-smoke {command} URL")));
        }
        is_a_server
    };
    if means_run {
        arguments.insert(1, "run".into());
    }
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_word(line: &str) -> Result<OsString, UsageError> {
        let arguments = ["mcp-smoke"].into_iter().chain(line.split(' ')).map(OsString::from).collect();
        Ok(with_command(arguments, |word| ["run", "init", "login"].contains(&word))?.remove(1))
    }

    #[test]
    fn a_server_or_a_flag_alone_means_run() {
        let servers = ["https://a.test/mcp -v", "a.test", "localhost", "localhost:80", "-v http://a", "-- node init"];
        for line in servers.into_iter().chain(["--strict", "--profile claude", "--targets list"]) {
            assert_eq!(first_word(line).unwrap(), "run", "{line}");
        }
    }

    #[test]
    fn a_command_and_a_question_are_left_as_they_are() {
        for line in ["rnu", "init http://a", "--help", "-V", "-v", "-v run --", "--strict init"] {
            assert_eq!(first_word(line).unwrap(), line.split(' ').next().unwrap());
        }
    }

    #[test]
    fn a_command_after_the_server_is_not_taken_for_a_second_server() {
        assert_eq!(first_word("http://a login").unwrap_err().0, "the command comes first: mcp-smoke login URL");
    }
}
