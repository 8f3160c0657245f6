//! Why a link has no answer.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// Each message names the file or option, and the cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum LinkError {
    /// lld may accept the link, but we cannot tell what it would decide.
    #[error("{0}")]
    Unmodelled(String),
    /// lld would reject the link.
    #[error("{0}")]
    Invalid(String),
    /// An input is cut short or corrupt.
    #[error("{0}")]
    Damaged(String),
}

pub(crate) type Result<T, E = LinkError> = std::result::Result<T, E>;

impl LinkError {
    /// Puts the name of the file or option in front of the message.
    pub(crate) fn within(mut self, place: impl Display) -> Self {
        let (Self::Unmodelled(message) | Self::Invalid(message) | Self::Damaged(message)) = &mut self;
        *message = format!("{place}: {message}");
        self
    }
}

macro_rules! invalid {
    ($($message:tt)*) => { $crate::LinkError::Invalid(format!($($message)*)) };
}

macro_rules! unmodelled {
    ($($message:tt)*) => { $crate::LinkError::Unmodelled(format!($($message)*)) };
}

pub(crate) use {invalid, unmodelled};
