//! Stores a message that Nixie built itself, as if it had come from a dead-letter queue.

use nixie_api::{MessageId, Target};

use super::delivery::Delivery;
use crate::{
    Nixie, Result,
    broker::Vhost,
    frameworks::BUILT_PREFIX,
    message::Content,
    now,
    query::Text,
    store::{Arrival, NewMessage, Writer},
};

pub async fn store(
    nixie: &Nixie,
    writer: &mut Writer,
    vhost: &Vhost,
    reconciliation: &str,
    content: Content,
) -> Result<MessageId> {
    let source = vhost.queue(&format!("{BUILT_PREFIX}{reconciliation}"));
    let queue = writer.register_source(&source).await?;
    let delivery = Delivery::read(nixie, &source, content);
    let derived = delivery.keys.columns(&source, delivery.inner(), &delivery.facts, None);
    let arrival = Arrival::new(queue, vhost.host(), now());
    let message = NewMessage { arrival, content: &delivery.received, derived, parent: None };
    let id = writer.insert_messages(&[message], Some(arrival.at)).await?;
    if !nixie.has_current_rules(writer).await? {
        writer.rebuild_from(id).await?;
    }
    Ok(id)
}

pub fn has_business_key(nixie: &Nixie, target: &Target, content: &Content) -> bool {
    let facts = nixie.frameworks.read(content, BUILT_PREFIX);
    let text = Text::of(content, &facts, &nixie.decoder);
    nixie
        .origins
        .of(target, None)
        .is_some_and(|origin| origin.business_key(&text, &facts).is_some())
}
