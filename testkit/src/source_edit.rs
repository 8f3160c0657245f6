//! Everyday edits to C, C++ and Rust, made on the text. One that does not compile is the caller's to undo.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceEdit {
    Constant,
    Statement,
    Comment,
    /// A statement at the start of a function that other modules import.
    ImportedFunction,
    NewFunction,
    /// A comment line in a header.
    Header,
}

pub struct Text<'a> {
    pub contents: &'a str,
    pub is_rust: bool,
    /// The unqualified names of its functions that are imported.
    pub imported: &'a [String],
}

impl SourceEdit {
    pub const ALL: [SourceEdit; 6] = [
        Self::Constant,
        Self::Statement,
        Self::Comment,
        Self::ImportedFunction,
        Self::NewFunction,
        Self::Header,
    ];

    pub fn changes_code(self) -> bool {
        !matches!(self, Self::Comment | Self::Header)
    }

    /// `None` if the text has no place for it.
    pub fn apply(self, text: &Text<'_>, random: &mut Rng) -> Option<String> {
        let mut lines: Vec<String> = text.contents.split_inclusive('\n').map(str::to_owned).collect();
        let number = random.u32(1000..1_000_000);
        let statement = match text.is_rust {
            true => format!("    ::core::hint::black_box({number});\n"),
            false => format!("    {{ volatile int edited = {number}; (void)edited; }}\n"),
        };
        let mut pick = |fits: &dyn Fn(&[String], usize) -> bool| {
            let places: Vec<usize> = (1..lines.len()).filter(|&line| fits(&lines, line)).collect();
            random.choice(places)
        };
        let (line, added) = match self {
            Self::Constant => {
                let line =
                    pick(&|lines, line| is_statement(&lines[line]) && literal(&lines[line]).is_some())?;
                let (digits, value) = literal(&lines[line])?;
                lines[line].replace_range(digits, &(value + 1).to_string());
                return Some(lines.concat());
            }
            Self::Statement => (
                pick(&|lines, line| is_statement(&lines[line - 1]) && is_statement(&lines[line]))?,
                statement,
            ),
            Self::Comment | Self::Header => (pick(&|_, _| true)?, format!("// Note {number}.\n")),
            Self::ImportedFunction => {
                let start = pick(&|lines, line| body_of_import(text, &lines[line..]).is_some())?;
                (start + body_of_import(text, &lines[start..])?, statement)
            }
            Self::NewFunction => (
                pick(&|lines, line| lines[line - 1].trim_end() == "}")?,
                match text.is_rust {
                    true => {
                        format!("/// New.\npub fn added_{number}(x: u32) -> u32 {{\n    x ^ {number}\n}}\n")
                    }
                    false => format!(
                        "const char *added_{number}(int x) {{\n    return x ? \"{number}\" : 0;\n}}\n"
                    ),
                },
            ),
        };
        lines.insert(line, added);
        Some(lines.concat())
    }
}

fn is_statement(line: &str) -> bool {
    line.starts_with([' ', '\t'])
        && line.trim_end().ends_with(';')
        && !line.trim_start().starts_with(['/', '*'])
}

/// The first decimal integer that is a word of its own.
fn literal(line: &str) -> Option<(std::ops::Range<usize>, u32)> {
    let mut words = line.split(|c: char| !c.is_alphanumeric() && !"_.\\'".contains(c));
    words.find_map(|word| {
        let start = word.as_ptr().addr() - line.as_ptr().addr();
        Some((start..start + word.len(), word.parse::<u16>().ok()?.into()))
    })
}

/// If the first line starts the definition of an imported function, how many lines further its body starts.
fn body_of_import(text: &Text<'_>, lines: &[String]) -> Option<usize> {
    let (head, _) = lines[0].split_once('(')?;
    let name = head.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next()?;
    let is_head = if text.is_rust { head.contains("fn ") } else { !head.starts_with([' ', '\t', '#', '/']) };
    let end = lines.iter().position(|line| line.contains(['{', ';']))?;
    let opens_body = lines[end].trim_end().ends_with('{');
    (is_head && opens_body && text.imported.iter().any(|imported| imported == name)).then_some(end + 1)
}
