//! The ledger of discrepancies, one of them, and the runs that found them.

mod detail;
mod reconciliations;
mod runs;

use leptos::prelude::*;
use nixie_api::{
    self as api, Action, Discrepancies, DiscrepancyId, DiscrepancyKind, DiscrepancyState,
    RepairOffer,
};
use strum::VariantArray;

pub use detail::Discrepancy;
pub use runs::Runs;

use crate::{
    client,
    components::{
        Asking, Badge, Button, Empty, Glyph, ListTable, PageTitle, Question, Time, Unseen,
        headings, use_toast,
    },
    links,
    list::{List, Row},
    plan::{Plans, Selected},
    session::{UNLIMITED_OPERATOR, unless_limited},
    words,
};

const COLUMNS: &[(&str, &str)] = &[
    ("Key", "name"),
    ("Difference", ""),
    ("Reconciliation", "name extra"),
    ("First seen", "time optional"),
    ("Actions", "tools unlabelled optional"),
];

#[component]
pub fn Ledger() -> impl IntoView {
    let runs = view! { <a class="button" href=links::to("/ledger/runs")>"Run history"</a> };
    view! {
        <header class="page"><PageTitle text="Ledger" /><div class="controls">{runs}</div></header>
        {unless_limited(|| view! { <reconciliations::Reconciliations>{discrepancies()}</reconciliations::Reconciliations> }.into_any())}
    }
}

fn discrepancies() -> AnyView {
    let [state, name] = ["state", "reconciliation"].map(links::use_parameter);
    let list = List::<api::Discrepancy>::new(move || {
        links::with(
            "/discrepancies",
            &[("state", state.read().as_deref()), ("reconciliation", name.read().as_deref())],
        )
    });
    let tab = move |own: &DiscrepancyState| {
        let word: &'static str = own.into();
        let href = move || links::changed(&[("state", Some(word)), ("cursor", None)]);
        let is_current =
            move || (state.read().as_deref().unwrap_or("open") == word).then_some("page");
        view! { <a href=href aria-current=is_current>{words::label(word)}</a> }
    };
    let open = Memo::new(move |_| {
        let rows = list.rows.read();
        let open =
            rows.iter().filter(|row| !row.is_gone && row.item.state == DiscrepancyState::Open);
        Vec::from_iter(open.map(|row| (row.item.id, row.item.can_be_repaired)))
    });
    let all = move || (open.read().len() > 1).then(|| actions(open.get()));
    let empty = || view! { <Empty glyph=Glyph::Check title="Nothing is listed here">"A difference is open once it has outlasted its grace period, and resolves itself when the sides agree."</Empty> };
    view! {
        <section class="card flush">
            <header class="wrapping">
                <h2>"Discrepancies"</h2>
                <span class="muted">{move || list.total().map(words::number)}</span>
                {move || name.get().map(|name| view! { <a class="tag" title="Show all" href=links::changed(&[("reconciliation", None), ("cursor", None)])>{name}" ×"</a> })}
                <Unseen count=list.unseen() show=move || list.page.reload() />
                <div class="controls">{all}<nav class="segments" aria-label="State">{DiscrepancyState::VARIANTS.iter().map(tab).collect_view()}</nav></div>
            </header>
            <ListTable list class="ledger" head=|| headings(COLUMNS) empty row />
        </section>
    }
    .into_any()
}

fn row(Row { item, is_gone }: Row<api::Discrepancy>) -> AnyView {
    let is_open = !is_gone && item.state == DiscrepancyState::Open;
    let more = item
        .problem
        .clone()
        .or(item.note.clone())
        .or(item.reason.clone().filter(|_| item.state == DiscrepancyState::Dismissed));
    view! {
        <tr data-row="" tabindex="-1" class:gone=is_gone>
            <td><a href=links::to(&format!("/ledger/{}", item.id)) title=item.key.clone() data-key="Enter"><strong>{item.key.clone()}</strong></a></td>
            <td>
                <p class="failure"><Badge word=item.kind />" "<span>{difference(&item)}</span></p>
                {more.map(|more| view! { <p class="quote" title=more.clone()>{more.clone()}</p> })}
            </td>
            <td class="extra">{item.reconciliation}</td>
            <td class="optional"><Time at=item.first_seen /></td>
            <td class="work optional"><div class="controls">{is_open.then(|| actions(vec![(item.id, item.can_be_repaired)]))}</div></td>
        </tr>
    }
    .into_any()
}

fn difference(one: &api::Discrepancy) -> String {
    let value = |row: &Option<api::Row>, column| {
        row.as_ref()
            .and_then(|row| row.get(column))
            .map_or("nothing", |value| value.as_str())
            .to_owned()
    };
    let parts: Vec<String> = match one.kind {
        DiscrepancyKind::Duplicated => {
            vec![format!("{} on the left, {} on the right", one.left_count, one.right_count)]
        }
        DiscrepancyKind::Mismatch => one
            .columns
            .iter()
            .map(|column| {
                format!(
                    "{column} is {}, and {} on the right",
                    value(&one.left, column),
                    value(&one.right, column)
                )
            })
            .collect(),
        _ => {
            let values =
                one.left.iter().chain(&one.right).flatten().filter(|(column, _)| *column != "key");
            values.map(|(column, value)| format!("{column}: {}", value.as_str())).collect()
        }
    };
    parts.join(" · ").chars().take(200).collect()
}

/// For open ones, each with whether the config can repair it.
fn actions(open: Vec<(DiscrepancyId, bool)>) -> AnyView {
    let (asking, plans, toast) =
        (expect_context::<Asking>(), expect_context::<Plans>(), use_toast());
    let repairable = Vec::from_iter(open.iter().filter(|(_, can)| *can).map(|(id, _)| *id));
    let why_not =
        repairable.is_empty().then(|| "The config has no repair for this kind.".to_owned());
    let is_single = open.len() == 1;
    let label =
        |verb: &str, count: usize| if is_single { verb.into() } else { format!("{verb} {count}") };
    let (to_dismiss, to_repair) = (label("Dismiss", open.len()), label("Repair", repairable.len()));
    let repair = move || {
        let request = Discrepancies { ids: repairable.clone(), reason: None };
        toast.attempt(async move {
            let RepairOffer { ids, left_out } =
                client::post("/discrepancies/repair", &request).await?;
            if let Some(first) = left_out.first() {
                toast.warn(format!("{} left out. {}", left_out.len(), first.reason));
            }
            plans.open(Selected::Ids(ids).request(Action::Replay));
            Ok(())
        });
    };
    let dismiss = move || {
        let ids = Vec::from_iter(open.iter().map(|(id, _)| *id));
        let text = "It stays dismissed for as long as the difference stays the same.".into();
        asking.ask(
            Question { action: "Dismiss", text, field: Some("Reason"), is_dangerous: false },
            move |reason| {
                let request = Discrepancies { ids: ids.clone(), reason: Some(reason) };
                async move { client::submit("/discrepancies/dismiss", &request).await }
            },
        );
    };
    let key = |key| if is_single { key } else { "" };
    view! {
        <Button label=to_dismiss key=key("d") needs=UNLIMITED_OPERATOR on_press=dismiss />
        <Button label=to_repair key=key("r") needs=UNLIMITED_OPERATOR why_not on_press=repair />
    }
    .into_any()
}
