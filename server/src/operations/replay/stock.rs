//! The next messages of a replay. They are read and prepared while those before them are sent.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use nixie_api::{MessageId, OperationItem, Target, Verdict};

use super::{
    obstacle::Obstacle,
    ramp::Ramps,
    ready::Ready,
    room::{Admission, Rooms},
    targets::{Prepared, Targets},
    window::Window,
};
use crate::{
    message::digest::Digest,
    operations::job::{Job, ids},
    runtime::Turn,
    store::HELD_BYTES,
};

/// A claim checks each message again, but not its target, nor what its preparation took from the clock.
const SHELF_LIFE: Duration = Duration::from_secs(2);

/// In capture order.
#[derive(Default)]
pub struct Stock {
    entries: Vec<Entry>,
    read_through: MessageId,
    has_read_all: bool,
    /// The first message that may be pending again, to be sent once more.
    first_unsent: Option<MessageId>,
    /// The next message could not be prepared. Trying again may take long, so those before it go first.
    is_hindered: bool,
}

struct Entry {
    item: OperationItem,
    prepared: Prepared,
    prepared_at: Instant,
    order_key: Option<Digest>,
}

impl Stock {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn is_exhausted(&self) -> bool {
        self.is_empty() && self.has_read_all && self.first_unsent.is_none()
    }

    pub fn read_again_from(&mut self, id: MessageId) {
        self.first_unsent = Some(self.first_unsent.map_or(id, |first| first.min(id)));
    }

    pub fn is_stale(&self, targets: &Targets<'_>) -> bool {
        let is_old = |first: &Entry| first.prepared_at.elapsed() > SHELF_LIFE;
        self.first_unsent.is_some()
            || targets.have_changed()
            || self.entries.first().is_some_and(is_old)
    }

    /// Only while no attempt is outstanding, since its item is pending too.
    pub fn drop_if_stale(&mut self, targets: &mut Targets<'_>) {
        if self.is_stale(targets) {
            targets.begin_anew();
            let in_stock = self.entries.first().map(|first| first.item.id);
            let first = in_stock.into_iter().chain(self.first_unsent).min();
            let read_through = first.map_or(self.read_through, |first| first - 1);
            *self = Self { read_through, ..Self::default() };
        }
    }

    /// Up to that many, as far as they fit in memory. After an error it keeps those before the one that met it.
    pub async fn top_up(
        &mut self,
        job: &Job<'_>,
        targets: &mut Targets<'_>,
        size: usize,
    ) -> Result<(), Obstacle> {
        let ready = self.entries.iter().filter_map(|entry| entry.prepared.ready());
        let bytes: usize = ready.map(|ready| ready.content.size()).sum();
        self.is_hindered &= !self.is_empty();
        let is_full = self.entries.len() >= size || bytes as i64 >= HELD_BYTES / 2;
        if is_full || self.is_hindered || self.has_read_all {
            return Ok(());
        }
        let items =
            job.pending(Verdict::Send, self.read_through, size - self.entries.len()).await?;
        if items.is_empty() {
            self.has_read_all = true;
            return Ok(());
        }
        let (fitting, candidates) = targets.candidates(&ids(&items)).await?;
        let (mut candidates, mut turn) = (candidates.into_iter().peekable(), Turn::begin());
        for item in items.into_iter().take(fitting) {
            let (order_key, prepared) = match candidates.next_if(|next| next.id == item.id) {
                Some(candidate) => {
                    let (order_key, prepared) =
                        (candidate.order_key, targets.prepare(candidate).await);
                    (order_key, prepared.inspect_err(|_| self.is_hindered = true)?)
                }
                None => (None, Prepared::Blocked("It no longer exists.".into())),
            };
            self.read_through = item.id;
            self.entries.push(Entry { item, prepared, prepared_at: Instant::now(), order_key });
            turn.give_way().await;
        }
        Ok(())
    }

    /// Takes those of the first `size` that can go now: of one virtual host, whose targets have room and are not
    /// being watched, and of each ordering key only the first, since the next must not go if that one fails.
    pub async fn take_window(
        &mut self,
        job: &Job<'_>,
        targets: &mut Targets<'_>,
        ramps: &mut Ramps,
        rooms: &mut Rooms,
        claimed: &[Ready],
        size: usize,
    ) -> Result<Window, Obstacle> {
        let (mut taken, mut hindrance, mut home) = (Vec::new(), None, None);
        let mut order_keys: HashSet<_> = claimed.iter().filter_map(|one| one.order_key).collect();
        for Entry { item, prepared, order_key, .. } in self.entries.iter_mut().take(size) {
            if order_key.is_some_and(|key| !order_keys.insert(key)) {
                continue;
            }
            if let Prepared::Ready(ready) = prepared {
                let target = &ready.target;
                let Target { broker, vhost, .. } = home.get_or_insert_with(|| target.clone());
                if (&target.broker, &target.vhost) != (broker, vhost) {
                    continue;
                }
                let admission = match ramps.hold(job, targets, target).await? {
                    Some(why) => Admission::Later(Obstacle::Watching(why)),
                    None => rooms.admit(job, targets, ready).await?,
                };
                match admission {
                    Admission::Now => {}
                    // A lack of room is what may need a person.
                    Admission::Later(Obstacle::Watching(_)) if hindrance.is_some() => continue,
                    Admission::Later(obstacle) => {
                        hindrance = Some(obstacle);
                        continue;
                    }
                    Admission::Never => {
                        let reason = "The target's length limit is too low to hold it, even alone.";
                        *prepared = Prepared::Blocked(reason.into());
                    }
                }
            }
            taken.push(item.id);
        }
        let entries = self.entries.extract_if(.., |one| taken.binary_search(&one.item.id).is_ok());
        let entries = Vec::from_iter(entries.map(|entry| (entry.item, entry.prepared)));
        let outlet = home.and_then(|target| targets.outlet_for(&target));
        hindrance.filter(|_| entries.is_empty()).map_or(Ok(Window { entries, outlet }), Err)
    }
}
