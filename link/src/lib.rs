//! Understands lld command lines and resolves symbols as lld does.
//!
//! [`CommandLine`] parses the arguments, [`InputFile`] parses one file, and [`Resolver`] puts them together,
//! reading through [`Files`]. Whatever cannot be modelled exactly is [`LinkError::Unmodelled`], never a
//! guess.

mod command;
mod demangle;
mod error;
mod files;
mod glob;
mod input;
mod llvm_spelling;
mod resolution;
mod resolve;
mod script;
mod search;
mod settings;
mod sniff;
mod target;

pub use command::{Class, CommandLine, CommandOption, IndexOutput, Input, InputKind, InputMode, OutputKind};
pub use demangle::demangle;
pub use error::LinkError;
pub use files::{DiskFiles, Files, check_rereadable};
pub use input::{Content, Digest, ElfFile, EmbeddedBitcode, InputFile, Member, ThinMember, Unit};
pub use resolution::Resolution;
pub use resolve::{FileKind, LinkFile, LinkedModule, MemberPlace, ModuleKey, Resolver};
pub use settings::ThinLinkSettings;
pub use sniff::has_bitcode;
