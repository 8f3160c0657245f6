//! Source positions of instructions. Local facts hold none, so the few that an answer shows are read for it.

use anyhow::Result;
use thindb_bitcode::Container;
use thindb_bitcode::ir::Ir;
use thindb_bitcode::metadata::{File, Metadata, MetadataId};
use thindb_queries::attributes::Site;

use crate::protocol::Position;

/// `sites` are all in the module with these bytes. Inlined code has the position where it is written.
pub fn positions(bytes: &[u8], sites: &[&Site]) -> Result<Vec<Option<Position>>> {
    let container = Container::parse(bytes)?;
    let ir = Ir::read(container.modules[0], container.string_table)?;
    let mut metadata = Metadata::read(&container)?;
    let mut positions = Vec::with_capacity(sites.len());
    for run in sites.chunk_by(|left, right| left.global == right.global) {
        let body = ir.body(run[0].global as usize)?;
        metadata.enter_block(body.as_ref().and_then(|body| body.metadata))?;
        positions.extend(run.iter().map(|site| {
            let location =
                body.as_ref()?.instruction(site.instruction? as usize).location.filter(|it| it.line != 0)?;
            let file = metadata.file_of(MetadataId(location.scope))?;
            Some(Position { file: path(file), line: location.line })
        }));
    }
    Ok(positions)
}

/// As the compiler was given it, without any `..` in an absolute path.
fn path(file: File<'_>) -> String {
    match file.name {
        [b'/', ..] => file.path().display().to_string(),
        name => String::from_utf8_lossy(name).into_owned(),
    }
}
