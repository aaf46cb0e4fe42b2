//! When a replay sends, and when it stops by itself.

use futures_util::StreamExt;
use lapin::{options::BasicNackOptions, types::AMQPValue};
use nixie_api::{Operation, OperationItem, OperationState::*, Page, Publishing};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(the_pace_changes_during_a_run, one_switch_stops_all_publishing_across_a_restart);

async fn set_pace(server: &Server, operation: &Operation, pace: Value) {
    Api::ok(server.request(Method::PATCH, &format!("/operations/{}", operation.id)).json(&pace))
        .await;
}

async fn the_pace_changes_during_a_run(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(1000)).await;
    broker.publish("work", &numbered(2)).await;
    let later = "2999-01-01T00:00:00Z";
    let plan = server
        .plan(json!({"action": "replay", "ids": ids, "rate": 2, "start_at": later, "ramp": false}))
        .await;
    assert_eq!((plan.summary.targets[0].depth, plan.summary.targets[0].consumers), (2, 0));

    server.steer(plan.id, "start").await;
    let waiting = server.operation_once(plan.id, |running| running.note.is_some()).await;
    assert_eq!(
        (waiting.note.unwrap(), waiting.outcome.done),
        (format!("Waiting until {later}."), 0)
    );
    set_pace(&server, &plan, json!({"start_at": null})).await;
    server.operation_once(plan.id, |running| running.outcome.done > 1).await;

    // At the old rate it would never get this far.
    set_pace(&server, &plan, json!({"rate": null, "max_backlog": 900})).await;
    let paused = server.reaches(plan.id, Paused).await;
    assert!(paused.note.unwrap().contains("its backlog is at the limit"));
    assert_eq!(broker.take_all("work").await.len(), 900);
    server.steer(plan.id, "resume").await;
    assert_eq!(server.reaches(plan.id, Done).await.outcome.done, 1000);
    let audit = server.audit("action=pace").await;
    assert_eq!(
        audit[1].summary,
        "Set its pace to: with a backlog of at most 900, without the ramp"
    );
}

async fn one_switch_stops_all_publishing_across_a_restart(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(500)).await;
    let running = server.plan(json!({"action": "replay", "ids": ids[1..], "rate": 2})).await;
    let planned = server.plan_replay(&ids[..1]).await;
    server.steer(running.id, "start").await;
    Api::ok(
        server.request(Method::POST, "/publishing/stop").json(&json!({"reason": "Bank is down"})),
    )
    .await;
    server.terminate().await;

    let server = Server::start(&broker.url(), &database, &[]).await;
    let stop = server.get::<Publishing>("/publishing").await.stopped.unwrap();
    assert_eq!(stop.reason.unwrap(), "Bank is down");
    for path in [format!("{}/resume", running.id), format!("{}/start", planned.id)] {
        let refused =
            Api::problem(server.request(Method::POST, &format!("/operations/{path}"))).await;
        assert!(refused.detail.contains("stopped by token:admin"));
    }
    assert_eq!(server.perform(json!({"action": "discard", "ids": [500]})).await.outcome.done, 1);

    Api::ok(server.request(Method::POST, "/publishing/resume")).await;
    assert_eq!(server.finish(&planned).await.outcome.done, 1);
    let paused = server.reaches(running.id, Paused).await;
    assert_eq!(broker.depth("work").await as i64, paused.outcome.done + 1);
}

#[tokio::test]
async fn a_consumer_that_fails_late_sees_only_the_first_steps() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(300)).await;
    broker.channel.basic_qos(1, Default::default()).await.unwrap();
    let mut consumer = broker.subscribe("work").await;
    let plan = server.plan(json!({"action": "replay", "ids": ids})).await;
    server.steer(plan.id, "start").await;

    let first = consumer.next().await.unwrap().unwrap();
    until("the second step waits behind it", async || broker.depth("work").await == 10).await;
    first.nack(BasicNackOptions::default()).await.unwrap();
    let paused = server.reaches(plan.id, Paused).await;
    assert_eq!(
        paused.note.unwrap(),
        "1 of the first 1 sent to work failed again. Fix the cause, then resume."
    );
    assert_eq!(paused.outcome.done, 11);
}

/// A consumer that prefetches all that it can get takes the ramp's messages, and fails at them after that.
async fn fail_after(more: &[&str], slow_work: impl AsyncFn(&Broker, &Server, &Operation)) {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let server = Server::start(&broker.url(), &database, more).await;
    let ids = dead_letters(&broker, &server, &numbered(400)).await;
    let mut consumer = broker.subscribe("work").await;
    let plan = server.plan(json!({"action": "replay", "ids": ids})).await;
    server.steer(plan.id, "start").await;
    let held: Vec<_> = consumer.by_ref().take(111).collect().await;
    slow_work(&broker, &server, &plan).await;
    let all = BasicNackOptions { multiple: true, requeue: false };
    held[110].as_ref().unwrap().nack(all).await.unwrap();
    assert_eq!(server.reaches(plan.id, Paused).await.outcome.done, 111);
    server.operation_once(plan.id, |paused| paused.failed_again == 111).await;
    let path = format!("/operations/{}/items?failed_again=true&limit=1000", plan.id);
    let died: Page<OperationItem> = server.get(&path).await;
    assert!(died.items.len() == 111 && died.items.iter().all(|item| item.failed_again));
}

#[tokio::test]
async fn a_consumer_that_prefetches_and_takes_seconds_to_fail_sees_only_the_first_steps() {
    // Another ramp takes three seconds, where nobody consumes.
    fail_after(&[], async |broker, server, _| {
        broker.declare("other", &[]).await;
        server.perform(json!({"action": "replay", "query": "id:>200", "target": "other"})).await;
    })
    .await;
}

#[tokio::test]
async fn with_the_management_api_the_ramp_outlasts_a_consumer_that_hangs() {
    fail_after(&["--management", &Broker::management_url()], async |_, server, plan| {
        let is_stuck = |note: &String| note.contains("finishes none");
        server.operation_once(plan.id, |running| running.note.as_ref().is_some_and(is_stuck)).await;
    })
    .await;
}

#[tokio::test]
async fn a_full_target_pauses_the_replay_and_loses_nothing() {
    let database = Database::sqlite();
    let (broker, server) = start_with_management(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(10)).await;
    let replay_into = async |overflow| {
        let limit = [("x-max-length", AMQPValue::LongInt(4)), ("x-overflow", text(overflow))];
        broker.declare(overflow, &limit).await;
        broker.publish(overflow, &[letter("", "live")]).await;
        let ids = if overflow == "drop-head" { &ids[..5] } else { &ids[5..] };
        let plan = server
            .plan(json!({"action": "replay", "ids": ids, "target": overflow, "ramp": false}))
            .await;
        server.steer(plan.id, "start").await;
        let paused = server.reaches(plan.id, Paused).await;
        assert!(paused.note.unwrap().contains("it is at its length limit"));
        let mut arrived = broker.take_bodies(overflow).await;
        server.steer(plan.id, "resume").await;
        server.reaches(plan.id, Done).await;
        arrived.extend(broker.take_bodies(overflow).await);
        arrived.join(" ")
    };
    let arrived = tokio::join!(replay_into("drop-head"), replay_into("reject-publish"));
    assert_eq!(arrived, ("live 0 1 2 3 4".into(), "live 5 6 7 8 9".into()));
}

#[tokio::test]
async fn a_consumer_that_breaks_halfway_pauses_the_replay() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(2000)).await;
    let plan = server.plan(json!({"action": "replay", "ids": ids, "rate": 50})).await;
    broker.reject_after("work", 200).await;
    server.steer(plan.id, "start").await;
    assert!(server.reaches(plan.id, Paused).await.note.unwrap().contains("of the last"));
}

#[tokio::test]
async fn the_ramp_also_stops_for_a_consumer_that_drops_our_headers() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(300)).await;
    let mut consumer = broker.subscribe("work").await;
    let plan = server.plan(json!({"action": "replay", "ids": ids, "watch": 3600})).await;
    server.steer(plan.id, "start").await;

    consumer.next().await.unwrap().unwrap();
    broker.publish("dlq", &[letter("0", "0").with_header("x-original-queue", text("work"))]).await;
    assert_eq!(server.reaches(plan.id, Paused).await.outcome.done, 1);
}

#[tokio::test]
async fn the_ramp_watches_for_as_long_as_it_is_told() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(5)).await;
    let mut consumer = broker.subscribe("work").await;
    let plan = server.plan(json!({"action": "replay", "ids": ids[..3], "watch": 3600})).await;
    let other = server.plan(json!({"action": "replay", "ids": ids[3..]})).await;
    server.steer(plan.id, "start").await;
    let first = consumer.next().await.unwrap().unwrap();
    // That takes a whole watch of the default length.
    assert_eq!(server.finish(&other).await.outcome.done, 2);
    first.nack(BasicNackOptions::default()).await.unwrap();
    assert_eq!(server.reaches(plan.id, Paused).await.outcome.pending, 2);
}

#[tokio::test]
async fn a_target_that_comes_late_in_a_replay_has_its_own_ramp() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    broker.work_queue("other", &[]).await;
    dead_letters(&broker, &server, &numbered(150)).await;
    dead_letters_from("other", &broker, &server, &numbered(300)).await;
    broker.reject_after("other", 0).await;
    let plan = server.plan(json!({"action": "replay", "query": "state:open"})).await;
    server.steer(plan.id, "start").await;
    let paused = server.reaches(plan.id, Paused).await;
    assert!(paused.note.unwrap().contains("sent to other failed again"));
    assert!(paused.outcome.pending >= 300 - 111);
}
