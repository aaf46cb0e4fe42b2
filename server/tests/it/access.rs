//! Sign-in, and what keeps other sites out.

use nixie_api::{
    AuditAction::{CreateUser, RefuseSignIn, SignIn, SignOut},
    Issued,
};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(
    the_first_start_prints_a_link_that_creates_the_administrator_once,
    the_command_line_makes_a_link_that_signs_in_once,
    guesses_are_throttled_and_a_locked_out_administrator_recovers,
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
    let session = json!({"actor": "ada", "role": "admin", "origins": [], "password": "set"});
    assert_eq!(Api::ok(who()).await.json::<Value>().await.unwrap(), session);
    Api::ok(with_cookie(&server, Method::POST, "/sign-out", &first)).await;
    assert_eq!(Api::problem(who()).await.status, 401);
    let actions: Vec<_> =
        server.audit("actor=ada").await.iter().map(|entry| entry.action).collect();
    assert_eq!(actions, [CreateUser, SignIn, RefuseSignIn, SignIn, SignOut]);
}

#[tokio::test]
async fn an_administrator_makes_another_link_for_a_user() {
    let database = Database::sqlite();
    let (_broker, server) = start(&database).await;
    server.user("grace", "viewer", &[]).await;
    let ada = server.user("ada", "admin", &[]).await;
    let link: Issued = ada.post("/users/1/link", json!({})).await;
    let follow = || post(&server, "/sign-in-link", &json!({"token": link.token}));
    assert!(server.signed_in(follow()).await.text("/session").await.contains("grace"));
    assert_eq!(Api::problem(follow()).await.status, 401);
    assert_eq!(ada.status(Method::POST, "/users/9/link", json!({})).await, 404);
}

async fn the_command_line_makes_a_link_that_signs_in_once(database: Database) {
    let (_broker, server) = start(&database).await;
    assert!(command(&["sign-in-link", "grace"], &database).await.1.contains("--admin creates one"));
    let printed = nixie(&["sign-in-link", "grace", "--admin", "--database", &database.url])
        .output()
        .unwrap()
        .stdout;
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
async fn the_api_refuses_other_sites() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let page = Letter {
        properties: letter("", "").properties.with_content_type("text/html".into()),
        body: "<script>".into(),
    };
    dead_letters(&broker, &server, &[page]).await;

    for (name, value) in [("sec-fetch-site", "same-site"), ("origin", "https://elsewhere.example")]
    {
        for route in
            nixie::http::api_routes().into_iter().filter(|route| route.method != Method::GET)
        {
            let request = server.request(route.method, &route.path.replace("{id}", "1"));
            assert_eq!(
                Api::problem(request.header(name, value)).await.status,
                403,
                "{}",
                route.path
            );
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

async fn guesses_are_throttled_and_a_locked_out_administrator_recovers(database: Database) {
    let (_broker, server) = start(&database).await;
    let by_link = server.user("ada", "admin", &[]).await;
    let set = |who: &Api, change: Value| who.request(Method::PUT, "/password").json(&change);
    let ada = server.signed_in(set(&by_link, json!({"new": PASSWORD}))).await;
    assert_eq!(by_link.status(Method::GET, "/session", json!({})).await, 401);
    assert_eq!(Api::problem(set(&ada, json!({"new": "another password"}))).await.status, 403);

    let sign_in = |name: &str, password: &str| {
        post(&server, "/sign-in", &json!({"name": name, "password": password}))
    };
    Api::ok(sign_in("ada", PASSWORD)).await;
    for name in ["ada", "nobody"] {
        let guesses =
            futures_util::future::join_all((0..12).map(|_| Api::problem(sign_in(name, "guess"))))
                .await;
        let tried = guesses.iter().filter(|refusal| refusal.status == 401).count();
        assert_eq!((tried, guesses.iter().filter(|refusal| refusal.status == 429).count()), (5, 7));
    }
    let refused = sign_in("ADA", PASSWORD).send().await.unwrap();
    assert_eq!(refused.status(), 429);
    assert!(
        (1..=300).contains(&refused.headers()["retry-after"].to_str().unwrap().parse().unwrap())
    );
    assert!(!server.text("/audit").await.contains("nobody"));

    Api::ok(
        server
            .request(Method::PATCH, "/users/1")
            .json(&json!({"role": "viewer", "disabled": true})),
    )
    .await;
    assert!(command(&["sign-in-link", "ada"], &database).await.1.contains("is disabled"));
    let (_, printed) = command(&["sign-in-link", "ada", "--admin"], &database).await;
    let link = post(
        &server,
        "/sign-in-link",
        &json!({"token": printed.trim().split_once('#').unwrap().1}),
    );
    Api::ok(set(&server.signed_in(link).await, json!({"new": "another password"}))).await;
    let ada = server.signed_in(sign_in("ada", "another password")).await;
    assert_eq!(ada.status(Method::PATCH, "/users/1", json!({"disabled": true})).await, 409);

    // Many names from one address, until the window ends.
    database.execute("UPDATE sign_in_tries SET count = 100").await;
    assert_eq!(Api::problem(sign_in("grace", "guess")).await.status, 429);
    database.execute("UPDATE sign_in_tries SET expires_at = 1").await;
    assert_eq!(Api::problem(sign_in("nobody", "guess")).await.status, 401);
}

#[tokio::test]
async fn only_a_trusted_proxy_tells_where_a_sign_in_is_from() {
    let broker = Broker::new().await;
    for (flags, from) in
        [(&[][..], "127.0.0.1"), (&["--trusted-proxy", "127.0.0.1,192.0.2.0/24"], "198.51.100.7")]
    {
        let database = Database::sqlite();
        let server = Server::start(&broker.url(), &database, flags).await;
        let guess = post(&server, "/sign-in", &json!({"name": "ada", "password": "guess"}));
        Api::problem(
            guess.header("x-forwarded-for", "203.0.113.1, 198.51.100.7:4711, ::ffff:192.0.2.9"),
        )
        .await;
        assert_eq!(
            server.audit("").await[0].summary,
            format!("Was refused with a password, from {from}")
        );
    }
}
