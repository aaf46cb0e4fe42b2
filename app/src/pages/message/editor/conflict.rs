use leptos::prelude::*;
use nixie_api::{Diff, MessageId};

use super::drafts;
use crate::{
    components::{Loaded, diff_lines},
    links,
    remote::Remote,
};

/// Shows what someone else saved first, and lets the editor choose whose change stands.
#[component]
pub fn Conflict(
    id: MessageId,
    since: i64,
    #[prop(into)] overwrite: Callback<(i64,)>,
) -> impl IntoView {
    let theirs = Remote::<Diff>::new(move || format!("/messages/{id}/diff?from={since}"));
    let choice = move |diff: Diff| {
        let revision = diff.to;
        view! {
            {diff_lines(diff)}
            <div class="controls">
                <a class="button" href=links::message(id) on:click=move |_| drafts::set(id, None)>"Drop my change"</a>
                <button class="danger" on:click=move |_| overwrite.run((revision,))>"Save mine in its place"</button>
            </div>
        }
    };
    view! {
        <section class="card"><h2>"What was saved meanwhile"</h2><Loaded remote=theirs children=choice /></section>
    }
}
