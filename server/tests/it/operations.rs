//! Plan, start, cancel: the life of an operation, and its audit.

use nixie_api::{AuditAction, MessageState::*, OperationState};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(
    discard_and_restore_are_audited,
    a_run_skips_what_changed_and_touches_nothing_outside_its_plan,
    pausing_and_cancelling_leave_counts_that_add_up,
    an_old_plan_expires_and_an_old_run_comes_back_paused,
);

async fn discard_and_restore_are_audited(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(3)).await;
    let discard = server
        .perform(json!({"action": "discard", "query": "-message_id:1", "reason": "Test orders"}))
        .await;
    assert_eq!(json!(discard.plan), json!({"apply": 2}));
    assert_eq!(server.states().await, [Discarded, Open, Discarded]);
    let restore = server.perform(json!({"action": "restore", "ids": ids[..2]})).await;
    assert_eq!(server.report(&restore).await, ["apply done", "blocked skipped: It is open."]);
    assert_eq!(server.states().await, [Open, Open, Discarded]);

    let audit = server.audit("message=1").await;
    let told: Vec<_> = audit
        .iter()
        .map(|entry| json!([entry.actor, entry.action, entry.summary, entry.reason]))
        .collect();
    assert_eq!(
        told,
        [
            json!([
                "token:admin",
                "discard",
                "Discarded 2 messages matching \"-message_id:1\"",
                "Test orders"
            ]),
            json!(["token:admin", "restore", "Restored 1 of 2 messages (1 blocked)", null]),
        ]
    );
    assert_eq!(server.audit("message=3").await.len(), 1);
    let discarded = server.message(ids[2]).await.history.remove(0);
    assert_eq!(
        json!([discarded.text, discarded.actor, discarded.reason]),
        json!(["Discarded", "token:admin", "Test orders"])
    );
}

async fn a_run_skips_what_changed_and_touches_nothing_outside_its_plan(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(3)).await;
    let plan = server.plan(json!({"action": "replay", "query": "state:open"})).await;
    server.edit(ids[0], 0, json!({"body": "changed"})).await;
    server.perform(json!({"action": "discard", "ids": [ids[1]]})).await;
    dead_letters(&broker, &server, &[letter("late", "late")]).await;

    assert_eq!(
        server.report(&server.finish(&plan).await).await,
        [
            "send skipped: It was edited after the plan was made.",
            "send skipped: It changed after the plan was made, and is discarded.",
            "send done",
        ]
    );
    assert_eq!(broker.take_bodies("work").await, ["2"]);
}

async fn pausing_and_cancelling_leave_counts_that_add_up(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(1000)).await;
    let plan =
        server.plan(json!({"action": "replay", "ids": ids, "rate": 20, "ramp": false})).await;
    server.steer(plan.id, "start").await;
    server.operation_once(plan.id, |running| running.outcome.done > 0).await;
    let paused = server.steer(plan.id, "pause").await;
    assert_eq!(paused.note.unwrap(), "Paused by token:admin.");
    server.steer(plan.id, "resume").await;
    server.operation_once(plan.id, |running| running.outcome.done > paused.outcome.done + 2).await;
    server.steer(plan.id, "cancel").await;

    until("the last window is recorded", async || server.count("state:replaying").await == 0).await;
    let outcome = server.reaches(plan.id, OperationState::Cancelled).await.outcome;
    assert_eq!(
        (outcome.done + outcome.pending, server.count("state:open").await),
        (1000, outcome.pending)
    );
    let in_order: Vec<_> = (0..outcome.done).map(|number| number.to_string()).collect();
    assert!(outcome.pending > 0 && broker.take_bodies("work").await == in_order);
    assert_eq!(
        Api::problem(server.request(Method::POST, &format!("/operations/{}/start", plan.id)))
            .await
            .status,
        409
    );
    let actions = async || Vec::from_iter(server.audit("").await.iter().map(|entry| entry.action));
    until("what was sent is sealed", async || actions().await.contains(&AuditAction::Finish)).await;
    assert_eq!(
        actions().await,
        [
            AuditAction::Replay,
            AuditAction::Pause,
            AuditAction::Resume,
            AuditAction::Cancel,
            AuditAction::Finish
        ]
    );
}

async fn an_old_plan_expires_and_an_old_run_comes_back_paused(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(200)).await;
    let forgotten = server.plan_replay(&ids).await;
    let interrupted = server.plan(json!({"action": "replay", "ids": ids, "rate": 1})).await;
    server.steer(interrupted.id, "start").await;
    assert!(server.terminate().await.success());
    let sent = broker.depth("work").await;
    database.execute("UPDATE operations SET active_at = active_at - 7200000000").await;

    let server = Server::start(&broker.url(), &database, &[]).await;
    let start = server.request(Method::POST, &format!("/operations/{}/start", forgotten.id));
    assert_eq!(
        Api::problem(start).await.detail,
        "The operation cannot be started, as it is expired. Make a new plan."
    );
    until("its selection is freed", async || server.items(&forgotten).await.is_empty()).await;
    assert!(
        server
            .reaches(interrupted.id, OperationState::Paused)
            .await
            .note
            .unwrap()
            .contains("backup")
    );
    assert_eq!(broker.depth("work").await, sent);
}

#[tokio::test]
async fn dropping_a_plan_stops_no_run_and_undoing_a_discard_opens_nothing_else() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let ids =
        dead_letters(&broker, &server, &[letter("a", "1"), letter("a", "1"), letter("b", "2")])
            .await;
    let later = json!({"action": "replay", "ids": ids, "start_at": "2999-01-01T00:00:00Z"});
    let (started, unstarted) = (server.plan(later.clone()).await, server.plan(later).await);
    server.steer(started.id, "start").await;
    assert_eq!(server.steer(started.id, "drop").await.state.to_string(), "running");
    assert_eq!(server.steer(unstarted.id, "drop").await.state.to_string(), "cancelled");

    let discard = server.perform(json!({"action": "discard", "ids": [2, 3]})).await;
    server.perform(json!({"action": "restore", "ids": [2]})).await;
    server.replay(&ids[..2]).await;
    server.perform(json!({"action": "restore", "operation": discard.id})).await;
    assert_eq!(json!(server.states().await), json!(["replayed", "duplicate", "open"]));
}
