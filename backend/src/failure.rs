use std::io;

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

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(error.into())
    }
}
