//! Consuming a dead-letter queue. There is no nack here: each requeue would spend one of the
//! deliveries after which a quorum queue deletes the message.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, StreamExt};
use lapin::{
    Acker, Channel, Connection, Consumer,
    options::{BasicAckOptions, BasicConsumeOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Depth, Error, Result, Vhost,
    aliases::Aliases,
    error::{
        ACCESS_REFUSED, NOT_FOUND, PRECONDITION_FAILED, SAYS_FORBIDDEN, SAYS_NO_QUEUE, in_time,
        refusal,
    },
    permissions::probe_consume,
    throttle::{Budget, Held},
    wire,
};
use crate::{message::Content, runtime::off_the_runtime};

const CONSUMER_TAG: &str = "nixie";
/// Without it, the broker moves a consumer to a queue that takes the place of its own, and tells nobody.
const CANCEL_ON_CHANGE: &str = "x-cancel-on-ha-failover";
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
    can_go_deaf: bool,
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
        let source =
            Self { vhost, queue, connection, channel, budget, aliases, can_go_deaf: false };
        source.depth().await?;
        Ok(source)
    }

    pub async fn check_permission(self) -> Result<()> {
        let tried = in_time(probe_consume(self.channel.clone(), self.queue)).await;
        let checked = match tried.map(|tried| tried.map_err(|error| self.explain(error))) {
            Ok(Err(refused @ Error::Refused(_))) => Err(refused),
            _ => Ok(()),
        };
        self.close().await;
        checked
    }

    /// Each delivery is read as it arrives, which overlaps that work with the caller's commit.
    pub async fn subscribe<T: Send + 'static>(
        &mut self,
        prefetch: u16,
        read: impl Fn(Content) -> T + Send + Sync + 'static,
    ) -> Result<Subscription<'_, T>> {
        let consumer = in_time(self.consume_attentively(prefetch)).await?;
        let consumer = consumer.map_err(|error| self.explain(error))?;
        let (budget, aliases) = (self.budget.clone(), self.aliases.clone());
        let (counted, unread) = mpsc::unbounded_channel();
        // A task that only counts, so that arrivals count against the budget however slow the rest is.
        let counting = async move {
            let count = |delivery: lapin::message::Delivery| {
                let (acker, content) = (delivery.acker.clone(), wire::content(delivery, &aliases));
                Arrival { acker, held: budget.hold(content.size()), content }
            };
            let mut chunks =
                consumer.map(|delivery| delivery.map(count)).ready_chunks(READ_AT_ONCE);
            while let Some(Ok(())) = chunks.next().await.map(|chunk| counted.send(chunk)) {
                tokio::task::coop::consume_budget().await;
            }
        };
        let (sender, arrivals) = mpsc::unbounded_channel();
        let reading = read_each(unread, Arc::new(read), sender.clone());
        let _tasks = [spawn_stage(counting, sender.clone()), spawn_stage(reading, sender)];
        Ok(Subscription { source: self, arrivals, ended: None, _tasks })
    }

    async fn consume_attentively(&mut self, prefetch: u16) -> lapin::Result<Consumer> {
        if !self.can_go_deaf {
            let mut arguments = FieldTable::default();
            arguments.insert(CANCEL_ON_CHANGE.into(), AMQPValue::Boolean(true));
            match self.consume(prefetch, arguments).await {
                Err(error) if matches!(refusal(&error), Some((PRECONDITION_FAILED, _))) => {}
                answer => return answer,
            }
            self.can_go_deaf = true;
        }
        // What a deaf consumer was given comes back only when its channel closes.
        let _ = self.channel.close(200, "done".into()).await;
        self.channel = self.connection.create_channel().await?;
        self.consume(prefetch, FieldTable::default()).await
    }

    async fn consume(&self, prefetch: u16, arguments: FieldTable) -> lapin::Result<Consumer> {
        self.channel.basic_qos(prefetch, Default::default()).await?;
        let options = BasicConsumeOptions::default();
        self.channel.basic_consume(self.queue.into(), CONSUMER_TAG.into(), options, arguments).await
    }

    async fn depth(&self) -> Result<Depth> {
        let passive = QueueDeclareOptions::default().passive();
        let declare = self.channel.queue_declare(self.queue.into(), passive, FieldTable::default());
        in_time(declare).await?.map(Depth::from).map_err(|error| self.explain(error))
    }

    fn explain(&self, error: lapin::Error) -> Error {
        let (queue, vhost) = (self.queue, self.vhost.name());
        match refusal(&error) {
            Some((NOT_FOUND, said)) if said.contains(SAYS_NO_QUEUE) => Error::Refused(format!(
                "There is no queue {queue:?} in the virtual host {vhost:?}. Check its name, or \
                 declare it first: Nixie never does."
            )),
            Some((ACCESS_REFUSED, said)) if said.contains(SAYS_FORBIDDEN) => {
                Error::Refused(format!(
                    "The broker does not let {} consume the queue {queue:?} in the virtual host \
                     {vhost:?}. Grant it the read permission on that queue.",
                    self.vhost.user_in_words()
                ))
            }
            _ => error.into(),
        }
    }

    pub async fn close(self) {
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

/// A panic must not pass for a clean end, which would have left no delivery uncommitted.
fn spawn_stage<T: Send + 'static>(
    stage: impl Future<Output = ()> + Send + 'static,
    arrivals: mpsc::UnboundedSender<Result<T>>,
) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        if AssertUnwindSafe(stage).catch_unwind().await.is_err() {
            let failed = Error::Unavailable("Nixie failed while reading a delivery.".into());
            let _ = arrivals.send(Err(failed));
        }
    }))
}

/// It holds no thread while it waits: there may be more queues than the runtime has threads.
async fn read_each<T: Send + 'static>(
    mut unread: mpsc::UnboundedReceiver<Vec<lapin::Result<Arrival<Content>>>>,
    read: Arc<impl Fn(Content) -> T + Send + Sync + 'static>,
    sender: mpsc::UnboundedSender<Result<Arrival<T>>>,
) {
    while let Some(chunk) = unread.recv().await {
        let (read, sender) = (read.clone(), sender.clone());
        off_the_runtime(move || {
            let read =
                |Arrival { acker, held, content }| Arrival { acker, held, content: read(content) };
            chunk.into_iter().all(|one| sender.send(one.map(read).map_err(Error::from)).is_ok())
        })
        .await;
    }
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
    source: &'a Source<'a>,
    arrivals: mpsc::UnboundedReceiver<Result<Arrival<T>>>,
    ended: Option<Error>,
    _tasks: [AbortOnDropHandle<()>; 2],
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
    pub async fn idle_depth(&self) -> Option<Depth> {
        self.source.depth().await.ok().filter(|_| self.source.budget.is_idle())
    }

    /// True of a quorum queue on RabbitMQ 3. If it is deleted and declared again within a moment, the broker
    /// counts the new queue's messages as delivered to us, and sends none. Only subscribing anew ends that.
    pub fn can_go_deaf(&self) -> bool {
        self.source.can_go_deaf
    }

    /// Asks for no more deliveries. Those under way still arrive, and then the batches end.
    pub fn cancel(&self) {
        let channel = self.source.channel.clone();
        // The reply may wait behind deliveries that the caller has yet to commit.
        tokio::spawn(
            async move { channel.basic_cancel(CONSUMER_TAG.into(), Default::default()).await },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_stage_that_panics_ends_with_an_error() {
        for panics in [false, true] {
            let (sender, mut arrivals) = mpsc::unbounded_channel::<Result<()>>();
            let _task = spawn_stage(async move { assert!(!panics) }, sender);
            assert_eq!(arrivals.recv().await.map(|last| last.is_err()), panics.then_some(true));
        }
    }
}
