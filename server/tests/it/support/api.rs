//! A client of the server's API.

use std::{process::Command, sync::LazyLock};

use nixie_api::{
    AuditEntry, Health, Issued, Message, MessageDetail, MessageState, Operation, OperationItem,
    OperationState, Page, Problem, Queue,
};
use reqwest::{Client, Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Ran, TOKEN, eventually, nixie, run, until};

/// With no idle connections, since each belongs to the runtime of the test that opened it.
pub fn client() -> &'static Client {
    static CLIENT: LazyLock<Client> =
        LazyLock::new(|| Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap());
    &CLIENT
}

pub struct Api {
    pub url: String,
    /// The header that tells who is asking.
    credential: (&'static str, String),
}

impl Api {
    /// With `NIXIE_ADMIN_TOKEN`.
    pub fn at(url: String) -> Self {
        Self { url, credential: ("authorization", format!("Bearer {TOKEN}")) }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { url: self.url.clone(), credential: ("authorization", format!("Bearer {token}")) }
    }

    /// The command line, as a client of this server.
    pub fn client(&self, arguments: &[&str]) -> Command {
        let mut command = nixie(arguments);
        let token =
            self.credential.1.strip_prefix("Bearer ").expect("the command line takes a token");
        command
            .env("NIXIE_URL", &self.url)
            .env("NIXIE_TOKEN", token)
            .env("PATH", std::env::var("PATH").unwrap());
        command
    }

    pub async fn cli(&self, arguments: &[&str]) -> Ran {
        run(self.client(arguments), "").await
    }

    /// Creates the user, and signs in by the link.
    pub async fn user(&self, name: &str, role: &str, origins: &[&str]) -> Self {
        let link: Issued =
            self.post("/users", json!({"name": name, "role": role, "origins": origins})).await;
        self.signed_in(
            self.anonymous(Method::POST, "/api/v1/sign-in-link")
                .json(&json!({"token": link.token})),
        )
        .await
    }

    /// With the session that the request begins.
    pub async fn signed_in(&self, request: RequestBuilder) -> Self {
        let reply = Self::ok(request).await;
        let cookie = reply.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
        Self { url: self.url.clone(), credential: ("cookie", cookie.into()) }
    }

    /// Makes a token, and acts through it.
    pub async fn token(&self, name: &str, role: &str, origins: &[&str]) -> Self {
        let request = json!({"name": name, "role": role, "origins": origins, "days": 1});
        self.with_token(&self.post::<Issued>("/tokens", request).await.token)
    }

    pub fn at_root(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).header(self.credential.0, &self.credential.1)
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: Value) -> T {
        Self::ok(self.request(Method::POST, path).json(&body)).await.json().await.unwrap()
    }

    pub async fn text(&self, path: &str) -> String {
        Self::ok(self.request(Method::GET, path)).await.text().await.unwrap()
    }

    pub async fn metrics(&self) -> String {
        Self::ok(self.at_root(Method::GET, "/metrics")).await.text().await.unwrap()
    }

    /// The status of the reply, whatever it is.
    pub async fn status(&self, method: Method, path: &str, body: Value) -> u16 {
        self.request(method, path).json(&body).send().await.unwrap().status().as_u16()
    }

    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        client().request(method, format!("{}{path}", self.url))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.at_root(method, &format!("/api/v1{path}"))
    }

    pub async fn ok(request: RequestBuilder) -> Response {
        let response = request.send().await.unwrap();
        assert!(response.status().is_success(), "{}", response.text().await.unwrap());
        response
    }

    pub async fn problem(request: RequestBuilder) -> Problem {
        let response = request.send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "application/problem+json", "{response:?}");
        let status = response.status();
        let problem: Problem = response.json().await.unwrap();
        assert_eq!(problem.status, status.as_u16());
        problem
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> T {
        Self::ok(self.request(Method::GET, path)).await.json().await.unwrap()
    }

    pub async fn search(&self, query: &[(&str, &str)]) -> Page<Message> {
        Self::ok(self.request(Method::GET, "/messages").query(query)).await.json().await.unwrap()
    }

    pub async fn count(&self, query: &str) -> i64 {
        self.search(&[("q", query), ("limit", "1")]).await.total.unwrap()
    }

    /// Waits for the count to rise that far, and fails if it is then higher.
    pub async fn await_count(&self, query: &str, count: i64) {
        until(&format!("{count} messages match {query:?}"), async || {
            self.count(query).await >= count
        })
        .await;
        assert_eq!(self.count(query).await, count);
    }

    /// Every page of a list that runs newest first, in reverse.
    pub async fn oldest_first<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Vec<T> {
        let (mut all, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor {
            let paging = [("limit", "1000"), ("cursor", from.as_str())];
            let request = self.request(Method::GET, path).query(query).query(&paging);
            let page: Page<T> = Self::ok(request).await.json().await.unwrap();
            all.extend(page.items);
            cursor = page.next;
        }
        all.reverse();
        all
    }

    /// Every match, oldest first.
    pub async fn messages(&self, query: &str) -> Vec<Message> {
        self.oldest_first("/messages", &[("q", query)]).await
    }

    pub async fn ids(&self, query: &str) -> Vec<i64> {
        self.messages(query).await.iter().map(|message| message.id).collect()
    }

    pub async fn states(&self) -> Vec<MessageState> {
        self.messages("").await.iter().map(|message| message.state).collect()
    }

    pub async fn message(&self, id: i64) -> MessageDetail {
        self.get(&format!("/messages/{id}")).await
    }

    pub async fn queue(&self) -> Queue {
        self.get::<Page<Queue>>("/queues").await.items.remove(0)
    }

    /// Stops the first queue, and waits until capture has let go of it.
    pub async fn stop_mirroring(&self) {
        Self::ok(self.request(Method::POST, "/queues/1/stop")).await;
        until("it lets go", async || self.queue().await.health == Health::Idle).await;
    }

    /// Oldest first.
    pub async fn audit(&self, parameters: &str) -> Vec<AuditEntry> {
        self.oldest_first(&format!("/audit?{parameters}"), &[]).await
    }

    pub fn editing(&self, id: i64, based_on: i64) -> RequestBuilder {
        self.request(Method::POST, &format!("/messages/{id}/revisions"))
            .header("if-match", format!("\"{based_on}\""))
    }

    pub async fn edit(&self, id: i64, based_on: i64, edit: Value) {
        Self::ok(self.editing(id, based_on).json(&edit)).await;
    }

    pub async fn plan(&self, request: Value) -> Operation {
        let created = Self::ok(self.request(Method::POST, "/operations").json(&request)).await;
        self.reaches(created.json::<Operation>().await.unwrap().id, OperationState::Planned).await
    }

    pub async fn plan_replay(&self, ids: &[i64]) -> Operation {
        self.plan(json!({"action": "replay", "ids": ids, "ramp": false})).await
    }

    /// `start`, `cancel`, `pause` or `resume`.
    pub async fn steer(&self, id: i64, verb: &str) -> Operation {
        Self::ok(self.request(Method::POST, &format!("/operations/{id}/{verb}")))
            .await
            .json()
            .await
            .unwrap()
    }

    pub async fn finish(&self, plan: &Operation) -> Operation {
        self.steer(plan.id, "start").await;
        self.reaches(plan.id, OperationState::Done).await
    }

    pub async fn perform(&self, request: Value) -> Operation {
        self.finish(&self.plan(request).await).await
    }

    pub async fn replay(&self, ids: &[i64]) -> Operation {
        self.finish(&self.plan_replay(ids).await).await
    }

    pub async fn reaches(&self, id: i64, state: OperationState) -> Operation {
        self.operation_once(id, |operation| operation.state == state).await
    }

    pub async fn operation_once(&self, id: i64, wanted: impl Fn(&Operation) -> bool) -> Operation {
        eventually("the operation gets there", async || {
            let operation: Operation = self.get(&format!("/operations/{id}")).await;
            assert!(
                wanted(&operation) || operation.state != OperationState::Done,
                "it ended as {operation:#?}"
            );
            Some(operation).filter(&wanted)
        })
        .await
    }

    pub async fn items(&self, operation: &Operation) -> Vec<OperationItem> {
        self.get::<Page<OperationItem>>(&format!("/operations/{}/items?limit=1000", operation.id))
            .await
            .items
    }

    /// Each item as "verdict outcome: reason".
    pub async fn report(&self, operation: &Operation) -> Vec<String> {
        let line = |item: OperationItem| match item.reason {
            Some(reason) => format!("{} {}: {reason}", item.verdict, item.outcome),
            None => format!("{} {}", item.verdict, item.outcome),
        };
        self.items(operation).await.into_iter().map(line).collect()
    }
}
