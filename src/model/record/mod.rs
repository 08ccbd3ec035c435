//! What happened in a run. Journeys and probes write it; checks only read it.

mod controls;
mod credentials;
mod features;
mod journey;
mod musts;
mod quirk_log;
mod real;
mod server;
mod session;
mod sign_in;
mod stop;
mod widget;

pub use self::controls::{Controls, Difference, Variation};
pub use self::credentials::{ForeignToken, KeyProbe, Sight};
pub use self::features::{Features, Inventory, Offer};
pub use self::journey::{AddressWaiver, Journey};
pub use self::musts::{ListPage, Musts, Probe, Probed, ProbedList, ProbedSession, Redirect, SharedList, SignInProbes};
pub use self::quirk_log::QuirkLog;
pub use self::real::{CallOutcome, ClientRun, Observed, ResultFit, UnseenToken};
pub use self::server::*;
pub use self::session::{Attempt, Call, Catalogue, Handshake, Transport};
pub use self::sign_in::SignIn;
pub use self::stop::{Cause, Ending, Obstacle, Reason, Stop};
pub use self::widget::{Asset, Load, LoadKind, Rendering, Widget, WidgetPage};
