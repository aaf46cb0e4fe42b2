use leptos::prelude::*;
use nixie_api::{MessageDetail, MessageId, Reason};

use super::content;
use crate::{
    client,
    components::{Asking, Button, Glyph, Icon, Question},
    session::OPERATOR,
};

/// The audit records it.
pub async fn fetch(id: MessageId, revision: i64, reason: String) -> client::Result<MessageDetail> {
    client::post(
        &format!("/messages/{id}/reveal?revision={revision}"),
        &Reason { reason: Some(reason) },
    )
    .await
}

/// What is revealed stays so only until the message changes, or is left.
pub fn masked_or_not(message: MessageDetail) -> impl IntoView {
    let (id, revision, is_masked) = (message.summary.id, message.summary.revision, message.masked);
    let (asking, revealed) = (expect_context::<Asking>(), RwSignal::new(None));
    let reveal = move || {
        let text = "The audit will show that you saw this message's real values.".into();
        let question = Question {
            action: "Reveal",
            text,
            field: Some("Reason, for the audit (optional)"),
            is_dangerous: false,
        };
        asking.ask(question, move |reason| async move {
            let real = fetch(id, revision, reason).await?;
            revealed.try_set(Some(real));
            Ok(())
        });
    };
    move || {
        let real = revealed.get();
        let is_revealed = real.is_some();
        let (glyph, text, button) = match is_revealed {
            true => (
                Glyph::Reveal,
                "You are looking at its real values.",
                view! { <Button label="Mask again" on_press=move || revealed.set(None) /> },
            ),
            false => (
                Glyph::Mask,
                "Some values are masked. A replay sends the real ones.",
                view! { <Button label="Reveal" needs=OPERATOR on_press=reveal /> },
            ),
        };
        view! {
            {is_masked.then(|| view! { <p class="note masked" class:warning=is_revealed><Icon glyph /><span>{text}</span>{button}</p> })}
            {content(real.unwrap_or_else(|| message.clone()), is_revealed)}
        }
    }
}
