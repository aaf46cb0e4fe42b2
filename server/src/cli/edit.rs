//! `nixie edit`.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, bail, ensure};
use clap::Args;
use nixie_api::{
    BodyFormat, MessageDetail, MessageId, MessageState, Preview, Reason, SavedRevision, json,
};
use reqwest::{Method, header::IF_MATCH};

use super::{
    client::{Client, Server},
    consent::Consent,
    output::{self, remark, tell},
    show, values,
};

/// Edit a message's body in $VISUAL or $EDITOR, and save it as a new revision.
///
/// The text is decoded for the editor, and encoded back as it was. It asks only if the edit breaks JSON or XML.
#[derive(Args)]
#[command(after_help = "Examples:
  nixie edit 42 --note 'The currency was missing'
  nixie edit 42 --file fixed.json
  nixie edit 42 --revert-to 0")]
pub struct Edit {
    #[arg(value_parser = values::id)]
    id: MessageId,
    /// Take the text from this file, and open no editor.
    #[arg(long, group = "source")]
    file: Option<PathBuf>,
    /// Take exactly this file's bytes, for a body that has no text.
    #[arg(long, group = "source", value_name = "FILE", conflicts_with_all = ["note", "dry_run"])]
    bytes: Option<PathBuf>,
    /// Go back to this revision's content. 0 is the original.
    #[arg(long, group = "source", value_name = "REVISION")]
    revert_to: Option<i64>,
    /// For the history and the audit.
    #[arg(long, alias = "reason")]
    note: Option<String>,
    #[command(flatten)]
    consent: Consent,
    /// Print the revision's number or, on a dry run, the diff as JSON.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl Edit {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.server.connect()?;
        let mut message: MessageDetail = client.get(&self.path(""), &()).await?;
        let state = message.summary.state;
        ensure!(
            state == MessageState::Open,
            "only an open message can be edited, and this one is {state}"
        );
        if let Some(file) = &self.bytes {
            let request = client.request(Method::PUT, &self.path("/body")).body(read(file)?);
            return self.save(&client, &message, request).await;
        } else if self.revert_to.is_some() {
            return self.offer(&client, &message, None).await;
        }
        // A masked body never counts as editable.
        if message.masked {
            let reason = Reason { reason: Some("To edit it".into()) };
            message = client.post(&self.path("/reveal"), &reason).await?;
        }
        ensure!(
            message.body.editable,
            "this body has no text to edit; get it with `nixie show {} --body --unmasked`, and put it back with --bytes",
            self.id
        );
        let revision = message.summary.revision.to_string();
        let request = client
            .request(Method::GET, &self.path("/body"))
            .query(&[("form", "text"), ("revision", &revision)]);
        let before = String::from_utf8(client.send(request).await?.bytes().await?.into())?;
        match &self.file {
            Some(file) => {
                self.offer(&client, &message, Some((&before, read_text(file, &before)?))).await
            }
            None => self.in_editor(&client, &message, &before).await,
        }
    }

    fn path(&self, part: &str) -> String {
        format!("/messages/{}{part}", self.id)
    }

    async fn in_editor(
        &self,
        client: &Client,
        message: &MessageDetail,
        before: &str,
    ) -> anyhow::Result<()> {
        let extension = match message.body.format {
            BodyFormat::Json => "json",
            BodyFormat::Xml => "xml",
            _ => "txt",
        };
        // A folder of its own also keeps the editor's backups private, and takes them with it.
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("nixie-").permissions(private).tempdir()?;
        let file = folder.path().join(format!("message-{}.{extension}", self.id));
        fs::write(&file, before)?;

        let editor = ["VISUAL", "EDITOR"]
            .into_iter()
            .find_map(|name| env::var(name).ok().filter(|editor| !editor.is_empty()));
        let editor = editor.unwrap_or("vi".into());
        // As git does, so that the variable may hold arguments.
        let status = Command::new("sh")
            .args(["-c", &format!("{editor} \"$1\""), "sh"])
            .arg(&file)
            .status()?;
        let saving = async {
            ensure!(status.success(), "the editor {editor:?} failed, so nothing was saved");
            self.offer(client, message, Some((before, read_text(&file, before)?))).await
        };
        let saved = saving.await;
        if saved.is_err() && fs::read(&file).is_ok_and(|after| after != before.as_bytes()) {
            let _ = folder.keep();
            remark(&format!(
                "Your edit is in {}. Give it to --file, and then delete it.",
                file.display()
            ));
        }
        saved
    }

    /// Shows what changes, and saves it. The texts are those before and after.
    async fn offer(
        &self,
        client: &Client,
        message: &MessageDetail,
        texts: Option<(&str, String)>,
    ) -> anyhow::Result<()> {
        let broken_json = texts
            .as_ref()
            .filter(|(before, _)| json::check(before).is_ok())
            .and_then(|(_, after)| json::check(after).err());
        let is_emptied = texts
            .as_ref()
            .is_some_and(|(before, after)| after.trim().is_empty() && !before.trim().is_empty());
        let edit = nixie_api::Edit {
            body: texts.map(|(_, after)| after),
            revert_to: self.revert_to,
            note: self.note.clone(),
            ..Default::default()
        };
        let preview: Preview = match self.revert_to {
            Some(to) => {
                let diff = client
                    .get(&self.path("/diff"), &[("from", message.summary.revision), ("to", to)])
                    .await?;
                Preview { diff, mistake: None }
            }
            None => client.post(&self.path("/preview"), &edit).await?,
        };
        match self.json {
            true if self.consent.dry_run => tell(&output::json(&preview)),
            true => {}
            false => show::diff(&preview.diff).iter().for_each(|line| tell(line)),
        }
        let mistake = (is_emptied.then(|| "The body is now empty.".into()))
            .or(broken_json.map(|error| format!("It is no longer JSON: {error}.")))
            .or(preview.mistake.map(|mistake| format!("It is no longer XML: {}", mistake.detail)));
        mistake.iter().for_each(|mistake| remark(mistake));
        if self.consent.dry_run {
            return Ok(());
        } else if mistake.is_some() {
            self.consent.ask("Save it anyway?").await?;
        }
        self.save(
            client,
            message,
            client.request(Method::POST, &self.path("/revisions")).json(&edit),
        )
        .await
    }

    async fn save(
        &self,
        client: &Client,
        message: &MessageDetail,
        request: reqwest::RequestBuilder,
    ) -> anyhow::Result<()> {
        let based_on = message.summary.revision;
        let saved: SavedRevision =
            client.ask(request.header(IF_MATCH, format!("\"{based_on}\""))).await?;
        tell(&match saved.revision {
            _ if self.json => output::json(&saved),
            same if same == based_on => "Nothing changed. An editor that returns at once needs its flag, such as `code --wait`.".into(),
            new => format!("Saved as revision {new}. To send it: nixie replay --id {}", self.id),
        });
        Ok(())
    }
}

fn read(file: &Path) -> anyhow::Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

/// Editors end a file with a line break, which nobody meant as a change.
fn read_text(file: &Path, before: &str) -> anyhow::Result<String> {
    let bytes = read(file)?;
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    if has_errors {
        bail!("{} is not UTF-8; save it as that, or give it to --bytes", file.display());
    }
    let mark = if before.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let shortened =
        text.strip_suffix("\r\n").or(text.strip_suffix('\n')).filter(|_| !before.ends_with('\n'));
    Ok(format!("{mark}{}", shortened.unwrap_or(&text)))
}
