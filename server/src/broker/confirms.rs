//! Publishing a window of messages, and learning the fate of each.

use std::{collections::HashMap, time::Duration};

use futures_util::{
    StreamExt, TryFutureExt,
    future::{self, maybe_done},
    poll,
    stream::FuturesUnordered,
};
use lapin::{BasicProperties, Confirmation, options::BasicPublishOptions, types::ShortString};
use tokio_util::sync::CancellationToken;

use super::{Error, Publisher, wire};
use crate::message::{
    Content, Envelope,
    digest::{Digest, digest, digest_of},
    outgoing::ATTEMPT_HEADER,
};

const CONFIRM_PATIENCE: Duration = Duration::from_secs(30);
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(5);

/// What became of one publish.
#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Confirmed,
    /// No queue took it.
    Returned,
    /// The queue refused it.
    Nacked,
    NotSent(String),
    Unknown(String),
}

impl Publisher {
    /// Publishes each message once, in order, and waits until all are settled. There was no
    /// [objection](Self::objection) to any of them.
    pub async fn publish(&mut self, window: &[Content], shutdown: &CancellationToken) -> Vec<Fate> {
        let mut fates =
            vec![Fate::Unknown("The broker did not confirm it in time.".into()); window.len()];
        let mut returned = Vec::new();
        tokio::select! {
            () = self.send_and_confirm(window, &mut fates, &mut returned) => {}
            () = self.out_of_patience(shutdown) => {}
        }
        self.broken = fates.iter().any(|fate| matches!(fate, Fate::Unknown(_)));

        // lapin hands a return to whichever confirm comes next, so match them by attempt. If some
        // confirms never came, a return may have been left waiting for one of them.
        if self.broken && !returned.is_empty() {
            for fate in fates.iter_mut().filter(|fate| **fate == Fate::Confirmed) {
                *fate = Fate::Unknown(
                    "The connection failed while messages were being returned.".into(),
                );
            }
        }
        if !returned.is_empty() {
            let mut positions = HashMap::<_, Vec<_>>::new();
            for (position, content) in window.iter().enumerate() {
                positions.entry(identity(content)).or_default().push(position);
            }
            for content in &returned {
                if let Some(position) = positions.get_mut(&identity(content)).and_then(Vec::pop) {
                    fates[position] = Fate::Returned;
                }
            }
        }
        fates
    }

    async fn send_and_confirm(
        &self,
        window: &[Content],
        fates: &mut [Fate],
        returned: &mut Vec<Content>,
    ) {
        let mandatory = BasicPublishOptions { mandatory: true, immediate: false };
        // In any order: one queue that does not confirm must not put the others in doubt.
        let mut confirms = FuturesUnordered::new();
        for (Content { envelope, body }, fate) in window.iter().zip(fates) {
            match self.frames_for(envelope) {
                Ok((exchange, key, properties)) => {
                    let send =
                        self.confirming.basic_publish(exchange, key, mandatory, body, properties);
                    // The first poll queues its frames, which fixes the order without waiting.
                    let mut send = Box::pin(maybe_done(send));
                    let _ = poll!(&mut send);
                    confirms.push(async move {
                        send.as_mut().await;
                        let sent = send.as_mut().take_output().expect("the send was just awaited");
                        (future::ready(sent).try_flatten().await, fate)
                    });
                }
                Err(reason) => *fate = Fate::NotSent(reason.into()),
            }
        }
        while let Some((confirmation, fate)) = confirms.next().await {
            *fate = match &confirmation {
                Ok(Confirmation::Ack(_)) => Fate::Confirmed,
                Ok(Confirmation::Nack(_)) => Fate::Nacked,
                Ok(Confirmation::NotRequested) => {
                    Fate::Unknown("The broker sent no confirm.".into())
                }
                Err(error) => Fate::Unknown(Error::from(error.clone()).to_string()),
            };
            let came_back = confirmation.ok().and_then(Confirmation::take_message);
            returned
                .extend(came_back.map(|message| wire::content(message.delivery, &self.aliases)));
        }
    }

    fn frames_for(
        &self,
        envelope: &Envelope,
    ) -> Result<(ShortString, ShortString, BasicProperties), wire::Unsendable> {
        if !self.confirming.status().connected() {
            return Err("The connection to the broker was lost before it was sent.");
        }
        let short = |text| wire::short(text, &self.aliases);
        Ok((
            short(&envelope.exchange)?,
            short(&envelope.routing_key)?,
            wire::properties(envelope, &self.aliases)?,
        ))
    }

    /// An alarm only delays the confirms, so waiting it out leaves nothing in doubt.
    async fn out_of_patience(&self, shutdown: &CancellationToken) {
        let waiting = async {
            let mut unblocked_for = Duration::ZERO;
            while unblocked_for < CONFIRM_PATIENCE {
                let tick = Duration::from_secs(1);
                tokio::time::sleep(tick).await;
                let blocked = self.connection.status().blocked();
                unblocked_for = if blocked { Duration::ZERO } else { unblocked_for + tick };
            }
        };
        if shutdown.run_until_cancelled(waiting).await.is_none() {
            tokio::time::sleep(SHUTDOWN_PATIENCE).await;
        }
    }
}

/// What goes back to its dead-letter queue has no attempt id, and is known by the rest.
fn identity(Content { envelope, body }: &Content) -> Digest {
    let attempt = envelope.headers.text(ATTEMPT_HEADER);
    let route = (&envelope.exchange, &envelope.routing_key);
    digest(&[&digest_of(&(attempt, route, &envelope.properties)), body])
}
