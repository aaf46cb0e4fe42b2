//! A replay's connection, and finding out beforehand what the broker would refuse.
//!
//! A refused publish closes its channel and leaves every unconfirmed one before it in doubt. So
//! each question is first asked on another channel, in a transaction that is rolled back.

use std::sync::Arc;

use lapin::{
    Channel, Connection, ExchangeKind,
    options::{ExchangeDeclareOptions, QueueDeclareOptions},
    types::FieldTable,
};

use super::{
    Error, Outlet, Result, Vhost,
    aliases::Aliases,
    error::{NOT_FOUND, SAYS_NO_QUEUE, in_time, refusal},
    wire,
};
use crate::message::{Content, outgoing::exchange_for};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Depth {
    pub ready: u64,
    pub consumers: u32,
}

impl From<lapin::Queue> for Depth {
    fn from(queue: lapin::Queue) -> Self {
        Self { ready: queue.message_count().into(), consumers: queue.consumer_count() }
    }
}

/// Which ways into a queue we are permitted.
#[derive(Clone, Copy)]
pub struct Routes {
    pub own_exchange: bool,
    pub default_exchange: bool,
}

/// The broker's answer to a question: a value, or its reply code and text.
pub(super) type Answer<T> = std::result::Result<T, (u16, String)>;

/// A connection that only publishes, since the broker stops reading one during an alarm.
pub struct Publisher {
    connection: Connection,
    outlet: Outlet,
    broken: bool,
    asking: Option<Channel>,
    largest_accepted: usize,
    smallest_refused: usize,
}

impl Publisher {
    pub async fn connect(vhost: &Vhost) -> Result<Self> {
        let aliases = Arc::<Aliases>::default();
        let connection = vhost.connect("replay", Arc::default(), aliases.clone()).await?;
        let channel = in_time(connection.create_channel()).await??;
        in_time(channel.confirm_select(Default::default())).await??;
        Ok(Self {
            outlet: Outlet { channel, connection: connection.status().clone(), aliases },
            connection,
            asking: None,
            broken: false,
            largest_accepted: 0,
            smallest_refused: usize::MAX,
        })
    }

    /// A blocked connection counts as alive: a new one would only be blocked beside it.
    pub fn is_alive(&self) -> bool {
        self.outlet.channel.status().connected() && (!self.broken || self.outlet.is_blocked())
    }

    pub fn give_up(&mut self) {
        self.broken = true;
    }

    pub fn check_not_blocked(&self) -> Result<()> {
        if self.outlet.is_blocked() { Err(Error::Blocked) } else { Ok(()) }
    }

    pub fn outlet(&self) -> Outlet {
        self.outlet.clone()
    }

    /// The inner error is a sentence on why the queue cannot be used.
    pub async fn depth(&mut self, queue: &str) -> Result<std::result::Result<Depth, String>> {
        let passive = QueueDeclareOptions::default().passive();
        let declare = |channel: Channel| async move {
            channel.queue_declare(queue.into(), passive, FieldTable::default()).await
        };
        Ok(match self.ask(declare).await? {
            Ok(queue) => Ok(queue.into()),
            Err((NOT_FOUND, said)) if said.contains(SAYS_NO_QUEUE) => Err(format!(
                "The queue {queue:?} does not exist. Declare it again, or choose another target."
            )),
            Err((_, said)) => Err(format!("The queue {queue:?} cannot be used: {said}.")),
        })
    }

    /// Declares and binds our exchange for the queue, or finds one that an administrator built.
    pub async fn routes(&mut self, queue: &str) -> Result<Routes> {
        let exchange = exchange_for(queue);
        let exchange = exchange.as_str();
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        let none = FieldTable::default;
        let declare = |channel: Channel| async move {
            channel.exchange_declare(exchange.into(), ExchangeKind::Fanout, durable, none()).await
        };
        let bind = |channel: Channel| async move {
            channel
                .queue_bind(queue.into(), exchange.into(), "".into(), Default::default(), none())
                .await
        };
        let declared = self.ask(declare).await?.is_ok();
        let bound = self.ask(bind).await?.is_ok();
        // Where we may not declare it, it must exist and we trust its binding: `mandatory` tells.
        let own_exchange = (bound || !declared) && self.would_accept(exchange, 0).await?;
        let default_exchange = !own_exchange && self.would_accept("", 0).await?;
        Ok(Routes { own_exchange, default_exchange })
    }

    /// Why the broker would refuse the message, as a sentence.
    pub async fn objection(
        &mut self,
        Content { envelope, body }: &Content,
    ) -> Result<Option<&'static str>> {
        if let Err(unsendable) = wire::check(envelope, self.frame_max()) {
            return Ok(Some(unsendable));
        }
        let body_size = body.len();
        // AMQP does not tell the limit. Trying a round size first saves asking for each message.
        for size in [body_size.next_power_of_two(), body_size] {
            if self.largest_accepted < body_size && size < self.smallest_refused {
                if self.would_accept(&envelope.exchange, size).await? {
                    self.largest_accepted = size;
                } else if self.would_accept(&envelope.exchange, 0).await? {
                    self.smallest_refused = size;
                } else {
                    // It was not the size. A new connection finds out what it was.
                    self.broken = true;
                    return Err(Error::Unavailable(
                        "An exchange or a permission has just changed.".into(),
                    ));
                }
            }
        }
        let too_large = "Its body is larger than the broker accepts (max_message_size).";
        Ok((body_size > self.largest_accepted).then_some(too_large))
    }

    /// Whether the broker would take a publish of this size. It delivers nothing.
    async fn would_accept(&mut self, exchange: &str, size: usize) -> Result<bool> {
        Ok(self.rehearsal(exchange, size).await?.is_ok())
    }

    pub(super) async fn rehearsal(&mut self, exchange: &str, size: usize) -> Result<Answer<()>> {
        let rehearsal = |channel: Channel| async move {
            channel.tx_select().await?;
            let (options, properties) = Default::default();
            channel
                .basic_publish(exchange.into(), "".into(), options, &vec![0; size], properties)
                .await?;
            channel.tx_rollback().await
        };
        self.ask(rehearsal).await
    }

    pub(super) async fn ask<T, F>(
        &mut self,
        question: impl FnOnce(Channel) -> F,
    ) -> Result<Answer<T>>
    where
        F: Future<Output = lapin::Result<T>>,
    {
        self.check_not_blocked()?;
        let asking = async {
            let channel = match self.asking.take() {
                Some(channel) => channel,
                None => self.connection.create_channel().await?,
            };
            let answer = question(channel.clone()).await;
            self.asking = answer.is_ok().then_some(channel);
            lapin::Result::Ok(answer)
        };
        let answer = in_time(asking).await;
        self.broken = !matches!(answer, Ok(Ok(_)));
        self.check_not_blocked()?;
        match answer?? {
            Ok(value) => Ok(Ok(value)),
            // The channel may close before we get to hear why.
            Err(error)
                if !error.is_io_error() && !error.is_amqp_hard_error() && self.is_alive() =>
            {
                let (code, said) = refusal(&error).unwrap_or((0, "the broker closed the channel"));
                Ok(Err((code, said.to_owned())))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn frame_max(&self) -> u32 {
        self.connection.configuration().frame_max()
    }
}
