//! Backups and restores, a full disk, and a database of another version.

use std::{fs, os::unix::fs::PermissionsExt};

use nixie_api::{Health, OperationState, Status};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(
    a_restored_database_holds_what_it_may_have_sent,
    a_database_of_a_newer_version_is_refused
);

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

async fn a_database_of_a_newer_version_is_refused(database: Database) {
    let (broker, server) = start(&database).await;
    server.terminate().await;
    database.execute("UPDATE _sqlx_migrations SET version = 9999 WHERE version = (SELECT max(version) FROM _sqlx_migrations)").await;
    let (has_started, said) =
        command(&["serve", "--broker", &broker.url(), "--queue", "dlq"], &database).await;
    assert!(!has_started && said.contains("upgraded by a newer version of Nixie"), "{said}");
}

#[tokio::test]
async fn a_log_that_cannot_be_written_stops_nothing() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let server = Server::in_a_shell(r#"exec "$@" 2>/dev/full"#, &broker.url(), &database).await;
    let ids = dead_letters(&broker, &server, &numbered(1)).await;
    assert_eq!(server.replay(&ids).await.outcome.done, 1);
}

#[tokio::test]
async fn a_full_disk_stops_capture_and_room_heals_it() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let server = Server::with_limitable_files(&broker.url(), &database).await;
    until("it captures", async || broker.consumers("dlq").await == 1).await;
    server.limit_files("2000000");
    let large =
        Vec::from_iter((0..5).map(|number| letter(&number.to_string(), &"x".repeat(3_000_000))));
    broker.publish("dlq", &large).await;

    let alarm =
        eventually("the alarm is raised", async || server.get::<Status>("/status").await.alarm)
            .await;
    assert!(
        alarm.contains("cannot write to its database")
            && server.metrics().await.contains("nixie_database_writable 0")
    );
    assert_eq!((server.count("").await, server.queue().await.health), (0, Health::Retrying));
    server.limit_files("unlimited");
    server.await_count("", 5).await;
    until("the alarm ends", async || server.get::<Status>("/status").await.alarm.is_none()).await;
    assert_eq!((server.count("").await, server.queue().await.health), (5, Health::Capturing));
    assert!(server.terminate().await.success());
    assert_eq!(broker.depth("dlq").await, 0);
}
