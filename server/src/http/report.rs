//! An operation's report, as one page that can be printed or saved.

use axum::{Extension, body::Body, extract::State, response::Response};
use futures_util::{StreamExt, stream};
use maud::{Html, html};
use nixie_api::{
    AuditEntry, Diff, Header, HeaderChange, LineChange, MASK, Operation, OperationRequest, Outcomes,
};
use uuid::Uuid;

use super::{
    Shared,
    gate::{Gate, OwnOperation},
    page,
};
use crate::{
    Result,
    access::Caller,
    operations::{
        report::{Report, Row},
        words,
    },
};

pub async fn show(
    State(nixie): Shared,
    Extension(gate): Extension<Gate>,
    caller: Caller,
    OwnOperation(id): OwnOperation,
) -> Result<Response> {
    let report = Report::begin(&nixie, &caller, id).await?;
    let start = opening(&report, gate.settings.name.as_deref()).into_string();
    let rows = stream::try_unfold((nixie, report), async |(nixie, mut report)| {
        let rows = report.next_rows(&nixie).await?;
        let text = html! { @for one in &rows { (row(one)) } }.into_string();
        Result::Ok((!rows.is_empty()).then_some((text, (nixie, report))))
    });
    // So that one which was cut short can be told.
    let end = "</tbody></table><p class=muted>End of the report.</p>".to_owned();
    let parts = stream::iter([Ok(start)]).chain(rows).chain(stream::iter([Ok(end)]));
    Ok(page::reply(Body::from_stream(parts)))
}

fn in_words(word: impl ToString) -> String {
    word.to_string().replace('_', " ")
}

fn opening(
    Report { operation, entries, editors, .. }: &Report,
    installation: Option<&str>,
) -> Html {
    let title = format!(
        "Operation {}: {} of {}",
        operation.id,
        in_words(operation.action),
        words::messages(operation.outcome.total())
    );
    html! {
        (page::opening(&title))
        p.muted { "Nixie" @if let Some(name) = installation { ", " (name) } ". Times are in UTC. " (MASK) " stands for a masked value; in a diff, equal values have the same number." }
        (facts(operation, editors))
        h2 { "Plan" }
        (plan(operation))
        h2 { "Audit" }
        table {
            thead { tr { th.narrow { "Entry" } th.wide { "Time and actor" } th { "What" } th.wide { "Hash" } } }
            @for AuditEntry { id, at, actor, summary, reason, hash, .. } in entries {
                tr { td { (id) } td { (at) br; (actor) } td { (summary) @if let Some(reason) = reason { p.muted { (reason) } } } td { code { (hash) } } }
            }
        }
        h2 { "Messages" }
        (Html::from_already_escaped_const("<table>"))
        thead { tr { th.narrow { "Message" } th.wide { "Origin and id" } th { "Outcome" } th.wide { "SHA-256 of the body sent" } } }
        (Html::from_already_escaped_const("<tbody>"))
    }
}

fn facts(operation: &Operation, editors: &[String]) -> Html {
    let Operation {
        state,
        note,
        actor,
        requested_by,
        approved_by,
        request,
        summary,
        outcome,
        failed_again,
        ..
    } = operation;
    let OperationRequest { query, ids, operation: earlier, reason, fixes, .. } = request;
    let Outcomes { done, skipped, failed, in_doubt, pending } = outcome;
    let overrides = [
        request.force.then(|| "Forced: held messages were to be sent too".to_owned()),
        request
            .target
            .as_ref()
            .map(|target| format!("To {target}, in place of each message's origin")),
        request.new_ids.then(|| "New ids for edited messages".into()),
        request.allow_default_exchange.then(|| "The default exchange was allowed".into()),
        words::pace(request).map(|pace| format!("Pace: {pace}")),
    ];
    let times = [
        ("Planned", Some(operation.created_at)),
        ("Started", operation.started_at),
        ("Finished", operation.finished_at),
    ];
    html! {
        dl {
            dt { "State" } dd { (in_words(state)) @if let Some(note) = note { ". " (note) } }
            @if !editors.is_empty() { dt { "Edited by" } dd { (editors.join(", ")) } }
            dt { "Planned by" } dd { (actor) }
            dt { "Asked for by" } dd { (requested_by.as_deref().unwrap_or("Nobody")) }
            dt { "Approved by" }
            dd {
                (approved_by.as_deref().unwrap_or(if summary.approvals.is_empty() { "No approval was needed" } else { "Nobody" }))
                @for why in &summary.approvals { p.muted { (why) } }
            }
            dt { "Reason" } dd { (reason.as_deref().unwrap_or("None was given")) }
            dt { "Selection" }
            dd {
                @match (query, ids, earlier) {
                    (Some(query), ..) => { "The search " code { "“" (query) "”" } },
                    (_, Some(_), _) => "Picked by id",
                    (.., Some(earlier)) => { "The messages of operation " (earlier) },
                    _ => "A search that is not kept",
                }
                @if let Some(seal) = &summary.seal { p.muted { "Sealed as " code { (seal) } } }
            }
            dt { "Overrides" }
            dd { @for one in overrides.iter().flatten() { p { (one) } } @if overrides.iter().all(Option::is_none) { "None" } }
            @if !fixes.is_empty() {
                dt { "Fixes" } dd { @for fix in fixes { p { code { (serde_json::to_string(fix).unwrap_or_default()) } } } }
            }
            @for (name, at) in times { @if let Some(at) = at { dt { (name) } dd { (at) } } }
            dt { "Outcome" }
            dd { (format!("{done} done, {skipped} skipped, {failed} failed, {in_doubt} in doubt, {pending} not run; {failed_again} failed again")) }
        }
    }
}

fn plan(Operation { summary, .. }: &Operation) -> Html {
    html! {
        @for line in &summary.lines {
            p {
                strong { (line.verdict) ": " (words::messages(line.count)) }
                @if let Some(target) = &line.target { " to " (target.queue) " (" (target.broker) ", " (target.vhost) ")" }
                @if let Some(reason) = &line.reason { ". " (reason) }
            }
        }
        @for (words, count) in summary.warnings.iter().chain(&summary.changes) { p.muted { (words) " (" (count) ")" } }
    }
}

fn row(Row { item, message, sent, shows_hash, diff }: &Row) -> Html {
    html! {
        tr {
            td { "#" (item.id) @if item.revision > 0 { p.muted { "revision " (item.revision) } } }
            td {
                @match message {
                    Some(message) => { (message.origin.as_deref().unwrap_or("Unknown")) p.muted { (message.message_id.as_deref().unwrap_or_default()) } },
                    None => span.muted { "Erased" },
                }
            }
            td {
                (item.verdict) ", " strong { (in_words(item.outcome)) } @if item.failed_again { ", and failed again" }
                @if let Some(reason) = &item.reason { p.muted { (reason) @if let Some(other) = item.related_id { " See #" (other) "." } } }
                @if let Some(sent) = sent { p.muted { "To " (sent.target) ", as attempt " code { (Uuid::from_bytes(sent.id)) } } }
            }
            td {
                @match sent {
                    Some(sent) if *shows_hash => code { (hex::encode(sent.body_sha256)) },
                    Some(_) => span.muted { "Only for operators, as a masked value could be guessed from it" },
                    None => {},
                }
            }
        }
        @if let Some(diff) = diff { tr.changes { td {} td colspan="3" { (changes(diff)) } } }
    }
}

fn changes(Diff { body, headers, truncated, .. }: &Diff) -> Html {
    let header =
        |Header { name, value }: &Header| format!("header {name}: {}", serde_json::json!(value));
    html! {
        pre {
            @for line in body.iter().flatten() {
                @match line.change {
                    LineChange::Same => { "  " (line.text) "\n" },
                    LineChange::Removed => del { "- " (line.text) },
                    LineChange::Added => ins { "+ " (line.text) },
                }
            }
            @for HeaderChange { before, after } in headers {
                @if let Some(before) = before { del { "- " (header(before)) } }
                @if let Some(after) = after { ins { "+ " (header(after)) } }
            }
            @if *truncated { "… and more than fits here" }
        }
    }
}
