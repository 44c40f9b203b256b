//! Takes secrets out of text without moving any line.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::diff::FileDiff;
use crate::text::{clip, one_line};

pub const PLACEHOLDER: &str = "[REDACTED]";

/// Replacing a shorter value would damage ordinary words.
const MIN_KNOWN_SECRET: usize = 8;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid built-in pattern")
}

/// Credentials that their issuers made recognisable.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x-u) \b(?:
            gh[pousr]_[\w.-]{30,} | github_pat_\w{30,} | glpat-[\w-]{20,} | npm_[A-Za-z0-9]{36}
          | (?:AKIA|ASIA)[0-9A-Z]{16}\b | AIza[\w-]{35} | hf_[A-Za-z0-9]{30,}
          | sk-(?:ant|proj|svcacct|or)-[\w-]{20,} | sk-[A-Za-z0-9]{32,}
          | [sr]k_(?:live|test)_\w{16,} | whsec_\w{24,} | xox[abeprs]-[\w-]{10,}
          | SG\.[\w-]{20,}\.[\w-]{20,} | hooks\.slack\.com/services/[\w/]{20,}
          | eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}
        )",
    )
});

/// Parts of the names that may announce a secret.
const ANNOUNCES: &str = r"(?:secret|passw(?:or)?d|pass\b|pwd|token|credential|(?:api|access|private|account|signing|encryption|master|auth|_)[_-]?key)";
/// As whole words of a name, these do announce one. After other names, only a random value goes.
const SECRET_WORDS: &[&str] =
    &["secret", "password", "passwd", "pass", "pwd", "token", "credential", "credentials"];
/// Most keys are those of maps and caches. These are the kinds that open something.
const SECRET_KEYS: &[&str] = &[
    "api",
    "access",
    "private",
    "account",
    "signing",
    "encryption",
    "master",
    "auth",
    "jwt",
    "hmac",
];
/// As the last word of a name, these say that its value is only about a secret.
const ABOUT_WORDS: &[&str] = &[
    "algorithm",
    "arn",
    "count",
    "encoding",
    "endpoint",
    "env",
    "error",
    "expiry",
    "field",
    "file",
    "format",
    "hasher",
    "header",
    "id",
    "ids",
    "label",
    "length",
    "limit",
    "name",
    "path",
    "pattern",
    "placeholder",
    "prefix",
    "re",
    "ref",
    "regex",
    "template",
    "ttl",
    "type",
    "uri",
    "url",
    "version",
];
const MIN_RANDOM_BYTES: usize = 16;

/// A value that follows such a name. Group 1 stays, and the one other group that matches may go:
/// a value in either kind of quotes, in an element, or bare.
static ANNOUNCED: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r#"(?xi-u) (
            \w*? {ANNOUNCES} \w* ["']? [\x20\t]* (?: :[\x20\t]*&?str(?:ing)?[\x20\t]* )? (?: := | => | [:=>] ) [\x20\t]*
          | \b(?:bearer|basic)\x20
        ) (?: "([!\#-~]{{6,}})" | '([!-&(-~]{{6,}})' | ([!-;=?-~]{{6,}})</ | ([\w+/=.~!@\#%^*$&-]{{6,}}[(\[]?) )"#,
    ))
});

static URL_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?-u)(://[\w.%+-]*:)([!-?A-~]{3,})@"));

static INLINE_KEY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(PRIVATE KEY(?: BLOCK)?-----)(?:\\[nr]|[A-Za-z0-9+/= ]){40,}"));

/// Knows the shapes of common credentials, and the values of this process's own.
#[derive(Clone, Default)]
pub struct Redactor {
    known: Vec<String>,
}

impl Redactor {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let lines = secrets.into_iter().flat_map(str::lines).map(str::trim);
        let worth_hiding =
            |line: &&str| line.len() >= MIN_KNOWN_SECRET && !line.starts_with("-----");
        Self { known: lines.filter(worth_hiding).map(str::to_owned).collect() }
    }

    pub fn text(&self, text: &str) -> String {
        let mut in_key = false;
        text.split_inclusive('\n').map(|line| self.line(line, &mut in_key)).collect()
    }

    /// As one short line. It is cut last, since a part of a secret would not be recognised.
    pub fn remark(&self, text: &str, max_chars: usize) -> String {
        clip(&one_line(&self.text(text)), max_chars).into_owned()
    }

    pub fn diff(&self, diff: &mut FileDiff) {
        for hunk in &mut diff.hunks {
            let mut in_key = false;
            for line in &mut hunk.lines {
                line.1 = self.line(&line.1, &mut in_key);
            }
        }
    }

    fn line(&self, line: &str, in_key: &mut bool) -> String {
        // A hunk or a search result can start in the middle of a key, so its body counts alone too.
        let body = line.trim().trim_matches(['"', '\'', ',', '+', ' ']).trim_end_matches("\\n");
        let is_base64 = !body.is_empty()
            && body.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        if is_base64
            && (*in_key || (body.len() >= 60 && character_kinds(body) == 3 && is_random(body)))
        {
            *in_key = true;
            return line.replace(body, PLACEHOLDER);
        }
        *in_key = line.contains("-----BEGIN") && line.contains("PRIVATE KEY");

        let mut line = line.to_owned();
        for secret in &self.known {
            if line.contains(secret) {
                line = line.replace(secret, PLACEHOLDER);
            }
        }
        replace(&mut line, &INLINE_KEY, |found| format!("{}{PLACEHOLDER}", &found[1]));
        replace(&mut line, &TOKEN, |_| PLACEHOLDER.to_owned());
        replace(&mut line, &URL_PASSWORD, |found| {
            // `host:3000/@name` has a port, and `${PASSWORD}` is a reference.
            let is_port =
                found[2].split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
            if is_port || is_reference(&found[2]) {
                found[0].to_owned()
            } else {
                format!("{}{PLACEHOLDER}@", &found[1])
            }
        });
        replace(&mut line, &ANNOUNCED, |found| {
            let Some(value) = found.iter().skip(2).flatten().next() else {
                return found[0].to_owned();
            };
            // In a `.env` file or a shell, what follows `NAME=` is a literal too.
            let is_literal = found.get(5).is_none()
                || (found[1].ends_with('=')
                    && !found[1].contains(|c: char| c.is_lowercase() || c == ' '));
            let (before, after) = found[0].split_at(value.start() - found.get_match().start());
            if looks_secret(&found[1], value.as_str(), is_literal) {
                format!("{before}{PLACEHOLDER}{}", &after[value.len()..])
            } else {
                found[0].to_owned()
            }
        });
        line
    }
}

fn replace(line: &mut String, pattern: &Regex, with: impl Fn(&Captures<'_>) -> String) {
    if let Cow::Owned(replaced) = pattern.replace_all(line, with) {
        *line = replaced;
    }
}

fn is_reference(value: &str) -> bool {
    value.starts_with(['$', '{', '<', '%']) || value.starts_with(PLACEHOLDER)
}

/// Tells a credential from a name or an expression, which the review needs to see. `lead` is the
/// name before the value.
fn looks_secret(lead: &str, value: &str, is_literal: bool) -> bool {
    let is_code = is_reference(value)
        || value.contains("${")
        || value.ends_with(['(', '['])
        || value.contains("://")
        || (!is_literal && value.contains('.'));
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let is_mixed = character_kinds(value) > 1;
    let has_a_symbol = value.contains(['!', '@', '#', '^', '*']);
    if is_code {
        false
    } else if is_random(value) || (is_literal && has_a_symbol && character_kinds(value) == 3) {
        true
    } else if !announces_a_secret(lead) {
        false
    } else if is_literal {
        (is_mixed && digits > 0) || (has_a_symbol && value.contains(char::is_alphanumeric))
    } else {
        // A type or a variable may have digits too, but YAML's values have no quotes.
        let is_yaml = lead.trim_end().ends_with(':')
            && !value.contains('_')
            && !value.starts_with(char::is_uppercase);
        is_mixed && digits >= 2 && value.len() >= if is_yaml { 8 } else { 12 }
    }
}

fn announces_a_secret(lead: &str) -> bool {
    static WORD: LazyLock<Regex> = LazyLock::new(|| regex("[A-Z]?[a-z]+|[A-Z]+"));
    let name = lead.split([':', '=', '>']).next().unwrap_or_default();
    let words = Vec::from_iter(WORD.find_iter(name).map(|word| word.as_str().to_lowercase()));
    let joined = words.concat();
    let is_named = words.iter().any(|word| SECRET_WORDS.contains(&word.as_str()))
        || SECRET_WORDS
            .iter()
            .chain(&["passwords", "secrets", "secretkey", "bearer", "basic"])
            .any(|word| joined.ends_with(word))
        || SECRET_KEYS.iter().any(|kind| joined.contains(&format!("{kind}key")));
    is_named && words.last().is_some_and(|word| !ABOUT_WORDS.contains(&word.as_str()))
}

/// Words keep to one kind of character, and random text keeps changing between them.
fn is_random(value: &str) -> bool {
    let changes = value.as_bytes().windows(2).filter(|pair| match (pair[0], pair[1]) {
        (a, b) if !a.is_ascii_alphanumeric() || !b.is_ascii_alphanumeric() => false,
        (a, b) => {
            a.is_ascii_digit() != b.is_ascii_digit()
                || (a.is_ascii_lowercase() && b.is_ascii_uppercase())
        }
    });
    value.len() >= MIN_RANDOM_BYTES && changes.count() * 4 >= value.len()
}

/// How many of lower case, upper case and digits occur.
fn character_kinds(value: &str) -> usize {
    let kinds = [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit];
    kinds.iter().filter(|is_kind| value.bytes().any(|byte| is_kind(&byte))).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_replaced() {
        let random = "q7Zr2Lm9Xw4Tb8Kd1Vn6Hs3Jf5Gp0YcAeUi";
        let cases = [
            (format!("use(ghp_{random})"), "use([REDACTED])"),
            (format!("key: sk-ant-{random}"), "key: [REDACTED]"),
            (format!("AWS_SECRET_ACCESS_KEY={random}"), "AWS_SECRET_ACCESS_KEY=[REDACTED]"),
            (format!("Authorization: Bearer {random}"), "Authorization: Bearer [REDACTED]"),
            (format!("let api_key: &str = \"{random}\";"), "let api_key: &str = \"[REDACTED]\";"),
            ("\"password\": \"hunter2hunter\"".into(), "\"password\": \"[REDACTED]\""),
            ("postgres://app:s3cret@db/app".into(), "postgres://app:[REDACTED]@db/app"),
            ("postgres://app:X$m/P2@db".into(), "postgres://app:[REDACTED]@db"),
            ("SECRET_KEY = 'insecure-a8(f0&x'".into(), "SECRET_KEY = '[REDACTED]'"),
            (
                format!("ENCRYPTION_KEY = \"{}\"", "0af".repeat(20)),
                "ENCRYPTION_KEY = \"[REDACTED]\"",
            ),
            ("<password>Tr0ub4dor&3</password>".into(), "<password>[REDACTED]</password>"),
            ("DB_PASS=hunter2".into(), "DB_PASS=[REDACTED]"),
            ("PGPASSWORD=hunter2".into(), "PGPASSWORD=[REDACTED]"),
            ("mysqlpwd = 'hunter2'".into(), "mysqlpwd = '[REDACTED]'"),
            ("SMTPPASS = 'hunter2'".into(), "SMTPPASS = '[REDACTED]'"),
            ("SHOP_KEY = 'Winter2024!a'".into(), "SHOP_KEY = '[REDACTED]'"),
            ("  password: hunter22".into(), "  password: [REDACTED]"),
            (format!("MAPS_KEY = '{random}'"), "MAPS_KEY = '[REDACTED]'"),
            ("it is our own value".into(), "it is [REDACTED]"),
        ];
        for (text, expected) in cases {
            assert_eq!(Redactor::new(["our own value"]).text(&text), expected);
        }
    }

    #[test]
    fn code_that_only_names_a_secret_is_left_alone() {
        let code = "token = request.headers.authorization\npassword = decodeBase64Utf16(input)\n\
            secret: \"${WEBHOOK_SECRET}\"\ntokenKey = \"access_token\"\npostgres://app:${PASS}@db\n\
            http://localhost:3000/@ada\nforeign_key = \"users.id\"\n\
            const CACHE_KEY = \"parcels:v2\"\ntokenizer = \"cl100k_base\"\nsecretName: 'tls-2026'\n\
            token_path = '/oauth2/token'\npassword_hasher = 'argon2id'\npassword = '********'\n";
        assert_eq!(Redactor::default().text(code), code);
    }

    #[test]
    fn a_private_key_goes_and_every_line_stays_in_place() {
        let body = "Ab1/".repeat(16);
        let key = format!(
            "-----BEGIN PRIVATE KEY-----\r\n{body}\r\nAb==\r\n-----END PRIVATE KEY-----\r\nx"
        );
        let expected = key.replace(&body, PLACEHOLDER).replace("Ab==", PLACEHOLDER);
        assert_eq!(Redactor::default().text(&key), expected);
        assert!(!Redactor::default().text(&key.replace("\r\n", "\\n")).contains("Ab1/"));
        assert_eq!(Redactor::default().text(&body), PLACEHOLDER);
    }
}
