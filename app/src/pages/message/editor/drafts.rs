//! Unsaved edits. The tab's own storage keeps them through a reload, and nothing else sees them.

use std::{cell::RefCell, collections::BTreeMap};

use leptos::{ev, prelude::*};
use nixie_api::MessageId;
use serde::{Deserialize, Serialize};
use web_sys::Storage;

use crate::client;

const KEY: &str = "nixie.drafts";

#[derive(Clone, Serialize, Deserialize)]
pub struct Draft {
    /// The revision that was being edited.
    pub revision: i64,
    pub text: String,
    /// The name, the type and the value of each.
    pub headers: Vec<[String; 3]>,
    pub note: String,
}

thread_local! {
    static CHANGED: ArcTrigger = ArcTrigger::new();
    static DRAFTS: RefCell<BTreeMap<MessageId, Draft>> = RefCell::new(stored().unwrap_or_default());
}

fn storage() -> Option<Storage> {
    window().session_storage().ok()?
}

fn stored() -> Option<BTreeMap<MessageId, Draft>> {
    client::from_json(&storage()?.get_item(KEY).ok()??).ok()
}

pub fn get(id: MessageId) -> Option<Draft> {
    DRAFTS.with_borrow(|drafts| drafts.get(&id).cloned())
}

pub fn ids() -> Vec<MessageId> {
    CHANGED.with(Track::track);
    DRAFTS.with_borrow(|drafts| drafts.keys().copied().collect())
}

pub fn set(id: MessageId, draft: Option<Draft>) {
    DRAFTS.with_borrow_mut(|drafts| match draft {
        Some(draft) => drafts.insert(id, draft),
        None => drafts.remove(&id),
    });
    CHANGED.with(Notify::notify);
}

pub fn forget_all() {
    DRAFTS.take();
}

/// They are stored as the page goes. A closed tab takes its storage along, so the browser asks first.
pub fn guard_against_closing() {
    let store = || {
        let (storage, json) = (storage()?, DRAFTS.with_borrow(serde_json::to_string).ok()?);
        // An older copy must not stand in for one that is too large.
        storage.remove_item(KEY).ok()?;
        storage.set_item(KEY, &json).ok()
    };
    window_event_listener(ev::visibilitychange, move |_| store().unwrap_or_default());
    window_event_listener(ev::beforeunload, move |leaving| {
        store();
        if DRAFTS.with_borrow(|drafts| !drafts.is_empty()) {
            leaving.prevent_default();
        }
    });
}
