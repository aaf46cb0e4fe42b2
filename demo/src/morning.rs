//! One bad morning: which documents are submitted, and what goes wrong around them.

use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use anyhow::Result;
use lapin::options::QueueDeclareOptions;
use serde_json::Value;

use crate::{
    DEAD_LETTERS, SYSTEMS, World,
    systems::{self, Document},
};

const TITLES: [[&str; 3]; 3] = [
    ["Travel to the Lyon plant", "年假申请：五天", "A second monitor"],
    ["Bearings for line 2", "采购申请：冷轧钢板", "Calibration of the press"],
    ["Bid guarantee, harbour works", "履约保证金：杭州项目", "Rent guarantee, warehouse"],
];

#[derive(Default)]
pub struct Faults {
    directory_is_down: AtomicBool,
    bank_is_down: AtomicBool,
    has_lost_a_confirm: AtomicBool,
}

impl Faults {
    pub fn directory_is_down(&self) -> bool {
        self.directory_is_down.load(SeqCst)
    }

    pub fn bank_is_down(&self) -> bool {
        self.bank_is_down.load(SeqCst)
    }

    /// An old client of the office system spells the amount as a text.
    pub fn serialised(&self, mut request: Value) -> Value {
        if ["OFF-1033", "OFF-1039", "OFF-1045"].iter().any(|id| request["document"] == *id) {
            request["cents"] = request["cents"].to_string().into();
        }
        request
    }

    pub fn is_deleted_at_once(&self, document: &str) -> bool {
        document == "OFF-1036"
    }

    pub fn relay_dies_over(&self, message: &str) -> bool {
        message == "request-OFF-1042"
    }

    pub fn misspelled(&self, message: &str, queue: String) -> String {
        if message == "callback-MAN-1040" { queue.replace("callbacks", "calbacks") } else { queue }
    }

    /// The relay then publishes it again.
    pub fn confirm_is_lost(&self, message: &str) -> bool {
        message == "payment-FIN-1035" && !self.has_lost_a_confirm.swap(true, SeqCst)
    }
}

pub async fn play(world: &World) -> Result<()> {
    world.faults.directory_is_down.store(true, SeqCst);
    submit(world, 1000..1030).await?;
    await_dead_letters(world, 30).await?;
    world.faults.directory_is_down.store(false, SeqCst);

    // Three malformed, one deleted, one for a team that is gone, and nine payments, one of them twice.
    world.faults.bank_is_down.store(true, SeqCst);
    submit(world, 1030..1060).await?;
    await_dead_letters(world, 30 + 5 + 10).await?;
    world.faults.bank_is_down.store(false, SeqCst);
    println!("The outages are over.");
    Ok(())
}

async fn submit(world: &World, numbers: Range<usize>) -> Result<()> {
    for number in numbers {
        let (which, cents) = ((number + 2) % 3, number as i64 * 100);
        let (system, team) = (SYSTEMS[which], ["team-leads", "purchasing", "treasury"][which]);
        let document = Document {
            document: format!("{}-{number}", system[..3].to_uppercase()),
            system: system.into(),
            title: TITLES[which][number / 3 % 3].into(),
            cents,
            approver: if number == 1037 { "plant-buyers" } else { team }.into(),
        };
        systems::submit(world, &document).await?;
    }
    Ok(())
}

/// Nixie is not yet running, so they stay in their queue.
async fn await_dead_letters(world: &World, count: u32) -> Result<()> {
    let look = async || {
        world
            .channel
            .queue_declare(
                DEAD_LETTERS.into(),
                QueueDeclareOptions::default().passive(),
                Default::default(),
            )
            .await
    };
    while look().await?.message_count() < count {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}
