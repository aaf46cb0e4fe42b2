//! RabbitMQ. The only place that names lapin.

mod aliases;
mod confirms;
mod error;
mod frames;
mod management;
mod permissions;
mod publisher;
mod settings;
mod subscription;
mod throttle;
mod transport;
mod vhost;
mod wire;

pub use confirms::{Fate, Outlet};
pub use error::{Error, Result};
pub use management::Limit;
pub use permissions::{Lack, Reach};
pub use publisher::{Depth, Publisher, Routes};
pub use settings::Settings;
pub use subscription::{Source, Subscription};
pub use vhost::Vhost;
