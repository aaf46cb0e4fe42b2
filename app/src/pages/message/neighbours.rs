//! The list that someone came from, so that they can step through it and go back to it.

use std::cell::{Cell, RefCell};

use nixie_api::MessageId;

use crate::links;

thread_local! {
    /// Its URL, and the messages on its page.
    static LIST: RefCell<Option<(String, Vec<MessageId>)>> = RefCell::default();
    static LAST_SEEN: Cell<Option<MessageId>> = Cell::default();
}

pub struct Neighbours {
    pub list: String,
    pub previous: Option<MessageId>,
    pub next: Option<MessageId>,
}

pub fn remember(href: String, ids: Vec<MessageId>) {
    LIST.set(Some((href, ids)));
}

/// Also notes that it was seen.
pub fn of(id: MessageId) -> Neighbours {
    LAST_SEEN.set(Some(id));
    let (list, ids) =
        LIST.with_borrow(Clone::clone).unwrap_or_else(|| (links::to("/messages"), Vec::new()));
    let at = |offset| {
        ids.get(ids.iter().position(|other| *other == id)?.checked_add_signed(offset)?).copied()
    };
    Neighbours { list, previous: at(-1), next: at(1) }
}

pub fn take_last_seen() -> Option<MessageId> {
    LAST_SEEN.take()
}
