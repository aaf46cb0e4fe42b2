//! Every action goes through its plan: see what would happen, then start it, then watch it.

mod approval;
mod dialog;
mod fixes;
mod notice;
mod options;
mod pace;
mod progress;
mod speed;
mod start;
mod subject;
mod summary;

use leptos::prelude::*;
use nixie_api::{Action, MessageId, MessageState, OperationId, OperationRequest, Right};

pub use approval::Approval;
pub use dialog::PlanDialog;
pub use fixes::in_words;
pub use progress::{FollowUps, Progress, UnderwayLink, watch};
pub use start::StartForm;
pub use summary::{Samples, Summary};

use crate::{
    components::{Button, Glyph},
    session::use_me,
    words,
};

#[derive(Clone, Copy, Default)]
pub struct Plans {
    /// The request whose plan is on screen, if one is.
    request: RwSignal<Option<OperationRequest>>,
    /// Whether the next plan starts as soon as it is made.
    starts_unseen: StoredValue<bool>,
    /// The last started operation whose dialog was closed, until it ends.
    left: RwSignal<Option<OperationId>>,
    /// Fires when a plan is started.
    pub started: Trigger,
}

impl Plans {
    pub fn open(self, request: OperationRequest) {
        self.request.set(Some(request));
    }

    /// Of one that has just ended. That sends nothing and loses nothing, so it needs no second look.
    fn undo_discard(self, discard: OperationId) {
        self.starts_unseen.set_value(true);
        self.follow(discard, Action::Restore);
    }

    /// For the messages that an earlier operation did.
    pub fn follow(self, earlier: OperationId, action: Action) {
        self.open(OperationRequest { operation: Some(earlier), ..OperationRequest::new(action) });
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
    /// For a row, where there is room only for icons.
    #[prop(optional)]
    compact: bool,
) -> impl IntoView {
    use MessageState::*;
    let (plans, me) = (expect_context::<Plans>(), use_me());
    let actions: [(_, _, _, &[MessageState]); 7] = [
        (
            Action::Erase,
            Glyph::Erase,
            "",
            &[Replayed, FailedAgain, Discarded, Duplicate, Processed, Returned],
        ),
        (Action::Discard, Glyph::Discard, "d", &[Open]),
        (Action::Restore, Glyph::Restore, "", &[Discarded, Duplicate, Processed, Returned]),
        (Action::SettleNotSent, Glyph::Close, "", &[InDoubt]),
        (Action::SettleSent, Glyph::Check, "", &[InDoubt]),
        (Action::Repair, Glyph::Repair, "f", &[Open]),
        (Action::Replay, Glyph::Replay, "r", &[Open]),
    ];
    let button = |(action, glyph, key, from): (_, _, &'static str, &[MessageState])| {
        let needs = Right::Role(Action::least_role(action));
        // Few may erase, so the others are not shown it.
        let is_offered = action != Action::Erase || (!compact && untrack(|| me.may(needs)));
        let applies = is_offered && from.iter().any(|state| states.contains(state));
        // People look for this one, so it stays and says why not.
        let why_not = (!applies).then(|| "Only an open message can be replayed.".to_owned());
        let class = match (compact, action) {
            (true, _) => "icon-only",
            (false, Action::Replay) => "primary",
            (false, _) => "",
        };
        let plan = move || plans.open(selected.get_untracked().request(action));
        (Some(action) != without && (applies || class == "primary"))
            .then(|| view! { <Button label=words::verb(action).0 glyph class key why_not needs on_press=plan /> })
    };
    actions.into_iter().filter_map(button).collect_view()
}
