//! Drafts a commented `smoke.toml` from what a run saw, so that it passes as written.
//!
//! Where no client works, the draft holds what could be seen, and a line that marks it as unfinished. A later `init`
//! reads such a file, and adds what is missing. It changes nothing else, since the user may have written it.

mod literal;
mod sections;
mod sign_in;

use self::literal::literal;
use crate::base::secrets::Secrets;
use crate::base::source::Source;
use crate::config::Plan;
use crate::config::file::{FORMAT, File};
use crate::model::record::{Journey, Record};
use crate::model::stage::Stage;
use crate::report::{Outcome, Report};

const HEADING: &str = "# What this server must do. `mcp-smoke run` reads this file; ${NAME} reads the environment.\n";
/// Drafts that earlier releases wrote are known by this line, so it never changes.
const UNFINISHED: &str = "# Unfinished: `mcp-smoke init` adds to this file for as long as this line is in it.";
const OF_A_COMMAND: &str = "# A file starts no program, so give the server's command: mcp-smoke run -- COMMAND\n";

const DOCUMENT_EXAMPLE: &str = r#"
# A document beside the endpoint, and what it must say.
# [[document]]
# url = "/auth.md"
# contains = ["registration_endpoint"]
"#;

/// What a run has shown.
pub struct Seen<'a> {
    pub plan: &'a Plan,
    pub secrets: &'a Secrets,
    pub report: &'a Report,
    pub record: &'a Record,
}

pub fn is_unfinished(source: &Source) -> bool {
    source.text.lines().any(|line| line.trim() == UNFINISHED)
}

impl Seen<'_> {
    /// Whether some client works, so that the file states all that can be seen.
    pub fn is_complete(&self) -> bool {
        !self.working().is_empty()
    }

    fn working(&self) -> Vec<&Journey> {
        self.journeys().filter(|journey| self.works(journey)).collect()
    }

    fn journeys(&self) -> impl Iterator<Item = &Journey> {
        self.record.journeys.iter().map(|journey| &**journey)
    }

    fn works(&self, journey: &Journey) -> bool {
        let own = self.report.clients.iter().find(|client| client.client == journey.profile.name);
        own.is_some_and(|client| client.outcome == Outcome::Pass) && journey.passed(Stage::Calls)
    }

    /// The journey that a draft follows: if possible, that of a client which works and reads every page of tools.
    fn model(&self) -> Option<&Journey> {
        let with_tools = self.journeys().filter(|journey| journey.catalogue.is_some());
        with_tools.min_by_key(|journey| (!self.works(journey), !journey.profile.behaviour.mcp.follows_cursor))
    }

    /// A new file. A URL with a credential in it stays out of what will be committed.
    pub fn draft(&self, url_is_secret: bool) -> String {
        let mut text = format!("{HEADING}format = {FORMAT}\n");
        if self.plan.is_stdio() {
            text += OF_A_COMMAND;
        } else if url_is_secret {
            text += "url = \"${MCP_URL}\"\n";
        } else {
            text += &format!("url = {}\n", literal(&self.report.base_url.as_str().into()));
        }
        text += &if self.is_complete() { self.profiles() } else { format!("{UNFINISHED}\n") };
        text += &self.new_tables(&File::none());
        if let Some(journey) = self.journeys().max_by_key(|journey| journey.sign_in.client.is_some())
            && !self.plan.is_stdio()
        {
            text += DOCUMENT_EXAMPLE;
            text += &sign_in::examples(journey, self.model().is_none(), self.secrets);
        }
        text
    }

    /// An unfinished file, with what it lacks.
    pub fn complete(&self, file: &File) -> String {
        let mut text = String::new();
        let mut end = 0;
        let mut is_in_a_table = false;
        for line in file.source.text.split_inclusive('\n') {
            let start = end;
            end += line.len();
            is_in_a_table |= line.trim_start().starts_with('[');
            if line.trim() != UNFINISHED || !self.is_complete() {
                text += line.trim_end_matches('\n');
                text += "\n";
                text += &self.tools_below(line, start, file);
            } else if file.entries.profiles.is_none() && !is_in_a_table {
                text += &self.profiles();
            }
        }
        text + &self.new_tables(file)
    }

    /// If this line, which begins at `start`, heads a scope's table that lists no tools: those that the scope sees.
    fn tools_below(&self, line: &str, start: usize, file: &File) -> String {
        let is_a_header =
            line.trim_start().starts_with('[') && line.split('#').next().unwrap_or_default().matches('.').count() == 1;
        for (name, entry) in &file.entries.scope {
            if is_a_header
                && (start..start + line.len()).contains(&name.span().start)
                && entry.tools.is_empty()
                && let Some(visit) = self.record.scopes.iter().find(|visit| visit.name == *name.get_ref())
                && let Some(tools) = visit.tool_names().filter(|tools| !tools.is_empty())
            {
                return sections::expected_tools(&tools, self.secrets);
            }
        }
        String::new()
    }

    fn profiles(&self) -> String {
        let (working, others): (Vec<&Journey>, Vec<&Journey>) = self.journeys().partition(|one| self.works(one));
        let names = |journeys: &[&Journey]| journeys.iter().map(|one| one.profile.name.clone()).collect::<Vec<_>>();
        let mut lines = String::new();
        if !others.is_empty() {
            lines += &format!("# Left out, because they do not work today: {}\n", names(&others).join(", "));
        }
        lines + &format!("profiles = {}\n", literal(&names(&working).into()))
    }

    /// The scopes and calls that the file does not have yet.
    fn new_tables(&self, file: &File) -> String {
        let Self { plan, secrets, record, .. } = *self;
        let written: Vec<&str> = file.entries.scope.keys().map(|name| name.get_ref().as_str()).collect();
        let mut text = sections::of_variables(plan, secrets, record, &written);
        let Some(model) = self.model() else { return text };
        if text.is_empty() && written.is_empty() {
            text += &sections::of_client(plan, secrets, model);
        }
        if self.is_complete() && file.entries.call.is_empty() {
            text += &sections::calls(model, &self.working(), secrets);
        }
        if self.is_complete() && file.entries.write_probe.is_empty() {
            text += &sections::write_probe(record, model, secrets);
        }
        text
    }
}
