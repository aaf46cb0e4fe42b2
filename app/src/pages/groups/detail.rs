use leptos::{ev::SubmitEvent, prelude::*};
use nixie_api::{
    self as api, Annotation, GroupDetail, MessageDetail, MessageId, MessageState, SharedValue,
};

use super::{Trend, regressed, underway_in};
use crate::{
    client,
    components::{
        BackLink, Badge, Glyph, Icon, Loaded, MessageLink, PageTitle, ProblemNote, Time, use_toast,
    },
    links,
    pages::message::Trace,
    plan::{ActionButtons, Selected, UnderwayLink},
    remote::{Remote, Task},
    search::terms,
    session::{OPERATOR, use_me},
    words,
};

#[component]
pub fn Group() -> impl IntoView {
    let id = links::use_id();
    // The note and the example are made once for a group, so that news disturbs neither.
    move || {
        let id = id.get();
        let group = Remote::<GroupDetail>::new(move || format!("/groups/{id}")).live();
        let first = Memo::new(move |first: Option<&Option<api::Group>>| {
            first.cloned().flatten().or_else(|| Some(group.value.get()?.group))
        });
        view! {
            <Header id group />
            <div class="columns">
                <div>
                    {move || first.get().map(|first| view! { <Example id=first.latest.id /> })}
                    <Loaded remote=group children=in_common />
                </div>
                <aside>
                    {move || group.value.get().map(|detail| details(detail.group))}
                    {move || first.get().map(|first| view! { <Notes id annotation=first.annotation /> })}
                </aside>
            </div>
        }
    }
}

#[component]
fn Header(id: api::GroupId, group: Remote<GroupDetail>) -> impl IntoView {
    let has_open = Memo::new(move |_| {
        Some(group.value.read().as_ref()?.group.states.contains_key(&MessageState::Open))
    });
    let (open, work) = (terms::open_in_group(id), underway_in(id));
    let messages = links::search(&open);
    let actions = move || {
        let states = Vec::from_iter(has_open.get()?.then_some(MessageState::Open));
        Some(view! { <ActionButtons states selected=Selected::Query(open.clone()) /> })
    };
    view! {
        <header class="page">
            <BackLink href=links::to("/groups") label="Back to the groups" />
            <PageTitle text=format!("Group {id}") />
            {move || regressed(&group.value.read().as_ref()?.group)}
            {move || work.get().map(|operation| view! { <UnderwayLink operation /> })}
            <div class="controls">
                <a class="button" href=messages data-key="Enter" data-command="List the group's messages"><Icon glyph=Glyph::Messages />"Open messages"</a>
                {actions}
            </div>
        </header>
    }
}

#[component]
fn Example(id: MessageId) -> impl IntoView {
    let failure = |MessageDetail { summary, .. }| view! { <Trace message=summary /> };
    view! { <Loaded remote=Remote::new(move || format!("/messages/{id}")) children=failure /> }
}

fn in_common(GroupDetail { group, sampled, shared }: GroupDetail) -> impl IntoView {
    let open = terms::open_in_group(group.id);
    let value = |SharedValue { field, value, count }| {
        let href = links::search(&terms::narrowed(
            &open,
            &format!("{field}:{}", terms::json_value(&value)),
        ));
        view! {
            <dt>{field}</dt>
            <dd><a href=href>{value}</a>" "<span class="tag">{format!("{}%", count * 100 / sampled)}</span></dd>
        }
    };
    let values: Vec<_> = shared.into_iter().map(value).collect();
    view! {
        <section class="card">
            <header>
                <h2>"What they have in common"</h2>
                <span class="muted">{format!("Among the newest {}", words::count(sampled as i64, "message"))}</span>
            </header>
            {values.is_empty().then(|| view! { <p class="muted">"No value is shared by nearly all of them."</p> })}
            <dl class="headers">{values}</dl>
        </section>
    }
}

fn details(
    api::Group { id, states, first_seen, last_seen, trend, latest, .. }: api::Group,
) -> impl IntoView {
    let state = |(state, count)| {
        let href = links::search(&format!("state:{state} group:{id}"));
        view! { <dt><Badge word=state /></dt><dd><a href=href>{words::count(count, "message")}</a></dd> }
    };
    view! {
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
    }
}

#[component]
fn Notes(id: api::GroupId, annotation: Annotation) -> impl IntoView {
    let texts = [annotation.note, annotation.owner].map(Option::unwrap_or_default);
    let ([note, owner], saved) = (texts.clone().map(RwSignal::new), StoredValue::new(texts));
    let (saving, toast, me) = (Task::default(), use_toast(), use_me());
    let is_viewer = move || !me.may(OPERATOR);
    let save = move || {
        // Only what changed here, so as not to undo someone else's change to the other.
        let (typed, mut before) =
            ([note, owner].map(|text| text.get_untracked()), saved.get_value().into_iter());
        let [note, owner] = typed
            .clone()
            .map(|text| Some(text).filter(|text| before.next().as_ref() != Some(text)));
        let annotation = Annotation { note, owner };
        if annotation == Annotation::default() {
            return;
        }
        saving.run(
            async move { client::put(&format!("/groups/{id}"), &annotation).await },
            move |()| {
                saved.set_value(typed);
                toast.show("Saved");
            },
        );
    };
    view! {
        // Leaving a field saves it too.
        <form class="card" on:change=move |_| save() on:submit=move |event: SubmitEvent| { event.prevent_default(); save() }>
            <label class="field">"Owner"<input maxlength="100" readonly=is_viewer bind:value=owner /></label>
            <label class="field">"Note"<textarea rows="3" maxlength="600" readonly=is_viewer bind:value=note></textarea></label>
            <ProblemNote problem=saving.problem />
            <div class="controls" hidden=is_viewer><button>"Save"</button></div>
        </form>
    }
}
