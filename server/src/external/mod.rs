//! The users' own databases and endpoints, as checks, reconciliations and alerts reach them.

pub mod database;
pub mod endpoint;
pub mod statement;
