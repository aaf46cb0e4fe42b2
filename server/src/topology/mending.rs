//! The commands that mend a queue.
//!
//! Only one policy applies to a queue. So all of its changes go into one, which keeps what the policy before it set.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::{Cluster, Declared, Policy, Topology, shell::shell};

const REPLICAS: usize = 3;

pub struct Mending<'a> {
    topology: &'a Topology,
    cluster: &'a Cluster,
    name: &'a str,
    declared: &'a Declared,
    /// `None` takes a setting away.
    settings: BTreeMap<&'static str, Option<Value>>,
    /// As `import_definitions` takes them, by kind.
    definitions: BTreeMap<&'static str, Vec<Value>>,
    /// A new queue that an existing policy would reach.
    shielded: Option<String>,
    is_declared_anew: bool,
    is_replicated: bool,
    pub advice: Vec<String>,
}

impl<'a> Mending<'a> {
    pub(super) fn new(topology: &'a Topology, cluster: &'a Cluster, name: &'a str) -> Self {
        let declared = &topology.queues[name].declared;
        let (settings, definitions, shielded, is_declared_anew, is_replicated, advice) =
            Default::default();
        Self {
            topology,
            cluster,
            name,
            declared,
            settings,
            definitions,
            shielded,
            is_declared_anew,
            is_replicated,
            advice,
        }
    }

    pub(super) fn advise(&mut self, advice: impl Into<String>) {
        let advice = advice.into();
        if !self.advice.contains(&advice) {
            self.advice.push(advice);
        }
    }

    pub(super) fn set(&mut self, setting: &'static str, value: Value) {
        self.change(setting, Some(value));
    }

    pub(super) fn unset(&mut self, setting: &'static str) {
        self.change(setting, None);
    }

    fn change(&mut self, setting: &'static str, to: Option<Value>) {
        let argument = self.declared.arguments.get(&format!("x-{setting}"));
        if argument.is_some() && argument != to.as_ref() {
            self.declare_anew();
        }
        let (effective, own) =
            (self.declared.by_policy.get(setting), self.policy().get(setting).cloned());
        if effective.is_some() && effective != own.as_ref() && effective != to.as_ref() {
            self.advise(format!(
                "An operator policy sets its {setting}, which no command here can override. Narrow that policy's pattern; \
                 rabbitmqctl list_operator_policies shows it."
            ));
        }
        if to.is_none() && own.is_some() {
            self.advise(format!(
                "The new policy takes the place of its present one, and has no {setting}."
            ));
        }
        if argument.is_none() || argument != to.as_ref() {
            self.settings.insert(setting, to);
        }
    }

    pub(super) fn declare_anew(&mut self) {
        self.is_declared_anew = true;
        self.advise(
            "How a queue was declared cannot be changed, so it is deleted and declared again, if the broker counts it as empty. \
             First stop whatever sends to it or consumes it, wait ten seconds for that count, and change its declaration in the application.",
        );
    }

    pub(super) fn replicate(&mut self) {
        self.is_replicated = true;
        if !self.declared.is_quorum {
            self.declare_anew();
            self.lift_delivery_limit();
        }
    }

    /// Only from RabbitMQ 4 on is there one by default, and does -1 mean none.
    pub(super) fn lift_delivery_limit(&mut self) {
        self.change("delivery-limit", (self.cluster.major_version >= 4).then_some(json!(-1)));
    }

    pub(super) fn declare_queue(&mut self, name: &str) {
        if !self.topology.queues.contains_key(name) {
            // Spelled out, since the virtual host's default may bring a delivery limit.
            let arguments = match (self.cluster.nodes.len(), self.cluster.major_version) {
                (..2, _) => json!({"x-queue-type": "classic"}),
                (_, ..4) => json!({"x-queue-type": "quorum"}),
                _ => json!({"x-queue-type": "quorum", "x-delivery-limit": -1}),
            };
            self.define("queues", json!({"name": name, "durable": true, "auto_delete": false, "arguments": arguments}));
            let covers = |policy: &Policy| {
                Regex::new(&policy.pattern).ok().is_none_or(|pattern| pattern.is_match(name))
            };
            self.shielded = self.cluster.policies.values().any(covers).then(|| name.into());
        }
        self.advise(format!("Nixie should then mirror {name}."));
    }

    /// The queue is named after the exchange. Others may share that, and must not each get a copy.
    pub(super) fn lead_to_dead_letter_queue<'k>(
        &mut self,
        exchange: &str,
        keys: impl IntoIterator<Item = &'k str>,
    ) {
        let queue = &format!("{}.dlq", exchange.trim_end_matches(".dlx"));
        if self.topology.routing.kind(exchange).is_none() {
            let fanout = json!({"name": exchange, "type": "fanout", "durable": true, "auto_delete": false, "arguments": {}});
            self.define("exchanges", fanout);
        }
        self.declare_queue(queue);
        for key in keys {
            self.define("bindings", binding(exchange, key, queue, &Value::Null));
        }
    }

    fn define(&mut self, kind: &'static str, definition: Value) {
        self.definitions.entry(kind).or_default().push(definition);
    }

    fn policy(&self) -> Map<String, Value> {
        let policy = self.declared.policy.as_ref().and_then(|name| self.cluster.policies.get(name));
        policy.map(|policy| policy.definition.clone()).unwrap_or_default()
    }

    pub fn commands(&self, vhost: &str) -> Vec<String> {
        let mut commands = Vec::from_iter(
            self.shielded.iter().map(|queue| self.set_policy(vhost, queue, Map::new())),
        );
        if !self.definitions.is_empty() {
            commands.push(import(vhost, self.definitions.clone()));
        }
        commands.extend(self.policy_command(vhost));
        if self.is_declared_anew {
            commands.push(format!("{} && {}", self.deletion(vhost), self.declaration(vhost)));
        } else if self.is_replicated {
            let others = self.cluster.nodes.difference(&self.declared.nodes).take(REPLICAS - 1);
            commands.extend(others.map(|node| {
                shell(["rabbitmq-queues", "add_member", "-p", vhost, "--", self.name, node])
            }));
        }
        commands
    }

    fn policy_command(&self, vhost: &str) -> Option<String> {
        let (before, mut definition) = (self.policy(), self.policy());
        for (setting, value) in &self.settings {
            match value {
                Some(value) => definition.insert((*setting).into(), value.clone()),
                None => definition.remove(*setting),
            };
        }
        (definition != before).then(|| self.set_policy(vhost, self.name, definition))
    }

    fn set_policy(&self, vhost: &str, queue: &str, mut definition: Map<String, Value>) -> String {
        if definition.is_empty() {
            // A policy cannot be empty. This is the default, and an argument overrides it.
            definition.insert("overflow".into(), json!("drop-head"));
        }
        let highest = self.cluster.policies.values().map(|policy| policy.priority).max();
        let priority = highest.map_or(0, |highest| highest + 1).to_string();
        let (policy, pattern) = (format!("nixie-{queue}"), format!("^{}$", regex::escape(queue)));
        let options = [
            "rabbitmqctl",
            "set_policy",
            "-p",
            vhost,
            "--apply-to",
            "queues",
            "--priority",
            &priority,
        ];
        shell(options.into_iter().chain([&*policy, &pattern, &Value::from(definition).to_string()]))
    }

    fn deletion(&self, vhost: &str) -> String {
        if !self.declared.is_quorum {
            return shell([
                "rabbitmqctl",
                "delete_queue",
                "-p",
                vhost,
                "--if-empty",
                "--if-unused",
                "--",
                self.name,
            ]);
        }
        // A quorum queue does not take --if-empty.
        let row = format!("\"{}\",\"0\",\"0\"", self.name.replace('"', "\"\""));
        format!(
            "{} | tr -d '\\r' | {} && {}",
            shell([
                "rabbitmqctl",
                "list_queues",
                "-p",
                vhost,
                "--formatter",
                "csv",
                "name",
                "messages",
                "consumers"
            ]),
            shell(["grep", "-Fx", &row]),
            shell(["rabbitmqctl", "delete_queue", "-p", vhost, "--", self.name]),
        )
    }

    fn declaration(&self, vhost: &str) -> String {
        let mut arguments = self.declared.arguments.clone();
        arguments.retain(|name, _| {
            !name.strip_prefix("x-").is_some_and(|setting| self.settings.contains_key(setting))
        });
        if self.is_replicated {
            arguments.retain(|name, _| {
                !matches!(
                    &**name,
                    "x-max-priority"
                        | "x-queue-mode"
                        | "x-queue-version"
                        | "x-quorum-initial-group-size"
                )
            });
            arguments.insert("x-queue-type".into(), json!("quorum"));
        }
        let queue = json!({"name": self.name, "durable": true, "auto_delete": false, "arguments": arguments});
        let inlets = self.topology.routing.inlets(self.name);
        let bindings =
            inlets.map(|inlet| binding(&inlet.exchange, &inlet.key, self.name, &inlet.arguments));
        import(vhost, [("queues", vec![queue]), ("bindings", bindings.collect())].into())
    }
}

fn binding(exchange: &str, key: &str, queue: &str, arguments: &Value) -> Value {
    let arguments = arguments.as_object().cloned().unwrap_or_default();
    json!({"source": exchange, "routing_key": key, "destination": queue, "destination_type": "queue", "arguments": arguments})
}

/// rabbitmqctl has no other way to declare anything.
fn import(vhost: &str, mut definitions: BTreeMap<&str, Vec<Value>>) -> String {
    definitions.values_mut().flatten().for_each(|definition| definition["vhost"] = json!(vhost));
    format!(
        "{} | rabbitmqctl import_definitions",
        shell(["printf", "%s", &json!(definitions).to_string()])
    )
}
