//! Alerts, against receivers on loopback that answer as each service's documentation says.

use std::{
    collections::{BTreeSet, HashMap},
    io::Write,
    process::{Command, Stdio},
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    extract::{Path, Query},
    http::{HeaderMap, StatusCode},
    routing::post,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use nixie_api::{Alert, DeliveryState, MASK, Page};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::support::*;

on_both_databases!(
    many_failures_make_one_alert_which_outlasts_a_refusal_and_a_restart,
    each_event_alerts
);

#[derive(Clone, Debug)]
struct Request {
    query: HashMap<String, String>,
    headers: HeaderMap,
    body: String,
}

impl Request {
    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

#[derive(Clone, Default)]
struct Receiver {
    requests: Arc<Mutex<HashMap<String, Vec<Request>>>>,
    refuses: Arc<Mutex<bool>>,
}

impl Receiver {
    async fn start() -> (Self, String) {
        let receiver = Self::default();
        let own = receiver.clone();
        let receive = async move |Path(kind): Path<String>, Query(query), headers, body| {
            own.requests.lock().unwrap().entry(kind.clone()).or_default().push(Request {
                query,
                headers,
                body,
            });
            match (&*kind, *own.refuses.lock().unwrap()) {
                ("dingtalk" | "wecom", false) => {
                    (StatusCode::OK, r#"{"errcode": 0, "errmsg": "ok"}"#)
                }
                ("dingtalk" | "wecom", true) => {
                    (StatusCode::OK, r#"{"errcode": 310000, "errmsg": "no"}"#)
                }
                ("feishu", false) => (StatusCode::OK, r#"{"code": 0, "msg": "success"}"#),
                ("feishu", true) => (StatusCode::OK, r#"{"code": 19021, "msg": "no"}"#),
                ("teams", false) => (StatusCode::ACCEPTED, ""),
                ("teams", true) => {
                    (StatusCode::OK, "Microsoft Teams endpoint returned HTTP error 429")
                }
                (_, false) => (StatusCode::OK, "ok"),
                (_, true) => (StatusCode::SERVICE_UNAVAILABLE, ""),
            }
        };
        let url = listen(Router::new().route("/{kind}", post(receive))).await;
        (receiver, url)
    }

    fn of(&self, kind: &str) -> Vec<Request> {
        self.requests.lock().unwrap().get(kind).cloned().unwrap_or_default()
    }

    async fn first(&self, kind: &str) -> Request {
        eventually(&format!("{kind} is called"), async || self.of(kind).into_iter().next()).await
    }

    fn refuse(&self, refuses: bool) {
        *self.refuses.lock().unwrap() = refuses;
    }
}

fn config(url: &str, quiet: &str, kinds: &[&str]) -> String {
    let destination = |kind: &&str| {
        let secret = match *kind {
            "webhook" => "secret = 'whsec_a2V5'",
            "dingtalk" | "feishu" => "secret = 'key'",
            _ => "",
        };
        format!(
            "[[alerts.destinations]]\nname = '{kind}'\nkind = '{kind}'\nurl = '{url}/{kind}?token=hush-url'\n{secret}\n"
        )
    };
    format!(
        "name = 'production'\n[alerts]\nconsole_url = 'https://nixie.example/'\nquiet = '{quiet}'\n{}",
        String::from_iter(kinds.iter().map(destination))
    )
}

/// By OpenSSL, so that it owes nothing to the server's code.
fn signature(key: &str, message: &str) -> String {
    let mut openssl = Command::new("openssl");
    let mut openssl = openssl
        .args(["dgst", "-sha256", "-binary", "-hmac", key])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    openssl.stdin.take().unwrap().write_all(message.as_bytes()).unwrap();
    BASE64_STANDARD.encode(openssl.wait_with_output().unwrap().stdout)
}

/// Takes mail, and keeps all that was said to it.
async fn mail_server() -> (Arc<Mutex<String>>, u16) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (heard, port) = (Arc::<Mutex<String>>::default(), listener.local_addr().unwrap().port());
    let own = heard.clone();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (reading, mut writing) = socket.into_split();
            let (mut lines, mut is_in_mail) = (BufReader::new(reading).lines(), false);
            writing.write_all(b"220 ready\r\n").await.unwrap();
            while let Ok(Some(line)) = lines.next_line().await {
                own.lock().unwrap().extend([&line, "\n"]);
                is_in_mail = line == "DATA" || (is_in_mail && line != ".");
                let reply = if line == "DATA" {
                    "354 go on\r\n"
                } else if is_in_mail {
                    ""
                } else {
                    "250 ok\r\n"
                };
                let _ = writing.write_all(reply.as_bytes()).await;
            }
        }
    });
    (heard, port)
}

#[tokio::test]
async fn each_destination_is_spoken_to_in_its_own_way() {
    let kinds = ["webhook", "slack", "teams", "dingtalk", "wecom", "feishu"];
    let ((receiver, url), (mail, port), broker, database) =
        (Receiver::start().await, mail_server().await, Broker::new().await, Database::sqlite());
    let email = format!(
        "[[alerts.destinations]]\nname = 'email'\nkind = 'email'\nurl = 'smtp://127.0.0.1:{port}'\nfrom = 'nixie@example.com'\nto = ['ops@example.com']"
    );
    let server =
        Server::configured(&broker.url(), &database, &(config(&url, "5m", &kinds) + &email)).await;
    let failure = "<!channel> <at user_id=\"all\"> @all\r\nBcc: x password=hush-hush";
    dead_letters(
        &broker,
        &server,
        &[letter("a", "{}").with_header("x-exception-message", text(failure))],
    )
    .await;
    let (title, link) =
        ("[Nixie production] A new failure in work", "https://nixie.example/groups/1");
    let text = format!(
        "1 message open. rejected: <!channel> <at user_id=\"all\"> @all  Bcc: x password={MASK}"
    );

    let hook = receiver.first("webhook").await;
    let [id, time, signed] = ["id", "timestamp", "signature"]
        .map(|name| hook.headers[format!("webhook-{name}")].to_str().unwrap());
    assert_eq!(signed, format!("v1,{}", signature("key", &format!("{id}.{time}.{}", hook.body))));
    assert_eq!(
        hook.json(),
        json!({"id": id, "event": "new_group", "at": hook.json()["at"], "title": title, "text": text, "link": link})
    );

    let escaped = text.replace('<', "&lt;").replace('>', "&gt;");
    assert_eq!(
        receiver.first("slack").await.json(),
        json!({"text": format!("{title}\n{escaped}\n{link}"), "mrkdwn": false, "unfurl_links": false})
    );
    let card = &receiver.first("teams").await.json()["attachments"][0]["content"];
    assert_eq!(
        json!([card["body"][1]["inlines"][0]["text"], card["actions"][0]["url"]]),
        json!([text, link])
    );

    let plain = format!("{title}\n{}\n{link}", text.replace('<', "‹").replace('@', "＠"));
    let (dingtalk, feishu) =
        (receiver.first("dingtalk").await, receiver.first("feishu").await.json());
    assert_eq!(
        [dingtalk.json(), receiver.first("wecom").await.json()],
        [(); 2].map(|()| json!({"msgtype": "text", "text": {"content": plain}}))
    );
    let millis = &dingtalk.query["timestamp"];
    assert_eq!(
        (millis.len(), &dingtalk.query["sign"], &*dingtalk.query["token"]),
        (13, &signature("key", &format!("{millis}\nkey")), "hush-url")
    );
    let seconds = feishu["timestamp"].as_str().unwrap();
    assert_eq!(
        feishu,
        json!({"msg_type": "text", "content": {"text": plain}, "timestamp": seconds, "sign": signature(&format!("{seconds}\nkey"), "")})
    );

    until("the mail comes", async || mail.lock().unwrap().contains("\n.\n")).await;
    let heard = mail.lock().unwrap().clone();
    assert!(
        heard.contains("RCPT TO:<ops@example.com>")
            && heard.contains(&format!("Subject: {title}"))
            && !heard.contains("\nBcc"),
        "{heard}"
    );

    for (refuses, status) in [(false, 204), (true, 409)] {
        receiver.refuse(refuses);
        for kind in kinds {
            assert_eq!(
                server.status(Method::POST, &format!("/destinations/{kind}/test"), json!({})).await,
                status,
                "{kind}"
            );
        }
    }
    assert!(
        !(server.text("/destinations").await + &server.text("/alerts").await + &server.output())
            .contains("hush")
    );
}

async fn many_failures_make_one_alert_which_outlasts_a_refusal_and_a_restart(database: Database) {
    let ((receiver, url), broker) = (Receiver::start().await, Broker::new().await);
    let failed = |number: u8| {
        letter("", "{}")
            .with_header("x-exception-type", text(&format!("Error{}", char::from(b'a' + number))))
    };
    broker
        .publish("dlq", &Vec::from_iter((0..2000_u32).map(|number| failed((number % 20) as u8))))
        .await;
    receiver.refuse(true);
    let server =
        Server::configured(&broker.url(), &database, &config(&url, "1h", &["webhook"])).await;
    let refused = receiver.first("webhook").await.json();
    assert!(
        refused["text"].as_str().unwrap().ends_with("And 15 more.")
            && refused["link"] == "https://nixie.example/groups",
        "{refused}"
    );
    until("it is counted", async || {
        server.metrics().await.contains("nixie_undelivered_alerts{destination=\"webhook\"} 1")
    })
    .await;
    server.kill();

    receiver.refuse(false);
    let server =
        Server::configured(&broker.url(), &database, &config(&url, "1h", &["webhook"])).await;
    let alerts = async || server.get::<Page<Alert>>("/alerts").await.items;
    until("it is sent", async || alerts().await[0].deliveries[0].state == DeliveryState::Sent)
        .await;
    assert!(
        alerts().await.len() == 1 && receiver.of("webhook").iter().all(|one| one.json() == refused)
    );
}

async fn each_event_alerts(database: Database) {
    let ((receiver, url), broker) = (Receiver::start().await, Broker::new().await);
    let more = "
        [[alerts.thresholds]]
        query = 'origin:work'
        above = 2
        [[reconciliations]]
        name = 'absent'
        every = '1h'
        left.file = 'absent.csv'
        [[reconciliations]]
        name = 'outbox'
        every = '1h'
        grace = '0s'
        left.file = 'stuck.csv'
        [[origins]]
        queue = 'work'
        approval.discard = 1";
    std::fs::write(database.folder.path().join("stuck.csv"), "key\n1").unwrap();
    let server =
        Server::configured(&broker.url(), &database, &(config(&url, "0s", &["webhook"]) + more))
            .await;
    let events = || {
        BTreeSet::from_iter(
            receiver
                .of("webhook")
                .iter()
                .map(|one| one.json()["event"].as_str().unwrap().to_owned()),
        )
    };
    let await_events = async |wanted: &[&str]| {
        until(&format!("{wanted:?} are told"), async || {
            wanted.iter().all(|one| events().contains(*one))
        })
        .await
    };

    dead_letters(&broker, &server, &numbered(1)).await;
    await_events(&["new_group", "failed_run", "discrepancy"]).await;
    assert_eq!(events().len(), 3);
    server.replay(&[1]).await;
    broker.take_all("work").await;

    dead_letters(&broker, &server, &numbered(4)[1..]).await;
    server
        .steer(server.plan(json!({"action": "discard", "query": "state:open"})).await.id, "start")
        .await;
    let later = server
        .plan(json!({"action": "replay", "ids": [2], "start_at": "2999-01-01T00:00:00Z"}))
        .await
        .id;
    server.steer(later, "start").await;
    server.steer(later, "pause").await;
    database.execute("UPDATE attempts SET state = 'in_doubt'").await;
    broker.delete("dlq").await;
    await_events(&[
        "regressed_group",
        "threshold",
        "approval",
        "paused",
        "doubt",
        "capture_stopped",
    ])
    .await;
    assert_eq!(receiver.of("webhook").len(), 9);
}

#[tokio::test]
async fn a_request_for_approval_does_not_wait_behind_another() {
    let ((receiver, url), broker) = (Receiver::start().await, Broker::new().await);
    let (database, more) =
        (Database::sqlite(), "\n[[origins]]\nqueue = 'work'\napproval.discard = 1");
    let server =
        Server::configured(&broker.url(), &database, &(config(&url, "5m", &["webhook"]) + more))
            .await;
    dead_letters(&broker, &server, &numbered(2)).await;
    for count in 1..=2 {
        server
            .steer(server.plan(json!({"action": "discard", "query": ""})).await.id, "start")
            .await;
        let told = || {
            receiver.of("webhook").iter().filter(|one| one.json()["event"] == "approval").count()
        };
        until("it is told", async || told() == count).await;
    }
}

#[tokio::test]
async fn a_database_that_is_away_alerts_without_the_outbox() {
    let ((receiver, url), broker) = (Receiver::start().await, Broker::new().await);
    let (database, proxy) = Database::postgres().await.through_proxy().await;
    let _server =
        Server::configured(&broker.url(), &database, &config(&url, "5m", &["webhook"])).await;
    proxy.cut();
    assert_eq!(
        receiver.first("webhook").await.json()["title"],
        "[Nixie production] Nothing is being captured"
    );
}
