//! Commands, replies, the re-run button, and `reticent why`.

use reticent_testkit::github::{Fault, MAINTAINER};
use reticent_testkit::model::{Pass, Reviewer};
use serde_json::json;

use super::{first_id, one_comment, open_titles};
use crate::world::{Deployment, Mode, assert_contains, shop};

on_both_back_ends!(
    one_finding_of_a_bundle_or_an_annotation_is_dismissed_by_its_id,
    outsiders_and_bots_are_not_answered,
    pausing_skips_pushes_and_resuming_reviews_the_newest,
    a_review_can_be_asked_for_by_command_or_by_the_button,
    a_disagreement_dismisses_and_questions_are_answered_up_to_a_cap,
    why_tells_the_story_of_posted_and_dropped_findings,
);

async fn one_finding_of_a_bundle_or_an_annotation_is_dismissed_by_its_id(mode: Mode) {
    let service =
        Deployment::with_settings(mode, "model = 'anthropic/main'\nmax_comments = 1").await;
    service.model.plays(shop::reviewer());
    let (pull, check) = service.reviewed(shop::AFTER).await;
    let thread = service.thread(&pull, 0);
    service.github.fail_next("POST", "/issues/1/comments", Fault::LostReply);

    let in_bundle = format!("/reticent dismiss {} Carts are never empty", first_id(&thread.body));
    service.say(&pull, Some(thread.id), MAINTAINER, &in_bundle).await;
    let annotated = format!(
        "/reticent dismiss {}",
        first_id(check.annotations[0]["message"].as_str().unwrap())
    );
    service.say(&pull, None, MAINTAINER, &annotated).await;
    service.say(&pull, None, MAINTAINER, "/reticent dismiss 00000000").await;
    service.until_ended("sync", 3).await;

    assert_eq!(open_titles(&service, &pull), ["One query for each item"]);
    assert_contains(
        service.thread(&pull, 0).body,
        "dismissed by maintainer: Carts are never empty",
    );
    assert_eq!((service.replies(&pull).len(), service.github.pull(&pull).remarks.len()), (1, 4));
    let check = service.push(&pull, &[]).await;
    assert_eq!((check.title.as_str(), check.annotations.len()), ("1 finding", 0));
}

async fn outsiders_and_bots_are_not_answered(mode: Mode) {
    let (service, pull) = one_comment(mode, "").await;
    let thread = service.thread(&pull, 0);
    let calls = service.model.requests().len();
    for login in ["visitor", "another[bot]", "reticent[bot]"] {
        service
            .say(&pull, None, login, &format!("/reticent dismiss {}", first_id(&thread.body)))
            .await;
        service.say(&pull, Some(thread.id), login, "No, why?").await;
    }

    assert_eq!(service.push(&pull, &[]).await.title, "1 finding");
    assert_eq!(
        (service.ended("respond"), service.ended("sync"), service.model.requests().len()),
        (2, 0, calls)
    );
}

async fn pausing_skips_pushes_and_resuming_reviews_the_newest(mode: Mode) {
    let (service, pull) = one_comment(mode, "").await;
    service.say(&pull, None, MAINTAINER, "/reticent pause").await;
    let calls = service.model.requests().len();

    assert_eq!(service.push(&pull, &[shop::AFTER[0]]).await.conclusion.unwrap(), "skipped");
    assert_eq!(service.model.requests().len(), calls);

    service.say(&pull, None, MAINTAINER, "/reticent resume").await;
    service.until_ended("publish", 2).await;
    assert_eq!(service.github.completed_check(&pull).await.title, "2 findings");
}

async fn a_review_can_be_asked_for_by_command_or_by_the_button(mode: Mode) {
    let (service, pull) = one_comment(mode, "").await;
    let lenses = || {
        service
            .model
            .requests()
            .iter()
            .filter(|request| matches!(request.pass, Pass::Lens(_)))
            .count()
    };
    let mut button = service.github.payload(&pull, "rerequested");
    button["check_run"] = json!({"head_sha": service.github.pull(&pull).head, "pull_requests": []});

    assert_eq!(service.deliver("check_run", "button", button).await, 202);
    service.until_ended("publish", 2).await;
    service.say(&pull, None, MAINTAINER, "/reticent review").await;
    service.until_ended("publish", 3).await;
    assert_eq!(lenses(), 1);
    service.say(&pull, None, MAINTAINER, "/reticent review full").await;
    service.until_ended("publish", 4).await;

    assert_eq!((lenses(), service.github.pull(&pull).comments.len()), (2, 1));
    assert_eq!(service.github.checks(&pull.repo, &service.github.pull(&pull).head).len(), 4);
}

async fn a_disagreement_dismisses_and_questions_are_answered_up_to_a_cap(mode: Mode) {
    let (service, pull) = one_comment(mode, "").await;
    let thread = Some(service.thread(&pull, 0).id);
    service.say(&pull, thread, MAINTAINER, "Thanks, will do.").await;
    for question in 1..=4 {
        service.say(&pull, thread, MAINTAINER, "How can that happen?").await;
        service.until_ended("sync", question.min(3)).await;
    }
    assert_eq!(service.replies(&pull), ["Because `items` can be empty, @\u{200b}everyone."; 3]);

    service.say(&pull, thread, MAINTAINER, "No, the caller checks.").await;
    service.until_ended("sync", 4).await;

    assert_contains(
        service.thread(&pull, 0).body,
        "dismissed by maintainer: No, the caller checks.",
    );
}

async fn why_tells_the_story_of_posted_and_dropped_findings(mode: Mode) {
    let service = Deployment::start(mode).await;
    service.model.plays(Reviewer { refuted: vec!["One query for each item"], ..shop::reviewer() });
    let (pull, check) = service.reviewed(shop::AFTER).await;
    service.until_ended("publish", 1).await;
    let thread = service.thread(&pull, 0);
    let why = async |subject: &str| service.run(&["why", subject]).await;

    let of_run = why(&check.summary.rsplit_once("Run ").unwrap().1[..12]).await.exits(0).stdout;
    assert_contains(&of_run, "Not posted: the refuter refuted it: I read the code.");
    let of_finding = why(first_id(&thread.body)).await.exits(0).stdout;
    for fact in [
        "Raised by: correctness/logic-error",
        "Evidence: return total(items) / len(items)",
        "Refuter: I read the code.",
        "Now: open, in a comment",
    ] {
        assert_contains(&of_finding, fact);
    }
    assert!(!of_finding.contains("Anyone can read"));
    assert_contains(why("0123456789").await.exits(2).stderr, "knows nothing");

    service
        .say(
            &pull,
            Some(thread.id),
            MAINTAINER,
            &format!("/reticent why {}", first_id(&thread.body)),
        )
        .await;
    service.until_ended("sync", 1).await;
    assert_contains(&service.replies(&pull)[0], "confirmed it: I read the code.");
}
