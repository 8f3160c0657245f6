//! One shape for constants and instructions, with the numbers that belong to a table kept apart from the rest.

use super::TypeId;
use super::fields::signed;

/// Globals come first, then the module's constants, then a function's arguments, constants and instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueId(pub(super) u32);

impl ValueId {
    /// Marks a metadata id in the place of a value, as intrinsics take them.
    const METADATA: u32 = 1 << 31;

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub(super) fn absolute(field: u64) -> Option<Self> {
        (field < Self::METADATA.into()).then_some(Self(field as u32))
    }

    pub(super) fn of_metadata(id: u32) -> Self {
        Self(id | Self::METADATA)
    }

    pub(super) fn metadata(self) -> Option<u32> {
        self.0.checked_sub(Self::METADATA)
    }
}

/// Each comment gives the operands, then after a semicolon the literals. Optional flags follow those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opcode {
    Null,
    Undef,
    Poison,
    /// See [`Operation::integer`].
    Integer,
    /// A wide integer, a float, a string or an array of numbers: ; record code, contents.
    Data,
    /// Elements.
    Aggregate,
    /// ; flags, text and constraints, each text after its length.
    InlineAssembly,
    /// Function; block.
    BlockAddress,
    /// `dso_local_equivalent` or `no_cfi`: global; record code.
    GlobalWrapper,
    /// A constant of an unknown kind, which may refer to anything: ; record code, fields.
    UnknownConstant,

    /// Value; operator.
    Unary,
    /// Left, right; operator.
    Binary,
    /// Value; operator.
    Cast,
    /// Left, right; predicate.
    Compare,
    /// Value if true, value if false, condition.
    Select,
    /// Base, indices; flags. The type operand is the source element type.
    GetElementPtr,
    Freeze,
    /// One value for each block.
    Phi,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    /// Aggregate; indices.
    ExtractValue,
    /// Aggregate, element; indices.
    InsertValue,

    /// Count; alignment. The type operand is the allocated type.
    Alloca,
    /// Pointer; alignment, volatile, and if atomic ordering and scope.
    Load,
    /// Pointer, value; as for a load.
    Store,
    /// Pointer, expected, new; volatile, ordering, scope, failure ordering, weak, alignment.
    CompareExchange,
    /// Pointer, value; operator, volatile, ordering, scope, alignment.
    AtomicUpdate,
    /// ; ordering, scope.
    Fence,
    VaArg,
    /// Clauses; is cleanup, count, each clause's kind.
    LandingPad,

    /// Callee, arguments, bundle operands; convention, fast-math flags, each bundle's tag and size.
    /// The type operand is the signature.
    Call,
    /// As a call. The blocks are the normal and the unwind destination.
    Invoke,
    /// As a call.
    CallBranch,
    Return,
    /// The condition, if there are two blocks.
    Branch,
    /// Condition, cases. The default block comes first.
    Switch,
    IndirectBranch,
    Resume,
    Unreachable,
}

impl Opcode {
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::Invoke | Self::CallBranch)
    }

    pub fn is_terminator(self) -> bool {
        use Opcode::{Branch, CallBranch, IndirectBranch, Invoke, Resume, Return, Switch, Unreachable};
        matches!(self, Invoke | CallBranch | Return | Branch | Switch | IndirectBranch | Resume | Unreachable)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operation<'a> {
    pub opcode: Opcode,
    /// `None` for an instruction that yields no value.
    pub result_type: Option<TypeId>,
    pub type_operand: Option<TypeId>,
    pub operands: &'a [ValueId],
    /// A terminator's successors, or a phi's predecessors.
    pub blocks: &'a [u32],
    pub literals: &'a [u64],
}

impl Operation<'_> {
    /// The sign-extended value of an [`Opcode::Integer`].
    pub fn integer(&self) -> Option<i64> {
        self.literals.first().filter(|_| self.opcode == Opcode::Integer).map(|&field| signed(field))
    }
}

/// Operations in columns. Push the parts of one, then [`finish`](Self::finish) it.
#[derive(Default)]
pub(super) struct Operations {
    heads: Vec<(Head, Ends)>,
    pub operands: Vec<ValueId>,
    pub blocks: Vec<u32>,
    pub literals: Vec<u64>,
}

#[derive(Clone, Copy)]
pub(super) struct Head {
    pub opcode: Opcode,
    pub result_type: Option<TypeId>,
    pub type_operand: Option<TypeId>,
}

#[derive(Clone, Copy, Default)]
struct Ends {
    operands: u32,
    blocks: u32,
    literals: u32,
}

impl Operations {
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn finish(&mut self, head: Head) {
        let ends = Ends {
            operands: self.operands.len() as u32,
            blocks: self.blocks.len() as u32,
            literals: self.literals.len() as u32,
        };
        self.heads.push((head, ends));
    }

    #[inline]
    pub fn get(&self, position: usize) -> Operation<'_> {
        let (Head { opcode, result_type, type_operand }, end) = self.heads[position];
        let start = position.checked_sub(1).map_or(Ends::default(), |previous| self.heads[previous].1);
        Operation {
            opcode,
            result_type,
            type_operand,
            operands: &self.operands[start.operands as usize..end.operands as usize],
            blocks: &self.blocks[start.blocks as usize..end.blocks as usize],
            literals: &self.literals[start.literals as usize..end.literals as usize],
        }
    }

    pub fn refer_below(&self, value_count: usize) -> bool {
        self.operands.iter().all(|operand| operand.index() < value_count || operand.metadata().is_some())
    }
}
