use leptos::prelude::*;

use crate::components::{CopyButton, Modal, ModalHeader, text_at_hand};

/// A secret that is shown this once.
#[derive(Clone)]
pub struct Secret {
    /// Such as "token".
    pub what: &'static str,
    pub advice: String,
    pub text: String,
}

#[component]
pub fn SecretDialog(secret: RwSignal<Option<Secret>>) -> impl IntoView {
    let close = move || secret.set(None);
    let content = move || {
        let Secret { what, advice, text } = secret.get_untracked()?;
        let copy = text_at_hand(text.clone());
        Some(view! {
            <ModalHeader title=format!("The {what}") close />
            <p>{advice}</p>
            <div class="secret"><code>{text}</code><CopyButton what text=copy /></div>
            <p class="muted">"Nixie keeps only its hash, and cannot show it again."</p>
        })
    };
    view! { <Modal label="Shown once".to_owned() class="issued" is_open=Signal::derive(move || secret.read().is_some()) close>{content()}</Modal> }
}
