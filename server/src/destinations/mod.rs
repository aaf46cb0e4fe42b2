//! Where alerts go, each in the way that its own documentation specifies.

mod chat;
mod email;

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use nixie_api::{AlertEvent, DestinationKind, Timestamp};
use serde::{Deserialize, Serialize};

const PATIENCE: Duration = Duration::from_secs(15);

/// An `[[alerts.destinations]]` entry of the config file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    name: String,
    kind: DestinationKind,
    url: String,
    secret: Option<String>,
    proxy: Option<String>,
    from: Option<String>,
    #[serde(default)]
    to: Vec<String>,
    events: Option<Vec<AlertEvent>>,
}

/// An alert as it goes out. It is also the body of a webhook.
#[derive(Serialize)]
pub struct Notice<'a> {
    /// The same for each try, so that a receiver can tell a repeat.
    pub id: &'a str,
    pub event: AlertEvent,
    pub at: Timestamp,
    pub title: String,
    pub text: &'a str,
    pub link: String,
}

pub struct Destination {
    pub name: String,
    pub kind: DestinationKind,
    /// Without them, it takes all.
    pub events: Option<Vec<AlertEvent>>,
    channel: Channel,
}

enum Channel {
    Chat(chat::Hook),
    Email(Box<email::Mailer>),
}

impl Destination {
    pub fn all(settings: Vec<Settings>) -> anyhow::Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for one in settings {
            let named = format!("the alerts' destination {:?}", one.name);
            ensure!(
                !one.name.trim().is_empty() && all.iter().all(|earlier| earlier.name != one.name),
                "{named} needs a name of its own"
            );
            all.push(Self::new(one).context(named)?);
        }
        Ok(all)
    }

    fn new(
        Settings { name, kind, url, secret, proxy, from, to, events }: Settings,
    ) -> anyhow::Result<Self> {
        let channel = match (kind, from) {
            (DestinationKind::Email, Some(from))
                if !to.is_empty() && secret.is_none() && proxy.is_none() =>
            {
                Channel::Email(email::Mailer::new(url.trim(), &from, &to)?.into())
            }
            (DestinationKind::Email, _) => bail!("email takes a `url`, `from` and `to`"),
            (_, None) if to.is_empty() => {
                Channel::Chat(chat::Hook::new(kind, url.trim(), secret, proxy.as_deref())?)
            }
            _ => bail!("`from` and `to` go with email"),
        };
        Ok(Self { name, kind, events, channel })
    }

    pub fn takes(&self, event: AlertEvent) -> bool {
        self.events.as_ref().is_none_or(|events| events.contains(&event))
    }

    /// The error is a sentence that holds no secret of the config.
    pub async fn send(&self, notice: &Notice<'_>, now: Timestamp) -> Result<(), String> {
        let sending = async {
            match &self.channel {
                Channel::Chat(hook) => hook.send(notice, now).await,
                Channel::Email(mailer) => mailer.send(notice).await,
            }
        };
        tokio::time::timeout(PATIENCE, sending)
            .await
            .map_err(|_| format!("No answer came within {PATIENCE:?}."))
            .flatten()
    }
}
