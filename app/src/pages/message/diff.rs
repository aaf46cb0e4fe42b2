use leptos::prelude::*;
use nixie_api::{Action, Edit, Fix, GroupId, MessageId, OperationRequest, Page};

use crate::{
    client,
    components::{Button, Glyph, Loaded, ProblemNote, diff_lines},
    plan::Plans,
    remote::{Remote, Task, reload_all},
    search::terms,
    session::OPERATOR,
};

/// What the edits changed: all together, or one at a time.
#[component]
pub fn Changes(id: MessageId, group: GroupId, revision: i64, editable: bool) -> impl IntoView {
    let (range, task) = (RwSignal::new(format!("from=0&to={revision}")), Task::default());
    let diff = Remote::new(move || format!("/messages/{id}/diff?{}", range.read()));
    let step = |to: i64| view! { <option value=format!("from={}&to={to}", to - 1)>{format!("Revision {to} alone")}</option> };
    let revert = move || {
        let edit = Edit {
            revert_to: Some(0),
            note: Some("Reverted to the original".into()),
            ..Edit::default()
        };
        task.run(async move { client::save_revision(id, revision, &edit).await }, |_| reload_all());
    };
    let plans: Plans = expect_context();
    let repair_group = move || {
        let path = format!("/messages/{id}/fixes");
        task.run(async move { client::get(&path, None).await }, move |fixes: Page<Fix>| {
            let query = Some(terms::open_in_group(group));
            plans.open(OperationRequest {
                query,
                fixes: fixes.items,
                ..OperationRequest::new(Action::Repair)
            });
        });
    };
    view! {
        <section class="card">
            <header>
                <h2>"Changes"</h2>
                <select aria-label="Which changes" hidden=revision == 1 bind:value=range>
                    <option value=range.get_untracked()>"Since the original"</option>
                    {(1..=revision).rev().map(step).collect_view()}
                </select>
                <div class="controls">
                    <Button label="Repair its group the same way" glyph=Glyph::Repair class="quiet" needs=OPERATOR on_press=repair_group />
                    {editable.then(|| view! { <Button label="Revert" glyph=Glyph::Restore class="quiet" needs=OPERATOR on_press=revert /> })}
                </div>
            </header>
            <ProblemNote problem=task.problem />
            <Loaded remote=diff children=diff_lines />
        </section>
    }
}
