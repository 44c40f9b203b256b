//! The arguments of `reticent eval`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Args, Subcommand};
use reticent_domain::ids::RepoName;
use reticent_domain::settings::Dollars;
use reticent_eval::compare::quality_measures;

use super::TextFormat;
use super::change::{EffortArgs, ModelArgs};

#[derive(Subcommand)]
pub enum EvalCommand {
    /// Review the pull request that the RB_* variables describe, as ReviewBench's agent contract asks
    Agent,
    /// Review a corpus in ReviewBench's layout; run it again to go on where it stopped
    Run(RunArgs),
    /// Have a model match findings to the golden ones, and label the rest
    Judge(JudgeArgs),
    /// Compute precision and recall from the judgements, with no model
    Score(ScoreArgs),
    /// Show what got better and worse from run A to run B
    Compare(CompareArgs),
    /// Show what each lens of a judged run finds and costs, with no model
    Passes(PassesArgs),
    /// Show which golden findings would be lost even if a lens raised them all, with no model
    Ceiling(CeilingArgs),
    /// Give the refuter a corpus's true and false findings, and count what it keeps of each
    Refuter(RefuterArgs),
    /// Build a corpus from a repository's merged pull requests
    Mine(MineArgs),
    /// Report on an experiment of the service, arm by arm
    Experiment {
        /// Its name [default: the one in the settings]
        name: Option<String>,
        #[arg(long, value_enum, default_value_t = TextFormat::Text, ignore_case = true)]
        format: TextFormat,
    },
}

/// For the commands that call a model on many pull requests.
#[derive(Args)]
pub struct BulkArgs {
    #[command(flatten)]
    pub model: ModelArgs,
    /// Pull requests to work on at once
    #[arg(long, value_name = "COUNT", default_value = "4")]
    pub jobs: NonZeroUsize,
    /// The most that this command may spend; then every model needs a price [default: 100, on those that have one]
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub budget_usd: Option<Dollars>,
    /// The most tokens that this command may use
    #[arg(long, value_name = "TOKENS", default_value_t = 500_000_000)]
    pub budget_tokens: u64,
}

fn dollars(text: &str) -> Result<Dollars, &'static str> {
    text.trim_start_matches('$').parse().unwrap_or(f64::NAN).try_into()
}

fn within(text: &str, least: f64, most: f64) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|number| (least..=most).contains(number))
        .ok_or(format!("expected a number from {least} to {most}"))
}

#[derive(Args)]
pub struct CorpusArgs {
    /// The corpus's folder, or one of its manifests
    pub corpus: PathBuf,
    /// Clones, each named OWNER_NAME; others are fetched from GitHub [default: `repos` in the corpus]
    #[arg(long, value_name = "DIR")]
    pub repos: Option<PathBuf>,
    /// Only the pull requests whose key has this in it; may be repeated
    #[arg(long, value_name = "TEXT")]
    pub only: Vec<String>,
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub cases: CorpusArgs,
    /// The folder for the findings and the transcripts
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Review each this many times
    #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    pub repeat: u8,
    /// Make the baseline: one conversation that is asked for every problem, and nothing else
    #[arg(long, conflicts_with_all = ["depth", "lens", "no_model"])]
    pub plain: bool,
    #[command(flatten)]
    pub effort: EffortArgs,
    #[command(flatten)]
    pub bulk: BulkArgs,
}

#[derive(Args)]
pub struct PassesArgs {
    #[command(flatten)]
    pub material: Material,
    /// Also show these lenses together, such as broad,tests; may be repeated
    #[arg(long, value_name = "LENSES")]
    pub subset: Vec<String>,
    #[arg(long, value_enum, default_value_t = TextFormat::Text, ignore_case = true)]
    pub format: TextFormat,
}

#[derive(Args)]
pub struct CeilingArgs {
    #[command(flatten)]
    pub cases: CorpusArgs,
    #[arg(long, value_enum, default_value_t = TextFormat::Text, ignore_case = true)]
    pub format: TextFormat,
}

#[derive(Args)]
pub struct RefuterArgs {
    #[command(flatten)]
    pub cases: CorpusArgs,
    /// Run the control: a refuter that is shown the claims, and no code
    #[arg(long)]
    pub blind: bool,
    #[arg(long, value_enum, default_value_t = TextFormat::Text, ignore_case = true)]
    pub format: TextFormat,
    #[command(flatten)]
    pub bulk: BulkArgs,
}

/// A folder of `eval run`, or the files of any reviewer.
#[derive(Args)]
pub struct Material {
    /// A folder of `eval run`
    #[arg(required_unless_present = "findings", conflicts_with_all = ["findings", "judgements"])]
    pub run: Option<PathBuf>,
    /// The folder with a <pr_key>.json of golden findings for each pull request [default: the corpus's]
    #[arg(long, value_name = "DIR")]
    pub golden: Option<PathBuf>,
    /// The folder with a <pr_key>.json of a reviewer's findings for each
    #[arg(long, value_name = "DIR", requires = "judgements")]
    pub findings: Option<PathBuf>,
    /// The file of JSON lines
    #[arg(long, value_name = "FILE", requires = "findings")]
    pub judgements: Option<PathBuf>,
}

#[derive(Args)]
pub struct JudgeArgs {
    #[command(flatten)]
    pub material: Material,
    /// The corpus, in whose code findings are checked [default: the run's]
    #[arg(long, value_name = "DIR", required_unless_present = "run")]
    pub corpus: Option<PathBuf>,
    /// As for `eval run`
    #[arg(long, value_name = "DIR")]
    pub repos: Option<PathBuf>,
    #[command(flatten)]
    pub bulk: BulkArgs,
}

#[derive(Args)]
pub struct ScoreArgs {
    #[command(flatten)]
    pub material: Material,
    /// The β of Fβ: below 1 favours precision, and above 1 recall
    #[arg(long, default_value_t = 0.5, value_parser = |text: &str| within(text, 0.01, 100.0))]
    pub beta: f64,
    #[arg(long, value_enum, default_value_t = TextFormat::Text, ignore_case = true)]
    pub format: TextFormat,
}

#[derive(Args)]
pub struct CompareArgs {
    /// A folder of `eval run`, or a file of `eval score --format json`
    pub a: PathBuf,
    /// Another
    pub b: PathBuf,
    /// The golden findings for both folders [default: their corpus's]
    #[arg(long, value_name = "DIR")]
    pub golden: Option<PathBuf>,
    /// Also write a report with a plot to this file
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Exit with 1 if any of these has fallen, or either run lacks a review
    #[arg(long, value_name = "MEASURE", value_delimiter = ',', value_parser = PossibleValuesParser::new(quality_measures()))]
    pub fail_on: Vec<String>,
    /// A fall that is still let through, as a fraction such as 0.02
    #[arg(long, default_value_t = 0.0, requires = "fail_on", value_parser = |text: &str| within(text, 0.0, 1.0))]
    pub tolerance: f64,
    #[arg(long, value_enum, default_value_t = TextFormat::Text, ignore_case = true)]
    pub format: TextFormat,
}

#[derive(Args)]
pub struct MineArgs {
    #[arg(value_name = "OWNER/REPO")]
    pub repository: RepoName,
    /// The corpus's folder; pull requests that it has already are left as they are
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// How many of the newest merged pull requests to read
    #[arg(long, value_name = "COUNT", default_value_t = 100)]
    pub pulls: usize,
    #[command(flatten)]
    pub bulk: BulkArgs,
}
