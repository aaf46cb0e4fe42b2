use leptos::prelude::*;
use nixie_api::{Message, Properties};

use crate::{components::Time, links, search::terms};

/// Where it came from, and its AMQP properties. A value that can be searched for is a link.
#[component]
pub fn Facts(
    message: Message,
    business_key: Option<Vec<String>>,
    properties: Properties,
) -> impl IntoView {
    let number = |number: Option<u8>| number.map(|number| number.to_string());
    let facts = [
        ("Origin", Some("origin"), message.origin),
        ("Routing key", Some("key"), Some(message.routing_key)),
        ("Queue", Some("queue"), Some(message.queue)),
        ("Broker", None, Some(format!("{}, {}", message.broker, message.vhost))),
        ("Framework", Some("framework"), Some(message.framework)),
        ("Exception", None, message.failure.kind),
        ("Type", Some("type"), message.message_type),
        ("Message id", Some("message_id"), message.message_id),
        ("Business key", None, business_key.map(|values| values.join(" · "))),
        ("Correlation id", None, properties.correlation_id),
        ("Content type", None, properties.content_type),
        ("Encoding", None, properties.content_encoding),
        ("Delivery mode", None, number(properties.delivery_mode)),
        ("Priority", None, number(properties.priority)),
        ("Reply to", None, properties.reply_to),
        ("Expiration", None, properties.expiration),
        ("User id", None, properties.user_id),
        ("App id", None, properties.app_id),
        ("Cluster id", None, properties.cluster_id),
    ];
    let fact = |(name, field, value): (&'static str, Option<&str>, Option<String>)| {
        let value = value?;
        let value = match field {
            Some(field) => {
                view! { <a href=links::search(&terms::term(field, &value))>{value.clone()}</a> }
                    .into_any()
            }
            None => value.into_any(),
        };
        Some(view! { <dt>{name}</dt><dd>{value}</dd> })
    };
    let times = [
        ("Published", message.published_at),
        ("Failed", message.failed_at),
        ("Captured", Some(message.captured_at)),
    ];
    let time = |(name, at): (&'static str, Option<_>)| {
        at.map(|at| view! { <dt>{name}</dt><dd><Time at exact=true /></dd> })
    };
    view! {
        <section class="card">
            <h2>"Details"</h2>
            <dl class="facts">
                <dt>"Group"</dt><dd><a href=links::group(message.group_id)>{message.group_id}</a></dd>
                {facts.into_iter().map(fact).collect_view()}
                {times.map(time)}
            </dl>
        </section>
    }
}
