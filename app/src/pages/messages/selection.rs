//! Which messages are ticked: some by hand, across pages, or all that match.

use std::collections::BTreeMap;

use leptos::prelude::*;
use nixie_api::{Message, MessageId, MessageState, Page};
use strum::VariantArray;

use crate::{
    plan::{ActionButtons, Plans, Selected},
    remote::Remote,
    words,
};

#[derive(Clone, Copy)]
pub struct Selection {
    query: Memo<String>,
    page: Remote<Page<Message>>,
    ticked: RwSignal<BTreeMap<MessageId, MessageState>>,
    all_matching: RwSignal<bool>,
    /// Where a shift-click's range starts.
    anchor: StoredValue<Option<MessageId>>,
}

impl Selection {
    pub fn new(query: Memo<String>, page: Remote<Page<Message>>) -> Self {
        let (ticked, all_matching, anchor) = Default::default();
        let selection = Self { query, page, ticked, all_matching, anchor };
        let plans: Plans = expect_context();
        Effect::new(move || {
            query.get();
            plans.started.track();
            selection.clear();
        });
        selection
    }

    pub fn has(self, id: MessageId) -> bool {
        self.all_matching.get() || self.ticked.read().contains_key(&id)
    }

    pub fn has_whole_page(self) -> bool {
        self.rows().iter().all(|(id, _)| self.has(*id))
    }

    pub fn toggle(self, id: MessageId, as_range: bool) {
        let from = self.anchor.write_value().replace(id).filter(|_| as_range).unwrap_or(id);
        self.tick(from.min(id)..=from.max(id), !self.has(id));
    }

    pub fn toggle_page(self) {
        self.tick(0..=MessageId::MAX, !self.has_whole_page());
    }

    fn tick(self, ids: std::ops::RangeInclusive<MessageId>, on: bool) {
        let rows = self.rows();
        let mut ticked = self.ticked.write();
        if std::mem::take(&mut *self.all_matching.write()) {
            *ticked = rows.iter().copied().collect();
        }
        for (id, state) in rows.into_iter().filter(|(id, _)| ids.contains(id)) {
            if on {
                ticked.insert(id, state)
            } else {
                ticked.remove(&id)
            };
        }
    }

    fn clear(self) {
        self.ticked.write().clear();
        self.all_matching.set(false);
    }

    fn rows(self) -> Vec<(MessageId, MessageState)> {
        let page = self.page.value.read();
        page.iter()
            .flat_map(|page| &page.items)
            .map(|message| (message.id, message.state))
            .collect()
    }

    fn total(self) -> i64 {
        self.page.value.read().as_ref().and_then(|page| page.total).unwrap_or(0)
    }
}

#[component]
pub fn SelectionBar(selection: Selection) -> impl IntoView {
    let Selection { query, ticked, all_matching, .. } = selection;
    let count =
        move || if all_matching.get() { selection.total() } else { ticked.read().len() as i64 };
    let selected = Signal::derive(move || match all_matching.get() {
        true => Selected::Query(query.get()),
        false => Selected::Ids(ticked.read().keys().copied().collect()),
    });
    let states = Memo::new(move |_| {
        let is_ticked = |state: &MessageState| ticked.read().values().any(|ticked| ticked == state);
        // Beyond this page there may be any state, unless the search names one.
        let any_state = all_matching.get() && !query.read().starts_with("state:");
        MessageState::VARIANTS
            .iter()
            .copied()
            .filter(|state| any_state || is_ticked(state))
            .collect::<Vec<_>>()
    });
    view! {
        <Show when=move || { count() > 0 }>
            <div class="selection" role="toolbar" aria-label="Selection">
                <strong>{move || format!("{} selected", words::number(count()))}</strong>
                <Show when=move || { count() < selection.total() }>
                    <button class="link" on:click=move |_| all_matching.set(true)>
                        {move || format!("Select all {} matching", words::number(selection.total()))}
                    </button>
                </Show>
                <button class="link" on:click=move |_| selection.clear()>"Clear"</button>
                <div class="controls">{move || view! { <ActionButtons states=states.get() selected /> }}</div>
            </div>
        </Show>
    }
}
