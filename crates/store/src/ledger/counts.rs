//! Keeps the sums by cohort, by organisation and by day equal to the outcomes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use reticent_domain::ledger::{Cohort, Grouping, Tally};
use sqlx::AssertSqlSafe;

use super::Ledger;
use crate::DAY;
use crate::database::Connection;
use crate::rows;
use crate::sql::{Parameter, Sql, cells};

/// Past this many cohorts, one reading of the whole ledger is quicker than one for each.
const FEW: usize = 16;

type Tallies = BTreeMap<Cohort, Tally>;
pub(super) type TallyRow = (String, String, i64, i64, i64, i64, i64, i64);

pub(super) fn read_tally(row: TallyRow) -> (Cohort, Tally) {
    let [accepted, rejected_alone, rejected_shared, ignored, undecided, recovered] =
        [row.2, row.3, row.4, row.5, row.6, row.7].map(|count| count as u64);
    let tally = Tally { accepted, rejected_alone, rejected_shared, ignored, undecided, recovered };
    (Cohort { pattern: row.0, rule: row.1 }, tally)
}

/// The cohorts and the times of the outcomes that a transaction has written.
#[derive(Default)]
pub(super) struct Touched {
    pub cohorts: BTreeSet<Cohort>,
    times: Option<(i64, i64)>,
}

impl Touched {
    pub fn add(&mut self, cohort: Cohort, posted_at: i64) {
        let (first, last) = self.times.unwrap_or((posted_at, posted_at));
        self.times = Some((first.min(posted_at), last.max(posted_at)));
        self.cohorts.insert(cohort);
    }
}

pub(super) async fn recount(db: &mut Connection, ledger: &Ledger, touched: &Touched) -> Result<()> {
    let Some((first, last)) = touched.times else { return Ok(()) };
    count_days(db, ledger.id, first / DAY, last / DAY).await?;
    count_cohorts(db, ledger, (touched.cohorts.len() <= FEW).then_some(&touched.cohorts)).await
}

pub(super) async fn regroup(db: &mut Connection, ledger: &Ledger) -> Result<()> {
    let grouping = Grouping::new(&ledger.settings);
    let outcomes: Vec<(i64, String, String)> = db
        .rows("SELECT id, file_path, pattern FROM outcomes WHERE ledger_id = $1", &[&ledger.id])
        .await?;
    let mut moves: BTreeMap<String, Vec<i64>> = BTreeMap::new();
    for (id, path, old) in outcomes {
        let new = grouping.pattern(&path);
        if new != old {
            moves.entry(new).or_default().push(id);
        }
    }
    for (pattern, ids) in &moves {
        for ids in ids.chunks(10_000) {
            let sql =
                format!("UPDATE outcomes SET pattern = $1 WHERE id IN ({})", rows::numbers(ids));
            db.execute(AssertSqlSafe(sql), &[&pattern]).await?;
        }
    }
    db.execute("UPDATE ledgers SET grouped_by = $1 WHERE id = $2", &[&grouping.key(), &ledger.id])
        .await?;
    count_days(db, ledger.id, 0, i64::MAX / DAY - 1).await?;
    count_cohorts(db, ledger, None).await
}

/// Takes a ledger's counts out of its organisation's.
pub(super) async fn withdraw(db: &mut Connection, ledger_id: i64, owner: &str) -> Result<()> {
    let old = remove(db, ledger_id, None).await?;
    carry_to_organisation(db, owner, &old, &Tallies::new()).await?;
    db.execute(
        "DELETE FROM organisation_cohorts WHERE owner = $1 AND accepted + rejected_alone + rejected_shared + ignored = 0",
        &[&owner],
    )
    .await?;
    Ok(())
}

async fn count_days(db: &mut Connection, ledger_id: i64, first: i64, last: i64) -> Result<()> {
    let statements = [
        "DELETE FROM outcome_days WHERE ledger_id = $1 AND day >= $2 / 86400000 AND day < $3 / 86400000",
        "INSERT INTO outcome_days
         SELECT ledger_id, posted_at / 86400000, COUNT(*), COUNT(CASE WHEN resolution = 'accepted' THEN 1 END),
                SUM(CASE WHEN resolution = 'rejected' THEN weight ELSE 0 END),
                COUNT(CASE WHEN resolution = 'ignored' THEN 1 END)
         FROM outcomes WHERE ledger_id = $1 AND posted_at >= $2 AND posted_at < $3 AND shown_as <> 'shadow'
         GROUP BY 1, 2",
    ];
    for sql in statements {
        db.execute(sql, &[&ledger_id, &(first * DAY), &((last + 1) * DAY)]).await?;
    }
    db.execute(
        "UPDATE ledgers SET first_posted_at = (
             SELECT posted_at FROM outcomes WHERE ledger_id = $1 AND shown_as <> 'shadow' ORDER BY posted_at LIMIT 1)
         WHERE id = $1",
        &[&ledger_id],
    )
    .await?;
    Ok(())
}

async fn count_cohorts(
    db: &mut Connection,
    ledger: &Ledger,
    only: Option<&BTreeSet<Cohort>>,
) -> Result<()> {
    let (mut old, mut new) = (Tallies::new(), Tallies::new());
    for cohort in only.map_or(vec![None], |cohorts| cohorts.iter().map(Some).collect()) {
        old.extend(remove(db, ledger.id, cohort).await?);
        new.extend(count(db, ledger.id, cohort).await?);
    }
    let row = |(cohort, tally): (&Cohort, &Tally)| {
        cells(&[
            &ledger.id,
            &cohort.pattern,
            &cohort.rule,
            &tally.accepted,
            &tally.rejected_alone,
            &tally.rejected_shared,
            &tally.ignored,
            &tally.undecided,
            &tally.recovered,
        ])
    };
    rows::insert(db, "cohorts", "", new.iter().map(row)).await?;
    carry_to_organisation(db, ledger.owner(), &old, &new).await
}

/// Runs `sql` with `{only}` narrowing it to one cohort, if one is given.
async fn tallies(
    db: &mut Connection,
    sql: &str,
    ledger_id: i64,
    only: Option<&Cohort>,
) -> Result<Tallies> {
    let (narrowing, with): (_, &[&dyn Parameter]) = match only {
        Some(Cohort { pattern, rule }) => {
            ("AND pattern = $2 AND rule = $3", &[&ledger_id, pattern, rule])
        }
        None => ("", &[&ledger_id]),
    };
    let rows = db.rows(AssertSqlSafe(sql.replace("{only}", narrowing)), with).await?;
    Ok(rows.into_iter().map(read_tally).collect())
}

async fn remove(db: &mut Connection, ledger_id: i64, only: Option<&Cohort>) -> Result<Tallies> {
    let sql = "DELETE FROM cohorts WHERE ledger_id = $1 {only}
               RETURNING pattern, rule, accepted, rejected_alone, rejected_shared, ignored, undecided, recovered";
    tallies(db, sql, ledger_id, only).await
}

/// An annotation asks for no answer, so one that was passed over decides nothing.
async fn count(db: &mut Connection, ledger_id: i64, only: Option<&Cohort>) -> Result<Tallies> {
    let sql = "SELECT pattern, rule, COUNT(CASE WHEN resolution = 'accepted' THEN 1 END),
                      COUNT(CASE WHEN resolution = 'rejected' AND weight = 1000 THEN 1 END),
                      CAST(SUM(CASE WHEN resolution = 'rejected' AND weight < 1000 THEN weight ELSE 0 END) AS BIGINT),
                      COUNT(CASE WHEN resolution = 'ignored' AND shown_as <> 'check' THEN 1 END),
                      COUNT(CASE WHEN resolution IS NULL OR (resolution = 'ignored' AND shown_as = 'check') THEN 1 END),
                      COUNT(CASE WHEN resolution = 'accepted' AND shown_as = 'shadow' THEN 1 END)
               FROM outcomes WHERE ledger_id = $1 {only} GROUP BY pattern, rule";
    let mut all = tallies(db, sql, ledger_id, only).await?;
    for (cohort, tally) in
        all.iter_mut().filter(|(_, tally)| tally.recovered > 0 && tally.rejected() > 0.0)
    {
        let recovered: i64 = db.value(
            "WITH cohort AS (SELECT posted_at, resolution, shown_as FROM outcomes WHERE ledger_id = $1 AND pattern = $2 AND rule = $3)
             SELECT COUNT(*) FROM cohort WHERE resolution = 'accepted' AND shown_as = 'shadow'
             AND posted_at > (SELECT MAX(posted_at) FROM cohort WHERE resolution = 'rejected')",
            &[&ledger_id, &cohort.pattern, &cohort.rule],
        )
        .await?;
        tally.recovered = recovered as u64;
    }
    Ok(all)
}

/// All that passes from one repository to another.
fn shared_counts(tally: &Tally) -> [i64; 4] {
    [tally.accepted, tally.rejected_alone, tally.rejected_shared, tally.ignored]
        .map(|count| count as i64)
}

async fn carry_to_organisation(
    db: &mut Connection,
    owner: &str,
    old: &Tallies,
    new: &Tallies,
) -> Result<()> {
    let difference = |cohort: &Cohort| {
        let [old, new] =
            [old, new].map(|tallies| tallies.get(cohort).map(shared_counts).unwrap_or_default());
        let mut row = cells(&[&owner, &cohort.pattern, &cohort.rule]);
        row.extend(new.iter().zip(old).map(|(new, old)| (new - old).cell()));
        (old != new).then_some(row)
    };
    let add = "ON CONFLICT (owner, pattern, rule) DO UPDATE SET accepted = old.accepted + excluded.accepted,
               rejected_alone = old.rejected_alone + excluded.rejected_alone,
               rejected_shared = old.rejected_shared + excluded.rejected_shared, ignored = old.ignored + excluded.ignored";
    let cohorts: BTreeSet<&Cohort> = old.keys().chain(new.keys()).collect();
    let differences: Vec<_> = cohorts.into_iter().filter_map(difference).collect();
    rows::insert(db, "organisation_cohorts AS old", add, differences).await
}
