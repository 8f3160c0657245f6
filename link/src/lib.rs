//! Understands lld command lines and resolves symbols as lld does.

mod resolution;
mod settings;

pub use resolution::Resolution;
pub use settings::ThinLinkSettings;
