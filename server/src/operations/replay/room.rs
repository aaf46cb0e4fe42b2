//! Keeps a replay from overfilling its target. A full queue confirms a message while it pushes a
//! live one out.
//!
//! The management API tells the limit, and we wait for room. Without it we can only watch for signs.

use std::{
    collections::{HashMap, VecDeque},
    num::NonZeroU32,
    time::{Duration, Instant},
};

use nixie_api::{MessageId, Target};

use super::{obstacle::Obstacle, ready::Ready, targets::Targets};
use crate::{
    broker::{Depth, Fate, Limit},
    frameworks::rabbitmq::MAXLEN,
    leases::HeldLease,
    operations::job::Job,
};

const LIMIT_TERM: Duration = Duration::from_secs(5);
/// How late the management API can be with a queue's counts, or with a new queue's policy.
const MANAGEMENT_LAG: Duration = Duration::from_secs(12);

pub(super) enum Admission {
    Now,
    Later(Obstacle),
    Never,
}

#[derive(Default)]
pub struct Rooms {
    rooms: HashMap<Target, Room>,
    /// The operator's own limit, on top of each target's.
    pub max_backlog: Option<NonZeroU32>,
}

#[derive(Default)]
struct Room {
    /// What is left for the window being filled. `None` until it is measured.
    space: Option<Space>,
    /// Keeps other replays from counting on the same space, from measuring it to filling it.
    turn: Option<HeldLease>,
    limit: Option<(Limit, Instant)>,
    first_asked: Option<Instant>,
    /// The bytes that we sent, and that the management API may not have counted yet.
    uncounted: VecDeque<(Instant, u64)>,
    last_seen: Option<(Depth, MessageId)>,
    sent_since: u64,
    refused: bool,
    /// Whether its last measure found no limit, and no sign of one.
    is_ample: bool,
    /// The limit that the space was measured against, where a lack of it is certain.
    bound: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Space {
    messages: u64,
    bytes: u64,
}

const NONE: Space = Space { messages: 0, bytes: 0 };
const AMPLE: Space = Space { messages: u64::MAX, bytes: u64::MAX };

impl Space {
    fn after(self, bytes: u64) -> Option<Self> {
        Some(Self {
            messages: self.messages.checked_sub(1)?,
            bytes: self.bytes.checked_sub(bytes)?,
        })
    }
}

impl Rooms {
    /// Reserves room for the message in this window, if there is any.
    pub(super) async fn admit(
        &mut self,
        job: &Job<'_>,
        targets: &mut Targets<'_>,
        ready: &Ready,
    ) -> Result<Admission, Obstacle> {
        let (room, size) =
            (self.rooms.entry(ready.target.clone()).or_default(), ready.content.body.len() as u64);
        let space = match room.space {
            Some(space) => space,
            None => {
                let space = room.measure(job, targets, &ready.target, self.max_backlog).await?;
                room.is_ample = space == AMPLE;
                space
            }
        };
        room.space = Some(space);
        if room.limit.is_some_and(|(limit, _)| space_under(limit, 0, 0).after(size).is_none()) {
            return Ok(Admission::Never);
        }
        // Once one does not fit, none behind it may pass it.
        let left = space.after(size);
        room.space = Some(left.unwrap_or(NONE));
        if left.is_some() && room.turn.is_some() {
            room.uncounted.push_back((Instant::now(), size));
        }
        let queue = || ready.target.queue.clone();
        Ok(match (left, room.bound) {
            (Some(_), _) => Admission::Now,
            (None, Some(limit)) => Admission::Later(Obstacle::NoRoom { queue: queue(), limit }),
            (None, None) => Admission::Later(Obstacle::RoomUnknown(queue())),
        })
    }

    pub fn is_ample(&self, target: &Target) -> bool {
        self.max_backlog.is_none() && self.rooms.get(target).is_some_and(|room| room.is_ample)
    }

    pub fn count(&mut self, target: &Target, fate: &Fate) {
        if let Some(room) = self.rooms.get_mut(target) {
            room.sent_since += u64::from(*fate == Fate::Confirmed);
            room.refused |= *fate == Fate::Nacked;
        }
    }

    pub async fn end_window(&mut self, job: &Job<'_>) -> crate::Result<()> {
        for room in self.rooms.values_mut() {
            room.space = None;
            if let Some(turn) = room.turn.take() {
                job.nixie.release(turn).await?;
            }
        }
        Ok(())
    }
}

impl Room {
    async fn measure(
        &mut self,
        job: &Job<'_>,
        targets: &mut Targets<'_>,
        target: &Target,
        max_backlog: Option<NonZeroU32>,
    ) -> Result<Space, Obstacle> {
        self.bound = None;
        let (vhost, queue) = (targets.vhost_of(target), &target.queue);
        let looks_full = |sign| Obstacle::LooksFull { queue: queue.clone(), sign };
        if self.refused {
            return Err(looks_full("it refused messages"));
        }
        if self.is_limited() {
            let Target { broker, vhost, .. } = target;
            self.turn = job.nixie.acquire(&format!("target/{broker:?}/{vhost:?}/{queue}")).await?;
        }
        let Ok(depth) = targets.publisher(vhost).await?.depth(queue).await? else {
            // The next survey finds out why, and fails its messages.
            targets.forget(target);
            return Ok(NONE);
        };
        // Without statistics it never learns the policy, so do not wait for ever.
        let is_patient =
            self.first_asked.get_or_insert_with(Instant::now).elapsed() < MANAGEMENT_LAG;
        let awaits_policy = |limit: Limit| !limit.knows_policy && is_patient;
        if self
            .limit
            .is_none_or(|(limit, read)| awaits_policy(limit) || read.elapsed() > LIMIT_TERM)
        {
            self.limit = vhost.limit(queue).await?.map(|limit| (limit, Instant::now()));
        }
        let space = match self.limit {
            Some((limit, _)) if awaits_policy(limit) => NONE,
            Some(_) if self.is_limited() && self.turn.is_none() => NONE,
            Some((limit, _)) if self.is_limited() => {
                self.uncounted.retain(|(sent, _)| sent.elapsed() < MANAGEMENT_LAG + LIMIT_TERM);
                let uncounted = self.uncounted.iter().map(|(_, bytes)| bytes).sum();
                let space = space_under(limit, depth.ready, uncounted);
                let is_counted = uncounted == 0 && limit.last_counted > Some((0, 0));
                self.bound =
                    (space.messages == 0 || is_counted).then_some("it is at its length limit");
                space
            }
            // Also where it reports no limit, since it learns of a new policy late.
            _ => self.watch(job, target, depth).await?.map_err(looks_full)?,
        };
        let allowed =
            max_backlog.map_or(u64::MAX, |most| u64::from(most.get()).saturating_sub(depth.ready));
        if allowed == 0 {
            self.bound = Some("its backlog is at the limit that was set for this operation");
        }
        Ok(Space { messages: space.messages.min(allowed), ..space })
    }

    fn is_limited(&self) -> bool {
        self.limit.is_some_and(|(limit, _)| limit.messages.or(limit.bytes).is_some())
    }

    /// The space that the signs leave, or the sign that there is none.
    async fn watch(
        &mut self,
        job: &Job<'_>,
        target: &Target,
        depth: Depth,
    ) -> crate::Result<Result<Space, &'static str>> {
        let mut reader = job.nixie.store.read().await?;
        let before = self.last_seen.replace((depth, reader.last_message_id().await?));
        if let Some((_, since)) = before
            && reader.has_overflowed(target, MAXLEN, since).await?
        {
            return Ok(Err("it has pushed messages out"));
        }
        let (before, sent) = (before.map(|(depth, _)| depth), std::mem::take(&mut self.sent_since));
        // As when the last window is claimed and not yet published.
        let is_no_news = sent == 0 && before == Some(depth);
        let space = match self.is_ample && is_no_news {
            true => Some(AMPLE),
            false => space_by_signs(before, sent, depth),
        };
        Ok(space.ok_or("it stopped growing while nobody consumes it"))
    }
}

/// The count of bytes lags. So it is scaled up to the present depth, and ours are added in full.
fn space_under(limit: Limit, ready: u64, uncounted_bytes: u64) -> Space {
    let used_bytes = match limit.last_counted {
        _ if ready == 0 => 0,
        Some((messages @ 1.., bytes)) => {
            bytes.max(bytes.div_ceil(messages) * ready) + uncounted_bytes
        }
        _ => u64::MAX,
    };
    Space {
        messages: limit.messages.map_or(u64::MAX, |most| most.saturating_sub(ready)),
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
    fn a_stale_count_of_bytes_errs_towards_full() {
        let limit = Limit {
            messages: Some(10),
            bytes: Some(1000),
            last_counted: Some((4, 400)),
            knows_policy: true,
        };
        assert_eq!(space_under(limit, 2, 0), Space { messages: 8, bytes: 600 });
        assert_eq!(space_under(limit, 5, 300), Space { messages: 5, bytes: 200 });
        assert_eq!(space_under(limit, 0, 300), Space { messages: 10, bytes: 1000 });
        assert_eq!(space_under(Limit { last_counted: Some((0, 0)), ..limit }, 1, 0).bytes, 0);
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
