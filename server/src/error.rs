use crate::{query::QueryError, store};

pub type Result<T> = std::result::Result<T, Error>;

/// The texts are sentences for the person who asked: what went wrong, and what to do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Query(#[from] QueryError),
    #[error("{0}")]
    NotSignedIn(&'static str),
    /// Signed in, but without the right to do that.
    #[error("{0}")]
    Forbidden(String),
    /// With the seconds to wait.
    #[error("There have been too many failed sign-ins. Try again in {0} seconds.")]
    Throttled(u64),
    /// Also for what is outside the caller's origins.
    #[error("There is no {0} {1}.")]
    NotFound(&'static str, i64),
    #[error("The config has no {0} named {1:?}.")]
    Unknown(&'static str, String),
    /// The thing is not in a state that allows it.
    #[error("{0}")]
    Conflict(String),
    /// Someone edited first.
    #[error("{0}")]
    Stale(String),
    /// Background work must stop: it lost its lease, or someone paused or cancelled it.
    #[error("The work was interrupted.")]
    Interrupted,
    #[error(transparent)]
    Store(#[from] store::Error),
}
