//! Finds out what we are permitted, and changes nothing.
//!
//! The broker checks permissions first. So each request is one that it then refuses for another reason.

use lapin::{
    Channel, Consumer, ExchangeKind,
    types::{AMQPValue, FieldTable},
};

use super::{
    Publisher, Result,
    error::{ACCESS_REFUSED, NOT_FOUND, SAYS_FORBIDDEN},
    publisher::Answer,
};
use crate::message::outgoing::exchange_for;

#[derive(PartialEq)]
pub enum Reach {
    Permitted,
    Forbidden,
    Missing,
}

/// Which permission a replay to a queue lacks.
pub enum Lack {
    ToPublish,
    /// To make our exchange, and to bind it.
    ToBuild,
}

/// For an argument that takes a number, or a name.
fn refused_argument(name: &str) -> FieldTable {
    let mut arguments = FieldTable::default();
    arguments.insert(name.into(), AMQPValue::Boolean(true));
    arguments
}

/// Should a broker ever take the argument, the prefetch keeps that to one message's requeue.
pub(super) async fn probe_consume(channel: Channel, queue: &str) -> lapin::Result<Consumer> {
    channel.basic_qos(1, Default::default()).await?;
    let arguments = refused_argument("x-priority");
    channel.basic_consume(queue.into(), "".into(), Default::default(), arguments).await
}

fn reach<T>(answer: Answer<T>) -> Reach {
    match answer {
        Err((ACCESS_REFUSED, said)) if said.contains(SAYS_FORBIDDEN) => Reach::Forbidden,
        Err((NOT_FOUND, _)) => Reach::Missing,
        _ => Reach::Permitted,
    }
}

impl Publisher {
    pub async fn reach_to_consume(&mut self, queue: &str) -> Result<Reach> {
        self.ask(|channel| probe_consume(channel, queue)).await.map(reach)
    }

    pub async fn lack_to_replay(&mut self, queue: &str) -> Result<Option<Lack>> {
        let exchange = &*exchange_for(queue);
        let passive =
            lapin::options::ExchangeDeclareOptions { passive: true, ..Default::default() };
        let declare = |options, arguments| {
            move |channel: Channel| async move {
                channel
                    .exchange_declare(exchange.into(), ExchangeKind::Fanout, options, arguments)
                    .await
            }
        };
        let may_publish = reach(self.rehearsal(exchange, 0).await?) != Reach::Forbidden;
        if reach(self.ask(declare(passive, FieldTable::default())).await?) != Reach::Missing {
            return Ok((!may_publish).then_some(Lack::ToPublish));
        }
        let bind = |channel: Channel| async move {
            channel
                .queue_bind(
                    queue.into(),
                    exchange.into(),
                    "".into(),
                    Default::default(),
                    FieldTable::default(),
                )
                .await
        };
        let may_declare = reach(
            self.ask(declare(Default::default(), refused_argument("alternate-exchange"))).await?,
        ) != Reach::Forbidden;
        let may_bind = reach(self.ask(bind).await?) != Reach::Forbidden;
        Ok((!(may_publish && may_declare && may_bind)).then_some(Lack::ToBuild))
    }
}
