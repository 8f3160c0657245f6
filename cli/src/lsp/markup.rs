//! The text of hovers and messages. Names come from users' files, and must not become links, images or emphasis.

use lsp_types::{MarkupContent, MarkupKind};

use crate::terminal::escaped;

pub struct Markup {
    kind: MarkupKind,
    value: String,
}

impl Markup {
    pub fn new(kind: MarkupKind) -> Self {
        Self { kind, value: String::new() }
    }

    pub fn paragraph(&mut self) -> &mut Self {
        self.push(if self.value.is_empty() { "" } else { "\n\n" })
    }

    pub fn item(&mut self) -> &mut Self {
        self.push("\n- ")
    }

    pub fn items(&mut self, sentences: &[String]) {
        for sentence in sentences {
            self.item().text(sentence);
        }
    }

    /// `title` is thindb's own.
    pub fn heading(&mut self, title: &str) -> &mut Self {
        let strong = if self.is_markdown() { "**" } else { "" };
        self.paragraph().push(&format!("{strong}{title}{strong}"))
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        let characters: Vec<char> = escaped(text).chars().collect();
        let is_letter = |position: usize| characters.get(position).is_some_and(|it| it.is_alphanumeric());
        for (position, &character) in characters.iter().enumerate() {
            let is_special = match character {
                // Some editors show the backslash, so the commonest harmless case goes without.
                '_' => !(is_letter(position.wrapping_sub(1)) && is_letter(position + 1)),
                ':' => characters.get(position + 1) == Some(&'/'),
                '.' => matches!(characters[..position], [.., 'w' | 'W', 'w' | 'W', 'w' | 'W']),
                _ => r"\`*[]<>&~|#$@".contains(character),
            };
            self.value.extend((is_special && self.is_markdown()).then_some('\\'));
            self.value.push(character);
        }
        self
    }

    pub fn code(&mut self, name: &str) -> &mut Self {
        let name = escaped(name);
        let longest_run = name.split(|it| it != '`').map(str::len).max().unwrap_or(0);
        let fence = if self.is_markdown() { "`".repeat(longest_run + 1) } else { String::new() };
        let padding = if fence.len() > 1 { " " } else { "" };
        self.push(&format!("{fence}{padding}{name}{padding}{fence}"))
    }

    pub fn finish(self) -> MarkupContent {
        MarkupContent { kind: self.kind, value: self.value }
    }

    fn is_markdown(&self) -> bool {
        self.kind == MarkupKind::Markdown
    }

    fn push(&mut self, raw: &str) -> &mut Self {
        self.value.push_str(raw);
        self
    }
}

/// A message is plain text by the protocol, but VS Code makes `[label](command:…)` a link that runs the command.
pub fn without_links(message: &str) -> String {
    escaped(message).replace("](", "] (")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let mut markup = Markup::new(MarkupKind::Markdown);
        markup.code("a``b\n# c").text(" ![x](http://y) <b>_z_ a_b WWW.c");
        assert_eq!(markup.finish().value, r"``` a``b\n# c ``` !\[x\](http\://y) \<b\>\_z\_ a_b WWW\.c");
    }
}
