/// How many subscriptions in a row may have ended with deliveries uncommitted.
///
/// Each of those requeued them, and a quorum queue deletes a message after 20 requeues. A strike is
/// stored before subscribing and taken back afterwards, so that a crash counts too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Strikes(pub i64);

/// Enough batches that the broker goes on delivering while a commit waits for the disk.
const FULL_PREFETCH: u16 = 8000;

impl Strikes {
    pub const NONE: Self = Self(0);
    /// From here on only the first message in the queue is put at risk.
    const CAUTIOUS: Self = Self(3);
    pub const LAST_CHANCE: Self = Self(7);

    pub fn must_stop(self) -> bool {
        self > Self::LAST_CHANCE
    }

    pub fn prefetch(self) -> u16 {
        if self < Self::CAUTIOUS { FULL_PREFETCH } else { 1 }
    }

    /// What is left of them once a subscription has committed this many deliveries.
    pub fn after_committing(self, deliveries: usize) -> Self {
        match deliveries {
            0 => self,
            // The first message is safe, but others that were requeued may still be waiting.
            few if few < FULL_PREFETCH.into() => self.min(Self::CAUTIOUS),
            _ => Self::NONE,
        }
    }

    pub fn and_one(self) -> Self {
        Self(self.0 + 1)
    }
}
