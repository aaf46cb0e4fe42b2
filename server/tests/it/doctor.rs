//! The doctor, and the recipe for trying Nixie on a copy. Their commands are run as they are printed.

use lapin::{ExchangeKind, options::QueueDeclareOptions, types::AMQPValue};
use nixie_api::{
    Checkup,
    FaultKind::{self, *},
};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

async fn checkup(url: &str, more: &[&str]) -> (i32, Checkup) {
    let management = Broker::management_url().replace("://", "://guest:guest@");
    eventually("the broker has reported every queue", async || {
        let arguments = ["doctor", "--json", "--broker", url, "--management", &management];
        let ran = run(nixie(&[&arguments, more].concat()), "").await;
        let checkup: Checkup = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"));
        checkup.unchecked.is_empty().then_some((ran.code, checkup))
    })
    .await
}

fn faults(checkup: &Checkup) -> Vec<(&str, Vec<FaultKind>)> {
    let mut all = Vec::from_iter(
        checkup
            .items
            .iter()
            .map(|one| (one.subject(), one.faults.iter().map(|fault| fault.kind).collect())),
    );
    all.sort();
    all
}

async fn definitions(broker: &Broker) -> Value {
    let mut all: Value = serde_json::from_str(
        &manage(Method::GET, &format!("definitions/{}", broker.vhost), json!({})).await,
    )
    .unwrap();
    for list in all.as_object_mut().unwrap().values_mut().filter_map(Value::as_array_mut) {
        list.sort_by_key(Value::to_string);
    }
    all
}

#[tokio::test]
async fn each_way_to_lose_a_message_is_found_and_its_commands_mend_it() {
    let broker = Broker::new().await;
    let (number, quorum) = (AMQPValue::LongInt, ("x-queue-type", text("quorum")));
    let exchange = |name| ("x-dead-letter-exchange", text(name));
    let odd = "it's $(odd) 订单";
    broker.declare(odd, &[]).await;
    broker.declare("bare", &[]).await;
    broker.policy("bare.*", json!({"max-length": 1000})).await;
    broker.declare("orphan", &[exchange("gone")]).await;
    broker.declare("astray", &[exchange("dlx")]).await;
    broker
        .exchange("events", ExchangeKind::Direct, &[("astray", "paid"), ("astray", "shipped")])
        .await;
    broker.exchange("dlx", ExchangeKind::Direct, &[("dlq", "paid")]).await;
    broker.work_queue("hasty", std::slice::from_ref(&quorum)).await;
    broker.declare("ttl.dlq", &[("x-message-ttl", number(60_000))]).await;
    broker.exchange("keep", ExchangeKind::Fanout, &[("ttl.dlq", "")]).await;
    broker.declare("short.dlq", &[]).await;
    broker.declare("leaky.dlq", &[exchange("gone too"), ("x-max-length", number(5))]).await;
    broker.declare("round", &[exchange("loop"), ("x-message-ttl", number(1000))]).await;
    broker.exchange("loop", ExchangeKind::Fanout, &[("round", "")]).await;
    broker.declare("reply", &[("x-expires", number(600_000))]).await;
    broker.declare("wait", &[exchange(""), ("x-message-ttl", number(1000))]).await;
    broker.policy("short.dlq", json!({"max-length": 5, "message-ttl": 5000})).await;
    broker.declare("limited.dlq", &[quorum.clone(), ("x-delivery-limit", number(3))]).await;
    broker.declare("endless.dlq", &[quorum, ("x-delivery-limit", number(-1))]).await;
    let temporary = QueueDeclareOptions { auto_delete: true, ..QueueDeclareOptions::durable() };
    broker.channel.queue_declare("brief.dlq".into(), temporary, Default::default()).await.unwrap();
    broker.publish("dlq", &numbered(1)).await;

    let mut expected = vec![
        ("astray", vec![RoutesNowhere]),
        ("bare", vec![NoDeadLetterExchange]),
        ("brief.dlq", vec![NotDurable]),
        ("endless.dlq", vec![DeliveryLimit]),
        ("hasty", vec![AtMostOnce]),
        (odd, vec![NoDeadLetterExchange]),
        ("leaky.dlq", vec![LengthLimit]),
        ("limited.dlq", vec![DeliveryLimit]),
        ("orphan", vec![MissingExchange]),
        ("round", vec![RoutesNowhere]),
        ("short.dlq", vec![Ttl, LengthLimit]),
        ("ttl.dlq", vec![Ttl]),
    ];
    let is_version_3 =
        manage(Method::GET, "overview", json!({})).await.contains(r#""rabbitmq_version":"3."#);
    expected.retain(|(queue, _)| is_version_3 || *queue != "endless.dlq");
    let (before, url) = (definitions(&broker).await, broker.url());
    let finds = async |expected: &[(&str, Vec<FaultKind>)]| {
        let mut last = String::new();
        eventually("the broker reports its policies", async || {
            let (code, found) = checkup(&url, &["--queue", "dlq"]).await;
            if std::mem::replace(&mut last, format!("{:?}", faults(&found))) != last {
                eprintln!("{last}");
            }
            (faults(&found) == expected).then_some((code, found))
        })
        .await
    };
    let (code, found) = finds(&expected).await;
    assert_eq!((code, definitions(&broker).await), (1, before));
    assert!(!broker.take_all("dlq").await[0].redelivered);

    for diagnosis in &found.items {
        shell(&diagnosis.commands.join("\n")).await;
    }
    assert_eq!(finds(&[]).await.0, 0);
    let after = definitions(&broker).await;
    let own =
        after["policies"].as_array().unwrap().iter().find(|policy| policy["name"] == "nixie-bare");
    assert_eq!(
        own.unwrap()["definition"],
        json!({"max-length": 1000, "dead-letter-exchange": "bare.dlx"})
    );

    broker.publish_to("events", "shipped", &numbered(1)).await;
    broker.publish_to("keep", "", &numbered(1)).await;
    for queue in [odd, "orphan"] {
        broker.publish(queue, &numbered(1)).await;
    }
    for queue in [odd, "orphan", "astray"] {
        broker.reject(queue, 1).await;
    }
    for queue in [&*format!("{odd}.dlq"), "gone.dlq", "dlx.dlq", "ttl.dlq"] {
        until(&format!("{queue} has one"), async || broker.depth(queue).await == 1).await;
    }
}

#[tokio::test]
async fn missing_permissions_are_added_to_those_that_the_user_has() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let url = broker.user("", "^other$", "^own$").await;
    let (code, found) = checkup(&url, &["--queue", "dlq"]).await;
    assert_eq!(
        (code, faults(&found)),
        (1, vec![("Nixie's permissions", vec![Permission, Permission])])
    );
    shell(&found.items.iter().flat_map(|one| one.commands.clone()).collect::<String>()).await;

    let all: Vec<Value> = serde_json::from_str(
        &manage(Method::GET, &format!("vhosts/{}/permissions", broker.vhost), json!({})).await,
    )
    .unwrap();
    let own = all.iter().find(|one| one["user"] != "guest").unwrap();
    assert_eq!(own["configure"], r"^(nixie\.replay\.work)$");
    assert_eq!(own["write"], r"^other$|^(nixie\.replay\.work|work)$");

    let management = Broker::management_url().replace("://", "://guest:guest@");
    let server = Server::start(&url, &database, &["--management", &management]).await;
    assert!(server.cli(&["doctor"]).await.exits(0).contains("found 0 faults"));
    let ids = dead_letters(&broker, &server, &numbered(1)).await;
    assert_eq!(server.replay(&ids).await.outcome.done, 1);
}

#[tokio::test]
async fn without_the_management_api_it_does_not_pass_for_healthy() {
    let broker = Broker::new().await;
    let said = run(nixie(&["doctor", "--broker", &broker.url()]), "").await.exits(3);
    assert!(said.contains("--management"), "{said}");
    let said =
        run(nixie(&["doctor", "--broker", &broker.url(), "--queue", "typo"]), "").await.exits(1);
    assert!(said.contains("does not exist"), "{said}");
}

#[tokio::test]
async fn the_recipe_for_a_copy_leaves_the_teams_queue_alone() {
    let (broker, database) = (Broker::empty().await, Database::sqlite());
    broker.declare("orders.dlq", &[]).await;
    broker.exchange("orders.dlx", ExchangeKind::Direct, &[("orders.dlq", "orders")]).await;
    broker.declare("orders", &[("x-dead-letter-exchange", text("orders.dlx"))]).await;
    let mut blocks = include_str!("../../../docs/trying.md").split("```sh\n").skip(1);
    let mut next_block = || {
        blocks
            .next()
            .unwrap()
            .split("```")
            .next()
            .unwrap()
            .replace("shop", &broker.vhost)
            .replace("\n   ", "\n")
    };

    assert!(next_block().contains("list_bindings"));
    shell(&next_block()).await;
    until("the copy is bound", async || {
        definitions(&broker).await["bindings"].as_array().unwrap().len() == 2
    })
    .await;
    assert!(next_block().contains("--queue orders.dlq.nixie"));
    let server = Server::run(nixie(&[
        "serve",
        "--broker",
        &broker.url(),
        "--queue",
        "orders.dlq.nixie",
        "--database",
        &database.url,
    ]))
    .await;
    dead_letters_from("orders", &broker, &server, &numbered(3)).await;
    assert_eq!(server.count("origin:orders").await, 3);
    server.terminate().await;

    shell(&next_block()).await;
    assert_eq!(definitions(&broker).await["queues"].as_array().unwrap().len(), 2);
    let own = broker.take_all("orders.dlq").await;
    assert_eq!(Vec::from_iter(own.iter().map(|one| one.redelivered)), [false; 3]);
}
