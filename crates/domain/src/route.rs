//! Decides, before it is read, whether a file is reviewed.

use std::collections::BTreeSet;

use crate::account::{SkipKind, Skipped};
use crate::attributes::Attributes;
use crate::diff::{Content, FileChange, FileStatus, Side};
use crate::glob::Patterns;
use crate::notebook;
use crate::produced::{Evidence, evidence_for};
use crate::settings::ReviewSettings;
use crate::text::{is_plain_path, split_path};

const LOCK_FILES: &[&str] = &[
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "packages.lock.json",
    "go.sum",
    "go.work.sum",
    "package.resolved",
    ".terraform.lock.hcl",
];
const LOCK_ENDINGS: &[&str] = &[".lock", ".lockb", ".lockfile"];

const SOURCE_ENDINGS: &[&str] = &[
    ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".py", ".rb", ".php", ".go", ".rs", ".java",
    ".kt", ".cs", ".c", ".cpp", ".sh", ".ps1", ".sql", ".prisma", ".mts", ".cts", ".h", ".cc",
    ".hpp", ".swift", ".scala", ".vue", ".svelte", ".bash", ".zsh", ".psm1", ".psd1", ".bat",
    ".cmd", ".lua", ".pl", ".dart", ".ex", ".tf",
];
const BINARY_ENDINGS: &[&str] = &[
    ".png", ".jpg", ".jpeg", ".gif", ".webp", ".ico", ".pdf", ".zip", ".gz", ".jar", ".woff",
    ".woff2", ".ttf", ".otf", ".mp3", ".mp4", ".wasm", ".so", ".dll", ".exe", ".parquet", ".tar",
];

fn has_ending(path: &str, endings: &[&str]) -> bool {
    let path = path.to_lowercase();
    endings.iter().any(|ending| path.ends_with(ending))
}

pub fn is_source(path: &str) -> bool {
    has_ending(path, SOURCE_ENDINGS)
}

pub fn has_binary_name(path: &str) -> bool {
    has_ending(path, BINARY_ENDINGS)
}

pub struct Router {
    include: Patterns,
    exclude: Patterns,
    attributes: Attributes,
    /// What the base was found to have.
    evidence: BTreeSet<Evidence>,
    /// The files that hold text under the name of a binary.
    misnamed: BTreeSet<String>,
    max_file_bytes: u64,
}

impl Router {
    pub fn new(
        settings: &ReviewSettings,
        attributes: Attributes,
        evidence: BTreeSet<Evidence>,
    ) -> Result<Self, globset::Error> {
        Ok(Self {
            include: Patterns::new(&settings.include)?,
            exclude: Patterns::new(&settings.exclude)?,
            attributes,
            evidence,
            misnamed: BTreeSet::new(),
            max_file_bytes: settings.limits.max_file_bytes.get(),
        })
    }

    pub fn with_misnamed(self, misnamed: BTreeSet<String>) -> Self {
        Self { misnamed, ..self }
    }

    /// `Ok` for a file to review. `bytes` is the size of its larger side.
    pub fn route(&self, file: &FileChange, bytes: u64) -> Result<(), Skipped> {
        let path = &file.path;
        // Moving a file to where nothing is reviewed must not hide the edits made on the way.
        let was_reviewed = file
            .path_at(Side::Base)
            .is_some_and(|old| old != path && self.kind_to_skip(file, old).is_none());
        let is_unread_place = |kind: &SkipKind| {
            matches!(kind, SkipKind::Generated | SkipKind::Vendored | SkipKind::Lock)
        };
        let (limit, max_bytes) = match notebook::is_notebook(path) {
            true => ("the limit for a notebook", notebook::MAX_BYTES),
            false => ("limits.max_file_bytes", self.max_file_bytes),
        };
        if let Some(kind) =
            self.kind_to_skip(file, path).filter(|kind| !(was_reviewed && is_unread_place(kind)))
        {
            let replaces_code =
                kind == SkipKind::Symlink && file.status != FileStatus::Deleted && is_source(path);
            Err(if replaces_code {
                Skipped::because(path, SkipKind::NoReader, "it is a symbolic link")
            } else {
                Skipped::new(path, kind)
            })
        } else if bytes > max_bytes {
            let detail = format!("{bytes} bytes; {limit} is {max_bytes}");
            Err(Skipped::because(path, SkipKind::TooLarge, detail))
        } else {
            Ok(())
        }
    }

    /// Whether the file was not reviewed as code under its old name, so that all of it is new to us.
    pub fn was_out_of_sight(&self, file: &FileChange) -> bool {
        matches!(&file.status, FileStatus::Renamed { from } if self.kind_to_skip(file, from).is_some() || (is_source(&file.path) && !is_source(from)))
    }

    /// Whether git attributes insist that the file is written by people, whatever its header says.
    pub fn is_hand_written(&self, path: &str) -> bool {
        self.attributes.get(path, "linguist-generated") == Some(false)
    }

    fn kind_to_skip(&self, file: &FileChange, path: &str) -> Option<SkipKind> {
        let lower = path.to_lowercase();
        let name = split_path(&lower).1;
        let mut evidence = evidence_for(path);
        evidence.retain(|one| self.evidence.contains(one));
        let is_shown_to_be = |kind| evidence.iter().any(|one| one.kind() == kind);
        let marked = |attribute, guess| self.attributes.get(path, attribute).unwrap_or(guess);
        let included = self.include.is_empty() || self.include.matches(path);

        let tests = [
            (!included || self.exclude.matches(path), SkipKind::Excluded),
            (file.content == Content::Symlink, SkipKind::Symlink),
            (file.content == Content::Submodule, SkipKind::Submodule),
            (LOCK_FILES.contains(&name) || has_ending(path, LOCK_ENDINGS), SkipKind::Lock),
            (marked("linguist-vendored", is_shown_to_be(SkipKind::Vendored)), SkipKind::Vendored),
            (
                marked("linguist-generated", is_shown_to_be(SkipKind::Generated)),
                SkipKind::Generated,
            ),
            (
                marked("binary", has_binary_name(path) && !self.misnamed.contains(path)),
                SkipKind::Binary,
            ),
            (!file.paths().all(is_plain_path), SkipKind::UnusualName),
        ];
        tests.into_iter().find_map(|(applies, kind)| applies.then_some(kind))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn skip(router: &Router, path: &str, bytes: u64) -> Option<SkipKind> {
        let file =
            FileChange { path: path.into(), status: FileStatus::Added, content: Content::Text };
        router.route(&file, bytes).err().map(|skipped| skipped.kind)
    }

    #[test]
    fn a_name_only_skips_code_with_evidence_from_the_base() {
        let evidence =
            evidence_for("a/vendor/x/y.go").into_iter().chain(evidence_for("api/user.pb.go"));
        let router =
            Router::new(&ReviewSettings::default(), Attributes::default(), evidence.collect())
                .unwrap();
        assert_eq!(skip(&router, "b/vendor/x/y.go", 1), None);
        assert_eq!(skip(&router, "api/user.min.js", 1), None);
        assert_eq!(skip(&router, "web/Cargo.lock", 9 << 20), Some(SkipKind::Lock));
        assert_eq!(skip(&router, "api/user.pb.go", 1), Some(SkipKind::Generated));
        assert_eq!(skip(&router, "a/vendor/x/y.go", 1), Some(SkipKind::Vendored));
        assert_eq!(skip(&router, "logo.PNG", 1), Some(SkipKind::Binary));
        assert_eq!(skip(&router, "../outside.rs", 1), Some(SkipKind::UnusualName));
        assert_eq!(skip(&router, "src/huge.rs", 9 << 20), Some(SkipKind::TooLarge));
        assert_eq!(skip(&router, "src/vendor.rs", 1), None);
    }

    #[test]
    fn git_attributes_overrule_the_names() {
        let mut attributes = Attributes::default();
        attributes.add("", "api/*.ts linguist-generated\r\nvendor/** -linguist-vendored\r\n");
        attributes.add("api/", "manual.ts linguist-generated=false\n");
        let router = Router::new(
            &ReviewSettings::default(),
            attributes,
            evidence_for("vendor/ours.go").into_iter().collect(),
        )
        .unwrap();
        assert_eq!(skip(&router, "api/client.ts", 1), Some(SkipKind::Generated));
        assert_eq!(skip(&router, "api/manual.ts", 1), None);
        assert_eq!(skip(&router, "vendor/ours.go", 1), None);
    }
}
