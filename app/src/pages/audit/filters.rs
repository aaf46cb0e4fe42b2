//! The audit's filters. The URL holds them as the API takes them.

use leptos::{ev::SubmitEvent, prelude::*};
use nixie_api::AuditAction;
use strum::VariantArray;

use crate::{components::time, links, words};

const NAMES: [&str; 7] = ["actor", "action", "since", "until", "message", "key", "operation"];

#[derive(Clone, Copy)]
pub struct Filters([Memo<Option<String>>; 7]);

impl Filters {
    pub fn of_page() -> Self {
        Self(NAMES.map(links::use_parameter))
    }

    pub fn applied_to(self, path: &str) -> String {
        with(path, &self.0.map(|value| value.get()))
    }

    pub fn form(self) -> impl IntoView {
        let [actor, action, since, until, subject] = [(); 5].map(|()| RwSignal::new(String::new()));
        Effect::new(move || {
            let [by, what, from, to, message, key, _] = self.0.map(|value| value.get());
            let local = |time: Option<String>| time::from_input(&time?).map(time::to_input);
            let values =
                [by, what, local(from), local(to), message.map(|id| format!("#{id}")).or(key)];
            for (field, value) in [actor, action, since, until, subject].into_iter().zip(values) {
                field.set(value.unwrap_or_default());
            }
        });
        let apply = move || {
            let typed = |field: RwSignal<String>| {
                Some(field.read_untracked().trim().to_owned()).filter(|text| !text.is_empty())
            };
            let instant = |field| Some(time::from_input(&typed(field)?)?.to_string());
            let message = typed(subject)
                .and_then(|text| Some(text.strip_prefix('#')?.parse::<i64>().ok()?.to_string()));
            let key = typed(subject).filter(|_| message.is_none());
            let values = [
                typed(actor),
                typed(action),
                instant(since),
                instant(until),
                message,
                key,
                self.0[6].get_untracked(),
            ];
            links::go(&links::to(&with("/audit", &values)));
        };
        let option = |action: &AuditAction| view! { <option value=action.to_string()>{words::label(action)}</option> };
        let is_filtered = move || self.0.iter().any(|value| value.read().is_some());
        view! {
            <form class="filters" on:submit=move |event: SubmitEvent| { event.prevent_default(); apply() }>
                <label class="field wide">"Message or business key"<input placeholder="#123, or ORD-10293" data-key="/" bind:value=subject /></label>
                <label class="field">"Actor"<input placeholder="Anyone" autocapitalize="none" bind:value=actor /></label>
                <label class="field">
                    "Action"
                    <select prop:value=action on:change=move |choice| { action.set(event_target_value(&choice)); apply() }><option value="">"Any"</option>{AuditAction::VARIANTS.iter().map(option).collect_view()}</select>
                </label>
                <label class="field">"From, in local time"<input type="datetime-local" step="any" bind:value=since /></label>
                <label class="field">"Until"<input type="datetime-local" step="any" bind:value=until /></label>
                <button>"Filter"</button>
                {move || self.0[6].get().map(|id| view! { <span class="tag">{format!("Operation {id}")}</span> })}
                <a class="button quiet" href=links::to("/audit") hidden=move || !is_filtered()>"Clear"</a>
            </form>
        }
    }
}

fn with(path: &str, values: &[Option<String>; 7]) -> String {
    links::with(path, &Vec::from_iter(NAMES.into_iter().zip(values.iter().map(Option::as_deref))))
}
