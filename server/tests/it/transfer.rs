//! Exports and imports.

use lapin::types::{AMQPValue, DecimalValue};
use nixie_api::{AuditAction, Exported, Imported, MASK, MessageState::*, Verdict};
use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::TestRunner,
};
use reqwest::Method;
use serde_json::json;

use crate::{fidelity::any_letter, support::*};

on_both_databases!(an_unmasked_export_loses_nothing, what_was_sent_elsewhere_is_not_sent_again);

/// A second installation for the same broker, which mirrors nothing.
async fn beside(broker: &Broker, database: &Database) -> Server {
    Server::run(nixie(&["serve", "--broker", &broker.url(), "--database", &database.url])).await
}

async fn export(server: &Api, query: &str) -> String {
    server.cli(&["export", query, "--unmasked"]).await.exits(0)
}

async fn import(server: &Api, file: &str, more: &[&str]) -> Ran {
    run(server.client(&[&["import", "--json"], more].concat()), file).await
}

async fn an_unmasked_export_loses_nothing(database: Database) {
    let other = match database.url.starts_with("sqlite") {
        true => Database::postgres().await,
        false => Database::sqlite(),
    };
    let (broker, source) = start(&database).await;
    let mut runner = TestRunner::deterministic();
    let mut letters =
        Vec::from_iter((0..40).map(|_| any_letter().new_tree(&mut runner).unwrap().current()));
    letters.extend([
        letter("edited", r#"{"password": "hunter2", "n": 1.10}"#),
        letter("twice", "dies twice"),
    ]);
    dead_letters(&broker, &source, &letters).await;
    source.edit(41, 0, json!({"body": "first", "note": "订单"})).await;
    source
        .edit(
            41,
            1,
            json!({"body": "second", "set_headers": [{"name": "n", "type": "u8", "value": "7"}]}),
        )
        .await;
    source.perform(json!({"action": "discard", "ids": [2]})).await;
    source.replay(&[42]).await;
    broker.reject("work", 1).await;
    source.await_count("", 43).await;

    let (file, target) = (export(&source, "").await, beside(&broker, &other).await);
    assert_eq!(
        import(&target, &file, &[]).await.json::<Imported>(0),
        Imported { added: 43, ..Imported::default() }
    );
    // Each installation numbers its own groups.
    let ungrouped = |file: &str| {
        regex::Regex::new(r#""group_id":\d+"#).unwrap().replace_all(file, "").into_owned()
    };
    assert_eq!(ungrouped(&export(&target, "").await), ungrouped(&file));
    assert_eq!(
        (target.ids("second").await, target.ids("twice").await, target.count("state:open").await),
        (vec![41], vec![42, 43], 41)
    );
    for server in [&target, &source] {
        assert_eq!(
            import(server, &file.repeat(2), &[]).await.json::<Imported>(0),
            Imported { known: 86, ..Imported::default() }
        );
    }
    assert_eq!(
        Vec::from_iter(target.audit("").await.iter().map(|entry| entry.action)),
        [AuditAction::Import, AuditAction::Export]
    );
    assert!(target.message(1).await.history.iter().any(|entry| entry.text.contains("Imported")));

    let plan = target.plan_replay(&[3, 41]).await;
    assert!(plan.summary.warnings.keys().any(|warning| warning.contains("imported")));
    target.finish(&plan).await;
    let sent = broker.take_all("work").await;
    assert_eq!((&sent[0].data, &sent[1].data[..]), (&letters[2].body, &b"second"[..]));
}

async fn what_was_sent_elsewhere_is_not_sent_again(database: Database) {
    let other = Database::sqlite();
    let (broker, source) = start(&other).await;
    dead_letters(&broker, &source, &[letter("paid", "1"), letter("paid", "1"), letter("due", "2")])
        .await;
    source.replay(&[1]).await;
    broker.take_all("work").await;

    let target = beside(&broker, &database).await;
    let rule = json!({"name": "all", "query": "origin:work", "action": "replay", "delays": ["0s"]});
    target.post::<serde_json::Value>("/rules", rule).await;
    import(&target, &export(&source, "state:open").await, &[]).await.exits(0);
    until("the rule has looked", async || {
        database.integer("SELECT scanned_through FROM rules").await == 2
    })
    .await;
    assert_eq!(
        (database.integer("SELECT count(*) FROM rule_dues").await, target.states().await),
        (0, vec![Open, Open])
    );

    assert_eq!(
        target.plan_replay(&[1, 2]).await.plan,
        [(Verdict::Send, 1), (Verdict::Held, 1)].into()
    );

    // A later export tells of what was sent since, also where a twin went to another queue.
    broker.declare("elsewhere", &[]).await;
    dead_letters(&broker, &source, &[letter("due", "2")]).await;
    source.perform(json!({"action": "replay", "ids": [4], "target": "elsewhere"})).await;
    let later = export(&source, "state:open").await;
    assert_eq!(import(&target, &later, &[]).await.json::<Imported>(0).sent_since, 1);
    assert_eq!(target.plan_replay(&[1, 2]).await.plan, [(Verdict::Held, 2)].into());

    target.perform(json!({"action": "discard", "ids": [1]})).await;
    target.perform(json!({"action": "erase", "ids": [1], "reason": "Asked for"})).await;
    assert_eq!(
        import(&target, &later, &[]).await.json::<Imported>(0),
        Imported { known: 2, ..Imported::default() }
    );
}

#[tokio::test]
async fn a_masked_export_shows_no_secret_and_is_never_replayable() {
    let (database, other) = (Database::sqlite(), Database::sqlite());
    let (broker, source) = start(&database).await;
    let letters = [
        letter("a", r#"{"password": "hunter2"}"#)
            .with_header("x-exception-message", text("hunter2 is wrong")),
        letter("b", "plain").with_header("authorization", text("Bearer hunter2")),
        letter("c", r#"{"token": "hunter2"}"#),
        letter("d", "plain"),
    ];
    dead_letters(&broker, &source, &letters).await;
    source.edit(3, 0, json!({"body": r#"{"note": "it was hunter2"}"#})).await;

    let viewer = source.token("t", "viewer", &[]).await;
    viewer.cli(&["export", "--unmasked"]).await.fails_with("role operator");
    assert_eq!(source.token("t2", "viewer", &["other"]).await.cli(&["export"]).await.exits(0), "");
    let file = viewer.cli(&["export"]).await.exits(0);
    assert!(!file.contains("hunter2") && file.contains(MASK), "{file}");
    let lines = file.lines().map(|line| serde_json::from_str::<Exported>(line).unwrap());
    assert_eq!(Vec::from_iter(lines.map(|line| line.content.masked)), [true, true, true, false]);

    let target = beside(&broker, &other).await;
    import(&target, &file.replace(r#""masked":true"#, r#""masked":false"#), &[])
        .await
        .fails_with("line 1");
    let Imported { added, left_out, .. } = import(&target, &file, &[]).await.json(3);
    assert_eq!((added, left_out[0].count, &*left_out[0].first), (1, 3, "line 1"));
    assert_eq!(target.messages("").await[0].message_id.as_deref(), Some("d"));
}

#[tokio::test]
async fn a_bad_line_is_named_and_changes_nothing() {
    let (database, other) = (Database::sqlite(), Database::sqlite());
    let (broker, source) = start(&database).await;
    dead_letters(&broker, &source, &numbered(2500)).await;
    let (file, target) = (export(&source, "").await, beside(&broker, &other).await);

    for (bad, words) in [
        (file[..file.len() - 20].to_owned(), "line 2500, the file is cut short"),
        (file.replace(r#""body":"2100""#, r#""body":"21""#), "line 2101, the body does not match"),
        (
            file.replacen(r#""state":"open""#, r#""state":"new""#, 1),
            "line 1, the message is not as",
        ),
    ] {
        import(&target, &bad, &[]).await.fails_with(words);
    }
    import(&target, &file, &["--vhost", "elsewhere"]).await.fails_with(&broker.vhost);
    assert_eq!((target.count("").await, target.audit("").await), (0, vec![]));

    let (one, other) = tokio::join!(import(&target, &file, &[]), import(&target, &file, &[]));
    assert_eq!(one.json::<Imported>(0).added + other.json::<Imported>(0).added, 2500);
    assert_eq!((target.count("").await, target.count("2100").await), (2500, 1));
}

#[tokio::test]
async fn an_import_fails_if_the_database_forgets_a_commit() {
    let (database, other) = (Database::sqlite(), Database::sqlite());
    let (broker, source) = start(&database).await;
    dead_letters(&broker, &source, &numbered(3)).await;
    let (file, target) = (export(&source, "").await, beside(&broker, &other).await);
    other
        .execute("CREATE TRIGGER forget AFTER INSERT ON imports BEGIN DELETE FROM imports; END")
        .await;
    import(&target, &file, &[]).await.fails_with("Import the file again");
}

#[tokio::test]
async fn what_the_management_api_returns_is_imported_with_its_damage_named() {
    let (database, broker) = (Database::sqlite(), Broker::new().await);
    let amount = AMQPValue::DecimalValue(DecimalValue { scale: 2, value: 1999 });
    let letters = [
        Letter { body: vec![0xff, 0], ..letter("binary", "") }
            .with_header("raw", AMQPValue::ByteArray(vec![0xff, 0, 0xfe].into())),
        letter("twin", "same").with_header("amount", amount.clone()),
        letter("twin", "same").with_header("amount", amount),
        letter("long", &"x".repeat(200)),
    ];
    broker.publish("work", &letters).await;
    broker.reject("work", 4).await;
    until("they are dead", async || broker.depth("dlq").await == 4).await;
    let fetch = async || {
        let request =
            json!({"count": 9, "ackmode": "ack_requeue_true", "encoding": "auto", "truncate": 100});
        manage(Method::POST, &format!("queues/{}/dlq/get", broker.vhost), request).await
    };
    let server = beside(&broker, &database).await;

    import(&server, &fetch().await, &[]).await.fails_with("which dead-letter queue");
    let Imported { added, left_out, damage, .. } =
        import(&server, &fetch().await, &["--queue", "dlq"]).await.json(3);
    assert_eq!((added, &*left_out[0].first), (3, "line 1, message 4 of the list"));
    assert_eq!(damage.iter().find(|remark| remark.text.contains("decimal")).unwrap().count, 2);
    assert_eq!(
        import(&server, &fetch().await, &["--queue", "dlq"]).await.json::<Imported>(3).known,
        3
    );

    let first = server.message(1).await.summary;
    assert_eq!((first.origin.as_deref(), first.failed_at.is_some()), (Some("work"), true));
    assert_eq!(server.replay(&[1, 2]).await.plan[&Verdict::Held], 1);
    let sent = broker.take_all("work").await.remove(0);
    assert_eq!(sent.data, [0xff, 0]);
    assert_eq!(
        sent.properties.headers().as_ref().unwrap().inner()["raw"],
        AMQPValue::ByteArray(vec![0xff, 0, 0xfe].into())
    );
}

#[tokio::test]
async fn parts_of_one_batch_and_copies_for_another_queue_are_each_imported() {
    let (database, other, broker) = (Database::sqlite(), Database::sqlite(), Broker::new().await);
    broker.publish("dlq", &numbered(200)).await;
    let (source, target) =
        (Server::start(&broker.url(), &database, &[]).await, beside(&broker, &other).await);
    source.await_count("", 200).await;
    for (query, flags) in
        [("id:>100", &[][..]), ("id:<=100", &[]), ("id:<=100", &["--queue", "copy"])]
    {
        let file = export(&source, query).await;
        assert_eq!(import(&target, &file, flags).await.json::<Imported>(0).added, 100);
        assert_eq!(import(&target, &file, flags).await.json::<Imported>(0).known, 100);
    }
    import(&target, "", &[]).await.fails_with("no message");
}
