//! Keeps long work from holding up other tasks.

use std::time::{Duration, Instant};

use futures_util::TryFutureExt;

/// Starts a long computation where it cannot hold up capture or other requests.
pub fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    tokio::task::spawn_blocking(work)
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// Lets other tasks run now and then, in a loop whose steps may be tiny or take a while.
pub struct Turn(Instant);

impl Turn {
    /// A replay's write transaction shares a task with such loops, and each of its statements may wait this long.
    const LENGTH: Duration = Duration::from_micros(250);

    pub fn begin() -> Self {
        Self(Instant::now())
    }

    pub async fn give_way(&mut self) {
        if self.0.elapsed() > Self::LENGTH {
            tokio::task::yield_now().await;
            *self = Self::begin();
        }
    }
}
