//! The API's description, against its snapshot and against the real server.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(no_reply_is_a_server_error_or_off_its_schema);

const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/openapi.json");

#[tokio::test]
async fn the_description_is_its_snapshot_and_can_be_browsed() {
    let database = Database::sqlite();
    let (_broker, server) = start(&database).await;
    let document: Value = server.get("/openapi.json").await;
    if std::env::var_os("NIXIE_TEST_RENEW").is_some() {
        fs::write(SNAPSHOT, format!("{document:#}\n")).unwrap();
    }
    let snapshot: Value = serde_json::from_slice(&fs::read(SNAPSHOT).unwrap()).unwrap();
    assert!(
        document == snapshot,
        "the API has changed: run this test with NIXIE_TEST_RENEW=1, and read the diff"
    );

    let page = server.text("/docs").await;
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            assert!(
                page.contains(&format!("{} {path}<", method.to_uppercase())),
                "{method} {path}"
            );
            assert_eq!(
                operation["responses"].as_object().unwrap().len(),
                2,
                "{method} {path} has no reply"
            );
        }
    }
    for link in page.split("href=\"#").skip(1) {
        let anchor = link.split('"').next().unwrap();
        assert!(page.contains(&format!("id=\"{anchor}\"")), "{anchor}");
    }
}

async fn no_reply_is_a_server_error_or_off_its_schema(database: Database) {
    let rows = database.folder.path();
    fs::write(rows.join("left.csv"), "key,n\n1,1\n2,2\n").unwrap();
    fs::write(rows.join("right.csv"), "key,n\n1,3\n").unwrap();
    let config = "grace = '0s'\nleft.file = 'left.csv'\nright.file = 'right.csv'";
    let (broker, server) = reconciled(&database, config).await;
    let traced = text("java.lang.IllegalStateException: No\n\tat shop.Pay.run(Pay.java:7)");
    let order = |id| {
        letter(id, r#"{"amount": 1.10, "token": "secret"}"#)
            .with_header("x-exception-stacktrace", traced.clone())
    };
    dead_letters(&broker, &server, &["a", "a", "b"].map(order)).await;
    server
        .edit(
            1,
            0,
            json!({"body": "{}", "set_headers": [{"name": "n", "type": "u8", "value": "1"}]}),
        )
        .await;
    server.perform(json!({"action": "repair", "ids": [1, 2], "fixes": [{"set": {"path": "n", "value": 1}}]})).await;
    server.replay(&[3]).await;
    server.user("ada", "operator", &[]).await.token("t", "viewer", &[]).await;
    server
        .post::<Value>(
            "/rules",
            json!({"name": "n", "query": "type:Ping", "action": "discard", "delays": ["1h"]}),
        )
        .await;
    server.reconcile().await;

    // Most ids that it makes up name nothing, and so would never get a reply to check.
    let settings = "[dictionaries.ids]\nvalues = [1, 2, 3]\n[parameters]\n\"path.id\" = { dictionary = 'ids', probability = 0.8 }";
    fs::write(rows.join("schemathesis.toml"), settings).unwrap();
    let mut check = Command::new(setting("PYTHON"));
    check.current_dir(rows).args([
        "-m",
        "schemathesis.cli",
        "run",
        &format!("{}/api/v1/openapi.json", server.url),
    ]);
    check.args([
        "--url",
        &server.url,
        "--header",
        &format!("Authorization: Bearer {TOKEN}"),
        "--no-color",
    ]);
    check.args(["--checks", "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"]);
    let examples = std::env::var("NIXIE_TEST_EXAMPLES").unwrap_or("5".into());
    check.args([
        "--phases",
        "fuzzing",
        "--seed",
        "1",
        "--max-examples",
        &examples,
        "--generation-database",
        "none",
    ]);
    // That one never ends.
    check
        .args(["--exclude-path", "/api/v1/events", "--suppress-health-check", "all"])
        .env("NO_PROXY", "*");
    let said = run(check, "").await;
    assert!(said.code == 0, "{}{}", said.out, said.err);
}
