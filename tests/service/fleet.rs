//! What only a fleet has: several workers, and servers that can go away.

use lapin::options::{BasicGetOptions, BasicPublishOptions, QueueDeleteOptions};
use lapin::{BasicProperties, Channel, Connection, ConnectionProperties};
use reticent_testkit::{eventually, servers};

use crate::world::{Deployment, Mode, shop};

async fn broker() -> (Connection, Channel) {
    let connection =
        Connection::connect(&servers::amqp_url(), ConnectionProperties::default()).await.unwrap();
    let channel = connection.create_channel().await.unwrap();
    (connection, channel)
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn a_large_review_spreads_over_the_workers_as_they_have_room() {
    let settings = "model = 'anthropic/main'\nlenses = ['correctness']\nservice.concurrency = 2\nlimits.chunk_bytes = 4000";
    let service = Deployment::with_settings(Mode::Fleet, settings).await;
    let hold = service.model.holder();
    service.model.script(move |request| {
        if request.shows("a.py") {
            hold.send_replace(true);
        }
        shop::reviewer().reply(request)
    });
    let files =
        ["a", "b", "c", "d", "e", "f"].map(|name| (format!("{name}.py"), shop::code(name, 60)));
    let pull =
        service.open(&files.each_ref().map(|(path, code)| (path.as_str(), code.as_str()))).await;

    // One worker has room for two chunks only.
    service.until_the_model_is_called(1 + 4).await;
    service.model.hold(false);

    assert_eq!(service.github.completed_check(&pull).await.title, "No findings");
    for worker in &service.processes[2..4] {
        assert!(worker.log().iter().any(|entry| entry["message"] == "a pass ended"));
    }
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn a_review_of_one_chunk_is_fetched_once_however_many_workers_there_are() {
    let service = Deployment::with_workers(4, "model = 'anthropic/main'").await;
    service.model.plays(shop::reviewer());

    assert_eq!(service.reviewed(shop::AFTER).await.1.title, "3 findings");

    assert_eq!(service.github.state().fetches, 1);
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn ingest_acknowledges_nothing_while_the_broker_is_away_and_everything_reconnects() {
    let service = Deployment::start(Mode::Fleet).await;
    let rabbitmq = &service.servers.as_ref().unwrap().rabbitmq;
    let pull = service.github.open_pull(Deployment::REPO, "Add averages", shop::AFTER);
    let opened = service.github.payload(&pull, "opened");

    rabbitmq.cut();
    service.processes[2].logged("connecting to RabbitMQ again").await;
    assert_eq!(service.deliver("pull_request", "1", &opened).await, 503);
    assert_eq!(reqwest::get(format!("{}/readyz", service.origin)).await.unwrap().status(), 503);
    rabbitmq.mend();

    assert_eq!(service.deliver("pull_request", "1", &opened).await, 202);
    assert_eq!(service.github.completed_check(&pull).await.conclusion.unwrap(), "success");
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn a_review_survives_the_loss_of_every_queue_and_of_redis() {
    let service = Deployment::with_settings(
        Mode::Fleet,
        "model = 'anthropic/main'\nservice.lease_seconds = 3",
    )
    .await;
    service.model.plays(shop::reviewer());
    service.model.hold(true);
    let pull = service.open(shop::AFTER).await;
    service.until_the_model_is_called(1).await;

    let (_connection, channel) = broker().await;
    for queue in ["events", "jobs.worker", "jobs.publisher"] {
        channel
            .queue_delete(
                format!("{}.{queue}", service.namespace).into(),
                QueueDeleteOptions::default(),
            )
            .await
            .unwrap();
    }
    service.servers.as_ref().unwrap().redis.cut();
    service.model.hold(false);

    assert_eq!(service.github.completed_check(&pull).await.title, "3 findings");
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn an_event_waits_for_the_database() {
    let service = Deployment::start(Mode::Fleet).await;
    let postgres = &service.servers.as_ref().unwrap().postgres;
    postgres.cut();
    let pull = service.open(shop::AFTER).await;
    let has_failed = || {
        service
            .processes
            .iter()
            .flat_map(|process| process.log())
            .find(|entry| entry["message"] == "cannot record an event")
    };
    eventually("a failure to record the event", has_failed).await;

    postgres.mend();

    assert_eq!(service.github.completed_check(&pull).await.conclusion.unwrap(), "success");
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn an_unreadable_message_goes_to_the_dead_letters_and_blocks_nothing() {
    let service = Deployment::start(Mode::Fleet).await;
    let (_connection, channel) = broker().await;
    let queue = |name: &str| format!("{}.{name}", service.namespace).into();
    channel
        .basic_publish(
            "".into(),
            queue("events"),
            BasicPublishOptions::default(),
            b"poison",
            BasicProperties::default(),
        )
        .await
        .unwrap();

    assert_eq!(service.reviewed(shop::AFTER).await.1.conclusion.unwrap(), "success");

    let dead_letter = async {
        loop {
            if let Some(message) =
                channel.basic_get(queue("dead"), BasicGetOptions::default()).await.unwrap()
            {
                return message.delivery.data;
            }
        }
    };
    assert_eq!(
        tokio::time::timeout(reticent_testkit::DEADLINE, dead_letter).await.unwrap(),
        b"poison"
    );
}
