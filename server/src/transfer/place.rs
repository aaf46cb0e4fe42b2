//! Which queue an imported message counts as captured from.

use nixie_api::Target;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Nixie, archive::Capture, broker::Vhost};

/// Each overrides what the file says.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Place {
    /// The name of a configured broker, which a replay of the messages then goes to.
    pub broker: Option<String>,
    /// A configured virtual host, likewise.
    pub vhost: Option<String>,
    /// The dead-letter queue that they were in.
    pub queue: Option<String>,
}

impl Place {
    pub(super) fn check(&self, nixie: &Nixie) -> Result<(), String> {
        match &self.queue {
            Some(queue) if !(1..=255).contains(&queue.len()) => {
                Err("The name of a queue takes 1 to 255 bytes.".into())
            }
            _ if self.names_a_vhost() => self.vhost(nixie).map(drop),
            _ => Ok(()),
        }
    }

    fn names_a_vhost(&self) -> bool {
        self.broker.is_some() || self.vhost.is_some()
    }

    pub(super) fn vhost<'a>(&self, nixie: &'a Nixie) -> Result<&'a Vhost, String> {
        let fits = |vhost: &&Vhost| {
            self.broker.as_ref().is_none_or(|name| *name == vhost.broker)
                && self.vhost.as_ref().is_none_or(|name| name == vhost.name())
        };
        let named = |vhost: &Vhost| format!("{:?} and {:?}", vhost.broker, vhost.name());
        match Vec::from_iter(nixie.vhosts.iter().filter(fits))[..] {
            [only] => Ok(only),
            _ => Err(format!(
                "Name one configured `broker` and `vhost`: {}.",
                Vec::from_iter(nixie.vhosts.iter().map(named)).join("; ")
            )),
        }
    }

    /// With its broker's host.
    pub(super) fn queue(
        &self,
        nixie: &Nixie,
        told: Option<&Capture>,
    ) -> Result<(Target, String), String> {
        let name = self.queue.as_ref().or(told.map(|told| &told.queue.queue));
        if let (Some(told), Some(name), false) = (told, name, self.names_a_vhost()) {
            return Ok((
                Target { queue: name.clone(), ..told.queue.clone() },
                told.broker_host.clone(),
            ));
        }
        let vhost = self.vhost(nixie)?;
        let only = || match (&vhost.queues[..], &vhost.patterns[..], &vhost.receipts) {
            ([only], [], None) => Some(only),
            _ => None,
        };
        let name = name.or_else(only).ok_or(
            "The file does not tell which dead-letter queue it is from. Name that `queue`.",
        )?;
        Ok((vhost.queue(name), vhost.host().into()))
    }
}
