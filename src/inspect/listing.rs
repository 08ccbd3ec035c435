//! Reads any of the server's lists, page by page.

use std::collections::HashSet;

use serde_json::Value;

use crate::base::text::{excerpt, short_digest};
use crate::model::mcp::List;
use crate::model::profile::behaviour::Mcp;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::record::{Cause, Stop};
use crate::model::reply::Reply;

const MAX_PAGES: usize = 1000;

/// What a client does with a cursor.
#[derive(Clone, Copy)]
pub struct Paging {
    pub follows_cursor: bool,
    pub follows_empty_cursor: bool,
    /// Whether it stops when a cursor comes again.
    pub ends_cursor_loop: bool,
}

impl From<&Mcp> for Paging {
    fn from(rules: &Mcp) -> Self {
        Self {
            follows_cursor: rules.follows_cursor,
            follows_empty_cursor: rules.follows_empty_cursor,
            ends_cursor_loop: rules.ends_cursor_loop,
        }
    }
}

/// One client's way through one list.
pub struct Pager {
    list: &'static List,
    paging: Paging,
    /// Digests of the cursors that it has followed.
    cursors: HashSet<String>,
    items: usize,
    /// How many pages have counted.
    pub pages: usize,
    pub sightings: Vec<Sighting>,
}

#[derive(Default)]
pub struct Page<'a> {
    /// As text, which is far smaller than parsed.
    pub items: Vec<&'a str>,
    /// The cursor with which the client asks for more, if it does.
    pub next: Option<&'a str>,
    pub is_public: bool,
}

impl Pager {
    pub fn new(list: &'static List, paging: Paging) -> Self {
        Self { list, paging, cursors: HashSet::new(), items: 0, pages: 0, sightings: Vec::new() }
    }

    /// Reads the reply to a request for the page at `cursor`. A page that came before has no items.
    pub fn read<'a>(&mut self, cursor: Option<&str>, reply: &'a Reply) -> Result<Page<'a>, Stop> {
        let List { method, key, stage, max_items } = *self.list;
        let Some(result) = reply.result() else { return Err(Stop::reply(stage, reply)) };
        let Some(items) = reply.listed(max_items) else {
            return Err(
                Stop::answer(stage, &reply.exchange).because(&format!("the result of {method} has no {key} array"))
            );
        };
        let next = result.get("nextCursor");
        let next_text = next.and_then(Value::as_str);
        if cursor == Some("") && next_text == Some("") {
            self.note(
                Quirk::CursorEmpty.seen("nextCursor is empty, and asking for it gives the same page again"),
                reply,
            );
            return Ok(Page::default());
        }
        if self.paging.ends_cursor_loop && next_text.is_some_and(|next| self.cursors.contains(&short_digest(next))) {
            self.note(Quirk::CursorRepeats.seen("a cursor comes again, so the client stops paging"), reply);
            return Ok(Page::default());
        }
        self.items += items.len();
        if self.items > max_items {
            return Err(self.stop(
                Cause::Limit,
                format!("{method} gives more than the limit of {max_items} {key}"),
                reply,
            ));
        }
        self.pages += 1;
        Ok(Page { items, next: self.next_cursor(next, reply)?, is_public: result["cacheScope"] == "public" })
    }

    fn next_cursor<'a>(&mut self, next: Option<&'a Value>, reply: &Reply) -> Result<Option<&'a str>, Stop> {
        let method = self.list.method;
        // Anything else deviates from the list's shape.
        let Some(cursor) = next.and_then(Value::as_str) else { return Ok(None) };
        if cursor.is_empty() && !self.paging.follows_empty_cursor {
            return Ok(None);
        }
        if !self.paging.follows_cursor {
            let detail = format!("{method} has more than one page, and this client never follows the cursor");
            self.note(Quirk::LaterPagesUnread.seen(detail), reply);
            return Ok(None);
        }
        if !self.cursors.insert(short_digest(cursor)) {
            let detail = format!("{method} never ends: the cursor \"{}\" comes again", excerpt(cursor));
            return Err(self.stop(Cause::CursorLoop, detail, reply));
        }
        if self.pages >= MAX_PAGES {
            let detail = format!("{method} still has a next cursor at the limit of {MAX_PAGES} pages");
            return Err(self.stop(Cause::Limit, detail, reply));
        }
        Ok(Some(cursor))
    }

    fn note(&mut self, sighting: Sighting, reply: &Reply) {
        self.sightings.push(sighting.at(&reply.exchange));
    }

    fn stop(&self, cause: Cause, detail: String, reply: &Reply) -> Stop {
        Stop::new(self.list.stage, cause, detail).at(&reply.exchange)
    }
}

/// Whether a reply is the server's own word that it has no such list.
pub fn says_it_has_none(reply: &Reply) -> bool {
    reply.error_code().is_some() && !reply.exchange.status_in(&[401]) && !reply.exchange.is_transient()
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use serde_json::json;

    use super::*;
    use crate::base::json::Allowance;
    use crate::inspect::rpc;
    use crate::inspect::shapes::Reader;
    use crate::model::exchange::{Exchange, Kind, Request};
    use crate::model::profile::Library;
    use crate::model::stage::Stage;

    const PROMPTS: List = List { method: "prompts/list", key: "prompts", stage: Stage::Tools, max_items: 3 };
    const FOLLOWS: Paging = Paging { follows_cursor: true, follows_empty_cursor: false, ends_cursor_loop: false };

    fn reply(result: Value) -> Reply {
        let request = Request::new("c", Kind::Mcp, http::Method::POST, &"http://a.test/mcp".parse().unwrap());
        let message = json!({"jsonrpc": "2.0", "id": 1, "result": result}).to_string();
        let incoming = Allowance::default().parse(message.as_bytes(), Some(PROMPTS.key)).map_err(rpc::unparsed);
        let tester = Library::load().unwrap().tester().unwrap();
        rpc::reply(
            Reader::new(&tester, PROMPTS.method),
            &json!(1),
            Exchange::begin(request, SystemTime::UNIX_EPOCH).into(),
            incoming,
        )
    }

    #[test]
    fn a_list_other_than_tools_is_paged_to_its_end() {
        let mut pager = Pager::new(&PROMPTS, FOLLOWS);
        let first = reply(json!({"prompts": [1, 2], "nextCursor": "b"}));
        let page = pager.read(None, &first).unwrap();
        assert_eq!((page.items, page.next), (vec!["1", "2"], Some("b")));
        let last = reply(json!({"prompts": [3], "nextCursor": null}));
        assert_eq!(pager.read(Some("b"), &last).unwrap().next, None);
        assert_eq!(pager.pages, 2);
    }

    #[test]
    fn its_stops_name_the_list() {
        let detail = |pages: &[Value]| {
            let mut pager = Pager::new(&PROMPTS, FOLLOWS);
            pages.iter().find_map(|page| pager.read(None, &reply(page.clone())).err()).unwrap().detail
        };
        assert!(detail(&[json!({"tools": []})]).ends_with("the result of prompts/list has no prompts array"));
        assert_eq!(detail(&[json!({"prompts": [1, 2, 3, 4]})]), "prompts/list gives more than the limit of 3 prompts");
        let looping = json!({"prompts": [], "nextCursor": "a"});
        assert_eq!(detail(&[looping.clone(), looping]), "prompts/list never ends: the cursor \"a\" comes again");
    }
}
