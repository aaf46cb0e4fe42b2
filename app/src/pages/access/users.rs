use leptos::prelude::*;
use nixie_api::{Grant, Issued, NewUser, Page, Role, User, UserChange, UserId};

use super::{
    grant::{GrantForm, origins},
    issued::{Secret, SecretDialog},
};
use crate::{
    client,
    components::{
        Asking, Button, Glyph, Loaded, Modal, ProblemNote, Question, Table, Time, headings,
    },
    links,
    remote::{Remote, Task, reload_all},
    session::use_me,
    words,
};

const COLUMNS: &[(&str, &str)] = &[
    ("User", ""),
    ("Role", "role"),
    ("Origins", "optional"),
    ("Last sign-in", "time extra"),
    ("Actions", "tools unlabelled"),
];

#[derive(Clone, Copy, Default)]
struct Dialogs {
    /// Open for a user who is to be changed or, with none, for a new one.
    form: RwSignal<Option<Option<User>>>,
    secret: RwSignal<Option<Secret>>,
    linking: Task,
}

impl Dialogs {
    fn show_link(self, name: &str, Issued { token, .. }: Issued) {
        self.secret.set(Some(Secret {
            what: "sign-in link",
            advice: format!("Give this to {name} alone. It signs in once, within a day, and leads to choosing a password."),
            text: links::absolute(&links::to(&format!("/sign-in#{token}"))),
        }));
    }
}

#[component]
pub fn Users() -> impl IntoView {
    let (dialogs, users) =
        (Dialogs::default(), Remote::<Page<User>>::new(|| "/users".into()).live());
    let table = move |page: Page<User>| {
        view! { <Table class="access" head=|| headings(COLUMNS)>{page.items.into_iter().map(|user| row(user, dialogs)).collect_view()}</Table> }
    };
    let is_open = Signal::derive(move || dialogs.form.read().is_some());
    view! {
        <section class="card flush">
            <header>
                <h2>"Users"</h2>
                <div class="controls"><Button label="Add a user" glyph=Glyph::Add on_press=move || dialogs.form.set(Some(None)) /></div>
            </header>
            <ProblemNote problem=dialogs.linking.problem />
            <Loaded remote=users children=table />
        </section>
        <Modal label="User".to_owned() class="question" is_open close=move || dialogs.form.set(None)>{form(dialogs)}</Modal>
        <SecretDialog secret=dialogs.secret />
    }
}

async fn change(id: UserId, change: UserChange) -> client::Result<()> {
    client::patch::<User>(&format!("/users/{id}"), &change).await.map(drop)
}

fn form(dialogs: Dialogs) -> impl IntoView {
    let (user, task, name) =
        (dialogs.form.get_untracked().flatten(), Task::default(), RwSignal::new(String::new()));
    let (id, close) = (user.as_ref().map(|user| user.id), move || dialogs.form.set(None));
    let submit = move |Grant { role, origins }: Grant| {
        let name = name.get_untracked();
        let new = NewUser { name: name.clone(), role, origins };
        let request = async move {
            match id {
                Some(id) => change(
                    id,
                    UserChange { role: Some(role), origins: Some(new.origins), disabled: None },
                )
                .await
                .map(|()| None),
                None => client::post("/users", &new).await.map(Some),
            }
        };
        task.run(request, move |issued| {
            close();
            reload_all();
            issued.into_iter().for_each(|issued| dialogs.show_link(&name, issued));
        });
    };
    let (title, action, grant) = match user {
        Some(user) => (format!("The access of {}", user.name), "Save", user.grant),
        None => {
            ("Add a user".into(), "Add the user", Grant { role: Role::Viewer, origins: Vec::new() })
        }
    };
    view! { <GrantForm title action name=id.is_none().then_some(name) grant highest=Role::Admin task submit close /> }
}

fn row(user: User, dialogs: Dialogs) -> AnyView {
    let User { id, name, grant, disabled, from_provider, has_password, signed_in_at, .. } =
        user.clone();
    let own = (name == untrack(|| use_me().actor()))
        .then(|| "Nobody changes their own access.".to_owned());
    let managed = from_provider.then(|| "The provider's groups decide that.".to_owned());
    let (asking, name) = (expect_context::<Asking>(), StoredValue::new(name));
    let link = move || {
        let request = async move { client::post(&format!("/users/{id}/link"), &()).await };
        dialogs.linking.run(request, move |issued| dialogs.show_link(&name.read_value(), issued));
    };
    let (action, glyph, text) = match disabled {
        true => ("Enable", Glyph::Resume, "can then sign in again. Their tokens stay revoked."),
        false => (
            "Disable",
            Glyph::Stop,
            "is signed out at once, and their tokens are revoked for good.",
        ),
    };
    let toggle = move || {
        let question = Question {
            action,
            text: format!("{} {text}", name.read_value()),
            field: None,
            is_dangerous: !disabled,
        };
        asking.ask(question, move |_| {
            change(id, UserChange { disabled: Some(!disabled), ..UserChange::default() })
        });
    };
    let tag = match () {
        () if disabled => Some("Disabled"),
        () if !from_provider && !has_password => Some("No password yet"),
        () => None,
    };
    view! {
        <tr data-row="" tabindex="-1">
            <td class="prose"><strong>{name.get_value()}</strong>" "{tag.map(|tag| view! { <span class="tag">{tag}</span> })}</td>
            <td>{words::label(grant.role)}</td>
            <td class="prose optional">{origins(&grant)}</td>
            <td class="extra">{signed_in_at.map(|at| view! { <Time at /> })}</td>
            <td class="work">
                <div class="controls">
                    <Button label="Change the access" glyph=Glyph::Edit class="icon-only" key="e" why_not=own.clone().or(managed.clone()) on_press=move || dialogs.form.set(Some(Some(user.clone()))) />
                    <Button label="Make a sign-in link" glyph=Glyph::Link class="icon-only" why_not=managed on_press=link />
                    <Button label=action glyph class="icon-only" why_not=own on_press=toggle />
                </div>
            </td>
        </tr>
    }
    .into_any()
}
