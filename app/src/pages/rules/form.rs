use leptos::{ev::SubmitEvent, prelude::*};
use nixie_api::{Action, Group, Page, RuleSettings};

use super::{Editing, open_matches};
use crate::{
    client,
    components::{Loaded, ProblemNote},
    links,
    remote::{Remote, Task, reload_all},
    words,
};

const MOST_GROUPS: usize = 5;

pub fn form(editing: Editing) -> Option<AnyView> {
    let (id, RuleSettings { name, query, action, delays }) = editing.get_untracked()?;
    let [name, query, action, delays] =
        [name, query, action.to_string(), delays.join(", ")].map(RwSignal::new);
    let (task, discards) = (Task::default(), move || action.get() == Action::Discard.to_string());
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        let settings = RuleSettings {
            name: name.get_untracked(),
            query: query.get_untracked(),
            action: if untrack(discards) { Action::Discard } else { Action::Replay },
            delays: delays.read_untracked().split([',', ';', '，']).map(String::from).collect(),
        };
        let save = async move {
            match id {
                Some(id) => client::put(&format!("/rules/{id}"), &settings).await,
                None => client::submit("/rules", &settings).await,
            }
        };
        task.run(save, move |()| {
            editing.set(None);
            reload_all();
        });
    };
    let choose = move |choice| {
        action.set(event_target_value(&choice));
        delays.set(if untrack(discards) { "0s" } else { "1m, 10m, 1h" }.into());
    };
    let groups = Remote::new(move || {
        links::with(
            "/groups",
            &[("q", Some(&open_matches(&query.read()))), ("limit", Some("1000"))],
        )
    });
    Some(view! {
        <form class="stack" on:submit=submit>
            <h2>{if id.is_some() { "Edit the rule" } else { "New rule" }}</h2>
            <label class="field">"Name"<input required maxlength="60" bind:value=name /></label>
            <label class="field">"Search"<input placeholder="origin:payments error:*Timeout*" spellcheck="false" autocapitalize="none" bind:value=query /></label>
            <label class="field">"Action"<select prop:value=action on:change=choose><option value="replay">"Replay"</option><option value="discard">"Discard"</option></select></label>
            <label class="field">{move || if discards() { "Delay" } else { "Delays, one for each try" }}<input bind:value=delays /></label>
            <div class="matches" role="status"><Loaded remote=groups children=preview /></div>
            <ProblemNote problem=task.problem />
            <footer>
                <button type="button" on:click=move |_| editing.set(None)>"Cancel"</button>
                <button class=move || if discards() { "danger" } else { "primary" }>"Save the rule"</button>
            </footer>
        </form>
    }.into_any())
}

fn preview(Page { items, next, .. }: Page<Group>) -> impl IntoView {
    let count = words::count(items.iter().map(|group| group.count).sum(), "open message");
    let line = |group: &Group| view! { <li>{format!("{} × {}", words::number(group.count), words::short_failure(&group.latest))}" "<span class="muted">{group.latest.origin.clone()}</span></li> };
    let (lines, rest) = (
        items.iter().take(MOST_GROUPS).map(line).collect_view(),
        items.len().saturating_sub(MOST_GROUPS),
    );
    view! {
        <p><strong>{next.map(|_| "Over ")}{count}</strong>" would fall under it now."</p>
        <ul>{lines}{(rest > 0).then(|| view! { <li class="muted">{format!("And {} more", words::count(rest as i64, "group"))}</li> })}</ul>
    }
}
