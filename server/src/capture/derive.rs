//! From what a message tells to the columns that are stored beside it.

use nixie_api::Target;

use crate::{
    message::{Content, dedup, digest::Digest, facts::Facts},
    store::Derived,
};

/// A second death inherits its key: it is the same work, even if an edit or a new id hides that.
pub fn derive<'a>(
    queue: &Target,
    content: &'a Content,
    facts: &'a Facts,
    inherited_key: Option<Digest>,
) -> Derived<'a> {
    let dedup_key = inherited_key.unwrap_or_else(|| facts.dedup_key(&content.body));
    let origin = Target { queue: facts.origin.clone().unwrap_or_default(), ..queue.clone() };
    Derived {
        facts,
        routing_key: facts.routing_key.as_ref().unwrap_or(&content.envelope.routing_key),
        group_key: facts.group_key(&queue.broker, &queue.vhost),
        dedup_key,
        twin_key: dedup::scoped(&dedup_key, &origin),
    }
}
