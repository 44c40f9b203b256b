//! Runs git, with bounds on its time and its output.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reticent_domain::ids::Sha;
use reticent_domain::text::{clip, decode, one_line};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdout, Command};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_MAX_OUTPUT: u64 = 256 << 20;

/// Given only a name and another environment, the standard library forks, which copies our page tables.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| which::which("git").unwrap_or("git".into()));

/// All that an isolated git inherits: how to find programs, proxies and certificates.
const INHERITED: &[&str] = &[
    "PATH",
    "SYSTEMROOT",
    "TMPDIR",
    "GIT_EXEC_PATH",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTPS_PROXY",
    "https_proxy",
    "http_proxy",
    "NO_PROXY",
    "no_proxy",
];

#[derive(Debug, thiserror::Error)]
#[error("git's output is over the limit")]
pub struct TooMuchOutput;

pub struct Git {
    command: Command,
    name: &'static str,
    input: Vec<u8>,
    timeout: Duration,
    max_output: u64,
}

pub struct Finished {
    pub output: Vec<u8>,
    /// `None` when git was stopped at the limit on its output.
    pub code: Option<i32>,
    errors: String,
}

impl Git {
    /// For a bare repository of our own: no configuration, attribute or secret reaches it.
    pub fn isolated(git_dir: &Path, name: &'static str) -> Self {
        let mut command = Command::new(&*PROGRAM);
        command.env_clear();
        command.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_ATTR_NOSYSTEM", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
        ]);
        command.env("GIT_DIR", git_dir);
        Self::new(command, name)
    }

    /// For the user's own repository, whose ignore rules and line endings must apply.
    pub fn in_work_tree(directory: &Path, name: &'static str) -> Self {
        let mut command = Command::new(&*PROGRAM);
        command.arg("-C").arg(directory);
        let settings = [
            "core.fsmonitor=false",
            "core.hooksPath=/dev/null",
            "core.splitIndex=false",
            // These two stop `git add`, for the sake of a commit that we never make.
            "core.safecrlf=false",
            "core.sparseCheckout=false",
        ];
        for setting in settings {
            command.args(["-c", setting]);
        }
        Self::new(command, name)
    }

    fn new(mut command: Command, name: &'static str) -> Self {
        command.arg(name).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self {
            command,
            name,
            input: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
            max_output: DEFAULT_MAX_OUTPUT,
        }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn max_output(self, max_output: u64) -> Self {
        Self { max_output, ..self }
    }

    /// Runs git to its end, or until it has written more than the limit.
    pub async fn finish(self) -> Result<Finished> {
        let limit = self.max_output.saturating_add(1);
        self.finish_reading(|stdout| read(stdout, limit)).await
    }

    /// As [`Self::finish`], where the other lines count for nothing, not even against the limit.
    pub async fn finish_keeping(
        self,
        is_kept: &(dyn Fn(&[u8]) -> bool + Sync),
    ) -> Result<Finished> {
        let limit = self.max_output;
        self.finish_reading(|stdout| async move {
            let (mut pipe, mut kept) = (BufReader::new(stdout), Vec::new());
            while kept.len() as u64 <= limit {
                let start = kept.len();
                if (&mut pipe).take(limit.saturating_add(1)).read_until(b'\n', &mut kept).await?
                    == 0
                {
                    break;
                }
                if kept.ends_with(b"\n") && !is_kept(&kept[start..]) {
                    kept.truncate(start);
                }
            }
            Ok(kept)
        })
        .await
    }

    async fn finish_reading<F: Future<Output = std::io::Result<Vec<u8>>>>(
        mut self,
        read_output: impl FnOnce(ChildStdout) -> F,
    ) -> Result<Finished> {
        let mut child = self.command.spawn().context("cannot run git; is it installed?")?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            bail!("git has no pipes");
        };
        let feed = async move {
            // If git stops reading, its exit status says why.
            let _ = stdin.write_all(&self.input).await;
        };
        let drain = async {
            let output = read_output(stdout).await?;
            if output.len() as u64 > self.max_output {
                child.kill().await?;
                return anyhow::Ok((output, None));
            }
            let code = child.wait().await?.code().context("git was killed")?;
            Ok((output, Some(code)))
        };
        let all = async { tokio::join!(feed, drain, read(stderr, 1 << 20)) };
        let Ok(((), drained, errors)) = tokio::time::timeout(self.timeout, all).await else {
            bail!("git {} took more than {} seconds", self.name, self.timeout.as_secs());
        };
        let (output, code) = drained?;
        let errors = format!("git {}: {}", self.name, clip(&one_line(&decode(&errors?)), 500));
        Ok(Finished { output, code, errors })
    }

    pub async fn bytes(self) -> Result<Vec<u8>> {
        self.finish().await?.succeeded()
    }

    pub async fn text(self) -> Result<String> {
        Ok(decode(&self.bytes().await?).trim_end().to_owned())
    }

    pub async fn sha(self) -> Result<Sha> {
        Ok(self.text().await?.parse()?)
    }

    /// For the commands that say "there is none" with exit status 1.
    pub async fn optional_sha(self) -> Result<Option<Sha>> {
        match self.finish().await? {
            Finished { code: Some(1), .. } => Ok(None),
            finished => Ok(Some(decode(&finished.succeeded()?).trim_end().parse()?)),
        }
    }
}

impl Finished {
    pub fn succeeded(self) -> Result<Vec<u8>> {
        match self.code {
            Some(0) => Ok(self.output),
            Some(_) => bail!(self.errors),
            None => bail!(TooMuchOutput),
        }
    }
}

async fn read(pipe: impl AsyncRead + Unpin, limit: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.take(limit).read_to_end(&mut bytes).await?;
    Ok(bytes)
}
