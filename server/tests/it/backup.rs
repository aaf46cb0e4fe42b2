//! Backups and restores.

use std::{fs, os::unix::fs::PermissionsExt};

use nixie_api::{OperationState, Status};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(a_restored_database_holds_what_it_may_have_sent);

/// As the docs tell it.
async fn copy_of(database: &Database) -> Database {
    if database.url.starts_with("sqlite") {
        let copy = Database::sqlite();
        let file = copy.url.strip_prefix("sqlite://").unwrap();
        assert!(command(&["backup", file], database).await.0);
        assert!(command(&["backup", file], database).await.1.contains("exists; name a new file"));
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
        return copy;
    }
    assert!(command(&["backup", "x"], database).await.1.contains("pg_dump"));
    let copy = Database::postgres().await;
    copy.load(&database.dump()).await;
    copy
}

async fn a_restored_database_holds_what_it_may_have_sent(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(3)).await;
    let scheduled = server
        .plan(json!({"action": "replay", "ids": [1], "start_at": "2999-01-01T00:00:00Z"}))
        .await;
    server.steer(scheduled.id, "start").await;
    let unstarted = server.plan_replay(&ids).await;
    Api::ok(server.request(Method::PUT, "/retention").json(&json!({"days": 1}))).await;
    let copy = copy_of(&database).await;
    assert!(command(&["audit", "verify"], &copy).await.0);
    server.finish(&unstarted).await;
    if database.url.starts_with("sqlite") {
        assert!(command(&["restored"], &database).await.1.contains("another nixie is serving it"));
    }
    server.terminate().await;

    let server = Server::start(&broker.url(), &copy, &[]).await;
    let reason = server.get::<Status>("/status").await.stopped.unwrap().reason.unwrap();
    assert!(
        reason.contains(
            "The 3 messages then open, replaying or in doubt, up to #3, may have been sent"
        ),
        "{reason}"
    );
    assert_eq!(server.text("/retention").await, r#"{"days":null}"#);
    server.reaches(unstarted.id, OperationState::Expired).await;
    server.reaches(scheduled.id, OperationState::Paused).await;
    Api::ok(server.request(Method::POST, "/publishing/resume")).await;
    Api::ok(
        server
            .request(Method::PATCH, &format!("/operations/{}", scheduled.id))
            .json(&json!({"start_at": null})),
    )
    .await;
    server.steer(scheduled.id, "resume").await;
    assert_eq!(server.reaches(scheduled.id, OperationState::Done).await.outcome.skipped, 1);
    assert!(
        server
            .report(&server.replay(&ids).await)
            .await
            .iter()
            .all(|line| line.starts_with("held") && line.contains("restored"))
    );
    assert_eq!(broker.take_bodies("work").await, ["0", "1", "2"]);

    let new = dead_letters(&broker, &server, &[letter("new", "new"), letter("0", "0")]).await;
    server.replay(&new).await;
    server
        .perform(
            json!({"action": "replay", "ids": [2], "force": true, "reason": "Not in the ledger"}),
        )
        .await;
    assert_eq!(broker.take_bodies("work").await, ["new", "1"]);
    server.stop_mirroring().await;
    for (force, returned) in [(false, 0), (true, 1)] {
        server
            .perform(json!({"action": "return", "ids": [3], "force": force, "reason": "Gone"}))
            .await;
        assert_eq!(broker.depth("dlq").await, returned);
    }
    server.terminate().await;
    assert_eq!(
        Server::start(&broker.url(), &copy, &[]).await.get::<Status>("/status").await.stopped,
        None
    );

    assert!(command(&["restored"], &database).await.1.contains("All publishing is stopped"));
    assert!(
        Server::start(&broker.url(), &database, &[])
            .await
            .get::<Status>("/status")
            .await
            .stopped
            .is_some()
    );
}

#[tokio::test]
async fn a_backup_in_the_middle_of_capture_is_consistent() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    broker.publish("dlq", &numbered(20_000)).await;
    let server = Server::start(&broker.url(), &database, &[]).await;
    until("capture is under way", async || server.queue().await.captured > 0).await;
    let copy = copy_of(&database).await;
    let stored = copy.integer("SELECT count(*) FROM messages").await;
    assert!((1..20_000).contains(&stored), "the backup came too late to prove anything");
    for count in [
        "SELECT count(*) FROM revisions",
        "SELECT sum(count) FROM tallies",
        "SELECT captured FROM queues",
    ] {
        assert_eq!(copy.integer(count).await, stored);
    }
}
