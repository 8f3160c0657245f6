//! Finds the symbols that assignments define and that expressions refer to. Values do not matter before
//! layout.

use std::mem;

use bstr::{BString, ByteSlice};

use super::lexer::{Mode, is_symbol_byte, unquote};
use super::{Assignment, Command, Parser};
use crate::error::{Result, unmodelled};

impl Parser<'_> {
    /// Parses the assignment or assertion that starts with `first`, if it is one.
    pub(super) fn assignment(&mut self, first: &[u8]) -> Result<bool> {
        if first == b"ASSERT" {
            self.lexer.expect("(")?;
            self.expression(None)?;
            self.lexer.expect(",")?;
            self.lexer.next()?;
            self.lexer.expect(")")?;
        } else if let [b'=', ..] | b"+=" | b"-=" | b"*=" | b"/=" | b"&=" | b"^=" | b"|=" | b"<<=" | b">>=" =
            self.lexer.peek()?
        {
            self.lexer.mode = Mode::Expression;
            self.lexer.next()?;
            self.assigned_value(Assignment { name: unquote(first), provide: false, hidden: false })?;
        } else if let b"PROVIDE" | b"HIDDEN" | b"PROVIDE_HIDDEN" = first {
            self.lexer.mode = Mode::Expression;
            self.lexer.expect("(")?;
            let name = self.lexer.name()?;
            self.lexer.expect("=")?;
            let (provide, hidden) = (first.starts_with(b"PROVIDE"), first.ends_with(b"HIDDEN"));
            self.assigned_value(Assignment { name, provide, hidden })?;
            self.lexer.expect(")")?;
        } else {
            return Ok(false);
        }
        self.lexer.mode = Mode::Commands;
        if first != b"ASSERT" {
            self.lexer.expect(";")?;
        }
        Ok(true)
    }

    pub(super) fn assigned_value(&mut self, assignment: Assignment) -> Result<()> {
        self.expression(assignment.provide.then_some(&assignment.name))?;
        if assignment.name != "." {
            self.commands.push(Command::Assign(assignment));
        }
        Ok(())
    }

    pub(super) fn parenthesized_expression(&mut self) -> Result<()> {
        self.lexer.expect("(")?;
        self.expression(None)?;
        self.lexer.expect(")")
    }

    /// Operands and operators alternate, and precedence is of no interest, so counters replace recursion.
    pub(super) fn expression(&mut self, provided: Option<&BString>) -> Result<()> {
        let outer_mode = mem::replace(&mut self.lexer.mode, Mode::Expression);
        let (mut open_parentheses, mut open_conditions) = (0usize, 0usize);
        loop {
            open_parentheses += self.operand(provided)?;
            while open_parentheses > 0 && self.lexer.eat(")")? {
                open_parentheses -= 1;
            }
            match self.lexer.peek()? {
                b"?" => open_conditions += 1,
                b":" if open_conditions > 0 => open_conditions -= 1,
                b"," if open_parentheses > 0 => {}
                b"*" | b"/" | b"%" | b"+" | b"-" | b"<<" | b">>" | b"&" | b"^" | b"|" | b"&&" | b"||" => {}
                b"<" | b"<=" | b">" | b">=" | b"==" | b"!=" => {}
                _ if open_parentheses + open_conditions > 0 => {
                    return Err(self.lexer.error("unfinished expression"));
                }
                _ => break,
            }
            self.lexer.next()?;
        }
        self.lexer.mode = outer_mode;
        Ok(())
    }

    /// Returns how many parentheses it left open on the way to the operand.
    fn operand(&mut self, provided: Option<&BString>) -> Result<usize> {
        let mut opened = 0;
        loop {
            match self.lexer.next()? {
                b"~" | b"!" | b"-" | b"+" => {}
                b"(" => opened += 1,
                // The parenthesis that follows opens the arguments.
                b"ABSOLUTE"
                | b"ALIGN"
                | b"LOG2CEIL"
                | b"MAX"
                | b"MIN"
                | b"DATA_SEGMENT_ALIGN"
                | b"DATA_SEGMENT_END"
                | b"DATA_SEGMENT_RELRO_END" => {}
                b"SEGMENT_START" => {
                    self.lexer.expect("(")?;
                    self.lexer.next()?;
                    self.lexer.expect(",")?;
                    opened += 1;
                }
                b"ASSERT" => return Err(unmodelled!("ASSERT within an expression is not modelled")),
                b"ADDR" | b"ALIGNOF" | b"CONSTANT" | b"DEFINED" | b"LENGTH" | b"LOADADDR" | b"ORIGIN"
                | b"SIZEOF" => {
                    self.lexer.mode = Mode::Commands;
                    self.parenthesized_name()?;
                    self.lexer.mode = Mode::Expression;
                    return Ok(opened);
                }
                b"." | b"SIZEOF_HEADERS" => return Ok(opened),
                token if is_number(token) => return Ok(opened),
                token if token[0] == b'"' || (is_symbol_byte(token[0]) && !token[0].is_ascii_digit()) => {
                    self.commands
                        .push(Command::Refer { name: unquote(token), if_provided: provided.cloned() });
                    return Ok(opened);
                }
                token => {
                    return Err(self.lexer.error(&format!("expected a value, found {}", token.as_bstr())));
                }
            }
        }
    }
}

/// Even a word such as `each` is a number: hexadecimal, by its last letter.
fn is_number(token: &[u8]) -> bool {
    let token = token.to_ascii_lowercase();
    let (digits, radix) = match &token[..] {
        [b'0', b'x', digits @ ..] | [digits @ .., b'h'] => (digits, 16),
        [digits @ .., b'k' | b'm'] | digits => (digits, 10),
    };
    digits.to_str().is_ok_and(|digits| u64::from_str_radix(digits, radix).is_ok())
}
