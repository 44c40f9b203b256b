//! What every pass is told beside the diff: the intent and the manifests.

use std::collections::BTreeSet;

use anyhow::Result;
use reticent_domain::text::{ancestors, shorten, split_path};

use crate::change::{Change, Intent};

const MAX_BODY_CHARS: usize = 8000;
const MAX_COMMITS_CHARS: usize = 4000;
const MIN_COMMIT_CHARS: usize = 100;
const MAX_TICKETS_CHARS: usize = 20_000;
pub const MAX_SPEC_CHARS: usize = 40_000;
const MAX_MANIFESTS: usize = 40;
/// The directories in which they are looked for go on git's command line.
const MAX_DIRECTORY_BYTES: usize = 24_000;

const MANIFESTS: &[&str] = &[
    "Cargo.toml",
    "package.json",
    "go.mod",
    "pyproject.toml",
    "requirements.txt",
    "setup.py",
    "setup.cfg",
    "Pipfile",
    "environment.yml",
    "Gemfile",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "composer.json",
    "Directory.Packages.props",
    "packages.config",
    "Package.swift",
    "pubspec.yaml",
    "mix.exs",
    "deno.json",
    "build.sbt",
    "vcpkg.json",
    "conanfile.txt",
    ".csproj",
    ".fsproj",
    ".gemspec",
];

/// Outermost first.
pub fn directories<'a>(paths: &[&'a str]) -> Vec<&'a str> {
    let directories: BTreeSet<_> = paths.iter().flat_map(|path| ancestors(path)).collect();
    let mut directories: Vec<_> = directories.into_iter().collect();
    directories.sort_by_key(|directory| directory.matches('/').count());
    directories
}

/// The dependency manifests at head in the directories above these paths.
pub async fn manifests(
    change: &Change,
    paths: &[&str],
    may_send: impl Fn(&str) -> bool,
) -> Result<Vec<String>> {
    let is_manifest = |path: &str| {
        let name = split_path(path).1;
        MANIFESTS
            .iter()
            .any(|known| name == *known || (known.starts_with('.') && name.ends_with(known)))
    };
    let mut bytes = 0;
    let outermost = directories(paths).into_iter().take_while(|directory| {
        bytes += directory.len();
        bytes <= MAX_DIRECTORY_BYTES
    });
    let entries = change.objects.list(&change.head, &Vec::from_iter(outermost)).await?;
    Ok(entries
        .into_iter()
        .filter(|path| is_manifest(path) && may_send(path))
        .take(MAX_MANIFESTS)
        .collect())
}

pub fn intent(intent: &Intent, spec: Option<&str>) -> String {
    // Each has its share, so that a long one does not crowd out the later ones.
    let share = (MAX_COMMITS_CHARS / intent.commits.len().max(1)).max(MIN_COMMIT_CHARS);
    let item =
        |message: &String| format!("- {}", shorten(message.trim(), share).replace('\n', "\n  "));
    let commits = Vec::from_iter(intent.commits.iter().map(item)).join("\n");
    let (tickets, spec) =
        (intent.tickets.join("\n\n"), spec.unwrap_or_default().replace("\r\n", "\n"));
    let parts = [
        ("Title", &intent.title, 300),
        ("Body", &intent.body, MAX_BODY_CHARS),
        ("Commits", &commits, 2 * MAX_COMMITS_CHARS),
        ("Tickets", &tickets, MAX_TICKETS_CHARS),
        ("Specification", &spec, MAX_SPEC_CHARS),
    ];
    let parts = parts.iter().filter(|(_, text, _)| !text.trim().is_empty());
    parts
        .map(|(name, text, max)| format!("{name}:\n{}", shorten(text.trim(), *max)))
        .collect::<Vec<_>>()
        .join("\n\n")
}
