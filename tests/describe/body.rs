//! One block in the body, kept up to date, with everything around it left alone.

use reticent_testkit::eventually;
use reticent_testkit::github::{Fault, MAINTAINER, PullId};
use reticent_testkit::model::Pass;
use reticent_testkit::servers;
use serde_json::json;

use super::{AFTER, BEFORE, UPLOADS, writer};
use crate::world::{Deployment, Mode, assert_contains, shop};

const TEMPLATE: &str = "## Why\r\n\r\n- [ ] Tested  \r\n";

on_both_back_ends!(a_push_amends_the_block_and_one_that_changes_nothing_writes_nothing);

async fn start(mode: Mode, settings: &str, body: Option<&str>) -> (Deployment, PullId) {
    let settings = format!("model = 'anthropic/main'\nlenses = []\n{settings}");
    let service = Deployment::with_settings(mode, &settings).await;
    service.model.script(writer);
    service.repo.commit("Uploads", &[(UPLOADS, BEFORE)]);
    let pull = service.github.open_pull(Deployment::REPO, "Larger uploads", &[(UPLOADS, AFTER)]);
    service.github.state().pull(&pull).body = body.map(str::to_owned);
    (service, pull)
}

fn body(service: &Deployment, pull: &PullId) -> String {
    service.github.pull(pull).body.unwrap_or_default()
}

fn edits(service: &Deployment) -> usize {
    service.github.writes().iter().filter(|write| write.ends_with("/pulls/1")).count()
}

async fn a_push_amends_the_block_and_one_that_changes_nothing_writes_nothing(mode: Mode) {
    let (service, pull) = start(mode, "describe = true", Some(TEMPLATE)).await;
    service.tell(&pull, "opened").await;
    service.until_ended("amend", 1).await;
    let first = body(&service, &pull) + "\r\n\r\nMy own last words. ";
    assert!(first.starts_with(TEMPLATE) && first.contains("Uploads may now be 10 MB."));
    service.github.state().pull(&pull).body = Some(first.clone());

    let mut our_own_edit = service.github.payload(&pull, "edited");
    our_own_edit["changes"] = json!({"body": {"from": TEMPLATE}});
    assert_eq!(service.deliver("pull_request", &servers::unique_name(), our_own_edit).await, 200);
    service.push(&pull, &[("package-lock.json", "{}\n")]).await;
    service.until_ended("describe", 2).await;
    assert_eq!((edits(&service), service.model.requests().len()), (1, 1));

    service.push(&pull, &[(UPLOADS, &AFTER.replace("10", "20"))]).await;
    service.until_ended("amend", 2).await;

    let second = body(&service, &pull);
    assert!(second.starts_with(TEMPLATE) && second.ends_with("\r\n\r\nMy own last words. "));
    let is_new = |line: &&str| {
        !line.starts_with("<!--") && !first.lines().any(|old| old == *line) && !line.contains("-->")
    };
    insta::assert_snapshot!(
        "new_lines",
        second.lines().filter(is_new).collect::<Vec<_>>().join("\n").replace('\u{200b}', "¦")
    );
    let asked = &service.model.requests()[1];
    assert!(
        matches!(&asked.pass, Pass::Describe(last) if last[0]["sentences"][1]["id"] == "video")
    );
    assert!(asked.opening.contains("My own last words.") && !asked.opening.contains("flowchart"));
}

#[tokio::test]
async fn it_is_off_until_a_maintainer_asks_and_then_follows_pushes() {
    let (service, pull) = start(Mode::OneNode, "", None).await;
    service.synchronize(&pull).await;
    service.say(&pull, None, "stranger", "/reticent describe").await;
    service.until_idle().await;
    assert_eq!(edits(&service), 0);

    service.github.fail_next("PATCH", "/pulls/1", Fault::LostReply);
    service.say(&pull, None, MAINTAINER, "/reticent describe").await;
    service.until_ended("amend", 1).await;
    assert!(
        body(&service, &pull).starts_with("<!-- reticent:describe:v1 ") && edits(&service) == 1
    );

    service.push(&pull, &[(UPLOADS, &AFTER.replace("10", "20"))]).await;
    service.until_ended("amend", 2).await;
    assert_contains(body(&service, &pull), "20 MB");
}

#[tokio::test]
async fn an_edit_that_lands_between_our_read_and_our_write_is_restored() {
    let (service, pull) = start(Mode::OneNode, "describe = true", Some(TEMPLATE)).await;
    service.github.state().pull(&pull).racing_edit = Some("I ticked the box.".into());
    service.github.fail_next("PATCH", "/pulls/1", Fault::LostReply);

    service.tell(&pull, "opened").await;
    service.until_ended("amend", 1).await;

    let body = body(&service, &pull);
    assert!(
        body.starts_with("I ticked the box.\n\n<!-- reticent") && body.contains("10 MB"),
        "{body}"
    );
    assert_eq!(edits(&service), 2);
}

#[tokio::test]
async fn a_full_body_is_left_alone_and_whoever_asked_is_told() {
    let (service, pull) = start(Mode::OneNode, "", Some(&"x".repeat(65_400))).await;

    service.say(&pull, None, MAINTAINER, "/reticent describe").await;

    let answer =
        eventually("the answer", || service.github.pull(&pull).remarks.get(1).cloned()).await;
    assert_contains(answer.body, "65,536 characters");
    assert_eq!(edits(&service), 0);
}

#[tokio::test]
async fn one_command_posts_what_it_printed_and_a_second_time_does_nothing() {
    let (service, pull) = start(Mode::OneNode, "", Some(TEMPLATE)).await;
    let url = service.github.pull_url(&pull);

    let preview = service.run(&["describe", &url, "--format", "markdown"]).await.exits(0).stdout;
    assert_eq!(edits(&service), 0);
    service.run(&["describe", &url, "--post"]).await.exits(0);
    let again = service.run(&["describe", &url, "--post"]).await.exits(0);

    assert_eq!(body(&service, &pull), format!("{TEMPLATE}\n\n{}", preview.trim_end()));
    assert_contains(again.stderr, "up to date");
    assert_eq!((edits(&service), service.model.requests().len()), (1, 2));
}

#[tokio::test]
async fn githubs_outage_is_not_the_callers_mistake() {
    let (service, pull) = start(Mode::OneNode, "", None).await;
    for _ in 0..3 {
        service.github.fail_next("GET", "/commits", reticent_testkit::github::Fault::Status(502));
    }
    service.run(&["describe", &service.github.pull_url(&pull)]).await.exits(3);
}

#[tokio::test]
async fn a_line_that_only_moves_is_news_and_a_change_that_is_taken_back_loses_its_description() {
    let (service, pull) = start(Mode::OneNode, "describe = true", Some(TEMPLATE)).await;
    let guard = "    if file.is_video:\n        return queue(file)\n";
    let versions = [
        format!("{BEFORE}{guard}"),
        BEFORE.replace("    store", &format!("{guard}    store")),
        BEFORE.into(),
    ];

    for (pushes, version) in versions.iter().enumerate() {
        service.push(&pull, &[(UPLOADS, version)]).await;
        service.until_ended("amend", pushes + 1).await;
    }

    assert_eq!((edits(&service), body(&service, &pull).trim_end()), (3, TEMPLATE.trim_end()));
}

#[tokio::test]
async fn an_operator_who_locks_descriptions_off_is_obeyed() {
    let service =
        Deployment::with_settings(Mode::OneNode, "model = 'anthropic/main'\nlocked = ['describe']")
            .await;
    let (pull, _) = service.reviewed(shop::AFTER).await;
    service.say(&pull, None, MAINTAINER, "/reticent describe").await;
    service.until_idle().await;

    let pull = service.github.pull(&pull);
    assert_eq!(
        (pull.remarks[1].visible(), pull.body.as_ref()),
        ("The operator has switched descriptions off.", None)
    );
}
