use serde_json::json;

use super::*;
use crate::message::{
    Table, Value,
    value::{Author, read_table},
};

fn fetched(payload: &str) -> serde_json::Value {
    json!({
        "exchange": "", "routing_key": "dlq", "properties": [],
        "payload": payload, "payload_encoding": "string", "payload_bytes": payload.len(),
    })
}

fn letters(file: impl AsRef<[u8]>) -> Result<Vec<Letter>, String> {
    let mut all = Vec::new();
    read(file.as_ref(), |letter| {
        all.push(letter);
        Ok(())
    })?;
    Ok(all)
}

#[test]
fn every_layout_of_a_file_gives_the_same_messages() {
    // The long one spans several reads.
    let items = [fetched("订单"), fetched(&"é".repeat(2 << 20)), fetched("订单")];
    let lines = items.iter().map(|item| format!("{item}\n")).collect::<String>();
    let clean = letters(&lines).unwrap();
    assert_eq!(clean.len(), 3);
    assert_ne!(clean[0].uid, clean[2].uid, "twins are two messages");

    let utf16 = format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let layouts: [Vec<u8>; _] = [
        json!(items).to_string().into(),
        format!("{:#}", json!(items)).into(),
        items.iter().map(|item| format!("{item:#}")).collect::<String>().into(),
        format!("\u{feff}\n{}", lines.replace('\n', "\r\n\r\n").trim_end()).into(),
        utf16,
    ];
    for (index, layout) in layouts.iter().enumerate() {
        assert!(letters(layout).unwrap() == clean, "layout {index}");
    }
}

#[test]
fn a_bad_item_is_named_by_its_place() {
    let good = fetched("a");
    for (file, expected) in [
        (format!("{good}\n\n{{\"payload\": \"a\n{good}"), "At line 3, the message is not JSON"),
        (format!("{good}\n{{\"payload\":"), "At line 2, the file is cut short."),
        (format!("[{good},\n{good}"), "At line 2, the file is cut short."),
        (format!("[{good},{{}}]"), "At line 1, message 2 of the list, the message is not as"),
        (format!("Dead letters\n{good}"), "At line 1, there is something other than"),
        (
            r#"{"error":"not_found","reason":"no queue"}"#.into(),
            "At line 1, the management API answered \"not_found\": no queue",
        ),
        ("{\"id\": 1}".into(), "At line 1, the message is not as `nixie export` writes it"),
    ] {
        let problem = letters(&file).unwrap_err();
        assert!(problem.starts_with(expected), "{problem}");
    }
}

#[test]
fn headers_that_nobody_could_type_are_read_back() {
    let table = Table(vec![
        ("a\0b".into(), Value::F64(f64::NEG_INFINITY)),
        ("c".into(), Value::Array(vec![Value::F32(f32::INFINITY)])),
        ("d".into(), Value::Decimal { scale: 255, unscaled: i32::MIN }),
        ("e".into(), " spaced ".into()),
    ]);
    assert_eq!(read_table(&table.to_api(), Author::Broker), Ok(table));
}

#[test]
fn a_read_may_end_anywhere_in_a_number() {
    let mut item = fetched("a");
    item["properties"] = json!({"headers": {"n": -1.5e-30}});
    let item = item.to_string();
    let number = item.find("-1.5").unwrap();
    for into in 0..9 {
        let file = " ".repeat((1 << 20) - number - into) + &item;
        assert_eq!(letters(file).unwrap()[0].fidelity, Fidelity::DoubtfulValues);
    }
}
