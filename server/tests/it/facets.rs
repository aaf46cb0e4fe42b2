//! What helps to write a search, and to read its results.

use nixie_api::{Facets, FieldValues, Message, Page, SavedSearch};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(
    facets_count_the_matches_and_every_state,
    twins_are_found_before_and_after_indexing,
    a_saved_search_is_checked_replaced_and_audited,
    a_large_message_is_found_and_read_only_by_searches_that_it_may_match,
);

async fn facets_count_the_matches_and_every_state(database: Database) {
    let (broker, server) = start(&database).await;
    broker.work_queue("other", &[]).await;
    let order =
        |id, tier| letter(id, &json!({"tier": tier, "lines": [{"n": 1}, {"n": "二"}]}).to_string());
    dead_letters(&broker, &server, &[order("a", "gold"), order("b", "gold"), order("c", "tin")])
        .await;
    dead_letters_from("other", &broker, &server, &[order("d", "gold"), order("e", "gold")]).await;
    server.perform(json!({"action": "discard", "ids": [4]})).await;

    // The tallies answer the first, SQL the second and a scan the third.
    for (query, from_work) in
        [("state:open", 3), ("id:>1 state:open", 2), ("state:open body.tier:gold", 2)]
    {
        let facets: Facets = server.get(&format!("/search/facets?q={query}")).await;
        assert_eq!(json!(facets.states), json!({"open": from_work + 1, "discarded": 1}));
        assert_eq!(
            json!(facets.origins),
            json!([{"value": "work", "count": from_work}, {"value": "other", "count": 1}])
        );
        assert_eq!(json!(facets.queues), json!([{"value": "dlq", "count": from_work + 1}]));
        assert_eq!(
            Vec::from_iter(facets.groups.iter().map(|one| (one.value.id, one.count))),
            [(3, from_work), (5, 1)]
        );
    }

    let fields: Page<FieldValues> = server.get("/search/fields").await;
    let values = |name| &fields.items.iter().find(|one| one.field == name).unwrap().values;
    assert_eq!(
        json!([values("body.tier"), values("origin")]),
        json!([["\"gold\"", "\"tin\""], ["\"work\"", "\"other\""]])
    );
    let columns = [
        ("q", "id:<4"),
        ("column", "body.tier"),
        ("column", "body.lines.n"),
        ("column", "header.none"),
    ];
    let rows = server.search(&columns).await.items;
    assert_eq!(
        json!([&rows[0].columns, &rows[1].columns]),
        json!([["tin", "1, 二", null], ["gold", "1, 二", null]])
    );
    assert_eq!(server.get::<Value>("/search/mistake?q=a%20orgin:b").await["position"], 2);
    assert_eq!(server.get::<Value>("/search/mistake?q=origin:b").await, Value::Null);
}

async fn twins_are_found_before_and_after_indexing(database: Database) {
    let (broker, server) = start(&database).await;
    broker.work_queue("other", &[]).await;
    dead_letters(&broker, &server, &[letter("a", "1"), letter("b", "1"), letter("a", "2")]).await;
    dead_letters_from("other", &broker, &server, &[letter("a", "1")]).await;
    let twins = async || {
        let page: Page<Message> = server.get("/messages/1/twins").await;
        Vec::from_iter(page.items.iter().map(|twin| twin.id))
    };
    database.await_index(4).await;
    assert_eq!(twins().await, [3]);

    // The indexer cannot write now, so what follows is past the index.
    database.execute("UPDATE derivation SET rules = NULL").await;
    dead_letters(&broker, &server, &[letter("a", "1")]).await;
    let progress = "SELECT last_message_id FROM word_index_progress";
    assert_eq!((twins().await, database.integer(progress).await), (vec![5, 3], 4));
}

async fn a_saved_search_is_checked_replaced_and_audited(database: Database) {
    let (_broker, server) = start(&database).await;
    let save = |search: Value| server.request(Method::PUT, "/search/saved").json(&search);
    for (wrong, cause) in [
        (json!({"name": " ", "query": ""}), "name takes"),
        (json!({"name": "a", "query": "orgin:b"}), "no field"),
        (json!({"name": "a", "query": "", "columns": ["tier"]}), "body.PATH"),
    ] {
        assert!(Api::problem(save(wrong)).await.detail.contains(cause));
    }
    let wide = json!({"name": "金", "query": "gold", "columns": ["body.tier"]});
    for search in
        [json!({"name": " 金 ", "query": ""}), wide.clone(), json!({"name": "gone", "query": ""})]
    {
        Api::ok(save(search)).await;
    }
    Api::ok(server.request(Method::DELETE, "/search/saved?name=gone")).await;
    assert_eq!(json!(server.get::<Page<SavedSearch>>("/search/saved").await.items), json!([wide]));
    assert_eq!(server.audit("action=delete_search").await.len(), 1);
}

async fn a_large_message_is_found_and_read_only_by_searches_that_it_may_match(database: Database) {
    let (broker, server) = start(&database).await;
    let large = |word| json!({"filler": "lorem ".repeat(200_000), "last": word}).to_string();
    dead_letters(&broker, &server, &[letter("a", &large("needle")), letter("b", "thread")]).await;
    let unindexed =
        "SELECT 2 - last_message_id + (SELECT count(*) FROM stale_words) FROM word_index_progress";
    until("they are indexed", async || database.integer(unindexed).await == 0).await;
    assert_eq!(server.ids("needle").await, [1]);

    server.edit(1, 0, json!({"body": large("pin")})).await;
    until("the edit is indexed", async || database.integer(unindexed).await == 0).await;
    assert_eq!((server.ids("body.last:pin").await, server.ids("needle").await), (vec![1], vec![]));
    // A search that read it would now fail.
    database.execute("DELETE FROM revisions WHERE message_id = 1").await;
    assert_eq!(server.ids("thread").await, [2]);
}
