//! Reads `WWW-Authenticate` as leniently as clients do, and notes where it breaks the grammar.

use serde_json::Value;

use super::pointer::{self, Pointer};
use super::shapes::Reader;
use crate::base::json;
use crate::model::exchange::{Exchange, ExchangeRef};
use crate::model::mcp::TOOL_CALL;
use crate::model::oauth::Challenge;
use crate::model::profile::Profile;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::{Quirk, Sighting};

/// The challenge in an answer's headers.
pub fn read(exchange: &Exchange) -> Challenge {
    parse(&header(exchange))
}

fn header(exchange: &Exchange) -> String {
    let headers = exchange.response.iter().flat_map(|response| response.headers.all("www-authenticate"));
    headers.collect::<Vec<_>>().join(", ")
}

/// The challenge in the value of a header.
pub fn parse(header: &str) -> Challenge {
    let mut challenge = Challenge::default();
    let mut rest = header;
    let mut in_bearer = false;
    let mut after_param = false;
    loop {
        let separated = rest.trim_start().starts_with(',');
        rest = rest.trim_start_matches([' ', '\t', ',']);
        let (word, after) = rest.split_at(rest.find([' ', '\t', ',', '=']).unwrap_or(rest.len()));
        let Some(value) = after.trim_start_matches([' ', '\t']).strip_prefix('=') else {
            if word.is_empty() {
                return challenge;
            }
            // A bare word after an unquoted value is a mistake, not a new scheme.
            if after_param && !separated {
                challenge.malformed |= in_bearer;
            } else {
                in_bearer = word.eq_ignore_ascii_case("bearer");
                challenge.bearer |= in_bearer;
                after_param = false;
            }
            rest = after;
            continue;
        };
        let (value, well_formed, after) = read_value(value.trim_start_matches([' ', '\t']));
        if in_bearer {
            challenge.malformed |= !well_formed || (after_param && !separated);
            challenge.params.push((word.to_ascii_lowercase(), value));
        }
        rest = after;
        after_param = true;
    }
}

/// The value, whether it is well formed, and what follows it.
fn read_value(text: &str) -> (String, bool, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (token, rest) = text.split_at(text.find([' ', '\t', ',']).unwrap_or(text.len()));
        return (token.to_owned(), !token.contains([':', '/', '"']), rest);
    };
    let mut value = String::new();
    let mut chars = quoted.chars();
    while let Some(c) = chars.next() {
        match c {
            '"' => return (value, true, chars.as_str()),
            '\\' => value.extend(chars.next()),
            _ => value.push(c),
        }
    }
    (value, false, "")
}

/// Whether an answer faults the request's token, as dead or as too narrow.
pub fn faults_the_token(answer: &Exchange) -> bool {
    answer.status_in(&[401]) || read(answer).wants_more_scope()
}

/// ChatGPT's way to challenge: inside a tool's result.
pub fn in_result(result: &Value) -> Option<Challenge> {
    let value = &result["_meta"]["mcp/www_authenticate"];
    let header = value.as_str().or(value[0].as_str())?;
    Some(parse(header.trim_matches('\'')))
}

/// For a call whose result asks for a sign-in: that its tool does not say that it has one.
pub fn undeclared(tool: &Value, answer: &ExchangeRef) -> Option<Sighting> {
    let mut schemes =
        json::items(&tool["securitySchemes"]).iter().chain(json::items(&tool["_meta"]["securitySchemes"]));
    if schemes.any(|scheme| scheme["type"] == "oauth2") {
        return None;
    }
    Some(Quirk::SchemesMissing.seen("a result asks for a sign-in, but its tool has no securitySchemes").at(answer))
}

/// What is wrong with the challenge of a 401.
pub fn quirk(exchange: &ExchangeRef) -> Option<Sighting> {
    let challenge = read(exchange);
    let is_renamed = |name: &&str| name.contains("www-authenticate") && *name != "www-authenticate";
    let sighting = if challenge.malformed {
        Quirk::ChallengeMalformed.seen("WWW-Authenticate breaks the header's grammar")
    } else if challenge.bearer && exchange.request.rpc_method().as_deref() == Some(TOOL_CALL) {
        Quirk::CallChallengeHttp.seen("only a call asks for a sign-in, and by a 401, not in its result")
    } else if challenge.bearer {
        return None;
    } else if let Some(name) = exchange.headers().map(|(name, _)| name).find(is_renamed) {
        Quirk::ChallengeRenamed.seen(format!("a gateway renamed WWW-Authenticate to {name}"))
    } else {
        Quirk::ChallengeMissing.seen("the 401 has no Bearer challenge in WWW-Authenticate")
    };
    Some(sighting.at(exchange))
}

/// Whether a client without a token takes a refusal other than 401 as a reason to sign in.
pub fn is_taken_for_one(exchange: &Exchange, profile: &Profile) -> bool {
    let status = exchange.status().unwrap_or_default().to_string();
    let reaction = Reader::new(profile, "challenge").reaction_to_aspect("status", &status);
    matches!(reaction, Some(Reaction::Accepts | Reaction::FallsBack)) && read(exchange).bearer
}

/// The challenge as one client reads it, and how it deviates. Some find the pointer wherever it stands, and some miss
/// it unless it is written in the usual way.
pub fn read_as(exchange: &ExchangeRef, profile: &Profile) -> (Challenge, Vec<Sighting>) {
    let reader = Reader::new(profile, "challenge");
    let header = header(exchange);
    let mut challenge = parse(&header);
    let mut sightings = Vec::new();
    if let Some(status) = exchange.status().filter(|_| challenge.bearer && !challenge.wants_more_scope()) {
        let detail = format!("the challenge comes with the status {status}, not 401");
        sightings.extend(reader.aspect("status", &status.to_string(), detail));
    }
    if let Some(pointer) = Pointer::find(&header) {
        let forms = pointer.forms(&challenge);
        // The challenge's own quirk says enough, for a client that can still read it.
        let is_said = challenge.malformed || !challenge.bearer;
        for (form, words) in &forms {
            let sighting = reader.aspect("header", form, format!("in WWW-Authenticate, {words}"));
            sightings
                .extend(sighting.filter(|seen| !is_said || profile.expected_reaction(seen).0 != Reaction::Accepts));
        }
        if sightings.iter().any(|sighting| profile.reaction(sighting) == Reaction::FallsBack) {
            challenge.params.retain(|(name, _)| name != pointer::NAME);
        } else if !forms.is_empty() && forms.iter().all(|(form, _)| reader.tolerates_aspect("header", form)) {
            challenge.params.retain(|(name, _)| name != pointer::NAME);
            challenge.params.push((pointer::NAME.to_owned(), pointer.url().to_owned()));
        }
    }
    (challenge, sightings.into_iter().map(|sighting| sighting.at(exchange)).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_the_bearer_challenge_is_read() {
        let challenge =
            parse(r#"Negotiate YII=, Basic realm="a, b", bearer Scope = "x y", error=invalid_token, DPoP scope="z""#);
        assert_eq!(
            (challenge.get("scope"), challenge.get("error"), challenge.get("realm")),
            (Some("x y"), Some("invalid_token"), None)
        );
        assert!(challenge.bearer && !challenge.malformed);
    }

    #[test]
    fn sloppy_challenges_are_read_and_noted() {
        for header in [
            "Bearer resource_metadata=https://h/m",
            r#"Bearer realm="a" resource_metadata="https://h/m""#,
            r#"Bearer scope=a b, resource_metadata="https://h/m""#,
        ] {
            let challenge = parse(header);
            assert_eq!(
                (challenge.get("resource_metadata"), challenge.malformed),
                (Some("https://h/m"), true),
                "{header}"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn a_quoted_value_comes_back_whole(value in "\\PC{1,30}") {
            let challenge = parse(&format!("Bearer a=\"{}\", b=c", value.replace('\\', "\\\\").replace('"', "\\\"")));
            prop_assert_eq!(challenge.get("a"), Some(value.as_str()));
            prop_assert_eq!(challenge.get("b"), Some("c"));
            prop_assert!(!challenge.malformed);
        }

        #[test]
        fn parameters_come_only_from_a_bearer_challenge(header in r#"(Bearer|Basic|é|=|,|"|\\| |\t|a){0,30}"#) {
            let challenge = parse(&header);
            prop_assert!(challenge.bearer || challenge.params.is_empty());
        }
    }
}
