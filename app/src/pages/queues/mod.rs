//! The queues that are mirrored, and those that could be.

mod found;

use leptos::prelude::*;
use nixie_api::{Action, Health, Queue, QueueId, Target};

pub use found::Found;

use crate::{
    client,
    components::{
        Asking, Badge, Button, Empty, Glyph, ListTable, PageTitle, ProblemNote, Question, Time,
        Unseen, headings,
    },
    links,
    list::List,
    plan::{Plans, Selected},
    remote::{Remote, Task, reload_all},
    search::terms,
    session::{ADMIN, OPERATOR, UNLIMITED_OPERATOR},
    words,
};

const COLUMNS: &[(&str, &str)] = &[
    ("Queue", ""),
    ("Broker and virtual host", "extra"),
    ("Health", ""),
    ("Captured", "count number optional"),
    ("Last capture", "time optional"),
    ("Actions", "work unlabelled"),
];

#[component]
pub fn Queues() -> impl IntoView {
    let (task, list) =
        (Task::default(), List::<Queue>::of(Remote::new(|| "/queues".into()), |_| None));
    let empty = || view! { <Empty glyph=Glyph::Queues title="No queue is mirrored">"Pick one below, or start Nixie with --queue."</Empty> };
    let listed =
        Memo::new(move |_| Vec::from_iter(list.rows.read().iter().map(|row| row.item.target())));
    view! {
        <header class="page">
            <PageTitle text="Queues" />
            <span class="muted">"Nixie empties these queues: each message leaves once it is stored."</span>
            <Unseen count=list.unseen() show=move || list.page.reload() />
        </header>
        <ProblemNote problem=task.problem />
        <ListTable list class="queues" head=|| headings(COLUMNS) empty row=move |one| row(one.item, task).into_any() />
        <Found listed />
    }
}

fn row(queue: Queue, task: Task) -> impl IntoView {
    let target = queue.target();
    let Queue { id, broker, vhost, name, health, problem, picked, captured, last_captured_at } =
        queue;
    let resume = move || {
        task.run(async move { client::tell(&format!("/queues/{id}/resume")).await }, |()| {
            reload_all()
        })
    };
    let problem = match (picked, health) {
        (Some(false), _) => Some("An administrator stopped it.".into()),
        (None, Health::Idle) => Some("No running server is set to capture it.".into()),
        _ => problem,
    };
    let names = [("broker", &broker), ("vhost", &vhost), ("queue", &name)];
    let open = terms::narrowed(
        links::DEFAULT_SEARCH,
        &names.map(|(field, value)| terms::term(field, value)).join(" "),
    );
    let (plans, messages) = (expect_context::<Plans>(), links::search(&open));
    let put_back = move || plans.open(Selected::Query(open.clone()).request(Action::Return));
    let action = match picked.unwrap_or(health != Health::Idle) {
        true => view! { <StopButton id name=name.clone() /> }.into_any(),
        false => view! { <Button label="Return" glyph=Glyph::Restore needs=OPERATOR on_press=put_back /><StartButton queue=target caution=None /> }.into_any(),
    };
    view! {
        <tr data-row="" tabindex="-1">
            <td class="prose"><a class="subtle" href=messages data-key="Enter"><strong>{name.clone()}</strong></a></td>
            <td class="prose muted extra">{format!("{broker}, {vhost}")}</td>
            <td class="prose">
                <Badge word=health />
                {problem.map(|problem| view! { <p class="muted">{problem}</p> })}
                {(health == Health::Stopped).then(|| view! { <Button label="Resume capture" glyph=Glyph::Resume needs=UNLIMITED_OPERATOR on_press=resume /> })}
            </td>
            <td class="number optional">{words::number(captured)}</td>
            <td class="optional">{last_captured_at.map(|at| view! { <Time at /> })}</td>
            <td class="work"><div class="controls">{action}</div></td>
        </tr>
    }
}

#[component]
fn StartButton(queue: Target, caution: Option<String>) -> impl IntoView {
    let asking: Asking = expect_context();
    let text = format!(
        "Nixie will empty {}, and keep its messages in its own database. {}",
        queue.queue,
        caution.unwrap_or_default()
    );
    let start = move || {
        let queue = queue.clone();
        asking.ask(
            Question { action: "Mirror the queue", text: text.clone(), ..Question::default() },
            move |_| {
                let queue = queue.clone();
                async move { client::submit("/queues", &queue).await }
            },
        );
    };
    view! { <Button label="Mirror" glyph=Glyph::Add needs=ADMIN on_press=start /> }
}

#[component]
fn StopButton(id: QueueId, name: String) -> impl IntoView {
    let asking: Asking = expect_context();
    let question = Question {
        action: "Stop mirroring",
        text: format!(
            "New dead letters will stay in {name}, and Nixie will neither show them nor alert on them. That lasts through restarts, until an administrator mirrors it again."
        ),
        is_dangerous: true,
        ..Question::default()
    };
    let stop = move || {
        asking.ask(question.clone(), move |_| async move {
            client::tell(&format!("/queues/{id}/stop")).await
        });
    };
    view! { <Button label="Stop" glyph=Glyph::Pause needs=ADMIN on_press=stop /> }
}
