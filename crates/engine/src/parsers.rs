//! Runs the packs' parser rules, away from the async runtime.

use std::collections::HashMap;

use anyhow::{Context, Result};
use reticent_domain::diff::Side;
use reticent_domain::finding::{Fate, Finding};
use reticent_domain::ids::Sha;
use reticent_domain::job::Sifted;
use reticent_domain::redact::Redactor;
use reticent_domain::settings::ReviewSettings;
use reticent_domain::waiver;
use reticent_packs::{Checked, STACK_BYTES, Tree};
use reticent_repo::{Blob, Objects};
use reticent_syntax::SourceFile;
use tokio::runtime::Handle;

use crate::change::Change;

/// Waivers are applied, and secrets taken out: parsers read files as they are.
pub async fn check(
    change: &Change,
    sources: Vec<SourceFile>,
    settings: &ReviewSettings,
    redactor: &Redactor,
) -> Result<(Sifted, Checked)> {
    if sources.is_empty() {
        return Ok(Default::default());
    }
    let tree = GitTree {
        objects: change.objects.clone(),
        base: change.base.clone(),
        head: change.head.clone(),
        max_bytes: settings.limits.max_file_bytes.get(),
        runtime: Handle::current(),
    };
    let settings = settings.clone();
    let (checked, sources) =
        on_a_deep_stack(move || (reticent_packs::check(&sources, &tree, &settings), sources))
            .await?;
    let mut checked = checked?;

    let mut sifted = Sifted::default();
    let heads: HashMap<_, _> = sources.iter().map(|source| (source.path(), &source.head)).collect();
    for finding in std::mem::take(&mut checked.findings) {
        let head = heads
            .get(finding.file.as_str())
            .filter(|_| finding.side == Side::Head && !change.is_by_an_outsider);
        let waived = head.and_then(|head| waiver::reason(head, finding.span(), &finding.rule));
        let finding = without_secrets(finding, redactor);
        match waived {
            Some(reason) => sifted
                .dropped
                .push(finding.dropped(Fate::Waived { reason: redactor.text(&reason) })),
            None => sifted.kept.push(finding),
        }
    }
    Ok((sifted, checked))
}

pub async fn on_a_deep_stack<T: Send + 'static>(
    parse: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (done, result) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| drop(done.send(parse())))?;
    result.await.context("a parser crashed")
}

fn without_secrets(finding: Finding, redactor: &Redactor) -> Finding {
    Finding {
        title: redactor.text(&finding.title),
        message: redactor.text(&finding.message),
        quote: redactor.text(&finding.quote),
        fix: finding.fix.filter(|fix| redactor.text(fix) == *fix),
        ..finding
    }
}

struct GitTree {
    objects: Objects,
    base: Sha,
    head: Sha,
    max_bytes: u64,
    runtime: Handle,
}

impl GitTree {
    fn revision(&self, side: Side) -> &Sha {
        if side == Side::Base { &self.base } else { &self.head }
    }
}

impl Tree for GitTree {
    fn read(&self, side: Side, paths: &[String]) -> Result<Vec<Option<String>>> {
        let blobs =
            self.runtime.block_on(self.objects.read(self.revision(side), paths, self.max_bytes))?;
        Ok(blobs.into_iter().map(Blob::into_text).collect())
    }

    fn files(&self, side: Side, directory: &str) -> Result<Vec<String>> {
        self.runtime.block_on(self.objects.files(self.revision(side), directory))
    }

    fn containing(&self, texts: &[&str], endings: &[&str]) -> Result<Vec<String>> {
        self.runtime.block_on(self.objects.containing(&self.head, texts, endings))
    }
}
