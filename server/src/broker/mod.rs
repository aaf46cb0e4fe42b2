//! RabbitMQ. The only place that names lapin.

mod confirms;
mod error;
mod management;
mod publisher;
mod settings;
mod subscription;
mod throttle;
mod vhost;
mod wire;

pub use confirms::Fate;
pub use error::{Error, Result};
pub use management::Limit;
pub use publisher::{Depth, Publisher, Routes};
pub use settings::Settings;
pub use subscription::{Source, Subscription};
pub use vhost::Vhost;
