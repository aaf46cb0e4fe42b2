use std::{pin::Pin, time::Duration};

use leptos::{prelude::*, task::spawn_local};

use super::{Glyph, Icon};
use crate::{client, remote::reload_all};

const BRIEF: Duration = Duration::from_secs(5);
const TIME_TO_UNDO: Duration = Duration::from_secs(20);

/// A brief word that something worked, or why it cannot.
#[derive(Clone, Copy, Default)]
pub struct Toast {
    shown: RwSignal<Option<(Glyph, String)>>,
    undo: StoredValue<Option<Box<dyn FnOnce() + Send + Sync>>>,
    timer: StoredValue<Option<TimeoutHandle>>,
}

pub fn use_toast() -> Toast {
    expect_context()
}

impl Toast {
    pub fn show(self, text: impl Into<String>) {
        self.put_up(Glyph::Check, text.into(), None);
    }

    pub fn warn(self, text: impl Into<String>) {
        self.put_up(Glyph::Warning, text.into(), None);
    }

    /// For a button that needs no dialog, and so has no place for its error.
    pub fn attempt(self, request: impl Future<Output = client::Result<()>> + 'static) {
        let request: Pin<Box<dyn Future<Output = _>>> = Box::pin(request);
        spawn_local(async move {
            request.await.map_or_else(|problem| self.warn(problem.detail), |()| reload_all())
        });
    }

    pub fn offer_undo(self, text: String, undo: impl FnOnce() + Send + Sync + 'static) {
        self.put_up(Glyph::Check, text, Some(Box::new(undo)));
    }

    fn put_up(self, glyph: Glyph, text: String, undo: Option<Box<dyn FnOnce() + Send + Sync>>) {
        let term = if undo.is_some() { TIME_TO_UNDO } else { BRIEF };
        self.undo.set_value(undo);
        self.shown.set(Some((glyph, text)));
        let timer = set_timeout_with_handle(move || self.shown.set(None), term);
        if let Some(earlier) = std::mem::replace(&mut *self.timer.write_value(), timer.ok()) {
            earlier.clear();
        }
    }

    pub fn view(self) -> impl IntoView {
        let undo = move |_| {
            self.shown.set(None);
            let undo = self.undo.write_value().take();
            undo.into_iter().for_each(|undo| undo());
        };
        let toast = move |(glyph, text)| {
            let undo = self.undo.read_value().is_some().then(|| {
                view! { <button title="Undo (z)" data-key="z" data-command="Undo" on:click=undo>"Undo"</button> }
            });
            view! { <p class="toast"><Icon glyph /><span>{text}</span>{undo}</p> }
        };
        view! { <div role="status">{move || self.shown.get().map(toast)}</div> }
    }
}
