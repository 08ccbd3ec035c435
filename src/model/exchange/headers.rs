//! The header fields of a request or an answer.

use std::sync::Arc;

use crate::base::text;

/// Header fields in order, with lower-case names. A request is copied several times on its way, so copies share them
/// until one is changed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Headers(Arc<Vec<(String, String)>>);

impl Headers {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.iter().filter(move |(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.remove(name);
        Arc::make_mut(&mut self.0).push((name.to_ascii_lowercase(), value.to_owned()));
    }

    /// Keeps the first fields, up to twice `chars`.
    pub fn clip(&mut self, chars: usize) {
        let mut total = 0;
        Arc::make_mut(&mut self.0).retain_mut(|(name, value)| {
            *value = text::clip(value, chars);
            total += name.len() + value.len();
            total <= 2 * chars
        });
    }

    pub fn remove(&mut self, name: &str) {
        Arc::make_mut(&mut self.0).retain(|(key, _)| !key.eq_ignore_ascii_case(name));
    }
}

impl From<&http::HeaderMap> for Headers {
    fn from(map: &http::HeaderMap) -> Self {
        let mut fields = Vec::with_capacity(map.len());
        for (name, value) in map {
            fields.push((name.as_str().to_owned(), String::from_utf8_lossy(value.as_bytes()).into_owned()));
        }
        Self(Arc::new(fields))
    }
}
