//! The config file, and the checks on the brokers that it and the flags name together.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use serde::Deserialize;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::{
    alerts::{self, Alerts},
    broker::{Settings, Vhost},
    frameworks::Row,
    masking::{self, Mask},
    oidc,
    origins::{self, Origins},
    payload::Decoder,
    reconcile::{self, Reconciliation},
    secrets,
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
        let folder = path.parent().unwrap_or(Path::new(""));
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
        } = parse(&text, folder).map_err(|(position, problem)| {
            let line = text.get(..position).unwrap_or_default().matches('\n').count() + 1;
            anyhow!("{}, line {line}: {problem}", path.display())
        })?;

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

/// A mistake, with how many bytes precede it.
type Mistake = (usize, String);

fn parse(text: &str, folder: &Path) -> Result<Written, Mistake> {
    // The library's own report quotes the line, which may hold a password.
    let mistake = |error: toml::de::Error| {
        (error.span().map_or(0, |span| span.start), error.message().to_owned())
    };
    let (mut table, mut filled) = (DeTable::parse(text).map_err(mistake)?, Vec::new());
    for (_, value) in table.get_mut().iter_mut() {
        fill_in(value, folder, &mut filled)?;
    }
    Written::deserialize(toml::Deserializer::from(table)).map_err(mistake).map_err(|(position, problem)| {
        // It may quote the value.
        let hidden = "what is filled in here does not fit; only a text can come from a variable or a file";
        (position, if filled.contains(&position) { hidden.into() } else { problem })
    })
}

/// Notes where each text starts that it changes.
fn fill_in(
    value: &mut Spanned<DeValue<'_>>,
    folder: &Path,
    filled: &mut Vec<usize>,
) -> Result<(), Mistake> {
    let position = value.span().start;
    match value.get_mut() {
        DeValue::String(text) if text.contains("${") => {
            *text = secrets::fill_in(text, folder)
                .map_err(|error| (position, format!("{error:#}")))?
                .into();
            filled.push(position);
            Ok(())
        }
        DeValue::Array(items) => {
            items.iter_mut().try_for_each(|item| fill_in(item, folder, filled))
        }
        DeValue::Table(table) => {
            table.iter_mut().try_for_each(|(_, item)| fill_in(item, folder, filled))
        }
        _ => Ok(()),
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
