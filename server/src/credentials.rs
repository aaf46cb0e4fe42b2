//! Keeps the passwords in URLs out of what we print.

/// Whether an `@` follows the host. A password with a bare `/`, `?` or `#` does that, and part of it
/// would then pass for the host or the path, which we print.
pub fn has_stray_at(url: &str) -> bool {
    let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    after_scheme.split_once(['/', '?', '#']).is_some_and(|(_, after_host)| after_host.contains('@'))
}

/// For errors from libraries, which may quote what the user typed.
pub fn redact(text: &str) -> String {
    let redact_line = |line: &str| {
        let (scheme, rest) = line.split_once("://")?;
        let (user_info, host) = rest.rsplit_once('@')?;
        (user_info != "USER:PASSWORD").then(|| format!("{scheme}://***@{host}"))
    };
    text.split_inclusive('\n')
        .map(|line| redact_line(line).unwrap_or_else(|| line.into()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_hidden_whatever_it_contains() {
        assert_eq!(redact("bad 'amqp://u:p @/w@host/v'\nok"), "bad 'amqp://***@host/v'\nok");
        assert!(has_stray_at("amqp://user:12/34@host"));
        assert!(!has_stray_at("amqp://user:p@ss@host/%2f"));
    }
}
