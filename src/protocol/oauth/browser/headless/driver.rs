//! Takes a sign-in through its pages: waits for each to settle, and does what `inspect::screen` says comes next.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use url::Url;

use super::relay::Seen;
use super::stuck::Stuck;
use crate::base::lock;
use crate::inspect::screen::{Progress, Step};
use crate::model::record::Stop;
use crate::protocol::oauth::Login;
use crate::protocol::oauth::browser::attempt::Attempt;
use crate::protocol::oauth::browser::route::Route;
use crate::protocol::page::{self, Frame};
use crate::wire::chromium::Tab;

const POLL: Duration = Duration::from_millis(40);
/// A page has settled once its controls and its requests have been still for this long.
const SETTLED: Duration = Duration::from_millis(100);
/// A page that polls, or that loads a slow tracker, is never still. Its controls are trusted after this long.
const SETTLED_DESPITE_REQUESTS: Duration = Duration::from_secs(2);
const SETTLED_DESPITE_LOADING: Duration = Duration::from_secs(10);
/// What a button sets off is given this long to show, before another button of the same page is pressed.
const BETWEEN_BUTTONS: Duration = Duration::from_millis(1500);
/// How long a still page is waited for: where something shows why it is stuck, where nothing does, and where nothing
/// is known yet of how slow this site is.
const WAIT_WITH_EVIDENCE: Duration = Duration::from_millis(1500);
const WAIT: Duration = Duration::from_secs(3);
const FIRST_WAIT: Duration = Duration::from_secs(8);
const MAX_ACTIONS: usize = 24;
const MAX_PRESSES: usize = 5;
const MAX_PRESSES_IN_VAIN: usize = 3;

pub struct Driver<'a> {
    route: Route<'a>,
    login: &'a Login,
    tab: &'a Tab<'a>,
    seen: &'a Mutex<Seen>,
    progress: Progress,
    /// As they were last read.
    frames: Vec<Frame>,
    /// When their controls last changed, or we last did something.
    changed: Instant,
    /// Whether they are as they were when a button was last pressed.
    is_unmoved: bool,
    /// The form that was last sent, unless a button has been pressed since.
    submitted: Option<Frame>,
    /// The button that was last pressed, and when; and how often a press has done nothing at all.
    pressed: Option<(Frame, usize)>,
    pressed_at: Instant,
    presses_in_vain: usize,
    pressed_after_password: bool,
    longest_pause: Duration,
}

impl<'a> Driver<'a> {
    pub fn new(
        route: Route<'a>,
        login: &'a Login,
        tab: &'a Tab<'a>,
        seen: &'a Mutex<Seen>,
        gave_password: bool,
    ) -> Self {
        Self {
            route,
            login,
            tab,
            seen,
            progress: Progress { gave_password, ..Progress::default() },
            frames: Vec::new(),
            changed: Instant::now(),
            is_unmoved: false,
            submitted: None,
            pressed: None,
            pressed_at: Instant::now(),
            presses_in_vain: 0,
            pressed_after_password: false,
            longest_pause: Duration::ZERO,
        }
    }

    /// Returns only when it is stuck.
    pub async fn run(&mut self, url: &Url) -> Stop {
        let time_limit = self.route.agent.wire.settings.timeout;
        // A page that cannot be had shows in what the relay has seen.
        timeout(time_limit, self.tab.go_to(url)).await.ok();
        for _ in 0..MAX_ACTIONS {
            // A request may take the whole limit, and its failure is still to be seen.
            match timeout(time_limit + WAIT, self.take_a_step()).await {
                Ok(Ok(())) => {}
                Ok(Err(stop)) => return stop,
                Err(_) => break,
            }
        }
        let (frame, step) = self.next_step();
        self.stuck(&frame, &step).stop()
    }

    /// Waits until there is something to do, and does it.
    async fn take_a_step(&mut self) -> Result<(), Stop> {
        loop {
            sleep(POLL).await;
            self.look().await;
            let (frame, step) = self.next_step();
            let seen = lock(self.seen).clone();
            let stable = self.changed.elapsed();
            let is_busy = seen.loading + seen.asking > 0;
            let quiet = seen.last_activity.map_or(stable, |last| last.elapsed().min(stable));
            let quiet = if is_busy { Duration::ZERO } else { quiet };
            let despite = if seen.loading > 0 { SETTLED_DESPITE_LOADING } else { SETTLED_DESPITE_REQUESTS };
            let needed = if self.is_unmoved && matches!(step, Step::Press(_)) { BETWEEN_BUTTONS } else { SETTLED };
            if self.may_take(&frame, &step) {
                if quiet >= needed || (stable >= despite && !self.is_unmoved) {
                    self.take(frame, step).await;
                    self.changed = Instant::now();
                    return Ok(());
                }
            } else if quiet >= WAIT_WITH_EVIDENCE {
                if self.press_again(&frame, &seen).await {
                    return Ok(());
                }
                let stuck = self.stuck(&frame, &step);
                if stuck.has_evidence() || quiet >= self.patience() {
                    return Err(stuck.stop());
                }
            }
        }
    }

    /// A page that a server has rendered may get its handlers late. Returns whether the last button was pressed again.
    async fn press_again(&mut self, frame: &Frame, seen: &Seen) -> bool {
        let Some((before, button)) = &self.pressed else { return false };
        let has_done_nothing = self.is_unmoved
            && before.screen.text == frame.screen.text
            && seen.last_activity.is_none_or(|last| last < self.pressed_at)
            && seen.dialog.is_none()
            && seen.withheld.is_none();
        if !has_done_nothing || self.presses_in_vain == MAX_PRESSES_IN_VAIN {
            return false;
        }
        self.presses_in_vain += 1;
        before.press(self.tab, *button).await;
        self.changed = Instant::now();
        true
    }

    async fn press(&mut self, frame: &Frame, button: usize) {
        self.pressed = Some((frame.clone(), button));
        self.pressed_at = Instant::now();
        frame.press(self.tab, button).await;
    }

    async fn look(&mut self) {
        let frames = page::read(self.tab).await;
        let controls = |frames: &[Frame]| frames.iter().map(|frame| frame.screen.controls.clone()).collect::<Vec<_>>();
        if controls(&frames) != controls(&self.frames) {
            let since = lock(self.seen).last_activity.map_or(self.changed, |last| last.max(self.changed));
            self.longest_pause = self.longest_pause.max(since.elapsed());
            self.changed = Instant::now();
            self.is_unmoved = false;
        }
        self.frames = frames;
        // A page may send the password as soon as it is typed.
        self.progress.gave_password |= lock(self.seen).has_sent_password;
    }

    fn patience(&self) -> Duration {
        let known = *lock(&self.login.shared.longest_pause);
        known.map_or(FIRST_WAIT, |longest| WAIT.max(2 * longest)).min(self.route.agent.wire.settings.timeout)
    }

    /// The frame that matters most, and what it calls for.
    fn next_step(&self) -> (Frame, Step) {
        let mut steps = Vec::new();
        for frame in &self.frames {
            let step = frame.screen.next_step(&self.login.settings.values, &self.progress);
            let is_allowed = self.is_allowed(frame);
            let rank = match step {
                Step::Fill { .. } | Step::Submit { .. } if is_allowed => 0,
                Step::AskedAgain => 1,
                Step::Press(_) if is_allowed => 2,
                Step::Fill { .. } | Step::Submit { .. } | Step::Lacking(_) => 3,
                // Another site's button in a frame is an advertisement's, or a cookie banner's.
                Step::Press(_) | Step::Nothing => 4,
            };
            steps.push((rank, frame, step));
        }
        match steps.into_iter().min_by_key(|(rank, ..)| *rank) {
            Some((_, frame, step)) => (frame.clone(), step),
            None => (Frame::default(), Step::Nothing),
        }
    }

    fn is_allowed(&self, frame: &Frame) -> bool {
        Url::parse(&frame.screen.origin).is_ok_and(|origin| self.route.may_receive_fields(&origin))
    }

    fn may_take(&self, frame: &Frame, step: &Step) -> bool {
        let is_an_action = match step {
            Step::Fill { .. } | Step::Submit { .. } => true,
            // On an error page, "Sign in" only begins anew.
            Step::Press(_) => self.progress.pressed.len() < MAX_PRESSES && !self.stuck(frame, step).is_at_an_error(),
            Step::Lacking(_) | Step::AskedAgain | Step::Nothing => false,
        };
        is_an_action && self.is_allowed(frame)
    }

    async fn take(&mut self, frame: Frame, step: Step) {
        let controls = &frame.screen.controls;
        match step {
            Step::Fill { fields, boxes } => {
                for (control, key) in fields {
                    let Some(value) = self.login.settings.values.get(&key) else { continue };
                    if controls[control].is_password() && !value.is_empty() {
                        self.route.agent.wire.secrets.add(value);
                        lock(self.seen).note_password(value);
                    }
                    frame.type_in(self.tab, control, value).await;
                    self.progress.typed.insert(key);
                }
                for control in boxes {
                    frame.press(self.tab, control).await;
                }
            }
            Step::Submit { fields, button } => {
                self.progress.gave_password |= fields.iter().any(|(control, _)| controls[*control].is_password());
                self.progress.sent.extend(fields.iter().map(|(_, key)| key.clone()));
                lock(self.seen).forget_answers();
                self.is_unmoved = true;
                self.submitted = Some(frame.clone());
                self.pressed = None;
                if let Some(button) = button {
                    self.press(&frame, button).await;
                } else if let Some((last, _)) = fields.last() {
                    frame.press_enter_in(self.tab, *last).await;
                }
            }
            Step::Press(button) => {
                self.progress.pressed.push(frame.screen.identity(button));
                self.pressed_after_password |= self.progress.gave_password && frame.screen.grants(button);
                lock(self.seen).forget_answers();
                self.is_unmoved = true;
                self.submitted = None;
                self.press(&frame, button).await;
            }
            Step::Lacking(_) | Step::AskedAgain | Step::Nothing => {}
        }
    }

    fn stuck<'b>(&'b self, frame: &'b Frame, step: &'b Step) -> Stuck<'b> {
        Stuck {
            screen: &frame.screen,
            step,
            is_allowed: self.is_allowed(frame),
            submitted: self.submitted.as_ref().map(|frame| &frame.screen),
            progress: &self.progress,
            seen: lock(self.seen).clone(),
        }
    }

    /// Passes on what the visit has shown, however it ended.
    pub fn tell(&self, attempt: &mut Attempt<'_>) {
        attempt.gave_password |= self.progress.gave_password || lock(self.seen).has_sent_password;
        attempt.was_asked_for_consent |= self.pressed_after_password;
        let asks = !matches!(self.next_step().1, Step::Press(_) | Step::Nothing);
        attempt.met_the_login |= asks || !self.progress.typed.is_empty();
        let mut known = lock(&self.login.shared.longest_pause);
        *known = Some(known.unwrap_or_default().max(self.longest_pause));
    }
}
