//! Every action goes through its plan: see what would happen, then start it, then watch it.

mod dialog;
mod fixes;
mod options;
mod pace;
mod progress;
mod start;
mod summary;

use leptos::prelude::*;
use nixie_api::{Action, MessageId, MessageState, OperationRequest};

pub use dialog::PlanDialog;
pub use fixes::in_words;
pub use progress::{FollowUps, Progress, watch};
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

    pub fn open(self, request: OperationRequest) {
        self.request.set(Some(request));
    }
}

#[derive(Clone, PartialEq)]
pub enum Selected {
    Ids(Vec<MessageId>),
    Query(String),
}

impl Selected {
    pub fn request(self, action: Action) -> OperationRequest {
        let (ids, query) = match self {
            Self::Ids(ids) => (Some(ids), None),
            Self::Query(query) => (None, Some(query)),
        };
        OperationRequest { ids, query, ..OperationRequest::new(action) }
    }
}

/// A button for each action that applies to a message in one of the states.
#[component]
pub fn ActionButtons(
    states: Vec<MessageState>,
    #[prop(into)] selected: Signal<Selected>,
    #[prop(optional)] without: Option<Action>,
) -> impl IntoView {
    use MessageState::*;
    let plans: Plans = expect_context();
    let actions: [(_, _, &[MessageState]); 6] = [
        (Action::Discard, Glyph::Discard, &[Open]),
        (Action::Restore, Glyph::Restore, &[Discarded, Duplicate, Processed, Returned]),
        (Action::SettleNotSent, Glyph::Close, &[InDoubt]),
        (Action::SettleSent, Glyph::Check, &[InDoubt]),
        (Action::Repair, Glyph::Repair, &[Open]),
        (Action::Replay, Glyph::Replay, &[Open]),
    ];
    let button = |(action, glyph, _)| {
        view! {
            <button class:primary=action == Action::Replay on:click=move |_| plans.open(selected.get_untracked().request(action))>
                <Icon glyph />
                {words::verb(action).0}
            </button>
        }
    };
    let applies = |(action, _, from): &(_, _, &[MessageState])| {
        Some(*action) != without && from.iter().any(|state| states.contains(state))
    };
    actions.into_iter().filter(applies).map(button).collect_view()
}
