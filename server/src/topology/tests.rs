use super::*;

fn routing(kinds: &[(&str, &str)], bindings: &[(&str, &str, &str)]) -> Routing {
    let binding = |&(exchange, key, destination): &(&str, &str, &str)| Binding {
        exchange: exchange.into(),
        key: key.into(),
        destination: destination.into(),
        is_to_queue: !kinds.iter().any(|(name, _)| *name == destination),
    };
    Routing::new(
        kinds.iter().map(|(name, kind)| (name.to_string(), kind.to_string())).collect(),
        bindings.iter().map(binding).collect(),
    )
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
    let resting = QueueShape { knows_policy: true, ..QueueShape::default() };
    let to = |exchange: &str, key: Option<&str>, has_ttl, consumers| QueueShape {
        dead_letter_exchange: Some(exchange.into()),
        dead_letter_key: key.map(String::from),
        has_ttl,
        consumers,
        ..resting.clone()
    };
    let queues = [
        ("pay", to("dlx", None, false, 1)),
        ("pay.parked", resting.clone()),
        ("unfed", resting.clone()),
        ("billing_error", resting.clone()),
        // A retry loop whose TTL is on each message, and a name that a pattern could match.
        ("ship", to("", Some("ship.dlq"), false, 1)),
        ("ship.dlq", to("", Some("ship"), false, 0)),
        // A delay tier before a work queue.
        ("later.dlq", to("", Some("mail"), true, 0)),
        ("mail", to("", Some("mail.dlq"), false, 0)),
        ("mail.dlq", to("", Some("archive"), true, 0)),
        ("archive", resting.clone()),
        ("jobs.DQ", to("", Some("archive"), false, 0)),
    ];
    let bindings =
        [("shop", "paid", "pay"), ("dlx", "paid", "pay.parked"), ("dlx", "other", "unfed")];
    let routing = routing(&[("shop", "direct"), ("dlx", "direct")], &bindings);
    let topology = Topology::new(queues.map(|(name, queue)| (name.into(), queue)).into(), routing);

    let offered: Vec<_> =
        topology.queues.keys().filter(|name| topology.looks_like_dead_letters(name)).collect();
    assert_eq!(offered, ["archive", "billing_error", "mail.dlq", "pay.parked"]);
    let for_patterns: Vec<_> =
        topology.queues.keys().filter(|name| topology.caution(name, false).is_none()).collect();
    assert_eq!(for_patterns, ["archive", "billing_error", "pay.parked", "unfed"]);
    assert_eq!(topology.feeders("pay.parked"), ["pay"]);
}
