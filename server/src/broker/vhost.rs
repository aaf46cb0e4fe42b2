//! One virtual host of one broker, and how to connect to it.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::bail;
use lapin::{
    Connection, ConnectionProperties,
    tcp::{AMQPUriTcpExt, AsyncTcpStream, OwnedTLSConfig},
    uri::{AMQPScheme, AMQPUri, SASLMechanism},
};
use nixie_api::Target;
use tokio::sync::watch;

use super::{
    Error, Limit, Result,
    aliases::Aliases,
    error::{ACCESS_REFUSED, NOT_ALLOWED, in_time, refusal},
    management::Management,
    settings::{Settings, parse_url, read_certificates},
    throttle::Budget,
    transport::{Duplex, Transport},
};
use crate::{
    message::value::is_queue_name,
    query::Pattern,
    topology::{Cluster, Topology},
};

/// How many times longer than a topology a failure to get one is remembered.
const FAILURE_TERMS: u32 = 30;

pub struct Vhost {
    /// Our name for the broker. Messages and claims belong to it, so its address may change.
    pub broker: String,
    /// The dead-letter queues to mirror, by name and by pattern.
    pub queues: Vec<String>,
    pub patterns: Vec<Pattern>,
    /// From the old name of a queue to its new one.
    pub redirects: BTreeMap<String, String>,
    /// One of `queues`, which consumers send receipts to.
    pub receipts: Option<String>,
    is_named: bool,
    uri: AMQPUri,
    tls: OwnedTLSConfig,
    management: Option<Management>,
    /// The last look at the topology, and when it ended. Locked while one is under way.
    last_look: tokio::sync::Mutex<Option<(Instant, Result<Arc<Topology>>)>>,
    last_topology: watch::Sender<Option<Arc<Topology>>>,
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
        if settings
            .receipts
            .as_ref()
            .is_some_and(|name| name.contains('*') || queues.contains(name))
        {
            bail!("receipts need a queue of their own, such as nixie.receipts");
        }
        queues.extend(settings.receipts.clone());
        if let Some(queue) =
            queues.iter().chain(settings.redirects.values()).find(|queue| !is_queue_name(queue))
        {
            bail!("{queue:?} cannot be the name of a queue, which takes 1 to 255 bytes");
        }
        queues.sort();
        queues.dedup();
        let (patterns, queues): (Vec<_>, _) =
            queues.into_iter().partition(|queue| queue.contains('*'));
        if let (Some(pattern), None) = (patterns.first(), &management) {
            bail!(
                "the pattern {pattern:?} needs the management API; give its URL with --management"
            );
        }
        Ok(Self {
            is_named: settings.name.is_some(),
            broker: settings.name.unwrap_or_else(|| "default".into()),
            queues,
            patterns: patterns.iter().map(|pattern| Pattern::with_stars(pattern)).collect(),
            redirects: settings.redirects,
            receipts: settings.receipts,
            last_look: Default::default(),
            last_topology: Default::default(),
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

    pub fn has_management(&self) -> bool {
        self.management.is_some()
    }

    /// `None` without the management API.
    pub async fn limit(&self, queue: &str) -> Result<Option<Limit>> {
        match &self.management {
            Some(management) => management.limit(self.name(), queue).await.map(Some),
            None => Ok(None),
        }
    }

    /// Whether its consumers hold messages and acknowledge none, or the management API fails to tell.
    pub async fn may_be_stuck(&self, queue: &str) -> bool {
        let Some(management) = &self.management else { return false };
        management.is_stuck(self.name(), queue).await.unwrap_or(true)
    }

    /// Asks the management API, unless it was asked within `max_age`.
    pub async fn topology(&self, max_age: Duration) -> Result<Arc<Topology>> {
        let management = self.management()?;
        let mut last_look = self.last_look.lock().await;
        if let Some((ended, answer)) = &*last_look {
            // An API that hangs must not hold up each batch of capture anew.
            if ended.elapsed() < if answer.is_ok() { max_age } else { max_age * FAILURE_TERMS } {
                return answer.clone();
            }
        }
        let answer = management.topology(self.name()).await.map(Arc::new);
        if let Ok(topology) = &answer {
            self.last_topology.send_replace(Some(topology.clone()));
        }
        last_look.insert((Instant::now(), answer)).1.clone()
    }

    pub async fn cluster(&self, topology: &Topology) -> Result<Cluster> {
        self.management()?.cluster(self.name(), topology).await
    }

    fn management(&self) -> Result<&Management> {
        let no_api = || Error::Refused("Nixie can look for queues only with --management.".into());
        self.management.as_ref().ok_or_else(no_api)
    }

    /// However old it is, and without waiting.
    pub fn last_topology(&self) -> Option<Arc<Topology>> {
        self.last_topology.borrow().clone()
    }

    /// Where the messages of this origin go.
    pub fn redirected<'a>(&'a self, origin: &'a String) -> &'a String {
        self.redirects.get(origin).unwrap_or(origin)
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

    pub(super) async fn connect(
        &self,
        purpose: &str,
        budget: Arc<Budget>,
        aliases: Arc<Aliases>,
    ) -> Result<Connection> {
        let properties =
            ConnectionProperties::default().with_connection_name(format!("nixie {purpose}").into());
        let tls = self.tls.clone();
        let transport = async move |uri: AMQPUri, runtime| {
            let stream = uri.connect_with_config_async(tls.as_ref(), &runtime).await?;
            Ok(AsyncTcpStream::Plain(
                Box::new(Transport::new(stream, aliases.clone())) as Box<dyn Duplex>
            ))
        };
        let connecting =
            Connection::connector(self.uri.clone(), budget.runtime(), transport, properties);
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
