//! Finds the global values behind operands, looking through constant expressions and aggregates.

use hashbrown::HashSet;
use thindb_bitcode::ir::{Body, Ir, Value, ValueId};

/// Holds buffers between searches.
#[derive(Default)]
pub struct GlobalFinder {
    seen: HashSet<usize>,
    pending: Vec<ValueId>,
}

impl GlobalFinder {
    pub fn in_initializer(&mut self, ir: &Ir<'_>, global: usize) -> Vec<u32> {
        self.behind(ir.globals[global].operands.iter().copied(), |id| ir.value(id))
    }

    pub fn in_body(&mut self, body: &Body<'_>) -> Vec<u32> {
        let operands = body.instructions().flat_map(|instruction| instruction.operation.operands);
        self.behind(operands.copied(), |id| body.value(id))
    }

    /// Value ids, each once.
    pub fn behind<'a>(
        &mut self,
        mut operands: impl Iterator<Item = ValueId>,
        value: impl Fn(ValueId) -> Value<'a>,
    ) -> Vec<u32> {
        self.seen.clear();
        let mut found = Vec::new();
        while let Some(id) = self.pending.pop().or_else(|| operands.next()) {
            match value(id) {
                Value::Global(global) if self.seen.insert(global) => found.push(global as u32),
                Value::Constant(constant)
                    if !constant.operands.is_empty() && self.seen.insert(id.index()) =>
                {
                    self.pending.extend(constant.operands);
                }
                _ => {}
            }
        }
        found
    }
}
