//! A question that comes before an action which has no plan.

use std::sync::Arc;

use leptos::{ev::SubmitEvent, prelude::*};

use super::{Modal, ProblemNote};
use crate::{
    client,
    remote::{Task, reload_all},
};

#[derive(Clone, Default)]
pub struct Question {
    /// Also the text of its button.
    pub action: &'static str,
    pub text: String,
    /// The label of a text to ask for.
    pub field: Option<&'static str>,
    pub is_dangerous: bool,
}

type Act = Arc<dyn Fn(String) + Send + Sync>;

#[derive(Clone, Copy, Default)]
pub struct Asking {
    open: RwSignal<Option<(Question, Act)>>,
    task: Task,
}

impl Asking {
    /// `act` gets the text that was typed. The question stays open if it fails.
    pub fn ask<F: Future<Output = client::Result<()>> + 'static>(
        self,
        question: Question,
        act: impl Fn(String) -> F + Send + Sync + 'static,
    ) {
        let done = move |()| {
            self.open.set(None);
            reload_all();
        };
        self.task.problem.set(None);
        self.open.set(Some((question, Arc::new(move |typed| self.task.run(act(typed), done)))));
    }

    pub fn view(self) -> impl IntoView {
        let close = move || self.open.set(None);
        let form = move || {
            let (Question { action, text, field, is_dangerous }, act) =
                self.open.get_untracked()?;
            let typed = RwSignal::new(String::new());
            let submit = move |event: SubmitEvent| {
                event.prevent_default();
                act(typed.get_untracked());
            };
            Some(view! {
                <form class="stack" on:submit=submit>
                    <h2>{action}</h2>
                    <p>{text}</p>
                    {field.map(|label| view! { <label class="field">{label}<input maxlength="600" bind:value=typed /></label> })}
                    <ProblemNote problem=self.task.problem />
                    <footer>
                        <button type="button" on:click=move |_| close()>"Cancel"</button>
                        <button class=if is_dangerous { "danger" } else { "primary" }>{action}</button>
                    </footer>
                </form>
            })
        };
        let label = Signal::derive(move || {
            self.open.read().as_ref().map_or("", |(one, _)| one.action).to_owned()
        });
        view! { <Modal label class="question" is_open=Signal::derive(move || self.open.read().is_some()) close>{form()}</Modal> }
    }
}
