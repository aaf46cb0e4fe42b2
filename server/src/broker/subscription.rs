//! Consuming a dead-letter queue. There is no nack here: each requeue would spend one of the
//! deliveries after which a quorum queue deletes the message.

use std::sync::Arc;

use futures_util::StreamExt;
use lapin::{
    Acker, Channel, Connection, Consumer,
    options::{BasicAckOptions, BasicConsumeOptions, QueueDeclareOptions},
    types::FieldTable,
};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Error, Result, Vhost,
    aliases::Aliases,
    error::{ACCESS_REFUSED, NOT_FOUND, in_time, refusal},
    permissions::refused_argument,
    throttle::{Budget, Held},
    wire,
};
use crate::message::Content;

const CONSUMER_TAG: &str = "nixie";
/// Handing each delivery to another thread by itself would cost a switch between threads.
const READ_AT_ONCE: usize = 256;

/// A connection of its own to a queue that exists. Nothing has been delivered yet.
pub struct Source<'a> {
    vhost: &'a Vhost,
    queue: &'a str,
    connection: Connection,
    channel: Channel,
    budget: Arc<Budget>,
    aliases: Arc<Aliases>,
}

impl<'a> Source<'a> {
    pub async fn open(vhost: &'a Vhost, queue: &'a str) -> Result<Self> {
        let (budget, aliases): (Arc<Budget>, Arc<Aliases>) = Default::default();
        let connection =
            vhost.connect(&format!("capture of {queue}"), budget.clone(), aliases.clone()).await?;
        if vhost.receipts.as_deref() == Some(queue) {
            let channel = in_time(connection.create_channel()).await??;
            let durable = QueueDeclareOptions::durable();
            // An administrator may have made it, as another type or where we may not.
            let _ = in_time(channel.queue_declare(queue.into(), durable, Default::default())).await;
        }
        let channel = in_time(connection.create_channel()).await??;
        let source = Self { vhost, queue, connection, channel, budget, aliases };
        source.ready_messages().await?;
        Ok(source)
    }

    pub async fn check_permission(self) -> Result<()> {
        let checked = match self.consume(1, refused_argument("x-priority")).await {
            Err(refused @ Error::Refused(_)) => Err(refused),
            _ => Ok(()),
        };
        self.close().await;
        checked
    }

    /// Each delivery is read as it arrives, which overlaps that work with the caller's commit.
    pub async fn subscribe<T: Send + 'static>(
        self,
        prefetch: u16,
        read: impl Fn(Content) -> T + Send + 'static,
    ) -> Result<Subscription<'a, T>> {
        let consumer = self.consume(prefetch, FieldTable::default()).await?;
        let (sender, arrivals) = mpsc::unbounded_channel();
        let (budget, aliases) = (self.budget.clone(), self.aliases.clone());
        let (counted, unread) = std::sync::mpsc::channel();
        // A task that only counts, so that arrivals count against the budget however slow the rest is.
        let pump = tokio::spawn(async move {
            let count = |delivery: lapin::message::Delivery| {
                let (acker, content) = (delivery.acker.clone(), wire::content(delivery, &aliases));
                Arrival { acker, held: budget.hold(content.size()), content }
            };
            let mut chunks =
                consumer.map(|delivery| delivery.map(count)).ready_chunks(READ_AT_ONCE);
            while let Some(Ok(())) = chunks.next().await.map(|chunk| counted.send(chunk)) {
                tokio::task::coop::consume_budget().await;
            }
        });
        tokio::task::spawn_blocking(move || {
            let read =
                |Arrival { acker, held, content }| Arrival { acker, held, content: read(content) };
            unread
                .into_iter()
                .flatten()
                .all(|arrival| sender.send(arrival.map(read).map_err(Error::from)).is_ok())
        });
        Ok(Subscription {
            source: self,
            arrivals,
            ended: None,
            _pump: AbortOnDropHandle::new(pump),
        })
    }

    async fn consume(&self, prefetch: u16, arguments: FieldTable) -> Result<Consumer> {
        let consuming = async {
            self.channel.basic_qos(prefetch, Default::default()).await?;
            let options = BasicConsumeOptions::default();
            self.channel
                .basic_consume(self.queue.into(), CONSUMER_TAG.into(), options, arguments)
                .await
        };
        in_time(consuming).await?.map_err(|error| self.explain(error))
    }

    async fn ready_messages(&self) -> Result<u32> {
        let passive = QueueDeclareOptions::default().passive();
        let declare = self.channel.queue_declare(self.queue.into(), passive, FieldTable::default());
        in_time(declare)
            .await?
            .map(|queue| queue.message_count())
            .map_err(|error| self.explain(error))
    }

    fn explain(&self, error: lapin::Error) -> Error {
        let (queue, vhost) = (self.queue, self.vhost.name());
        match refusal(&error) {
            // The same code stands for a queue whose node is down.
            Some((NOT_FOUND, said)) if said.contains("no queue") => Error::Refused(format!(
                "There is no queue {queue:?} in the virtual host {vhost:?}. Check its name, or \
                 declare it first: Nixie never does."
            )),
            Some((ACCESS_REFUSED, said)) if said.contains("refused for user") => {
                Error::Refused(format!(
                    "The broker does not let {} consume the queue {queue:?} in the virtual host \
                 {vhost:?}. Grant it the read permission on that queue.",
                    self.vhost.user_in_words()
                ))
            }
            _ => error.into(),
        }
    }

    async fn close(&self) {
        // Closing the channel first makes the broker work through our acknowledgements.
        let _ = in_time(self.channel.close(200, "done".into())).await;
        let _ = in_time(self.connection.close(200, "done".into())).await;
    }
}

struct Arrival<T> {
    content: T,
    acker: Acker,
    held: Held,
}

/// Deliveries in the order they came.
pub struct Batch<T> {
    pub contents: Vec<T>,
    last: Option<Acker>,
    held: Vec<Held>,
}

impl<T> Batch<T> {
    /// Call it only once the batch is committed. If it fails, the broker delivers them again.
    pub async fn acknowledge(self) {
        if let Some(last) = &self.last {
            // A failure also ends the subscription, which reports it.
            let _ = in_time(last.ack(BasicAckOptions { multiple: true })).await;
        }
    }
}

pub struct Subscription<'a, T> {
    source: Source<'a>,
    arrivals: mpsc::UnboundedReceiver<Result<Arrival<T>>>,
    ended: Option<Error>,
    _pump: AbortOnDropHandle<()>,
}

impl<T> Subscription<'_, T> {
    /// Waits for a delivery, and takes whatever has arrived behind it. `None` once the consumer is
    /// cancelled, by us or by the broker. Cancelling this call loses nothing.
    pub async fn next_batch(&mut self, most: usize) -> Result<Option<Batch<T>>> {
        let mut arrivals = Vec::new();
        let mut batch = Batch { contents: Vec::new(), last: None, held: Vec::new() };
        if self.ended.is_none() {
            self.arrivals.recv_many(&mut arrivals, most).await;
        }
        for arrival in arrivals {
            match arrival {
                Ok(Arrival { content, acker, held }) => {
                    batch.contents.push(content);
                    batch.held.push(held);
                    batch.last = Some(acker);
                }
                Err(error) => drop(self.ended.get_or_insert(error)),
            }
        }
        match self.ended.clone() {
            _ if !batch.contents.is_empty() => Ok(Some(batch)),
            Some(error) => Err(error),
            None => Ok(None),
        }
    }

    /// If no delivery is on its way, how many messages the queue holds all the same. The reply to
    /// a call queues behind any delivery that is.
    pub async fn idle_depth(&self) -> Option<u32> {
        self.source.ready_messages().await.ok().filter(|_| self.source.budget.is_idle())
    }

    /// Asks for no more deliveries. Those under way still arrive, and then the batches end.
    pub fn cancel(&self) {
        let channel = self.source.channel.clone();
        // The reply may wait behind deliveries that the caller has yet to commit.
        tokio::spawn(
            async move { channel.basic_cancel(CONSUMER_TAG.into(), Default::default()).await },
        );
    }

    pub async fn close(self) {
        self.source.close().await;
    }
}
