//! No trace and no envelope makes a parser panic. These call below the guards that would hide it.

use nixie_api::{Failure, json};

use super::*;
use crate::{message::Table, mutations, now};

#[test]
fn any_trace_is_parsed() {
    let traces = [
        "a.Outer: x\n\tat a.B.c(B.java:1)\nCaused by: java.io.IOException: y\n\tat java.base/a.D.e(Native Method)\n\t... 3 more",
        "System.Exception: x\r\n ---> System.IO.IOException: y\r\n   at A.B.<C>d__1.MoveNext() in C:\\a\\B.cs:line 7\r\n   --- End of inner exception stack trace ---\r\n   at A.E()",
        "Traceback (most recent call last):\n  File \"/a.py\", line 1, in f\n    g()\nKeyError: 'x'\n\nThe above exception was the direct cause of the following exception:\n\nValueError: y",
        "TypeError: x\n    at async f (/a/b.js:1:2)\n    at /a/c.js:3:4 {\n  [cause]: Error: y\n      at node:net:1:2\n}",
        "panic: x\n\ngoroutine 1 [running]:\nmain.(*A).f(0x1, {0x2})\n\t/a/b.go:7 +0x1d\ncreated by main.g in goroutine 1",
        "/a.rb:1:in 'A#f': x (RuntimeError)\n\tfrom /gems/b.rb:2:in `block in g'",
        "PDOException: x in /a.php:1\nStack trace:\n#0 /b.php(2): A->f('y')\n#1 {main}\n\nNext App\\E: z in /c.php:3",
    ];
    mutations::each_text(&traces, |text| {
        let mut failure = Failure { trace: Some(text.into()), ..Failure::default() };
        trace::complete(&mut failure);
        let frames: usize = failure.causes.iter().map(|cause| cause.frames.len()).sum();
        assert!(frames <= text.len() && (frames > 0 || !traces.contains(&text)));
    });
}

/// Each is a property's or a header's name, its value, and a body.
const ENVELOPES: [(&str, &str, &str); 6] = [
    (
        "type",
        "EasyNetQ.SystemMessages.Error",
        r#"{"Queue":"q","Exception":"E: x","DateTime":"2027-01-01T00:00:00Z","Message":"{}","BasicProperties":{"Priority":1,"Headers":{"a":"Yg==","n":{"Type":3,"Value":7}}}}"#,
    ),
    (
        "retry_info",
        r#"[{"error_class":"E","backtrace":["a.rb:1:in f"],"failed_at":"2027-01-01T00:00:00Z","properties":{"priority":1,"headers":{"a":1.5}}}]"#,
        "x",
    ),
    ("laravel", "", r#"{"uuid":"u","displayName":"Job","retryUntil":1800000000}"#),
    (
        "none",
        "",
        r#"{"queue_name":"q","actor_name":"a","args":[1.10],"kwargs":{},"options":{"retries":3,"traceback":"KeyError: x","eta":1},"message_id":"m","message_timestamp":1800000000000}"#,
    ),
    (
        "content_type",
        "application/vnd.masstransit+json",
        r#"{"messageId":"m","messageType":["urn:message:A:B"],"sentTime":"2027-01-01T00:00:00Z","message":{},"headers":{"MT-Redelivery-Count":2,"a":1}}"#,
    ),
    (
        "none",
        "",
        r#"O:36:\"Symfony\\Component\\Messenger\\Envelope\":2:{s:14:\"exceptionClass\";s:1:\"E\";s:16:\"exceptionMessage\";s:3:\"a\0b\";s:7:\"message\";O:5:\"App\\A\":0:{}}"#,
    ),
];

#[test]
fn any_envelope_is_read_and_prepared_and_json_stays_json() {
    let frameworks = Frameworks::new(Vec::new());
    let good = ENVELOPES.map(|(name, value, body)| [name, value, body].join("\u{1}"));
    mutations::each_text(&good, |text| {
        let mut parts = text.splitn(3, '\u{1}');
        let [name, value, body] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let mut content = Content { body: body.into(), ..Content::default() };
        match name {
            "type" => content.envelope.properties.kind = Some(value.into()),
            "content_type" => content.envelope.properties.content_type = Some(value.into()),
            _ => content.envelope.headers = Table(vec![(name.into(), value.into())]),
        }
        let mut content =
            easynetq::unwrap(&content).or(sneakers::unwrap(&content)).unwrap_or(content);
        let own = Vec::from_iter(frameworks.of(&content));
        assert!(!own.is_empty() || !good.iter().any(|one| one == text), "it is of no framework");
        own.iter().for_each(|framework| (framework.read)(&content, &mut Facts::default()));

        let is_json =
            |content: &Content| json::check(&String::from_utf8_lossy(&content.body)).is_ok();
        let was_json = is_json(&content);
        frameworks.prepare(&mut Replay {
            content: &mut content,
            attempt: uuid::Uuid::nil(),
            dead_letter_queue: "dlq",
            new_id: Some("new"),
            edited: true,
            now: now(),
            changes: Vec::new(),
        });
        assert!(is_json(&content) || !was_json);
    });
}
