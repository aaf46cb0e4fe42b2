use super::*;

fn routing(kinds: &[(&str, &str)], bindings: &[(&str, &str, &str)]) -> Routing {
    let binding = |&(exchange, key, destination): &(&str, &str, &str)| Binding {
        exchange: exchange.into(),
        key: key.into(),
        destination: destination.into(),
        arguments: Value::Null,
        is_to_queue: !kinds.iter().any(|(name, _)| *name == destination),
    };
    Routing::new(
        kinds.iter().map(|(name, kind)| (name.to_string(), kind.to_string())).collect(),
        bindings.iter().map(binding).collect(),
    )
}

fn resting() -> QueueShape {
    QueueShape { knows_policy: true, ..QueueShape::default() }
}

fn to(exchange: &str, key: Option<&str>, has_ttl: bool, consumers: u64) -> QueueShape {
    QueueShape {
        dead_letter_exchange: Some(exchange.into()),
        dead_letter_key: key.map(String::from),
        has_ttl,
        consumers,
        ..resting()
    }
}

fn topology<const N: usize>(queues: [(&str, QueueShape); N], routing: Routing) -> Topology {
    Topology::new(queues.map(|(name, queue)| (name.into(), queue)).into(), routing)
}

#[test]
fn a_key_is_routed_as_the_broker_would() {
    let routing = routing(
        &[("events", "topic"), ("copies", "fanout")],
        &[
            ("events", "order.*", "orders"),
            ("events", "#.eu.#", "europe"),
            ("events", "audit", "copies"),
            ("copies", "", "log"),
            ("copies", "", "events"),
        ],
    );
    for (key, expected) in [
        ("order.paid", &["orders"][..]),
        ("order.eu", &["europe", "orders"]),
        ("eu", &["europe"]),
        ("order", &[]),
        ("order.paid.late", &[]),
        ("audit", &["log"]),
    ] {
        assert!(routing.reached("events", Some(key)).iter().eq(expected), "{key}");
    }
}

#[test]
fn only_queues_where_messages_come_to_rest_are_offered() {
    let queues = [
        ("pay", to("dlx", None, false, 1)),
        ("pay.parked", resting()),
        ("unfed", resting()),
        ("billing_error", resting()),
        // A retry loop whose TTL is on each message, and a name that a pattern could match.
        ("ship", to("", Some("ship.dlq"), false, 1)),
        ("ship.dlq", to("", Some("ship"), false, 0)),
        // A delay tier before a work queue.
        ("later.dlq", to("", Some("mail"), true, 0)),
        ("mail", to("", Some("mail.dlq"), false, 0)),
        ("mail.dlq", to("", Some("archive"), true, 0)),
        ("archive", resting()),
        ("jobs.DQ", to("", Some("archive"), false, 0)),
    ];
    let bindings =
        [("shop", "paid", "pay"), ("dlx", "paid", "pay.parked"), ("dlx", "other", "unfed")];
    let routing = routing(&[("shop", "direct"), ("dlx", "direct")], &bindings);
    let topology = topology(queues, routing);

    let offered: Vec<_> =
        topology.queues.keys().filter(|name| topology.looks_like_dead_letters(name)).collect();
    assert_eq!(offered, ["archive", "billing_error", "mail.dlq", "pay.parked"]);
    let for_patterns: Vec<_> =
        topology.queues.keys().filter(|name| topology.caution(name, false).is_none()).collect();
    assert_eq!(for_patterns, ["billing_error", "pay.parked"]);
    let patterns = ["un*", "ship*"].map(Pattern::with_stars);
    assert_eq!(
        ["unfed", "ship.dlq", "pay"].map(|name| topology.may_be_picked(name, &patterns)),
        [true, false, false]
    );
    assert_eq!(topology.feeders("pay.parked"), ["pay"]);
}

#[test]
fn a_catch_all_binding_does_not_hide_a_retry_loop() {
    let queues = [
        ("orders", to("", Some("orders.wait"), false, 1)),
        ("orders.wait", to("shop", None, true, 0)),
        ("audit", resting()),
    ];
    let bindings = [("shop", "order.paid", "orders"), ("shop", "#", "audit")];
    let topology = topology(queues, routing(&[("shop", "topic")], &bindings));
    assert!(topology.is_in_retry_loop("orders.wait"));
}

#[test]
fn a_queue_that_we_mirror_is_given_up_when_its_own_consumer_returns() {
    let caution = |consumers| {
        topology([("pay.failed", QueueShape { consumers, ..resting() })], Routing::default())
            .caution("pay.failed", true)
    };
    assert_eq!([caution(1), caution(2)], [None, Some("Something else consumes it.")]);
}

#[test]
fn only_a_wait_queue_passes_its_origin_on() {
    let queues = [
        ("wait", to("", Some("orders"), true, 0)),
        ("orders", to("dlx", None, true, 0)),
        ("repointed", to("", Some("new.dlq"), true, 0)),
        ("new.dlq", resting()),
        ("paid.dlq", resting()),
        ("audit", QueueShape { consumers: 1, ..resting() }),
    ];
    let bindings =
        [("shop", "order.*", "orders"), ("dlx", "order.paid", "paid.dlq"), ("dlx", "#", "audit")];
    let topology = topology(queues, routing(&[("shop", "topic"), ("dlx", "topic")], &bindings));
    let behind = |queue| topology.behind_wait_queue(queue, "paid.dlq");
    assert_eq!(behind("wait"), Some(&["orders".into()].into()));
    assert_eq!([behind("orders"), behind("repointed")], [None, None]);
}

/// The tests' broker has one node and one version, so the other cases are here.
#[test]
fn what_depends_on_the_cluster_and_its_version_is_mended_accordingly() {
    let commands = |major_version, is_quorum| {
        let nodes = ["rabbit@a", "rabbit@b", "rabbit@c", "rabbit@d"].map(String::from);
        let declared = Declared {
            is_quorum,
            is_durable: true,
            nodes: [nodes[1].clone()].into(),
            ..Declared::default()
        };
        let topology = Topology::new(
            [("dlq".into(), QueueShape { declared, ..resting() })].into(),
            routing(&[], &[]),
        );
        let cluster = Cluster { major_version, nodes: nodes.into(), ..Cluster::default() };
        topology
            .examine(&cluster, "dlq", faults::Part::DeadLetters)
            .mending
            .commands("/")
            .join("\n")
    };
    assert_eq!(
        commands(3, true),
        "rabbitmq-queues add_member -p / -- dlq rabbit@a\nrabbitmq-queues add_member -p / -- dlq rabbit@c"
    );
    assert!(
        commands(3, false).contains(r#""x-queue-type":"quorum""#)
            && !commands(3, false).contains("-1")
    );
    for is_quorum in [true, false] {
        assert!(commands(4, is_quorum).contains(r#"'{"delivery-limit":-1}'"#));
    }
}
