use leptos::prelude::*;
use nixie_api::{DiscrepancyState, Page, Reconciliation, RunRequest};

use crate::{
    client,
    components::{
        Asking, Badge, Button, Empty, Glyph, Loaded, Question, Table, Time, headings, use_toast,
    },
    links,
    remote::Remote,
    session::UNLIMITED_OPERATOR,
    words,
};

const COLUMNS: &[(&str, &str)] = &[
    ("Reconciliation", ""),
    ("Open", "count"),
    ("Last run", "name optional"),
    ("Schedule", "name extra"),
    ("Actions", "tools unlabelled"),
];

/// Its children follow it, unless there is nothing to tell of.
#[component]
pub fn Reconciliations(children: Children) -> impl IntoView {
    let remote = Remote::<Page<Reconciliation>>::new(|| "/reconciliations".into()).live();
    let is_empty =
        Memo::new(move |_| remote.value.read().as_ref().is_some_and(|page| page.items.is_empty()));
    // By name, so that news redraws only the row that it is about.
    let names = Memo::new(move |_| {
        Vec::from_iter(
            remote.value.get().into_iter().flat_map(|page| page.items).map(|one| one.name),
        )
    });
    let live_row = move |name: String| {
        let own = Memo::new(move |_| {
            remote.value.read().as_ref()?.items.iter().find(|one| one.name == name).cloned()
        });
        row(own)
    };
    view! {
        <Show when=move || remote.value.read().is_none()><Loaded remote children=|_| () /></Show>
        <Show when=move || is_empty.get()>
            <Empty glyph=Glyph::Ledger title="No reconciliations">
                "A message that was lost never reaches a dead-letter queue. Add [[reconciliations]] to the config file, and Nixie compares your systems on a schedule."
            </Empty>
        </Show>
        <section class="card flush" hidden=move || names.read().is_empty()>
            <Table class="reconciliations" head=|| headings(COLUMNS)><For each=move || names.get() key=String::clone children=live_row /></Table>
        </section>
        {children()}
    }
}

fn row(own: Memo<Option<Reconciliation>>) -> AnyView {
    let Some(Reconciliation { name, is_outbox_watch, schedule, .. }) = own.get_untracked() else {
        return ().into_any();
    };
    let (asking, toast) = (expect_context::<Asking>(), use_toast());
    let last = Memo::new(move |_| own.get()?.last_run);
    let path = format!("/reconciliations/{}/run", js_sys::encode_uri_component(&name));
    let run = move || {
        let path = path.clone();
        let submit = move |accept_shrinking| {
            let path = path.clone();
            async move { client::submit(&path, &RunRequest { accept_shrinking }).await }
        };
        match last.get_untracked().filter(|run| run.left_rows.is_some()).and_then(|run| run.problem)
        {
            Some(text) => asking.ask(
                Question { action: "Accept that, and run", text, field: None, is_dangerous: true },
                move |_| submit(true),
            ),
            None => toast.attempt(submit(false)),
        }
    };
    let of_it = |page: &str| links::to(&links::with(page, &[("reconciliation", Some(&name))]));
    let (ledger, runs) = (of_it("/ledger"), of_it("/ledger/runs"));
    view! {
        <tr>
            <td class="prose">
                <a href=ledger><strong>{name.clone()}</strong></a>" "{is_outbox_watch.then(|| view! { <span class="tag">"Outbox watch"</span> })}
                {move || last.get()?.problem.map(|problem| view! { <p class="muted">{problem}</p> })}
            </td>
            <td class="count">{move || Some(words::number(own.get()?.states.get(&DiscrepancyState::Open).copied().unwrap_or(0)))}</td>
            <td class="optional"><a href=runs>{move || last.get().map_or("Never".into_any(), |run| view! { <Badge word=run.state />" "<Time at=run.created_at /> }.into_any())}</a></td>
            <td class="extra">{schedule.unwrap_or("On request".into())}</td>
            <td class="work"><div class="controls"><Button label="Run now" needs=UNLIMITED_OPERATOR on_press=run /></div></td>
        </tr>
    }
    .into_any()
}
