//! Telling why many messages failed.

use nixie_api::{Group, GroupDetail, Page};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(
    a_group_shows_what_its_messages_share_and_that_it_came_back,
    a_backlog_is_dated_by_its_failures,
    a_group_that_grows_between_pages_is_listed_once,
    a_new_framework_row_reads_every_message_again_and_groups_keep_their_ids,
);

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
        json!([{"field": "body.lines.currency", "value": "\"XXX\"", "count": 19}])
    );
    assert_eq!(server.count("body.lines.currency:XXX").await, 20);
    assert_eq!(detail.group.regressed_at, None);

    for annotation in [json!({"note": "Rates are late"}), json!({"owner": "Billing"})] {
        Api::ok(server.request(Method::PUT, &path).json(&annotation)).await;
    }
    server.perform(json!({"action": "replay", "query": "", "ramp": false})).await;
    broker.take_all("work").await;
    dead_letters(&broker, &server, &[failed(21, "XXX", "charge")]).await;
    let group = server.get::<GroupDetail>(&path).await.group;
    assert_eq!(
        json!([group.states, group.annotation.owner]),
        json!([{"open": 1, "replayed": 20}, "Billing"])
    );
    assert!(group.regressed_at >= Some(group.last_seen));
    assert_eq!(server.audit("action=annotate").await[1].reason.as_deref(), Some("Rates are late"));
}

async fn a_backlog_is_dated_by_its_failures(database: Database) {
    let (broker, server) = start(&database).await;
    let now = jiff::Timestamp::now().as_second();
    let hours_ago = |hours: i64| {
        letter("", "").with_header("x-exception-time", text(&(now - hours * 3600).to_string()))
    };
    broker.publish("dlq", &[hours_ago(3), hours_ago(30), hours_ago(10)]).await;
    server.await_count("", 3).await;
    server.perform(json!({"action": "discard", "query": ""})).await;
    broker.publish("dlq", &[hours_ago(20)]).await;
    server.await_count("", 4).await;

    let group = server.get::<GroupDetail>("/groups/1").await.group;
    let ages = [group.first_seen, group.last_seen].map(|at| (now - at.micros() / 1_000_000) / 3600);
    assert_eq!((ages, group.regressed_at), ([30, 3], None));
    assert_eq!(group.trend.iter().filter(|count| **count == 1).count(), 3);
}

async fn a_new_framework_row_reads_every_message_again_and_groups_keep_their_ids(
    database: Database,
) {
    let (broker, server) = start(&database).await;
    let own = |number: usize| {
        let error = if number.is_multiple_of(100) { "No stock" } else { "No rate" };
        (letter("", &number.to_string()).with_header("acme-error", text(error)))
            .with_header("acme-queue", text("work"))
    };
    broker.publish("dlq", &Vec::from_iter((0..1200).map(own))).await;
    server.await_count("", 1200).await;
    dead_letters(&broker, &server, &numbered(2)).await;
    Api::ok(server.request(Method::PUT, "/groups/1").json(&json!({"owner": "Billing"}))).await;
    server.terminate().await;

    let row = "[[frameworks]]
        name = 'acme'
        recognise = ['acme-error']
        error_text = 'acme-error'
        origin = 'acme-queue'";
    let server = Server::configured(&broker.url(), &database, row).await;
    server.await_count("framework:acme", 1200).await;
    let groups = server.get::<Page<Group>>("/groups?q=origin:work").await.items;
    let outline = |Group { id, count, trend, annotation, latest, .. }: Group| {
        json!([id, count, trend.iter().sum::<i64>(), annotation.owner, latest.failure.message])
    };
    assert_eq!(
        json!(Vec::from_iter(groups.into_iter().map(outline))),
        json!([
            [1, 1188, 1188, "Billing", "No rate"],
            [3, 12, 12, null, "No stock"],
            [2, 2, 2, null, null]
        ])
    );
    assert_eq!(server.ids("group:3").await, Vec::from_iter((1..1200).step_by(100)));
    assert_eq!(server.ids("origin:work").await, Vec::from_iter(1..=1202));
    assert_eq!((server.count("error:stock").await, server.count("-origin:*").await), (12, 0));
}

async fn a_group_that_grows_between_pages_is_listed_once(database: Database) {
    let (broker, server) = start(&database).await;
    dead_letters(&broker, &server, &["pay", "pay", "ship"].map(|step| failed(1, "", step))).await;
    let first: Page<Group> = server.get("/groups?limit=1").await;
    dead_letters(&broker, &server, &["ship", "ship"].map(|step| failed(1, "", step))).await;
    let second: Page<Group> =
        server.get(&format!("/groups?limit=1&cursor={}", first.next.unwrap())).await;
    assert_eq!((first.items[0].id, second.items[0].id, second.items[0].count), (1, 2, 3));
}

#[tokio::test]
async fn replicas_follow_the_newest_config_for_as_long_as_it_runs() {
    let database = Database::postgres().await;
    let (broker, old) = start(&database).await;
    until("the old replica has the queue", async || broker.consumers("dlq").await == 1).await;
    let new = Server::configured(
        &broker.url(),
        &database,
        "[[frameworks]]\nname = 'acme'\nrecognise = ['acme']",
    )
    .await;
    broker.publish("dlq", &[letter("a", "").with_header("acme", text(""))]).await;
    old.await_count("framework:acme", 1).await;
    new.terminate().await;
    old.await_count("framework:rabbitmq", 1).await;
}
