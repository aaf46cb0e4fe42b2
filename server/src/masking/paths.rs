//! Paths into a JSON body, as the config names them.

/// Past this, comparing whole paths for each key would take quadratic time.
const MOST_COMPARED_KEYS: usize = 64;

/// Each is without the positions in arrays, since it covers every element.
#[derive(Default)]
pub struct Paths(Vec<Vec<String>>);

impl Paths {
    /// Says whether it is one: it must end in a name.
    pub fn add(&mut self, steps: &[String]) -> bool {
        let steps = Vec::from_iter(keys(steps).into_iter().map(String::from));
        let is_plain = |step: &String| is_wildcard(step) || !step.contains('*');
        let is_path =
            steps.iter().all(is_plain) && steps.last().is_some_and(|last| !is_wildcard(last));
        self.0.extend(is_path.then_some(steps));
        is_path
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn ends(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter_map(|steps| steps.last())
    }

    pub fn has(&self, keys: &[impl AsRef<str>]) -> bool {
        self.0.iter().any(|steps| match keys.len() > MOST_COMPARED_KEYS {
            true => fits(&steps[steps.len() - 1..], &keys[keys.len() - 1..]),
            false => fits(steps, keys),
        })
    }
}

/// A wildcard stands for any keys, or for none, since people write it for an array's elements too.
fn fits(steps: &[String], keys: &[impl AsRef<str>]) -> bool {
    match (steps.split_last(), keys.split_last()) {
        (Some((step, earlier)), _) if is_wildcard(step) => {
            (0..=keys.len()).any(|kept| fits(earlier, &keys[..kept]))
        }
        (Some((step, earlier)), Some((key, before))) => {
            step.eq_ignore_ascii_case(key.as_ref()) && fits(earlier, before)
        }
        _ => steps.is_empty() && keys.is_empty(),
    }
}

fn is_wildcard(step: &str) -> bool {
    matches!(step, "*" | "**")
}

pub fn keys(steps: &[String]) -> Vec<&str> {
    steps.iter().map(String::as_str).filter(|step| step.parse::<usize>().is_err()).collect()
}
