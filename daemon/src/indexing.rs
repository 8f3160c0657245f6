//! Makes up a link line for `thindb index`, whose users have none.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use thindb_bitcode::{Module, SymbolFlags};
use thindb_link::{Content, Files, InputFile, LinkError};
use walkdir::{DirEntry, WalkDir};

use crate::inputs::Reader;

const SHARED: &str = "-shared";

/// Whether a file in an indexed folder is worth a look.
pub fn is_linkable_name(name: &OsStr) -> bool {
    let extension = Path::new(name).extension().and_then(OsStr::to_str);
    matches!(extension, Some("o" | "obj" | "bc" | "a" | "rlib"))
        && !name.as_encoded_bytes().ends_with(b".thinlto.bc")
}

/// With a `main` it is an executable that uses archives as needed. Without, it is a library of everything.
pub fn arguments(
    directory: &Path,
    paths: &[OsString],
    files: &mut Reader<'_>,
) -> Result<Vec<OsString>, LinkError> {
    let mut inputs = Vec::new();
    for given in paths.iter().map(Path::new) {
        if directory.join(given).is_dir() {
            inputs.extend(scan(directory, given, files));
        } else {
            inputs.push(given.to_owned());
        }
    }
    let inputs: Vec<PathBuf> = inputs.into_iter().unique().collect();
    let absolute: Vec<PathBuf> = inputs.iter().map(|input| directory.join(input)).collect();
    let loaded = files.load(&absolute).into_iter().collect::<Result<Vec<_>, _>>()?;

    let mut units = loaded.iter().flat_map(|file| file.units());
    let has_thin_archive = loaded.iter().any(|file| matches!(**file, InputFile::ThinArchive(_)));
    if !has_thin_archive && !units.any(|unit| unit.bitcode().is_some()) {
        let cause =
            "none of these files holds LLVM bitcode; compile with -flto=thin -O2, or -Clinker-plugin-lto";
        return Err(LinkError::Invalid(cause.into()));
    }
    let roots: &[&str] =
        match loaded.iter().flat_map(|file| file.units()).find_map(|unit| main_of(unit.bitcode()?)) {
            Some(main) => &["--entry", main],
            None => &[SHARED, "--whole-archive"],
        };
    // A folder often holds an object both loose and in an archive, and several programs.
    let options =
        ["--allow-multiple-definition", "--fat-lto-objects"].iter().chain(roots).map(OsString::from);
    let as_argument = |input: PathBuf| match input.as_os_str().as_encoded_bytes() {
        [b'-' | b'@', ..] => Path::new(".").join(input).into_os_string(),
        _ => input.into_os_string(),
    };
    Ok(options.chain(inputs.into_iter().map(as_argument)).collect())
}

pub fn describe_roots(arguments: &[OsString]) -> &'static str {
    match arguments.iter().any(|argument| argument == SHARED) {
        true => "no bitcode defines main, so every symbol that a shared library would export is a root",
        false => "main is the root, with whatever the native objects among the inputs refer to",
    }
}

/// In name order, so that the link order is the same on every machine.
pub fn walk(root: &Path) -> impl Iterator<Item = DirEntry> {
    let is_hidden =
        |entry: &DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(move |entry| !is_hidden(entry)).flatten()
}

fn scan(directory: &Path, given: &Path, files: &mut Reader<'_>) -> Vec<PathBuf> {
    let root = directory.join(given);
    let mut found = Vec::new();
    for entry in walk(&root) {
        if entry.path().is_dir() {
            files.depend_on_listing(entry.path());
        } else if is_linkable_name(entry.file_name()) {
            let inside = entry.path().strip_prefix(&root).expect("the walk stays below its root");
            found.push(if given == Path::new(".") { inside.to_owned() } else { given.join(inside) });
        }
    }
    // A `.obj` may be a 3D model, and a link may dangle. Damaged bitcode stays, to be reported.
    let loaded = files.load(&found.iter().map(|path| directory.join(path)).collect::<Vec<_>>());
    let is_object = |file: &Result<Arc<InputFile>, LinkError>| match file.as_deref() {
        Ok(InputFile::Single(unit)) => !matches!(unit.content, Content::Other),
        Ok(InputFile::Script(_)) | Err(LinkError::Invalid(_)) => false,
        _ => true,
    };
    found.into_iter().zip(loaded).filter(|(_, file)| is_object(file)).map(|(path, _)| path).collect()
}

/// Mach-O spells it with an underscore.
fn main_of(module: &Module) -> Option<&'static str> {
    let table = &module.symbols;
    let mut defined = table.symbols.iter().filter(|symbol| !symbol.flags.contains(SymbolFlags::UNDEFINED));
    let main = defined.find(|symbol| table.text(symbol.ir_name) == b"main")?;
    Some(if table.text(main.name) == b"_main" { "_main" } else { "main" })
}
