//! A stored subject may have a mask where today's has a word: what counts as a secret depends on the run.

use wildmatch::WildMatch;

use super::{Baseline, Identity, Run};
use crate::base::secrets::MASK;

impl Baseline {
    /// The same baseline, with each masked subject under the name that it has in this run.
    pub(super) fn unmasked_for(&self, run: &Run) -> Self {
        let mut renamed = Self { coverage: self.coverage.clone(), ..Self::default() };
        for check in &self.passing {
            renamed.passing.insert(self.current_identity(check, run));
        }
        for (check, known) in &self.failing {
            renamed.failing.insert(self.current_identity(check, run), known.clone());
        }
        renamed
    }

    /// The one check of the run that the stored one can be; otherwise the stored one.
    fn current_identity(&self, stored: &Identity, run: &Run) -> Identity {
        let Some(subject) = stored.subject.as_ref().filter(|subject| subject.contains(MASK)) else {
            return stored.clone();
        };
        let pattern = WildMatch::new(&subject.replace(MASK, "*"));
        let mut fitting = Vec::new();
        for check in run.checks.iter().map(|check| &check.identity) {
            if check == stored {
                return stored.clone();
            }
            let is_new = !self.passing.contains(check) && !self.failing.contains_key(check);
            let is_the_same_check = check.client == stored.client && check.id == stored.id;
            if is_new && is_the_same_check && check.subject.as_ref().is_some_and(|own| pattern.matches(own)) {
                fitting.push(check);
            }
        }
        match fitting[..] {
            [only] => only.clone(),
            _ => stored.clone(),
        }
    }
}
