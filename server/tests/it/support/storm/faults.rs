//! What can go wrong, and how each is brought about.

use std::time::Duration;

use lapin::options::QueueDeleteOptions;
use reqwest::Method;
use serde_json::{Value, json};

use super::{super::*, Storm};

const BASIC_ACK: &[u8] = &[0, 0, 0, 13, 0, 60, 0, 80];
const ATTEMPT_HEADER: &str = "x-nixie-attempt";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub enum Fault {
    Kill,
    KillBetweenCommitAndAck,
    KillBetweenCommitAndPublish,
    KillBetweenPublishAndConfirm,
    CutConnections,
    StallConnections,
    RestartBroker,
    MemoryAlarm,
    RecreateQueues,
    LoseLeader,
    DatabaseOutage,
    RestartDatabase,
    FullDisk,
}
use Fault::*;

impl Storm {
    pub fn allows(&self, fault: Fault) -> bool {
        match fault {
            DatabaseOutage | RestartDatabase => self.database_proxy.is_some(),
            FullDisk => self.database_proxy.is_none(),
            LoseLeader => self.is_quorum && self.nodes > 1,
            _ => true,
        }
    }

    /// Before the load begins, while both queues are empty and a replay is planned.
    pub(super) async fn arm(&mut self, fault: Fault) {
        match fault {
            KillBetweenCommitAndAck => self.proxy.lose_requests_from(BASIC_ACK),
            KillBetweenCommitAndPublish => self.proxy.lose_requests_from(ATTEMPT_HEADER.as_bytes()),
            KillBetweenPublishAndConfirm => self.proxy.lose_replies_after(ATTEMPT_HEADER),
            RecreateQueues => {
                let broker = self.connect().await;
                for queue in ["dlq", "work"] {
                    broker
                        .channel
                        .queue_delete(queue.into(), QueueDeleteOptions::default())
                        .await
                        .unwrap();
                }
                self.declare(&broker).await;
            }
            _ => {}
        }
    }

    /// Under load. It ends with all put right again.
    pub(super) async fn strike(&mut self, fault: Fault) {
        // These are the fault's own moment and length, not waits for anything.
        let [moment, length] = [self.weather.longest_delay, Duration::from_secs(3)]
            .map(|most| most.mul_f64(self.random.f64()));
        let last = async || tokio::time::sleep(length).await;
        tokio::time::sleep(moment).await;
        match fault {
            Kill => self.restart().await,
            KillBetweenCommitAndAck
            | KillBetweenCommitAndPublish
            | KillBetweenPublishAndConfirm => {
                until("it gets that far", async || self.proxy.has_sprung()).await;
                self.restart().await;
            }
            CutConnections | StallConnections => {
                if fault == CutConnections {
                    self.proxy.cut()
                } else {
                    self.proxy.stall()
                }
                last().await;
                self.proxy.restore();
            }
            RestartBroker => _ = shell("rabbitmqctl stop_app; rabbitmqctl start_app").await,
            MemoryAlarm => {
                shell("rabbitmqctl set_vm_memory_high_watermark 0.000001").await;
                last().await;
                shell("rabbitmqctl set_vm_memory_high_watermark 0.4").await;
            }
            LoseLeader => {
                let path =
                    format!("queues/{}/{}", self.vhost, ["dlq", "work"][self.random.usize(..2)]);
                let leader = eventually("it has a leader", async || {
                    let queue: Value =
                        serde_json::from_str(&manage(Method::GET, &path, json!({})).await).unwrap();
                    queue["leader"].as_str().map(String::from)
                });
                let node = leader.await;
                shell(&format!("rabbitmqctl -n {node} stop_app; rabbitmqctl -n {node} start_app"))
                    .await;
            }
            DatabaseOutage => {
                let proxy = self.database_proxy.as_ref().unwrap();
                proxy.cut();
                last().await;
                proxy.restore();
            }
            RestartDatabase => _ = shell("crash-postgres").await,
            FullDisk => {
                self.server().limit_files("4096");
                last().await;
                self.server().limit_files("unlimited");
            }
            RecreateQueues => {}
        }
    }
}
