//! What the config says of the work in each queue: its keys, its check and its schema.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use nixie_api::Target;
use serde::Deserialize;

use crate::{
    broker::Vhost,
    checks::{self, Check, Question},
    message::{
        Content,
        digest::{Digest, digest_of},
        facts::Facts,
    },
    payload::Decoder,
    query::{Field, Pattern, Text},
};

/// An `[[origins]]` entry of the config file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    queue: String,
    broker: Option<String>,
    vhost: Option<String>,
    #[serde(default)]
    business_key: Vec<Field>,
    #[serde(default)]
    ordering_key: Vec<Field>,
    #[serde(default, with = "humantime_serde")]
    claim_window: Option<Duration>,
    #[serde(default)]
    strict: bool,
    #[serde(default)]
    idempotent: bool,
    schema: Option<PathBuf>,
    check: Option<checks::Settings>,
}

pub struct Origin {
    /// The queue, broker and virtual host as they were written.
    scope: (String, Option<String>, Option<String>),
    queue: Pattern,
    business_key: Vec<Field>,
    ordering_key: Vec<Field>,
    pub claim_window: Option<Duration>,
    pub strict: bool,
    pub idempotent: bool,
    schema: Option<jsonschema::Validator>,
    pub check: Option<Arc<Check>>,
}

impl Origin {
    fn new(settings: Settings, folder: &Path) -> anyhow::Result<Self> {
        let Settings { queue, broker, vhost, business_key, ordering_key, schema, check, .. } =
            settings;
        if settings.strict && (business_key.is_empty() || check.is_none()) {
            bail!("`strict` needs a `business_key` and a `check`");
        }
        if settings.claim_window.is_some_and(|window| window.is_zero()) {
            bail!("a `claim_window` of nothing would let every duplicate through");
        }
        let check = check.map(|check| Check::new(check, &business_key, folder).map(Arc::new));
        Ok(Self {
            queue: Pattern::with_stars(&queue),
            scope: (queue, broker, vhost),
            check: check.transpose().context("its check cannot be used")?,
            schema: schema.map(|file| read_schema(&folder.join(file))).transpose()?,
            business_key,
            ordering_key,
            claim_window: settings.claim_window,
            strict: settings.strict,
            idempotent: settings.idempotent,
        })
    }

    /// The narrowest entry counts, so that a catch-all cannot silently switch a stricter one off.
    fn breadth(&self) -> [bool; 4] {
        let (queue, broker, vhost) = &self.scope;
        [queue.contains('*'), queue == "*", vhost.is_none(), broker.is_none()]
    }

    fn is_in(&self, broker: &str, vhost: &str) -> bool {
        let (_, own_broker, own_vhost) = &self.scope;
        own_broker.as_ref().is_none_or(|own| own == broker)
            && own_vhost.as_ref().is_none_or(|own| own == vhost)
    }

    pub fn business_values(&self, text: &Text<'_>, facts: &Facts) -> Option<Vec<String>> {
        Field::key(&self.business_key, text, facts)
    }

    pub fn business_key(&self, text: &Text<'_>, facts: &Facts) -> Option<Digest> {
        self.business_values(text, facts).map(|values| digest_of(&("business", values)))
    }

    pub fn ordering_key(&self, text: &Text<'_>, facts: &Facts) -> Option<Digest> {
        Field::key(&self.ordering_key, text, facts).map(|values| digest_of(&values))
    }

    /// `None` without a check. The error is a sentence.
    pub fn question(&self, text: &Text<'_>, facts: &Facts) -> Option<Result<Question, String>> {
        let check = self.check.as_ref()?;
        Some(match Field::values(&check.fields, text, facts) {
            Ok(values) => Ok(Question { check: check.clone(), values }),
            Err(field) => Err(format!("It has no value for {field}.")),
        })
    }

    /// The error is a sentence that holds none of the body's values.
    pub fn check_schema(&self, content: &Content, decoder: &Decoder) -> Result<(), String> {
        let Some(schema) = &self.schema else { return Ok(()) };
        let body = serde_json::from_str(&decoder.decode(content).text.unwrap_or_default());
        let body = body.map_err(|_| "Its origin has a schema, and the body would not be JSON.")?;
        schema.validate(&body).map_err(|error| {
            let place = error.instance_path().to_string();
            let place = if place.is_empty() { place } else { format!(" at {place}") };
            format!("The body would break its origin's schema{place}: {}.", error.masked())
        })
    }
}

fn read_schema(file: &Path) -> anyhow::Result<jsonschema::Validator> {
    let read = || {
        let text = fs::read_to_string(file)?;
        let schema = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        let options = jsonschema::options().should_validate_formats(true);
        options.build(&schema).map_err(|error| anyhow!("{error}"))
    };
    read().with_context(|| format!("cannot use the JSON Schema {}", file.display()))
}

#[derive(Default)]
pub struct Origins(Vec<Origin>);

impl Origins {
    pub fn new(settings: Vec<Settings>, folder: &Path) -> anyhow::Result<Self> {
        let origin = |settings: Settings| {
            let name = format!("the origin {:?}", settings.queue);
            Origin::new(settings, folder).context(name)
        };
        let mut origins: Vec<_> = settings.into_iter().map(origin).collect::<Result<_, _>>()?;
        origins.sort_by_key(Origin::breadth);
        for (index, origin) in origins.iter().enumerate() {
            if origins[..index].iter().any(|earlier| earlier.scope == origin.scope) {
                bail!("the origin {:?} is given twice; make one entry of the two", origin.scope.0);
            }
        }
        Ok(Self(origins))
    }

    /// An entry that applies to nothing would be a safeguard that is silently off.
    pub fn check_scopes(&self, vhosts: &[Vhost]) -> anyhow::Result<()> {
        let applies =
            |origin: &&Origin| vhosts.iter().any(|one| origin.is_in(&one.broker, one.name()));
        match self.0.iter().find(|origin| !applies(origin)) {
            Some(Origin { scope: (queue, ..), .. }) => {
                bail!("the origin {queue:?} names a `broker` or a `vhost` that is not configured")
            }
            None => Ok(()),
        }
    }

    /// The entry of the target, whose consumer gets the message, unless its origin's is narrower.
    pub fn of(&self, target: &Target, origin: Option<&str>) -> Option<&Origin> {
        let entry = |queue: &str| {
            (self.0.iter())
                .find(|one| one.is_in(&target.broker, &target.vhost) && one.queue.matches(queue))
        };
        [Some(&*target.queue), origin]
            .into_iter()
            .flatten()
            .filter_map(entry)
            .min_by_key(|one| one.breadth())
    }

    pub fn have_checks(&self) -> bool {
        self.0.iter().any(|origin| origin.check.is_some())
    }

    /// Differs between configs that could give a message other keys.
    pub fn identity(&self) -> Digest {
        let keys = self.0.iter().map(|one| (&one.scope, &one.business_key, &one.ordering_key));
        digest_of(&Vec::from_iter(keys))
    }
}
