//! Every action goes through its plan: see what would happen, then start it, then watch it.

mod dialog;
mod options;
mod progress;
mod start;
mod summary;

use leptos::prelude::*;
use nixie_api::{Action, MessageId, MessageState, OperationRequest};

pub use dialog::PlanDialog;
pub use progress::{Progress, watch};
pub use start::StartForm;
pub use summary::Summary;

use crate::{
    components::{Glyph, Icon},
    words,
};

#[derive(Clone, Copy, Default)]
pub struct Plans {
    /// The request whose plan is on screen, if one is.
    request: RwSignal<Option<OperationRequest>>,
    /// Fires when a plan is started.
    pub started: Trigger,
}

impl Plans {
    pub fn provide() -> Self {
        let plans = Self::default();
        provide_context(plans);
        plans
    }

    pub fn open(self, action: Action, selected: Selected) {
        let (ids, query) = match selected {
            Selected::Ids(ids) => (Some(ids), None),
            Selected::Query(query) => (None, Some(query)),
        };
        self.request.set(Some(OperationRequest { ids, query, ..OperationRequest::new(action) }));
    }
}

#[derive(Clone, PartialEq)]
pub enum Selected {
    Ids(Vec<MessageId>),
    Query(String),
}

/// A button for each action that applies to a message in one of the states.
#[component]
pub fn ActionButtons(
    states: Vec<MessageState>,
    #[prop(into)] selected: Signal<Selected>,
) -> impl IntoView {
    use MessageState::*;
    let plans: Plans = expect_context();
    let actions: [(_, _, &[MessageState]); 5] = [
        (Action::Discard, Glyph::Discard, &[Open]),
        (Action::Restore, Glyph::Restore, &[Discarded, Duplicate, Processed]),
        (Action::SettleNotSent, Glyph::Close, &[InDoubt]),
        (Action::SettleSent, Glyph::Check, &[InDoubt]),
        (Action::Replay, Glyph::Replay, &[Open]),
    ];
    let button = |(action, glyph, _)| {
        view! {
            <button class:primary=action == Action::Replay on:click=move |_| plans.open(action, selected.get_untracked())>
                <Icon glyph />
                {words::verb(action).0}
            </button>
        }
    };
    let applies =
        |(_, _, from): &(_, _, &[MessageState])| from.iter().any(|state| states.contains(state));
    actions.into_iter().filter(applies).map(button).collect_view()
}
