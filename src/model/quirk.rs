//! Things that servers do and that clients take differently. A profile says how its client reacts to each.

use super::exchange::ExchangeRef;
use super::stage::Party;

/// A quirk is noted for this many tools.
pub const MAX_SIGHTINGS: usize = 1000;

/// Whether the specifications allow a quirk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Legal,
    Wrong,
}

macro_rules! quirks {
    ($($variant:ident $name:literal $standing:ident $party:ident $fix:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Quirk { $($variant),* }

        impl Quirk {
            pub const ALL: &[Quirk] = &[$(Self::$variant),*];

            /// Its key under `[reacts]` in a profile.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn standing(self) -> Standing {
                match self { $(Self::$variant => Standing::$standing),* }
            }

            pub fn party(self) -> Party {
                match self { $(Self::$variant => Party::$party),* }
            }

            pub fn fix(self) -> &'static str {
                match self { $(Self::$variant => $fix),* }
            }
        }
    };
}

quirks! {
    PrivateAddress "private-address" Legal Network "publish a public address for the name; from inside your own network, pass --allow-private";
    NoIpv4 "no-ipv4" Legal Network "add an A record for the name";
    PlainHttp "plain-http" Legal Tls "serve the endpoint over HTTPS";
    OtherPort "other-port" Legal Network "serve the endpoint on port 443";
    EncodingUnasked "encoding-unasked" Wrong ServerOrProxy "compress only with an encoding that the request's Accept-Encoding lists";

    ChallengeMissing "challenge-missing" Wrong Server "send `WWW-Authenticate: Bearer resource_metadata=\"…\"` with every 401";
    ChallengeRenamed "challenge-renamed" Wrong Proxy "have the gateway pass WWW-Authenticate on under its own name";
    ChallengeMalformed "challenge-malformed" Wrong Server "quote each parameter's value, and separate parameters with commas";
    PointerDead "pointer-dead" Wrong Server "make resource_metadata name a URL that serves the metadata";
    MetadataIsHtml "metadata-is-html" Wrong ServerOrProxy "keep /.well-known/ out of the web app's catch-all route";
    MetadataBlocked "metadata-blocked" Wrong Proxy "exempt /.well-known/ from the rule that refuses this User-Agent";
    NoResourceMetadata "no-resource-metadata" Wrong Server "serve RFC 9728 metadata at /.well-known/oauth-protected-resource, followed by the endpoint's path";
    NoIssuerMetadata "no-issuer-metadata" Wrong AuthServer "serve RFC 8414 metadata at /.well-known/oauth-authorization-server";
    ResourceIsRoot "resource-is-root" Legal Server "serve metadata for the endpoint's own path, with `resource` set to its full URL";
    ResourceIsParent "resource-is-parent" Legal Server "set `resource` to the endpoint's URL exactly as users type it";
    ResourceOtherPath "resource-other-path" Wrong Server "set `resource` to the endpoint's URL exactly as users type it, trailing slash included";
    ResourceOtherOrigin "resource-other-origin" Wrong Server "set `resource` to the endpoint's public URL; behind a proxy, configure the server's external address";
    IssuerSlash "issuer-slash" Wrong AuthServer "spell the issuer the same way in both documents";
    IssuerMismatch "issuer-mismatch" Wrong AuthServer "make `issuer` identical to the entry in `authorization_servers`";
    PkceUnlisted "pkce-unlisted" Wrong AuthServer "add \"code_challenge_methods_supported\": [\"S256\"] to the metadata";
    PkceWithoutS256 "pkce-without-s256" Wrong AuthServer "support S256, and list it in code_challenge_methods_supported";

    MetadataNull "metadata-null" Wrong AuthServer "leave unset fields out instead of sending null";
    ResourceMetadataNull "resource-metadata-null" Wrong Server "leave unset fields out instead of sending null";
    ResponseTypesUnlisted "response-types-unlisted" Wrong AuthServer "add \"response_types_supported\": [\"code\"] to the metadata";
    RegistrationStatus "registration-status" Wrong AuthServer "answer a registration with 201";
    RegistrationNull "registration-null" Wrong AuthServer "leave unset fields out instead of sending null";
    RegistrationEmpty "registration-empty" Wrong AuthServer "leave unset fields out instead of sending empty strings";
    RegistrationBare "registration-bare" Wrong AuthServer "return all registered metadata, redirect_uris included";
    TokenTypeMissing "token-type-missing" Wrong AuthServer "add \"token_type\": \"Bearer\"";
    TokenExpiryText "token-expiry-text" Wrong AuthServer "send expires_in as a whole number";
    TokenNull "token-null" Wrong AuthServer "leave unset fields out instead of sending null";
    TokenScopeList "token-scope-list" Wrong AuthServer "send `scope` as one string, separated by spaces";
    TokenFirstUseRefused "token-first-use-refused" Wrong Server "accept a token from the moment it is issued: check clock skew, and replication between nodes";

    DiscoverCrashes "discover-crashes" Wrong Server "answer an unknown method with a JSON-RPC error, not a 5xx status";
    DiscoverEndsProcess "discover-ends-process" Wrong Server "answer a request that comes before initialize with a JSON-RPC error, and keep running";
    DiscoverIgnored "discover-ignored" Wrong Server "answer an unknown method with a JSON-RPC error: clients wait seconds for it at every start";
    StdoutNoise "stdout-noise" Wrong Server "write logs to stderr: stdout is for JSON-RPC messages alone";
    OldVersion "old-version" Legal Server "upgrade the server's SDK to speak 2025-03-26 or later";
    LegacyTransport "legacy-transport" Wrong Server "serve Streamable HTTP; the HTTP+SSE transport is deprecated";
    IdAsString "id-as-string" Wrong Server "return each request's id unchanged, a number as a number";
    ModernFieldsMissing "modern-fields-missing" Wrong Server "send resultType on every 2026-07-28 result, and ttlMs and cacheScope on lists; or stop offering that version";
    ErrorBesideResult "error-beside-result" Wrong Server "send either `result` or `error`, and leave the other out";
    LoneSurrogate "lone-surrogate" Wrong Server "cut text between characters, never inside a surrogate pair";
    ServerInfoIncomplete "server-info-incomplete" Wrong Server "give serverInfo a name and a version, both strings";
    CapabilityNotObject "capability-not-object" Wrong Server "declare each capability as an object, if only {}, and leave out those that you lack";
    HandshakeNull "handshake-null" Wrong Server "leave unset fields out instead of sending null";
    CallResultNull "call-result-null" Wrong Server "leave unset fields out instead of sending null";
    Notification200 "notification-200" Wrong Server "answer a notification with 202 and no body";
    Notification204 "notification-204" Wrong Server "answer a notification with 202 and no body";
    Stream404 "stream-404" Wrong Server "answer GET with an event stream, or with 405";
    StreamRefused "stream-refused" Wrong Server "answer GET with an event stream, or with 405";
    StreamNotEvents "stream-not-events" Wrong Server "answer GET with an event stream, or with 405";
    StreamHeld "stream-held" Wrong ServerOrProxy "flush a stream's headers at once, and turn off the proxy's buffering and compression for text/event-stream";

    ToolsUndeclared "tools-undeclared" Wrong Server "declare \"tools\": {} in the server's capabilities";
    CursorNull "cursor-null" Wrong Server "leave nextCursor out on the last page";
    CursorEmpty "cursor-empty" Wrong Server "leave nextCursor out on the last page";
    CursorRepeats "cursor-repeats" Wrong Server "honour `cursor`, and leave nextCursor out on the last page";
    LaterPagesUnread "later-pages-unread" Wrong Server "return every tool on the first page";
    ToolNameless "tool-nameless" Wrong Tool "give every tool a name";
    ToolNull "tool-null" Wrong Tool "leave unset fields out instead of sending null";
    InputSchemaMissing "input-schema-missing" Wrong Tool "give the tool an inputSchema, if only {\"type\": \"object\"}";
    InputSchemaUntyped "input-schema-untyped" Wrong Tool "set \"type\": \"object\" at the root of inputSchema";
    OutputSchemaNotObject "output-schema-not-object" Wrong Tool "wrap the result in an object: before 2026-07-28 an outputSchema must have \"type\": \"object\"";
    HeaderAnnotation "header-annotation" Wrong Tool "put x-mcp-header only on string, integer or boolean properties, each with a distinct, valid header name";
    NameDuplicate "name-duplicate" Wrong Tool "give each tool a name of its own";
    NameCharacters "name-characters" Legal Tool "use only letters, digits, _ and - in tool names";
    NameLong "name-long" Legal Tool "keep tool names to 64 characters";
    PropertyName "property-name" Legal Tool "name arguments with at most 64 letters, digits, _, . and -";
    RootCombinator "root-combinator" Legal Tool "move the alternatives into a property, or split the tool";
    ArrayWithoutItems "array-without-items" Legal Tool "give every array an `items` schema";
    EnumValue "enum-value" Legal Tool "use only non-empty strings in enums";
    TypeList "type-list" Legal Tool "give each property a single type";
    RefWithSiblings "ref-with-siblings" Legal Tool "inline the referenced schema";
    ExclusiveBound "exclusive-bound" Legal Tool "use minimum and maximum in place of exclusive bounds";
    OutputSchemaDraft07 "output-schema-draft-07" Legal Tool "leave $schema out of outputSchema, or declare 2020-12";
    RemoteRef "remote-ref" Wrong Tool "inline the schema, or move it under $defs: clients do not fetch a $ref";
}

impl Quirk {
    pub fn seen(self, detail: impl Into<String>) -> Sighting {
        Sighting { quirk: self, detail: detail.into(), tool: None, exchange: None }
    }
}

/// One occurrence of a quirk.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub quirk: Quirk,
    pub detail: String,
    pub tool: Option<String>,
    pub exchange: Option<ExchangeRef>,
}

impl Sighting {
    pub fn at(mut self, exchange: &ExchangeRef) -> Self {
        self.exchange = Some(exchange.clone());
        self
    }
}
