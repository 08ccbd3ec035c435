//! The tutorial's commands do what it says.

use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::{BINARY, Home, Ran, Server};

const PORT: &str = "8931";
const SERVE: &str = "mcp-smoke demo --serve ";

/// The language and the text of each fenced block.
fn blocks(page: &str) -> Vec<(String, String)> {
    let events: Vec<Event<'_>> = Parser::new(page).collect();
    let mut blocks = Vec::new();
    for pair in events.windows(2) {
        if let [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), Event::Text(text)] = pair {
            blocks.push((language.to_string(), text.to_string()));
        }
    }
    blocks
}

#[test]
fn each_command_of_the_tutorial_gives_the_output_that_is_shown() {
    let home = Home::new();
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    // The first server takes a free port, and the later ones take its place.
    let mut port = "0".to_owned();
    let mut server = None;
    let mut exports = String::new();
    let mut output = String::new();
    let mut lines_found = 0;
    for (language, text) in blocks(&include_str!("../../docs/tutorial.md").replace("\r\n", "\n")) {
        let text = text.replace(PORT, &port);
        if language == "text" {
            for line in text.lines().map(|line| line.trim_end_matches('…')) {
                assert!(output.lines().any(|own| own.starts_with(line)), "no {line:?} in\n{output}");
                lines_found += 1;
            }
        } else if let Some(flags) = text.strip_prefix(SERVE) {
            drop(server.take());
            let started = server.insert(Server::start(&flags.split_whitespace().collect::<Vec<_>>()));
            port = started.origin().rsplit(':').next().unwrap().to_owned();
        } else {
            let code = text.split("# exits with ").nth(1).map_or(0, |code| code.trim().parse().unwrap());
            let script = format!("{exports}{text}");
            let ran: Ran = home.command("sh").env("PATH", &path).args(["-ec", &script]).output().unwrap().into();
            output = ran.exits(code, "").stdout.clone();
            exports.extend(text.lines().filter(|line| line.starts_with("export ")).map(|line| format!("{line}\n")));
        }
    }
    assert!(lines_found > 10 && home.read("junit.xml").contains("regression_gate"));
}
