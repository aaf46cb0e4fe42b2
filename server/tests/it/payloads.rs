//! Bodies that are not plain UTF-8.

use std::io::{Read, Write};

use flate2::{read::GzDecoder, write::GzEncoder};
use serde_json::json;

use crate::support::*;

on_both_databases!(a_new_schema_makes_old_messages_searchable);

fn typed(content_type: &str, body: Vec<u8>) -> Letter {
    Letter { properties: letter("a", "").properties.with_content_type(content_type.into()), body }
}

#[tokio::test]
async fn compressed_gbk_is_searched_edited_and_sent_back_the_same_way() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let mut gzip = GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(b"{\"city\":\"\xbe\xc9\",\"n\":1.10}").unwrap();
    dead_letters(
        &broker,
        &server,
        &[typed("application/json; charset=GBK", gzip.finish().unwrap())],
    )
    .await;
    assert_eq!(server.count("body.city:旧").await, 1);
    assert_eq!(server.message(1).await.body.encodings, ["gzip", "GBK"]);

    let refused = Api::problem(server.editing(1, 0).json(&json!({"body": "한"}))).await;
    assert_eq!(refused.detail, "The body is in GBK, which has no '한'.");
    server.edit(1, 0, json!({"body": r#"{"city":"新","n":1.10}"#})).await;
    server.replay(&[1]).await;
    let mut arrived = Vec::new();
    GzDecoder::new(&broker.take_all("work").await[0].data[..]).read_to_end(&mut arrived).unwrap();
    assert_eq!(arrived, b"{\"city\":\"\xd0\xc2\",\"n\":1.10}");
}

async fn a_new_schema_makes_old_messages_searchable(database: Database) {
    let (broker, server) = start(&database).await;
    dead_letters(
        &broker,
        &server,
        &[typed("application/protobuf; proto=shop.Order", b"\x08\x96\x01".into())],
    )
    .await;
    database.await_index(1).await;
    assert_eq!(server.count("body.cents:150").await, 0);
    server.terminate().await;

    std::fs::write(
        database.folder.path().join("order.proto"),
        "syntax = 'proto3'; package shop; message Order { int32 cents = 1; }",
    )
    .unwrap();
    let server = Server::configured(&broker.url(), &database, "protobuf = ['order.proto']").await;
    assert_eq!(server.count("body.cents:150").await, 1);
    database.await_index(1).await;
    assert_eq!(server.count("body.cents:150").await, 1);
    assert_eq!(Api::problem(server.editing(1, 0).json(&json!({"body": "{}"}))).await.status, 422);
}
