use leptos::prelude::*;
use nixie_api::{Alert, Delivery, Destination, Page};

use crate::{
    client,
    components::{
        Badge, Button, Empty, Glyph, ListTable, Loaded, Table, Time, Unseen, headings, use_toast,
    },
    links,
    list::{List, Row},
    remote::Remote,
    session::ADMIN,
    words,
};

const DESTINATIONS: &[(&str, &str)] =
    &[("Destination", ""), ("Takes", "optional"), ("Actions", "tools unlabelled")];
const ALERTS: &[(&str, &str)] = &[("Alert", ""), ("Delivery", ""), ("When", "time optional")];

pub fn alerts() -> AnyView {
    let table = |Page { items, .. }: Page<Destination>| {
        match items.is_empty() {
        true => view! { <Empty glyph=Glyph::Alerts title="No destinations">"Add [alerts] to the config file, for a webhook, Slack, Teams, DingTalk, WeCom, Feishu or email."</Empty> }.into_any(),
        false => view! { <Table class="destinations" head=|| headings(DESTINATIONS)>{items.into_iter().map(destination).collect_view()}</Table> }.into_any(),
    }
    };
    let list = List::new(|| "/alerts".into());
    let empty = || view! { <Empty glyph=Glyph::Alerts title="No alerts yet">"Each is listed here, with whether it arrived."</Empty> };
    view! {
        <section class="card flush">
            <header><h2>"Where alerts go"</h2></header>
            <Loaded remote=Remote::new(|| "/destinations".into()) children=table />
        </section>
        <section class="card flush">
            <header><h2>"Alerts"</h2><Unseen count=list.unseen() show=move || list.page.reload() /></header>
            <ListTable list class="alerts" head=|| headings(ALERTS) empty row />
        </section>
    }
    .into_any()
}

fn destination(Destination { name, kind, events }: Destination) -> AnyView {
    let (toast, own) = (use_toast(), name.clone());
    let test = move || {
        let name = own.clone();
        toast.attempt(async move {
            client::tell(&format!("/destinations/{}/test", js_sys::encode_uri_component(&name)))
                .await?;
            toast.show(format!("{name} took the test"));
            Ok(())
        });
    };
    let events = events.map_or("Every alert".into(), |events| {
        Vec::from_iter(events.iter().map(words::label)).join(", ")
    });
    view! {
        <tr>
            <td class="prose"><strong>{name}</strong>" "<span class="tag">{kind.to_string()}</span></td>
            <td class="prose optional">{events}</td>
            <td class="work"><div class="controls"><Button label="Send test" needs=ADMIN on_press=test /></div></td>
        </tr>
    }
    .into_any()
}

fn row(Row { item: Alert { title, text, path, at, deliveries, .. }, .. }: Row<Alert>) -> AnyView {
    let delivery = |Delivery { destination, state, problem, .. }| view! { <p><Badge word=state />" "{destination}" "<span class="muted">{problem}</span></p> };
    view! {
        <tr>
            <td class="prose"><a href=links::to(&path)><strong>{title}</strong></a><p class="muted multiline">{text}</p></td>
            <td class="prose">{deliveries.into_iter().map(delivery).collect_view()}</td>
            <td class="optional"><Time at /></td>
        </tr>
    }
    .into_any()
}
