//! `reticent eval passes`.

use anyhow::{Result, ensure};
use reticent_eval::contribution::{Contributions, Lenses, Subset};
use reticent_eval::sheet::Places;
use serde_json::json;

use super::material::ScoringInputs;
use super::score::percent;
use crate::args::{PassesArgs, TextFormat};
use crate::output::{Table, print};

pub fn run(args: &PassesArgs) -> Result<()> {
    // It refuses judgements that do not fit their files.
    args.material.score(1.0)?;
    let ScoringInputs { golden, places, .. } = args.material.locate(None)?;
    let sheets = places.iter().map(Places::read).collect::<Result<Vec<_>>>()?;
    let run = Contributions::new(&golden, &sheets)?;
    let all = run.lenses();
    ensure!(!all.is_empty(), "no lens took part in this run");
    let mut asked = Vec::new();
    for names in &args.subset {
        let lenses = Lenses::from_iter(names.split(',').map(|name| name.trim().to_lowercase()));
        let known = Vec::from_iter(all.iter().cloned()).join(", ");
        ensure!(lenses.is_subset(&all), "--subset {names}: the run's lenses are {known}");
        asked.push((names.clone(), run.of(lenses)));
    }
    let each = |subset: &dyn Fn(Lenses) -> Lenses| {
        Vec::from_iter(all.iter().map(|lens| (lens.clone(), run.of(subset([lens.clone()].into())))))
    };
    let sections = [
        ("alone", each(&|lens| lens)),
        ("without", each(&|lens| &all - &lens)),
        ("adding", run.best_order()),
        ("together", asked),
    ];
    if args.format == TextFormat::Json {
        let rows = |(name, rows): (&str, Vec<(String, Subset)>)| {
            (name.to_owned(), json!(Vec::from_iter(rows.into_iter().map(|(_, row)| row))))
        };
        return print(&format!("{:#}\n", json!(serde_json::Map::from_iter(sections.map(rows)))));
    }
    let tables =
        sections.iter().filter(|(_, rows)| !rows.is_empty()).map(|(name, rows)| table(name, rows));
    print(&Vec::from_iter(tables).join("\n"))
}

fn table(name: &str, rows: &[(String, Subset)]) -> String {
    let mut table =
        Table::new([name, "findings", "precision", "recall", "high and medium", "billed tokens"]);
    for (label, row) in rows {
        table.push([
            label.clone(),
            format!("{:.1}", row.findings_per_pr.unwrap_or_default()),
            percent(row.grounded_precision),
            percent(row.grounded_recall),
            percent(row.severe_recall),
            format!("{:.0}", row.billed_tokens_per_pr.unwrap_or_default()),
        ]);
    }
    table.aligned()
}
