use anyhow::{Context, ensure};
use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::{Mailbox, header::ContentType},
};
use url::{Host, Url};

use super::Notice;
use crate::credentials::has_stray_at;

pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
    to: Vec<Mailbox>,
}

impl Mailer {
    pub fn new(url: &str, from: &str, to: &[String]) -> anyhow::Result<Self> {
        let form = "its URL is not smtps://USER:PASSWORD@HOST or smtp://HOST:PORT?tls=required; percent-encode any punctuation in the password";
        let parsed = Url::parse(url).ok().filter(|_| !has_stray_at(url)).context(form)?;
        let is_encrypted = parsed.scheme() == "smtps"
            || parsed.query_pairs().any(|(name, value)| name == "tls" && value == "required");
        let is_local = matches!(
            parsed.host(),
            Some(
                Host::Domain("localhost" | "127.0.0.1") | Host::Ipv6(std::net::Ipv6Addr::LOCALHOST)
            )
        );
        ensure!(
            is_encrypted || is_local || parsed.password().is_none(),
            "its password would travel in the clear; use smtps:// or add ?tls=required"
        );
        let mailbox = |address: &str| {
            address.parse().with_context(|| format!("{address:?} is not an email address"))
        };
        Ok(Self {
            transport: AsyncSmtpTransport::<Tokio1Executor>::from_url(url)
                .ok()
                .context(form)?
                .build(),
            from: mailbox(from)?,
            to: to.iter().map(|address| mailbox(address)).collect::<anyhow::Result<_>>()?,
        })
    }

    pub async fn send(
        &self,
        Notice { id, title, text, link, .. }: &Notice<'_>,
    ) -> Result<(), String> {
        let addressed = self
            .to
            .iter()
            .fold(Message::builder().from(self.from.clone()), |mail, to| mail.to(to.clone()));
        let mail = addressed
            .subject(title)
            .message_id(Some(format!("<{id}@{}>", self.from.email.domain())));
        let mail = mail.header(ContentType::TEXT_PLAIN).body(format!("{text}\n\n{link}\n"));
        let mail = mail.map_err(|error| format!("The mail cannot be written: {error}."))?;
        self.transport
            .send(mail)
            .await
            .map(drop)
            .map_err(|error| format!("The mail server did not take it: {error}."))
    }
}
