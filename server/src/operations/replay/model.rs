//! Interleaves every step that bears on sending, at random, against a model of what reached the
//! consumer. The broker is real for plans; what becomes of each publish is the model's choice.

use std::{
    collections::{BTreeMap, VecDeque},
    path::Path,
    sync::Arc,
};

use fastrand::Rng;
use nixie_api::{
    Action, Edit, Message, MessageId, MessageState, OperationId, OperationRequest, OperationState,
    Receipts, Target,
};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::{
    outcomes::{self, Sent},
    ready::Ready,
    recover,
    room::Rooms,
    stock::Stock,
    targets::Targets,
};
use crate::{
    Nixie,
    access::{Caller, Credential},
    broker::{Fate, Settings, Vhost},
    capture::{self, Delivery, Mirror},
    edits,
    frameworks::Frameworks,
    leases::HeldLease,
    message::Content,
    now,
    operations::{self, job::Job},
    origins::Origins,
    proofs::receipts,
    query::Query,
    store::{ItemFilter, NewOperation, Store, testing::on_both_databases},
};

const STEPS: usize = 1500;

on_both_databases!(no_work_is_sent_twice_unforced_and_no_message_is_lost);

async fn no_work_is_sent_twice_unforced_and_no_message_is_lost(store: Store) {
    let seed = std::env::var("NIXIE_TEST_SEED").map_or(2, |seed| seed.parse().unwrap());
    let mut world = World::new(store, seed).await;
    for step in 0..STEPS {
        // Old work gives way to new, or soon all of it would be claimed.
        world.first_order = step / 40;
        match world.rng.u8(..24) {
            0..3 => world.capture_new().await,
            3 => world.edit().await,
            4..8 => world.plan().await,
            8..18 => world.advance_a_replay().await,
            18..22 => world.consume().await,
            22 => world.settle().await,
            _ => world.change_state().await,
        }
    }
    while !world.replays.is_empty() {
        world.advance_a_replay().await;
    }
    world.account_for_every_message().await;
    for case in [
        "forced",
        "crash",
        "death before confirm",
        "receipt",
        "duplicate",
        "restored",
        "settled",
        "overlap",
    ] {
        assert!(
            world.seen.get(case) > Some(&1),
            "too few of {case:?} to prove anything: {:?}",
            world.seen
        );
    }
}

/// One publish that reached the target.
struct Arrival {
    message: MessageId,
    attempt: Uuid,
    content: Content,
    was_forced: bool,
    consumed: Option<Consumed>,
}

#[derive(Clone, Copy, PartialEq)]
enum Consumed {
    Done,
    Rejected,
}

struct Replay {
    id: OperationId,
    lease: HeldLease,
    phase: Phase,
}

enum Phase {
    Planned,
    Idle,
    /// With one or two windows outstanding, oldest first.
    Sending(Stock, VecDeque<Outstanding>),
}

enum Outstanding {
    Claimed(Vec<Ready>),
    Published(Vec<Sent>),
}

impl Outstanding {
    fn ids(&self) -> Vec<MessageId> {
        match self {
            Self::Claimed(claimed) => claimed.iter().map(|one| one.work.id).collect(),
            Self::Published(sent) => sent.iter().map(|one| one.id).collect(),
        }
    }
}

struct World {
    nixie: Arc<Nixie>,
    rng: Rng,
    dlq: (Target, i64, HeldLease),
    first_order: usize,
    captured: Vec<Content>,
    replays: Vec<Replay>,
    arrivals: Vec<Arrival>,
    restored: Vec<MessageId>,
    /// Those that met a crash, or whose outcome was unknown.
    doubtful: Vec<MessageId>,
    seen: BTreeMap<&'static str, usize>,
}

fn body(content: &Content) -> Json {
    serde_json::from_slice(&content.body).unwrap()
}

fn is_same_work(one: &Content, other: &Content) -> bool {
    let id = |content: &Content| content.envelope.properties.message_id.clone();
    let order = |content| body(content)["order"].as_u64();
    (id(one).is_some() && id(one) == id(other))
        || (order(one).is_some() && order(one) == order(other))
}

async fn vhost_with_a_queue() -> Vhost {
    let port = |name| std::env::var(format!("NIXIE_TEST_{name}_PORT")).expect("run `scripts/test`");
    let name = Uuid::now_v7();
    for (path, body) in [
        (format!("vhosts/{name}"), json!({})),
        (
            format!("permissions/{name}/guest"),
            json!({"configure": ".*", "write": ".*", "read": ".*"}),
        ),
        (format!("queues/{name}/work"), json!({"durable": true})),
    ] {
        let url = format!("http://guest:guest@127.0.0.1:{}/api/{path}", port("MANAGEMENT"));
        let request = reqwest::Client::builder().no_proxy().build().unwrap().put(url).json(&body);
        request.send().await.unwrap().error_for_status().unwrap();
    }
    let url = format!("amqp://guest:guest@127.0.0.1:{}/{name}", port("AMQP"));
    Vhost::new(Settings { url, ..Settings::default() }).unwrap()
}

fn caller() -> Caller {
    Caller::unlimited("model", nixie_api::Role::Operator, Credential::NobodysToken)
}

impl World {
    async fn new(store: Store, seed: u64) -> Self {
        let origin = toml::from_str("queue = 'work'\nbusiness_key = ['body.order']").unwrap();
        let origins = Origins::new(vec![origin], Path::new("")).unwrap();
        let vhosts = vec![vhost_with_a_queue().await];
        let nixie = Arc::new(Nixie::new(
            store,
            vhosts,
            Frameworks::new(Vec::new()),
            Default::default(),
            origins,
            Default::default(),
        ));
        capture::rebuild::adopt_rules(&nixie).await.unwrap();
        let queue = nixie.vhosts[0].queue("dlq");
        let mut writer = nixie.store.write().await.unwrap();
        let id = writer.register_queue(&queue).await.unwrap();
        writer.commit().await.unwrap();
        let dlq = (queue, id, nixie.acquire("dlq").await.unwrap().unwrap());
        let (captured, replays, arrivals, restored, doubtful, seen) = Default::default();
        Self {
            nixie,
            rng: Rng::with_seed(seed),
            dlq,
            first_order: 0,
            captured,
            replays,
            arrivals,
            restored,
            doubtful,
            seen,
        }
    }

    fn note(&mut self, case: &'static str) {
        *self.seen.entry(case).or_default() += 1;
    }

    fn some_body(&mut self) -> Json {
        let order = (self.rng.u8(..8) > 0).then(|| self.first_order + self.rng.usize(..3));
        json!({"order": order, "amount": self.rng.u8(..4) / 3})
    }

    async fn capture_new(&mut self) {
        let body = self.some_body();
        let mut content = Content { body: body.to_string().into(), ..Content::default() };
        // Mostly one id for one order, but also none, and one that two orders share.
        content.envelope.properties.message_id = match self.rng.u8(..6) {
            0 => None,
            1 => Some(format!("shared-{}", self.first_order)),
            _ => Some(format!("{}-{}", body["order"], self.first_order / 3)),
        };
        content.envelope.routing_key = "work".into();
        self.capture(content).await;
    }

    /// Now and then twice, as after a crash between the commit and the acknowledgement.
    async fn capture(&mut self, mut content: Content) {
        content.envelope.headers.set("x-original-queue", "work".into());
        let (nixie, (queue, id, lease)) = (&self.nixie, &self.dlq);
        let mirror =
            Mirror { nixie, vhost: &nixie.vhosts[0], queue, id: *id, lease, stop: &nixie.shutdown };
        for _ in 0..=self.rng.u8(..4) / 3 {
            capture::store(&mirror, vec![Delivery::read(nixie, queue, content.clone())])
                .await
                .unwrap();
            self.captured.push(content.clone());
        }
    }

    async fn messages(&self) -> Vec<Message> {
        let all = Query::All(Vec::new());
        self.nixie.search().messages(&all, MessageId::MAX, usize::MAX - 1).await.unwrap().items
    }

    /// Some of the newest, in any state.
    fn some_ids(&mut self) -> Vec<MessageId> {
        let newest = self.captured.len() as MessageId;
        ((newest - 14).max(1)..=newest).filter(|_| self.rng.bool()).collect()
    }

    async fn edit(&mut self) {
        let Some(id) = self.some_ids().pop() else { return };
        let seen = self.nixie.store.read().await.unwrap().message(id).await.unwrap().unwrap();
        let edit = Edit { body: Some(self.some_body().to_string()), ..Edit::default() };
        let saved = edits::save(&self.nixie, "model", id, seen.revision, &edit, None).await;
        assert_eq!(saved.is_ok(), seen.state == MessageState::Open);
    }

    async fn make_plan(&self, request: OperationRequest) -> (OperationId, HeldLease) {
        let request = OperationRequest { reason: Some("model".into()), ..request };
        let mut writer = self.nixie.store.write().await.unwrap();
        let id = writer
            .insert_operation(
                NewOperation { person: "model", sight: &Default::default(), request: &request },
                now(),
            )
            .await
            .unwrap();
        writer.commit().await.unwrap();
        let lease = self.nixie.acquire(&format!("operation/{id}")).await.unwrap().unwrap();
        Job::take(&self.nixie, &lease, id).await.unwrap().run().await.unwrap();
        (id, lease)
    }

    async fn perform(&self, action: Action, ids: Vec<MessageId>) -> i64 {
        let (id, lease) = self
            .make_plan(OperationRequest { ids: Some(ids), ..OperationRequest::new(action) })
            .await;
        operations::start(&self.nixie, &caller(), id, None).await.unwrap();
        Job::take(&self.nixie, &lease, id).await.unwrap().run().await.unwrap();
        operations::get(&self.nixie, id).await.unwrap().outcome.done
    }

    async fn plan(&mut self) {
        if self.replays.len() < 3 {
            let (ids, force) = (Some(self.some_ids()), self.rng.u8(..6) == 0);
            let request = OperationRequest {
                ids,
                force,
                new_ids: self.rng.bool(),
                ..OperationRequest::new(Action::Replay)
            };
            let (id, lease) = self.make_plan(request).await;
            self.replays.push(Replay { id, lease, phase: Phase::Planned });
        }
    }

    async fn change_state(&mut self) {
        let ids = self.some_ids();
        if self.rng.u8(..3) == 0 {
            self.perform(Action::Discard, ids.into_iter().take(2).collect()).await;
            return;
        }
        let before = self.nixie.store.read().await.unwrap().standings(&ids).await.unwrap();
        let processed = before.iter().filter(|one| one.state == MessageState::Processed);
        self.restored.extend(processed.map(|one| one.id));
        if self.perform(Action::Restore, ids).await > 0 {
            self.note("restored");
        }
    }

    /// As an operator would who has looked in the right place.
    async fn settle(&mut self) {
        for message in self.messages().await.iter().filter(|one| one.state == MessageState::InDoubt)
        {
            assert!(
                self.doubtful.contains(&message.id),
                "{} is in doubt for no reason",
                message.id
            );
            self.doubtful.retain(|id| *id != message.id);
            let attempts = self.nixie.store.read().await.unwrap().attempts_of(&[message.id]).await;
            let last = attempts.unwrap().iter().map(crate::store::Attempt::uuid).max();
            let arrived = self.arrivals.iter().any(|arrival| Some(arrival.attempt) == last);
            self.perform(
                if arrived { Action::SettleSent } else { Action::SettleNotSent },
                vec![message.id],
            )
            .await;
            self.note("settled");
        }
    }

    async fn advance_a_replay(&mut self) {
        if self.replays.is_empty() {
            return;
        }
        let Replay { id, lease, phase } =
            self.replays.swap_remove(self.rng.usize(..self.replays.len()));
        let nixie = self.nixie.clone();
        let job = Job::take(&nixie, &lease, id).await.unwrap();
        let phase = match phase {
            Phase::Planned => {
                operations::start(&nixie, &caller(), id, None).await.unwrap();
                Phase::Idle
            }
            Phase::Idle => {
                recover(&job).await.unwrap();
                let mut stock = Stock::default();
                let Some(window) = self.claim(&job, &mut stock).await else {
                    return job.run().await.unwrap();
                };
                Phase::Sending(stock, [window].into())
            }
            Phase::Sending(_, windows) if self.rng.u8(..8) == 0 => {
                self.note("crash");
                self.doubtful.extend(windows.iter().flat_map(Outstanding::ids));
                Phase::Idle
            }
            Phase::Sending(mut stock, mut windows) => {
                if windows.len() == 1 && self.rng.u8(..3) == 0 {
                    windows.extend(
                        self.claim(&job, &mut stock).await.inspect(|_| self.note("overlap")),
                    );
                } else if let Some(oldest) = windows.pop_front()
                    && let Some(unrecorded) = self.advance(&job, oldest).await
                {
                    windows.push_front(unrecorded);
                }
                if windows.is_empty() { Phase::Idle } else { Phase::Sending(stock, windows) }
            }
        };
        self.replays.push(Replay { id, lease, phase });
    }

    /// `None` if nothing is left to send.
    async fn claim(&mut self, job: &Job<'_>, stock: &mut Stock) -> Option<Outstanding> {
        let (mut targets, size) = (Targets::new(job).await.unwrap(), self.rng.usize(1..5));
        stock.top_up(job, &mut targets, size).await.unwrap();
        if stock.is_empty() {
            return None;
        }
        let (ramps, rooms) = (&mut Default::default(), &mut Rooms::default());
        let window = stock.take_window(job, &mut targets, ramps, rooms, &[], size).await.unwrap();
        let mut writer = job.step().await.unwrap();
        let claimed = window.claim(job, &mut writer).await.unwrap();
        writer.commit().await.unwrap();
        Some(Outstanding::Claimed(claimed))
    }

    /// `None` once it is recorded.
    async fn advance(&mut self, job: &Job<'_>, window: Outstanding) -> Option<Outstanding> {
        match window {
            Outstanding::Claimed(claimed) => {
                let mut reader = job.nixie.store.read().await.unwrap();
                let items = reader.items(job.id, ItemFilter::default(), 0, 99).await.unwrap();
                let was_forced = |id| {
                    let reason = items.iter().find(|item| item.id == id).unwrap().reason.as_ref();
                    job.request.force && reason.is_some_and(|reason| reason.starts_with("Forced"))
                };
                let publish = |ready: Ready| self.publish(was_forced(ready.work.id), ready);
                Some(Outstanding::Published(claimed.into_iter().map(publish).collect()))
            }
            Outstanding::Published(sent) => {
                outcomes::insist_on_recording(job, &sent).await.unwrap();
                None
            }
        }
    }

    fn publish(
        &mut self,
        was_forced: bool,
        Ready { work, attempt, target, content, .. }: Ready,
    ) -> Sent {
        let (fate, arrives) = match self.rng.u8(..10) {
            0 => (Fate::Nacked, false),
            1 => (Fate::Unknown("cut".into()), self.rng.bool()),
            2 => (Fate::Withheld, false),
            _ => (Fate::Confirmed, true),
        };
        self.doubtful.extend(matches!(fate, Fate::Unknown(_)).then_some(work.id));
        let original = |id: MessageId| &self.captured[id as usize - 1];
        let is_rival = |other: &&Arrival| {
            let versions = [&other.content, original(other.message)];
            let is_repeated =
                |theirs| is_same_work(theirs, &content) || is_same_work(theirs, original(work.id));
            other.consumed != Some(Consumed::Rejected) && versions.into_iter().any(is_repeated)
        };
        // Attempt ids are in the order of their claims, which a publish may be overtaken in.
        let is_excused =
            |rival: &Arrival| if rival.attempt > attempt { rival.was_forced } else { was_forced };
        if let Some(rival) = self.arrivals.iter().filter(is_rival).find(|rival| !is_excused(rival))
        {
            let told = |content: &Content| {
                (content.envelope.properties.message_id.clone(), body(content).to_string())
            };
            let [ours, theirs] =
                [[original(work.id), &content], [original(rival.message), &rival.content]];
            panic!(
                "message {} {:?} repeats the work of {} {:?}",
                work.id,
                ours.map(told),
                rival.message,
                theirs.map(told)
            );
        }
        if self.arrivals.iter().any(|other| is_rival(&other)) {
            self.note("forced");
        }
        if arrives {
            self.arrivals.push(Arrival {
                message: work.id,
                attempt,
                content,
                was_forced,
                consumed: None,
            });
        }
        Sent { id: work.id, attempt, target, fate }
    }

    async fn consume(&mut self) {
        let waiting =
            (0..self.arrivals.len()).filter(|index| self.arrivals[*index].consumed.is_none());
        let Some(index) = self.rng.choice(Vec::from_iter(waiting)) else { return };
        let Arrival { message, attempt, ref content, .. } = self.arrivals[index];
        let content = content.clone();
        if self.rng.bool() {
            let state = self
                .nixie
                .store
                .read()
                .await
                .unwrap()
                .message(message)
                .await
                .unwrap()
                .unwrap()
                .state;
            if state == MessageState::Replaying {
                self.note("death before confirm");
            }
            self.arrivals[index].consumed = Some(Consumed::Rejected);
            return self.capture(content).await;
        }
        self.arrivals[index].consumed = Some(Consumed::Done);
        match self.rng.u8(..3) {
            0 => {
                let receipts = Receipts { attempts: vec![attempt.to_string()] };
                assert!(
                    receipts::post(&self.nixie, "model", &receipts)
                        .await
                        .unwrap()
                        .unknown
                        .is_empty()
                );
                self.note("receipt");
            }
            // Its next message fails, with our headers and perhaps the id copied on to it.
            1 => {
                let mut next =
                    Content { body: json!({"after": index}).to_string().into(), ..content };
                if self.rng.bool() {
                    next.envelope.properties.message_id = Some(format!("after-{index}"));
                }
                self.capture(next).await;
            }
            _ => {}
        }
    }

    async fn account_for_every_message(&mut self) {
        use MessageState::*;
        let messages = self.messages().await;
        assert_eq!(messages.len(), self.captured.len());
        for Message { id, state, revision, .. } in &messages {
            let mut reader = self.nixie.store.read().await.unwrap();
            let original = reader.content(*id, 0).await.unwrap().unwrap();
            assert_eq!(original, self.captured[*id as usize - 1]);
            let current = reader.content(*id, *revision).await.unwrap().unwrap();
            let mut own = self.arrivals.iter().filter(|arrival| arrival.message == *id);
            let is_accounted_for = match state {
                Open | Discarded => own.next().is_none() || self.restored.contains(id),
                Replayed => own.any(|one| one.consumed != Some(Consumed::Rejected)),
                Processed => own.any(|one| one.consumed == Some(Consumed::Done)),
                FailedAgain => messages.iter().any(|later| later.previous_id == Some(*id)),
                Duplicate => self
                    .arrivals
                    .iter()
                    .any(|twin| twin.message != *id && twin.content.body == current.body),
                InDoubt => self.doubtful.contains(id),
                Replaying | Returned => false,
            };
            assert!(is_accounted_for, "message {id} is {state}");
            if *state == Duplicate {
                self.note("duplicate");
            }
        }
        let all =
            operations::list(&self.nixie, &caller(), None, OperationId::MAX, 10_000).await.unwrap();
        for operation in all.items {
            assert_eq!((operation.state, operation.outcome.pending), (OperationState::Done, 0));
            assert_eq!(operation.outcome.total(), operation.plan.values().sum::<i64>());
        }
    }
}
