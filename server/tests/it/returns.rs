//! Putting messages back where they were captured.

use nixie_api::{MessageState::*, OperationState};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(messages_go_back_as_they_came);

async fn messages_go_back_as_they_came(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(
        &broker,
        &server,
        &[letter("a", "pay"), letter("a", "pay"), letter("b", "wrong")],
    )
    .await;
    server.edit(3, 0, json!({"body": "right"})).await;
    let request = json!({"action": "return", "ids": ids});
    assert!(
        server.report(&server.plan(request.clone()).await).await[0]
            .ends_with("Stop mirroring it first.")
    );

    server.stop_mirroring().await;
    let returned = server.perform(request).await;
    assert_eq!(
        json!(returned.summary.warnings),
        json!({"It goes back as it came, without its edits.": 1})
    );
    assert_eq!((server.states().await, broker.depth("dlq").await), (vec![Returned; 3], 3));

    // Captured again, they are what they were, and nothing stands in the way of their replay.
    Api::ok(server.request(Method::POST, "/queues").json(&server.queue().await.target())).await;
    server.await_count("", 6).await;
    for id in ids {
        let (old, new) = (server.message(id).await, server.message(id + 3).await);
        assert_eq!((old.headers, old.properties), (new.headers, new.properties));
    }
    server.replay(&[4, 5, 6]).await;
    assert_eq!(broker.take_bodies("work").await, ["pay", "wrong"]);
}

#[tokio::test]
async fn a_return_in_doubt_is_settled_as_returned() {
    let database = Database::sqlite();
    let (broker, proxy, server) = start_with_proxy(&database).await;
    dead_letters(&broker, &server, &[letter("a", "a-marked-body")]).await;
    server.stop_mirroring().await;
    let plan = server.plan(json!({"action": "return", "ids": [1]})).await;
    proxy.lose_replies_after("a-marked-body");
    server.steer(plan.id, "start").await;
    until("it arrives", async || broker.depth("dlq").await == 1).await;
    proxy.cut();
    assert_eq!(server.reaches(plan.id, OperationState::Done).await.outcome.in_doubt, 1);
    server
        .perform(json!({"action": "settle_sent", "ids": [1], "reason": "It is in the queue"}))
        .await;
    assert_eq!(server.states().await, [Returned]);
}
