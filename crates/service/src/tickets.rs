//! Brings the tickets that a pull request names into its intent. One that cannot be read stops nothing.

use anyhow::{Result, bail, ensure};
use reticent_domain::ids::Repo;
use reticent_domain::settings::Tracker;
use reticent_domain::ticket::{Asker, PRIVATE, Ticket, TicketKey};
use reticent_engine::{Change, Operator};
use reticent_forge::{Forge, Pull};
use reticent_tickets::Trackers;

const MAX_TICKETS: usize = 3;
/// A subtask's epic is two steps up.
const RELATIONS: [&str; 3] = ["Ticket", "Its parent", "The parent's parent"];

pub async fn attach(change: &mut Change, forge: &dyn Forge, operator: &Operator, pull: &Pull) {
    let (repo, settings) = (&pull.target.pull.repo, &operator.settings.tickets);
    let asker =
        Asker { repo: &repo.name, is_private: pull.is_private, web_origin: forge.web_origin() };
    let reader = Reader {
        forge,
        repo,
        asker,
        trackers: Trackers { settings, keys: &operator.tracker_keys },
    };
    let (mut seen, mut tickets) = (Vec::new(), 0);
    for key in
        settings.keys(&reader.asker, &change.intent.title, &pull.head_branch, &change.intent.body)
    {
        let mut next = Some(key).filter(|_| tickets < MAX_TICKETS);
        for (depth, relation) in RELATIONS.iter().enumerate() {
            let Some(key) = next.take().filter(|key| !seen.contains(key)) else { break };
            let read = reader.read(&key).await;
            tickets += usize::from(depth == 0 && !matches!(read, Ok(None)));
            match read {
                Ok(Some(ticket)) => {
                    change.intent.tickets.push(ticket.quoted(relation, &key));
                    next = ticket.parent;
                }
                Ok(None) => {}
                // The name of a parent may itself be private.
                Err(why) if depth > 0 => {
                    change.notes.push(format!("A ticket's parent was not read: {why}."))
                }
                Err(why) => change.notes.push(format!("The ticket `{key}` was not read: {why}.")),
            }
            seen.push(key);
        }
    }
}

struct Reader<'a> {
    forge: &'a dyn Forge,
    repo: &'a Repo,
    asker: Asker<'a>,
    trackers: Trackers<'a>,
}

impl Reader<'_> {
    async fn read(&self, key: &TicketKey) -> Result<Option<Ticket>> {
        match (self.trackers.settings.tracker(&self.asker, key).map_err(anyhow::Error::msg)?, key) {
            (Tracker::Github, TicketKey::GitHub { repo, number }) => {
                if !self.asker.is_private && *repo != self.repo.name {
                    let home = self.forge.repository(repo, self.repo.installation).await?;
                    ensure!(home.is_some_and(|home| !home.is_private), PRIVATE);
                }
                Ok(self.forge.issue(self.repo, repo, *number).await?)
            }
            (Tracker::Jira, TicketKey::Tracked { .. }) => self.trackers.jira(key).await.map(Some),
            (Tracker::Linear, TicketKey::Tracked { .. }) => {
                self.trackers.linear(key).await.map(Some)
            }
            _ => bail!("its project is set to another kind of tracker"),
        }
    }
}
