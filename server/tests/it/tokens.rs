//! API tokens, and changes to a user's access.

use nixie_api::{AuditAction::*, Issued, Page, Token};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(a_token_ends_with_its_term_its_revocation_or_its_owners_rights);

async fn a_token_ends_with_its_term_its_revocation_or_its_owners_rights(database: Database) {
    let (_broker, server) = start(&database).await;
    let (ada, grace) =
        (server.user("ada", "operator", &[]).await, server.user("grace", "operator", &[]).await);
    let issued: Issued =
        ada.post("/tokens", json!({"name": "Deploy", "role": "operator", "days": 30})).await;
    let (deploy, brief, spare) = (
        server.with_token(&issued.token),
        ada.token("brief", "viewer", &[]).await,
        ada.token("spare", "viewer", &[]).await,
    );
    for (name, role, days, status) in [
        ("deploy", "viewer", 1, 409),
        ("more", "admin", 1, 403),
        ("long", "viewer", 367, 422),
        ("a@b", "viewer", 1, 422),
    ] {
        assert_eq!(
            ada.status(Method::POST, "/tokens", json!({"name": name, "role": role, "days": days}))
                .await,
            status,
            "{name}"
        );
    }
    Api::ok(deploy.request(Method::POST, "/publishing/stop")).await;
    assert_eq!(server.audit("action=stop_publishing").await[0].actor, "token:deploy@ada");
    until("its use is noted", async || {
        ada.get::<Page<Token>>("/tokens").await.items[2].used_at.is_some()
    })
    .await;
    assert!(grace.get::<Page<Token>>("/tokens").await.items.is_empty());
    assert_eq!(
        database.integer("SELECT count(*) FROM tokens WHERE length(token_hash) = 32").await,
        3
    );
    for text in [server.text("/tokens").await, server.text("/audit").await, server.output()] {
        assert!(!text.contains(&issued.token[6..]));
    }

    let why = async |who: &Api| {
        Api::problem(who.request(Method::POST, "/publishing/resume")).await.detail
    };
    database.execute("UPDATE tokens SET expires_at = 1 WHERE name = 'brief'").await;
    assert!(why(&brief).await.contains("expired"));
    Api::ok(server.request(Method::PATCH, "/users/1").json(&json!({"role": "viewer"}))).await;
    assert!(
        why(&deploy).await.contains("yours is viewer")
            && why(&ada).await.contains("yours is viewer")
    );

    let events = Api::ok(deploy.request(Method::GET, "/events")).await;
    assert_eq!(grace.status(Method::DELETE, "/tokens/1", json!({})).await, 404);
    assert_eq!(spare.status(Method::DELETE, "/tokens/1", json!({})).await, 404);
    Api::ok(ada.request(Method::DELETE, "/tokens/1")).await;
    assert!(why(&deploy).await.contains("revoked"));
    tokio::time::timeout(crate::PATIENCE, events.text()).await.expect("its events end").unwrap();

    for disabled in [true, false] {
        Api::ok(server.request(Method::PATCH, "/users/1").json(&json!({"disabled": disabled})))
            .await;
        assert!(why(&spare).await.contains("revoked") && why(&ada).await.contains("Sign in"));
    }
    let actions =
        Vec::from_iter(server.audit("").await.iter().rev().take(4).map(|entry| entry.action));
    assert_eq!(actions, [ChangeUser, ChangeUser, RevokeToken, ChangeUser]);
}
