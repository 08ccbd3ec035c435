//! Which quirk a deviation counts as. That gives it a check, a party and a fix, and a name under `[reacts]`.

use super::form::{ABSENT, EMPTY_OBJECT, EMPTY_STRING, NULL};
use super::{Deviation, form};
use crate::model::quirk::Quirk;

impl Deviation {
    pub fn quirk(self) -> Quirk {
        match self.named_quirk() {
            Some(quirk) if !self.is_legal() && quirk.applies(self.is_modern) => quirk,
            _ => self.general_quirk(),
        }
    }

    /// Whether it says something that the client acts on. Then the walk shows what comes of it, since that depends
    /// on the rest of the server, and the learner saw only one.
    pub fn steers_the_client(self) -> bool {
        let is_legal = self.is_legal();
        match (self.field.message.as_str(), self.field.key.as_str()) {
            ("server-metadata", "/code_challenge_methods_supported") => self.form == ABSENT,
            ("registration", "/token_endpoint_auth_method") => is_legal && self.form != ABSENT,
            (_, "/result/nextCursor") | ("tools/list", "/result/tools") => is_legal,
            ("tools/call", "/result/resultType") => is_legal && self.is_modern,
            (_, "/result/capabilities") => self.form == EMPTY_OBJECT,
            _ => false,
        }
    }

    /// The quirks with a name of their own, which profiles without a table use.
    fn named_quirk(self) -> Option<Quirk> {
        let key = self.field.key.as_str();
        let is_lacking = [NULL, ABSENT].contains(&self.form);
        // "Leave it out" is no advice for a field that must be there.
        let is_null = self.form == NULL && !self.field.is_required();
        let is_blank = self.form == EMPTY_STRING && !self.field.is_required();
        let quirk = match (self.field.message.as_str(), key) {
            ("resource-metadata", _) if is_null => Quirk::ResourceMetadataNull,
            ("server-metadata", "/response_types_supported") => Quirk::ResponseTypesUnlisted,
            ("server-metadata", _) if is_null => Quirk::MetadataNull,

            ("registration", "status") => Quirk::RegistrationStatus,
            ("registration", "/redirect_uris") => Quirk::RegistrationBare,
            ("registration", _) if is_null => Quirk::RegistrationNull,
            ("registration", _) if is_blank => Quirk::RegistrationEmpty,

            ("token", "/token_type") if is_lacking || self.form == EMPTY_STRING => Quirk::TokenTypeMissing,
            ("token", "/token_type") if self.form == form::MALFORMED => Quirk::TokenTypeOther,
            ("token", _) if is_null => Quirk::TokenNull,
            ("token", "/expires_in") => Quirk::TokenExpiryText,
            ("token", "/scope") if [form::LIST, form::EMPTY_LIST].contains(&self.form) => Quirk::TokenScopeList,

            ("notification", _) if self.form == "204" => Quirk::Notification204,
            ("notification", _) if self.form.starts_with("200") => Quirk::Notification200,
            ("stream", _) if self.form == "404" => Quirk::Stream404,
            ("stream", _) if self.form.starts_with('2') => Quirk::StreamNotEvents,
            ("stream", _) => Quirk::StreamRefused,

            ("initialize", "/result/serverInfo/name" | "/result/serverInfo/version") => Quirk::ServerInfoIncomplete,
            ("initialize", "/result/instructions") if is_null => Quirk::HandshakeNull,
            ("initialize", _) if is_a_capability(key) => Quirk::CapabilityNotObject,
            ("tools/list", "/result/nextCursor") => Quirk::CursorNull,
            ("tools/call", "/result/isError" | "/result/structuredContent") if is_null => Quirk::CallResultNull,

            (_, "id") if self.form == "string" => Quirk::IdAsString,
            (_, "/error") => Quirk::ErrorBesideResult,
            (_, "/result/resultType" | "/result/ttlMs" | "/result/cacheScope") if is_lacking => {
                Quirk::ModernFieldsMissing
            }
            _ => return self.named_quirk_of_a_tool(),
        };
        Some(quirk)
    }

    fn named_quirk_of_a_tool(self) -> Option<Quirk> {
        let member = self.field.key.strip_prefix(TOOL)?;
        let quirk = match member {
            "" | "/name" => Quirk::ToolNameless,
            "/inputSchema" if [ABSENT, NULL].contains(&self.form) => Quirk::InputSchemaMissing,
            "/inputSchema" | "/inputSchema/type" => Quirk::InputSchemaUntyped,
            _ if self.form == NULL && member.matches('/').count() == 1 => Quirk::ToolNull,
            "/outputSchema" | "/outputSchema/type" => Quirk::OutputSchemaNotObject,
            _ => return None,
        };
        Some(quirk)
    }

    /// The quirk for all else in its message.
    fn general_quirk(self) -> Quirk {
        match self.field.message.as_str() {
            "challenge" => Quirk::ChallengeShape,
            "resource-metadata" => Quirk::ResourceMetadataShape,
            "server-metadata" => Quirk::MetadataShape,
            "registration" => Quirk::RegistrationShape,
            "token" => Quirk::TokenShape,
            "notification" => Quirk::NotificationShape,
            _ if self.field.key == "failure" => Quirk::CapabilityUnserved,
            _ if self.is_within(TOOL) => Quirk::ToolShape,
            _ => Quirk::ResultShape,
        }
    }
}

/// The key of each tool in `tools/list`.
pub const TOOL: &str = "/result/tools/*";

fn is_a_capability(key: &str) -> bool {
    key.strip_prefix("/result/capabilities/").is_some_and(|name| !name.contains('/'))
}
