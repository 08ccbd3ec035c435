//! What a client does about a quirk or a deviation: by the facts under `[reacts]`, and by its shapes.

use super::behaviour::{Reaction, ShapesOf};
use super::{Grade, Key, Profile};
use crate::model::quirk::{Quirk, Sighting};
use crate::model::shape::naming::Naming;
use crate::model::shape::{Deviation, Protocol};

/// A reaction, and how well it is known.
pub type Expected = (Reaction, Grade);

impl Profile {
    /// What `[reacts]` says about a quirk.
    pub fn reaction_to_quirk(&self, quirk: Quirk) -> Expected {
        match self.behaviour.reacts.get(quirk.name()) {
            Some(&reaction) => (reaction, self.grade_by_name(&format!("reacts.{}", quirk.name()))),
            None if self.loses_a_twin(quirk) => (Reaction::DropsTool, self.grade(Key::ShapesSession)),
            None => UNKNOWN,
        }
    }

    /// How the client names tools for its model, if its table says.
    pub fn naming(&self) -> Option<&'static Naming> {
        match self.behaviour.shapes.session {
            ShapesOf::Client(table) => table.file().model.as_ref(),
            _ => None,
        }
    }

    fn loses_a_twin(&self, quirk: Quirk) -> bool {
        match quirk {
            Quirk::NameDuplicate => self.naming().is_some_and(|naming| naming.same_name.costs_a_tool()),
            Quirk::NameCollides => self.naming().is_some_and(|naming| naming.same_after_renaming.costs_a_tool()),
            _ => false,
        }
    }

    /// A fact about its quirk comes first, so that a user's file can overrule a table.
    pub fn reaction_to_deviation(&self, deviation: Deviation) -> Expected {
        let quirk = deviation.quirk();
        if quirk == Quirk::ResourceMetadataNull && self.behaviour.discovery.drops_invalid_resource_metadata {
            return (Reaction::FallsBack, self.grade(Key::DiscoveryDropsInvalidResourceMetadata));
        }
        let stated = self.reaction_to_quirk(quirk);
        // The quirks that stand for any deviation would otherwise take in all the legal ones.
        let stated = if deviation.is_legal() && stated.0 != Reaction::Accepts { UNKNOWN } else { stated };
        if stated.1 == Grade::Assumed
            && let (ShapesOf::Client(table), grade) = self.shapes(deviation.field.protocol)
            && let Some(reaction) = table.reaction(deviation)
        {
            return (reaction, grade);
        }
        stated
    }

    /// The worst that the client is thought to do about any deviation that counts as this quirk.
    pub fn worst_reaction(&self, quirk: Quirk) -> Expected {
        let mut worst = self.reaction_to_quirk(quirk);
        for shapes in [self.behaviour.shapes.sign_in, self.behaviour.shapes.session] {
            let ShapesOf::Client(table) = shapes else { continue };
            for deviation in table.objections().into_iter().filter(|deviation| deviation.quirk() == quirk) {
                let expected = self.reaction_to_deviation(deviation);
                if expected.0 > worst.0 {
                    worst = expected;
                }
            }
        }
        worst
    }

    /// What the client is thought to do about a sighting.
    pub fn expected_reaction(&self, sighting: &Sighting) -> Expected {
        match sighting.deviation {
            Some(deviation) => self.reaction_to_deviation(deviation),
            None => self.reaction_to_quirk(sighting.quirk),
        }
    }

    /// What the client is known to do about a sighting. Weak evidence never stops a journey.
    pub fn reaction(&self, sighting: &Sighting) -> Reaction {
        let (reaction, grade) = self.expected_reaction(sighting);
        if grade.is_firm() { reaction } else { Reaction::Accepts }
    }

    /// Whether the client is known to go on from a deviation.
    pub fn tolerates(&self, deviation: Deviation) -> bool {
        let (reaction, grade) = self.reaction_to_deviation(deviation);
        reaction == Reaction::Accepts && grade.is_firm()
    }

    /// Whether a deviation is worth a sighting: it is against the specification, or the client may mind it.
    pub fn notices(&self, deviation: Deviation) -> bool {
        !deviation.steers_the_client()
            && (!deviation.is_legal() || self.reaction_to_deviation(deviation).0 != Reaction::Accepts)
    }

    /// Whether the profile objects to whatever is against the specification. One that only inherits this does not.
    pub fn enforces_shapes(&self, protocol: Protocol) -> bool {
        matches!(self.shapes(protocol), (ShapesOf::Specification, grade) if grade.is_firm())
    }

    fn shapes(&self, protocol: Protocol) -> (ShapesOf, Grade) {
        match protocol {
            Protocol::OAuth => (self.behaviour.shapes.sign_in, self.grade(Key::ShapesSignIn)),
            Protocol::Mcp => (self.behaviour.shapes.session, self.grade(Key::ShapesSession)),
        }
    }
}

const UNKNOWN: Expected = (Reaction::Accepts, Grade::Assumed);

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::base::source::Source;
    use crate::model::profile::Library;
    use crate::model::shape::{self, Comparison};

    /// What the client of a user's file does about a tool whose title is null.
    fn reaction(file: &str) -> Result<Expected, String> {
        let profile =
            Library::load().unwrap().read(&Source::new("mine.toml", file), "mine").map_err(|error| error.0)?;
        let title = shape::message("tools/list").unwrap().field("/result/tools/*/title").unwrap();
        Ok(profile.reaction_to_deviation(Comparison::default().run(title, &json!(null))[0].deviation))
    }

    #[test]
    fn a_released_name_under_reacts_overrules_the_table() {
        assert_eq!(reaction("extends = 'gemini'"), Ok((Reaction::Stops, Grade::Measured)));
        assert_eq!(
            reaction("extends = 'gemini'\n[reacts]\ntool-null = 'accepts'"),
            Ok((Reaction::Accepts, Grade::Stated))
        );
    }

    #[test]
    fn shapes_are_borrowed_at_the_grade_of_their_evidence() {
        assert_eq!(reaction(""), Ok(UNKNOWN));
        let weak = "[evidence]\nguess = { grade = 'weak', date = '', source = '' }\n\
                    [shapes]\nsession = { value = 'gemini', evidence = 'guess' }";
        assert_eq!(reaction(weak), Ok((Reaction::Stops, Grade::Weak)));
        let error = reaction("[shapes]\nsession = 'go'").unwrap_err();
        assert!(error.contains("line 2") && error.contains("typescript-1"), "{error}");
    }
}
