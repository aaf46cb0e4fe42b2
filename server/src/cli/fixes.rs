//! The flags of `nixie repair`, as fixes in the order they were typed.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use nixie_api::{Fix, Header, HeaderType, HeaderValue, Json};

type Parser = fn(&str) -> Result<Fix, String>;

const FLAGS: [(&str, &str, &str, Parser); 9] = [
    (
        "set",
        "PATH=VALUE",
        r#"Set a value of a JSON body. One that is not JSON is a string, so 12345 is a number and '"12345"' is not"#,
        |typed| {
            let (path, value) = pair(typed)?;
            Ok(Fix::Set { path, value: json(value)?, only_if: None })
        },
    ),
    ("add", "PATH=VALUE", "The same, only where there is no value", |typed| {
        let (path, value) = pair(typed)?;
        Ok(Fix::Add { path, value: json(value)? })
    }),
    ("remove", "PATH", "Remove a field", |typed| Ok(Fix::Remove { path: typed.into() })),
    ("rename", "PATH=NAME", "Give a field another name, in the same object", |typed| {
        pair(typed).map(|(path, to)| Fix::Rename { path, to: to.into() })
    }),
    ("convert", "PATH=TYPE", "Turn a value into a string, a number or a boolean", |typed| {
        let (path, to) = pair(typed)?;
        Ok(Fix::Convert {
            path,
            to: to.parse().map_err(|_| "the type is string, number or boolean")?,
        })
    }),
    (
        "replace",
        "TEXT=WITH",
        "Replace a text throughout the body. The first = ends the text",
        |typed| pair(typed).map(|(text, with)| Fix::Replace { text, with: with.into() }),
    ),
    (
        "set-header",
        "NAME[:TYPE]=VALUE",
        "Set a header: a string, or of a type such as i32",
        |typed| {
            let (name, value) = pair(typed)?;
            let typed_name =
                name.rsplit_once(':').and_then(|(name, kind)| Some((name, kind.parse().ok()?)));
            let (name, kind) = typed_name.unwrap_or((&name, HeaderType::String));
            Ok(Fix::SetHeader(Header {
                name: name.into(),
                value: HeaderValue::scalar(kind, value),
            }))
        },
    ),
    ("remove-header", "NAME", "Remove a header", |typed| {
        Ok(Fix::RemoveHeader { name: typed.into() })
    }),
    ("fix", "JSON", "Any fix, as the API takes it", |typed| {
        serde_json::from_str(typed).map_err(|error| error.to_string())
    }),
];

fn pair(typed: &str) -> Result<(String, &str), String> {
    typed.split_once('=').map(|(name, value)| (name.into(), value)).ok_or("it has no =".into())
}

fn json(typed: &str) -> Result<Json, String> {
    Json::from_typed(typed).map_err(|error| format!("its value is not JSON: {error}"))
}

pub struct Fixes(pub Vec<Fix>);

impl Args for Fixes {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.map(|(name, value, help, parser)| {
            Arg::new(name)
                .long(name)
                .value_name(value)
                .help(help)
                .help_heading("Fixes")
                .action(ArgAction::Append)
                .value_parser(parser)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Fixes {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let of_flag = |name| {
            matches
                .indices_of(name)
                .into_iter()
                .flatten()
                .zip(matches.get_many::<Fix>(name).into_iter().flatten())
        };
        let mut fixes = Vec::from_iter(FLAGS.iter().flat_map(|(name, ..)| of_flag(name)));
        fixes.sort_by_key(|(position, _)| *position);
        Ok(Self(fixes.into_iter().map(|(_, fix)| fix.clone()).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
