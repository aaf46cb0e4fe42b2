//! The status, its events, and the overview.

use nixie_api::{MessageState::*, Overview};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(the_overview_counts_each_failure_and_outcome_once, events_follow_the_status);

async fn the_overview_counts_each_failure_and_outcome_once(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(5)).await;
    server.replay(&ids[..2]).await;
    server.perform(json!({"action": "discard", "ids": [3]})).await;
    broker.reject("work", 1).await;
    server.await_count("state:failed_again", 1).await;
    server.terminate().await;

    // Another config has every message read again.
    let server =
        Server::configured(&broker.url(), &database, &work_origin("business_key = ['message_id']"))
            .await;
    server.plan_replay(&[4]).await;
    for (hours, steps) in [(1, 60), (24, 96), (2160, 90)] {
        let Overview { activity, oldest_open } =
            server.get(&format!("/overview?hours={hours}")).await;
        let outcomes =
            activity.outcomes.iter().map(|(state, counts)| (*state, counts.iter().sum()));
        assert_eq!(Vec::from_iter(outcomes), [(Replayed, 2), (FailedAgain, 1), (Discarded, 1_i64)]);
        assert_eq!((activity.arrivals.len(), activity.arrivals.iter().sum()), (steps, 6_i64));
        assert_eq!(oldest_open.unwrap().id, 4);
    }
    assert_eq!(Api::problem(server.request(Method::GET, "/overview?hours=0")).await.status, 422);
}

async fn events_follow_the_status(database: Database) {
    let broker = Broker::new().await;
    let server = Server::start(&broker.url(), &database, &["--name", "production"]).await;
    let mut events = Api::ok(server.request(Method::GET, "/events")).await;
    assert_eq!(status_once(&mut events, |_| true).await.name.unwrap(), "production");
    dead_letters(&broker, &server, &numbered(2)).await;
    status_once(&mut events, |status| status.count(Open) == 2).await;

    let fixes = json!([{"set_header": {"name": "fixed", "type": "bool", "value": "true"}}]);
    let repair =
        server.perform(json!({"action": "repair", "query": "group:1", "fixes": fixes})).await;
    let later =
        json!({"action": "replay", "operation": repair.id, "start_at": "2999-01-01T00:00:00Z"});
    server.steer(server.plan(later).await.id, "start").await;
    let status =
        status_once(&mut events, |status| status.operations.iter().any(|one| one.note.is_some()))
            .await;
    assert_eq!(status.operations[0].query.as_deref(), Some("group:1"));
    assert!(server.terminate().await.success(), "an open stream does not hold up the end");
}
