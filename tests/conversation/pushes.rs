//! A push reviews only what is new.

use reticent_testkit::github::Fault;
use reticent_testkit::model::{Pass, Reply, Reviewer, finding};

use super::{cart_with_average, one_comment, open_titles};
use crate::world::{Deployment, Mode, assert_contains, shop};

on_both_back_ends!(
    a_rebase_a_merge_or_a_squash_calls_no_model_and_still_gets_its_check,
    one_line_pushed_to_a_thousand_sends_only_that_line,
    news_edits_the_files_comment_and_is_announced_once,
    the_same_problem_in_new_words_is_not_posted_again,
    what_a_failed_lens_left_out_is_picked_up_by_the_next_push,
    a_parsers_finding_that_was_merged_away_stays_away,
    an_added_line_that_is_moved_is_reviewed_again,
    a_renamed_file_keeps_its_thread,
    each_finding_can_have_a_thread_of_its_own,
);

async fn a_rebase_a_merge_or_a_squash_calls_no_model_and_still_gets_its_check(mode: Mode) {
    let (service, pull) = one_comment(mode, "").await;
    let calls = service.model.requests().len();
    let rewrites: [&[&str]; 3] = [
        &["rebase", "main"],
        &["commit", "--amend", "-m", "Squashed"],
        &["merge", "--no-edit", "main"],
    ];
    for (round, rewrite) in rewrites.into_iter().enumerate() {
        let moved = format!("{}{}", "import something\n".repeat(round + 1), shop::BEFORE[0].1);
        service.repo.commit(
            "Meanwhile",
            &[(shop::CART, &moved), ("big.py", &shop::code("other", 500 + round))],
        );
        service.github.rewrite(&pull, |git| drop(git.git(rewrite)));
        let writes = service.github.writes().len();

        let check = service.synchronize(&pull).await;

        assert_eq!((check.title.as_str(), service.model.requests().len()), ("1 finding", calls));
        assert_eq!(service.github.writes().len(), writes + 1);
    }
}

async fn one_line_pushed_to_a_thousand_sends_only_that_line(mode: Mode) {
    let service = Deployment::start(mode).await;
    let (first, second) = (shop::code("first", 500), shop::code("second", 500));
    let known = finding("tests/other", "medium", "a.py", "first_9 =", "Known");
    service.model.plays(Reviewer::finding([known.clone()]));
    let (pull, _) = service.reviewed(&[("a.py", &first), ("b.py", &second)]).await;
    let (calls, writes) = (service.model.requests().len(), service.github.writes().len());
    service.model.plays(Reviewer::finding([
        known,
        finding("tests/other", "high", "b.py", "second_400 =", "An afterthought"),
    ]));

    let check = service.push(&pull, &[("b.py", &second.replace("second_250 ", "edited "))]).await;

    for request in &service.model.requests()[calls..] {
        assert!(request.opening.contains("+250|    edited") && !request.shows("a.py"));
        assert_eq!(
            request.opening.matches("\n+").count(),
            9,
            "the line, its two neighbours, and three on either side"
        );
        assert_contains(&request.opening, "- [open] a.py: Known.");
    }
    assert_eq!(
        (check.title.as_str(), writes, service.github.writes().len() - writes),
        ("1 finding", 3, 2)
    );
}

async fn news_edits_the_files_comment_and_is_announced_once(mode: Mode) {
    let (service, pull) = one_comment(mode, "").await;
    service.github.fail_next("POST", "/replies", Fault::LostReply);

    service.push(&pull, &[shop::AFTER[0]]).await;

    assert_eq!(
        open_titles(&service, &pull),
        ["An empty cart divides by zero", "One query for each item"]
    );
    assert_eq!((service.comments(&pull).len(), service.github.pull(&pull).reviews.len()), (1, 1));
    let replies = service.replies(&pull);
    assert!(
        replies.len() == 1
            && replies[0].starts_with("New in the comment above: One query for each item"),
        "{replies:?}"
    );
    assert_contains(service.thread(&pull, 0).body, "```suggestion");
}

async fn the_same_problem_in_new_words_is_not_posted_again(mode: Mode) {
    let (service, pull) = one_comment(mode, "").await;
    let reworded = finding(
        "libraries/other",
        "high",
        shop::CART,
        "len(items)",
        "An empty cart divides by zero (again)",
    );
    for (round, merge_works) in [(1, false), (2, true)] {
        let reviewer = Reviewer::finding([reworded.clone()]);
        service.model.script(move |request| match request.pass {
            Pass::Merge(_) if !merge_works => Reply::Refusal,
            _ => reviewer.reply(request),
        });

        let check = service
            .push(&pull, &[(shop::CART, &format!("{}# Round {round}\n", cart_with_average()))])
            .await;

        assert_eq!(check.title, if merge_works { "1 finding" } else { "Review incomplete" });
        assert_eq!(open_titles(&service, &pull), ["An empty cart divides by zero"]);
    }
}

async fn what_a_failed_lens_left_out_is_picked_up_by_the_next_push(mode: Mode) {
    let service = Deployment::with_seven_lenses(mode).await;
    service.model.script(|request| {
        if request.is_lens("security") {
            Reply::Refusal
        } else {
            Reviewer::default().reply(request)
        }
    });
    let (pull, check) = service.reviewed(shop::AFTER).await;
    assert_eq!(check.title, "Review incomplete");
    let calls = service.model.requests().len();
    service.model.plays(shop::reviewer());

    assert_eq!(service.push(&pull, &[]).await.title, "1 finding");

    let lenses = service
        .model
        .requests()
        .split_off(calls)
        .into_iter()
        .filter(|request| matches!(request.pass, Pass::Lens(_)));
    assert_eq!(Vec::from_iter(lenses.map(|request| request.pass)), [Pass::Lens("security".into())]);
}

async fn a_parsers_finding_that_was_merged_away_stays_away(mode: Mode) {
    let service = Deployment::start(mode).await;
    let title = "Building this index blocks writes to `orders`";
    service.model.plays(Reviewer::finding([finding(
        "performance/other",
        "high",
        shop::MIGRATION.0,
        "CREATE INDEX",
        title,
    )]));
    let (pull, _) = service.reviewed(&[shop::MIGRATION]).await;

    service.push(&pull, &[]).await;

    assert_eq!(open_titles(&service, &pull), [title]);
}

async fn an_added_line_that_is_moved_is_reviewed_again(mode: Mode) {
    let service = Deployment::start(mode).await;
    let (path, code) = shop::BEFORE[1];
    let (pull, _) =
        service.reviewed(&[(path, &code.replace("    return", "    unlock()\n    return"))]).await;

    service.push(&pull, &[(path, &code.replace("    order =", "    unlock()\n    order ="))]).await;

    assert!(service.model.has_seen("+2|    unlock()"));
}

async fn a_renamed_file_keeps_its_thread(mode: Mode) {
    let service = Deployment::start(mode).await;
    let code = shop::code("kept", 20);
    service.model.plays(Reviewer::finding([
        finding("tests/other", "medium", "old.py", "kept_3 =", "First"),
        finding("tests/other", "medium", "new.py", "added_1 =", "Second"),
    ]));
    let (pull, _) = service.reviewed(&[("old.py", &code)]).await;
    let calls = service.model.requests().len();

    service.github.rewrite(&pull, |git| {
        drop((git.git(&["mv", "old.py", "new.py"]), git.commit("Rename", &[])))
    });
    service.synchronize(&pull).await;
    assert_eq!(service.model.requests().len(), calls);
    service.push(&pull, &[("new.py", &(code + &shop::code("added", 1)))]).await;

    assert_eq!(service.comments(&pull), ["old.py RIGHT 3"]);
    assert_eq!(open_titles(&service, &pull), ["First", "Second"]);
}

async fn each_finding_can_have_a_thread_of_its_own(mode: Mode) {
    let (service, pull) = one_comment(mode, "layout = 'per-finding'").await;
    service.push(&pull, &[shop::AFTER[0]]).await;
    assert_eq!(service.comments(&pull), ["src/cart.py RIGHT 6", "src/cart.py RIGHT 10"]);
    assert!(service.replies(&pull).is_empty());
}

#[tokio::test]
async fn the_memory_grows_no_faster_than_the_pull_request() {
    let settings =
        "model = 'anthropic/main'\nlenses = ['correctness']\ngithub.writes_per_minute = 0";
    let service = Deployment::with_settings(Mode::OneNode, settings).await;
    let (pull, _) = service.reviewed(&[("start.py", "start()\n")]).await;
    let mut sizes = Vec::new();
    for push in 10..22 {
        let (file, line) = (format!("f{push}.py"), format!("step_{push}()"));
        let found = finding("correctness/other", "low", &file, &line, &format!("Fault {push}"));
        service.model.plays(Reviewer::finding([found]));
        service.push(&pull, &[(&file, &line)]).await;
        sizes.push(service.number("SELECT LENGTH(memory) FROM pulls").await);
    }

    let [early, late] = [sizes[4] - sizes[0], sizes[11] - sizes[7]];
    assert!(early > 0 && late <= early + early / 20, "{sizes:?}");
}
