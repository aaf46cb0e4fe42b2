use serde::{Deserialize, Serialize};

/// Where a broker could lose messages before Nixie sees them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Checkup {
    /// The worst first.
    pub items: Vec<Diagnosis>,
    /// How many queues were looked at.
    pub queues: i64,
    /// What could not be looked at, and why.
    pub unchecked: Vec<String>,
}

/// All that is wrong with one queue, or with Nixie's permissions in one virtual host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Diagnosis {
    pub broker: String,
    pub vhost: String,
    pub queue: Option<String>,
    pub faults: Vec<Fault>,
    /// What to know before running the commands.
    pub advice: Vec<String>,
    /// For a POSIX shell on a node of the broker, in order. Together they mend all the faults.
    pub commands: Vec<String>,
}

impl Diagnosis {
    pub fn severity(&self) -> Severity {
        self.faults.iter().map(|fault| fault.severity).min().unwrap_or(Severity::Caution)
    }

    pub fn subject(&self) -> &str {
        self.queue.as_deref().unwrap_or("Nixie's permissions")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Fault {
    pub kind: FaultKind,
    pub severity: Severity,
    pub text: String,
}

words! {
    pub enum Severity {
        /// Messages are lost, or never captured, in ordinary use.
        Danger,
        /// They are lost only if something else fails too, or they cannot be replayed.
        Caution,
    }
}

words! {
    pub enum FaultKind {
        NoDeadLetterExchange,
        MissingExchange,
        RoutesNowhere,
        AtMostOnce,
        NotDurable,
        Ttl,
        LengthLimit,
        DeliveryLimit,
        SingleReplica,
        MissingQueue,
        Permission,
    }
}
