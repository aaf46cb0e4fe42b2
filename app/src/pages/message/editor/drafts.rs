//! Unsaved edits, kept while the console stays open, so that leaving the editor loses nothing.

use std::{cell::RefCell, collections::HashMap};

use nixie_api::MessageId;

#[derive(Clone)]
pub struct Draft {
    /// The revision that was being edited.
    pub revision: i64,
    pub text: String,
    /// The name, the type and the value of each.
    pub headers: Vec<[String; 3]>,
    pub note: String,
}

thread_local! {
    static DRAFTS: RefCell<HashMap<MessageId, Draft>> = RefCell::default();
}

pub fn get(id: MessageId) -> Option<Draft> {
    DRAFTS.with_borrow(|drafts| drafts.get(&id).cloned())
}

pub fn set(id: MessageId, draft: Option<Draft>) {
    DRAFTS.with_borrow_mut(|drafts| match draft {
        Some(draft) => drafts.insert(id, draft),
        None => drafts.remove(&id),
    });
}
