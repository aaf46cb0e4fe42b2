use serde::{Deserialize, Serialize};

use crate::Timestamp;

words! {
    pub enum AlertEvent {
        NewGroup,
        RegressedGroup,
        Threshold,
        Discrepancy,
        FailedRun,
        /// An operation or a rule.
        Paused,
        Doubt,
        Approval,
        CaptureStopped,
        Test,
    }
}

words! {
    pub enum DestinationKind {
        Webhook,
        Slack,
        Teams,
        Dingtalk,
        Wecom,
        Feishu,
        Email,
    }
}

words! {
    pub enum DeliveryState {
        Pending,
        Sent,
        Failed,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Destination {
    pub name: String,
    pub kind: DestinationKind,
    /// Without them, it takes all.
    pub events: Option<Vec<AlertEvent>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct Alert {
    pub id: i64,
    pub event: AlertEvent,
    pub title: String,
    pub text: String,
    /// Its link, within the console.
    pub path: String,
    pub at: Timestamp,
    #[cfg_attr(feature = "sqlx", sqlx(skip))]
    pub deliveries: Vec<Delivery>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct Delivery {
    pub destination: String,
    pub state: DeliveryState,
    pub tries: i64,
    /// Why the last try failed.
    pub problem: Option<String>,
}
