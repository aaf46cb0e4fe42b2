//! Which queues a message would reach.

use std::collections::{BTreeSet, HashMap};

#[derive(Clone)]
pub struct Binding {
    pub exchange: String,
    pub key: String,
    pub destination: String,
    pub is_to_queue: bool,
    pub arguments: serde_json::Value,
}

#[derive(Default)]
pub struct Routing {
    /// The type of each exchange.
    kinds: HashMap<String, String>,
    bindings: HashMap<String, Vec<Binding>>,
    /// The same, by the queue that they lead to.
    inlets: HashMap<String, Vec<Binding>>,
}

impl Routing {
    pub fn new(kinds: HashMap<String, String>, bindings: Vec<Binding>) -> Self {
        let mut routing = Self { kinds, ..Self::default() };
        for binding in bindings {
            if binding.is_to_queue {
                routing
                    .inlets
                    .entry(binding.destination.clone())
                    .or_default()
                    .push(binding.clone());
            }
            routing.bindings.entry(binding.exchange.clone()).or_default().push(binding);
        }
        routing
    }

    /// The type of the exchange, if it exists.
    pub fn kind(&self, exchange: &str) -> Option<&str> {
        self.kinds.get(exchange).map(String::as_str)
    }

    /// Apart from that of the default exchange, which every queue has.
    pub fn inlets(&self, queue: &str) -> impl Iterator<Item = &Binding> + use<'_> {
        self.inlets.get(queue).into_iter().flatten().filter(|inlet| !inlet.exchange.is_empty())
    }

    /// Without a key, or through an exchange that routes by something else, every queue that it could.
    pub fn reached(&self, exchange: &str, key: Option<&str>) -> BTreeSet<String> {
        if exchange.is_empty() {
            return key.map(String::from).into_iter().collect();
        }
        let (mut queues, mut seen, mut next) = (BTreeSet::new(), BTreeSet::new(), vec![exchange]);
        while let Some(exchange) = next.pop() {
            let takes = |binding: &&Binding| match (self.kind(exchange), key) {
                (Some("direct"), Some(key)) => binding.key == key,
                (Some("topic"), Some(key)) => topic_matches(&binding.key, key),
                _ => true,
            };
            for binding in self.bindings.get(exchange).into_iter().flatten().filter(takes) {
                if binding.is_to_queue {
                    queues.insert(binding.destination.clone());
                } else if seen.insert(&binding.destination) {
                    next.push(&binding.destination);
                }
            }
        }
        queues
    }

    /// Without a key of its own, a dead letter keeps the one that brought it to the queue.
    pub fn dead_letters_of(
        &self,
        queue: &str,
        exchange: &str,
        key: Option<&str>,
    ) -> BTreeSet<String> {
        if key.is_some() || exchange.is_empty() {
            return self.reached(exchange, key);
        }
        let keys = self.inlets(queue).map(|inlet| inlet.key.as_str()).chain([queue]);
        let reached: BTreeSet<_> = keys.flat_map(|key| self.reached(exchange, Some(key))).collect();
        if reached.is_empty() { self.reached(exchange, None) } else { reached }
    }
}

/// `*` stands for one word, and `#` for any number.
fn topic_matches(pattern: &str, key: &str) -> bool {
    let words: Vec<_> = key.split('.').filter(|_| !key.is_empty()).collect();
    // How many words the pattern so far can have taken.
    let mut taken = BTreeSet::from([0]);
    for part in pattern.split('.').filter(|_| !pattern.is_empty()) {
        taken = match (part, taken.first()) {
            ("#", Some(&fewest)) => (fewest..=words.len()).collect(),
            _ => (taken.into_iter())
                .filter(|count| words.get(*count).is_some_and(|word| part == "*" || part == *word))
                .map(|count| count + 1)
                .collect(),
        };
    }
    taken.contains(&words.len())
}
