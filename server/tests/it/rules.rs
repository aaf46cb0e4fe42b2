//! Rules replay after a backoff or discard, and know when to stop.

use nixie_api::{MessageState::*, OperationState, Page, Rule};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(
    a_rule_counts_tries_along_the_chain_and_waits_for_each_delay,
    a_rule_never_forces_and_leaves_what_a_person_touched,
    a_rule_pauses_itself_when_its_replays_keep_dying,
    a_changed_rule_looks_again_and_a_deleted_one_leaves_nothing_due,
);

async fn rule(server: &Api) -> Rule {
    server.get::<Page<Rule>>("/rules").await.items.remove(0)
}

async fn add(server: &Api, action: &str, query: &str, delays: &[&str]) -> Rule {
    server
        .post("/rules", json!({"name": action, "action": action, "query": query, "delays": delays}))
        .await
}

/// Until every rule has had a whole turn with every message.
async fn caught_up(database: &Database) {
    let behind =
        "SELECT count(*) FROM rules WHERE scanned_through < (SELECT last_id FROM message_sequence)";
    until("the rules have looked", async || database.integer(behind).await == 0).await;
}

async fn a_rule_counts_tries_along_the_chain_and_waits_for_each_delay(database: Database) {
    let (broker, server) = start(&database).await;
    dead_letters(&broker, &server, &[letter("a", "timeout"), letter("b", "malformed")]).await;
    add(&server, "replay", "timeout", &["0s", "1h"]).await;
    broker.reject("work", 1).await;
    server.await_count("", 3).await;
    caught_up(&database).await;
    assert_eq!(database.integer("SELECT due_at - captured_at FROM rule_dues JOIN messages ON id = rule_dues.message_id WHERE id = 3").await, 3_600_000_000);

    database.execute("UPDATE rule_dues SET due_at = 0").await;
    broker.reject("work", 1).await;
    server.await_count("", 4).await;
    caught_up(&database).await;
    let Rule { waiting, done, failed_again, paused, .. } = rule(&server).await;
    assert_eq!(
        (server.states().await, waiting, done, failed_again, paused),
        (vec![FailedAgain, Open, FailedAgain, Open], 0, 2, 2, None)
    );
    assert_eq!(
        Vec::from_iter(server.audit("action=replay").await.into_iter().map(|entry| entry.actor)),
        ["rule:replay"; 2]
    );
}

async fn a_rule_never_forces_and_leaves_what_a_person_touched(database: Database) {
    let (broker, server) = start(&database).await;
    let letters = [
        letter("a", "retry 1"),
        letter("a", "retry 2"),
        letter("b", "retry"),
        letter("c", "noise"),
        letter("d", "noise"),
    ];
    dead_letters(&broker, &server, &letters).await;
    server.edit(3, 0, json!({"body": "retry, half edited"})).await;
    server.perform(json!({"action": "discard", "ids": [5]})).await;
    server.perform(json!({"action": "restore", "ids": [5]})).await;
    add(&server, "replay", "retry", &["0s"]).await;
    add(&server, "discard", "noise", &[]).await;
    until("they have acted", async || {
        server.states().await == [Replayed, Open, Open, Discarded, Open]
    })
    .await;
    assert_eq!(broker.take_bodies("work").await, ["retry 1"]);
    assert_eq!(rule(&server).await.waiting, 0, "what is held by a twin is left to a person");
}

async fn a_rule_pauses_itself_when_its_replays_keep_dying(database: Database) {
    let (broker, server) = start(&database).await;
    dead_letters(&broker, &server, &numbered(12)).await;
    broker.reject_after("work", 0).await;
    add(&server, "replay", "", &["0s", "0s"]).await;
    let why = eventually("it pauses", async || rule(&server).await.paused).await;
    assert!(why.contains("keep dying"), "{why}");
    assert_eq!(server.audit("action=pause_rule").await[0].actor, "rule:replay");

    broker.publish("work", &[letter("new", "new")]).await;
    server.await_count("message_id:new", 1).await;
    Api::ok(server.request(Method::POST, "/rules/1/resume")).await;
    server.await_count("", 39).await;
    assert_eq!((server.count("state:open").await, rule(&server).await.paused), (13, None));
}

async fn a_changed_rule_looks_again_and_a_deleted_one_leaves_nothing_due(database: Database) {
    let (broker, server) = start(&database).await;
    dead_letters(&broker, &server, &[letter("a", "timeout"), letter("b", "busy")]).await;
    add(&server, "replay", "timeout", &["1h"]).await;
    until("it waits", async || rule(&server).await.waiting == 1).await;

    let changed =
        json!({"name": "replay", "action": "replay", "query": "busy", "delays": ["0s", "1h"]});
    Api::ok(server.request(Method::PUT, "/rules/1").json(&changed)).await;
    broker.reject("work", 1).await;
    until("it has acted", async || server.states().await == [Open, FailedAgain, Open]).await;
    caught_up(&database).await;
    assert_eq!(rule(&server).await.waiting, 1, "only the second death is due");

    Api::ok(server.request(Method::DELETE, "/rules/1")).await;
    assert!(server.get::<Page<Rule>>("/rules").await.items.is_empty());
    assert_eq!(database.integer("SELECT count(*) FROM rule_dues").await, 0);
    assert_eq!(server.audit("action=delete_rule").await.len(), 1);
}

#[tokio::test]
async fn a_rule_needs_approval_from_someone_else_and_stops_when_refused() {
    let database = Database::sqlite();
    let (broker, server) = start_with(&database, "approval.discard = 'always'").await;
    let (ada, grace) =
        (server.user("ada", "operator", &[]).await, server.user("grace", "operator", &[]).await);
    dead_letters(&broker, &server, &numbered(1)).await;
    add(&ada.token("own", "operator", &[]).await, "discard", "origin:work", &[]).await;
    let id = eventually("it asks", async || rule(&server).await.operation_id).await;
    server.reaches(id, OperationState::AwaitingApproval).await;
    assert_eq!(
        ada.status(Method::POST, &format!("/operations/{id}/approve"), json!({})).await,
        403
    );
    grace.steer(id, "cancel").await;
    assert!(
        eventually("it pauses", async || rule(&server).await.paused).await.contains("not approved")
    );
    assert_eq!(server.states().await, [Open]);
}

#[tokio::test]
async fn a_backlog_does_not_pass_under_a_threshold_in_batches() {
    let database = Database::sqlite();
    let (broker, server) = start_with(&database, "approval.replay = 1000").await;
    dead_letters(&broker, &server, &numbered(1001)).await;
    add(&server, "replay", "", &["0s"]).await;
    server
        .reaches(
            eventually("it asks", async || rule(&server).await.operation_id).await,
            OperationState::AwaitingApproval,
        )
        .await;
}

#[tokio::test]
async fn a_rule_leaves_a_built_message_to_whoever_had_it_built() {
    let database = Database::sqlite();
    let config = format!(
        "{FILES}grace = '0s'\nrepairs = [{{ queue = 'work', message_id = '{{key}}', body = 'built' }}]"
    );
    let (broker, server) = reconciled(&database, &config).await;
    write_sides(&database, "key A", "key");
    server.reconcile().await;
    server.post::<Value>("/discrepancies/repair", json!({"ids": [1]})).await;
    dead_letters(&broker, &server, &numbered(1)).await;
    add(&server, "replay", "", &["0s"]).await;
    until("it has acted", async || server.states().await == [Open, Replayed]).await;
}

#[tokio::test]
async fn a_rule_that_cannot_work_is_refused() {
    let database = Database::sqlite();
    let (_broker, server) = start(&database).await;
    add(&server, "replay", "", &["1m"]).await;
    let cases: [(Value, &str); 7] = [
        (json!({"name": "replay"}), "already a rule"),
        (json!({"query": "failed:<-1h"}), "cannot name a time"),
        (json!({"query": "body.password:x"}), "masked"),
        (json!({"delays": ["1m 10m"]}), "is not a delay"),
        (json!({"delays": []}), "1 to 10 delays"),
        (json!({"action": "discard", "query": " "}), "needs a search"),
        (json!({"action": "erase"}), "replay or discard"),
    ];
    for (change, cause) in cases {
        let mut request =
            json!({"name": "other", "action": "replay", "query": "x", "delays": ["1m"]});
        request.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let refusal = Api::problem(server.request(Method::POST, "/rules").json(&request)).await;
        assert!(refusal.detail.contains(cause), "{refusal:?}");
    }
}
