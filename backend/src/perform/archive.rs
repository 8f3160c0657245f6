//! Writes an archive. lld needs no symbol index.

use std::io::{self, Write};

/// Uses BSD's layout, in which a name of any length and spelling precedes the member's data.
pub struct Archive<W>(W);

/// Of headers and of data, which lld reads in place.
const ALIGNMENT: usize = 8;
const HEADER_SIZE: usize = 60;

impl<W: Write> Archive<W> {
    pub fn new(mut writer: W) -> io::Result<Self> {
        writer.write_all(b"!<arch>\n").map(|()| Self(writer))
    }

    pub fn add(&mut self, name: &[u8], data: &[u8]) -> io::Result<()> {
        let name_size = (HEADER_SIZE + name.len()).next_multiple_of(ALIGNMENT) - HEADER_SIZE;
        let data_size = data.len().next_multiple_of(ALIGNMENT);
        let (time, owner, mode, size) = (0, 0, 644, name_size + data_size);
        let mut head =
            format!("#1/{name_size:<13}{time:<12}{owner:<6}{owner:<6}{mode:<8}{size:<10}`\n").into_bytes();
        head.extend(name);
        head.resize(HEADER_SIZE + name_size, 0);
        [&head, data, &[0; ALIGNMENT][..data_size - data.len()]]
            .iter()
            .try_for_each(|part| self.0.write_all(part))
    }
}
