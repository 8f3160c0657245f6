#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not LLVM bitcode")]
    NotBitcode,
    #[error("the bitcode is cut short")]
    Truncated,
    #[error("damaged bitcode: {0}")]
    Damaged(&'static str),
    #[error("damaged bitcode: {problem} in block {block} at bit {bit}")]
    DamagedAt { problem: &'static str, block: u32, bit: usize },
    #[error("the bitcode is from an LLVM newer than 22 (summary version {0})")]
    NewerSummary(u64),
    #[error("{0}")]
    Unsupported(&'static str),
}

impl Error {
    /// Whether the bitcode may be valid, and merely beyond this reader.
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::NewerSummary(_) | Self::Unsupported(_))
    }
}
