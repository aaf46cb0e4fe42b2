//! Secrets come from variables and files, so that neither the config nor a command line need hold one.

use std::{env, path::Path};

use anyhow::{Context, bail};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// The variable `NAME`, or else the file that `NAME_FILE` names. A blank one is none.
pub fn variable(name: &str) -> anyhow::Result<Option<String>> {
    let own = env::var(name).ok().filter(|value| !value.trim().is_empty());
    match (own, env::var_os(format!("{name}_FILE")).filter(|file| !file.is_empty())) {
        (Some(_), Some(_)) => bail!("both {name} and {name}_FILE are set; keep one"),
        (None, Some(file)) => {
            read(file.as_ref()).map(Some).with_context(|| format!("cannot use {name}_FILE"))
        }
        (own, None) => Ok(own),
    }
}

fn read(file: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    match encoding_rs::UTF_8.decode(&bytes).0.trim_end_matches(['\r', '\n']) {
        "" => bail!("{} is empty", file.display()),
        secret => Ok(secret.into()),
    }
}

/// Replaces each `${NAME}` and `${file:PATH}`. `$${` stands for `${`.
pub fn fill_in(text: &str, folder: &Path) -> anyhow::Result<String> {
    fill_with(text, |name| match name.strip_prefix("file:") {
        Some(file) => read(&folder.join(file)),
        None => variable(name)?
            .with_context(|| format!("the variable {name} is not set; write $${{ for a plain ${{")),
    })
}

fn fill_with(
    mut rest: &str,
    value_of: impl Fn(&str) -> anyhow::Result<String>,
) -> anyhow::Result<String> {
    let mut filled = String::new();
    while let Some((before, after)) = rest.split_once("${") {
        filled += before;
        if before.ends_with('$') {
            filled.push('{');
            rest = after;
            continue;
        }
        let (name, after) =
            after.split_once('}').context("a ${ has no }; write $${ for a plain ${")?;
        let value = value_of(name)?;
        match is_in_login(&filled, after) {
            true => filled.extend(utf8_percent_encode(&value, NON_ALPHANUMERIC)),
            false => filled += &value,
        }
        rest = after;
    }
    Ok(filled + rest)
}

/// Whether it stands as the user or the password of a URL, and not as both.
fn is_in_login(before: &str, after: &str) -> bool {
    let Some((_, login)) = before.split_once("://") else { return false };
    let is_password = login.ends_with(':') && after.starts_with('@');
    let is_user = login.is_empty() && after.starts_with(':') && after.contains('@');
    !login.contains(['/', '@']) && (is_password || is_user)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_encoded_only_as_a_login_and_never_filled_in_itself() {
        for (text, expected) in [
            ("amqp://u:${A}@h/%2f", "amqp://u:p%40%2F%24%7BA%7D@h/%2f"),
            ("amqp://${A}:x@h", "amqp://p%40%2F%24%7BA%7D:x@h"),
            ("https://${A}:15672", "https://p@/${A}:15672"),
            ("Bearer ${A}", "Bearer p@/${A}"),
            ("costs $${amount}, $1 and {key}", "costs ${amount}, $1 and {key}"),
        ] {
            assert_eq!(fill_with(text, |_| Ok("p@/${A}".into())).unwrap(), expected);
        }
    }
}
