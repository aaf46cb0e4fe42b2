//! Keeps a replay from overfilling its target. A full queue confirms a message while it pushes a
//! live one out.
//!
//! The management API tells the limit, and we wait for room. Without it we can only watch for signs.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use nixie_api::{MessageId, Target};

use super::{
    Obstacle,
    targets::{Ready, Targets},
};
use crate::{
    broker::{Depth, Fate, Limit},
    frameworks::rabbitmq::MAXLEN,
    operations::job::Job,
};

const LIMIT_TERM: Duration = Duration::from_secs(5);
/// The management API learns a new queue's policy some seconds late, or never without statistics.
const POLICY_PATIENCE: Duration = Duration::from_secs(12);

#[derive(Debug, thiserror::Error)]
pub enum Full {
    /// There will be room once its consumers catch up.
    #[error("{0}")]
    ForNow(String),
    /// A person must look.
    #[error("{0}")]
    Perhaps(String),
}

#[derive(Default)]
pub struct Rooms(HashMap<Target, Room>);

struct Room {
    /// What is left for the window being filled. `None` until it is measured.
    space: Option<Space>,
    limit: Option<(Limit, Instant)>,
    first_asked: Instant,
    last_seen: Option<(Depth, MessageId)>,
    sent_since: u64,
    refused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Space {
    messages: u64,
    bytes: u64,
}

const NONE: Space = Space { messages: 0, bytes: 0 };
const AMPLE: Space = Space { messages: u64::MAX, bytes: u64::MAX };

impl Rooms {
    pub fn begin_window(&mut self) {
        self.0.values_mut().for_each(|room| room.space = None);
    }

    /// Reserves room for the message in this window.
    pub(super) async fn admit(
        &mut self,
        job: &Job<'_>,
        targets: &mut Targets<'_>,
        ready: &Ready,
    ) -> Result<(), Obstacle> {
        let room = self.0.entry(ready.target.clone()).or_insert_with(|| Room {
            space: None,
            limit: None,
            first_asked: Instant::now(),
            last_seen: None,
            sent_since: 0,
            refused: false,
        });
        let space = match room.space {
            Some(space) => space,
            None => room.measure(job, targets, &ready.target).await?,
        };
        let left =
            space.messages.checked_sub(1).zip(space.bytes.checked_sub(ready.body_size as u64));
        // Once one does not fit, none behind it may pass it.
        let (messages, bytes) = left.unwrap_or_default();
        room.space = Some(Space { messages, bytes });
        match left {
            Some(_) => Ok(()),
            None => Err(Full::ForNow(format!(
                "Waiting until {} is known to have room.",
                ready.target.queue
            ))
            .into()),
        }
    }

    pub fn count(&mut self, target: &Target, fate: &Fate) {
        if let Some(room) = self.0.get_mut(target) {
            room.sent_since += u64::from(*fate == Fate::Confirmed);
            room.refused |= *fate == Fate::Nacked;
        }
    }
}

impl Room {
    async fn measure(
        &mut self,
        job: &Job<'_>,
        targets: &mut Targets<'_>,
        target: &Target,
    ) -> Result<Space, Obstacle> {
        let (vhost, queue) = (targets.vhost_of(target), &target.queue);
        let perhaps_full = |sign: &str| {
            Full::Perhaps(format!(
                "{queue} looks full: {sign}. Make room or start its consumers, then resume."
            ))
        };
        if self.refused {
            return Err(perhaps_full("it refused messages").into());
        }
        let Ok(depth) = targets.publisher(vhost).await?.depth(queue).await? else {
            // The next survey finds out why, and fails its messages.
            targets.forget(target);
            return Ok(NONE);
        };
        if self.limit.is_none_or(|(_, read)| read.elapsed() > LIMIT_TERM) {
            self.limit = vhost.limit(queue).await?.map(|limit| (limit, Instant::now()));
        }
        if let Some((limit, _)) = self.limit {
            return Ok(space_under(limit, depth));
        }
        if vhost.has_management() && self.first_asked.elapsed() < POLICY_PATIENCE {
            return Ok(NONE);
        }

        let mut reader = job.nixie.store.read().await?;
        let newest = reader.last_message_id().await?;
        let (before, sent) =
            (self.last_seen.replace((depth, newest)), std::mem::take(&mut self.sent_since));
        if let Some((_, since)) = before
            && reader.has_overflowed(target, MAXLEN, since).await?
        {
            return Err(perhaps_full("it has pushed messages out").into());
        }
        space_by_signs(before.map(|(depth, _)| depth), sent, depth)
            .ok_or_else(|| perhaps_full("it stopped growing while nobody consumes it").into())
    }
}

fn space_under(limit: Limit, depth: Depth) -> Space {
    // The count of bytes lags, so trust it only while the count of messages beside it is right.
    let used_bytes = match limit.last_counted {
        _ if depth.ready == 0 => 0,
        Some((messages, bytes)) if messages == depth.ready => bytes,
        _ => u64::MAX,
    };
    Space {
        messages: limit.messages.map_or(u64::MAX, |most| most.saturating_sub(depth.ready)),
        bytes: limit.bytes.map_or(u64::MAX, |most| most.saturating_sub(used_bytes)),
    }
}

/// `None` if the queue looks full. Where it only might be, one message tries it.
fn space_by_signs(before: Option<Depth>, sent: u64, now: Depth) -> Option<Space> {
    let one = Space { messages: 1, ..AMPLE };
    match before {
        _ if now.consumers > 0 || now.ready == 0 => Some(AMPLE),
        Some(before) if before.consumers == 0 && sent > 0 && now.ready == before.ready => None,
        Some(before) if sent > 0 && now.ready >= before.ready + sent => Some(AMPLE),
        _ => Some(one),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unconsumed(ready: u64) -> Depth {
        Depth { ready, consumers: 0 }
    }

    #[test]
    fn a_stale_count_of_bytes_means_no_room() {
        let limit = Limit { messages: Some(10), bytes: Some(1000), last_counted: Some((4, 400)) };
        assert_eq!(space_under(limit, unconsumed(4)), Space { messages: 6, bytes: 600 });
        assert_eq!(space_under(limit, unconsumed(5)), Space { messages: 5, bytes: 0 });
        assert_eq!(space_under(limit, unconsumed(0)), Space { messages: 10, bytes: 1000 });
    }

    #[test]
    fn a_queue_that_grows_less_than_it_was_sent_is_tried_with_one() {
        let messages =
            |before, sent, now| space_by_signs(before, sent, now).map(|space| space.messages);
        assert_eq!(messages(None, 0, unconsumed(7)), Some(1));
        assert_eq!(messages(Some(unconsumed(7)), 10, unconsumed(17)), Some(u64::MAX));
        assert_eq!(messages(Some(unconsumed(7)), 10, unconsumed(12)), Some(1));
        assert_eq!(messages(Some(unconsumed(12)), 1, unconsumed(12)), None);
    }
}
