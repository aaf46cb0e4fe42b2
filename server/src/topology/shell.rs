//! Commands for a shell, in which a name stays a name.

use std::collections::BTreeSet;

/// Adds names to a user's configure, write and read patterns. Only an administrator can see those, so the command asks for them.
pub fn widened_permissions(vhost: &str, user: &str, names: &[BTreeSet<String>; 3]) -> String {
    let own_row = r#"awk -F'\t' '$1 == ENVIRON["name"] { print; found = 1 } END { exit !found }'"#;
    let widened = |(column, names): (usize, &BTreeSet<String>)| {
        let more = format!(
            "^({})$",
            Vec::from_iter(names.iter().map(|name| regex::escape(name))).join("|")
        );
        match names.is_empty() {
            true => format!(r#""$(printf '%s\n' "$row" | cut -f{column})""#),
            // An empty pattern grants nothing, but as one of two choices it would grant all.
            false => format!(
                r#""$(printf '%s\n' "$row" | cut -f{column} | sed 's/.$/&|/')"{}"#,
                shell([&*more])
            ),
        }
    };
    format!(
        "row=$({} | name={} {own_row}) && {} {}",
        shell(["rabbitmqctl", "list_permissions", "--silent", "-p", vhost]),
        shell([user]),
        shell(["rabbitmqctl", "set_permissions", "-p", vhost, "--", user]),
        Vec::from_iter((2..).zip(names).map(widened)).join(" "),
    )
}

/// Each word stays one word. Single quotes keep JSON readable.
pub(super) fn shell<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(words.into_iter().map(shell_words::quote)).join(" ")
}
