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
        let plain = serde_json::from_str::<String>(&value).unwrap_or(value.clone());
        let href = links::search(&links::narrowed(&open, &links::term(&field, &plain)));
        view! {
            <dt>{field}</dt>
            <dd><a href=href>{value}</a>" "<span class="tag">{format!("{}%", count * 100 / sampled)}</span></dd>
        }
    };
    let values: Vec<_> = shared.into_iter().map(value).collect();

    view! {
        <header class="page">
            <PageTitle text=format!("Group {id}") />
            <Regressed group />
            <div class="controls"><ActionButtons states=actionable selected=Selected::Query(open.clone()) /></div>
        </header>
        <div class="columns">
            <div>
                <section class="card headline"><h2>{kind}</h2><p>{text}</p></section>
                <section class="card">
                    <header>
                        <h2>"What they have in common"</h2>
                        <span class="muted">{format!("Among the newest {}", words::count(sampled as i64, "message"))}</span>
                    </header>
                    {values.is_empty().then(|| view! { <p class="muted">"No value is shared by nearly all of them."</p> })}
                    <dl class="headers">{values}</dl>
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
    let texts = [annotation.note, annotation.owner].map(Option::unwrap_or_default);
    let ([note, owner], saved) = (texts.clone().map(RwSignal::new), StoredValue::new(texts));
    let (saving, toast) = (Task::default(), use_toast());
    let save = move |event: SubmitEvent| {
        event.prevent_default();
        // Only what changed here, so as not to undo someone else's change to the other.
        let (typed, mut before) =
            ([note, owner].map(|text| text.get_untracked()), saved.get_value().into_iter());
        let [note, owner] = typed
            .clone()
            .map(|text| Some(text).filter(|text| before.next().as_ref() != Some(text)));
        let annotation = Annotation { note, owner };
        saving.run(
            async move { client::put(&format!("/groups/{id}"), &annotation).await },
            move |()| {
                saved.set_value(typed);
                toast.show("Saved");
            },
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
