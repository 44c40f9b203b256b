//! The policy, case by case and over seeded histories.

use std::collections::HashMap;

use super::*;
use crate::settings::{LedgerMode, LedgerSettings};

const PATH: &str = "src/cart.py";
const RULE: &str = "correctness/logic-error";
const HISTORIES: usize = 2000;

fn tally(accepted: u64, rejected_alone: u64, ignored: u64) -> Tally {
    Tally { accepted, rejected_alone, ignored, ..Tally::default() }
}

fn at(time: &str) -> i64 {
    time.parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

/// Long after calibration.
fn policy(mode: LedgerMode, own: Tally, organisation: Tally) -> Policy {
    let of = |tally| [("src/*.py".to_owned(), [(RULE.to_owned(), tally)].into())].into();
    let record = Record {
        own: of(own),
        organisation: of(organisation),
        pins: Vec::new(),
        first_posted_at: Some(0),
    };
    let settings = LedgerSettings { mode, ..LedgerSettings::default() };
    Policy { settings, record, now: at("2026-06-01T00:00Z"), ..Policy::default() }
}

fn voice(mode: LedgerMode, own: Tally) -> Voice {
    policy(mode, own, own).judge().decide(PATH, RULE).voice
}

/// The voice after each of 200 outcomes. `voices` saves asking the policy the same twice.
fn history(
    random: &mut fastrand::Rng,
    voices: &mut HashMap<[u64; 3], Voice>,
    accepted: f64,
    rejected: f64,
) -> Vec<Voice> {
    let mut tally = Tally::default();
    let step = |_| {
        match random.f64() {
            draw if draw < accepted => tally.accepted += 1,
            draw if draw < accepted + rejected => tally.rejected_alone += 1,
            _ => tally.ignored += 1,
        }
        let counts = [tally.accepted, tally.rejected_alone, tally.ignored];
        *voices.entry(counts).or_insert_with(|| voice(LedgerMode::Open, tally))
    };
    (0..200).map(step).collect()
}

#[test]
fn wrong_rules_and_nits_lose_their_comments_quickly_and_good_rules_keep_them() {
    let (random, voices) = (&mut fastrand::Rng::with_seed(8), &mut HashMap::new());
    let mut demotions = |name: &str, accepted, rejected| {
        let histories = (0..HISTORIES).map(|_| history(random, voices, accepted, rejected));
        let first_demotion = |voices: Vec<Voice>| {
            let skips_a_step = |pair: &[Voice]| pair == [Voice::Comment, Voice::Shadow];
            assert!(!voices.windows(2).any(skips_a_step), "{voices:?}");
            voices
                .iter()
                .position(|voice| *voice != Voice::Comment)
                .map_or(usize::MAX, |index| index + 1)
        };
        let mut outcomes: Vec<_> = histories.map(first_demotion).collect();
        outcomes.sort_unstable();
        let (median, demoted) =
            (outcomes[HISTORIES / 2], outcomes.partition_point(|&count| count <= 200));
        println!(
            "{name}: demoted in {demoted} of {HISTORIES} histories, median {:?}",
            (median <= 200).then_some(median)
        );
        (median, demoted)
    };
    assert!(demotions("a wrong rule", 0.05, 0.30).0 <= 10);
    assert!(demotions("a nit", 0.05, 0.02).0 <= 10);
    assert!(demotions("a good rule", 0.75, 0.025).1 < HISTORIES * 2 / 100);
}

#[test]
fn in_open_mode_a_bad_record_steps_down_twice_and_can_climb_back() {
    for (record, expected) in [
        (tally(0, 4, 0), Voice::Comment),
        (tally(3, 2, 0), Voice::Check),
        (tally(4, 1, 0), Voice::Comment),
        (tally(0, 0, 8), Voice::Comment),
        (tally(0, 0, 9), Voice::Check),
        (tally(0, 14, 0), Voice::Check),
        (tally(0, 15, 0), Voice::Shadow),
        (tally(0, 0, 26), Voice::Shadow),
        (tally(1, 0, 26), Voice::Check),
        (tally(5, 0, 26), Voice::Comment),
    ] {
        assert_eq!(voice(LedgerMode::Open, record), expected, "{record}");
    }
}

#[test]
fn in_earned_mode_only_a_long_clean_record_speaks() {
    let shared = |rejected_shared| Tally { rejected_shared, ..tally(20, 0, 0) };
    let recovered = |recovered| Tally { recovered, ..tally(20, 1, 0) };
    for (record, expected) in [
        (tally(7, 0, 0), Voice::Off),
        (tally(8, 0, 0), Voice::Check),
        (tally(4, 0, 4), Voice::Check),
        (tally(0, 0, 9), Voice::Off),
        (tally(500, 1, 0), Voice::Off),
        (shared(WHOLE.into()), Voice::Check),
        (shared(1500), Voice::Off),
        (recovered(7), Voice::Off),
        (recovered(8), Voice::Check),
    ] {
        assert_eq!(voice(LedgerMode::Earned, record), expected, "{record:?}");
    }
}

#[test]
fn a_short_record_goes_by_the_organisations_unless_it_holds_an_objection() {
    for (mode, own, organisation, expected) in [
        (LedgerMode::Open, tally(4, 0, 0), tally(4, 30, 0), (Voice::Shadow, Basis::Organisation)),
        (LedgerMode::Open, tally(5, 0, 0), tally(5, 30, 0), (Voice::Comment, Basis::Repository)),
        (LedgerMode::Earned, tally(1, 0, 0), tally(30, 0, 0), (Voice::Check, Basis::Organisation)),
        (LedgerMode::Earned, tally(7, 0, 0), tally(30, 1, 0), (Voice::Off, Basis::Repository)),
        (LedgerMode::Earned, tally(1, 1, 0), tally(30, 1, 0), (Voice::Off, Basis::Repository)),
    ] {
        let mut policy = policy(mode, own, organisation);
        let Decision { voice, source, .. } = policy.judge().decide(PATH, RULE);
        assert_eq!((voice, source), expected);
        policy.settings.inherit = false;
        assert_eq!(policy.judge().decide(PATH, RULE).source, Basis::Repository);
    }
}

#[test]
fn calibration_lasts_ten_working_days_from_the_first_post() {
    for (first, end) in [
        ("2026-03-04T15:00Z", "2026-03-18T15:00Z"),
        ("2026-03-06T23:00Z", "2026-03-20T23:00Z"),
        // A Saturday.
        ("2026-03-07T12:00Z", "2026-03-21T00:00Z"),
    ] {
        let mut policy = policy(LedgerMode::Earned, tally(0, 9, 0), Tally::default());
        policy.record.first_posted_at = Some(at(first));
        for (now, expected) in [(at(end) - 1, Voice::Comment), (at(end), Voice::Off)] {
            policy.now = now;
            assert_eq!(policy.judge().voice(PATH, RULE), expected, "from {first}");
        }
    }
}

#[test]
fn the_newest_pin_wins_and_a_sample_never_overrules_one() {
    let mut policy = policy(LedgerMode::Earned, tally(0, 9, 0), Tally::default());
    policy.sampled.insert(PATH.into());
    let pin = |pattern, rule, voice| Pin::new(pattern, rule, voice).unwrap();
    policy.record.pins =
        vec![pin("src", "correctness/*", Voice::Comment), pin(PATH, RULE, Voice::Off)];

    let judge = policy.judge();
    assert_eq!(judge.voice(PATH, RULE), Voice::Off);
    assert_eq!(judge.voice("src/orders.py", RULE), Voice::Comment);
    assert_eq!(judge.voice(PATH, "security/other"), Voice::Shadow);
    assert_eq!(judge.voice("src/orders.py", "security/other"), Voice::Off);
    assert_eq!(policy.decisions()[0].voice, Voice::Comment);
}
