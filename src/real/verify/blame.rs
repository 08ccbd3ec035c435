//! Whose fault it is when a real client fails, by its own words and by what its control met.

use crate::base::text;
use crate::model::quirk::Sighting;
use crate::model::record::{Cause, ClientRun, Controls, Journey, Observed, Reason, Stop};
use crate::model::stage::Stage;
use crate::real::drive::DriveError;

const WORDS_SHOWN: usize = 400;

/// Where the real client failed, in its own words.
pub struct Failure {
    pub stage: Stage,
    pub error: DriveError,
}

impl Failure {
    fn quoted(&self) -> String {
        if let DriveError::Silent(words) = &self.error {
            return format!("the client names no complaint, but {words}");
        }
        let on_one_line = self.error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        format!("the client says: {}", text::clip(&on_one_line, WORDS_SHOWN))
    }
}

/// The control's journey, with the real client's ending. `stuck` is where the real client's browser stopped.
pub fn judge(
    mut journey: Journey,
    mut observed: Observed,
    failure: Option<Failure>,
    stuck: Option<Stop>,
    is_cut_short: bool,
) -> ClientRun {
    let predicted = journey.stop.take();
    if let Some(handshake) = &journey.handshake {
        observed.server_name = observed.server_name.or(handshake.server_name.clone());
        observed.server_version = observed.server_version.or(handshake.server_version.clone());
    }
    journey.stop = match failure {
        Some(failure) if is_cut_short => Some(Stop::new(failure.stage, Reason::ClientCutShort, failure.quoted())),
        Some(failure) => Some(explain(&failure, predicted.as_ref(), &journey.quirks.sightings, stuck, &mut observed)),
        None => None,
    };

    let predicted_stage = predicted.as_ref().map(|stop| stop.stage);
    let stage = journey.stop.as_ref().map(|stop| stop.stage);
    let had_time = journey.stop.as_ref().is_none_or(|stop| !stop.is(Reason::ClientCutShort));
    let was_put_to_the_test = had_time && (observed.call_count > 0 || predicted_stage != Some(Stage::Calls));
    if was_put_to_the_test && predicted_stage != stage {
        observed.differences.push(match predicted {
            Some(stop) => format!("the profile stops at {}: {}", stop.stage, stop.detail),
            None => "the profile gets through".to_owned(),
        });
        journey.controls = Controls::default();
    }
    observed.passed.retain(|passed, _| stage.is_none_or(|stopped_at| *passed < stopped_at));
    // What the control met is no evidence about the real client.
    journey.catalogue = None;
    journey.quirks.sightings.clear();
    ClientRun::real(journey, observed)
}

/// Why the real client failed: as its profile does, in its browser, at a quirk that its control `met`, or by its own
/// doing.
fn explain(
    failure: &Failure,
    predicted: Option<&Stop>,
    met: &[Sighting],
    stuck: Option<Stop>,
    observed: &mut Observed,
) -> Stop {
    let stage = failure.stage;
    let on_the_way = predicted.filter(|stop| stop.stage != Stage::Calls || stage == Stage::Calls);
    if let Some(stop) = on_the_way {
        // A client that shows no tools may have failed at the handshake without saying so.
        let may_be_hidden = stage == Stage::Tools && stop.stage == Stage::Initialize;
        if may_be_hidden || !observed.passed.contains_key(&stop.stage) {
            observed.control = Some(failure.quoted());
            return stop.clone();
        }
    }
    if let Some(stuck) = stuck {
        return stuck;
    }
    // A slow machine looks the same as a client that hangs.
    if let DriveError::NoAnswer(_) = failure.error {
        return Stop::new(stage, Reason::ClientCutShort, failure.error.to_string());
    }
    if on_the_way.is_some() {
        return Stop::new(stage, Cause::Unknown, failure.quoted());
    }
    let complaint = failure.error.to_string();
    if let Some(sighting) = met.iter().find(|sighting| is_complained_of(sighting, &complaint)) {
        observed.control = Some(failure.quoted());
        return Stop::at_quirk(stage, sighting);
    }
    observed.control = Some("the same path works when the client's profile walks it".to_owned());
    // A complaint may well be about something of the server's that the profile does not know to mind.
    let is_its_own_doing = matches!(failure.error, DriveError::Silent(_)) && met.is_empty();
    Stop::new(stage, if is_its_own_doing { Cause::ClientStopped } else { Cause::Unknown }, failure.quoted())
}

/// Whether the client's complaint names the field of a sighting that is against the specification.
fn is_complained_of(sighting: &Sighting, complaint: &str) -> bool {
    let Some(deviation) = sighting.deviation.filter(|deviation| !deviation.is_legal()) else { return false };
    let mut words = complaint.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    // A field such as `name` or `type` is also a word of most complaints.
    let name = &deviation.field.name;
    name.contains(|c: char| c == '_' || c.is_ascii_uppercase()) && words.any(|word| word == name)
}
