//! The dead letters: messages that could not be read, or that kept killing their consumers.

use anyhow::Result;
use lapin::options::{BasicAckOptions, BasicGetOptions, QueueDeclareOptions};
use lapin::types::FieldTable;

use crate::broker::Broker;
use crate::message::Message;
use crate::topology::Queue;

/// What to do with a dead letter.
pub enum Disposal {
    Keep,
    Retry,
    Discard,
}

impl Broker {
    /// The messages that no consumer has yet.
    pub async fn depth(&self, queue: Queue) -> Result<u32> {
        let options = QueueDeclareOptions { passive: true, ..QueueDeclareOptions::default() };
        let (link, name) = (self.sender().await?, queue.name(&self.namespace));
        Ok(link
            .channel
            .queue_declare(name.into(), options, FieldTable::default())
            .await?
            .message_count())
    }

    /// Shows each dead letter to `decide` once. One that is kept is sent anew, since giving it back
    /// would count towards the limit on deliveries at which RabbitMQ 4 drops it.
    pub async fn sift_dead_letters(
        &self,
        mut decide: impl FnMut(serde_json::Result<Message>) -> Disposal,
    ) -> Result<()> {
        let link = self.sender().await?;
        for _ in 0..self.depth(Queue::Dead).await? {
            let name = Queue::Dead.name(&self.namespace).into();
            let Some(letter) = link.channel.basic_get(name, BasicGetOptions::default()).await?
            else {
                break;
            };
            let payload = &letter.delivery.data;
            let message = Message::decode(payload);
            // A job is still in the database, which announces it again by itself.
            let is_job = matches!(message, Ok(Message::Job(_)));
            match decide(message) {
                Disposal::Keep => self.send_once(Queue::Dead, payload).await?,
                Disposal::Retry if !is_job => self.send_once(Queue::Events, payload).await?,
                Disposal::Retry | Disposal::Discard => {}
            }
            letter.delivery.ack(BasicAckOptions::default()).await?;
        }
        Ok(())
    }
}
