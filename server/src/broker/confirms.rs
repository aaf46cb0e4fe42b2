//! Publishing a window of messages, and learning the fate of each.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::{
    FutureExt, StreamExt,
    future::{self, BoxFuture},
    stream::FuturesUnordered,
};
use lapin::{
    BasicProperties, Channel, Confirmation, ConnectionStatus, options::BasicPublishOptions,
    types::ShortString,
};
use tokio_util::sync::CancellationToken;

use super::{Error, aliases::Aliases, wire};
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
    /// It was not published, and can be later.
    Withheld,
    Unsendable(String),
    Unknown(String),
}

/// The channel that a [connection](super::Publisher) publishes on. It never reconnects.
#[derive(Clone)]
pub struct Outlet {
    pub(super) channel: Channel,
    pub(super) connection: ConnectionStatus,
    pub(super) aliases: Arc<Aliases>,
}

impl Outlet {
    pub fn is_blocked(&self) -> bool {
        self.connection.blocked()
    }

    pub fn flight(&self) -> Flight<'_> {
        Flight {
            outlet: self,
            contents: Vec::new(),
            fates: Vec::new(),
            confirms: FuturesUnordered::new(),
        }
    }

    fn frames_for(
        &self,
        envelope: &Envelope,
    ) -> Result<(ShortString, ShortString, BasicProperties), wire::Unsendable> {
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
                unblocked_for =
                    if self.is_blocked() { Duration::ZERO } else { unblocked_for + tick };
            }
        };
        if shutdown.run_until_cancelled(waiting).await.is_none() {
            tokio::time::sleep(SHUTDOWN_PATIENCE).await;
        }
    }
}

/// Messages that are published and settled together.
pub struct Flight<'a> {
    outlet: &'a Outlet,
    contents: Vec<Arc<Content>>,
    fates: Vec<Fate>,
    /// In any order: one queue that does not confirm must not put the others in doubt.
    confirms: FuturesUnordered<BoxFuture<'a, (usize, lapin::Result<Confirmation>)>>,
}

impl Flight<'_> {
    /// Publishes it once, behind those before it. There was no [objection](super::Publisher::objection) to it.
    pub fn send(&mut self, content: Content) {
        if !self.outlet.channel.status().connected() {
            return self.withhold(content);
        }
        let (exchange, key, properties) = match self.outlet.frames_for(&content.envelope) {
            Ok(frames) => frames,
            Err(reason) => return self.pass_over(content, Fate::Unsendable(reason.into())),
        };
        let (channel, position, content) =
            (&self.outlet.channel, self.fates.len(), Arc::new(content));
        self.contents.push(content.clone());
        self.fates.push(Fate::Unknown("The broker did not confirm it in time.".into()));
        let mandatory = BasicPublishOptions { mandatory: true, immediate: false };
        let confirm = async move {
            channel.basic_publish(exchange, key, mandatory, &content.body, properties).await?.await
        };
        let mut confirm = confirm.map(move |confirmation| (position, confirmation)).boxed();
        // The first poll queues its frames, which fixes the order without waiting.
        let at_once = (&mut confirm).now_or_never();
        self.confirms.push(at_once.map_or(confirm, |failure| future::ready(failure).boxed()));
    }

    pub fn withhold(&mut self, content: Content) {
        self.pass_over(content, Fate::Withheld);
    }

    fn pass_over(&mut self, content: Content, fate: Fate) {
        self.contents.push(content.into());
        self.fates.push(fate);
    }

    /// Waits until all are settled, and returns their fates in order. After an unknown one, use another connection.
    pub async fn land(mut self, shutdown: &CancellationToken) -> Vec<Fate> {
        let (outlet, mut returned) = (self.outlet, Vec::new());
        tokio::select! {
            () = self.await_confirms(&mut returned) => {}
            () = outlet.out_of_patience(shutdown) => {}
        }
        if !returned.is_empty() {
            self.match_returns(&returned);
        }
        self.fates
    }

    async fn await_confirms(&mut self, returned: &mut Vec<Content>) {
        while let Some((position, confirmation)) = self.confirms.next().await {
            self.fates[position] = match &confirmation {
                Ok(Confirmation::Ack(_)) => Fate::Confirmed,
                Ok(Confirmation::Nack(_)) => Fate::Nacked,
                Ok(Confirmation::NotRequested) => {
                    Fate::Unknown("The broker sent no confirm.".into())
                }
                Err(error) => Fate::Unknown(Error::from(error.clone()).to_string()),
            };
            let came_back = confirmation.ok().and_then(Confirmation::take_message);
            returned.extend(came_back.map(|one| wire::content(one.delivery, &self.outlet.aliases)));
        }
    }

    /// lapin hands a return to whichever confirm comes next, so match them by attempt. If some
    /// confirms never came, a return may have been left waiting for one of them.
    fn match_returns(&mut self, returned: &[Content]) {
        if self.fates.iter().any(|fate| matches!(fate, Fate::Unknown(_))) {
            let why = "The connection failed while messages were being returned.";
            for fate in self.fates.iter_mut().filter(|fate| **fate == Fate::Confirmed) {
                *fate = Fate::Unknown(why.into());
            }
        }
        let mut positions = HashMap::<_, Vec<_>>::new();
        for (position, (content, fate)) in self.contents.iter().zip(&self.fates).enumerate() {
            if !matches!(fate, Fate::Withheld | Fate::Unsendable(_)) {
                positions.entry(identity(content)).or_default().push(position);
            }
        }
        for content in returned {
            if let Some(position) = positions.get_mut(&identity(content)).and_then(Vec::pop) {
                self.fates[position] = Fate::Returned;
            }
        }
    }
}

/// What goes back to its dead-letter queue has no attempt id, and is known by the rest.
fn identity(Content { envelope, body }: &Content) -> Digest {
    let attempt = envelope.headers.text(ATTEMPT_HEADER);
    let route = (&envelope.exchange, &envelope.routing_key);
    digest(&[&digest_of(&(attempt, route, &envelope.properties)), body])
}
