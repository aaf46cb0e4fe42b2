//! Telling why many messages failed.

use nixie_api::{Group, GroupDetail, Page};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(a_group_shows_what_its_messages_share_and_that_it_came_back);

fn failed(number: usize, currency: &str, function: &str) -> Letter {
    let trace = format!(
        "x.NoRate: order {number}\n\tat java.util.Map.get(Map.java:1)\n\tat shop.{function}(Pay.java:{number})"
    );
    letter(
        &number.to_string(),
        &json!({"order": number, "lines": [{"currency": currency}]}).to_string(),
    )
    .with_header("x-exception-stacktrace", text(&trace))
    .with_header("tenant", text(["a", "b"][number % 2]))
}

async fn a_group_shows_what_its_messages_share_and_that_it_came_back(database: Database) {
    let (broker, server) = start(&database).await;
    let mut letters: Vec<_> = (0..20)
        .map(|number| failed(number, if number == 0 { "EUR" } else { "XXX" }, "charge"))
        .collect();
    letters.push(failed(20, "XXX", "refund"));
    dead_letters(&broker, &server, &letters).await;
    let groups = server.get::<Page<Group>>("/groups").await.items;
    assert_eq!(
        groups.iter().map(|group| (group.count, group.trend.iter().sum())).collect::<Vec<_>>(),
        [(20, 20), (1, 1)]
    );

    let path = format!("/groups/{}", groups[0].id);
    let detail: GroupDetail = server.get(&path).await;
    assert_eq!(
        json!(detail.shared),
        json!([{"field": "body.lines.currency", "value": "XXX", "count": 19}])
    );
    assert_eq!(server.count("body.lines.currency:XXX").await, 20);
    assert_eq!(detail.group.regressed_at, None);

    Api::ok(
        server
            .request(Method::PUT, &path)
            .json(&json!({"owner": "Billing", "note": "Rates are late"})),
    )
    .await;
    server.perform(json!({"action": "replay", "query": "", "ramp": false})).await;
    broker.take_all("work").await;
    dead_letters(&broker, &server, &[failed(21, "XXX", "charge")]).await;
    let group = server.get::<GroupDetail>(&path).await.group;
    assert_eq!(
        json!([group.states, group.annotation.owner]),
        json!([{"open": 1, "replayed": 20}, "Billing"])
    );
    assert_eq!(group.regressed_at, Some(group.last_seen));
    assert_eq!(server.audit("action=annotate").await[0].reason.as_deref(), Some("Rates are late"));
}
