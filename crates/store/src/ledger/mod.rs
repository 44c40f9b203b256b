//! The ledger: each repository's outcomes, their sums, its pins and its changes of voice.
//!
//! A transaction locks a ledger's row first, and its organisation's sums last, in the order of their keys.

mod adoption;
mod browse;
mod counts;
mod grades;
mod imports;
mod pins;
mod recording;
mod voices;

use anyhow::Result;
pub use browse::{LedgerSummary, OutcomeFilter, StoredOutcome};
pub use imports::Imported;
use reticent_domain::ids::{Repo, RepoName};
use reticent_domain::ledger::Grouping;
use reticent_domain::settings::LedgerSettings;
use sqlx::AssertSqlSafe;
pub use voices::VoiceChange;

use crate::database::Connection;
use crate::sql::{Parameter, Sql};
use crate::{Ledgers, from_json, to_json};

/// One repository's ledger. Its outcomes are grouped as its settings say.
#[derive(Clone, Debug)]
pub struct Ledger {
    pub id: i64,
    /// In lower case.
    pub name: RepoName,
    /// Absent until the service has reviewed the repository.
    pub repo_id: Option<i64>,
    /// The operator's, with the repository's own laid over them.
    pub settings: LedgerSettings,
}

impl Ledger {
    /// For a repository with no record of its own, which may still have its organisation's.
    pub fn blank(name: &RepoName, settings: &LedgerSettings) -> Self {
        Self { id: 0, name: name.in_lower_case(), repo_id: None, settings: settings.clone() }
    }

    fn owner(&self) -> &str {
        self.name.parts().0
    }
}

enum Key<'a> {
    Id(i64),
    Name(&'a RepoName),
    Repository(i64),
}

impl Ledgers {
    /// `operator` is the operator's part of the settings, here and below.
    pub async fn ledger(
        &self,
        name: &RepoName,
        operator: &LedgerSettings,
    ) -> Result<Option<Ledger>> {
        self.find_ledger(Key::Name(name), operator).await
    }

    /// Creates it if need be.
    pub async fn open_ledger(&self, name: &RepoName, operator: &LedgerSettings) -> Result<Ledger> {
        if let Some(ledger) = self.ledger(name, operator).await? {
            return Ok(ledger);
        }
        create(&mut self.db.acquire().await?, name).await?;
        Ok(self.ledger(name, operator).await?.unwrap_or(Ledger::blank(name, operator)))
    }

    /// Creates it if need be, or takes over the one that was imported under the repository's name.
    pub async fn ledger_of(&self, repo: &Repo, operator: &LedgerSettings) -> Result<Ledger> {
        if let Some(ledger) = self.find_ledger(Key::Repository(repo.key()), operator).await? {
            return Ok(ledger);
        }
        let mut tx = self.db.begin().await?;
        set_aside(&mut tx, repo).await?;
        create(&mut tx, &repo.name).await?;
        tx.execute(
            "UPDATE ledgers SET repo_id = $1 WHERE name = $2",
            &[&repo, &repo.name.in_lower_case().as_str()],
        )
        .await?;
        tx.commit().await?;
        self.open_ledger(&repo.name, operator).await
    }

    /// Remembers a repository's own settings, for whoever reads its ledger without its code.
    pub async fn configure_ledger(
        &self,
        ledger: Ledger,
        settings: &LedgerSettings,
        operator: &LedgerSettings,
    ) -> Result<Ledger> {
        if ledger.settings == *settings {
            return Ok(ledger);
        }
        self.db
            .execute(
                "UPDATE ledgers SET own_settings = $1 WHERE id = $2",
                &[&to_json(&settings.differences_from(operator)), &ledger.id],
            )
            .await?;
        let found = self.find_ledger(Key::Id(ledger.id), operator).await?;
        Ok(found.unwrap_or(Ledger::blank(&ledger.name, settings)))
    }

    async fn find_ledger(&self, key: Key<'_>, operator: &LedgerSettings) -> Result<Option<Ledger>> {
        let (column, value) = match key {
            Key::Id(id) => ("id", id.cell()),
            Key::Name(name) => ("name", name.as_str().to_lowercase().cell()),
            Key::Repository(id) => ("repo_id", id.cell()),
        };
        let sql = format!(
            "SELECT id, name, repo_id, own_settings, grouped_by FROM ledgers WHERE {column} = $1"
        );
        let row: Option<(i64, String, Option<i64>, String, String)> =
            self.db.optional_row(AssertSqlSafe(sql), &[&value]).await?;
        let Some((id, name, repo_id, own_settings, grouped_by)) = row else { return Ok(None) };
        let settings = operator.with(from_json(&own_settings)?)?;
        let ledger = Ledger { id, name: name.try_into()?, repo_id, settings };
        if grouped_by != Grouping::new(&ledger.settings).key() {
            let mut tx = self.db.begin().await?;
            lock(&mut tx, &ledger).await?;
            tx.commit().await?;
        }
        Ok(Some(ledger))
    }
}

async fn create(db: &mut Connection, name: &RepoName) -> Result<()> {
    db.execute(
        "INSERT INTO ledgers (name) VALUES ($1) ON CONFLICT DO NOTHING",
        &[&name.in_lower_case().as_str()],
    )
    .await?;
    Ok(())
}

/// Holds the ledger's row until the transaction ends, and groups its outcomes anew if they were
/// grouped by other settings. Gives the ledger under its present name.
async fn lock(db: &mut Connection, ledger: &Ledger) -> Result<Ledger> {
    let (name, grouped_by): (String, String) = db
        .row(
            "UPDATE ledgers SET grouped_by = grouped_by WHERE id = $1 RETURNING name, grouped_by",
            &[&ledger.id],
        )
        .await?;
    let ledger = Ledger { name: name.try_into()?, ..ledger.clone() };
    if grouped_by != Grouping::new(&ledger.settings).key() {
        counts::regroup(db, &ledger).await?;
    }
    Ok(ledger)
}

/// A repository that takes the name of a deleted one gets none of its record.
async fn set_aside(db: &mut Connection, repo: &Repo) -> Result<()> {
    db.execute(
        "UPDATE ledgers SET name = name || '.was-' || CAST(repo_id AS TEXT) WHERE name = $1 AND repo_id <> $2",
        &[&repo.name.in_lower_case().as_str(), &repo],
    )
    .await?;
    Ok(())
}

async fn locked_by_repository(
    db: &mut Connection,
    repo_id: i64,
) -> Result<Option<(i64, RepoName)>> {
    let row: Option<(i64, String)> = db
        .optional_row(
            "UPDATE ledgers SET grouped_by = grouped_by WHERE repo_id = $1 RETURNING id, name",
            &[&repo_id],
        )
        .await?;
    row.map(|(id, name)| Ok((id, name.try_into()?))).transpose()
}

/// The record goes with the repository, and is joined by what was imported under the new name.
pub(crate) async fn follow_rename(db: &mut Connection, repo: &Repo) -> Result<()> {
    let new = repo.name.in_lower_case();
    let Some((id, old)) =
        locked_by_repository(db, repo.key()).await?.filter(|(_, old)| *old != new)
    else {
        return Ok(());
    };
    set_aside(db, repo).await?;
    let imported: Option<i64> =
        db.optional_value("SELECT id FROM ledgers WHERE name = $1", &[&new.as_str()]).await?;
    counts::withdraw(db, id, old.parts().0).await?;
    if let Some(imported) = imported {
        let moves = [
            "UPDATE outcomes SET ledger_id = $1 WHERE ledger_id = $2",
            "INSERT INTO pins SELECT $1, pattern, rule, pin FROM pins WHERE ledger_id = $2 ON CONFLICT DO NOTHING",
        ];
        for sql in moves {
            db.execute(sql, &[&id, &imported]).await?;
        }
        delete(db, imported, &new).await?;
    }
    // Whoever next opens it counts it again, under its new owner.
    db.execute(
        "UPDATE ledgers SET name = $1, grouped_by = '' WHERE id = $2",
        &[&new.as_str(), &id],
    )
    .await?;
    Ok(())
}

/// Also what was only imported under its name.
pub(crate) async fn purge(db: &mut Connection, repo: &Repo) -> Result<()> {
    let ledgers: Vec<(i64, String)> = db.rows(
        "UPDATE ledgers SET grouped_by = grouped_by WHERE repo_id = $1 OR (repo_id IS NULL AND name = $2) RETURNING id, name",
        &[&repo, &repo.name.as_str().to_lowercase()],
    )
    .await?;
    for (id, name) in ledgers {
        delete(db, id, &name.try_into()?).await?;
    }
    Ok(())
}

async fn delete(db: &mut Connection, id: i64, name: &RepoName) -> Result<()> {
    counts::withdraw(db, id, name.parts().0).await?;
    db.execute("DELETE FROM ledgers WHERE id = $1", &[&id]).await?;
    Ok(())
}
