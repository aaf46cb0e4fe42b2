//! The typed header editor. Only the rows that someone changed are sent.

use leptos::prelude::*;
use nixie_api::{Edit, Header, HeaderType, HeaderValue};
use strum::VariantArray;

use crate::components::{Glyph, Icon};

#[derive(Clone, Copy)]
struct Row {
    key: usize,
    name: RwSignal<String>,
    kind: RwSignal<String>,
    /// An array or a table is edited as JSON, in the API's form.
    text: RwSignal<String>,
}

#[derive(Clone, Copy)]
pub struct HeaderRows {
    original: StoredValue<Vec<Header>>,
    rows: RwSignal<Vec<Row>>,
    next_key: StoredValue<usize>,
    /// A row outlives the button that added it.
    owner: StoredValue<Owner>,
}

impl HeaderRows {
    pub fn new(headers: Vec<Header>) -> Self {
        let (rows, next_key) = Default::default();
        let editor = Self {
            original: StoredValue::new(headers.clone()),
            rows,
            next_key,
            owner: StoredValue::new(Owner::current().unwrap_or_default()),
        };
        headers.into_iter().for_each(|header| editor.add(header));
        editor
    }

    fn add(self, Header { name, value }: Header) {
        let kind = value.kind.to_string();
        let text = match value.kind {
            HeaderType::Array => serde_json::to_string(&value.items).unwrap_or_default(),
            HeaderType::Table => serde_json::to_string(&value.fields).unwrap_or_default(),
            _ => value.value,
        };
        self.add_typed([name, kind, text]);
    }

    pub fn typed(self) -> Vec<[String; 3]> {
        self.rows
            .read()
            .iter()
            .map(|row| [row.name, row.kind, row.text].map(|field| field.get()))
            .collect()
    }

    pub fn restore(self, typed: Vec<[String; 3]>) {
        self.rows.write().clear();
        typed.into_iter().for_each(|row| self.add_typed(row));
    }

    fn add_typed(self, typed: [String; 3]) {
        let [name, kind, text] = self.owner.read_value().with(|| typed.map(RwSignal::new));
        *self.next_key.write_value() += 1;
        self.rows.write().push(Row { key: self.next_key.get_value(), name, kind, text });
    }

    /// The difference from the original, as the API takes it.
    pub fn edit(self) -> Result<Edit, String> {
        let original = self.original.read_value();
        let rows = self
            .rows
            .get()
            .into_iter()
            .filter(|row| !(row.name.read().is_empty() && row.text.read().is_empty()));
        let mut headers: Vec<Header> = Vec::new();
        for header in rows.map(Row::header) {
            let header = header?;
            if header.name.is_empty() && !original.contains(&header) {
                return Err("A header has a value but no name.".into());
            }
            if headers.iter().any(|other| other.name == header.name) {
                return Err(format!("The header {:?} is there twice.", header.name));
            }
            headers.push(header);
        }
        let is_gone = |old: &&Header| headers.iter().all(|header| header.name != old.name);
        let remove_headers = original.iter().filter(is_gone).map(|old| old.name.clone()).collect();
        headers.retain(|header| !original.contains(header));
        Ok(Edit { set_headers: headers, remove_headers, ..Edit::default() })
    }

    pub fn view(self) -> impl IntoView {
        let option = |kind: &HeaderType| view! { <option value=kind.to_string()>{kind.to_string()}</option> };
        let row = move |Row { key, name, kind, text }| {
            view! {
                <li>
                    <input aria-label="Header name" placeholder="Name" spellcheck="false" bind:value=name />
                    <select aria-label="Header type" bind:value=kind>{HeaderType::VARIANTS.iter().map(option).collect_view()}</select>
                    <textarea aria-label="Header value" placeholder="Value" rows="1" spellcheck="false" bind:value=text></textarea>
                    <button type="button" class="quiet" aria-label="Remove header" on:click=move |_| self.rows.write().retain(|row| row.key != key)>
                        <Icon glyph=Glyph::Close />
                    </button>
                </li>
            }
        };
        let add = move |_| {
            self.add(Header {
                name: String::new(),
                value: HeaderValue::scalar(HeaderType::String, ""),
            })
        };
        view! {
            <ul class="header-rows"><For each=move || self.rows.get() key=|row| row.key children=row /></ul>
            <button type="button" on:click=add>"Add a header"</button>
        }
    }
}

impl Row {
    fn header(self) -> Result<Header, String> {
        let (name, text) = (self.name.get(), self.text.get());
        let kind = self.kind.read().parse().unwrap_or(HeaderType::String);
        let empty = HeaderValue::scalar(kind, "");
        let value = match kind {
            HeaderType::Array => {
                serde_json::from_str(&text).map(|items| HeaderValue { items, ..empty })
            }
            HeaderType::Table => {
                serde_json::from_str(&text).map(|fields| HeaderValue { fields, ..empty })
            }
            _ => Ok(HeaderValue::scalar(kind, text)),
        };
        let example = if kind == HeaderType::Table { r#""name": "a", "# } else { "" };
        match value {
            Ok(value) => Ok(Header { name, value }),
            Err(_) => Err(format!(
                r#"The header {name:?} takes JSON such as [{{{example}"type": "i32", "value": "1"}}]."#
            )),
        }
    }
}
