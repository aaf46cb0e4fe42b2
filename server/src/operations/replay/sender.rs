//! Chooses each window of a replay, and whether it may be claimed before the last one is settled.

use std::time::Instant;

use super::{
    obstacle::Obstacle,
    outbox::Outbox,
    pace::{self, Pace},
    ramp::Ramps,
    room::Rooms,
    stock::Stock,
    targets::Targets,
    window::Window,
};
use crate::{
    Result,
    broker::Fate,
    checks::Asker,
    operations::{self, job::Job},
};

pub struct Sender<'a> {
    job: &'a Job<'a>,
    targets: Targets<'a>,
    pace: Pace,
    ramps: Ramps,
    rooms: Rooms,
    stock: Stock,
    asker: Asker,
    outbox: Outbox,
}

impl<'a> Sender<'a> {
    pub async fn new(job: &'a Job<'a>) -> Result<Self> {
        let (pace, ramps, rooms, stock, asker, outbox) = Default::default();
        Ok(Self {
            job,
            targets: Targets::new(job).await?,
            pace,
            ramps,
            rooms,
            stock,
            asker,
            outbox,
        })
    }

    /// Whatever ends it, it leaves no attempt pending that it could have settled.
    pub async fn run(mut self) -> Result<()> {
        let sent = self.send_all().await;
        sent.and(self.settle().await)
    }

    async fn send_all(&mut self) -> Result<()> {
        let mut short_of_room_since = None;
        loop {
            self.follow_request().await?;
            if !self.may_overlap() {
                self.settle().await?;
            }
            self.rooms.end_window(self.job).await?;
            if self.stock.is_exhausted() {
                return Ok(());
            }
            let size = self.pace.next_window(self.job).await;
            let since = short_of_room_since.take();
            match self.take_window(size).await {
                Ok(window) => self.send(window, size).await?,
                Err(obstacle) => {
                    self.settle().await?;
                    let since = since.unwrap_or_else(Instant::now);
                    short_of_room_since =
                        matches!(obstacle, Obstacle::NoRoom { .. }).then_some(since);
                    obstacle.endure(self.job, since.elapsed()).await?;
                }
            }
        }
    }

    /// An operator can change the pace during the run.
    async fn follow_request(&mut self) -> Result<()> {
        let mut request = operations::get(self.job.nixie, self.job.id).await?.request;
        if pace::future_start(&request).is_some() {
            self.settle().await?;
            request = pace::await_start(self.job).await?;
        }
        self.ramps.begin_window(&request);
        (self.rooms.max_backlog, self.pace.rate) = (request.max_backlog, request.rate);
        Ok(())
    }

    /// Only where the next window does not depend on what becomes of the one that is claimed.
    fn may_overlap(&self) -> bool {
        let mut targets = self.outbox.claimed().iter().map(|ready| &ready.target);
        self.pace.rate.is_none()
            && !self.stock.is_exhausted()
            && !self.stock.is_stale(&self.targets)
            && targets.all(|target| self.ramps.is_through(target) && self.rooms.is_ample(target))
    }

    async fn take_window(&mut self, size: usize) -> std::result::Result<Window, Obstacle> {
        let Self { job, targets, ramps, rooms, stock, outbox, .. } = self;
        if outbox.is_empty() {
            stock.drop_if_stale(targets);
        }
        match stock.top_up(job, targets, size).await {
            Err(obstacle) if stock.is_empty() => Err(obstacle),
            _ => stock.take_window(job, targets, ramps, rooms, outbox.claimed(), size).await,
        }
    }

    async fn send(&mut self, window: Window, size: usize) -> Result<()> {
        let Self { job, targets, stock, asker, outbox, .. } = self;
        // What hinders the next window shows again when that is due.
        let stocking = stock.top_up(job, targets, size);
        let advanced = outbox.advance(job, window.checked(job, asker), stocking).await;
        self.learn();
        advanced
    }

    /// Publishes what is claimed, and records all outcomes.
    async fn settle(&mut self) -> Result<()> {
        while !self.outbox.is_empty() {
            self.outbox.advance(self.job, async { Ok(Window::default()) }, async {}).await?;
            self.learn();
        }
        self.rooms.end_window(self.job).await
    }

    fn learn(&mut self) {
        let landed = self.outbox.landed();
        self.pace.count(landed.len());
        for sent in landed {
            self.ramps.count(sent);
            self.rooms.count(&sent.target, &sent.fate);
            self.targets.learn(&sent.target, &sent.fate);
            if matches!(sent.fate, Fate::Unknown(_) | Fate::Withheld) {
                self.stock.read_again_from(sent.id);
            }
        }
    }
}
