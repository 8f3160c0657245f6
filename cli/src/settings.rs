//! `thindb.toml`. It gives defaults to the `THINDB_` variables, so the daemon and every crate read only those.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use thindb_daemon::attributes::DeclarationPolicy;

use crate::ld::setup::{SIZE, parse_size};

const NAME: &str = "thindb.toml";

static FILES: OnceLock<Vec<PathBuf>> = OnceLock::new();

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    strict: Option<bool>,
    cache_size: Option<Size>,
    ahead_jobs: Option<usize>,
    idle_seconds: Option<u64>,
    suffixes: Option<Suffixes>,
    apply_attrs: Option<bool>,
    import_declarations: Option<DeclarationPolicy>,
    lld: Option<PathBuf>,
    clang: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
struct Size(u64);

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Suffixes {
    Stable,
    Lld,
}

/// Call this before there are threads.
pub fn apply() -> Result<()> {
    let own = own_file();
    let here = env::current_dir().unwrap_or_default();
    let project = here.ancestors().map(|folder| folder.join(NAME)).find(|path| path.is_file());
    let files: Vec<PathBuf> =
        project.filter(|it| Some(it) != own.as_ref()).into_iter().chain(own.clone()).collect();
    for path in &files {
        let is_own = Some(path) == own.as_ref();
        for (variable, value) in read(path, is_own).with_context(|| path.display().to_string())? {
            if env::var_os(variable).is_none_or(|set| set.is_empty()) {
                #[expect(unsafe_code, reason = "the daemon inherits its settings through the environment")]
                // SAFETY: there is no other thread yet.
                unsafe {
                    env::set_var(variable, value);
                }
            }
        }
    }
    FILES.set(files).ok();
    Ok(())
}

/// Those that were applied, the stronger first.
pub fn files() -> &'static [PathBuf] {
    FILES.get().map_or(&[], Vec::as_slice)
}

fn own_file() -> Option<PathBuf> {
    let folder = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = folder.or_else(|| Some(env::home_dir()?.join(".config")))?;
    Some(folder.join(NAME)).filter(|path| path.is_absolute() && path.is_file())
}

fn read(path: &Path, is_own: bool) -> Result<Vec<(&'static str, OsString)>> {
    let file: File = toml::from_str(&fs::read_to_string(path)?)?;
    ensure!(
        is_own || file.lld.is_none() && file.clang.is_none(),
        "a project's settings may not name programs, since they come with its checkout; \
         move lld and clang to ~/.config/{NAME}, or set THINDB_LLD and THINDB_CLANG"
    );
    fn text(value: impl ToString) -> OsString {
        value.to_string().into()
    }
    let switch = |is_on: bool| text(u8::from(is_on));
    // A bare name is for `PATH`.
    let program = |name: PathBuf| match name.components().count() {
        0 | 1 => name.into(),
        _ => path.with_file_name("").join(name).into(),
    };
    let policy = file.import_declarations.map(serde_json::to_value).transpose()?;
    let variables = [
        ("THINDB_STRICT", file.strict.map(switch)),
        ("THINDB_CACHE_SIZE", file.cache_size.map(|Size(bytes)| text(bytes))),
        ("THINDB_AHEAD_JOBS", file.ahead_jobs.map(text)),
        ("THINDB_IDLE_SECONDS", file.idle_seconds.map(text)),
        (
            "THINDB_SUFFIXES",
            file.suffixes.map(|it| text(if let Suffixes::Lld = it { "lld" } else { "stable" })),
        ),
        ("THINDB_APPLY_ATTRS", file.apply_attrs.map(switch)),
        ("THINDB_IMPORT_DECLARATIONS", policy.and_then(|policy| policy.as_str().map(text))),
        ("THINDB_LLD", file.lld.map(program)),
        ("THINDB_CLANG", file.clang.map(program)),
    ];
    Ok(variables.into_iter().filter_map(|(variable, value)| Some((variable, value?))).collect())
}

impl TryFrom<toml::Value> for Size {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let bytes = match value {
            toml::Value::String(text) => parse_size(&text),
            other => other.as_integer().and_then(|bytes| bytes.try_into().ok()),
        };
        bytes.map(Self).ok_or_else(|| format!("expected {SIZE}"))
    }
}
