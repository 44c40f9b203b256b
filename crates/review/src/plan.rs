//! Turns a change into an outline of the work, and a brief for the passes. It calls no model.

use std::collections::BTreeSet;

use reticent_domain::chunk::{self, Chunk};
use reticent_domain::diff::{Edit, FileChange, FileDiff, MAX_LINE_CHARS, Status};
use reticent_domain::glob::Patterns;
use reticent_domain::ids::Sha;
use reticent_domain::job::Outline;
use reticent_domain::route::{SkipKind, Skipped};
use reticent_domain::settings::{Layer, Limits, SETTINGS_FILE, Scope, SettingsError};
use reticent_domain::text::split_path;
use reticent_domain::waiver;
use reticent_packs::Source;
use reticent_repo::Objects;

use crate::brief::Brief;
use crate::configure::{Configured, MAX_SETTINGS_BYTES, Operator, Trusted, text_of};
use crate::prompts::PROMPTS_DIRECTORY;
use crate::questions::Questions;
use crate::select::{Selection, select};
use crate::{context, parsers};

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

    let questions = Questions::new(&settings, &prompts)?;
    let is_parsed = |path: &str| questions.built_in.any_covers(path);
    let is_for_a_model = |path: &str| !lenses.is_empty() || !questions.packs(path).is_empty();
    let Selection { changed, mut diffs, mut texts, mut skipped, mut notes } =
        select(change, &settings, |path| is_for_a_model(path) || is_parsed(path)).await?;

    let sources = diffs.iter().filter(|diff| is_parsed(&diff.file.path)).filter_map(|diff| {
        let (base, head) = texts.remove(&diff.file.path)?;
        Some(Source { diff: diff.clone(), base, head })
    });
    let sources: Vec<_> = sources.collect();
    let mut reviewed: BTreeSet<String> =
        sources.iter().map(|source| source.diff.file.path.clone()).collect();
    let (parsed, checked) = parsers::check(change, sources, &settings, redactor).await?;
    reviewed.retain(|path| checked.skipped.iter().all(|skipped| skipped.file != *path));
    skipped.extend(checked.skipped);

    diffs.iter_mut().for_each(|diff| redactor.diff(diff));
    notes.extend(
        diffs.iter().flat_map(waiver::notes).chain(checked.notes).chain(change.notes.clone()),
    );
    notes.extend(changes_to_the_review(change, &changed, operator).await?);
    notes.extend(
        (settings.model.is_none() && settings.scope == Scope::All)
            .then(|| LENSES_ARE_OFF.to_owned()),
    );

    // Renaming a file does not make its content any less secret.
    let never_send = Patterns::new(&settings.never_send).map_err(anyhow::Error::from)?;
    let (withheld, listed): (Vec<_>, Vec<_>) =
        changed.iter().partition(|file| file.paths().any(|path| never_send.matches(path)));
    let withheld: BTreeSet<String> =
        withheld.iter().flat_map(|file| file.paths()).map(str::to_owned).collect();
    let mut brief =
        Brief::new(change, settings.clone().without_deployment(), prompts.clone(), withheld);
    diffs.retain(|diff| is_for_a_model(&diff.file.path));
    let unsent = diffs.extract_if(.., |diff| brief.withheld.contains(&diff.file.path));
    skipped.extend(unsent.map(|diff| Skipped::new(&diff.file.path, SkipKind::NeverSend)));
    notes.extend(long_lines(&diffs));
    let mut chunks = Vec::new();
    if !diffs.is_empty() {
        let paths: Vec<&str> = diffs.iter().map(|diff| diff.file.path.as_str()).collect();
        let may_send = |path: &str| !never_send.matches(path);
        brief.guidelines = redactor.text(&context::guidelines(change, &paths, may_send).await?);
        brief.manifests = context::manifests(change, &paths, may_send).await?;
        brief.intent = redactor.text(&context::intent(&change.intent));
        brief.files = listed.into_iter().cloned().collect();
        let for_packs = pack_chunks(&diffs, &questions, settings.limits, &mut skipped);
        let for_lenses = if lenses.is_empty() {
            Vec::new()
        } else {
            lens_chunks(diffs, settings.limits, &mut skipped)
        };
        (brief.chunks, chunks) =
            for_lenses.into_iter().map(|chunk| (chunk, lenses.clone())).chain(for_packs).unzip();
    }
    reviewed.extend(paths_in(&brief.chunks).into_iter().map(str::to_owned));
    skipped.sort_by(|a, b| (a.kind, &a.file).cmp(&(b.kind, &b.file)));

    let outline = Outline {
        settings: brief.settings.clone(),
        settings_hash,
        base: change.is_committed.then(|| change.base.clone()),
        head: change.is_committed.then(|| change.head.clone()),
        files: reviewed.len(),
        lenses,
        chunks,
        skipped,
        notes,
        parsed,
    };
    Ok((outline, brief))
}

fn paths_in(chunks: &[Chunk]) -> BTreeSet<&str> {
    chunks.iter().flatten().map(|diff| diff.file.path.as_str()).collect()
}

fn lens_chunks(diffs: Vec<FileDiff>, limits: Limits, skipped: &mut Vec<Skipped>) -> Vec<Chunk> {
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

/// Each file that a pack asks a model about is a chunk of its own, given with those packs.
fn pack_chunks(
    diffs: &[FileDiff],
    questions: &Questions<'_>,
    limits: Limits,
    skipped: &mut Vec<Skipped>,
) -> Vec<(Chunk, Vec<String>)> {
    let remaining = diffs.iter().filter(|diff| diff.file.status != Status::Deleted);
    let mut asked: Vec<_> = remaining
        .map(|diff| (diff, questions.packs(&diff.file.path)))
        .filter(|(_, packs)| !packs.is_empty())
        .collect();
    let over = asked.split_off(asked.len().min(limits.max_pack_files.get() as usize));
    let limit = format!("for the packs; limits.max_pack_files is {}", limits.max_pack_files);
    skipped.extend(
        over.iter().map(|(diff, _)| Skipped::because(&diff.file.path, SkipKind::OverLimit, &limit)),
    );
    let pieces = |(diff, packs): (&FileDiff, Vec<String>)| {
        chunk::cut(vec![diff.clone()], limits.chunk_bytes.get() as usize)
            .into_iter()
            .map(move |chunk| (chunk, packs.clone()))
    };
    asked.into_iter().flat_map(pieces).collect()
}

fn long_lines(diffs: &[FileDiff]) -> Option<String> {
    let is_cut = |diff: &&FileDiff| {
        diff.lines()
            .any(|line| line.edit == Edit::Added && line.text.chars().nth(MAX_LINE_CHARS).is_some())
    };
    let files: Vec<_> =
        diffs.iter().filter(is_cut).map(|diff| format!("`{}`", diff.file.path)).collect();
    (!files.is_empty()).then(|| {
        format!(
            "Only the first {MAX_LINE_CHARS} characters of some added lines were read in {}.",
            files.join(", ")
        )
    })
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
