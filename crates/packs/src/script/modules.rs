//! Follows a name to the function that it stands for, in its own file or through an import.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use reticent_domain::diff::Side;
use reticent_domain::settings::ReviewSettings;
use reticent_domain::text::{ancestors, sibling_path, split_path};
use reticent_syntax::Walk;
use tree_sitter::Node;

use super::Script;
use crate::Context;

const ENDINGS: &[&str] = &[".ts", ".tsx", ".js", ".mjs", "/index.ts", "/index.js"];
const MAX_RE_EXPORTS: usize = 3;

/// The importer's directory, and what it wrote.
type Import = (String, String);

/// The repository's scripts on one side of the change, each parsed once.
pub struct Modules<'a> {
    pub context: Context<'a>,
    side: Side,
    loaded: RefCell<HashMap<Import, Option<Rc<Script>>>>,
}

/// A declaration in another file.
pub struct Definition {
    pub script: Rc<Script>,
    range: Range<usize>,
}

impl Definition {
    pub fn node(&self) -> Node<'_> {
        let root = self.script.root();
        root.named_descendant_for_byte_range(self.range.start, self.range.end).unwrap_or(root)
    }
}

impl<'a> Modules<'a> {
    pub(crate) fn new(context: Context<'a>, side: Side) -> Self {
        Self { context, side, loaded: RefCell::default() }
    }

    pub fn settings(&self) -> &'a ReviewSettings {
        self.context.settings
    }

    /// The first of these files that exists. The inner `None` is one that does not parse.
    pub fn first_of(&self, paths: Vec<String>) -> Result<Option<Option<Script>>> {
        let texts = self.context.tree.texts(self.side, paths)?;
        Ok(texts.first().map(|(path, text)| Script::parse(path, text).ok()))
    }

    /// Where an imported name is declared, if that is in this repository.
    pub fn imported(&self, script: &Script, name: &str) -> Result<Option<Definition>> {
        let Some((module, exported)) = import_of(script, name) else { return Ok(None) };
        self.exported(script, module, exported, MAX_RE_EXPORTS)
    }

    fn exported(
        &self,
        importer: &Script,
        module: &str,
        name: &str,
        hops: usize,
    ) -> Result<Option<Definition>> {
        let Some(script) = self.load(&importer.path, module)? else { return Ok(None) };
        if let Some(range) = script.declared(name).map(|node| node.byte_range()) {
            return Ok(Some(Definition { script, range }));
        }
        let passes_it_on = |export: &Node<'_>| {
            let clause = export.parts_of_kind("export_clause").next();
            hops > 0 && clause.is_none_or(|clause| script.bound(clause).contains(&name))
        };
        for source in script
            .root()
            .parts_of_kind("export_statement")
            .filter(passes_it_on)
            .filter_map(|export| export.field("source"))
        {
            if let Some(found) = self.exported(&script, script.word(source), name, hops - 1)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn load(&self, importer: &str, module: &str) -> Result<Option<Rc<Script>>> {
        let key = (split_path(importer).0.to_owned(), module.to_owned());
        if let Some(script) = self.loaded.borrow().get(&key) {
            return Ok(script.clone());
        }
        let paths = stems(importer, module)
            .into_iter()
            .flat_map(|stem| ENDINGS.iter().map(move |ending| format!("{stem}{ending}")));
        let script = self.first_of(paths.collect())?.flatten().map(Rc::new);
        self.loaded.borrow_mut().insert(key, script.clone());
        Ok(script)
    }
}

/// The module that a name is imported from, and its name there.
pub fn import_of<'s>(script: &'s Script, name: &str) -> Option<(&'s str, &'s str)> {
    script.root().parts_of_kind("import_statement").find_map(|import| {
        let is_it = |node: &Node<'_>| node.kind() == "identifier" && script.code(*node) == name;
        let local = import.below().filter(is_it).find(|node| {
            node.parent()
                .and_then(|parent| parent.field("alias"))
                .is_none_or(|alias| alias == *node)
        })?;
        Some((
            script.word(import.field("source")?),
            script.code(local.parent()?.field("name").unwrap_or(local)),
        ))
    })
}

/// Where a module may be. `@/` and `~/` usually stand for a project's root or its `src`.
fn stems(importer: &str, module: &str) -> Vec<String> {
    let module = module.trim_end_matches(".js");
    if let Some(rest) = module.strip_prefix("@/").or(module.strip_prefix("~/")) {
        let roots: Vec<_> = ancestors(importer).collect();
        return roots
            .iter()
            .rev()
            .flat_map(|root| [format!("{root}{rest}"), format!("{root}src/{rest}")])
            .collect();
    }
    module.starts_with('.').then(|| sibling_path(importer, module)).into_iter().collect()
}
