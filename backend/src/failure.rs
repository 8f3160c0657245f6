use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use anyhow::anyhow;
use bstr::ByteSlice;
use rustix::process::Signal;

/// Tools and the daemon say it only in words.
const OUT_OF_SPACE: [&str; 3] = ["No space left on device", "Disk quota exceeded", "as on a full disk"];

/// Why there is no program.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The plan is out of date, and a new one should work.
    #[error("{0} changed while it was being read; try again")]
    Changed(String),
    /// The link is for lld.
    #[error("{0}")]
    Unsupported(String),
    /// lld would have failed too. Any diagnostics come apart from this.
    #[error("{0}")]
    Rejected(String),
    /// The final link failed with this status, and has said why.
    #[error("lld failed")]
    Lld(u8),
    #[error("interrupted")]
    Stopped,
    #[error("{0:#}")]
    Other(#[from] anyhow::Error),
}

impl Failure {
    pub fn is_for_lack_of_space(&self) -> bool {
        let text = self.to_string();
        OUT_OF_SPACE.iter().any(|phrase| text.contains(phrase))
    }

    /// A tool that runs out of space says nothing about the link: lld needs less than thindb does.
    pub(crate) fn check_space(tool: &str, status: ExitStatus, stderr: &[u8]) -> Result<(), Self> {
        match OUT_OF_SPACE.iter().find(|phrase| !status.success() && stderr.contains_str(phrase)) {
            Some(phrase) => Err(anyhow!("{tool} failed: {phrase}").into()),
            // lld maps its output into memory.
            None if status.signal() == Some(Signal::BUS.as_raw()) => {
                Err(anyhow!("{tool} got SIGBUS, as on a full disk").into())
            }
            None => Ok(()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(error.into())
    }
}
