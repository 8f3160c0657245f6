//! Version scripts and dynamic lists.

use bstr::BString;

use super::lexer::{Lexer, Mode, unquote};
use crate::error::{Result, invalid};
use crate::glob::Glob;

#[derive(Clone, Debug, Default)]
pub(crate) struct VersionNode {
    /// `None` for the single node of a script that names no versions.
    pub name: Option<BString>,
    pub globals: Vec<Pattern>,
    pub locals: Vec<Pattern>,
}

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub text: BString,
    pub wildcard: bool,
    /// Within `extern "C++"`, so it is matched against demangled names.
    pub demangled: bool,
}

impl Pattern {
    pub fn plain(text: &[u8]) -> Self {
        Self { text: text.into(), wildcard: Glob::has_wildcard(text), demangled: false }
    }
}

pub(crate) fn parse_version_script(text: &[u8]) -> Result<Vec<VersionNode>> {
    let mut lexer = Lexer::new(text, Mode::Versions);
    let nodes = nodes(&mut lexer)?;
    lexer.expect_end()?;
    Ok(nodes)
}

pub(crate) fn parse_dynamic_list(text: &[u8]) -> Result<Vec<Pattern>> {
    match <[_; 1]>::try_from(parse_version_script(text)?) {
        Ok([VersionNode { name: None, globals, locals }]) if locals.is_empty() => Ok(globals),
        _ => Err(invalid!("a dynamic list can have neither versions nor local symbols")),
    }
}

pub(super) fn nodes(lexer: &mut Lexer) -> Result<Vec<VersionNode>> {
    if lexer.eat("{")? {
        let node = body(lexer, None)?;
        lexer.expect(";")?;
        return Ok(vec![node]);
    }
    let mut nodes = Vec::new();
    while lexer.peek()? != b"}" && (nodes.is_empty() || !lexer.peek()?.is_empty()) {
        let name = lexer.next()?.into();
        lexer.expect("{")?;
        nodes.push(body(lexer, Some(name))?);
        // The version that this one builds on does not matter.
        if lexer.until(";")?.is_some() {
            lexer.expect(";")?;
        }
    }
    Ok(nodes)
}

fn body(lexer: &mut Lexer, name: Option<BString>) -> Result<VersionNode> {
    let mut node = VersionNode { name, ..VersionNode::default() };
    let mut patterns = &mut node.globals;
    while let Some(token) = lexer.until("}")? {
        match token {
            b"local" if lexer.eat(":")? => patterns = &mut node.locals,
            b"global" if lexer.eat(":")? => patterns = &mut node.globals,
            b"extern" => {
                extern_block(lexer, patterns)?;
                lexer.expect(";")?;
            }
            _ => {
                patterns.push(Pattern::plain(&unquote(token)));
                lexer.expect(";")?;
            }
        }
    }
    Ok(node)
}

fn extern_block(lexer: &mut Lexer, patterns: &mut Vec<Pattern>) -> Result<()> {
    let demangled = match lexer.next()? {
        b"\"C++\"" => true,
        b"\"C\"" => false,
        _ => return Err(lexer.error("the language must be \"C\" or \"C++\"")),
    };
    lexer.expect("{")?;
    while let Some(token) = lexer.until("}")? {
        // Only here do quotes turn wildcards off.
        let wildcard = !token.starts_with(b"\"") && Glob::has_wildcard(token);
        patterns.push(Pattern { text: unquote(token), wildcard, demangled });
        if lexer.peek()? != b"}" {
            lexer.expect(";")?;
        }
    }
    Ok(())
}
