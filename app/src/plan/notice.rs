//! Tells how an operation ends, once its dialog has closed.

use leptos::prelude::*;
use nixie_api::{Action, Operation, OperationState};

use super::{Plans, watch};
use crate::{components::use_toast, words};

pub fn give_notices(plans: Plans) {
    let (toast, operation) = (use_toast(), watch(move || plans.left.get()));
    let state = Memo::new(move |_| operation.value.read().as_ref().map(|one| (one.id, one.state)));
    Effect::new(move || {
        let Some(Operation { id, action, state, outcome, failed_again, note, .. }) =
            state.get().and_then(|_| operation.value.get_untracked())
        else {
            return;
        };
        let (title, troubled) =
            (words::operation(action, outcome), outcome.failed + outcome.in_doubt + failed_again);
        let done = format!("{} {}", words::verb(action).1, words::count(outcome.done, "message"));
        match state {
            OperationState::Running => return toast.show(format!("{title}, running")),
            OperationState::Paused => {
                return toast.warn(format!("{title}. {}", note.unwrap_or_default()));
            }
            OperationState::Done if troubled > 0 => toast.warn(format!(
                "{title}. {} failed or in doubt: see its operation.",
                words::number(troubled)
            )),
            OperationState::Done if action == Action::Discard && outcome.done > 0 => {
                toast.offer_undo(done, move || plans.undo_discard(id))
            }
            OperationState::Done => toast.show(done),
            _ => {}
        }
        plans.left.set(None);
    });
}
