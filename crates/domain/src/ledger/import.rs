//! Reads outcomes from a file.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::export::{COLUMNS, Export, RepositoryPin, VERSION};
use super::sheet::Sheet;
use super::{DateOrder, Outcome, Resolution, Voice, WHOLE, dates};
use crate::ids::RepoName;
use crate::text::{clip, count};

const REQUIRED: [&str; 5] = ["pr_url", "file_path", "rule_id", "posted_at", "resolution"];
const UNDECIDED: [&str; 5] = ["", "null", "open", "pending", "undecided"];
const MAX_NAME_BYTES: usize = 200;
const MAX_PATH_BYTES: usize = 4096;
const MAX_PROBLEMS: usize = 5;

impl Export {
    /// Either all rows are good, or the error names the first that are not.
    pub fn from_csv(text: &str, order: Option<DateOrder>) -> Result<Self, String> {
        let sheet = Sheet::read(text, &REQUIRED)?;
        let order = order.map_or_else(|| date_order(&sheet), Ok)?;
        let rows = sheet.rows().map(|row| {
            let read = if row.has_stray_cells() {
                Err("it has more cells than the heading; a cell that holds the separator needs quotes".into())
            } else if row.has_swallowed(|line| line.contains("/pull/")) {
                Err("a quote is not closed, so that the next rows are inside one of its cells".into())
            } else {
                outcome(|column| row.get(column), order)
            };
            read.map_err(|problem| format!("line {}: {problem}", row.line()))
        });
        Ok(Self { outcomes: all_or_problems(rows)?, pins: Vec::new() })
    }

    pub fn from_json(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct File {
            version: u32,
            outcomes: Vec<Map<String, Value>>,
            #[serde(default)]
            pins: Vec<RepositoryPin>,
        }
        let file: File = serde_json::from_str(text)
            .map_err(|error| format!("it is not a JSON export of a ledger: {error}"))?;
        if file.version != VERSION {
            return Err(format!(
                "it has version {}, and this release reads {VERSION}",
                file.version
            ));
        }
        let rows = file.outcomes.iter().zip(1..).map(|(row, number)| {
            let cells = HashMap::from(COLUMNS.map(|column| match row.get(column) {
                None | Some(Value::Null) => (column, String::new()),
                Some(Value::String(text)) => (column, text.clone()),
                Some(other) => (column, other.to_string()),
            }));
            outcome(|column| &cells[column], DateOrder::DayFirst)
                .map_err(|problem| format!("outcome {number}: {problem}"))
        });
        Ok(Self { outcomes: all_or_problems(rows)?, pins: file.pins })
    }
}

fn all_or_problems(
    rows: impl Iterator<Item = Result<Outcome, String>>,
) -> Result<Vec<Outcome>, String> {
    let (outcomes, mut problems): (_, Vec<_>) = rows.partition_result();
    let more = problems.split_off(problems.len().min(MAX_PROBLEMS)).len();
    problems.extend((more > 0).then(|| format!("and {}", count(more, "other"))));
    if problems.is_empty() { Ok(outcomes) } else { Err(problems.join("; ")) }
}

/// A single date such as 25/12 settles the order for the whole column.
fn date_order(sheet: &Sheet) -> Result<DateOrder, String> {
    let mut unclear = None;
    for row in sheet.rows() {
        let cell = row.get("posted_at");
        match [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| dates::read(cell, order)) {
            [Some(_), None] => return Ok(DateOrder::DayFirst),
            [None, Some(_)] => return Ok(DateOrder::MonthFirst),
            [one, other] if one != other => unclear = unclear.or(Some((row.line(), cell))),
            _ => {}
        }
    }
    unclear.map_or(Ok(DateOrder::DayFirst), |(line, cell)| {
        Err(format!(
            "line {line}: the date `{cell}` in posted_at may have the day or the month first; \
             write dates as YYYY-MM-DD, or import with --date-order"
        ))
    })
}

fn outcome<'a>(cell: impl Fn(&str) -> &'a str, order: DateOrder) -> Result<Outcome, String> {
    let wrong = |column: &str, expected: &str| match cell(column) {
        "" => format!("{column} is empty"),
        value => format!("{column} is `{}`: {expected}", clip(value, 80)),
    };
    let name = |column: &str, text: &str, max: usize| {
        let is_name = (1..=max).contains(&text.len()) && !text.contains(char::is_control);
        is_name
            .then(|| text.to_owned())
            .ok_or_else(|| wrong(column, &format!("expected one line of at most {max} bytes")))
    };
    let (repository, number, pr_url) = pull(cell("pr_url")).ok_or_else(|| {
        wrong("pr_url", "expected a URL such as https://github.com/OWNER/REPO/pull/1")
    })?;
    let resolution = match cell("resolution") {
        word if UNDECIDED.contains(&word.to_lowercase().as_str()) => None,
        word => Some(word.parse::<Resolution>().map_err(|expected| wrong("resolution", expected))?),
    };
    let shown_as = match cell("shown_as") {
        "" => Voice::Comment,
        word => word
            .parse()
            .ok()
            .filter(|voice| *voice != Voice::Off)
            .ok_or_else(|| wrong("shown_as", "expected comment, check or shadow"))?,
    };
    let weight = match cell("weight") {
        number if number.is_empty() || resolution != Some(Resolution::Rejected) => WHOLE,
        number => {
            let weight = number
                .replace(',', ".")
                .parse::<f64>()
                .ok()
                .filter(|weight| (0.001..=1.0).contains(weight));
            (weight.ok_or_else(|| wrong("weight", "expected a number from 0.001 to 1"))?
                * f64::from(WHOLE))
            .round() as u32
        }
    };
    let text = |column: &str| cell(column).replace("\r\n", "\n").replace('\0', "");
    Ok(Outcome {
        id: (!cell("id").is_empty())
            .then(|| name("id", cell("id").trim_end_matches(".0"), MAX_NAME_BYTES))
            .transpose()?,
        repository,
        number,
        pr_url,
        file_path: name("file_path", &repository_path(cell("file_path")), MAX_PATH_BYTES)?,
        rule_id: name("rule_id", cell("rule_id"), MAX_NAME_BYTES)?,
        posted_at: dates::read(cell("posted_at"), order)
            .ok_or_else(|| wrong("posted_at", "expected a date such as 2026-03-04 15:30:00+00"))?,
        shown_as,
        resolution,
        weight,
        reviewer_note: text("reviewer_note"),
        title: text("title"),
        message: text("message"),
    })
}

/// A path as git spells it.
pub fn repository_path(path: &str) -> String {
    path.replace('\\', "/").trim_start_matches("./").trim_start_matches('/').to_owned()
}

/// The address is cut back to the pull request itself.
fn pull(text: &str) -> Option<(RepoName, i64, String)> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let (owner, name, word, number) = url.path_segments()?.next_tuple()?;
    let number =
        number.parse().ok().filter(|number| *number > 0 && word.eq_ignore_ascii_case("pull"))?;
    let repository = format!("{owner}/{name}").to_lowercase();
    let address = format!("{}/{owner}/{name}/pull/{number}", url.origin().ascii_serialization());
    (address.len() <= 2 * MAX_NAME_BYTES).then_some((repository.parse().ok()?, number, address))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "id,pr_url,file_path,rule_id,posted_at,resolution,reviewer_note\n\
        1,https://github.com/acme/shop/pull/7,db/1.sql,MIG001,2026-03-04T15:30:00Z,rejected,\"No, it is empty\"\n\
        2,https://github.com/acme/shop/pull/7,db/1.sql,MIG001,2026-03-24T15:30:00Z,,\n";

    fn read(text: &str) -> Vec<Outcome> {
        Export::from_csv(text, None).unwrap().outcomes
    }

    #[test]
    fn a_spreadsheets_habits_change_nothing() {
        let saved = "sep=;\r\nOutcomes of March;;\r\n;;;\r\n\
            Resolution ;ID;PR URL;File Path;Rule ID;Posted At;Reviewer Note;Team;\r\n\
            REJECTED;1;https://github.com/acme/shop/pull/7/files#r1;.\\db\\1.sql;MIG001;3/4/2026 3:30 PM;No, it is empty;a;\r\n\
            ;;;;;;\r\n\
            NULL;2; https://github.com/acme/shop/pull/7 ;db/1.sql;MIG001;3/24/2026 15:30\r\n\r\n";
        assert_eq!(read(saved), read(CLEAN));
        assert_eq!(read(CLEAN)[0].reviewer_note, "No, it is empty");
    }

    #[test]
    fn an_error_names_the_line_and_the_cause() {
        for (from, to, expected) in [
            ("rule_id", "rule", "lacks the columns rule_id"),
            ("rejected", "maybe", "line 2: resolution is `maybe`"),
            ("\"No, it is empty\"", "No, it is empty", "line 2: it has more cells"),
            ("empty\"", "empty", "line 2: a quote is not closed"),
            ("2026-03-24T15:30:00Z", "46105.6", "line 3: posted_at is `46105.6`"),
            (
                "2026-03-04T15:30:00Z",
                "3/4/2026",
                "line 2: the date `3/4/2026` in posted_at may have",
            ),
            ("https://github.com", "javascript://github.com", "line 2: pr_url is"),
        ] {
            let error = Export::from_csv(&CLEAN.replace(from, to), None).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn an_export_holds_no_formula_and_reads_back_the_same() {
        let mut export = Export::from_csv(CLEAN, None).unwrap();
        for note in ["=1+1", "+1", "-1", "@SUM(A1)", "'=quoted", "'tis so", "two\nlines"] {
            (export.outcomes[0].reviewer_note, export.outcomes[0].weight) = (note.into(), 333);
            let csv = export.to_csv().unwrap();
            let cell = csv::Reader::from_reader(csv.as_bytes()).records().next().unwrap().unwrap()
                [6]
            .to_owned();
            assert!(!cell.starts_with(['=', '+', '-', '@']), "{cell}");
            assert_eq!(read(&csv), export.outcomes);
            assert_eq!(Export::from_json(&export.to_json().to_string()).unwrap(), export);
        }
    }
}
