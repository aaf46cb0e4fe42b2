use leptos::{ev::SubmitEvent, prelude::*};
use nixie_api::{self as api, Annotation, GroupDetail, SharedValue};

use super::{Regressed, Trend};
use crate::{
    client,
    components::{Badge, Loaded, MessageLink, PageTitle, ProblemNote, Time, use_toast},
    links,
    plan::{ActionButtons, Selected},
    remote::{Remote, Task},
    words,
};

#[component]
pub fn Group() -> impl IntoView {
    let id = links::use_id();
    let group = Remote::<GroupDetail>::new(move || format!("/groups/{}", id.get()));
    view! { <Loaded remote=group children=page /> }
}

fn page(GroupDetail { group, sampled, shared }: GroupDetail) -> impl IntoView {
    let api::Group { id, states, first_seen, last_seen, trend, annotation, latest, .. } =
        group.clone();
    let (kind, text) = words::failure(&latest);
    let open = format!("{} group:{id}", links::DEFAULT_SEARCH);
    let actionable =
        Vec::from_iter(states.keys().copied().filter(|state| *state == api::MessageState::Open));
    let state = |(state, count)| {
        let href = links::search(&format!("state:{state} group:{id}"));
        view! { <dt><Badge word=state /></dt><dd><a href=href>{words::count(count, "message")}</a></dd> }
    };
    let value = |SharedValue { field, value, count }| {
        let href =
            links::search(&links::narrowed(links::DEFAULT_SEARCH, &links::term(&field, &value)));
        view! {
            <dt>{field}</dt>
            <dd><a href=href>{format!("{value:?}")}</a>" "<span class="tag">{format!("{}%", count * 100 / sampled)}</span></dd>
        }
    };
    view! {
        <header class="page">
            <PageTitle text=format!("Group {id}") />
            <Regressed group />
            <div class="controls"><ActionButtons states=actionable selected=Selected::Query(open) /></div>
        </header>
        <div class="columns">
            <div>
                <section class="card headline"><h2>{kind}</h2><p>{text}</p></section>
                <section class="card">
                    <header>
                        <h2>"What they have in common"</h2>
                        <span class="muted">{format!("Among the newest {}", words::count(sampled as i64, "message"))}</span>
                    </header>
                    {shared.is_empty().then(|| view! { <p class="muted">"No value is shared by nearly all of them."</p> })}
                    <dl class="headers">{shared.into_iter().map(value).collect_view()}</dl>
                </section>
                <Notes id annotation />
            </div>
            <aside>
                <section class="card">
                    <h2>"Details"</h2>
                    <dl class="facts">
                        {states.into_iter().map(state).collect_view()}
                        <dt>"Origin"</dt><dd>{latest.origin.unwrap_or("Unknown".into())}</dd>
                        <dt>"Newest"</dt><dd><MessageLink id=latest.id /></dd>
                        <dt>"First seen"</dt><dd><Time at=first_seen exact=true /></dd>
                        <dt>"Last seen"</dt><dd><Time at=last_seen exact=true /></dd>
                        <dt>"Last 24 hours"</dt><dd><Trend trend /></dd>
                    </dl>
                </section>
            </aside>
        </div>
    }
}

#[component]
fn Notes(id: api::GroupId, annotation: Annotation) -> impl IntoView {
    let [note, owner] =
        [annotation.note, annotation.owner].map(|text| RwSignal::new(text.unwrap_or_default()));
    let (saving, toast) = (Task::default(), use_toast());
    let save = move |event: SubmitEvent| {
        event.prevent_default();
        let annotation =
            Annotation { note: Some(note.get_untracked()), owner: Some(owner.get_untracked()) };
        saving.run(
            async move { client::put(&format!("/groups/{id}"), &annotation).await },
            move |()| toast.show("Saved"),
        );
    };
    view! {
        <form class="card" on:submit=save>
            <label class="field">"Owner"<input maxlength="100" bind:value=owner /></label>
            <label class="field">"Note"<textarea rows="3" maxlength="600" bind:value=note></textarea></label>
            <ProblemNote problem=saving.problem />
            <div class="controls"><button disabled=saving.busy>"Save"</button></div>
        </form>
    }
}
