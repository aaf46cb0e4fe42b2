//! Which messages are ticked: some by hand, across pages, or all that match but for some.

use std::{collections::BTreeMap, ops::RangeInclusive};

use leptos::prelude::*;
use nixie_api::{Message, MessageId, MessageState, Page};
use strum::VariantArray;

use crate::{
    links,
    plan::{ActionButtons, Plans, Selected},
    remote::Remote,
    words,
};

#[derive(Clone, Default)]
struct Ticks {
    /// The search that they were made in.
    query: String,
    /// Whether every match is selected. If so, `toggled` holds the exceptions.
    all_matching: bool,
    toggled: BTreeMap<MessageId, MessageState>,
    /// Where a shift-click's range starts.
    anchor: Option<MessageId>,
}

thread_local! {
    /// Outlives the list, so that one can look at a message and come back.
    static TICKS: ArcRwSignal<Ticks> = ArcRwSignal::default();
}

#[derive(Clone, Copy)]
pub struct Selection {
    page: Remote<Page<Message>>,
    ticks: RwSignal<Ticks>,
}

impl Selection {
    pub fn new(query: Memo<String>, page: Remote<Page<Message>>) -> Self {
        let selection = Self { page, ticks: TICKS.with(Clone::clone).into() };
        let plans: Plans = expect_context();
        Effect::new(move || {
            let query = query.get();
            if query != selection.ticks.read_untracked().query {
                selection.ticks.set(Ticks { query, ..Ticks::default() });
            }
        });
        Effect::watch(move || plans.started.track(), move |(), _, _| selection.reset(false), false);
        selection
    }

    pub fn has(self, id: MessageId) -> bool {
        let ticks = self.ticks.read();
        ticks.all_matching != ticks.toggled.contains_key(&id)
    }

    pub fn has_whole_page(self) -> bool {
        self.rows().iter().all(|(id, _)| self.has(*id))
    }

    pub fn toggle(self, id: MessageId, as_range: bool) {
        let from = self.ticks.write().anchor.replace(id).filter(|_| as_range).unwrap_or(id);
        self.tick(from.min(id)..=from.max(id), !self.has(id));
    }

    pub fn toggle_page(self) {
        self.tick(0..=MessageId::MAX, !self.has_whole_page());
    }

    fn tick(self, ids: RangeInclusive<MessageId>, on: bool) {
        let mut ticks = self.ticks.write();
        for (id, state) in self.rows().into_iter().filter(|(id, _)| ids.contains(id)) {
            if on == ticks.all_matching {
                ticks.toggled.remove(&id)
            } else {
                ticks.toggled.insert(id, state)
            };
        }
    }

    fn reset(self, all_matching: bool) {
        let mut ticks = self.ticks.write();
        ticks.all_matching = all_matching;
        ticks.toggled.clear();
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

    fn count(self) -> i64 {
        let ticks = self.ticks.read();
        let toggled = ticks.toggled.len() as i64;
        if ticks.all_matching { self.total() - toggled } else { toggled }
    }

    fn selected(self) -> Selected {
        let Ticks { query, all_matching, toggled, .. } = self.ticks.get();
        let exceptions: Vec<_> = toggled.keys().map(|id| format!("-#{id}")).collect();
        match all_matching {
            true if exceptions.is_empty() => Selected::Query(query),
            true => Selected::Query(links::narrowed(&query, &exceptions.join(" "))),
            false => Selected::Ids(toggled.into_keys().collect()),
        }
    }

    /// Beyond this page there may be any state, unless the search names one.
    fn may_hold(self, state: MessageState) -> bool {
        let ticks = self.ticks.read();
        match ticks.all_matching {
            true => {
                !ticks.query.starts_with("state:") || self.rows().iter().any(|row| row.1 == state)
            }
            false => ticks.toggled.values().any(|ticked| *ticked == state),
        }
    }
}

#[component]
pub fn SelectionBar(selection: Selection) -> impl IntoView {
    let selected = Signal::derive(move || selection.selected());
    let states = Memo::new(move |_| {
        Vec::from_iter(
            MessageState::VARIANTS.iter().copied().filter(|state| selection.may_hold(*state)),
        )
    });
    view! {
        <Show when=move || { selection.count() > 0 }>
            <div class="selection" role="toolbar" aria-label="Selection">
                <strong>{move || format!("{} selected", words::number(selection.count()))}</strong>
                <Show when=move || { selection.count() < selection.total() }>
                    <button class="link" on:click=move |_| selection.reset(true)>
                        {move || format!("Select all {} matching", words::number(selection.total()))}
                    </button>
                </Show>
                <button class="link" on:click=move |_| selection.reset(false)>"Clear"</button>
                <div class="controls">{move || view! { <ActionButtons states=states.get() selected /> }}</div>
            </div>
        </Show>
    }
}
