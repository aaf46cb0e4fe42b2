//! Commands that list what a search matches.

use std::time::Duration;

use clap::Args;
use nixie_api::{Group, Message, MessageId, Page, words};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{
    client::{Client, Server},
    output::{self, remark, say, table, time},
};

const PAGE: usize = 1000;
const TAIL_POLL: Duration = Duration::from_millis(250);
const MESSAGE_HEADINGS: [&str; 6] = ["id", "state", "failed", "origin", "message id", "error"];

pub type Parameters = Vec<(&'static str, String)>;

#[derive(Args)]
pub struct Listing {
    /// How many to list.
    #[arg(long, short = 'n', default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// List every one.
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print a JSON array, with all that the API tells of each.
    #[arg(long)]
    pub json: bool,
}

impl Listing {
    /// Prints each page as it comes.
    pub async fn print<T: DeserializeOwned>(
        &self,
        client: &Client,
        path: &str,
        parameters: &Parameters,
        headings: &[&str],
        row: impl Fn(T) -> Vec<String>,
    ) -> anyhow::Result<()> {
        let most = if self.all { usize::MAX } else { self.limit as usize };
        let (mut cursor, mut total, mut count) = (Some(String::new()), None, 0);
        while let Some(from) = cursor.clone().filter(|_| count < most) {
            let paging = [("limit", PAGE.min(most - count).to_string()), ("cursor", from)];
            let page: Page<Box<RawValue>> =
                client.get(path, &[parameters, &paging[..]].concat()).await?;
            (cursor, total) = (page.next, page.total);
            if self.json {
                let line = |(index, item): (_, &RawValue)| {
                    format!("{}{item}", if index == 0 { '[' } else { ',' })
                };
                say_lines(
                    &Vec::from_iter((count..).zip(page.items.iter().map(Box::as_ref)).map(line))
                        .join("\n"),
                )?;
            } else if !page.items.is_empty() {
                let rows = page.items.iter().map(|item| serde_json::from_str(item.get()).map(&row));
                say(&table(headings, rows.collect::<Result<_, _>>()?))?;
            }
            count += page.items.len();
        }
        if self.json {
            say(if count == 0 { "[]" } else { "]" })?;
        } else if count == 0 {
            remark("There is none.");
        }
        if cursor.is_some() {
            let of = total.map_or("there are more".into(), |total| {
                format!("there are {}", words::number(total))
            });
            remark(&format!("These are the first {count}; {of}. --all lists every one."));
        }
        Ok(())
    }
}

fn say_lines(lines: &str) -> anyhow::Result<()> {
    if lines.is_empty() { Ok(()) } else { say(lines) }
}

fn error_of(message: &Message) -> String {
    let (kind, text) = words::failure(message);
    format!("{kind}: {text}")
}

fn message_row(message: Message) -> Vec<String> {
    let (error, failed) =
        (error_of(&message), time(message.failed_at.unwrap_or(message.captured_at)));
    let Message { id, state, origin, message_id, columns, .. } = message;
    let own = [
        id.to_string(),
        state.to_string(),
        failed,
        origin.unwrap_or_default(),
        message_id.unwrap_or_default(),
        error,
    ];
    own.into_iter().chain(columns.into_iter().map(Option::unwrap_or_default)).collect()
}

/// List the messages that a search matches, newest first.
#[derive(Args)]
#[command(after_help = "Examples:
  nixie list 'state:open origin:payments'
  nixie list ORD-10293 --column body.amount
  nixie list 'failed:>-2h' --all --json | jq '.[].message_id'")]
pub struct Messages {
    /// A search, as one argument. Without one, it is every message in every state.
    #[arg(default_value = "", hide_default_value = true)]
    query: String,
    /// Also show this value, such as body.customer.id or header.tenant. It can be repeated.
    #[arg(long, value_name = "FIELD")]
    column: Vec<String>,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    server: Server,
}

impl Messages {
    pub async fn run(self) -> anyhow::Result<()> {
        let headings = Vec::from_iter(
            MESSAGE_HEADINGS.into_iter().chain(self.column.iter().map(String::as_str)),
        );
        let columns = self.column.iter().map(|column| ("column", column.clone()));
        let parameters = columns.chain([("q", self.query)]).collect();
        self.listing
            .print(&self.server.connect()?, "/messages", &parameters, &headings, message_row)
            .await
    }
}

/// List the kinds of failure among a search's matches, largest first.
#[derive(Args)]
#[command(after_help = "Examples:\n  nixie groups state:open\n  nixie list 'state:open group:12'")]
pub struct Groups {
    /// A search, as one argument. Without one, it is every message in every state.
    #[arg(default_value = "", hide_default_value = true)]
    query: String,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    server: Server,
}

impl Groups {
    pub async fn run(self) -> anyhow::Result<()> {
        let row = |Group { id, count, last_seen, annotation, latest, .. }| {
            let (error, origin, owner) = (error_of(&latest), latest.origin, annotation.owner);
            vec![
                id.to_string(),
                count.to_string(),
                time(last_seen),
                origin.unwrap_or_default(),
                owner.unwrap_or_default(),
                error,
            ]
        };
        let headings = ["group", "count", "last seen", "origin", "owner", "error"];
        self.listing
            .print(&self.server.connect()?, "/groups", &vec![("q", self.query)], &headings, row)
            .await
    }
}

/// Print the last messages that a search matches, and then each new one as it is captured.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  nixie tail origin:payments\n  nixie tail -n 0 --json | jq -r .failure.message"
)]
pub struct Tail {
    /// A search, as one argument.
    #[arg(default_value = "", hide_default_value = true)]
    query: String,
    /// How many earlier ones to start with.
    #[arg(long, short = 'n', default_value_t = 10, value_parser = clap::value_parser!(u16).range(..=PAGE as i64))]
    limit: u16,
    /// Print a line of JSON for each.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl Tail {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.server.connect()?;
        let newest = |page: Page<Message>| page.items.first().map_or(0, |message| message.id);
        // By itself first, so that a mistake in it is told at its own place.
        client.get::<Page<Message>>("/messages", &[("q", &*self.query), ("limit", "1")]).await?;
        let mut seen = newest(client.get("/messages", &[("limit", 1)]).await?);
        if self.limit > 0 {
            self.print(&client, 0, seen, self.limit.into()).await?;
        }
        loop {
            let now = newest(client.poll("/messages", &[("limit", 1)]).await?);
            while seen < now {
                let through = now.min(seen + PAGE as MessageId);
                self.print(&client, seen, through, PAGE).await?;
                seen = through;
            }
            tokio::time::sleep(TAIL_POLL).await;
        }
    }

    /// The last matches between those ids, oldest first.
    async fn print(
        &self,
        client: &Client,
        after: MessageId,
        through: MessageId,
        limit: usize,
    ) -> anyhow::Result<()> {
        let own =
            if self.query.trim().is_empty() { String::new() } else { format!("({})", self.query) };
        let query =
            [("q", format!("{own} id:>{after} id:<={through}")), ("limit", limit.to_string())];
        let page: Page<Message> = client.poll("/messages", &query).await?;
        let line = |message: Message| match self.json {
            true => output::json(&message),
            false => Vec::from_iter(message_row(message).iter().map(|cell| output::one_line(cell)))
                .join("\t"),
        };
        say_lines(&Vec::from_iter(page.items.into_iter().rev().map(line)).join("\n"))
    }
}
