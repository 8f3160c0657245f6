//! Everything that reads or edits a native object.

use std::path::Path;
use std::sync::LazyLock;

use serde_json::json;
use thindb_backend::{Losses, Truth, keep_all_groups, with_true_lines};
use thindb_link::InputFile;

/// The seeds' own lines serve as marks. They stand for lines that jump, so that the line table grows.
static TRUTH: LazyLock<Truth> = LazyLock::new(|| {
    let places: Vec<_> = (0..1000).map(|mark| json!({"file": 0, "line": mark * 37 % 250 + 1})).collect();
    serde_json::from_value(json!({"first_line": 1, "places": places, "checksums": [([7; 16])]})).unwrap()
});

pub fn run(input: &[u8]) -> bool {
    _ = (InputFile::parse(Path::new("a.o"), input, &|_| None), with_true_lines(input, &[&TRUTH]));
    let inline = "_ZN5plane5twiceEi";
    let losses = Losses { symbols: vec![inline.into(), "kept".into()], comdats: vec![inline.into()] };
    _ = losses.apply(&mut input.to_vec());
    let mut object = input.to_vec();
    keep_all_groups(&mut object).and_then(|()| TRUTH.apply(&mut object)).is_ok()
}
