//! Turns what the command line names into a change.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use reticent_domain::diff;
use reticent_domain::event::PullTarget;
use reticent_domain::ids::PullRef;
use reticent_domain::settings::Limits;
use reticent_domain::text::count;
use reticent_github::GitHub;
use reticent_repo::{LocalRepo, Objects};
use reticent_review::{Change, Intent, Trusted};

use crate::args::ReviewArgs;
use crate::operator::read_up_to;

pub async fn pull(github: &GitHub, url: &str, will_post: bool) -> Result<PullTarget> {
    let (name, number) = github.host.parse_pull_url(url)?;
    let installation = github
        .installation(&name)
        .await
        .with_context(|| format!("is the App installed on {name}?"))?;
    let repository = github.repository(&name, installation).await?;
    let repo = repository
        .with_context(|| format!("{name} was not found; if it is private, set GITHUB_TOKEN"))?
        .repo;
    let pull = github
        .pull(&PullRef { repo, number })
        .await
        .with_context(|| format!("cannot read {name}#{number}"))?;
    ensure!(
        pull.is_open || !will_post,
        "{name}#{number} is closed; leave out --post to review it here"
    );
    Ok(pull.target)
}

pub async fn branch(args: &ReviewArgs) -> Result<Change> {
    let repo = LocalRepo::open(args.repo.as_deref().unwrap_or(Path::new("."))).await?;
    let comparison = repo.compare(args.base.as_deref(), args.head.as_deref()).await?;
    Ok(Change {
        trusted: Trusted {
            objects: repo.objects.clone(),
            revision: comparison.trusted,
            label: String::new(),
        },
        objects: repo.objects,
        base: comparison.base,
        head: comparison.head,
        is_committed: !comparison.uncommitted,
        patch: None,
        intent: Intent { commits: comparison.commit_messages, ..Intent::default() },
        commits: Vec::new(),
        organisation: None,
        notes: comparison.notes,
    })
}

pub async fn patch(args: &ReviewArgs, path: &Path, limits: Limits) -> Result<Change> {
    let limit = limits.max_diff_bytes.get();
    let (name, bytes) = match path.to_str() {
        Some("-") => (
            "standard input".into(),
            tokio::task::spawn_blocking(move || read_up_to(std::io::stdin(), limit)).await?,
        ),
        _ => {
            (path.display().to_string(), File::open(path).and_then(|file| read_up_to(file, limit)))
        }
    };
    let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() as u64 <= limit, "{name} is over limits.max_diff_bytes ({limit})");
    let diffs = diff::parse(&bytes).context(name.clone())?;

    let (objects, parent, trusted) =
        match LocalRepo::open(args.repo.as_deref().unwrap_or(Path::new("."))).await {
            Ok(repo) => match &args.base {
                Some(base) => (repo.objects.clone(), Some(repo.commit(base).await?), None),
                // HEAD may hold the patch, and with it settings that the patch brings along.
                None => (
                    repo.objects.clone(),
                    repo.find_commit("HEAD").await?,
                    repo.usual_base().await?,
                ),
            },
            // A patch can stand alone, unless a repository was asked for.
            Err(_) if args.repo.is_none() && args.base.is_none() => {
                (Objects::scratch("sha1").await?, None, None)
            }
            Err(error) => return Err(error),
        };
    let parent = match parent {
        Some(commit) => commit,
        None => objects.empty_tree().await?,
    };
    let patched =
        objects.import_patch(&parent, diffs, limits.max_file_bytes.get()).await.context(name)?;
    let note = patched.sketched.first().map(|example| {
        format!(
            "The patch does not apply to {} here (such as `{example}`), so only its hunks are known there: \
             every other line reads as blank.",
            count(patched.sketched.len(), "file")
        )
    });
    Ok(Change {
        trusted: Trusted {
            objects: objects.clone(),
            revision: trusted.unwrap_or(parent),
            label: String::new(),
        },
        objects,
        base: patched.base,
        head: patched.head,
        is_committed: false,
        patch: patched.diffs,
        intent: Intent { commits: diff::commit_messages(&bytes), ..Intent::default() },
        commits: Vec::new(),
        organisation: None,
        notes: note.into_iter().collect(),
    })
}
