//! A filled-in form, and the bytes that HTML has a browser send for it.

use std::borrow::Cow;

use encoding_rs::Encoding;
use url::{Url, form_urlencoded};

use super::Reliance;

#[derive(Clone, Debug, PartialEq)]
pub struct Submission {
    pub action: Url,
    pub post: bool,
    pub enctype: Enctype,
    pub charset: &'static Encoding,
    /// In the order of the page.
    pub entries: Vec<Entry>,
    /// The fields that took a value from `[login]`.
    pub filled: Vec<String>,
    /// Fields that need a value which `[login]` lacks.
    pub lacking: Vec<String>,
    pub passwords: Vec<String>,
    /// Whether its button says yes.
    pub approves: bool,
    pub reliance: Reliance,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    pub value: String,
    /// A file input, for which no file is ever chosen.
    pub is_file: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Enctype {
    UrlEncoded,
    Multipart,
    Plain,
}

impl Enctype {
    pub fn named(name: &str) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "multipart/form-data" => Self::Multipart,
            "text/plain" => Self::Plain,
            _ => Self::UrlEncoded,
        }
    }
}

impl Submission {
    pub(super) fn add(&mut self, name: &str, value: &str) {
        self.entries.push(Entry { name: name.to_owned(), value: value.to_owned(), is_file: false });
    }

    /// Where a GET form leads. Its entries replace the action's query, whatever the `enctype`.
    pub fn url(&self) -> Url {
        let mut url = self.action.clone();
        url.set_query(Some(&self.url_encoded()));
        url
    }

    /// The content type and the body of a POST. `boundary` must be a text that no page can guess.
    pub fn body(&self, boundary: &str) -> (String, Vec<u8>) {
        match self.enctype {
            Enctype::UrlEncoded => ("application/x-www-form-urlencoded".to_owned(), self.url_encoded().into_bytes()),
            Enctype::Multipart => (format!("multipart/form-data; boundary={boundary}"), self.multipart(boundary)),
            Enctype::Plain => ("text/plain".to_owned(), self.plain()),
        }
    }

    fn url_encoded(&self) -> String {
        let charset = self.charset;
        let encode: &dyn Fn(&str) -> Cow<'_, [u8]> = &move |text| charset.encode(text).0;
        let mut pairs = form_urlencoded::Serializer::new(String::new());
        pairs.encoding_override(Some(encode));
        for entry in &self.entries {
            pairs.append_pair(&with_crlf(&entry.name), &with_crlf(&entry.value));
        }
        pairs.finish()
    }

    fn multipart(&self, boundary: &str) -> Vec<u8> {
        let mut text = String::new();
        for entry in &self.entries {
            let name = with_crlf(&entry.name).replace("\r\n", "%0D%0A").replace('"', "%22");
            text += &format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
            if entry.is_file {
                text += "; filename=\"\"\r\nContent-Type: application/octet-stream";
            }
            text += &format!("\r\n\r\n{}\r\n", with_crlf(&entry.value));
        }
        text += &format!("--{boundary}--\r\n");
        self.charset.encode(&text).0.into_owned()
    }

    fn plain(&self) -> Vec<u8> {
        let mut text = String::new();
        for entry in &self.entries {
            text += &format!("{}={}\r\n", with_crlf(&entry.name), with_crlf(&entry.value));
        }
        self.charset.encode(&text).0.into_owned()
    }
}

fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\n', "\r\n")
}
