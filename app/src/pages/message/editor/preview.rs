use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use nixie_api::{self as api, Diff, Edit, MessageId};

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
    /// How many UTF-16 units of the text area precede a mistake in XML, and what it is.
    xml_mistake: RwSignal<Option<(usize, String)>>,
) -> impl IntoView {
    let (answer, asked) = (RwSignal::new(None::<Result<Diff, String>>), StoredValue::new(0));
    on_cleanup(move || drop(xml_mistake.try_set(None)));
    Effect::new(move || {
        typing.run(());
        let turn = asked.get_value() + 1;
        asked.set_value(turn);
        let is_latest = move || asked.try_get_value() == Some(turn);
        let ask = move |edit: Result<Edit, String>| async move {
            let path = format!("/messages/{id}/preview");
            let previewed = async {
                let edit = edit?;
                let api::Preview { diff, mistake } =
                    client::post(&path, &edit).await.map_err(|problem| problem.detail)?;
                let placed = edit.body.zip(mistake).map(|(body, mistake)| {
                    let before =
                        body.chars().take(mistake.position).filter(|character| *character != '\r');
                    (before.map(char::len_utf16).sum(), mistake.detail)
                });
                Ok((diff, placed))
            };
            let previewed: Result<_, String> = previewed.await;
            if is_latest() {
                xml_mistake.set(previewed.as_ref().ok().and_then(|(_, mistake)| mistake.clone()));
                answer.set(Some(previewed.map(|(diff, _)| diff)));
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
