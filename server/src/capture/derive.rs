//! From what a message tells to the columns that are stored beside it.

use std::{
    ops::Deref,
    panic::{AssertUnwindSafe, catch_unwind},
};

use nixie_api::{MessageId, Target};

use crate::{
    Nixie, Result,
    message::{Content, dedup, digest::Digest, facts::Facts},
    origins::Origin,
    query::{Sieve, Text},
    store::{Derived, Writer},
};

/// What takes work to find, and so is found before the transaction.
#[derive(Default)]
pub struct Keys {
    pub own: Digest,
    pub group: Digest,
    business: Option<Digest>,
    ordering: Option<Digest>,
    /// Set if it holds any secret.
    pub masked_facts: Option<Box<Facts>>,
}

impl Keys {
    /// Never fails: a message that cannot be understood is still stored.
    pub fn of(nixie: &Nixie, queue: &Target, content: &Content, facts: &Facts) -> Self {
        let own = facts.dedup_key(&content.body);
        let find = AssertUnwindSafe(|| {
            let origin = nixie.origin(queue, facts.origin.as_ref());
            let origin = origin.as_ref();
            let text = Text::of(content, facts, &nixie.decoder);
            let masked_facts = masked(nixie, content, facts);
            Self {
                own,
                group: masked_facts
                    .as_deref()
                    .unwrap_or(facts)
                    .group_key(&queue.broker, &queue.vhost),
                masked_facts,
                business: origin.and_then(|origin| origin.business_key(&text, facts)),
                ordering: origin.and_then(|origin| origin.ordering_key(&text, facts)),
            }
        });
        let unknown = || Facts {
            framework: facts.framework.clone(),
            origin: facts.origin.clone(),
            ..Facts::default()
        };
        catch_unwind(find).unwrap_or_else(|_| Self {
            own,
            group: unknown().group_key(&queue.broker, &queue.vhost),
            masked_facts: Some(unknown().into()),
            ..Self::default()
        })
    }

    /// A second death inherits its key: it is the same work, even if an edit or a new id hides that.
    pub fn columns<'a>(
        &'a self,
        queue: &Target,
        content: &'a Content,
        facts: &'a Facts,
        inherited_key: Option<Digest>,
    ) -> Derived<'a> {
        let (dedup_key, facts) =
            (inherited_key.unwrap_or(self.own), self.masked_facts.as_deref().unwrap_or(facts));
        let origin = Target { queue: facts.origin.clone().unwrap_or_default(), ..queue.clone() };
        Derived {
            facts,
            routing_key: facts.routing_key.as_ref().unwrap_or(&content.envelope.routing_key),
            group_key: self.group,
            dedup_key,
            business_key: self.business,
            twin_key: dedup::scoped(&self.business.unwrap_or(dedup_key), &origin),
            order_key: self.ordering.map(|key| dedup::scoped(&key, &origin)),
        }
    }
}

fn masked(nixie: &Nixie, content: &Content, facts: &Facts) -> Option<Box<Facts>> {
    let mut masker = nixie.mask.masker();
    masker.learn(&nixie.decoder.show(content)).then(|| {
        let routing_key =
            facts.routing_key.clone().or_else(|| Some(content.envelope.routing_key.clone()));
        let mut facts = Facts { routing_key, payload: None, ..facts.clone() };
        masker.cover_facts(&mut facts);
        facts.into()
    })
}

/// The ordering key that an edit gives a message. Without one, it keeps the one it had.
pub fn edited_order_key(
    nixie: &Nixie,
    queue: &Target,
    origin: Option<&String>,
    edited: &Content,
) -> Option<Digest> {
    let entry = nixie.origin(queue, origin).filter(Origin::is_ordered)?;
    let facts = nixie.frameworks.read(edited, &queue.queue);
    let key = entry.ordering_key(&Text::of(edited, &facts, &nixie.decoder), &facts)?;
    Some(dedup::scoped(&key, &Target { queue: origin?.clone(), ..queue.clone() }))
}

/// For the messages from that one on, which were just stored. If another replica has brought other rules,
/// they are to be read again. Without a sieve, searches read them until they are indexed.
pub async fn make_searchable(
    nixie: &Nixie,
    writer: &mut Writer,
    first_id: MessageId,
    sieve: Option<impl Future<Output: Deref<Target = Sieve>>>,
) -> Result<()> {
    if !nixie.has_current_rules(writer).await? {
        writer.rebuild_from(first_id).await?;
    } else if let Some(sieve) = sieve {
        writer.insert_sieve(first_id, &*sieve.await).await?;
    }
    Ok(())
}
