//! One virtual host of one broker, and how to connect to it.

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow, bail};
use lapin::{
    Connection, ConnectionProperties,
    tcp::{OwnedIdentity, OwnedTLSConfig},
    uri::{AMQPScheme, AMQPUri, SASLMechanism},
};
use nixie_api::Target;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde::Deserialize;

use super::{
    Error, Limit, Result,
    error::{ACCESS_REFUSED, NOT_ALLOWED, in_time, refusal},
    management::Management,
    throttle::Budget,
};
use crate::{credentials::has_stray_at, message::value::is_short_string};

/// A `[[brokers]]` entry of the config file, or the flags that stand for one.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub name: Option<String>,
    pub url: String,
    pub management: Option<String>,
    #[serde(default)]
    pub queues: Vec<String>,
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

pub struct Vhost {
    /// Our name for the broker. Messages and claims belong to it, so its address may change.
    pub broker: String,
    /// The dead-letter queues to mirror.
    pub queues: Vec<String>,
    is_named: bool,
    uri: AMQPUri,
    tls: OwnedTLSConfig,
    management: Option<Management>,
}

impl Vhost {
    pub fn new(settings: Settings) -> anyhow::Result<Self> {
        let uri = parse_url(&settings.url)?;
        let tls = read_certificates(&settings)?;
        let uses_tls = uri.scheme == AMQPScheme::AMQPS;
        let management =
            settings.management.map(|url| Management::new(&url, &uri, &tls)).transpose()?;
        let has_certificates = tls.cert_chain.is_some() || tls.identity.is_some();
        if has_certificates && !uses_tls {
            bail!(
                "certificates are given, but the broker URL is not encrypted; start it with amqps://"
            );
        }

        let mut queues = settings.queues;
        if let Some(queue) = queues.iter().find(|queue| queue.is_empty() || !is_short_string(queue))
        {
            bail!("{queue:?} cannot be the name of a queue, which takes 1 to 255 bytes");
        }
        queues.sort();
        queues.dedup();
        Ok(Self {
            is_named: settings.name.is_some(),
            broker: settings.name.unwrap_or_else(|| "default".into()),
            queues,
            uri,
            tls,
            management,
        })
    }

    pub fn name(&self) -> &str {
        &self.uri.vhost
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.uri.authority.host, self.uri.authority.port)
    }

    pub fn host(&self) -> &str {
        let host = &self.uri.authority.host;
        if host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) { "localhost" } else { host }
    }

    /// Whether this is the broker that we once reached at that host. A name says that it is;
    /// without one, the same database may just have been pointed from staging at production.
    pub fn is_vouched_for(&self, host: &str) -> bool {
        self.is_named || self.host().eq_ignore_ascii_case(host)
    }

    pub fn queue(&self, name: &str) -> Target {
        Target {
            broker: self.broker.clone(),
            vhost: self.name().to_owned(),
            queue: name.to_owned(),
        }
    }

    /// `None` where a certificate names the user, since we then do not know it.
    pub fn user(&self) -> Option<&str> {
        let by_certificate = self.uri.query.auth_mechanism == Some(SASLMechanism::External);
        (!by_certificate).then_some(&self.uri.authority.userinfo.username)
    }

    pub(super) fn user_in_words(&self) -> String {
        self.user().map_or("the certificate's user".into(), |user| format!("the user {user:?}"))
    }

    /// `None` without the management API.
    pub async fn limit(&self, queue: &str) -> Result<Option<Limit>> {
        match &self.management {
            Some(management) => management.limit(self.name(), queue).await.map(Some),
            None => Ok(None),
        }
    }

    /// Only the management API can tell.
    pub async fn check_not_a_stream(&self, queue: &str) -> Result<()> {
        match &self.management {
            Some(management) if management.is_stream(self.name(), queue).await? => {
                Err(Error::Refused(format!(
                    "{queue:?} is a stream. Nixie mirrors classic and quorum queues only."
                )))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn connect(&self, purpose: &str, budget: Arc<Budget>) -> Result<Connection> {
        let properties =
            ConnectionProperties::default().with_connection_name(format!("nixie {purpose}").into());
        let connecting = Connection::connect_uri_with_config(
            self.uri.clone(),
            properties,
            self.tls.clone(),
            budget.runtime(),
        );
        let unreachable = |cause: &dyn std::fmt::Display| {
            Error::Unavailable(format!(
                "Cannot connect to the broker at {} ({cause}). Check that it runs, that this is its \
                 AMQP port, and whether that port wants amqps://.",
                self.address()
            ))
        };
        let connected = in_time(connecting).await.map_err(|_| unreachable(&"no answer"))?;
        connected.map_err(|error| match self.explain_refusal(&error) {
            Some(refusal) => Error::Refused(refusal),
            None if matches!(error.kind(), lapin::ErrorKind::ParsingError(_)) => {
                unreachable(&"its answer is not AMQP")
            }
            None => unreachable(&error),
        })
    }

    fn explain_refusal(&self, error: &lapin::Error) -> Option<String> {
        let (address, user) = (self.address(), self.user_in_words());
        if let Some(problem) = tls_problem(error) {
            return Some(format!(
                "TLS with the broker at {address} failed ({problem}). Check that the URL names the \
                 host in its certificate; give its CA with --broker-ca, and a client certificate \
                 with --broker-cert and --broker-key."
            ));
        }
        match refusal(error)? {
            (ACCESS_REFUSED, _) => Some(format!(
                "The broker at {address} refused the login of {user}. Check the user name and the \
                 password in the broker URL."
            )),
            (NOT_ALLOWED, said) => Some(format!(
                "The broker at {address} refused the virtual host {:?} ({said}). Check its name, \
                 where %2f stands for \"/\", and that {user} has permissions on it.",
                self.name()
            )),
            _ => None,
        }
    }
}

fn tls_problem(error: &lapin::Error) -> Option<&rustls::Error> {
    let lapin::ErrorKind::IOError(error) = error.kind() else { return None };
    let mut cause = error.get_ref()?;
    while let Some(wrapped) = cause.downcast_ref::<std::io::Error>() {
        cause = wrapped.get_ref()?;
    }
    cause.downcast_ref()
}

fn parse_url(url: &str) -> anyhow::Result<AMQPUri> {
    let parsed = url.parse::<AMQPUri>().ok().filter(|_| !has_stray_at(url));
    let mut uri = parsed.ok_or(anyhow!(
        "the broker URL is not of the form amqp://USER:PASSWORD@HOST:PORT/VHOST; \
         percent-encode any punctuation in the password and the virtual host"
    ))?;
    // Strictly a trailing slash names the virtual host "", but nobody means that.
    if uri.vhost.is_empty() {
        uri.vhost = "/".into();
    }
    Ok(uri)
}

fn read_certificates(settings: &Settings) -> anyhow::Result<OwnedTLSConfig> {
    let identity = match (&settings.cert_file, &settings.key_file) {
        (Some(cert), Some(key)) => Some(OwnedIdentity::PKCS8 {
            pem: read_pem::<CertificateDer>(cert, "certificate")?.into(),
            key: read_pem::<PrivateKeyDer>(key, "unencrypted private key")?.into(),
        }),
        (None, None) => None,
        _ => bail!("a client certificate needs both its certificate file and its key file"),
    };
    let ca =
        settings.ca_file.as_deref().map(|path| read_pem::<CertificateDer>(path, "certificate"));
    Ok(OwnedTLSConfig { identity, cert_chain: ca.transpose()? })
}

fn read_pem<T: PemObject>(path: &Path, what: &str) -> anyhow::Result<String> {
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read {} as a PEM file", path.display()))?;
    match T::from_pem_slice(text.as_bytes()) {
        Ok(_) => Ok(text),
        Err(_) => bail!("{} holds no {what} in PEM form", path.display()),
    }
}
