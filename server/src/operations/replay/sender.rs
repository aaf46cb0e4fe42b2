//! Chooses each window of a replay, and whether it may be claimed before the last one is settled.

use std::time::Instant;

use futures_util::future::OptionFuture;
use nixie_api::{Operation, OperationRequest, OperationState};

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
    Error, Result,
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
    /// After a window was withheld, nothing comes between the next one's claim and its publishing.
    is_wary: bool,
}

impl<'a> Sender<'a> {
    pub async fn new(job: &'a Job<'a>) -> Result<Self> {
        Ok(Self {
            job,
            targets: Targets::new(job).await?,
            pace: Pace::default(),
            ramps: Ramps::default(),
            rooms: Rooms::default(),
            stock: Stock::default(),
            asker: Asker::default(),
            outbox: Outbox::default(),
            is_wary: false,
        })
    }

    /// Whatever ends it, it leaves no attempt pending that it could have settled.
    pub async fn run(mut self) -> Result<()> {
        let sent = self.send_all().await;
        self.stop_short().await?;
        sent
    }

    async fn send_all(&mut self) -> Result<()> {
        let mut short_of_room_since = None;
        loop {
            let OperationRequest { rate, .. } = self.follow_request().await?;
            if rate.is_some() || !self.may_overlap() {
                self.settle().await?;
            }
            self.rooms.end_window(self.job).await?;
            if self.stock.is_exhausted() {
                return Ok(());
            }
            let size = self.pace.next_window(self.job, rate).await;
            let since = short_of_room_since.take();
            match self.take_window(size).await {
                Ok(window) => self.send(window, size).await?,
                Err(obstacle) => {
                    self.stop_short().await?;
                    let since = since.unwrap_or_else(Instant::now);
                    short_of_room_since =
                        matches!(obstacle, Obstacle::NoRoom { .. }).then_some(since);
                    obstacle.endure(self.job, since.elapsed()).await?;
                }
            }
        }
    }

    /// An operator can change the pace during the run.
    async fn follow_request(&mut self) -> Result<OperationRequest> {
        let Operation { state, mut request, .. } =
            operations::get(self.job.nixie, self.job.id).await?;
        if state != OperationState::Running {
            return Err(Error::Interrupted);
        } else if pace::future_start(&request).is_some() {
            self.stop_short().await?;
            request = pace::await_start(self.job).await?;
        }
        self.ramps.begin_window(&request);
        self.rooms.max_backlog = request.max_backlog;
        Ok(request)
    }

    /// Only where the next window does not depend on what becomes of the one that is claimed.
    fn may_overlap(&self) -> bool {
        let mut targets = self.outbox.claimed().iter().map(|ready| &ready.target);
        !self.stock.is_exhausted()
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
        let Self { job, targets, stock, asker, outbox, is_wary, .. } = self;
        let is_wary = std::mem::take(is_wary);
        // What hinders the next window shows again when that is due.
        let stocking =
            OptionFuture::from((!is_wary).then(|| Box::pin(stock.top_up(job, targets, size))));
        let advanced = outbox.advance(job, Box::pin(window.checked(job, asker)), stocking).await;
        self.learn();
        advanced?;
        if is_wary { self.settle().await } else { Ok(()) }
    }

    /// Publishes what is claimed, and records all outcomes.
    async fn settle(&mut self) -> Result<()> {
        while !self.outbox.is_empty() {
            self.outbox.advance_alone(self.job).await?;
            self.learn();
        }
        Ok(())
    }

    /// Gives up what is claimed, and records all outcomes.
    async fn stop_short(&mut self) -> Result<()> {
        self.outbox.withdraw();
        self.settle().await?;
        self.rooms.end_window(self.job).await
    }

    fn learn(&mut self) {
        for sent in self.outbox.landed() {
            if sent.may_go_again() {
                self.stock.read_again_from(sent.id);
            }
            if sent.fate == Fate::Withheld {
                self.is_wary = true;
                continue;
            }
            self.pace.count();
            self.ramps.count(sent);
            self.rooms.count(&sent.target, &sent.fate);
            self.targets.learn(&sent.target, &sent.fate);
        }
    }
}
