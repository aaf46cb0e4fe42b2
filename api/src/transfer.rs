use serde::{Deserialize, Serialize};

use crate::{Header, Message, Properties, Timestamp};

/// One line of an export: a message as it was captured, and its revisions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Exported {
    #[serde(flatten)]
    pub message: Message,
    /// The same in every installation that it is imported into.
    pub uid: String,
    /// That of the message whose replay died as this one.
    pub previous_uid: Option<String>,
    pub broker_host: String,
    /// Whether it or a twin may have reached its target.
    pub may_have_been_sent: bool,
    pub fidelity: Fidelity,
    #[serde(flatten)]
    pub content: ExportedContent,
    /// Oldest first.
    pub revisions: Vec<ExportedRevision>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ExportedRevision {
    /// None if an operation made it.
    pub actor: Option<String>,
    pub note: Option<String>,
    pub at: Timestamp,
    #[serde(flatten)]
    pub content: ExportedContent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ExportedContent {
    /// Whether any of it is hidden. Such a message is never imported.
    pub masked: bool,
    /// This and the next are usually those of the dead-letter hop.
    pub delivery_exchange: String,
    pub delivery_routing_key: String,
    pub properties: Properties,
    pub headers: Vec<Header>,
    pub body: String,
    pub body_encoding: BodyEncoding,
    /// None if it is masked.
    pub body_sha256: Option<String>,
}

words! {
    /// What RabbitMQ's management API did to a message's headers, if it once came through that.
    pub enum Fidelity {
        Exact,
        LostTypes,
        /// One may have been a decimal, whose value that API gets wrong.
        DoubtfulValues,
    }
}

words! {
    pub enum BodyEncoding {
        /// The body is UTF-8, and stands as it is.
        String,
        Base64,
    }
}

/// What an import did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Imported {
    pub added: i64,
    /// Of those: how many cannot be replayed, as the config lacks their broker or virtual host.
    pub unconfigured: i64,
    /// Those that are here already, or were imported and then erased.
    pub known: i64,
    /// Of those: how many the file shows to have been sent since. A replay now holds them.
    pub sent_since: i64,
    /// Messages that are not whole, and so could never be replayed.
    pub left_out: Vec<Remark>,
    /// What the file's format had done to the messages that it holds.
    pub damage: Vec<Remark>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Remark {
    pub text: String,
    /// Of how many messages it is true.
    pub count: i64,
    /// Where the first of them is in the file, such as `line 3`.
    pub first: String,
}
