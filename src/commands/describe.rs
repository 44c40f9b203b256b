//! `reticent describe`.

use std::path::Path;

use anyhow::{Context, Result, bail};
use reticent_domain::describe::block;
use reticent_domain::text::one_line;
use reticent_engine::Described;
use reticent_service::describing::{self, NOTHING_TO_DESCRIBE};
use reticent_service::one_shot::OneShot;

use super::input::Workbench;
use crate::Exit;
use crate::args::{DescribeArgs, DescriptionFormat};
use crate::output::{self, description};

pub async fn run(args: DescribeArgs, config: Option<&Path>) -> Result<Exit> {
    let session =
        Workbench::open(&args.input, args.model.flags(&Default::default()), config).await?;
    let (pull, journal, (change, _)) =
        (session.pull(), session.journal(), session.change(false).await?);
    let last = pull.as_ref().and_then(|pull| block::state_in(&pull.target.body));
    let names = Vec::from_iter(pull.as_ref().map(|pull| pull.target.pull.repo.name.clone()));
    // Only a push that has changed something is worth a model call, but a preview always shows one.
    let Described { description, failure, .. } = session
        .engine
        .describe(&change, (last.as_ref(), !args.input.post), &names, &journal)
        .await?;
    let transcript =
        Vec::from_iter(journal.watch().borrow().transcripts.values().flatten().flatten().cloned());
    if let Some(directory) = &args.input.artifacts {
        let transcript = serde_json::to_string_pretty(&transcript)?;
        std::fs::write(directory.join("describe.json"), transcript)
            .context("cannot write the artifacts")?;
    }
    let Some(description) = description else {
        anstream::eprintln!("The description is up to date.");
        if let DescriptionFormat::Json = args.format {
            output::print("{\"status\": \"unchanged\"}\n")?;
        }
        return Ok(Exit::Done);
    };
    output::print(&match args.format {
        DescriptionFormat::Json => {
            format!("{:#}\n", description::json(&description, failure.as_deref(), &transcript))
        }
        _ if description.is_empty() => String::new(),
        DescriptionFormat::Text => description::text(&description),
        DescriptionFormat::Markdown => format!("{}\n", description.to_block()),
    })?;
    if description.is_empty() {
        anstream::eprintln!("{NOTHING_TO_DESCRIBE}");
        description.notes.iter().for_each(|note| anstream::eprintln!("note: {}", one_line(note)));
    }
    if let Some(OneShot { fetcher, target, .. }) = pull.filter(|_| args.input.post)
        && let Some(why) =
            describing::amend(&*fetcher.forge, &target.pull, &target.head, &description).await?
        && !description.is_empty()
    {
        bail!(why);
    }
    let Some(why) = failure else { return Ok(Exit::Done) };
    anstream::eprintln!("The model did not finish: {why}");
    Ok(Exit::Incomplete)
}
