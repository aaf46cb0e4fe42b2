//! `nixie move`.

use nixie_api::{MessageState::*, Publishing, Verdict};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn a_whole_installation_moves_with_its_claims_and_its_audit() {
    let (old, new) = (Database::sqlite(), Database::postgres().await);
    let (broker, server) = start(&old).await;
    dead_letters(
        &broker,
        &server,
        &[letter("paid", "1"), letter("paid", "1"), letter("due", "订单 needle")],
    )
    .await;
    let ada = server.user("ada", "operator", &[]).await;
    ada.edit(3, 0, json!({"body": "订单 needle, edited"})).await;
    ada.replay(&[1]).await;
    let rule =
        json!({"name": "noise", "query": "type:Ping", "action": "discard", "delays": ["1h"]});
    server.post::<Value>("/rules", rule).await;
    old.await_index(3).await;
    let paths = [
        "/messages",
        "/messages/3",
        "/operations",
        "/operations/1/items",
        "/groups",
        "/users",
        "/rules",
    ];
    let look = async |server: &Api| {
        futures_util::future::join_all(paths.map(|path| server.get::<Value>(path))).await
    };
    let (before, audit) = (look(&server).await, server.audit("").await);

    let (moved, said) = command(&["move", "--to", &new.url], &old).await;
    assert!(!moved && said.contains("another nixie is serving"), "{said}");
    server.terminate().await;
    let (moved, said) = command(&["move", "--to", &new.url], &old).await;
    assert!(moved && said.contains("intact"), "{said}");
    let (moved, said) = command(&["move", "--to", &new.url], &old).await;
    assert!(!moved && said.contains("has been used"), "{said}");

    let server = Server::start(&broker.url(), &new, &[]).await;
    assert_eq!(look(&server).await, before);
    assert_eq!(server.audit("").await[..audit.len()], audit);
    assert_eq!(server.ids("needle").await, [3]);
    let replay = server.replay(&[2, 3]).await;
    assert_eq!((replay.id, replay.plan[&Verdict::Duplicate]), (2, 1));
    assert_eq!(broker.take_bodies("work").await, ["1", "订单 needle, edited"]);
    assert_eq!(dead_letters(&broker, &server, &numbered(1)).await, [4]);
    assert_eq!(server.states().await, [Replayed, Duplicate, Replayed, Open]);
    assert!(command(&["audit", "verify"], &new).await.0);
    server.terminate().await;

    let forgotten = Server::start(&broker.url(), &old, &[]).await;
    assert!(forgotten.get::<Publishing>("/publishing").await.stopped.is_some());
}
