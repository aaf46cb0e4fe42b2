//! The requests and replies of `/api/v1`, shared by the server, the command line and the console.

/// Declares an enum that is spelled the same in JSON, in the database and in a search.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($variants:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case", ascii_case_insensitive)]
        #[cfg_attr(feature = "sqlx", derive(sqlx::Type))]
        #[cfg_attr(feature = "sqlx", sqlx(type_name = "text", rename_all = "snake_case"))]
        pub enum $name { $($variants)* }
    };
}

mod alert;
mod audit;
mod doctor;
mod group;
mod header;
pub mod json;
mod message;
mod operation;
mod publishing;
mod queue;
mod reconciliation;
mod repair;
mod reply;
mod revision;
mod rule;
mod search;
mod session;
mod settings;
mod status;
mod time;
mod transfer;
mod user;
pub mod words;

pub use alert::*;
pub use audit::*;
pub use doctor::*;
pub use group::*;
pub use header::*;
pub use message::*;
pub use operation::*;
pub use publishing::*;
pub use queue::*;
pub use reconciliation::*;
pub use repair::*;
pub use reply::*;
pub use revision::*;
pub use rule::*;
pub use search::*;
pub use session::*;
pub use settings::*;
pub use status::*;
pub use time::*;
pub use transfer::*;
pub use user::*;

pub type DiscrepancyId = i64;
pub type GroupId = i64;
pub type MessageId = i64;
pub type OperationId = i64;
pub type QueueId = i64;
pub type RuleId = i64;
pub type RunId = i64;
pub type TokenId = i64;
pub type UserId = i64;

/// Stands where a value is masked.
pub const MASK: &str = "••••";

/// Tells a field that is `null` from one that is left out.
fn present<'de, D: serde::Deserializer<'de>, T: serde::Deserialize<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}
