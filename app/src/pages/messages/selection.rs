//! Which messages are ticked: some by hand, across pages, or all that match but for some.

use std::{collections::BTreeMap, ops::RangeInclusive};

use leptos::prelude::*;
use nixie_api::{Message, MessageId, MessageState};
use strum::VariantArray;

use crate::{
    components::Button,
    links,
    list::List,
    plan::{ActionButtons, Plans, Selected},
    search::terms,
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
    list: List<Message>,
    ticks: RwSignal<Ticks>,
}

impl Selection {
    pub fn new(query: Memo<String>, list: List<Message>) -> Self {
        let selection = Self { list, ticks: TICKS.with(Clone::clone).into() };
        let plans: Plans = expect_context();
        Effect::new(move || {
            let query = query.get();
            // The URL may already be that of the next page.
            let is_here = untrack(links::path) == links::to("/messages");
            if is_here && query != selection.ticks.read_untracked().query {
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
        let rows = self.rows();
        !rows.is_empty() && rows.iter().all(|(id, _)| self.has(*id))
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
        let rows = self.list.rows.get().into_iter().filter(|row| !row.is_gone);
        rows.map(|row| (row.item.id, row.item.state)).collect()
    }

    fn total(self) -> i64 {
        self.list.page.value.read().as_ref().and_then(|page| page.total).unwrap_or(0)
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
            true => Selected::Query(terms::narrowed(&query, &exceptions.join(" "))),
            false => Selected::Ids(toggled.into_keys().collect()),
        }
    }

    /// Beyond this page there may be any state, unless the search names one.
    fn may_hold(self, state: MessageState) -> bool {
        let ticks = self.ticks.read();
        match ticks.all_matching {
            true => {
                !terms::names(&ticks.query, "state") || self.rows().iter().any(|row| row.1 == state)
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
    let total = Memo::new(move |_| selection.total());
    let is_empty = move || selection.count() <= 0;
    // Out of sight while nothing is selected, where its key still reaches it.
    view! {
        <div class="selection" role="toolbar" aria-label="Selection" hidden=is_empty>
            <strong>{move || format!("{} selected", words::number(selection.count()))}</strong>
            <button class="link" hidden=move || { selection.count() >= total.get() } data-key="a" data-command="Select all matching" on:click=move |_| selection.reset(true)>
                {move || format!("Select all {} matching", words::number(total.get()))}
            </button>
            <Show when=move || !is_empty()>
                <Button label="Clear" class="link" key="Escape" on_press=move || selection.reset(false) />
                <div class="controls">{move || view! { <ActionButtons states=states.get() selected /> }}</div>
            </Show>
        </div>
    }
}
