//! Live counts of a search's matches. Each is a link that adds its term, or takes it out again.

use leptos::prelude::*;
use nixie_api::{self as api, Facet, MessageState};
use strum::VariantArray;

use super::terms;
use crate::{links, remote::Remote, words};

const ALWAYS_SHOWN: [MessageState; 3] =
    [MessageState::Open, MessageState::Replayed, MessageState::Discarded];

/// One value of a field, or with `None` any value.
#[derive(Clone, PartialEq)]
struct Choice {
    term: Option<String>,
    label: String,
    title: String,
    /// `None` once it is no longer among the largest.
    count: Option<i64>,
}

#[derive(Clone, PartialEq)]
struct Section {
    field: &'static str,
    name: &'static str,
    choices: Vec<Choice>,
}

#[component]
pub fn Facets(#[prop(optional)] only_states: bool) -> impl IntoView {
    let query = links::use_search();
    let counts = Remote::<api::Facets>::new(move || {
        links::with("/search/facets", &[("q", Some(&query.read()))])
    })
    .live();
    let steady = Memo::new(move |before: Option<&(u32, Vec<Section>)>| {
        let (reloads, latest) =
            (counts.reloads.get(), counts.value.get().map(sections).unwrap_or_default());
        match before.filter(|before| before.0 == reloads) {
            Some((_, shown)) => (reloads, shown.iter().zip(latest).map(in_place).collect()),
            None => (reloads, latest),
        }
    });
    let section = move |Section { field, name, choices }| {
        let most = choices.iter().filter_map(|choice| choice.count).max().unwrap_or(0);
        let link = |Choice { term, label, title, count }| {
            let query = query.get();
            let is_chosen =
                term.as_ref().map_or(!terms::names(&query, field), |term| terms::has(&query, term));
            let href = links::searching(&terms::replaced(
                &query,
                field,
                term.as_deref().filter(|_| !is_chosen),
            ));
            view! {
                <a href=href title=title aria-current=is_chosen.then_some("true") style:--share=words::percent(count.unwrap_or(0), most)>
                    <span>{label}</span>" "<span class="count">{count.map(words::number)}</span>
                </a>
            }
        };
        let links = choices.into_iter().map(link).collect_view();
        (!links.is_empty()).then(|| view! { <div data-field=field><p>{name}</p>{links}</div> })
    };
    view! {
        <nav class="facets" class:only-states=only_states aria-label="Filters" aria-busy=move || counts.outdated.get().to_string()>
            {move || steady.get().1.into_iter().take(if only_states { 1 } else { usize::MAX }).map(section).collect_view()}
        </nav>
    }
}

/// The choices keep their places, and new ones go last.
fn in_place((shown, mut latest): (&Section, Section)) -> Section {
    let (mut choices, is_whole) = (shown.choices.clone(), latest.choices.len() < api::MOST_FACETS);
    for choice in &mut choices {
        let place = latest.choices.iter().position(|new| new.term == choice.term);
        choice.count =
            place.map_or(is_whole.then_some(0), |place| latest.choices.remove(place).count);
    }
    choices.append(&mut latest.choices);
    Section { choices, ..latest }
}

fn sections(api::Facets { states, origins, queues, groups }: api::Facets) -> Vec<Section> {
    let choice = |term, label: String, count| Choice {
        term,
        title: label.clone(),
        label,
        count: Some(count),
    };
    let by_state = MessageState::VARIANTS.iter().filter_map(|state| {
        let count = states.get(state).copied().or(ALWAYS_SHOWN.contains(state).then_some(0))?;
        Some(choice(Some(format!("state:{state}")), words::label(state), count))
    });
    let by_state = [choice(None, "All".into(), states.values().sum())].into_iter().chain(by_state);
    let by_group = groups.iter().map(|Facet { value, count }| {
        let (label, origin) =
            (words::short_failure(value), value.origin.as_deref().unwrap_or("an unknown origin"));
        let is_shared =
            groups.iter().filter(|other| words::short_failure(&other.value) == label).count() > 1;
        let title = format!("{label} in {origin}: {}", words::failure(value).1);
        let label = if is_shared { format!("{origin}: {label}") } else { label };
        Choice { title, ..choice(Some(format!("group:{}", value.group_id)), label, *count) }
    });
    let by_name = |field, name, facets: Vec<Facet<String>>| {
        let choices = facets
            .into_iter()
            .map(|one| choice(Some(terms::term(field, &one.value)), one.value, one.count));
        Section { field, name, choices: choices.collect() }
    };
    vec![
        Section { field: "state", name: "State", choices: by_state.collect() },
        Section { field: "group", name: "Failure", choices: by_group.collect() },
        by_name("origin", "Origin", origins),
        by_name("queue", "Dead-letter queue", queues),
    ]
}
