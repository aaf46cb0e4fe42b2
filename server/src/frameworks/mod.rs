//! Reads why and where a message failed from the headers that its last handler left.

pub mod rabbitmq;
mod spring;

use std::panic::catch_unwind;

use nixie_api::Timestamp;

use crate::message::{Envelope, facts::Facts, value::is_short_string};

/// Never fails: a message that cannot be understood is stored with nothing known about it.
pub fn read(envelope: &Envelope, dead_letter_queue: &str) -> Facts {
    let mut facts = catch_unwind(|| {
        let mut facts = rabbitmq::read(envelope, dead_letter_queue);
        spring::read(envelope, &mut facts);
        facts
    })
    .unwrap_or_else(|_| Facts { framework: rabbitmq::NAME, ..Facts::default() });

    // Any publisher can write these headers, so they may name what no queue or key could be.
    facts.origin.take_if(|queue| queue.is_empty() || !is_short_string(queue));
    facts.routing_key.take_if(|key| !is_short_string(key));
    facts
}

/// AMQP counts seconds, but many publishers send milliseconds.
fn instant(since_1970: i64) -> Option<Timestamp> {
    [1_000_000, 1_000]
        .into_iter()
        .find_map(|micros| Timestamp::from_micros(since_1970.checked_mul(micros)?))
        .filter(|_| since_1970 > 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::{Table, Value};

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
        assert_eq!(origin(&[("work", "rejected")], &via("events")).unwrap(), "work");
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
        assert_eq!(facts, Facts { framework: "rabbitmq", ..Facts::default() });
    }

    #[test]
    fn a_time_may_be_in_seconds_or_milliseconds() {
        assert_eq!(instant(1_700_000_000), instant(1_700_000_000_000));
        assert_eq!(instant(1_700_000_000).unwrap().to_string(), "2023-11-14T22:13:20Z");
        assert_eq!([instant(0), instant(-1), instant(i64::MAX)], [None; 3]);
    }
}
