//! Three servers on one PostgreSQL database, of which two fail in the middle of their work.

use std::collections::HashSet;

use futures_util::future::join_all;
use nixie_api::{MessageState, OperationState, Verdict};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

/// They start at once, on an empty database, and so race to migrate it.
async fn three(broker: &Broker, database: &Database) -> Vec<Server> {
    let url = broker.url();
    join_all([(); 3].map(|()| Server::start(&url, database, &[]))).await
}

async fn take_the_one_that_logs(replicas: &mut Vec<Server>, words: &str) -> Server {
    let place =
        eventually(words, async || replicas.iter().position(|one| one.output().contains(words)))
            .await;
    replicas.remove(place)
}

#[tokio::test]
async fn capture_loses_nothing_to_a_kill_and_a_freeze() {
    const COUNT: usize = 30_000;
    let (broker, database) = (Broker::new().await, Database::postgres().await);
    let told = |letter: Letter| letter.with_header("x-original-queue", text("work"));
    broker.publish("dlq", &Vec::from_iter(numbered(COUNT).into_iter().map(told))).await;
    let mut replicas = three(&broker, &database).await;
    let stored = async || database.integer("SELECT count(*) FROM messages").await;
    let killed = take_the_one_that_logs(&mut replicas, "Capturing;").await;
    until("capture is under way", async || stored().await > 0).await;
    killed.kill();

    let before = stored().await;
    let frozen = take_the_one_that_logs(&mut replicas, "Capturing;").await;
    until("capture goes on", async || stored().await > before).await;
    frozen.signal("STOP");
    assert!(broker.depth("dlq").await > 0, "the freeze came too late to prove anything");
    let last = take_the_one_that_logs(&mut replicas, "Capturing;").await;
    frozen.signal("CONT");
    until("all are stored", async || {
        database.integer("SELECT count(DISTINCT message_id) FROM messages").await == COUNT as i64
    })
    .await;
    until("the frozen one has let go", async || {
        broker.consumers("dlq").await == 1 && broker.depth("dlq").await == 0
    })
    .await;

    // What was stored and not yet acknowledged is there twice, and is to be sent once.
    let plan = last.plan(json!({"action": "replay", "query": ""})).await;
    assert_eq!(plan.plan[&Verdict::Send], COUNT as i64);
}

#[tokio::test]
async fn a_replay_sends_nothing_twice_through_a_kill_and_a_freeze() {
    let (broker, database) = (Broker::new().await, Database::postgres().await);
    let mut replicas = three(&broker, &database).await;
    dead_letters(&broker, &replicas[0], &numbered(6000)).await;
    let plan = replicas[1].plan(json!({"action": "replay", "query": "", "ramp": false})).await;
    replicas[2].steer(plan.id, "start").await;
    let in_flight = async || {
        database.integer("SELECT count(*) FROM attempts WHERE state = 'pending'").await > 0
    };

    let killed = take_the_one_that_logs(&mut replicas, "state=running").await;
    until("it is sending", async || broker.depth("work").await > 0 && in_flight().await).await;
    killed.kill();
    let before = broker.depth("work").await;
    let frozen = take_the_one_that_logs(&mut replicas, "state=running").await;
    until("it is sending", async || broker.depth("work").await > before + 500 && in_flight().await)
        .await;
    frozen.signal("STOP");
    assert!(broker.depth("work").await < 5000, "the freeze came too late to prove anything");
    let last = take_the_one_that_logs(&mut replicas, "state=running").await;
    frozen.signal("CONT");

    // One replica's events tell of another's work.
    let mut events = Api::ok(frozen.request(Method::GET, "/events")).await;
    status_once(&mut events, |status| status.count(MessageState::Open) == 0).await;
    let outcome = last.reaches(plan.id, OperationState::Done).await.outcome;
    assert!(frozen.terminate().await.success());
    let sent = broker.take_bodies("work").await;
    let distinct: HashSet<_> = sent.iter().collect();
    assert_eq!((distinct.len(), outcome.done + outcome.in_doubt), (sent.len(), 6000));
    assert!(outcome.in_doubt <= 1000);
    for message in last.messages("").await {
        let has_arrived = distinct.contains(&message.message_id.unwrap());
        assert!(
            message.state == MessageState::InDoubt
                || (message.state == MessageState::Replayed && has_arrived)
        );
    }
    assert!(command(&["audit", "verify"], &database).await.0);
}
