//! No room for the log, or for the database.

use nixie_api::{Health, Status};

use crate::support::*;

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
