//! Drives the real binary under load, through one fault after another.
//!
//! Each round replays the dead letters of the round before while new ones arrive. Some faults hit the whole
//! broker or database, so nothing else may use those meanwhile.

mod faults;
mod ledger;

use std::{collections::BTreeMap, ops::Range, time::Duration};

use futures_util::future::try_join_all;
use lapin::{Connection, types::AMQPValue};
use nixie_api::{Health, Operation, OperationState::*, Page, Queue};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use strum::VariantArray;

pub use faults::Fault;
use ledger::{Findings, Ledger};

use super::*;

const WINDOW: usize = 500;
/// One in this many is published twice.
const TWINS: usize = 50;

#[derive(Clone, Copy)]
pub struct Weather {
    pub seed: u64,
    pub messages_a_round: usize,
    /// From the start of a round's load to its fault.
    pub longest_delay: Duration,
}

pub struct Storm {
    weather: Weather,
    random: fastrand::Rng,
    vhost: String,
    /// The broker's own address, and that of its proxy.
    urls: [String; 2],
    is_quorum: bool,
    nodes: usize,
    pub proxy: Proxy,
    /// As the server reaches it. The first keeps the folder.
    databases: Vec<Database>,
    database_proxy: Option<Proxy>,
    server: Option<Server>,
    ledger: Ledger,
    pub struck: BTreeMap<Fault, usize>,
}

impl Storm {
    pub async fn new(database: Database, is_quorum: bool, weather: Weather) -> Self {
        let (broker, proxy) = (Broker::empty().await, Proxy::to(&setting("AMQP_PORT")).await);
        let (mut databases, mut database_proxy) = (vec![database], None);
        if databases[0].url.starts_with("postgres") {
            let (behind, proxy) = databases[0].through_proxy().await;
            databases.push(behind);
            database_proxy = Some(proxy);
        }
        let nodes: Vec<Value> =
            serde_json::from_str(&manage(Method::GET, "nodes", json!({})).await).unwrap();
        let mut storm = Self {
            random: fastrand::Rng::with_seed(weather.seed),
            urls: [broker.url(), broker.url_at("guest:guest", &proxy.port)],
            vhost: broker.vhost.clone(),
            nodes: nodes.len(),
            server: None,
            ledger: Ledger::default(),
            struck: BTreeMap::new(),
            weather,
            is_quorum,
            proxy,
            databases,
            database_proxy,
        };
        storm.declare(&broker).await;
        storm.restart().await;
        storm.feed().await;
        storm
    }

    /// Each fault that can happen here once, in a seeded order, and then again, until that many have struck.
    pub async fn rage(&mut self, count: usize) {
        let mut faults = Vec::new();
        while faults.len() < count {
            let mut all =
                Vec::from_iter(Fault::VARIANTS.iter().copied().filter(|fault| self.allows(*fault)));
            self.random.shuffle(&mut all);
            faults.extend(all);
        }
        for fault in &faults[..count] {
            self.round(*fault).await;
        }
    }

    pub async fn round(&mut self, fault: Fault) {
        self.calm().await;
        eprintln!("{fault:?}");
        let plan = self.plan().await;
        self.arm(fault).await;
        let (url, numbers) = (self.urls[0].clone(), self.next_numbers());
        self.server().steer(plan.id, "start").await;
        tokio::join!(publish(&url, numbers), self.strike(fault));
        *self.struck.entry(fault).or_default() += 1;
    }

    /// Publishes one round's dead letters.
    pub async fn feed(&mut self) {
        let numbers = self.next_numbers();
        publish(&self.urls[0], numbers).await;
    }

    /// Sends all that is left, and checks.
    pub async fn end(mut self) -> Findings {
        self.calm().await;
        let plan = self.plan().await;
        self.server().steer(plan.id, "start").await;
        self.await_operations().await;
        self.count_arrivals().await;
        let (is_intact, said) = command(&["audit", "verify"], &self.databases[0]).await;
        assert!(is_intact, "{said}");
        self.ledger.check(&self.server().messages("").await)
    }

    pub async fn restart(&mut self) {
        self.server = None;
        self.proxy.restore();
        self.start().await;
    }

    pub fn kill(&mut self) {
        self.server = None;
    }

    pub async fn start(&mut self) {
        self.server =
            Some(Server::with_limitable_files(&self.urls[1], self.databases.last().unwrap()).await);
    }

    fn server(&self) -> &Server {
        self.server.as_ref().unwrap()
    }

    fn next_numbers(&mut self) -> Range<usize> {
        let first = self.ledger.published.len();
        let numbers = first..first + self.weather.messages_a_round;
        // `publish` does not end until the broker has confirmed each.
        self.ledger.published.extend(numbers.clone().map(|number| number.to_string()));
        numbers
    }

    pub async fn connect(&self) -> Broker {
        Broker::connect(&self.urls[0], self.vhost.clone()).await
    }

    async fn declare(&self, broker: &Broker) {
        let kind = [("x-queue-type", text("quorum")), ("x-delivery-limit", AMQPValue::LongInt(20))];
        for queue in ["dlq", "work"] {
            broker.declare(queue, if self.is_quorum { &kind } else { &[] }).await;
        }
    }

    async fn plan(&self) -> Operation {
        self.server()
            .plan(json!({"action": "replay", "query": "state:open origin:work", "ramp": false}))
            .await
    }

    /// `None` while its database is away.
    async fn ask<T: DeserializeOwned>(&self, method: Method, path: &str) -> Option<T> {
        self.server()
            .request(method, path)
            .send()
            .await
            .expect("the server runs")
            .error_for_status()
            .ok()?
            .json()
            .await
            .ok()
    }

    /// Does what an operator would, until all is captured and the replay has ended.
    async fn calm(&mut self) {
        self.await_operations().await;
        let last = unique("last");
        publish_until_confirmed(&self.urls[0], &[letter(&last, "")]).await;
        let (broker, search) = (self.connect().await, format!("/messages?q=message_id:{last}"));
        until("all is captured", async || {
            let queues: Option<Page<Queue>> = self.ask(Method::GET, "/queues").await;
            if queues.is_some_and(|queues| queues.items[0].health == Health::Stopped) {
                self.ask::<Value>(Method::POST, "/queues/1/resume").await;
            }
            self.ask::<Page<Value>>(Method::GET, &search)
                .await
                .is_some_and(|page| page.total > Some(0))
                && broker.depth("dlq").await == 0
        })
        .await;
        // Else faults in a row would soon have it take one message at a time.
        let strikes = async || self.databases[0].rows("SELECT strikes FROM queues").await;
        until("capture trusts its subscription", async || {
            strikes().await.is_ok_and(|strikes| strikes[0] <= 1)
        })
        .await;
        self.count_arrivals().await;
    }

    async fn await_operations(&self) {
        until("the replay ends", async || {
            let Some(page) = self.ask::<Page<Operation>>(Method::GET, "/operations?limit=1").await
            else {
                return false;
            };
            if let Some(paused) = page.items.iter().find(|operation| operation.state == Paused) {
                self.ask::<Value>(Method::POST, &format!("/operations/{}/resume", paused.id)).await;
            }
            page.items.iter().all(|operation| operation.state == Done)
        })
        .await;
    }

    async fn count_arrivals(&mut self) {
        let broker = self.connect().await;
        for delivery in broker.take_all("work").await {
            *self
                .ledger
                .arrivals
                .entry(delivery.properties.message_id().as_ref().unwrap().to_string())
                .or_default() += 1;
        }
        until("the broker has forgotten them", async || broker.consumers("work").await == 0).await;
    }
}

async fn publish(url: &str, numbers: Range<usize>) {
    let dead_letter = |number: usize| {
        let one = letter(
            &number.to_string(),
            &format!(r#"{{"order": {number}, "note": "{}"}}"#, "x".repeat(200)),
        );
        one.with_header("x-original-queue", text("work"))
            .with_header("x-exception-message", text("No answer"))
    };
    let with_twins = numbers
        .flat_map(|number| std::iter::repeat_n(number, 1 + usize::from(number % TWINS == 0)));
    publish_until_confirmed(url, &Vec::from_iter(with_twins.map(dead_letter))).await;
}

/// As a careful producer does. What it repeats makes more twins.
async fn publish_until_confirmed(url: &str, letters: &[Letter]) {
    let mut windows = letters.chunks(WINDOW).peekable();
    let mut go_on = async || {
        let connection = Connection::connect(url, Default::default()).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        let mandatory = lapin::options::BasicPublishOptions { mandatory: true, immediate: false };
        while let Some(window) = windows.peek() {
            let sends = window.iter().map(|one| {
                channel.basic_publish(
                    "".into(),
                    "dlq".into(),
                    mandatory,
                    &one.body,
                    one.properties.clone(),
                )
            });
            if !try_join_all(try_join_all(sends).await?)
                .await?
                .iter()
                .all(|one| matches!(one, lapin::Confirmation::Ack(None)))
            {
                return Ok(false);
            }
            windows.next();
        }
        lapin::Result::Ok(true)
    };
    until("the broker confirms them", async || go_on().await.unwrap_or(false)).await;
}
