use nixie_api::Fix;

use super::*;

fn content(body: &str) -> Content {
    Content { body: body.into(), ..Content::default() }
}

fn repaired(fixes: &[Fix], body: &str) -> Result<String, String> {
    check(fixes)?;
    let repaired = apply(fixes, &content(body), &Decoder::default(), |_| false)?;
    Ok(String::from_utf8(repaired.body).unwrap())
}

fn fixed(fix: &str, body: &str) -> Result<String, String> {
    repaired(&[serde_json::from_str(fix).unwrap()], body)
}

#[test]
fn only_the_named_value_changes() {
    let around =
        |middle: &str| format!("{{\r\n  \"id\": 10000000000000001,{middle}\r\n  \"z\": 1.10\r\n}}");
    let body = around("\r\n  \"a\": [{\"b\": \"1.50\"}, {\"b\": 2, \"c\": null}],");
    for (fix, expected) in [
        (r#"{"set": {"path": "a.b", "value": 1.0}}"#, r#"[{"b": 1.0}, {"b": 1.0, "c": null}]"#),
        (
            r#"{"set": {"path": "a.b", "value": 3, "only_if": 2}}"#,
            r#"[{"b": "1.50"}, {"b": 3, "c": null}]"#,
        ),
        (
            r#"{"set": {"path": "a.c", "value": 3, "only_if": null}}"#,
            r#"[{"b": "1.50"}, {"b": 2, "c": 3}]"#,
        ),
        (
            r#"{"set": {"path": "a[0].\"n o\"", "value": "é"}}"#,
            r#"[{"b": "1.50", "n o": "é"}, {"b": 2, "c": null}]"#,
        ),
        (r#"{"remove": {"path": "a.b"}}"#, r#"[{}, {"c": null}]"#),
        (r#"{"remove": {"path": "a.c"}}"#, r#"[{"b": "1.50"}, {"b": 2}]"#),
        (r#"{"remove": {"path": "a.1"}}"#, r#"[{"b": "1.50"}]"#),
        (r#"{"rename": {"path": "a.c", "to": "d"}}"#, r#"[{"b": "1.50"}, {"b": 2, "d": null}]"#),
        (
            r#"{"convert": {"path": "a.b", "to": "number"}}"#,
            r#"[{"b": 1.50}, {"b": 2, "c": null}]"#,
        ),
        (
            r#"{"convert": {"path": "a.b", "to": "string"}}"#,
            r#"[{"b": "1.50"}, {"b": "2", "c": null}]"#,
        ),
        (r#"{"replace": {"text": "null", "with": "[]"}}"#, r#"[{"b": "1.50"}, {"b": 2, "c": []}]"#),
    ] {
        assert_eq!(
            fixed(fix, &body).unwrap(),
            around(&format!("\r\n  \"a\": {expected},")),
            "{fix}"
        );
    }
    assert_eq!(fixed(r#"{"remove": {"path": "a"}}"#, &body).unwrap(), around(""));

    assert_eq!(fixed(r#"{"set": {"path": "a", "value": 1}}"#, " { }").unwrap(), r#" {"a":1 }"#);
}

#[test]
fn what_would_need_a_guess_is_refused() {
    let grow = format!(r#"{{"replace": {{"text": "a", "with": "{}"}}}}"#, "b".repeat(1000));
    for (fix, body, words) in [
        (
            r#"{"convert": {"path": "a", "to": "number"}}"#,
            r#"{"a":"1,5"}"#,
            "cannot be read as a number",
        ),
        (
            r#"{"convert": {"path": "a", "to": "number"}}"#,
            r#"{"a":"007"}"#,
            "cannot be read as a number",
        ),
        (r#"{"rename": {"path": "a", "to": "b"}}"#, r#"{"a":1,"b":2}"#, "has both"),
        (r#"{"set": {"path": "a.b", "value": 1}}"#, r#"{"a":1}"#, "no place for a.b"),
        (r#"{"set": {"path": "3", "value": 1}}"#, "[1]", "no place for 3"),
        (r#"{"remove": {"path": "a"}}"#, r#"{"a":1"#, "not JSON"),
        (r#"{"remove": {"path": "a"}}"#, r#"{"a":1,"a":2}"#, "twice"),
        (r#"{"remove": {"path": "$.a"}}"#, "{}", "not a path"),
        (r#"{"replace": {"text": "}", "with": ""}}"#, "{}", "no longer be JSON"),
        (&grow, &"a".repeat(100), "would grow"),
    ] {
        let problem = fixed(fix, body).unwrap_err();
        assert!(problem.contains(words), "{fix}: {problem}");
    }
}

#[test]
fn an_edit_becomes_fixes_that_suit_other_messages_too() {
    for (old, new, other, expected) in [
        (
            r#"{"c":"XXX","n":1}"#,
            r#"{"c":"EUR","n":1}"#,
            r#"{"n":2,"c":"XXX"}"#,
            r#"{"n":2,"c":"EUR"}"#,
        ),
        (r#"{"c":"XXX"}"#, r#"{"c":"EUR"}"#, r#"{"c":"USD"}"#, r#"{"c":"USD"}"#),
        (
            r#"{"a":{"b.c":"1.10"}}"#,
            r#"{"a":{"b.c":1.10}}"#,
            r#"{"a":{"b.c":"7"}}"#,
            r#"{"a":{"b.c":7}}"#,
        ),
        (r#"{"a":1,"x":0}"#, r#"{"b":1,"v":2}"#, r#"{"a":5,"x":3}"#, r#"{"b":5,"v":2}"#),
        ("1,1,1", "1,1,2", "a,1,1,1", "a,1,1,2"),
        ("{}", r#"{"c":"EUR"}"#, r#"{"c":"USD"}"#, r#"{"c":"USD"}"#),
        ("<c>XXX</c><n>1</n>", "<c>XEU</c><n>1</n>", "<n>XX</n><c>XXX</c>", "<n>XX</n><c>XEU</c>"),
        (r#"{"n":1,"c":"é",}"#, r#"{"n":1,"c":"é"}"#, r#"{"n":2,"c":"é",}"#, r#"{"n":2,"c":"é"}"#),
    ] {
        let fixes = suggest(&content(old), &content(new), &Decoder::default()).unwrap();
        assert_eq!(repaired(&fixes, old).unwrap(), new);
        assert_eq!(repaired(&fixes, other).unwrap(), expected, "{fixes:?}");
    }
}

#[test]
fn an_edit_of_a_header_leaves_other_values_of_it_alone() {
    let of_tenant = |tenant: &str| {
        let mut content = content("");
        content.envelope.headers.set("tenant", tenant.into());
        content
    };
    let fixes = suggest(&of_tenant("acme "), &of_tenant("acme"), &Decoder::default()).unwrap();
    for (old, new) in [("acme ", "acme"), ("other", "other")] {
        assert_eq!(
            apply(&fixes, &of_tenant(old), &Decoder::default(), |_| false),
            Ok(of_tenant(new))
        );
    }
}

/// `serde_json::Value` is the model. It rounds numbers, but alike on both sides.
#[test]
fn any_body_is_fixed_as_its_parsed_value_would_be() {
    use serde_json::{Value, json};
    type Model = fn(&mut serde_json::Map<String, Value>);
    let cases: [(_, Model); _] = [
        (json!({"set": {"path": "b", "value": [1]}}), |fields| {
            drop(fields.insert("b".into(), json!([1])))
        }),
        (json!({"remove": {"path": "b"}}), |fields| drop(fields.remove("b"))),
        (json!({"rename": {"path": "b", "to": "new \"name"}}), |fields| {
            let old = fields.remove("b");
            fields.extend(old.map(|value| ("new \"name".into(), value)));
        }),
    ];
    let bodies = [
        r#"{"a": 1.10, "b": {"b": "}\\"}, "c": ["b", null]}"#,
        "{\r\n\t\"\\u0062\" : true ,\"d\":\"订\"\r\n}",
        "{}",
    ];
    crate::mutations::each_text(&bodies, |body| {
        for (fix, model) in &cases {
            let fixes: [Fix; 1] = [serde_json::from_str(&fix.to_string()).unwrap()];
            let content = Content { body: body.into(), ..Content::default() };
            let repaired = apply(&fixes, &content, &Decoder::default(), |_| false);
            assert!(repaired.is_ok() || !bodies.contains(&body), "{fix}");
            if let (Ok(Value::Object(mut expected)), Ok(repaired)) =
                (serde_json::from_str(body), repaired)
            {
                model(&mut expected);
                assert_eq!(
                    serde_json::from_slice::<Value>(&repaired.body).unwrap(),
                    Value::Object(expected),
                    "{fix}"
                );
            }
        }
    });
}
