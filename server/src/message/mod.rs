//! What a message is, and the rules about it. Nothing here does I/O or reads the clock.

pub mod approval;
pub mod dedup;
pub mod digest;
pub mod edit;
pub mod envelope;
pub mod facts;
mod gist;
pub mod outgoing;
pub mod short;
pub mod state;
mod table;
pub mod value;
pub mod verdict;

pub use envelope::{Content, Envelope};
pub use table::Table;
pub use value::Value;
