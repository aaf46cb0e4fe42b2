//! What the user wrote about a broker, and reading its URL and its certificates.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail};
use lapin::{
    tcp::{OwnedIdentity, OwnedTLSConfig},
    uri::AMQPUri,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde::Deserialize;

use crate::credentials::has_stray_at;

/// A `[[brokers]]` entry of the config file, or the flags that stand for one.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub name: Option<String>,
    pub url: String,
    pub management: Option<String>,
    #[serde(default)]
    pub queues: Vec<String>,
    #[serde(default)]
    pub redirects: BTreeMap<String, String>,
    pub receipts: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

pub fn parse_url(url: &str) -> anyhow::Result<AMQPUri> {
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

pub fn read_certificates(settings: &Settings) -> anyhow::Result<OwnedTLSConfig> {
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
