//! What people can ask for in a comment. A command carries no settings.

use serde::{Deserialize, Serialize};

use crate::redact::Redactor;

const PREFIX: &str = "/reticent";
const MAX_REASON_CHARS: usize = 300;

pub const HELP: &str = "People with write access can start a comment with one of these.

| Command | Effect |
|---|---|
| `/reticent review` | Review what has not been reviewed yet |
| `/reticent review full` | Review the whole change again |
| `/reticent describe` | Describe the change in the pull request's body |
| `/reticent dismiss ID [reason]` | End one finding on this pull request |
| `/reticent why ID` | Show the evidence for a finding |
| `/reticent pause`, `/reticent resume` | Stop and restart the reviews of pushes |

A 👎 on a comment silences the findings that it shows, until the 👎 is taken back.";

/// How much of a change a review that was asked for looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    New,
    Full,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Review(Reach),
    Describe,
    Dismiss {
        id: String,
        reason: String,
    },
    Why {
        id: String,
    },
    Pause,
    Resume,
    /// Also what a command that is not understood gets.
    Help,
}

/// Only a comment's first line counts, so that quoting a command does not give it.
pub fn parse(body: &str) -> Option<Command> {
    let mut words = body.trim_start().lines().next()?.split_whitespace();
    words.next().filter(|first| first.eq_ignore_ascii_case(PREFIX))?;
    let verb = words.next().unwrap_or_default().to_lowercase();
    let object = words.next().map(|word| word.trim_matches(['`', ':', ',', '.']).to_lowercase());
    let rest = words.collect::<Vec<_>>().join(" ");
    Some(match (verb.as_str(), object) {
        ("review", None) => Command::Review(Reach::New),
        ("review", Some(word)) if word == "full" && rest.is_empty() => Command::Review(Reach::Full),
        ("describe", None) => Command::Describe,
        ("dismiss", Some(id)) => Command::Dismiss { id, reason: reason(&rest) },
        ("why", Some(id)) => Command::Why { id },
        ("pause", _) => Command::Pause,
        ("resume", _) => Command::Resume,
        _ => Command::Help,
    })
}

/// A person's words, as they are kept with a dismissal.
pub fn reason(text: &str) -> String {
    Redactor::default().remark(text, MAX_REASON_CHARS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_read_as_people_type_them() {
        assert_eq!(
            parse("\r\n /Reticent REVIEW Full\r\nplease"),
            Some(Command::Review(Reach::Full))
        );
        let dismiss = Command::Dismiss { id: "ab12".into(), reason: "It is Intended".into() };
        assert_eq!(parse("/reticent dismiss `AB12`: It is  Intended"), Some(dismiss));
        assert_eq!(parse("/reticent review --model-url=http://x"), Some(Command::Help));
        for talk in ["> /reticent pause", "try\n/reticent pause", "/reticently pause", ""] {
            assert_eq!(parse(talk), None, "{talk}");
        }
    }
}
