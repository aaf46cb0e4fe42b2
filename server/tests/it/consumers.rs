//! The example consumers in docs/consumers do what the docs say.

use std::{path::Path, process::Command};

use nixie_api::MessageState::Processed;
use serde_json::json;

use crate::support::*;

async fn attaches_a_trace_deduplicates_and_sends_a_receipt(program: &str, arguments: &[&str]) {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let server = Server::start(&broker.url(), &database, &["--receipts", "nixie.receipts"]).await;
    let mut command = Command::new(program);
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/consumers"));
    command.args(arguments).arg(broker.url());
    let mut consumer = Process::spawn(command);
    consumer.line_after("ready").await;

    broker.publish("work", &[letter("a", "ORD-0")]).await;
    server.await_count("", 1).await;
    let message = server.message(1).await.summary;
    assert_eq!(
        json!([message.origin, message.failure.message]),
        json!(["work", "No such account"])
    );
    assert!(message.failure.causes[0].frames.iter().any(|frame| !frame.library));

    server.edit(1, 0, json!({"body": "ORD-1"})).await;
    server.replay(&[1]).await;
    until("its receipt comes", async || server.states().await == [Processed]).await;
    broker.publish("work", &[letter("a", "ORD-1"), letter("b", "ORD-2")]).await;
    consumer.line_after("paid ORD-2").await;
    assert_eq!(consumer.output().matches("paid ORD-1").count(), 1);
}

#[tokio::test]
async fn python() {
    attaches_a_trace_deduplicates_and_sends_a_receipt(&setting("PYTHON"), &["consumer.py"]).await;
}

#[tokio::test]
async fn node() {
    attaches_a_trace_deduplicates_and_sends_a_receipt("node", &["consumer.mjs"]).await;
}

#[tokio::test]
async fn java() {
    let arguments = ["-cp", &setting("CLASSPATH"), "Consumer.java"];
    attaches_a_trace_deduplicates_and_sends_a_receipt("java", &arguments).await;
}

/// `cargo test --workspace` builds it.
#[tokio::test]
async fn rust() {
    let built = Path::new(env!("CARGO_BIN_EXE_nixie")).with_file_name("examples/consumer");
    attaches_a_trace_deduplicates_and_sends_a_receipt(built.to_str().unwrap(), &[]).await;
}
