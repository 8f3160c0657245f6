//! The lld and clang that a link uses, and telling one build of them from another.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::lld::{executables_named, is_executable};
use crate::stamp::Stamp;
use crate::{Fingerprint, Lld, MODELLED_VERSION, OsText};

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Toolchain {
    pub lld: Tool,
    pub clang: Tool,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Tool {
    /// Absolute.
    pub path: OsText,
    pub major_version: u32,
    /// Covers the program and the libraries that it loads.
    pub build: Fingerprint,
    library_path: Option<OsText>,
}

/// Saves starting a tool for each link.
#[derive(Serialize, Deserialize)]
struct Probe {
    tool: Tool,
    files: Vec<(OsText, Option<Stamp>)>,
}

impl Toolchain {
    /// Findings are kept in `folder`.
    pub fn with_lld(lld: Tool, folder: &Path) -> Result<Self> {
        Ok(Self { clang: Tool::find_clang(Some(&lld), folder)?, lld })
    }
}

impl Tool {
    /// `THINDB_CLANG`, else the clang of the modelled version, beside `lld` or on `PATH`.
    pub fn find_clang(lld: Option<&Self>, folder: &Path) -> Result<Self> {
        let probe = |path: PathBuf| Self::probe(&path, "clang version ", || Command::new(&path), folder);
        if let Some(name) = env::var_os("THINDB_CLANG").filter(|name| !name.is_empty()).map(PathBuf::from) {
            let path = executables_named(&name).next();
            let clang = probe(path.with_context(|| {
                format!("THINDB_CLANG is {}, which is not a clang that can be run", name.display())
            })?)?;
            return clang.check_version("clang").map(|()| clang);
        }
        let beside =
            lld.and_then(|lld| Some(lld.path.as_path().canonicalize().ok()?.with_file_name("clang")));
        let names = [format!("clang-{MODELLED_VERSION}"), "clang".to_owned()];
        let on_path = names.iter().flat_map(|name| executables_named(name.as_ref()));
        let mut found = beside.filter(|path| is_executable(path)).into_iter().chain(on_path);
        found
            .find_map(|path| probe(path).ok().filter(|it| it.major_version == MODELLED_VERSION))
            .with_context(|| {
                format!("backends need clang {MODELLED_VERSION}; install it, or set THINDB_CLANG")
            })
    }

    pub fn of_lld(lld: &Lld, folder: &Path) -> Result<Self> {
        Self::probe(&lld.path, Lld::BEFORE_VERSION, || lld.command(), folder)
    }

    pub fn check_version(&self, name: &str) -> Result<()> {
        ensure!(
            self.major_version == MODELLED_VERSION,
            "{} is {name} {}, and thindb needs version {MODELLED_VERSION}",
            self.path.as_path().display(),
            self.major_version
        );
        Ok(())
    }

    /// Loads the same libraries in any process that runs it.
    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(self.path.as_path());
        match &self.library_path {
            Some(OsText(folders)) => command.env(LIBRARY_PATH, folders),
            None => command.env_remove(LIBRARY_PATH),
        };
        command
    }

    pub(crate) fn as_lld(&self) -> Command {
        Lld { path: self.path.clone().into() }.command()
    }

    fn probe(
        path: &Path,
        before_version: &str,
        command: impl Fn() -> Command,
        folder: &Path,
    ) -> Result<Self> {
        let (path, library_path) = (std::path::absolute(path)?, env::var_os(LIBRARY_PATH).map(OsText));
        let record =
            folder.join(format!("tools/{}", Fingerprint::of((&path, before_version, &library_path))));
        let known = fs::read(&record).ok().and_then(|text| serde_json::from_slice::<Probe>(&text).ok());
        let is_current = |(file, stamp): &(OsText, Option<Stamp>)| Stamp::of(file.as_path()) == *stamp;
        if let Some(known) = known.filter(|known| known.files.iter().all(is_current)) {
            // The record may have come with a checkout, so it does not get to say what is run.
            return Ok(Self { path: path.into(), library_path, ..known.tool });
        }

        let stamped = |file: PathBuf| (OsText::from(file.as_path()), Stamp::of(&file));
        let mut files: Vec<_> = with_libraries(&path).into_iter().map(stamped).collect();
        let (major_version, banner) = ask_for_version(command(), before_version)?;
        // Behind a wrapper script, this is the compiler.
        let installed = banner.lines().find_map(|line| line.strip_prefix(b"InstalledDir: ")?.to_path().ok());
        files.extend(installed.into_iter().flat_map(|it| with_libraries(&it.join("clang"))).map(stamped));

        let versions: Vec<_> =
            files.iter().map(|(path, stamp)| (path, stamp.map(Stamp::of_installed_file))).collect();
        let build = Fingerprint::of((&banner, versions));
        let probe = Probe { tool: Self { path: path.into(), major_version, build, library_path }, files };
        // A record that is lost or torn only costs another probe.
        fs::create_dir(folder.join("tools")).ok();
        fs::write(record, serde_json::to_vec(&probe)?).ok();
        Ok(probe.tool)
    }
}

/// Returns the major version, and all that the program printed.
pub(crate) fn ask_for_version(mut command: Command, before_version: &str) -> Result<(u32, Vec<u8>)> {
    let output = command.arg("--version").stdin(Stdio::null()).output();
    let program = command.get_program().display();
    let banner = output.with_context(|| format!("cannot run {program}"))?.stdout;
    let major_version = banner
        .split_once_str(before_version)
        .and_then(|(_, version)| version.split_str(".").next()?.to_str().ok()?.parse().ok())
        .with_context(|| format!("{program} does not say which version it is"))?;
    Ok((major_version, banner))
}

/// Asks the dynamic loader, as `ldd` does.
fn with_libraries(program: &Path) -> Vec<PathBuf> {
    let mut trace = Command::new(program);
    let listing = trace.arg("--version").env("LD_TRACE_LOADED_OBJECTS", "1").stdin(Stdio::null()).output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let libraries = listing
        .lines()
        .filter_map(|line| line.split_once_str(" => ")?.1.rsplit_once_str(" (")?.0.to_path().ok());
    [program].into_iter().chain(libraries).map(Path::to_owned).collect()
}
