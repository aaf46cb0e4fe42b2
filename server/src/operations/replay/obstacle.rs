//! Why nothing can be sent right now, and what a replay does about it.

use std::time::Duration;

use super::pace::GLANCE;
use crate::{Error, Result, broker, operations::job::Job};

const RETRY_BROKER: Duration = Duration::from_secs(1);
const RETRY_ROOM: Duration = Duration::from_millis(250);
/// How long consumers get to make room, before a person must.
const ROOM_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("{0}")]
    Broker(#[from] broker::Error),
    #[error("{0} is not yet known to have room.")]
    RoomUnknown(String),
    #[error("{queue} has no room: {limit}.")]
    NoRoom { queue: String, limit: &'static str },
    #[error("{queue} looks full: {sign}.")]
    LooksFull { queue: String, sign: &'static str },
    #[error("{0}")]
    Watching(&'static str),
    #[error(transparent)]
    Ours(#[from] Error),
}

impl Obstacle {
    pub fn why_to_pause(&self) -> String {
        match self {
            Self::Broker(_) => format!("{self} Resume once that is over."),
            _ => format!("{self} Make room or start its consumers, then resume."),
        }
    }

    /// Waits a moment, or hands the decision to a person.
    pub async fn endure(self, job: &Job<'_>, lasted: Duration) -> Result<()> {
        let waiting = format!("Waiting. {self}");
        match self {
            Self::Ours(error) => Err(error),
            Self::Watching(note) => job.wait(note, GLANCE).await,
            Self::Broker(broker::Error::Blocked) | Self::LooksFull { .. } => {
                job.pause(&self.why_to_pause()).await
            }
            Self::NoRoom { .. } if lasted > ROOM_PATIENCE => job.pause(&self.why_to_pause()).await,
            Self::NoRoom { .. } | Self::RoomUnknown(_) => job.wait(&waiting, RETRY_ROOM).await,
            Self::Broker(_) => job.wait(&waiting, RETRY_BROKER).await,
        }
    }
}
