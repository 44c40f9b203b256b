//! `reticent config`.

use std::path::Path;

use anyhow::{Context, Result};
use reticent_domain::settings::{Lock, SETTINGS_FILE, Settings};
use reticent_engine::{Configured, PROMPTS_DIRECTORY, Prompts};

use crate::args::{ConfigArgs, ConfigCommand};
use crate::environment::Secrets;
use crate::operator::{self, Flags};
use crate::output::{print, warn};

pub fn run(command: ConfigCommand, config: Option<&Path>) -> Result<()> {
    match command {
        ConfigCommand::Schema => print(&format!("{:#}\n", Settings::schema())),
        ConfigCommand::Show(args) => print(&toml::to_string(&read(args, config)?.0.settings)?),
        ConfigCommand::Check(args) => {
            let (configured, source) = read(args, config)?;
            print(&format!(
                "The settings are valid.\nRepository settings: {source}\n{}",
                lenses_and_packs(&configured)
            ))
        }
    }
}

fn lenses_and_packs(Configured { lenses, prompts, .. }: &Configured) -> String {
    let mut text =
        format!("Lenses: {}\n", if lenses.is_empty() { "off".into() } else { lenses.join(", ") });
    let built_in = Prompts::default();
    for (kind, mut names, known) in [
        ("lenses", prompts.lenses(), built_in.lenses()),
        ("packs", prompts.packs(), built_in.packs()),
    ] {
        names.retain(|name| !known.contains(name));
        if !names.is_empty() {
            text.push_str(&format!("Added {kind}: {}\n", names.join(", ")));
        }
    }
    text
}

/// The settings as a review would have them once the work tree is merged, and where they are from.
fn read(args: ConfigArgs, config: Option<&Path>) -> Result<(Configured, String)> {
    let operator = operator::load(config, Flags::default(), &Secrets::read()?)?;
    let start =
        args.repo.canonicalize().with_context(|| format!("cannot open {}", args.repo.display()))?;
    let root =
        start.ancestors().find(|directory| directory.join(".git").exists()).unwrap_or(&start);
    let file = args.file.or(Some(root.join(SETTINGS_FILE)).filter(|path| path.exists()));
    let layer = file.as_deref().map(operator::read_layer).transpose()?;
    let mut prompts = operator.prompts.clone();
    let directory = root.join(PROMPTS_DIRECTORY);
    if directory.exists() && !operator.settings.review.locked.contains(&Lock::Prompts) {
        operator::read_prompts(&directory, &mut prompts)?;
    }
    for kind in ["lenses", "packs"] {
        if directory.with_file_name(kind).exists() {
            warn(&format!(".reticent/{kind}/ is not read; move it into {PROMPTS_DIRECTORY}"));
        }
    }
    let source = file
        .map_or(format!("none (there is no {SETTINGS_FILE})"), |path| path.display().to_string());
    operator.arms()?;
    Ok((operator.combine(layer.as_slice(), prompts)?, source))
}
