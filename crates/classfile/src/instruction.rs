//! Instructions, normalised: short and wide forms are folded, operators grouped, and branch targets absolute.

use crate::{BasicType, Code, ConstantPool, Kind, MethodDescriptor};

/// A bytecode index: the offset of an instruction in its method's code.
pub type Bci = u32;

/// One instruction. A `u16` is a constant-pool index. `jsr` and `ret` are absent, since parsing inlines subroutines.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction {
    Nop,
    Null,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    /// `ldc`, and with `wide` `ldc2_w`.
    LoadConstant {
        index: u16,
        wide: bool,
    },
    Load {
        kind: Kind,
        local: u32,
    },
    Store {
        kind: Kind,
        local: u32,
    },
    Increment {
        local: u32,
        amount: i32,
    },
    /// `Byte` stands for `boolean` arrays too.
    ArrayLoad(BasicType),
    /// `Byte` stands for `boolean` arrays too, which keep only the value's lowest bit.
    ArrayStore(BasicType),
    ArrayLength,
    Pop {
        slots: u8,
    },
    /// Copies the top `slots` slots to beneath the `under` slots below them: `dup2_x1` is `{ slots: 2, under: 1 }`.
    Duplicate {
        slots: u8,
        under: u8,
    },
    Swap,
    /// A shift's count is an `int` whatever the kind.
    Binary(BinaryOp, Kind),
    Negate(Kind),
    /// To `Byte`, `Char` or `Short` only from `Int`.
    Convert {
        from: Kind,
        to: BasicType,
    },
    /// Pushes -1, 0 or 1 for two `long`, `float` or `double` values, and `unordered` if either is NaN.
    Compare {
        kind: Kind,
        unordered: i8,
    },
    If {
        condition: Condition,
        operands: Operands,
        target: Bci,
    },
    Goto(Bci),
    Switch(Switch),
    Return(Option<Kind>),
    GetStatic(u16),
    PutStatic(u16),
    GetField(u16),
    PutField(u16),
    Invoke(InvokeKind, u16),
    New(u16),
    NewPrimitiveArray(BasicType),
    /// The index names the *element* class.
    NewReferenceArray(u16),
    /// The index names the array class.
    NewMultiArray {
        index: u16,
        dimensions: u8,
    },
    Throw,
    CheckCast(u16),
    InstanceOf(u16),
    MonitorEnter,
    MonitorExit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    UnsignedShiftRight,
    And,
    Or,
    Xor,
}

impl BinaryOp {
    pub const fn is_shift(self) -> bool {
        matches!(self, BinaryOp::ShiftLeft | BinaryOp::ShiftRight | BinaryOp::UnsignedShiftRight)
    }

    /// The kind of the right operand, given that of the left.
    pub const fn right_kind(self, left: Kind) -> Kind {
        if self.is_shift() { Kind::Int } else { left }
    }
}

/// A signed comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Equal,
    NotEqual,
    Less,
    GreaterOrEqual,
    Greater,
    LessOrEqual,
}

impl Condition {
    /// The condition that holds exactly when this one does not.
    pub const fn negated(self) -> Condition {
        match self {
            Condition::Equal => Condition::NotEqual,
            Condition::NotEqual => Condition::Equal,
            Condition::Less => Condition::GreaterOrEqual,
            Condition::GreaterOrEqual => Condition::Less,
            Condition::Greater => Condition::LessOrEqual,
            Condition::LessOrEqual => Condition::Greater,
        }
    }
}

/// What a conditional branch compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operands {
    IntWithZero,
    Ints,
    ReferenceWithNull,
    References,
}

impl Operands {
    pub const fn kind(self) -> Kind {
        if matches!(self, Operands::IntWithZero | Operands::Ints) { Kind::Int } else { Kind::Reference }
    }

    /// How many values the branch pops.
    pub const fn count(self) -> u32 {
        if matches!(self, Operands::Ints | Operands::References) { 2 } else { 1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    Virtual,
    Special,
    Static,
    Interface,
    Dynamic,
}

impl InvokeKind {
    pub const fn has_receiver(self) -> bool {
        !matches!(self, InvokeKind::Static | InvokeKind::Dynamic)
    }
}

/// A `tableswitch` or `lookupswitch`. Its cases stay in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch {
    pub default: Bci,
    pub case_count: u32,
    /// The first key of a `tableswitch`, whose keys are consecutive.
    pub first_key: Option<i32>,
    pub(crate) bci: Bci,
    /// Where the cases start in the code.
    pub(crate) cases: u32,
}

/// What an instruction does to the operand stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackEffect {
    pub popped_slots: u32,
    pub pushed: Option<Kind>,
}

impl Instruction {
    /// Whether execution may continue with the next instruction.
    pub const fn falls_through(&self) -> bool {
        !matches!(self, Instruction::Goto(_) | Instruction::Switch(_) | Instruction::Return(_) | Instruction::Throw)
    }

    /// Where the instruction may jump, with repeats. A switch gives its default first.
    pub fn jump_targets<'a>(&self, code: &'a Code) -> impl Iterator<Item = Bci> + use<'a> {
        let (first, switch) = match *self {
            Instruction::If { target, .. } | Instruction::Goto(target) => (Some(target), None),
            Instruction::Switch(switch) => (Some(switch.default), Some(switch)),
            _ => (None, None),
        };
        first.into_iter().chain(switch.into_iter().flat_map(|switch| switch.cases(code)).map(|(_, target)| target))
    }

    /// What the instruction pops and pushes. `Duplicate` and `Swap` report nothing: they rearrange slots of any kind.
    pub fn stack_effect(&self, pool: &ConstantPool) -> StackEffect {
        use Instruction::*;
        let (int, reference) = (Some(Kind::Int), Some(Kind::Reference));
        let (popped_slots, pushed) = match *self {
            Nop | Increment { .. } | Goto(_) | Duplicate { .. } | Swap => (0, None),
            Null | New(_) => (0, reference),
            Int(_) => (0, int),
            Long(_) => (0, Some(Kind::Long)),
            Float(_) => (0, Some(Kind::Float)),
            Double(_) => (0, Some(Kind::Double)),
            LoadConstant { index, .. } => (0, pool.loadable_kind(index)),
            Load { kind, .. } => (0, Some(kind)),
            Store { kind, .. } => (kind.slots(), None),
            ArrayLoad(element) => (2, element.kind()),
            ArrayStore(element) => (2 + element.slots(), None),
            ArrayLength | InstanceOf(_) => (1, int),
            Pop { slots } => (slots.into(), None),
            Binary(operator, kind) => (kind.slots() + operator.right_kind(kind).slots(), Some(kind)),
            Negate(kind) => (kind.slots(), Some(kind)),
            Convert { from, to } => (from.slots(), to.kind()),
            Compare { kind, .. } => (2 * kind.slots(), int),
            If { operands, .. } => (operands.count(), None),
            Switch(_) | Throw | MonitorEnter | MonitorExit => (1, None),
            Return(kind) => (kind.map_or(0, Kind::slots), None),
            GetStatic(index) => (0, pool.field_type(index).kind()),
            PutStatic(index) => (pool.field_type(index).slots(), None),
            GetField(index) => (1, pool.field_type(index).kind()),
            PutField(index) => (1 + pool.field_type(index).slots(), None),
            Invoke(kind, index) => {
                let types = MethodDescriptor::of(pool.call_descriptor(index));
                (u32::from(kind.has_receiver()) + types.parameter_slots(), types.result.kind())
            }
            NewPrimitiveArray(_) | NewReferenceArray(_) | CheckCast(_) => (1, reference),
            NewMultiArray { dimensions, .. } => (dimensions.into(), reference),
        };
        StackEffect { popped_slots, pushed }
    }

    /// Carries out `Duplicate` or `Swap` on a stack with one element a slot. Other instructions leave it alone.
    pub fn rearrange<T: Clone>(&self, stack: &mut Vec<T>) {
        let depth = stack.len();
        match *self {
            Instruction::Duplicate { slots, under } => {
                let (slots, under) = (usize::from(slots), usize::from(under));
                stack.extend_from_within(depth - slots..);
                stack[depth - slots - under..depth].rotate_right(slots);
            }
            Instruction::Swap => stack.swap(depth - 1, depth - 2),
            _ => {}
        }
    }
}
