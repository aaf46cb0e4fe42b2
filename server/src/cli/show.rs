//! `nixie show`.

use clap::Args;
use nixie_api::{
    Diff, DiffLine, Header, HeaderChange, HeaderType, HeaderValue, HistoryEntry, LineChange,
    MessageDetail, MessageId, words,
};
use reqwest::Method;
use serde_json::json;

use super::{
    client::Server,
    output::{self, one_line, say, time},
    values,
};

/// Show one message: why it failed, its headers, its body and its history.
#[derive(Args)]
#[command(after_help = "Examples:
  nixie show 42
  nixie show 42 --json | jq .failure
  nixie show 42 --body --unmasked > body.bin")]
pub struct Show {
    #[arg(value_parser = values::id)]
    id: MessageId,
    /// 0 is the original. By default it is the current one.
    #[arg(long)]
    revision: Option<i64>,
    /// Show the real values. That takes the role operator, and is audited.
    #[arg(long)]
    unmasked: bool,
    /// Print only the body's bytes, whole.
    #[arg(long, conflicts_with = "json")]
    body: bool,
    /// Print all that the API tells of it.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl Show {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.server.connect()?;
        let (method, part) = match (self.body, self.unmasked) {
            (true, true) => (Method::GET, "/body"),
            (true, false) => (Method::GET, "/masked-body"),
            (false, true) => (Method::POST, "/reveal"),
            (false, false) => (Method::GET, ""),
        };
        let request = client
            .request(method, &format!("/messages/{}{part}", self.id))
            .query(&[("revision", self.revision)]);
        if self.body {
            return client.print(client.send(request).await?).await;
        }
        let message: MessageDetail = client.ask(request).await?;
        say(&if self.json { output::json(&message) } else { described(&message) })
    }
}

fn described(
    MessageDetail { summary, business_key, properties, headers, body, masked, history, .. }: &MessageDetail,
) -> String {
    let (kind, text) = words::failure(summary);
    let facts = [
        ("State", Some(summary.state.to_string())),
        ("Origin", Some(summary.origin.clone().unwrap_or("unknown".into()))),
        ("Routing key", Some(summary.routing_key.clone())),
        (
            "Captured from",
            Some(format!("{} ({}, {})", summary.queue, summary.broker, summary.vhost)),
        ),
        ("Message id", summary.message_id.clone()),
        ("Business key", business_key.as_ref().map(|parts| parts.join(" · "))),
        ("Framework", Some(summary.framework.clone())),
        ("Group", Some(summary.group_id.to_string())),
        ("Revision", (summary.revision > 0).then(|| summary.revision.to_string())),
        ("Masked", masked.then(|| "in part; --unmasked shows all".into())),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(name, value)| Some(format!("{name:14} {}", one_line(&value?))));
    let properties = json!(properties);
    let properties =
        properties.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let event = |HistoryEntry { at, text, actor, reason, .. }: &HistoryEntry| {
        let (actor, reason) = (
            actor.iter().map(|actor| format!(", by {actor}")),
            reason.iter().map(|reason| format!(": {reason}")),
        );
        one_line(&format!("{}  {text}{}", time(*at), actor.chain(reason).collect::<String>()))
    };
    let form = [body.format.name().into(), words::size(body.size)]
        .into_iter()
        .chain(body.encodings.clone());
    let cut = body.truncated.then(|| "… --body prints all of it.".to_owned());

    let sections: [(String, Vec<String>); _] = [
        (format!("Message {}", summary.id), facts.collect()),
        (
            one_line(summary.failure.kind.as_ref().unwrap_or(&kind)),
            [text].into_iter().chain(summary.failure.trace.clone()).collect(),
        ),
        ("Properties".into(), properties.map(|(name, value)| format!("{name}: {value}")).collect()),
        ("Headers".into(), headers.iter().map(header).collect()),
        (
            format!("Body ({})", Vec::from_iter(form).join(", ")),
            body.problem.iter().chain([&body.text]).cloned().chain(cut).collect(),
        ),
        ("History".into(), history.iter().map(event).collect()),
    ];
    let section = |(title, lines): &(String, Vec<String>)| {
        format!("{title}\n  {}", lines.join("\n").trim_end().replace('\n', "\n  "))
    };
    Vec::from_iter(sections.iter().filter(|(_, lines)| !lines.is_empty()).map(section)).join("\n\n")
}

fn header(Header { name, value }: &Header) -> String {
    format!("{}: {}", one_line(name), header_value(value))
}

fn header_value(HeaderValue { kind, value, items, fields }: &HeaderValue) -> String {
    match kind {
        HeaderType::String => output::json(value),
        HeaderType::Array => {
            format!("[{}]", Vec::from_iter(items.iter().map(header_value)).join(", "))
        }
        HeaderType::Table => {
            format!("{{{}}}", Vec::from_iter(fields.iter().map(header)).join(", "))
        }
        _ => format!("{value} ({kind})"),
    }
}

pub fn diff(Diff { body, body_changed, truncated, headers, .. }: &Diff) -> Vec<String> {
    let line = |DiffLine { change, text, .. }: &DiffLine| {
        let sign = match change {
            LineChange::Same => ' ',
            LineChange::Removed => '-',
            LineChange::Added => '+',
        };
        format!("{sign} {}", one_line(text))
    };
    let mut lines = Vec::from_iter(body.iter().map(|run| Vec::from_iter(run.iter().map(line))))
        .join(&"  …".to_owned());
    lines.extend(truncated.then(|| "  … and more".into()));
    lines.extend(
        (*body_changed && body.is_empty())
            .then(|| "  The body changes, but not in text that is shown.".into()),
    );
    for HeaderChange { before, after } in headers {
        lines.extend(before.iter().map(|one| format!("- header {}", header(one))));
        lines.extend(after.iter().map(|one| format!("+ header {}", header(one))));
    }
    lines
}
