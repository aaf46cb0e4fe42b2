use std::num::NonZeroU16;

use leptos::prelude::*;
use nixie_api::{Grant, Issued, MOST_TOKEN_DAYS, NewToken, Page, Role, Token};

use super::{
    grant::{GrantForm, origins},
    issued::{Secret, SecretDialog},
};
use crate::{
    client,
    components::{
        Asking, Button, Empty, Glyph, Loaded, Modal, Question, Table, Time, headings, time,
    },
    remote::{Remote, Task, reload_all},
    session::use_me,
    words,
};

const COLUMNS: &[(&str, &str)] = &[
    ("Token", ""),
    ("Role", "role"),
    ("Origins", "optional"),
    ("Last used", "time extra"),
    ("Expires", "time optional"),
    ("Actions", "tools unlabelled"),
];

#[component]
pub fn Tokens(only_own: bool) -> impl IntoView {
    let (me, tokens) = (use_me(), Remote::<Page<Token>>::new(|| "/tokens".into()).live());
    let (is_open, secret) = (RwSignal::new(false), RwSignal::new(None));
    let table = move |Page { mut items, .. }: Page<Token>| {
        items.retain(|token| !only_own || token.owner == Some(me.actor()));
        match items.is_empty() {
            true => view! { <Empty glyph=Glyph::Link title="No tokens">"A token lets a script use the API in its owner's name."</Empty> }.into_any(),
            false => view! { <Table class="access" head=|| headings(COLUMNS)>{items.into_iter().map(|token| row(token, only_own)).collect_view()}</Table> }.into_any(),
        }
    };
    view! {
        <section class="card flush">
            <header>
                <h2>{if only_own { "Your API tokens" } else { "Everyone's API tokens" }}</h2>
                <div class="controls"><Button label="New token" glyph=Glyph::Add on_press=move || is_open.set(true) /></div>
            </header>
            <Loaded remote=tokens children=table />
        </section>
        <Modal label="New token".to_owned() class="question" is_open close=move || is_open.set(false)>{form(is_open, secret)}</Modal>
        <SecretDialog secret />
    }
}

fn form(is_open: RwSignal<bool>, secret: RwSignal<Option<Secret>>) -> impl IntoView {
    let (name, days, task) =
        (RwSignal::new(String::new()), RwSignal::new("90".to_owned()), Task::default());
    let highest = use_me().0.read_untracked().as_ref().map_or(Role::Viewer, |me| me.grant.role);
    let submit = move |Grant { role, origins }: Grant| {
        let days = days.read_untracked().parse().unwrap_or(NonZeroU16::MIN);
        let new = NewToken { name: name.get_untracked(), role, origins, days };
        task.run(async move { client::post("/tokens", &new).await }, move |Issued { token, .. }| {
            is_open.set(false);
            reload_all();
            let advice = "Send it in the header Authorization: Bearer TOKEN. It can never do more than you can.".into();
            secret.set(Some(Secret { what: "token", advice, text: token }));
        });
    };
    let grant = Grant { role: Role::Viewer, origins: Vec::new() };
    view! {
        <GrantForm title="New token".into() action="Create the token" name=Some(name) grant highest task submit close=move || is_open.set(false)>
            <label class="field">"Days until it expires"<input type="number" required min="1" max=MOST_TOKEN_DAYS bind:value=days /></label>
        </GrantForm>
    }
}

fn row(
    Token { id, name, owner, grant, expires_at, used_at, revoked_at, .. }: Token,
    is_own: bool,
) -> AnyView {
    let (asking, text) =
        (expect_context::<Asking>(), format!("Whatever uses {name} is refused from now on."));
    let revoke = move || {
        let question = Question {
            action: "Revoke the token",
            text: text.clone(),
            field: None,
            is_dangerous: true,
        };
        asking
            .ask(question, move |_| async move { client::delete(&format!("/tokens/{id}")).await });
    };
    let end = revoked_at.map(|_| "Revoked").or(time::is_past(expires_at).then_some("Expired"));
    let owner = (!is_own).then(|| format!(" of {}", owner.as_deref().unwrap_or("token:admin")));
    view! {
        <tr data-row="" tabindex="-1">
            <td class="prose"><strong>{name}</strong><span class="muted">{owner}</span>" "{end.map(|end| view! { <span class="tag">{end}</span> })}</td>
            <td>{words::label(grant.role)}</td>
            <td class="prose optional">{origins(&grant)}</td>
            <td class="extra">{used_at.map(|at| view! { <Time at /> })}</td>
            <td class="optional">{end.is_none().then(|| view! { <Time at=expires_at /> })}</td>
            <td class="work"><div class="controls">{end.is_none().then(|| view! { <Button label="Revoke" on_press=revoke /> })}</div></td>
        </tr>
    }
    .into_any()
}
