use nixie_api::Timestamp;
use serde_json::{Value as Json, json};

use super::{time::since_1970 as instant, *};
use crate::message::{Envelope, Table, Value};

fn read(envelope: &Envelope, queue: &str) -> Facts {
    Frameworks::new(Vec::new())
        .read(&Content { envelope: envelope.clone(), body: Vec::new() }, queue)
}

fn envelope(deaths: &[(&str, &str)], headers: &[(&str, &str)]) -> Envelope {
    let entry = |(queue, reason): &(&str, &str)| {
        Value::Table(Table(vec![
            ("queue".into(), (*queue).into()),
            ("reason".into(), (*reason).into()),
            ("routing-keys".into(), Value::Array(vec![format!("{queue}.key").as_str().into()])),
        ]))
    };
    let mut envelope = Envelope::default();
    envelope.headers.set("x-death", Value::Array(deaths.iter().map(entry).collect()));
    for (name, value) in headers {
        envelope.headers.set(name, (*value).into());
    }
    envelope
}

#[test]
fn the_origin_is_where_a_consumer_gave_up() {
    for deaths in [
        &[("work", "rejected")][..],
        &[("work", "maxlen")],
        &[("wait", "expired"), ("work", "rejected")],
        &[("work", "delivery_limit"), ("wait", "expired")],
        &[("dlq", "rejected"), ("work", "rejected")],
        &[("work", "maxlen"), ("work", "expired")],
    ] {
        let facts = read(&envelope(deaths, &[]), "dlq");
        assert_eq!(facts.origin.as_deref(), Some("work"), "{deaths:?}");
        assert_eq!(facts.routing_key.as_deref(), Some("work.key"));
    }
}

#[test]
fn without_a_rejection_two_queues_leave_the_origin_unknown() {
    let facts = read(&envelope(&[("work", "maxlen"), ("wait", "expired")], &[]), "dlq");
    assert_eq!(
        (facts.origin, facts.routing_key, facts.reason),
        (None, None, Some("maxlen".into()))
    );
}

#[test]
fn a_republished_failure_names_its_origin_or_leaves_it_unknown() {
    let origin = |deaths, headers: &[(&str, &str)]| {
        let headers = [headers, &[("x-exception-message", "boom")]].concat();
        read(&envelope(deaths, &headers), "dlq").origin
    };
    let via = |exchange| [("x-original-exchange", exchange), ("x-original-routingKey", "key")];
    assert_eq!(origin(&[], &[("x-original-queue", "work")]).unwrap(), "work");
    assert_eq!(origin(&[], &via("")).unwrap(), "key");
    assert_eq!(origin(&[], &via("nixie.replay.work")).unwrap(), "work");
    assert_eq!(origin(&[("key", "rejected")], &via("events")).unwrap(), "key");
    assert_eq!(origin(&[("work", "rejected")], &[]).unwrap(), "work");
    assert_eq!(origin(&[("upstream", "rejected")], &via("events")), None);
    assert_eq!(origin(&[("wait", "expired")], &[]), None);
    assert_eq!(origin(&[], &via("events")), None);
    assert_eq!(origin(&[("wait", "expired")], &via("events")), None);
    assert_eq!(origin(&[], &[("x-original-queue", &"q".repeat(256))]), None);
}

#[test]
fn the_failure_type_is_the_root_cause_in_the_trace() {
    let java = "org.x.ListenerExecutionFailedException: Listener threw\n\tat a.B(B.java:1)\n\
                    Caused by: java.io.IOException: no\nCaused by: java.net.SocketException\n";
    let python = "Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'id'\n";
    for (trace, expected) in [
        (java, Some("java.net.SocketException")),
        (python, Some("KeyError")),
        ("TypeError: x is null\n    at f (a.js:1)", Some("TypeError")),
        ("something went wrong: badly", None),
    ] {
        let facts = read(&envelope(&[], &[("x-exception-stacktrace", trace)]), "dlq");
        assert_eq!(facts.failure.kind.as_deref(), expected);
        assert_eq!(facts.failure.trace.as_deref(), Some(trace));
    }
}

#[test]
fn a_death_header_of_the_wrong_type_means_nothing_is_known() {
    let facts = read(&envelope(&[], &[("x-death", "[{queue: work}]")]), "dlq");
    assert_eq!(facts, Facts { framework: "rabbitmq".into(), ..Facts::default() });
}

#[test]
fn a_time_may_be_in_seconds_or_milliseconds() {
    assert_eq!(instant(1_700_000_000), instant(1_700_000_000_000));
    assert_eq!(instant(1_700_000_000).unwrap().to_string(), "2023-11-14T22:13:20Z");
    assert_eq!([instant(0), instant(-1), instant(i64::MAX)], [None; 3]);
}

fn message(headers: &Json, body: &str) -> Content {
    let Value::Table(headers) = headers.into() else { panic!("headers are an object") };
    Content { envelope: Envelope { headers, ..Envelope::default() }, body: body.into() }
}

/// The framework, origin, id and message type, then the failure's type, text and time.
fn told(content: &Content, queue: &str) -> Json {
    let facts =
        Frameworks::new(Vec::new()).read(&unwrap(content).unwrap_or(content.clone()), queue);
    let Facts { framework, origin, message_id, message_type, failure, failed_at, .. } = facts;
    json!([framework, origin, message_id, message_type, failure.kind, failure.message, failed_at])
}

fn replayed(content: &Content, new_id: Option<&str>) -> (Content, Vec<String>) {
    let mut content = unwrap(content).unwrap_or(content.clone());
    let now = Timestamp::from_micros(1_800_000_000_000_000).unwrap();
    let mut replay = Replay {
        content: &mut content,
        attempt: uuid::Uuid::nil(),
        dead_letter_queue: "error",
        new_id,
        edited: false,
        now,
        changes: Vec::new(),
    };
    Frameworks::new(Vec::new()).prepare(&mut replay);
    let changes = replay.changes.iter().map(ToString::to_string).collect();
    (content, changes)
}

const NOON: &str = "2026-03-01T12:00:00.5Z";

#[test]
fn each_row_reads_its_failure_and_leaves_only_what_the_consumer_needs() {
    let dotnet = "2 unhandled exceptions: 01.03.2026 13:00:00 +01:00: Shop.OuterException: outer\n \
                  ---> System.TimeoutException: too: slow\n   at Shop.Pay()";
    for (dead, expected, sent) in [
        (
            json!({"NServiceBus.MessageId": "n1", "NServiceBus.EnclosedMessageTypes": "Pay", "NServiceBus.FailedQ": "billing",
                "NServiceBus.TimeOfFailure": "2026-03-01 12:00:00:500000 Z", "NServiceBus.Retries.Timestamp": "x",
                "NServiceBus.ExceptionInfo.ExceptionType": "E", "NServiceBus.ExceptionInfo.Message": "no", "NServiceBus.ExceptionInfo.Data.k": "v"}),
            json!(["nservicebus", "billing", "n1", "Pay", "E", "no", NOON]),
            json!({"ServiceControl.Retry.AcknowledgementQueue": "error", "ServiceControl.Retry.UniqueMessageId": uuid::Uuid::nil().to_string(),
                "NServiceBus.MessageId": "new", "NServiceBus.EnclosedMessageTypes": "Pay"}),
        ),
        (
            json!({"rbs2-msg-id": "r1", "rbs2-source-queue": "billing", "rbs2-error-details": dotnet, "rbs2-delivery-count": "6"}),
            json!(["rebus", "billing", "r1", null, "System.TimeoutException", "too: slow", null]),
            json!({"rbs2-msg-id": "new"}),
        ),
        (
            json!({"rbs2-msg-id": "r1", "rbs2-error-details": dotnet.lines().next()}),
            json!(["rebus", null, "r1", null, "Shop.OuterException", "outer", null]),
            json!({"rbs2-msg-id": "new"}),
        ),
        (
            json!({"exception-type": "E", "failed-at": "1772366400500", "original-destination": "rabbitmq://queue/bill%20ing?x=1", "attempts": "3", "tenant": "a"}),
            json!(["wolverine", "bill ing", null, null, "E", null, NOON]),
            json!({"tenant": "a"}),
        ),
        (
            json!({"HandledCount": "3", "MessageType": "MT_COMMAND", "Topic": "pay", "x-original-message-id": "b1"}),
            json!(["brighter", null, "b1", "pay", null, null, null]),
            json!({"HandledCount": "0", "MessageType": "MT_COMMAND", "Topic": "pay", "x-original-message-id": "new"}),
        ),
        (
            json!({"_watermill_message_uuid": "w1", "reason_poisoned": "no", "topic_poisoned": "orders", "tries": 3}),
            json!(["watermill", null, "w1", null, null, "no", null]),
            json!({"_watermill_message_uuid": "new"}),
        ),
    ] {
        let content = message(&dead, "");
        assert_eq!(told(&content, "error"), expected);
        let (mut replay, _) = replayed(&content, Some("new"));
        replay.envelope.headers.0.sort_by(|(a, _), (b, _)| a.cmp(b));
        assert_eq!(replay, message(&sent, ""));
    }
}

#[test]
fn masstransit_gets_its_budget_and_its_id_changed_inside_the_envelope() {
    let envelope = |id: &str, count: u8| {
        format!(
            "{{\r\n \"messageId\": \"{id}\", \"messageType\": [\"urn:Pay\"], \"message\": {{\"messageId\": 1.10}},\r\n \"headers\": {{\"MT-Redelivery-Count\": {count}}}}}"
        )
    };
    let headers = json!({"MT-Reason": "fault", "MT-Fault-Message": "no", "MT-Fault-Timestamp": "2026-03-01T12:00:00.5000000Z",
        "MT-Fault-Address": "keep", "MT-Host-ProcessId": "1", "MT-Redelivery-Count": 3});
    let mut content = message(&headers, &envelope("m1", 3));
    content.envelope.properties.content_type = Some("application/vnd.masstransit+json".into());
    assert_eq!(
        told(&content, "billing_error"),
        json!(["masstransit", "billing", "m1", "urn:Pay", null, "no", NOON])
    );

    let (sent, changes) = replayed(&content, None);
    assert_eq!(sent.body, envelope("m1", 0).as_bytes());
    assert_eq!(sent.envelope.headers.0, [("MT-Fault-Address".into(), "keep".into())]);
    assert!(
        changes.contains(&"Sets headers.MT-Redelivery-Count in the body to 0".into()),
        "{changes:?}"
    );
    assert_eq!(replayed(&content, Some("new")).0.body, envelope("new", 0).as_bytes());
}

#[test]
fn a_deadline_that_has_passed_is_a_warning() {
    let celery = |expires| {
        message(&json!({"lang": "py", "task": "pay", "id": "c1", "expires": expires}), "")
    };
    let laravel = |until| {
        message(&json!({"laravel": {"attempts": 0}}), &json!({"retryUntil": until}).to_string())
    };
    for (content, warnings) in [
        (celery(json!("2026-03-01T12:00:00")), 1),
        (celery(json!("2030-03-01T12:00:00+08:00")), 0),
        (celery(Json::Null), 0),
        (laravel(1_700_000_000), 1),
        (laravel(1_900_000_000), 0),
    ] {
        let changes = replayed(&content, None).1;
        assert!(
            changes.len() == warnings
                && changes.iter().all(|change| change.contains("will not run it")),
            "{changes:?}"
        );
    }
}

#[test]
fn laravel_is_known_by_its_body_and_starts_its_attempts_again() {
    let job = r#"{"uuid":"l1","displayName":"App\\Jobs\\Pay"}"#;
    let content = message(&json!({"laravel": {"attempts": 3}}), job);
    assert_eq!(
        told(&content, "jobs.failed"),
        json!(["laravel", null, "l1", r"App\Jobs\Pay", null, null, null])
    );
    assert_eq!(replayed(&content, None).0, message(&json!({"laravel": {"attempts": 0}}), job));
}

#[test]
fn spring_cloud_stream_names_the_partition_in_the_routing_key() {
    let mut content =
        message(&json!({"x-exception-message": "no", "x-original-exchange": "orders"}), "");
    content.envelope.exchange = "DLX".into();
    for (key, origin) in
        [("orders.billing-2", Some("orders.billing-2")), ("orders.billing.error", None)]
    {
        content.envelope.routing_key = key.into();
        assert_eq!(told(&content, "orders.billing.dlq")[1], json!(origin));
    }
}

#[test]
fn easynetq_is_unwrapped_with_its_typed_headers() {
    let report = |body: &str| {
        let headers = json!({"tries": {"Type": 5, "Value": 2}, "tenant": {"Type": 14, "Value": "YWNtZQ=="}, "old": "plain"});
        let report = json!({"Queue": "billing", "Exchange": "shop", "RoutingKey": "paid", "Message": body, "DateTime": NOON,
            "Exception": "System.Exception: no\n   at Pay()", "BasicProperties": {"Type": "Pay, Shop", "MessageId": "e1", "Priority": 0, "Headers": headers}});
        let mut content = message(&json!({}), &report.to_string());
        content.envelope.properties.kind = Some("EasyNetQ.SystemMessages.Error, EasyNetQ".into());
        content
    };
    assert_eq!(
        told(&report("{}"), "errors"),
        json!(["easynetq", "billing", "e1", "Pay, Shop", "System.Exception", "no", NOON])
    );
    for body in [r#"{"a":1.10}"#, "eyJhIjoxLjEwfQ=="] {
        let Content { envelope, body } = replayed(&report(body), None).0;
        assert_eq!((&body[..], envelope.properties.priority), (&br#"{"a":1.10}"#[..], None));
        let headers = ["tries", "tenant", "old", "x-nixie-easynetq"]
            .map(|name| envelope.headers.get(name).cloned());
        assert_eq!(headers, [Some(Value::I16(2)), Some("acme".into()), Some("plain".into()), None]);
    }
}

#[test]
fn sneakers_gets_its_properties_back() {
    let info = json!([{"error_class": "Timeout::Error", "error_message": "no", "backtrace": ["pay.rb:1:in `work'"], "failed_at": "2026-03-01T13:00:00.5+01:00",
        "properties": {"message_id": "s1", "content_type": "application/json", "headers": {"tenant": "acme"}}}, {"error": "earlier"}]);
    let content = message(&json!({"retry_info": info.to_string()}), "{}");
    assert_eq!(
        told(&content, "billing-error"),
        json!(["sneakers", "billing", "s1", null, "Timeout::Error", "no", NOON])
    );
    let Envelope { properties, headers, .. } = replayed(&content, None).0.envelope;
    assert_eq!(properties.content_type.as_deref(), Some("application/json"));
    assert_eq!((headers.get("tenant"), headers.get("retry_info")), (Some(&"acme".into()), None));
}

#[test]
fn a_wrappers_text_gives_way_to_the_root_cause() {
    let trace = "x.Wrapper: Listener threw\n\tat a.B.c(B.java:1)\nCaused by: x.Denied: No access";
    let failure = |told: &[(&str, &str)]| {
        let headers = [told, &[("x-exception-stacktrace", trace)]].concat();
        let failure = read(&envelope(&[], &headers), "dlq").failure;
        format!("{}: {}", failure.kind.unwrap(), failure.message.unwrap())
    };
    let (text, kind) = (("x-exception-message", "Listener threw"), ("x-exception-type", "Wrapper"));
    assert_eq!(failure(&[text]), "x.Denied: No access");
    assert_eq!(failure(&[text, kind]), "Wrapper: Listener threw (caused by x.Denied: No access)");
    assert_eq!(failure(&[("x-exception-message", "Its own words")]), "x.Denied: Its own words");
}

#[test]
fn a_consumer_may_tell_only_its_queue() {
    assert_eq!(
        read(&envelope(&[], &[("x-original-queue", "work")]), "dlq").origin.unwrap(),
        "work"
    );
}

#[test]
fn dramatiq_loses_the_last_failure_and_no_other_byte() {
    let body = |options: &str| {
        format!(r#"{{"queue_name":"q","actor_name":"a","args":[1.10],"options":{{{options}}}}}"#)
    };
    let dead = message(
        &json!({}),
        &body(r#""eta":1, "retries":3, "traceback":"}", "own":2,"requeue_timestamp":4"#),
    );
    let options = format!(r#""nixie_attempt":"{}","retries":0, "own":2"#, uuid::Uuid::nil());
    assert_eq!(replayed(&dead, None).0.body, body(&options).as_bytes());
}
