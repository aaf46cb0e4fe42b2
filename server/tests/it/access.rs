//! Sign-in, and what keeps other sites out.

use nixie_api::AuditAction::{CreateUser, SignIn, SignOut};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(
    the_first_start_prints_a_link_that_creates_the_administrator_once,
    the_command_line_makes_a_link_that_signs_in_once,
);

const PASSWORD: &str = "correct horse battery";

fn post(server: &Server, path: &str, body: &Value) -> RequestBuilder {
    server.anonymous(Method::POST, &format!("/api/v1{path}")).json(body)
}

async fn cookie(request: RequestBuilder) -> String {
    Api::ok(request).await.headers()["set-cookie"].to_str().unwrap().to_owned()
}

fn with_cookie(server: &Server, method: Method, path: &str, cookie: &str) -> RequestBuilder {
    server
        .anonymous(method, &format!("/api/v1{path}"))
        .header("cookie", cookie.split(';').next().unwrap())
}

async fn the_first_start_prints_a_link_that_creates_the_administrator_once(database: Database) {
    let (broker, server) = start(&database).await;
    let token = server.output().split_once("/setup#").unwrap().1.lines().next().unwrap().to_owned();
    let setup = |token, password| {
        post(&server, "/setup", &json!({"token": token, "name": " Ada ", "password": password}))
    };
    assert_eq!(Api::problem(setup("guess", PASSWORD)).await.status, 401);
    assert!(Api::problem(setup(&token, "short")).await.detail.contains("at least 10"));
    let first = cookie(setup(&token, PASSWORD)).await;
    assert!(
        first.contains("HttpOnly")
            && first.contains("SameSite=Strict")
            && !first.contains("Secure"),
        "{first}"
    );
    assert_eq!(Api::problem(setup(&token, PASSWORD)).await.status, 401);
    assert!(!server.output().contains(PASSWORD));
    server.terminate().await;

    let server = Server::start(&broker.url(), &database, &[]).await;
    assert!(!server.output().contains("/setup"));
    let sign_in =
        |name, password| post(&server, "/sign-in", &json!({"name": name, "password": password}));
    assert_eq!(
        Api::problem(sign_in("ada", "wrong")).await,
        Api::problem(sign_in("nobody", PASSWORD)).await
    );
    assert!(
        cookie(
            sign_in("ADA", PASSWORD)
                .header("origin", "https://x")
                .header("sec-fetch-site", "same-origin")
        )
        .await
        .contains("Secure")
    );

    let who = || with_cookie(&server, Method::GET, "/session", &first);
    assert_eq!(Api::ok(who()).await.json::<Value>().await.unwrap(), json!({"actor": "ada"}));
    Api::ok(with_cookie(&server, Method::POST, "/sign-out", &first)).await;
    assert_eq!(Api::problem(who()).await.status, 401);
    let actions: Vec<_> =
        server.audit("actor=ada").await.iter().map(|entry| entry.action).collect();
    assert_eq!(actions, [CreateUser, SignIn, SignIn, SignOut]);
}

async fn the_command_line_makes_a_link_that_signs_in_once(database: Database) {
    let (_broker, server) = start(&database).await;
    let printed =
        nixie(&["sign-in-link", "grace", "--database", &database.url]).output().unwrap().stdout;
    let token = String::from_utf8(printed).unwrap().trim().split_once('#').unwrap().1.to_owned();
    let as_session =
        with_cookie(&server, Method::GET, "/session", &format!("nixie_session={token}"));
    assert_eq!(Api::problem(as_session).await.status, 401);

    let follow = || post(&server, "/sign-in-link", &json!({"token": token}));
    let session = cookie(follow()).await;
    Api::ok(with_cookie(&server, Method::GET, "/messages", &session)).await;
    assert_eq!(Api::problem(follow()).await.status, 401);
    assert_eq!(
        Api::problem(post(&server, "/sign-in", &json!({"name": "grace", "password": ""})))
            .await
            .status,
        401
    );

    database.execute("UPDATE tickets SET expires_at = 1").await;
    assert_eq!(
        Api::problem(with_cookie(&server, Method::GET, "/messages", &session)).await.status,
        401
    );
}

#[tokio::test]
async fn the_api_needs_a_sign_in_and_refuses_other_sites() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let page = Letter {
        properties: letter("", "").properties.with_content_type("text/html".into()),
        body: "<script>".into(),
    };
    dead_letters(&broker, &server, &[page]).await;

    let reads = "session messages messages/1 messages/1/body messages/1/diff groups groups/1 discovery queues audit operations operations/1 operations/1/items";
    let writes = "messages/1/revisions queues queues/1/stop queues/1/resume operations operations/1/start operations/1/cancel operations/1/pause operations/1/resume";
    let routes = (reads.split(' ').map(|path| (Method::GET, path)))
        .chain(writes.split(' ').map(|path| (Method::POST, path)))
        .chain([(Method::PUT, "messages/1/body"), (Method::PUT, "groups/1")]);
    for (method, path) in routes {
        let anonymous = || server.anonymous(method.clone(), &format!("/api/v1/{path}"));
        assert_eq!(Api::problem(anonymous()).await.status, 401, "{path}");
        assert_eq!(Api::problem(anonymous().bearer_auth(&TOKEN[1..])).await.status, 401, "{path}");
        if method != Method::GET {
            for (name, value) in
                [("sec-fetch-site", "same-site"), ("origin", "https://elsewhere.example")]
            {
                assert_eq!(
                    Api::problem(anonymous().bearer_auth(TOKEN).header(name, value)).await.status,
                    403,
                    "{path}"
                );
            }
        }
    }

    for path in ["/healthz", "/readyz", "/", "/messages/1"] {
        let response = Api::ok(server.anonymous(Method::GET, path)).await;
        let policy = response.headers()["content-security-policy"].to_str().unwrap();
        assert!(
            policy.starts_with("default-src 'none'") && !policy.contains("'unsafe-"),
            "{policy}"
        );
    }
    let body = Api::ok(server.request(Method::GET, "/messages/1/body")).await;
    assert_eq!(body.headers()["content-type"], "application/octet-stream");
    assert_eq!(body.headers()["cache-control"], "no-store");
}
