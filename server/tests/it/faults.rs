//! The bad day: kill it, cut it off, then count the messages.

use std::collections::HashSet;

use nixie_api::{AuditAction, Health, OperationState};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(
    kill_9_during_capture_loses_nothing,
    sigterm_during_capture_leaves_no_redeliveries,
    kill_9_between_publish_and_confirm_leaves_doubt_and_sends_nothing_twice,
    a_window_whose_connection_died_before_it_was_published_goes_on_the_next,
    a_cut_connection_shows_and_heals,
);

const CONSUME_OK: &[u8] = b"\0\x3c\0\x15\x05nixie";

async fn backlog(count: usize) -> Broker {
    let broker = Broker::new().await;
    broker.publish("work", &numbered(count)).await;
    broker.reject("work", count).await;
    until("all are dead letters", async || broker.depth("dlq").await == count).await;
    broker
}

/// Waits until the queue is empty, and returns the message ids that are stored.
async fn drain(broker: &Broker, server: Server, count: i64) -> Vec<String> {
    until("all are captured", async || {
        server.count("").await >= count && broker.depth("dlq").await == 0
    })
    .await;
    let stored = eventually("the last is stored", async || {
        let ids: Vec<_> = server
            .messages("")
            .await
            .into_iter()
            .filter_map(|message| message.message_id)
            .collect();
        (ids.iter().collect::<HashSet<_>>().len() as i64 == count).then_some(ids)
    })
    .await;
    assert!(server.terminate().await.success());
    assert_eq!(broker.depth("dlq").await, 0);
    stored
}

async fn kill_9_during_capture_loses_nothing(database: Database) {
    let broker = backlog(20_000).await;
    for progress in [1, 8000] {
        let server = Server::start(&broker.url(), &database, &[]).await;
        until("capture is under way", async || server.queue().await.captured >= progress).await;
        server.kill();
        until("the broker notices", async || broker.consumers("dlq").await == 0).await;
        assert!(broker.depth("dlq").await > 0, "the kill came too late to prove anything");
    }
    let server = Server::start(&broker.url(), &database, &[]).await;
    let stored: HashSet<_> = drain(&broker, server, 20_000).await.into_iter().collect();
    assert!((0..20_000).all(|number| stored.contains(&number.to_string())));
}

async fn sigterm_during_capture_leaves_no_redeliveries(database: Database) {
    let broker = backlog(15_000).await;
    let server = Server::start(&broker.url(), &database, &[]).await;
    until("capture is under way", async || server.queue().await.captured > 0).await;
    assert!(server.terminate().await.success());
    assert!(broker.depth("dlq").await > 0, "the signal came too late to prove anything");

    let server = Server::start(&broker.url(), &database, &[]).await;
    let in_order: Vec<_> = (0..15_000).map(|number| number.to_string()).collect();
    assert!(drain(&broker, server, 15_000).await == in_order);
}

async fn two_windows_are_outstanding(broker: &Broker, server: &Server) {
    until("a window is published", async || broker.depth("work").await == 250).await;
    server.await_count("state:replaying", 500).await;
}

async fn a_window_whose_connection_died_before_it_was_published_goes_on_the_next(
    database: Database,
) {
    let (broker, proxy, server) = start_with_proxy(&database).await;
    let plan = server.plan_replay(&dead_letters(&broker, &server, &numbered(700)).await).await;
    proxy.lose_replies_after("x-nixie-attempt");
    server.steer(plan.id, "start").await;
    two_windows_are_outstanding(&broker, &server).await;
    proxy.cut();
    server.await_count("state:open", 450).await;

    proxy.restore();
    let outcome = server.reaches(plan.id, OperationState::Done).await.outcome;
    assert_eq!((outcome.in_doubt, outcome.done, outcome.failed), (250, 450, 0));
    let in_order = Vec::from_iter((0..700).map(|number| number.to_string()));
    assert!(broker.take_bodies("work").await == in_order);
}

async fn kill_9_between_publish_and_confirm_leaves_doubt_and_sends_nothing_twice(
    database: Database,
) {
    let (broker, proxy, server) = start_with_proxy(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(700)).await;
    let twin = dead_letters(&broker, &server, &numbered(1)).await;
    let plan = server.plan_replay(&ids).await;
    proxy.lose_replies_after("x-nixie-attempt");
    server.steer(plan.id, "start").await;
    two_windows_are_outstanding(&broker, &server).await;
    server.kill();

    let server = Server::start(&broker.url(), &database, &[]).await;
    let outcome = server.reaches(plan.id, OperationState::Done).await.outcome;
    assert_eq!((outcome.in_doubt, outcome.done), (500, 200));
    assert_eq!(broker.depth("work").await, 450);
    assert_eq!(server.audit("action=recover").await[0].actor, "system:nixie");
    assert_eq!(
        server.report(&server.plan_replay(&twin).await).await,
        ["held skipped: Its twin is in doubt."]
    );

    server
        .perform(
            json!({"action": "settle_not_sent", "ids": [ids[1]], "reason": "Not in the ledger"}),
        )
        .await;
    server
        .perform(
            json!({"action": "settle_sent", "query": "state:in_doubt", "reason": "In the ledger"}),
        )
        .await;
    let rest = server.perform(json!({"action": "replay", "query": "state:open"})).await;
    assert_eq!(json!(rest.plan), json!({"send": 1, "duplicate": 1}));
    assert_eq!(server.count("state:replayed").await, 700);
}

async fn a_cut_connection_shows_and_heals(database: Database) {
    let (broker, proxy, server) = start_with_proxy(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(2)).await;
    let (first, second) =
        (server.plan_replay(&ids[..1]).await, server.plan_replay(&ids[1..]).await);
    proxy.lose_replies_after("x-nixie-attempt");
    server.steer(first.id, "start").await;
    until("it is published", async || broker.depth("work").await == 1).await;

    proxy.cut();
    assert_eq!(server.reaches(first.id, OperationState::Done).await.outcome.in_doubt, 1);
    until("the outage shows", async || server.queue().await.problem.is_some()).await;
    assert_eq!(server.queue().await.health, Health::Retrying);
    server.steer(second.id, "start").await;
    server.operation_once(second.id, |waiting| waiting.note.is_some()).await;
    broker.publish("dlq", &[letter("late", "")]).await;

    proxy.restore();
    assert_eq!(server.reaches(second.id, OperationState::Done).await.outcome.done, 1);
    server.await_count("message_id:late", 1).await;
    assert_eq!(server.queue().await.health, Health::Capturing);
    assert_eq!(broker.take_bodies("work").await, ["0", "1"]);
}

#[tokio::test]
async fn a_window_that_waited_for_slow_confirms_is_claimed_anew_and_not_overtaken() {
    let database = Database::sqlite();
    let (broker, proxy, server) = start_with_proxy(&database).await;
    let plan = server.plan_replay(&dead_letters(&broker, &server, &numbered(1200)).await).await;
    proxy.stall_replies_after("x-nixie-attempt");
    server.steer(plan.id, "start").await;
    two_windows_are_outstanding(&broker, &server).await;
    let newest = "SELECT max(written_at) FROM attempts";
    let too_old_at = database.integer(newest).await + 5_500_000;
    until("its claims are too old", async || jiff::Timestamp::now().as_microsecond() > too_old_at)
        .await;

    proxy.restore();
    assert_eq!(server.reaches(plan.id, OperationState::Done).await.outcome.done, 1200);
    let in_order = Vec::from_iter((0..1200).map(|number| number.to_string()));
    assert!(broker.take_bodies("work").await == in_order);
    assert_eq!(database.integer("SELECT count(*) FROM attempts").await, 1200);
    let second = "SELECT written_at FROM attempts WHERE message_id = 251";
    assert!(database.integer(second).await > too_old_at);
}

#[tokio::test]
async fn deliveries_are_held_through_a_database_outage() {
    let broker = Broker::new().await;
    let (database, proxy) = Database::postgres().await.through_proxy().await;
    let server = Server::start(&broker.url(), &database, &[]).await;
    until("it captures", async || broker.consumers("dlq").await == 1).await;

    proxy.cut();
    broker.publish("dlq", &numbered(10)).await;
    until("a commit has failed", async || server.output().contains("trying again")).await;
    assert_eq!(Api::problem(server.anonymous(Method::GET, "/readyz")).await.status, 503);
    proxy.restore();
    server.await_count("", 10).await;
    assert_eq!(
        server.output().matches("Capturing").count(),
        1,
        "it never let go of the subscription"
    );
}

#[tokio::test]
async fn a_database_connection_that_falls_silent_is_replaced() {
    let broker = Broker::new().await;
    let (database, proxy) = Database::postgres().await.through_proxy().await;
    let server = Server::start(&broker.url(), &database, &[]).await;
    proxy.lose_replies_after("INSERT INTO revisions");
    broker.publish("dlq", &numbered(1)).await;
    until("a write has failed", async || server.output().contains("Cannot write")).await;
    proxy.restore();
    server.await_count("", 1).await;
}

#[tokio::test]
async fn a_replica_that_stalls_after_claiming_publishes_nothing_late() {
    let (broker, database) = (Broker::new().await, Database::postgres().await);
    let (proxied, proxy) = database.through_proxy().await;
    let stalling = Server::start(&broker.url(), &proxied, &[]).await;
    let ids = dead_letters(&broker, &stalling, &numbered(3)).await;
    let plan = stalling.plan_replay(&ids).await;
    proxy.stall_commit_after("INSERT INTO attempts");
    stalling.steer(plan.id, "start").await;
    stalling.await_count("state:replaying", 3).await;

    let other = Server::start(&broker.url(), &database, &[]).await;
    assert_eq!(other.reaches(plan.id, OperationState::Done).await.outcome.in_doubt, 3);
    other
        .perform(json!({"action": "settle_not_sent", "ids": ids, "reason": "Not in the ledger"}))
        .await;
    other.replay(&ids).await;
    proxy.restore();
    // Its next write queues behind the stalled one, and its shutdown waits for the window.
    stalling.plan_replay(&ids).await;
    assert!(stalling.terminate().await.success());
    assert_eq!(broker.take_bodies("work").await, ["0", "1", "2"]);
}

#[tokio::test]
async fn a_frozen_replica_cannot_store_what_another_has_taken_over() {
    let (broker, database) = (Broker::new().await, Database::postgres().await);
    let frozen = Server::start(&broker.url(), &database, &[]).await;
    until("it captures", async || broker.consumers("dlq").await == 1).await;
    frozen.signal("STOP");
    broker.publish("dlq", &numbered(10)).await;
    let other = Server::start(&broker.url(), &database, &[]).await;
    until("the other takes over", async || broker.consumers("dlq").await == 2).await;

    frozen.signal("CONT");
    other.await_count("", 10).await;
    assert_eq!(broker.consumers("dlq").await, 1);
    assert!(other.terminate().await.success());
    broker.publish("dlq", &[letter("late", "")]).await;
    frozen.await_count("", 11).await;
}

#[tokio::test]
async fn a_quorum_queue_keeps_its_messages_through_25_restarts_that_store_nothing() {
    let (broker, database) = (Broker::empty().await, Database::sqlite());
    broker
        .declare(
            "dlq",
            &[
                ("x-queue-type", text("quorum")),
                ("x-delivery-limit", lapin::types::AMQPValue::LongInt(20)),
            ],
        )
        .await;
    broker.publish("dlq", &numbered(3)).await;
    let proxy = Proxy::to(&setting("AMQP_PORT")).await;
    let url = broker.url_at("guest:guest", &proxy.port);
    // The first start asks for the permission with a subscription too.
    Server::start(&url, &database, &[]).await.await_count("", 3).await;
    until("it is empty", async || broker.consumers("dlq").await == 0).await;
    broker.channel.queue_purge("dlq".into(), Default::default()).await.unwrap();
    broker.publish("dlq", &numbered(3)).await;

    let mut subscriptions = 0;
    for _ in 0..25 {
        until("all are back", async || broker.depth("dlq").await == 3).await;
        proxy.restore();
        proxy.lose_replies_from(CONSUME_OK);
        let server = Server::start(&url, &database, &[]).await;
        until("it takes some, or gives up", async || {
            broker.depth("dlq").await < 3 || server.output().contains("Capture stopped")
        })
        .await;
        subscriptions += i32::from(proxy.has_sprung());
    }
    assert!((4..=8).contains(&subscriptions), "{subscriptions}");

    proxy.restore();
    let server = Server::start(&url, &database, &[]).await;
    until("capture is stopped", async || server.queue().await.health == Health::Stopped).await;
    Api::ok(server.request(Method::POST, "/queues/1/resume")).await;
    server.await_count("", 6).await;
    assert_eq!(server.audit("").await[0].action, AuditAction::ResumeCapture);
}

#[tokio::test]
async fn a_deleted_dead_letter_queue_is_picked_up_again_when_it_returns() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    until("it captures", async || broker.consumers("dlq").await == 1).await;
    broker.delete("dlq").await;
    server.terminate().await;

    // It was mirrored before, so the console comes up without it.
    let server = Server::start(&broker.url(), &database, &[]).await;
    until("it says why", async || {
        server.queue().await.problem.is_some_and(|why| why.contains("no queue \"dlq\""))
    })
    .await;
    broker.declare("dlq", &[]).await;
    dead_letters(&broker, &server, &numbered(1)).await;
    assert_eq!(server.queue().await.problem, None);
}

/// RabbitMQ 3 moves the consumer to the new queue, and then delivers nothing to it.
#[tokio::test]
async fn a_quorum_queue_that_is_replaced_in_a_moment_is_still_captured() {
    let (broker, database) = (Broker::empty().await, Database::sqlite());
    let quorum = [("x-queue-type", text("quorum"))];
    broker.declare("dlq", &quorum).await;
    let server = Server::start(&broker.url(), &database, &[]).await;
    for count in 1..=4 {
        broker.publish("dlq", &numbered(1)).await;
        server.await_count("", count).await;
        broker.delete("dlq").await;
        broker.declare("dlq", &quorum).await;
    }
}
