use leptos::{ev::SubmitEvent, prelude::*};
use nixie_api::{MIN_PASSWORD_CHARS, PasswordChange, PasswordState};

use crate::{
    client,
    components::{ProblemNote, use_toast},
    remote::Task,
    session::use_me,
};

#[component]
pub fn Password() -> impl IntoView {
    let (me, toast, task) = (use_me(), use_toast(), Task::default());
    let [current, new] = [(); 2].map(|()| RwSignal::new(String::new()));
    let state = Memo::new(move |_| me.0.read().as_ref().map(|me| me.password));
    let save = move |event: SubmitEvent| {
        event.prevent_default();
        let change =
            PasswordChange { current: Some(current.get_untracked()), new: new.get_untracked() };
        task.run(async move { client::put_for("/password", &change).await }, move |session| {
            me.0.set(Some(session));
            [current, new].into_iter().for_each(|field| field.set(String::new()));
            toast.show("Your password is set, and your other sessions have ended");
        });
    };
    let is_set = move || state.get() == Some(PasswordState::Set);
    view! {
        <Show when=move || state.get() != Some(PasswordState::Elsewhere)>
            <form class="card" on:submit=save>
                <h2>"Password"</h2>
                <p class="note" hidden=is_set>"You came by a link, which works only once. Choose a password for next time."</p>
                <div class="setting">
                    <input hidden autocomplete="username" value=move || me.actor() />
                    <label class="field" hidden=move || !is_set()>
                        "Current password"<input type="password" autocomplete="current-password" required=is_set bind:value=current />
                    </label>
                    <label class="field">
                        {format!("New password, of at least {MIN_PASSWORD_CHARS} characters")}
                        <input type="password" autocomplete="new-password" required minlength=MIN_PASSWORD_CHARS bind:value=new />
                    </label>
                    <button disabled=task.busy>"Set the password"</button>
                </div>
                <ProblemNote problem=task.problem />
            </form>
        </Show>
    }
}
