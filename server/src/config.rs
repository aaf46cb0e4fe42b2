//! The config file, and the checks on the brokers that it and the flags name together.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use serde::Deserialize;

use crate::{
    alerts::{self, Alerts},
    broker::{Settings, Vhost},
    frameworks::Row,
    masking::{self, Mask},
    oidc,
    origins::{self, Origins},
    payload::Decoder,
    reconcile::{self, Reconciliation},
    store::Location,
};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: Option<String>,
    listen: Option<String>,
    database: Option<String>,
    #[serde(default)]
    brokers: Vec<Settings>,
    #[serde(default)]
    frameworks: Vec<Row>,
    #[serde(default)]
    protobuf: Vec<PathBuf>,
    #[serde(default)]
    origins: Vec<origins::Settings>,
    #[serde(default)]
    masking: masking::Settings,
    oidc: Option<oidc::Settings>,
    #[serde(default)]
    reconciliations: Vec<reconcile::Settings>,
    alerts: Option<alerts::Settings>,
}

#[derive(Default)]
pub struct File {
    pub name: Option<String>,
    pub listen: Option<String>,
    pub database: Option<Location>,
    pub brokers: Vec<Settings>,
    pub frameworks: Vec<Row>,
    pub decoder: Decoder,
    pub origins: Origins,
    pub mask: Mask,
    pub oidc: Option<oidc::Settings>,
    pub reconciliations: Vec<Reconciliation>,
    pub alerts: Alerts,
}

impl File {
    /// Its paths count from its own folder, so that they do not depend on where Nixie is started.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(path).with_context(|| {
            format!("cannot read the config file {} as UTF-8 text", path.display())
        })?;
        // The library's own report quotes the line, which may hold a password.
        let Written {
            name,
            listen,
            database,
            mut brokers,
            frameworks,
            protobuf,
            origins,
            masking,
            oidc,
            reconciliations,
            alerts,
        } = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow!(
                "{}, line {}: {}",
                path.display(),
                before.matches('\n').count() + 1,
                error.message()
            )
        })?;

        let folder = path.parent().unwrap_or(Path::new(""));
        let mut database: Option<Location> = database.as_deref().map(str::parse).transpose()?;
        if let Some(Location::Sqlite(file)) = &mut database {
            *file = folder.join(&file);
        }
        for Settings { ca_file, cert_file, key_file, .. } in &mut brokers {
            for file in [ca_file, cert_file, key_file].into_iter().flatten() {
                *file = folder.join(&file);
            }
        }
        if let Some(row) = frameworks.iter().find(|row| row.recognise.is_empty()) {
            bail!(
                "the framework {:?} would match no message; list a header in its `recognise`",
                row.name
            );
        }
        let schemas = protobuf
            .iter()
            .map(|file| path::absolute(folder.join(file)))
            .collect::<Result<Vec<_>, _>>()?;
        let decoder = Decoder::with_schemas(&schemas)
            .map_err(|error| anyhow!("cannot use a Protobuf schema: {error:?}"))?;
        let mask = Mask::new(masking)?;
        Ok(Self {
            name,
            listen,
            database,
            brokers,
            frameworks,
            decoder,
            origins: Origins::new(origins, folder)?,
            reconciliations: Reconciliation::all(reconciliations, folder)?,
            alerts: alerts
                .map(|settings| Alerts::new(settings, &mask))
                .transpose()?
                .unwrap_or_default(),
            mask,
            oidc,
        })
    }
}

/// Messages and claims belong to a broker's name, so each broker must have exactly one.
pub fn vhosts(brokers: Vec<Settings>) -> anyhow::Result<Vec<Vhost>> {
    let mut vhosts: Vec<Vhost> = Vec::new();
    for settings in brokers {
        let named = settings.name.as_ref().map(|name| format!("the broker {name:?}"));
        let new = match (Vhost::new(settings), named) {
            (Err(error), Some(named)) => return Err(error.context(named)),
            (new, _) => new?,
        };
        for known in &vhosts {
            let (name, address) = (&new.broker, new.address());
            match (known.broker == *name, known.address() == address, known.name() == new.name()) {
                (_, true, true) => bail!(
                    "the virtual host {:?} at {address} is given twice; list all its queues in one entry",
                    new.name()
                ),
                (true, false, _) => bail!(
                    "the brokers at {} and {address} are both called {name:?}; give each its own `name`",
                    known.address()
                ),
                _ => {}
            }
        }
        vhosts.push(new);
    }
    if vhosts.is_empty() {
        bail!(
            "no broker is given; name one with --broker, or with [[brokers]] in the file that --config names"
        );
    }
    Ok(vhosts)
}
