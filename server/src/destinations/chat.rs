//! The destinations that take a POST. A failure's text is a stranger's, so none may read it as markup or as a mention.

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use nixie_api::{
    DestinationKind::{self, *},
    Timestamp,
};
use reqwest::{RequestBuilder, header::CONTENT_TYPE};
use serde_json::{Value, json};
use sha2::Sha256;

use super::Notice;
use crate::external::endpoint::{self, Endpoint};

/// WeCom takes 2,048 bytes, and a title and a link must fit beside it.
const MOST_TEXT_BYTES: usize = 1200;
const MOST_QUOTED_BYTES: usize = 200;

pub struct Hook {
    kind: DestinationKind,
    endpoint: Endpoint,
    secret: Option<Vec<u8>>,
}

impl Hook {
    pub fn new(
        kind: DestinationKind,
        url: &str,
        secret: Option<String>,
        proxy: Option<&str>,
    ) -> anyhow::Result<Self> {
        let secret =
            match (kind, secret.as_deref().filter(|secret| !["", "whsec_"].contains(secret))) {
                (Webhook, None) => bail!("a webhook is signed, so it needs a `secret`"),
                (Webhook, Some(secret)) if let Some(encoded) = secret.strip_prefix("whsec_") => {
                    Some(
                        BASE64_STANDARD
                            .decode(encoded)
                            .ok()
                            .context("what follows whsec_ in its `secret` is not Base64")?,
                    )
                }
                (Slack | Teams | Wecom, Some(_)) => {
                    bail!("{kind} takes no `secret`: its URL is one")
                }
                (_, secret) => secret.map(Vec::from),
            };
        Ok(Self { kind, endpoint: Endpoint::through(proxy, url, &Default::default())?, secret })
    }

    pub async fn send(&self, notice: &Notice<'_>, now: Timestamp) -> Result<(), String> {
        let response = endpoint::send(self.request(notice, now)).await?;
        if matches!(self.kind, Webhook | Slack) {
            return Ok(());
        }
        // The others report errors inside a 200.
        let reply = endpoint::read_body(response, 1).await?;
        let reply = String::from_utf8_lossy(&reply);
        let field = |name| serde_json::from_str::<Value>(&reply).ok()?.get(name)?.as_i64();
        let is_taken = match self.kind {
            // A workflow answers nothing, and a connector "1".
            Teams => ["", "1"].contains(&reply.trim()),
            Feishu => field("code").or_else(|| field("StatusCode")) == Some(0),
            _ => field("errcode") == Some(0),
        };
        if is_taken {
            Ok(())
        } else {
            Err(format!(
                "It was refused: {}",
                &reply[..reply.floor_char_boundary(MOST_QUOTED_BYTES)]
            ))
        }
    }

    fn request(
        &self,
        notice @ Notice { id, title, text, link, .. }: &Notice<'_>,
        now: Timestamp,
    ) -> RequestBuilder {
        let post = self.endpoint.client.post(self.endpoint.url.clone());
        let (seconds, millis) = (now.micros() / 1_000_000, now.micros() / 1000);
        // Look-alikes, since these three have no escape for the start of a mention.
        let plain = || {
            let tame = format!("{title}\n{text}").replace('<', "‹").replace('@', "＠");
            format!("{}\n{link}", &tame[..tame.floor_char_boundary(MOST_TEXT_BYTES)])
        };
        match (self.kind, &self.secret) {
            // As Standard Webhooks has it.
            (Webhook, Some(secret)) => {
                let body = json!(notice).to_string();
                let signature = sign(secret, format!("{id}.{seconds}.{body}").as_bytes());
                let post = post
                    .header("webhook-id", *id)
                    .header("webhook-timestamp", seconds)
                    .header("webhook-signature", format!("v1,{signature}"));
                post.header(CONTENT_TYPE, "application/json").body(body)
            }
            (Slack, _) => {
                let escaped = |text: &str| {
                    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
                };
                let text = format!("{}\n{}\n{}", escaped(title), escaped(text), escaped(link));
                post.json(&json!({"text": text, "mrkdwn": false, "unfurl_links": false}))
            }
            (Teams, _) => {
                // Unlike a TextBlock, a TextRun holds no Markdown.
                let block = |text: &str, weight| json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, "weight": weight}]});
                let body = Vec::from_iter(
                    [block(title, "Bolder")]
                        .into_iter()
                        .chain(text.lines().map(|line| block(line, "Default"))),
                );
                let actions =
                    [json!({"type": "Action.OpenUrl", "title": "Open in Nixie", "url": link})];
                let card = json!({"type": "AdaptiveCard", "version": "1.4", "body": body, "actions": actions});
                post.json(&json!({"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}]}))
            }
            (Feishu, secret) => {
                let mut body = json!({"msg_type": "text", "content": {"text": plain()}});
                if let Some(secret) = secret {
                    // The time and the secret are the key, and what is signed is empty.
                    body["sign"] =
                        sign(&[format!("{seconds}\n").as_bytes(), secret].concat(), b"").into();
                    body["timestamp"] = seconds.to_string().into();
                }
                post.json(&body)
            }
            // DingTalk and WeCom, of which only the first has a secret.
            (_, secret) => {
                let signed = secret.as_ref().map(|secret| {
                    [
                        ("timestamp", millis.to_string()),
                        (
                            "sign",
                            sign(secret, &[format!("{millis}\n").as_bytes(), secret].concat()),
                        ),
                    ]
                });
                post.query(&Vec::from_iter(signed.into_iter().flatten()))
                    .json(&json!({"msgtype": "text", "text": {"content": plain()}}))
            }
        }
    }
}

fn sign(key: &[u8], message: &[u8]) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("it takes a key of any length");
    BASE64_STANDARD.encode(mac.chain_update(message).finalize().into_bytes())
}
