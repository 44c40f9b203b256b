//! Turns a change into an outline of the work, and a brief for the passes. It calls no model.

use std::collections::BTreeSet;

use reticent_domain::chunk::{self, Chunk};
use reticent_domain::diff::{FileChange, FileDiff};
use reticent_domain::finding::Finding;
use reticent_domain::glob::Patterns;
use reticent_domain::ids::Sha;
use reticent_domain::job::Outline;
use reticent_domain::redact::Redactor;
use reticent_domain::route::{SkipKind, Skipped};
use reticent_domain::settings::{Layer, Limits, SETTINGS_FILE, SettingsError};
use reticent_domain::text::split_path;
use reticent_packs::Source;
use reticent_repo::Objects;

use crate::brief::Brief;
use crate::configure::{Configured, MAX_SETTINGS_BYTES, Operator, Trusted, text_of};
use crate::context;
use crate::prompts::PROMPTS_DIRECTORY;
use crate::select::{Selection, select};

const LENSES_ARE_OFF: &str = "The lenses are off, so only the parser rules ran. To switch them on, choose a \
    model with `--model PROVIDER/NAME` or `RETICENT_MODEL`, and set that provider's key.";

/// What the author says the change is for.
#[derive(Clone, Debug, Default)]
pub struct Intent {
    pub title: String,
    pub body: String,
    pub commits: Vec<String>,
}

#[derive(Clone)]
pub struct Change {
    pub objects: Objects,
    /// The merge base.
    pub base: Sha,
    pub head: Sha,
    /// Whether both are commits that exist outside this review.
    pub is_committed: bool,
    /// The diff, when it was given and is not to be worked out.
    pub patch: Option<Vec<FileDiff>>,
    pub intent: Intent,
    pub trusted: Trusted,
    pub organisation: Option<Trusted>,
    /// What both the passes and the reader should know about how the change was read.
    pub notes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(
        "the diff is over limits.max_diff_bytes ({0}); split the change, or exclude some paths"
    )]
    TooLarge(u64),
    #[error(transparent)]
    Git(#[from] anyhow::Error),
}

pub async fn plan(change: &Change, operator: &Operator) -> Result<(Outline, Brief), PlanError> {
    let sources: Vec<_> = change.organisation.iter().chain([&change.trusted]).collect();
    let configured = operator.configure(&sources).await?;
    let settings_hash = configured.hash();
    let Configured { settings, prompts, lenses } = configured;
    let redactor = &operator.redactor;

    let wanted = |path: &str| !lenses.is_empty() || reticent_packs::covers(path);
    let Selection { changed, mut diffs, texts, mut skipped, mut notes } =
        select(change, &settings, wanted).await?;
    let files = diffs.len();
    let sources =
        diffs.iter().filter_map(|diff| Some(Source { diff, text: texts.get(&diff.file.path)? }));
    let checked = reticent_packs::check(&sources.collect::<Vec<_>>(), &settings);
    skipped.extend(checked.skipped);

    notes.extend_from_slice(&change.notes);
    notes.extend(changes_to_the_review(change, &changed, operator).await?);
    notes.extend(settings.model.is_none().then(|| LENSES_ARE_OFF.to_owned()));

    // Renaming a file does not make its content any less secret.
    let never_send = Patterns::new(&settings.never_send).map_err(anyhow::Error::from)?;
    let (withheld, listed): (Vec<_>, Vec<_>) =
        changed.iter().partition(|file| file.paths().any(|path| never_send.matches(path)));
    let withheld: BTreeSet<String> =
        withheld.iter().flat_map(|file| file.paths()).map(str::to_owned).collect();
    let mut brief = Brief::new(change, settings.clone().without_deployment(), prompts, withheld);
    if !lenses.is_empty() {
        let unsent = diffs.extract_if(.., |diff| brief.withheld.contains(&diff.file.path));
        skipped.extend(unsent.map(|diff| Skipped::new(&diff.file.path, SkipKind::NeverSend)));
        diffs.iter_mut().for_each(|diff| redactor.diff(diff));
        let paths: Vec<&str> = diffs.iter().map(|diff| diff.file.path.as_str()).collect();
        let may_send = |path: &str| !never_send.matches(path);
        brief.guidelines = redactor.text(&context::guidelines(change, &paths, may_send).await?);
        brief.manifests = context::manifests(change, &paths, may_send).await?;
        brief.intent = redactor.text(&context::intent(&change.intent));
        brief.files = listed.into_iter().cloned().collect();
        brief.chunks = chunks_within(diffs, settings.limits, &mut skipped);
    }
    skipped.sort_by(|a, b| (a.kind, &a.file).cmp(&(b.kind, &b.file)));

    let outline = Outline {
        settings: brief.settings.clone(),
        settings_hash,
        base: change.is_committed.then(|| change.base.clone()),
        head: change.is_committed.then(|| change.head.clone()),
        files: if lenses.is_empty() { files } else { paths_in(&brief.chunks).len() },
        lenses,
        chunks: brief.chunks.len(),
        skipped,
        notes,
        findings: checked
            .findings
            .into_iter()
            .map(|finding| without_secrets(finding, redactor))
            .collect(),
    };
    Ok((outline, brief))
}

fn paths_in(chunks: &[Chunk]) -> BTreeSet<&str> {
    chunks.iter().flatten().map(|diff| diff.file.path.as_str()).collect()
}

fn chunks_within(diffs: Vec<FileDiff>, limits: Limits, skipped: &mut Vec<Skipped>) -> Vec<Chunk> {
    let mut chunks = chunk::cut(diffs, limits.chunk_bytes.get() as usize);
    let over = chunks.split_off(chunks.len().min(limits.max_chunks.get() as usize));
    let begun = paths_in(&chunks);
    skipped.extend(paths_in(&over).into_iter().map(|path| {
        let part = if begun.contains(path) { "its later lines; " } else { "" };
        Skipped::because(
            path,
            SkipKind::OverLimit,
            format!("{part}limits.max_chunks is {}", limits.max_chunks),
        )
    }));
    chunks
}

/// Parsers read files as they are, so what they quote has not been redacted yet.
fn without_secrets(finding: Finding, redactor: &Redactor) -> Finding {
    Finding {
        title: redactor.text(&finding.title),
        message: redactor.text(&finding.message),
        quote: redactor.text(&finding.quote),
        fix: finding.fix.filter(|fix| redactor.text(fix) == *fix),
        ..finding
    }
}

/// A change cannot set up its own review, but its readers should know that it alters later ones.
async fn changes_to_the_review(
    change: &Change,
    changed: &[FileChange],
    operator: &Operator,
) -> anyhow::Result<Vec<String>> {
    let steers = |path: &str| {
        path == SETTINGS_FILE
            || path.starts_with(PROMPTS_DIRECTORY)
            || split_path(path).1 == ".gitattributes"
    };
    let note = |file: &FileChange| {
        format!("This change edits `{}`, which takes effect once it is merged.", file.path)
    };
    let mut notes: Vec<_> =
        changed.iter().filter(|file| file.paths().any(steers)).map(note).collect();
    if changed.iter().any(|file| file.path == SETTINGS_FILE) {
        let blob = change.objects.read_one(&change.head, SETTINGS_FILE, MAX_SETTINGS_BYTES).await?;
        let checked = text_of(blob, SETTINGS_FILE)
            .and_then(|text| Layer::parse(SETTINGS_FILE, &text.unwrap_or_default()))
            .and_then(|layer| {
                reticent_domain::settings::resolve(&operator.file, &[layer], &operator.overrides)
            });
        notes.extend(checked.err().map(|error| {
            operator.redactor.text(&format!("It would then stop all reviews: {error}"))
        }));
    }
    Ok(notes)
}
