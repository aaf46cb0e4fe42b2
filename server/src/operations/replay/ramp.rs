//! Sends each target 1, 10 and 100 messages before the rest, and pauses a replay whose messages die again.

use std::{
    collections::{HashMap, hash_map::Entry},
    num::NonZeroU32,
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use nixie_api::{Action, MessageId, OperationRequest, Target};

use super::{outcomes::Sent, pace::GLANCE, targets::Targets};
use crate::{Result, broker::Depth, message::state::AttemptState, operations::job::Job};

/// How many have been sent when it stops to watch.
const STOPS: [usize; 3] = [1, 11, 111];
const LAST_STOP: usize = STOPS[2];
/// How long a consumer may take to get to a message, or to fail at it, unseen.
const SLOW_CONSUMER: Duration = Duration::from_secs(10);
/// The same for one that is seen to hold its messages. Most clients' timeouts are shorter.
pub const STUCK_CONSUMER: Duration = Duration::from_secs(70);
/// Fewer would make one bad message look like a consumer that has broken.
const TELLING_COUNT: usize = 20;

const WATCHING: &str = "Watching whether the first messages fail again.";
const STUCK: &str = "Watching a consumer that holds its messages and finishes none.";

/// How many more may go in this window, and what to say when none may.
type Allowance = (usize, &'static str);

#[derive(Default)]
pub struct Ramps {
    ramps: HashMap<Target, Ramp>,
    allowances: HashMap<Target, Allowance>,
    is_on: bool,
    /// How long the operator wants each step watched.
    seconds: Option<NonZeroU32>,
}

impl Ramps {
    pub fn begin_window(&mut self, request: &OperationRequest) {
        self.is_on = request.action == Action::Replay && request.ramp != Some(false);
        self.seconds = request.watch;
        self.allowances.clear();
    }

    /// Whether the target has no stop ahead of it.
    pub fn is_through(&self, target: &Target) -> bool {
        !self.is_on || self.ramps.get(target).is_some_and(|ramp| ramp.all.sent > LAST_STOP)
    }

    /// Counts one more message towards this window, or says why it must wait.
    pub async fn hold(
        &mut self,
        job: &Job<'_>,
        targets: &mut Targets<'_>,
        target: &Target,
    ) -> Result<Option<&'static str>> {
        if !self.is_on {
            return Ok(None);
        }
        let (left, why) = match self.allowances.get_mut(target) {
            Some(allowance) => allowance,
            None => {
                let ramp = match self.ramps.entry(target.clone()) {
                    Entry::Occupied(ramp) => ramp.into_mut(),
                    Entry::Vacant(place) => place.insert(Ramp::begin(job, target.clone()).await?),
                };
                let allowance = ramp.allowance(job, targets, self.seconds).await?;
                self.allowances.entry(target.clone()).or_insert(allowance)
            }
        };
        let must_wait = *left == 0;
        *left = left.saturating_sub(1);
        Ok(must_wait.then_some(*why))
    }

    pub fn count(&mut self, sent: &Sent) {
        if let Some(ramp) = self.ramps.get_mut(&sent.target) {
            ramp.count(sent.id);
        }
    }
}

struct Ramp {
    target: Target,
    /// What this worker has sent. Whoever resumed the operation has seen what came before.
    all: Step,
    /// The same, as it stood at each stop.
    steps: Vec<Step>,
    /// When it reached the stop where it stands.
    watching_since: Option<Instant>,
    /// How many had been sent, and had died, a short while ago.
    lately: (usize, i64),
    first_sent_at: Option<Instant>,
    /// The newest before it sent any.
    last_message_id: MessageId,
    counted_deaths_at: Instant,
}

#[derive(Clone)]
struct Step {
    sent: usize,
    ids: RangeInclusive<MessageId>,
}

impl Ramp {
    async fn begin(job: &Job<'_>, target: Target) -> Result<Self> {
        Ok(Self {
            target,
            all: Step { sent: 0, ids: 0..=0 },
            steps: Vec::new(),
            watching_since: None,
            lately: (0, 0),
            first_sent_at: None,
            last_message_id: job.nixie.store.read().await?.last_message_id().await?,
            counted_deaths_at: Instant::now(),
        })
    }

    fn count(&mut self, id: MessageId) {
        let Step { sent, ids } = &self.all;
        let first = if *sent == 0 { id } else { id.min(*ids.start()) };
        self.all = Step { sent: sent + 1, ids: first..=id.max(*ids.end()) };
        self.first_sent_at.get_or_insert_with(Instant::now);
        self.watching_since = None;
    }

    async fn allowance(
        &mut self,
        job: &Job<'_>,
        targets: &mut Targets<'_>,
        seconds: Option<NonZeroU32>,
    ) -> Result<Allowance> {
        let sent = self.all.sent;
        if STOPS.contains(&sent) && self.steps.last().is_none_or(|step| step.sent < sent) {
            self.steps.push(self.all.clone());
            self.watching_since = Some(Instant::now());
        } else if self.watching_since.is_some() || self.counted_deaths_at.elapsed() >= GLANCE {
            // After the ramp, one bad message among the first no longer stands for the rest.
            self.steps.retain(|step| step.sent > 1 || sent <= LAST_STOP);
            self.check_deaths(job).await?;
        }
        if let Some(since) = self.watching_since {
            if let Some(note) = self.why_to_watch(job, targets, since.elapsed(), seconds).await? {
                return Ok((0, note));
            }
            self.watching_since = None;
        }
        Ok((
            STOPS.iter().find(|stop| **stop > sent).map_or(usize::MAX, |stop| stop - sent),
            WATCHING,
        ))
    }

    async fn why_to_watch(
        &self,
        job: &Job<'_>,
        targets: &mut Targets<'_>,
        watched: Duration,
        seconds: Option<NonZeroU32>,
    ) -> Result<Option<&'static str>> {
        if watched.as_secs() < seconds.map_or(1, |seconds| seconds.get().into()) {
            return Ok(Some(WATCHING));
        }
        // AMQP does not tell whether a consumer has finished what it took, so only time or proof can.
        let may_fail_late = self.all.sent == LAST_STOP && seconds.is_none() && {
            let mut reader = job.nixie.store.read().await?;
            let proved = reader.count_attempts(
                job.id,
                &self.target.queue,
                &self.all.ids,
                AttemptState::Proved,
            );
            proved.await? * 2 < LAST_STOP as i64
        };
        // A broker that gives no answer is no sign that all is well.
        let is_behind = match targets.present_depth(&self.target).await {
            Some(Depth { consumers: 0, .. }) => return Ok(None),
            depth => depth.is_none_or(|depth| depth.ready > 0),
        };
        let since_first = self.first_sent_at.map_or(Duration::ZERO, |at| at.elapsed());
        if (is_behind && watched < SLOW_CONSUMER) || (may_fail_late && since_first < SLOW_CONSUMER)
        {
            return Ok(Some(WATCHING));
        }
        let is_stuck = may_fail_late
            && since_first < STUCK_CONSUMER
            && targets.vhost_of(&self.target).may_be_stuck(&self.target.queue).await;
        Ok(is_stuck.then_some(STUCK))
    }

    async fn deaths(&self, job: &Job<'_>, Step { ids, .. }: &Step) -> Result<i64> {
        let mut reader = job.nixie.store.read().await?;
        let linked =
            reader.count_attempts(job.id, &self.target.queue, ids, AttemptState::Died).await?;
        // This reads all that has been captured meanwhile, so only the first steps can afford it.
        Ok(match self.all.sent <= LAST_STOP {
            true => {
                linked
                    + reader
                        .unlinked_deaths(job.id, &self.target.queue, ids, self.last_message_id)
                        .await?
            }
            false => linked,
        })
    }

    /// The early steps count by themselves too, since a slow consumer has only got to those. So do
    /// the latest messages, since a consumer can break halfway.
    async fn check_deaths(&mut self, job: &Job<'_>) -> Result<()> {
        self.counted_deaths_at = Instant::now();
        let (sent, died) = (self.all.sent, self.deaths(job, &self.all).await?);
        let mut samples = vec![("", sent, died)];
        for step in self.steps.iter().rev() {
            samples.push(("first ", step.sent, self.deaths(job, step).await?));
        }
        if sent >= self.lately.0 + TELLING_COUNT {
            let (sent_before, died_before) = std::mem::replace(&mut self.lately, (sent, died));
            let sent = sent - sent_before;
            samples.push(("last ", sent, (died - died_before).min(sent as i64)));
        }
        match samples.into_iter().find(|(_, sent, died)| died * 2 > *sent as i64) {
            Some((which, sent, died)) => {
                job.pause(&format!(
                    "{died} of the {which}{sent} sent to {} failed again. Fix the cause, then resume.", self.target.queue
                ))
                .await
            }
            None => Ok(()),
        }
    }
}
