use std::time::Duration;

use lapin::ErrorKind;

pub const ACCESS_REFUSED: u16 = 403;
pub const NOT_FOUND: u16 = 404;
pub const PRECONDITION_FAILED: u16 = 406;
pub const NOT_ALLOWED: u16 = 530;

/// [`ACCESS_REFUSED`] also stands for a queue that has an exclusive consumer.
pub const SAYS_FORBIDDEN: &str = "refused for user";
/// [`NOT_FOUND`] also stands for a queue whose node is down.
pub const SAYS_NO_QUEUE: &str = "no queue";

const PATIENCE: Duration = Duration::from_secs(10);

pub type Result<T> = std::result::Result<T, Error>;

/// Each text is a sentence for an operator, and holds no password.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The broker said no, and will again until someone changes something.
    #[error("{0}")]
    Refused(String),
    /// It may well work next time.
    #[error("{0}")]
    Unavailable(String),
    #[error("The broker blocks publishers, as it is short of memory or disk space.")]
    Blocked,
}

impl From<lapin::Error> for Error {
    fn from(error: lapin::Error) -> Self {
        match refusal(&error) {
            Some((_, text)) => Self::Unavailable(format!("The broker said: {text}.")),
            None => Self::Unavailable(format!("The connection to the broker was lost ({error}).")),
        }
    }
}

/// The reply code and the text, if the broker itself closed the channel or the connection.
pub fn refusal(error: &lapin::Error) -> Option<(u16, &str)> {
    match error.kind() {
        ErrorKind::ProtocolError(error) => {
            Some((error.get_id(), error.get_message().as_str().trim_end_matches('.')))
        }
        _ => None,
    }
}

/// A stalled or blocked connection answers nothing, for ever.
pub async fn in_time<T>(call: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(PATIENCE, call)
        .await
        .map_err(|_| Error::Unavailable(format!("The broker did not answer within {PATIENCE:?}.")))
}
