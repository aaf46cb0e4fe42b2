use std::time::Duration;

use leptos::prelude::*;

use super::{Glyph, Icon};

/// A brief word that something worked.
#[derive(Clone, Copy, Default)]
pub struct Toast {
    text: RwSignal<Option<String>>,
    timer: StoredValue<Option<TimeoutHandle>>,
}

pub fn use_toast() -> Toast {
    expect_context()
}

impl Toast {
    pub fn provide() -> Self {
        let toast = Self::default();
        provide_context(toast);
        toast
    }

    pub fn show(self, text: impl Into<String>) {
        self.text.set(Some(text.into()));
        let timer = set_timeout_with_handle(move || self.text.set(None), Duration::from_secs(5));
        if let Some(earlier) = std::mem::replace(&mut *self.timer.write_value(), timer.ok()) {
            earlier.clear();
        }
    }

    pub fn view(self) -> impl IntoView {
        let toast = |text| view! { <p class="toast"><Icon glyph=Glyph::Check />{text}</p> };
        view! { <div role="status">{move || self.text.get().map(toast)}</div> }
    }
}
