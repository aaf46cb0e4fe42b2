//! `nixie export` and `nixie import`.

use std::{io::IsTerminal, path::PathBuf};

use anyhow::{Context, bail, ensure};
use clap::Args;
use futures_util::TryStreamExt;
use nixie_api::{Imported, Remark, words};
use reqwest::{Body, Method};
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;

use super::{
    Ending,
    client::Server,
    output::{self, tell},
    progress,
};

/// Write the messages that a search matches to standard output, as JSON Lines.
#[derive(Args)]
#[command(after_help = "Examples:
  nixie export 'state:open origin:payments' | jq -r .body
  nixie export group:12 --unmasked --reason 'For the staging test' > group-12.jsonl")]
pub struct Export {
    /// A search, as one argument. Without one, it is every message in every state.
    #[arg(default_value = "", hide_default_value = true)]
    query: String,
    /// Write the real bytes, which an import needs. That takes the role operator.
    #[arg(long)]
    unmasked: bool,
    /// For the audit.
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    server: Server,
}

impl Export {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.server.connect()?;
        let query = [
            ("q", Some(self.query)),
            ("unmasked", Some(self.unmasked.to_string())),
            ("reason", self.reason),
        ];
        client.print(client.send(client.request(Method::GET, "/export").query(&query)).await?).await
    }
}

/// Add the messages of an export, or of RabbitMQ's "Get messages". It takes the role admin.
///
/// Those that are here already are not added again. If any line is bad, none is added.
#[derive(Args)]
#[command(after_help = "Examples:
  nixie import group-12.jsonl
  nixie import group-12.jsonl --broker staging --vhost shop
  nixie import fetched.json --queue orders.dlq")]
pub struct Import {
    /// Without one, or with -, it reads standard input.
    file: Option<PathBuf>,
    /// The name of a configured broker, for messages that came from another.
    #[arg(long, value_name = "NAME")]
    broker: Option<String>,
    /// A configured virtual host, likewise.
    #[arg(long, value_name = "NAME")]
    vhost: Option<String>,
    /// The dead-letter queue that they were in.
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// Print the report as JSON.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl Import {
    pub async fn run(self) -> anyhow::Result<Ending> {
        let client = self.server.connect()?;
        let file: Box<dyn AsyncRead + Send + Unpin> = match self.file.filter(|path| path != "-") {
            Some(path) => {
                let file = tokio::fs::File::open(&path)
                    .await
                    .with_context(|| format!("cannot read {}", path.display()))?;
                ensure!(!path.is_dir(), "{} is a folder; name a file", path.display());
                Box::new(file)
            }
            None if std::io::stdin().is_terminal() => bail!("name a file, or pipe one in"),
            None => Box::new(tokio::io::stdin()),
        };
        let place = [("broker", self.broker), ("vhost", self.vhost), ("queue", self.queue)];
        let request = || client.request(Method::POST, "/import").query(&place);
        // A refusal that came during the upload would look like a broken connection.
        client.send(request()).await?;

        let bar = progress::bar(None, "{spinner} Importing: {bytes} sent");
        let counted = bar.clone();
        let chunks = ReaderStream::with_capacity(file, 1 << 20)
            .inspect_ok(move |chunk| counted.inc(chunk.len() as u64));
        let report = client.ask::<Imported>(request().body(Body::wrap_stream(chunks))).await;
        bar.finish_and_clear();
        let report = report?;
        // That is what an export leaves when it fails.
        ensure!(report != Imported::default(), "the file holds no message");
        tell(&if self.json { output::json(&report) } else { in_words(&report) });
        Ok(match (report.left_out.is_empty(), report.added + report.known) {
            (true, _) => Ending::Complete,
            (false, 0) => Ending::Failed,
            (false, _) => Ending::Partial,
        })
    }
}

fn in_words(
    Imported { added, unconfigured, known, sent_since, left_out, damage }: &Imported,
) -> String {
    let mut text = format!("Added {}.", words::count(*added, "message"));
    text.extend(
        (*known > 0).then(|| format!(" Here already, or erased: {}.", words::number(*known))),
    );
    text.extend((*sent_since > 0).then(|| {
        format!(" Of those, sent since and so now held: {}.", words::number(*sent_since))
    }));
    text.extend((*unconfigured > 0).then(|| {
        format!("\nOf a broker or a virtual host that is not configured here: {}. To replay those, import with --broker and --vhost.", words::number(*unconfigured))
    }));
    for (title, remarks) in [("Left out", left_out), ("Damaged by the file's format", damage)] {
        for Remark { text: why, count, first } in remarks {
            text += &format!("\n{title}: {}, the first at {first}. {why}", words::number(*count));
        }
    }
    text
}
