//! A virtual host of the test's own, and the applications around it.

use futures_util::{StreamExt, future::try_join_all};
use lapin::{
    BasicProperties, Channel, Connection, ExchangeKind,
    message::Delivery,
    options::{BasicAckOptions, BasicNackOptions, ExchangeDeclareOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use reqwest::Method;
use serde_json::{Value, json};

use super::{setting, unique, until};

#[derive(Clone, Debug, Default)]
pub struct Letter {
    pub properties: BasicProperties,
    pub body: Vec<u8>,
}

/// An empty id means none.
pub fn letter(id: &str, body: &str) -> Letter {
    let properties = BasicProperties::default().with_delivery_mode(2);
    let properties = if id.is_empty() { properties } else { properties.with_message_id(id.into()) };
    Letter { properties, body: body.into() }
}

impl Letter {
    pub fn with_header(mut self, name: &str, value: AMQPValue) -> Self {
        let mut headers = self.properties.headers().clone().unwrap_or_default();
        headers.insert(name.into(), value);
        self.properties = self.properties.with_headers(headers);
        self
    }
}

pub fn text(text: &str) -> AMQPValue {
    AMQPValue::LongString(text.into())
}

pub struct Broker {
    pub vhost: String,
    pub channel: Channel,
    connection: Connection,
}

impl Broker {
    pub async fn new() -> Self {
        let broker = Self::empty().await;
        broker.declare("dlq", &[]).await;
        broker.work_queue("work", &[]).await;
        broker
    }

    pub async fn empty() -> Self {
        Self::named(unique("test")).await
    }

    pub async fn named(vhost: String) -> Self {
        manage(Method::PUT, &format!("vhosts/{vhost}"), json!({})).await;
        let everything = json!({"configure": ".*", "write": ".*", "read": ".*"});
        manage(Method::PUT, &format!("permissions/{vhost}/guest"), everything).await;
        let url = format!("amqp://guest:guest@127.0.0.1:{}/{vhost}", setting("AMQP_PORT"));
        Self::connect(&url, vhost).await
    }

    pub async fn connect(url: &str, vhost: String) -> Self {
        let connection = Connection::connect(url, Default::default()).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        channel.confirm_select(Default::default()).await.unwrap();
        Self { vhost, channel, connection }
    }

    pub fn url(&self) -> String {
        self.url_at("guest:guest", &setting("AMQP_PORT"))
    }

    pub fn url_at(&self, login: &str, port: &str) -> String {
        format!("amqp://{login}@127.0.0.1:{port}/{}", self.vhost)
    }

    pub fn management_url() -> String {
        format!("http://127.0.0.1:{}", setting("MANAGEMENT_PORT"))
    }

    /// Makes a user with these permissions, and returns its URL.
    pub async fn user(&self, configure: &str, write: &str, read: &str) -> String {
        let name = unique("user");
        manage(
            Method::PUT,
            &format!("users/{name}"),
            json!({"password": "s3cret-word", "tags": ""}),
        )
        .await;
        let permissions = json!({"configure": configure, "write": write, "read": read});
        manage(Method::PUT, &format!("permissions/{}/{name}", self.vhost), permissions).await;
        self.url_at(&format!("{name}:s3cret-word"), &setting("AMQP_PORT"))
    }

    pub async fn policy(&self, queue: &str, definition: Value) {
        let policy = json!({"pattern": format!("^{queue}$"), "definition": definition});
        manage(Method::PUT, &format!("policies/{}/{queue}", self.vhost), policy).await;
    }

    pub async fn declare(&self, queue: &str, arguments: &[(&str, AMQPValue)]) {
        let mut table = FieldTable::default();
        for (name, value) in arguments {
            table.insert((*name).into(), value.clone());
        }
        self.channel
            .queue_declare(queue.into(), QueueDeclareOptions::durable(), table)
            .await
            .unwrap();
    }

    /// A queue that dead-letters to `dlq`.
    pub async fn work_queue(&self, queue: &str, arguments: &[(&str, AMQPValue)]) {
        let to_dlq =
            [("x-dead-letter-exchange", text("")), ("x-dead-letter-routing-key", text("dlq"))];
        self.declare(queue, &[&to_dlq, arguments].concat()).await;
    }

    pub async fn delete(&self, queue: &str) {
        self.channel.queue_delete(queue.into(), Default::default()).await.unwrap();
    }

    pub async fn exchange(&self, name: &str, kind: ExchangeKind, bindings: &[(&str, &str)]) {
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        self.channel
            .exchange_declare(name.into(), kind, durable, Default::default())
            .await
            .unwrap();
        for (queue, key) in bindings {
            let (options, arguments) = Default::default();
            self.channel
                .queue_bind((*queue).into(), name.into(), (*key).into(), options, arguments)
                .await
                .unwrap();
        }
    }

    pub async fn publish(&self, queue: &str, letters: &[Letter]) {
        self.publish_to("", queue, letters).await;
    }

    pub async fn publish_to(&self, exchange: &str, key: &str, letters: &[Letter]) {
        let mut confirms = Vec::new();
        for Letter { properties, body } in letters {
            let publish = self.channel.basic_publish(
                exchange.into(),
                key.into(),
                Default::default(),
                body,
                properties.clone(),
            );
            confirms.push(publish.await.unwrap());
        }
        assert!(try_join_all(confirms).await.unwrap().iter().all(lapin::Confirmation::is_ack));
    }

    /// Consumes that many, and rejects them.
    pub async fn reject(&self, queue: &str, count: usize) -> Vec<Delivery> {
        let (channel, deliveries) = self.consume(queue, count).await;
        // One by one, which keeps their order in the dead-letter queue.
        for delivery in &deliveries {
            delivery.nack(BasicNackOptions::default()).await.unwrap();
        }
        channel.close(200, "done".into()).await.unwrap();
        deliveries
    }

    /// Consumes and acknowledges all that the queue holds.
    pub async fn take_all(&self, queue: &str) -> Vec<Delivery> {
        let (channel, deliveries) = self.consume(queue, self.depth(queue).await).await;
        if let Some(last) = deliveries.last() {
            last.ack(BasicAckOptions { multiple: true }).await.unwrap();
        }
        channel.close(200, "done".into()).await.unwrap();
        deliveries
    }

    pub async fn take_bodies(&self, queue: &str) -> Vec<String> {
        let body = |delivery: Delivery| String::from_utf8(delivery.data).unwrap();
        self.take_all(queue).await.into_iter().map(body).collect()
    }

    async fn consume(&self, queue: &str, count: usize) -> (Channel, Vec<Delivery>) {
        let channel = self.connection.create_channel().await.unwrap();
        if count == 0 {
            return (channel, Vec::new());
        }
        until("the messages arrive", async || self.depth(queue).await >= count).await;
        channel.basic_qos(count.try_into().unwrap(), Default::default()).await.unwrap();
        let (options, arguments) = Default::default();
        let mut consumer =
            channel.basic_consume(queue.into(), "test".into(), options, arguments).await.unwrap();
        let deliveries = consumer.by_ref().take(count).map(Result::unwrap).collect().await;
        channel.basic_cancel("test".into(), Default::default()).await.unwrap();
        (channel, deliveries)
    }

    /// A consumer that handles that many, and then rejects whatever it gets until the test ends.
    pub async fn reject_after(&self, queue: &str, handled: usize) {
        let mut deliveries = self.subscribe(queue).await.enumerate();
        tokio::spawn(async move {
            while let Some((count, Ok(delivery))) = deliveries.next().await {
                let _ = match count < handled {
                    true => delivery.ack(Default::default()).await,
                    false => delivery.nack(Default::default()).await,
                };
            }
        });
    }

    pub async fn subscribe(&self, queue: &str) -> lapin::Consumer {
        let (options, arguments) = Default::default();
        self.channel.basic_consume(queue.into(), "".into(), options, arguments).await.unwrap()
    }

    pub async fn depth(&self, queue: &str) -> usize {
        self.look_at(queue).await.message_count() as usize
    }

    pub async fn consumers(&self, queue: &str) -> u32 {
        self.look_at(queue).await.consumer_count()
    }

    async fn look_at(&self, queue: &str) -> lapin::Queue {
        let passive = QueueDeclareOptions::default().passive();
        self.channel.queue_declare(queue.into(), passive, Default::default()).await.unwrap()
    }
}

/// Asks the management API, and returns its answer.
pub async fn manage(method: Method, path: &str, body: Value) -> String {
    let url = format!("{}/api/{path}", Broker::management_url());
    let request = super::api::client().request(method, url).basic_auth("guest", Some("guest"));
    request.json(&body).send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
}

pub fn header(delivery: &Delivery, name: &str) -> String {
    let headers = delivery.properties.headers().as_ref().unwrap();
    headers.inner()[name].as_long_string().unwrap().to_string()
}
