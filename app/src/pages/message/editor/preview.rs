use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use nixie_api::{Diff, Edit, MessageId};

use crate::{client, components::diff_lines};

const PAUSE_IN_TYPING: Duration = Duration::from_millis(350);

/// What saving would change, as the server sees it.
#[component]
pub fn Preview(
    id: MessageId,
    /// Reads whatever the edit is made of.
    #[prop(into)]
    typing: Callback<()>,
    #[prop(into)] edit: Callback<(), Result<Edit, String>>,
) -> impl IntoView {
    let (answer, asked) = (RwSignal::new(None::<Result<Diff, String>>), StoredValue::new(0));
    Effect::new(move || {
        typing.run(());
        let turn = asked.get_value() + 1;
        asked.set_value(turn);
        let is_latest = move || asked.try_get_value() == Some(turn);
        let ask = move |edit: Result<Edit, String>| async move {
            let path = format!("/messages/{id}/preview");
            let diff =
                async { client::post(&path, &edit?).await.map_err(|problem| problem.detail) }.await;
            if is_latest() {
                answer.set(Some(diff));
            }
        };
        set_timeout(
            move || {
                if is_latest() {
                    spawn_local(ask(untrack(|| edit.run(()))));
                }
            },
            PAUSE_IN_TYPING,
        );
    });
    move || match answer.get() {
        Some(Ok(diff)) => diff_lines(diff).into_any(),
        Some(Err(why)) => view! { <p class="note warning">{why}</p> }.into_any(),
        None => view! { <p class="muted">"Comparing…"</p> }.into_any(),
    }
}
