//! What Nixie does by itself: its rules, and the alerts that it sends.

mod alerts;
mod form;

use leptos::prelude::*;
use nixie_api::{Action, Page, Reason, Rule, RuleId, RuleSettings};

use crate::{
    client,
    components::{
        Asking, Badge, Button, Empty, Glyph, Loaded, Modal, PageTitle, Question, Table, headings,
        use_toast,
    },
    links,
    remote::Remote,
    session::{UNLIMITED_OPERATOR, unless_limited},
    words,
};

const COLUMNS: &[(&str, &str)] = &[
    ("Rule", ""),
    ("State", "state optional"),
    ("Waiting", "count optional"),
    ("Done", "count extra"),
    ("Died again", "count extra"),
    ("Actions", "tools unlabelled"),
];

/// The rule in the form, with its id unless it is new.
type Editing = RwSignal<Option<(Option<RuleId>, RuleSettings)>>;

#[component]
pub fn Rules() -> impl IntoView {
    view! { <header class="page"><PageTitle text="Rules and alerts" /></header>{unless_limited(|| (rules(), alerts::alerts()).into_any())} }
}

fn rules() -> AnyView {
    let (remote, editing) =
        (Remote::<Page<Rule>>::new(|| "/rules".into()).live(), Editing::default());
    let add = move || {
        let delays = ["1m", "10m", "1h"].map(String::from).into();
        editing.set(Some((
            None,
            RuleSettings {
                name: String::new(),
                query: String::new(),
                action: Action::Replay,
                delays,
            },
        )));
    };
    let table = move |Page { items, .. }: Page<Rule>| {
        match items.is_empty() {
        true => view! { <Empty glyph=Glyph::Rules title="No rules">"A rule replays passing failures after a backoff, or discards known noise."</Empty> }.into_any(),
        false => view! { <Table class="rules" head=|| headings(COLUMNS)>{items.into_iter().map(|rule| row(rule, editing)).collect_view()}</Table> }.into_any(),
    }
    };
    view! {
        <section class="card flush">
            <header><h2>"Rules"</h2><div class="controls"><Button label="New rule" glyph=Glyph::Add needs=UNLIMITED_OPERATOR on_press=add /></div></header>
            <Loaded remote children=table />
        </section>
        <Modal label="Rule".to_owned() class="question" is_open=Signal::derive(move || editing.read().is_some()) close=move || editing.set(None)>
            {form::form(editing)}
        </Modal>
    }
    .into_any()
}

fn row(
    Rule { id, settings, paused, waiting, done, failed_again, operation_id, .. }: Rule,
    editing: Editing,
) -> AnyView {
    let (asking, toast, is_paused) = (expect_context::<Asking>(), use_toast(), paused.is_some());
    let RuleSettings { name, query, action, delays } = settings.clone();
    let switch = move || {
        let path = format!("/rules/{id}/{}", if is_paused { "resume" } else { "pause" });
        toast.attempt(async move { client::submit(&path, &Reason::default()).await });
    };
    let text = format!("{name} does nothing more. An operation that it has started goes on.");
    let delete = move || {
        let question = Question {
            action: "Delete the rule",
            text: text.clone(),
            field: None,
            is_dangerous: true,
        };
        asking.ask(question, move |_| async move { client::delete(&format!("/rules/{id}")).await });
    };
    let matches = links::search(&open_matches(&query));
    view! {
        <tr data-row="" tabindex="-1">
            <td class="prose">
                <strong>{name}</strong>
                <p class="muted">
                    {words::verb(action).0}" "<a href=matches>{if query.is_empty() { "every message".into() } else { query }}</a>" after "{delays.join(", ")}". "
                    {operation_id.map(|id| view! { <a href=links::operation(id)>"Last operation"</a> })}
                </p>
                {paused.map(|why| view! { <p class="muted">{why}</p> })}
            </td>
            <td class="optional"><Badge word=if is_paused { "paused" } else { "running" } /></td>
            <td class="count optional">{words::number(waiting)}</td>
            <td class="count extra">{words::number(done)}</td>
            <td class="count extra">{words::number(failed_again)}</td>
            <td class="work">
                <div class="controls">
                    <Button label=if is_paused { "Resume" } else { "Pause" } glyph=if is_paused { Glyph::Resume } else { Glyph::Pause } class="icon-only" needs=UNLIMITED_OPERATOR on_press=switch />
                    <Button label="Edit" glyph=Glyph::Edit class="icon-only" key="e" needs=UNLIMITED_OPERATOR on_press=move || editing.set(Some((Some(id), settings.clone()))) />
                    <Button label="Delete" glyph=Glyph::Discard class="icon-only" needs=UNLIMITED_OPERATOR on_press=delete />
                </div>
            </td>
        </tr>
    }
    .into_any()
}

fn open_matches(query: &str) -> String {
    crate::search::terms::narrowed(query, "state:open")
}
