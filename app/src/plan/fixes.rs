//! The form that says what a repair does.

use leptos::{ev::SubmitEvent, prelude::*};
use nixie_api::{Fix, Header, HeaderType, HeaderValue, Json, JsonType};
use strum::VariantArray;

use super::Plans;
use crate::{
    client,
    components::{Glyph, Icon, ProblemNote},
    dom, words,
};

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
enum Kind {
    SetValue,
    AddIfMissing,
    RemoveValue,
    RenameField,
    ConvertValue,
    ReplaceText,
    SetHeader,
    ChangeHeader,
    RemoveHeader,
}

/// One fix as it is typed. What its three texts mean depends on its kind.
#[derive(Clone, Copy, PartialEq)]
struct Row {
    kind: RwSignal<Kind>,
    texts: [RwSignal<String>; 3],
}

impl Row {
    fn new(kind: Kind, texts: [String; 3]) -> Self {
        Self { kind: RwSignal::new(kind), texts: texts.map(RwSignal::new) }
    }

    fn of(fix: Fix) -> Self {
        let (none, json) = (String::new, |value: Json| value.as_str().to_owned());
        match fix {
            Fix::Set { path, value, only_if } => Self::new(
                Kind::SetValue,
                [path, json(value), only_if.map(json).unwrap_or_default()],
            ),
            Fix::Add { path, value } => Self::new(Kind::AddIfMissing, [path, json(value), none()]),
            Fix::Remove { path } => Self::new(Kind::RemoveValue, [path, none(), none()]),
            Fix::Rename { path, to } => Self::new(Kind::RenameField, [path, to, none()]),
            Fix::Convert { path, to } => {
                Self::new(Kind::ConvertValue, [path, none(), to.to_string()])
            }
            Fix::Replace { text, with } => Self::new(Kind::ReplaceText, [text, with, none()]),
            Fix::SetHeader(Header { name, value }) => {
                let text = match value.kind {
                    HeaderType::Array | HeaderType::Table => serde_json::json!(value).to_string(),
                    _ => value.value,
                };
                Self::new(Kind::SetHeader, [name, text, value.kind.to_string()])
            }
            Fix::ChangeHeader { name, from, to } => Self::new(Kind::ChangeHeader, [name, to, from]),
            Fix::RemoveHeader { name } => Self::new(Kind::RemoveHeader, [name, none(), none()]),
        }
    }

    /// The error is a sentence.
    fn fix(self) -> Result<Fix, String> {
        let [first, second, third] = self.texts.map(|text| text.get_untracked());
        Ok(match self.kind.get_untracked() {
            Kind::SetValue => {
                let only_if = (!third.trim().is_empty()).then(|| json(&third)).transpose()?;
                Fix::Set { path: first, value: json(&second)?, only_if }
            }
            Kind::AddIfMissing => Fix::Add { path: first, value: json(&second)? },
            Kind::RemoveValue => Fix::Remove { path: first },
            Kind::RenameField => Fix::Rename { path: first, to: second },
            Kind::ConvertValue => {
                Fix::Convert { path: first, to: third.parse().unwrap_or(JsonType::String) }
            }
            Kind::ReplaceText => Fix::Replace { text: first, with: second },
            Kind::SetHeader => {
                let value = match third.parse().unwrap_or(HeaderType::String) {
                    HeaderType::Array | HeaderType::Table => serde_json::from_str(&second)
                        .map_err(|_| {
                            format!("Write the value of {first} as the API spells a header.")
                        })?,
                    kind => HeaderValue::scalar(kind, second),
                };
                Fix::SetHeader(Header { name: first, value })
            }
            Kind::ChangeHeader => Fix::ChangeHeader { name: first, to: second, from: third },
            Kind::RemoveHeader => Fix::RemoveHeader { name: first },
        })
    }

    fn inputs(self) -> impl IntoView {
        let [first, second, third] = self.texts;
        let input = |text: RwSignal<String>, label: &'static str| {
            view! { <label class="field">{label}<input spellcheck="false" autocomplete="off" bind:value=text /></label> }.into_any()
        };
        // A text input would drop the line breaks.
        let lines = |text: RwSignal<String>, label: &'static str| {
            view! { <label class="field">{label}<textarea rows="1" spellcheck="false" bind:value=text></textarea></label> }.into_any()
        };
        let choice = |label: &'static str, words: Vec<&'static str>| {
            let option = |word| view! { <option value=word selected=third.get_untracked() == word>{word}</option> };
            let choose = move |change| third.set(event_target_value(&change));
            view! { <label class="field">{label}<select on:change=choose>{words.into_iter().map(option).collect_view()}</select></label> }.into_any()
        };
        match self.kind.get() {
            Kind::SetValue => vec![
                input(first, "Path"),
                input(second, "New value"),
                input(third, "Only if it is"),
            ],
            Kind::AddIfMissing => vec![input(first, "Path"), input(second, "New value")],
            Kind::RemoveValue => vec![input(first, "Path")],
            Kind::RenameField => vec![input(first, "Path"), input(second, "New name")],
            Kind::ConvertValue => vec![
                input(first, "Path"),
                choice("New type", JsonType::VARIANTS.iter().map(Into::into).collect()),
            ],
            Kind::ReplaceText => vec![lines(first, "Text"), lines(second, "New text")],
            Kind::SetHeader => {
                let types = HeaderType::VARIANTS.iter().map(Into::into).collect();
                vec![
                    input(first, "Header"),
                    lines(second, "New value"),
                    choice("Header type", types),
                ]
            }
            Kind::ChangeHeader => vec![
                input(first, "Header"),
                lines(second, "New value"),
                lines(third, "Only if it is"),
            ],
            Kind::RemoveHeader => vec![input(first, "Header")],
        }
    }
}

fn json(typed: &str) -> Result<Json, String> {
    Json::from_typed(typed).map_err(|mistake| format!("{typed} is not JSON: {mistake}."))
}

pub fn in_words(fix: &Fix) -> String {
    match fix {
        Fix::Set { path, value, only_if: None } => format!("Set {path} to {}", value.as_str()),
        Fix::Set { path, value, only_if: Some(old) } => {
            format!("Set {path} to {} where it is {}", value.as_str(), old.as_str())
        }
        Fix::Add { path, value } => format!("Set {path} to {} where it is missing", value.as_str()),
        Fix::Remove { path } => format!("Remove {path}"),
        Fix::Rename { path, to } => format!("Rename {path} to {to}"),
        Fix::Convert { path, to } => format!("Convert {path} to a {to}"),
        Fix::Replace { text, with } => format!("Replace {text:?} with {with:?}"),
        Fix::SetHeader(Header { name, value }) => {
            format!("Set the header {name} to {} ({})", value.value, value.kind)
        }
        Fix::ChangeHeader { name, from, to } => {
            format!("Set the header {name} to {to:?} where it is {from:?}")
        }
        Fix::RemoveHeader { name } => format!("Remove the header {name}"),
    }
}

/// `unplanned` tells that something else is typed than the plan has.
#[component]
pub fn Fixes(fixes: Vec<Fix>, plans: Plans, unplanned: RwSignal<bool>) -> impl IntoView {
    let (owner, blank) = (Owner::current(), || Row::new(Kind::SetValue, Default::default()));
    unplanned.set(fixes.is_empty());
    let rows =
        if fixes.is_empty() { vec![blank()] } else { fixes.into_iter().map(Row::of).collect() };
    let (rows, problem) = (RwSignal::new(rows), RwSignal::new(None));
    let add = move |_| {
        rows.write().extend(owner.as_ref().map(|owner| owner.with(blank)));
        unplanned.set(true);
    };
    let preview = move |event: SubmitEvent| {
        event.prevent_default();
        match rows.get_untracked().into_iter().map(Row::fix).collect::<Result<Vec<_>, _>>() {
            Ok(fixes) => plans.request.update(|request| {
                request.iter_mut().for_each(|request| request.fixes.clone_from(&fixes))
            }),
            Err(mistake) => problem.set(Some(client::problem(mistake))),
        }
    };
    let row = move |row: Row| {
        let option = |kind: &Kind| {
            let word: &str = kind.into();
            view! { <option value=word selected={*kind == row.kind.get_untracked()}>{words::label(kind)}</option> }
        };
        let choose = move |change| {
            row.texts[2].set(String::new());
            row.kind.set(event_target_value(&change).parse().unwrap_or(Kind::SetValue));
        };
        let remove = move |_| {
            rows.write().retain(|other| *other != row);
            unplanned.set(true);
        };
        view! {
            <li>
                <select aria-label="Kind of change" on:change=choose>{Kind::VARIANTS.iter().map(option).collect_view()}</select>
                {move || row.inputs()}
                <button type="button" class="quiet" aria-label="Remove this change" on:click=remove><Icon glyph=Glyph::Close /></button>
            </li>
        }
    };
    Effect::new(move || {
        if let Some(first) = dom::find(".fixes input").filter(|_| unplanned.get_untracked()) {
            dom::focus_in_place(&first);
        }
    });
    view! {
        <form class="stack fixes" on:submit=preview on:input=move |_| unplanned.set(true)>
            <ul><For each=move || rows.get() key=|row| row.kind children=row /></ul>
            <ProblemNote problem />
            <div class="controls">
                <button type="button" class="link" on:click=add>"Add a change"</button>
                <span class="muted">"A path is like " <code>"lines.0.sku"</code> ". Put a number in quotes to make it text."</span>
                <button class:primary=unplanned>"Preview"</button>
            </div>
        </form>
    }
}
