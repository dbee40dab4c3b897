//! The operations, and what each one means.

use std::rc::Rc;

use sunda_abi::{Helper, Leaf};

use crate::{
    Access, ClassId, Frame, Kernel, Kind, Layout, Location, MemoryOrder, MethodId, ObjectId, ObjectState, Speculation,
    Storage,
};

/// What a node does. Each variant lists its inputs in brackets; one marked `?` may be [`NONE`](crate::NodeId::NONE).
///
/// `control`, `anchor` and `memory` inputs only order nodes, and a schedule has already honoured them. A *condition*
/// is an `int` that is zero or one. No operation checks anything that its description does not mention: null checks,
/// range checks and the like are [`Op::Guard`]s before it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
pub enum Op {
    // The first node of a block.
    /// `[]`
    Start,
    /// `[control...]`: where paths join.
    Merge,
    /// `[entry, back edge]`: a loop's header, which runs `trips` times an entry. Every loop is reducible.
    Loop { trips: Weight },
    /// `[branch]`: a successor of an [`Op::If`] (0 when true, 1 when false) or of an [`Op::Switch`].
    Successor(u32),
    /// `[call]`: a call that [`catches`](Call::catches) has returned. This node, not the call, is the result.
    Returned,
    /// `[call]`: a call that catches has thrown. This node is the exception.
    Caught,

    // The last node of a block. A block without one continues at its only successor, a merge or a loop.
    /// `[control, condition]`
    If { probability: Weight },
    /// `[control, int]`
    Switch(Rc<Switch>),
    /// `[control, value?]`: the value is already narrowed to the method's return type, and locks are released.
    Return,
    /// `[control, exception]`: throws to the caller, never to a handler in this graph. The exception is not null.
    Unwind,
    /// `[control, state]`: a guard that always fails.
    Deoptimize(Speculation),
    /// `[control]`: follows a call that always throws.
    Unreachable,

    // Fixed nodes.
    /// `[control, state, arguments...]`. It ends its block if it catches.
    ///
    /// The state gives the frames for a stack walk. If the code was invalidated meanwhile, a state that is
    /// [`InCall`](crate::Resume::InCall) resumes with the call's result, any other resumes as it says, and either
    /// resumes by throwing if the call threw and catches.
    Call(Rc<Call>),
    /// `[control, state, condition]`: unless the condition is `expected`, notes that the speculation failed,
    /// invalidates the code and deoptimizes. Many guards share one state, and can share one exit.
    Guard { expected: bool, speculation: Speculation },
    /// `[control, state]`: the state that guards and allocations resume at, until the next side effect. It makes no
    /// code, and a finished graph has none.
    Checkpoint,
    /// `[control, state]`: checks the stack limit and stops at a safepoint. The first follows the parameters.
    Poll,
    /// `[control, state]`: a zeroed instance of an initialized class. If memory has run out, or the code was
    /// invalidated on the slow path, it deoptimizes to the state, from which baseline code allocates again.
    New { class: ClassId, size: u32 },
    /// `[control, state, class, length]`: as [`Op::New`], for an array. The length is not negative, but may be huge.
    NewArray(Storage),
    /// `[control, state, value]`: `Integer.valueOf` and its kin. A finished graph has none.
    Box(Rc<Layout>),
    /// `[control, memory, base?, index?, value]`
    Store(Access, MemoryOrder),
    /// `[control, base?, index?]`: a load that stays in place, and must not be merged with any other.
    OrderedLoad(Access, MemoryOrder),
    /// `[control, base?, index?, value, expected?]`: a sequentially consistent update.
    Atomic(Access, AtomicOp),
    /// `[control]`
    Fence(MemoryOrder),
    /// `[control, state, object]`: the state is that *after* locking.
    MonitorEnter,
    /// `[control, object]`: this thread holds the lock. It never throws or stops at a safepoint.
    MonitorExit,
    /// `[control, source, source index, target, target index, length]`: moves elements, as `memmove` does, and dirties
    /// cards for references. Bounds and types are already checked; the length may be zero.
    ArrayCopy(Storage),
    /// `[control, trips, (array, first index)..., scalars...]`: a vectorized loop, and the value that it folds. The trips
    /// are a positive multiple of its lanes, and its elements are all in bounds.
    Kernel(Rc<Kernel>),
    /// `[control, arguments...]`: a C function that may read any memory. References are passed as addresses.
    LeafCall(Leaf, Writes),
    /// `[control, value]`: the value is computed, and a reference stays reachable at every safepoint before this.
    KeepAlive,

    // Floating nodes.
    /// `[]`: the n-th argument, counting the receiver, or the n-th word of an on-stack replacement buffer. A schedule
    /// puts those that are live right after the start.
    Parameter(u32),
    /// `[]`: in no block; make it wherever it is used.
    Constant(Constant),
    /// `[merge or loop, value...]`: one value for each predecessor, in order.
    Phi,
    /// `[value]`
    Unary(UnaryOp),
    /// `[left, right]`, of one kind but for shift counts, which are `int`s.
    Binary(BinaryOp),
    /// `[anchor, dividend, divisor]`: Java's `/` or `%` of integers. The divisor is not zero, but `MIN / -1` must wrap.
    Divide { remainder: bool },
    /// `[left, right]`, of one kind: a condition.
    Compare(Comparison),
    /// `[condition, if true, if false]`
    Select,
    /// `[arguments...]`: a C function of its arguments alone.
    PureCall(Leaf),
    /// `[origin, anchor, memory, base?, index?]`: a plain load. It was asked for at `origin`, is safe from `anchor`
    /// on, and sees what `memory` left, so it may run anywhere after those two and no later than its origin.
    Load(Access),
    /// `[anchor, array]`
    ArrayLength,
    /// `[anchor, object]`: the address of the object's class, as an `int`.
    ClassOf,
    /// `[anchor, class]`: a word of a class's header.
    ClassPart(ClassPart),
    /// `[class]`: the condition that the class is a subtype of this one. `depth` is this class's index in every
    /// [`display`](sunda_abi::ClassHeader::display), if it has one.
    IsSubtypeOf { class: ClassId, depth: Option<u8> },
    /// `[class, supertype]`: the same, when the supertype is only known at run time.
    IsSubtype,
    /// `[]`: the `java.lang.Thread`.
    CurrentThread,
    /// `[value]`: the condition that the value has folded to a constant. A finished graph has none.
    IsConstant,

    // States, which are in no block. Read them through `Graph::resumption`.
    /// `[parent?, lock?, locals?..., stack?..., object states...]`
    FrameState(Frame),
    /// `[]`: stands in a state for an object that escape analysis removed.
    VirtualObject(u32),
    /// `[existing?, values...]`: the contents of a virtual object.
    ObjectState(ObjectState),
}

/// A non-negative `f32` that can be hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Weight(u32);

impl Weight {
    /// Wraps a probability or a frequency.
    pub const fn new(value: f32) -> Weight {
        Weight(value.to_bits())
    }

    /// The number.
    pub const fn get(self) -> f32 {
        f32::from_bits(self.0)
    }
}

/// A value known at compile time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Int(i32),
    Long(i64),
    /// The bits of a `float`.
    Float(u32),
    /// The bits of a `double`.
    Double(u64),
    Null,
    Object(ObjectId),
    /// The address of a class's header, as an `int`.
    Class(ClassId),
}

impl Constant {
    /// What a new field of this kind holds.
    pub const fn zero(kind: Kind) -> Constant {
        match kind {
            Kind::Int => Constant::Int(0),
            Kind::Long => Constant::Long(0),
            Kind::Float => Constant::Float(0),
            Kind::Double => Constant::Double(0),
            Kind::Reference => Constant::Null,
        }
    }
}

/// An operation on one number. The result has the operand's kind unless the variant says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// Of a `float` or `double`. Integers are subtracted from zero.
    Negate,
    /// Of any number. The least integer is its own.
    Abs,
    Sqrt,
    Floor,
    Ceil,
    /// Rounds to the nearest whole number, ties to even.
    Rint,
    /// Gives an `int`.
    LeadingZeros,
    /// Gives an `int`.
    TrailingZeros,
    /// Gives an `int`.
    BitCount,
    ReverseBytes,
    /// Sign-extends the low 8 bits of an `int`.
    ToByte,
    /// Sign-extends the low 16 bits of an `int`.
    ToShort,
    /// Java's cast to another kind: to an integer it saturates, and NaN gives zero.
    Convert(Kind),
    /// The same bits as another kind of the same size.
    Reinterpret(Kind),
}

/// An operation on two numbers, with Java's meaning: integers wrap, and shift counts are masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// Of `float`s or `double`s. See [`Op::Divide`] for integers.
    Div,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    UnsignedShiftRight,
    RotateLeft,
    /// As `Math.min`: NaN wins, and -0.0 is less than 0.0.
    Min,
    Max,
    /// The high half of the signed product of `long`s.
    MulHigh,
    UnsignedMulHigh,
}

/// A comparison. Each is false if an operand is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// Of any kind.
    Equal,
    /// Of signed integers, `float`s or `double`s.
    Less,
    /// Of `float`s or `double`s. For integers it is folded to a negated [`Comparison::Less`].
    LessOrEqual,
    /// Of unsigned integers.
    Below,
}

/// What an [`Op::Atomic`] does. Storage is an integer of any size, or a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    /// Stores the value if memory holds `expected`, and gives what memory held.
    CompareAndExchange,
    /// Stores the value, and gives what memory held.
    Exchange,
    /// Adds the value, and gives what memory held.
    Add,
}

/// A word of a [`ClassHeader`](sunda_abi::ClassHeader) that never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClassPart {
    /// The `java.lang.Class`.
    Mirror,
    /// The element class of an array of references, and zero for any other class.
    ElementClass,
}

/// The cases of an [`Op::Switch`]. Successor 0 is the default.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Switch {
    /// Each key, in ascending order, and its successor.
    pub cases: Vec<(i32, u32)>,
    /// The probability of each successor.
    pub probabilities: Vec<Weight>,
}

/// What an [`Op::Call`] calls. Its signature is the kinds of its arguments and of [`Call::result`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallTarget {
    /// The method's [`entry`](sunda_abi::MethodHeader::entry).
    Direct(MethodId),
    /// What the receiver, which is not null, selects by the method's [`Dispatch`](sunda_abi::Dispatch). If `interface`
    /// is given and the receiver does not implement it, the call throws through `ThrowIncompatibleReceiver`.
    Dispatch { method: MethodId, interface: Option<ClassId> },
    /// The method whose header's address is the last argument, an `int` that is not passed on.
    Indirect,
    /// Nothing if the class is [`initialized`](sunda_abi::ClassHeader::initialized), else `Helper::InitializeClass`.
    InitializeClass(ClassId),
    /// `Helper::NewMultiArray` of this class. The arguments are the lengths, outermost first.
    NewMultiArray(ClassId),
    /// A helper, with its arguments as the ABI lists them.
    Helper(Helper),
}

/// A call that may do anything, collecting and throwing included.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub target: CallTarget,
    pub result: Option<Kind>,
    /// The call has an [`Op::Returned`] and an [`Op::Caught`]. Otherwise an exception leaves this compiled frame.
    pub catches: bool,
    /// Whether the callee may write trusted final fields.
    pub constructs: bool,
    /// The inliner's number for the call site, if it may yet be inlined.
    pub site: Option<u32>,
}

/// Which memory a node may change, or make other threads' changes to visible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Writes {
    Nothing,
    Only(Location),
    /// Every location but trusted final fields.
    Mutable,
    Everything,
}

impl Op {
    /// The name of the variant.
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Whether its value is an object that did not exist before.
    pub const fn is_new(&self) -> bool {
        matches!(self, Op::New { .. } | Op::NewArray(_))
    }

    /// Whether it may allocate its value. A box may come from a cache instead.
    pub const fn allocates(&self) -> bool {
        self.is_new() || matches!(self, Op::Box(_))
    }

    /// Whether the node starts a block.
    pub const fn starts_block(&self) -> bool {
        matches!(self, Op::Start | Op::Merge | Op::Loop { .. } | Op::Successor(_) | Op::Returned | Op::Caught)
    }

    /// Whether control leaves the graph at this node.
    pub const fn is_exit(&self) -> bool {
        matches!(self, Op::Return | Op::Unwind | Op::Deoptimize(_) | Op::Unreachable)
    }

    /// Whether the node ends a block.
    pub fn ends_block(&self) -> bool {
        match self {
            Op::Call(call) => call.catches,
            _ => self.is_exit() || matches!(self, Op::If { .. } | Op::Switch(_)),
        }
    }

    /// Whether the node is part of a state.
    pub const fn is_state(&self) -> bool {
        matches!(self, Op::FrameState(_) | Op::VirtualObject(_) | Op::ObjectState(_))
    }

    /// Whether the node is part of the control flow.
    pub const fn is_fixed(&self) -> bool {
        !self.is_state()
            && !matches!(
                self,
                Op::Parameter(_)
                    | Op::Constant(_)
                    | Op::Phi
                    | Op::Unary(_)
                    | Op::Binary(_)
                    | Op::Divide { .. }
                    | Op::Compare(_)
                    | Op::Select
                    | Op::PureCall(_)
                    | Op::Load(_)
                    | Op::ArrayLength
                    | Op::ClassOf
                    | Op::ClassPart(_)
                    | Op::IsSubtypeOf { .. }
                    | Op::IsSubtype
                    | Op::CurrentThread
                    | Op::IsConstant
            )
    }

    /// Whether input 1 is a state.
    pub const fn has_state(&self) -> bool {
        matches!(
            self,
            Op::Deoptimize(_)
                | Op::Call(_)
                | Op::Guard { .. }
                | Op::Checkpoint
                | Op::Poll
                | Op::New { .. }
                | Op::NewArray(_)
                | Op::Box(_)
                | Op::MonitorEnter
        )
    }

    /// How many inputs come before the operands: control, anchor, memory and state.
    pub const fn first_operand(&self) -> usize {
        match self {
            Op::Merge | Op::Loop { .. } => usize::MAX,
            Op::Load(_) => 3,
            Op::Store(..) => 2,
            Op::Phi | Op::Divide { .. } | Op::ArrayLength | Op::ClassOf | Op::ClassPart(_) => 1,
            _ if self.has_state() => 2,
            _ if self.is_fixed() => 1,
            _ => 0,
        }
    }

    /// The memory that the node defines.
    pub fn writes(&self) -> Writes {
        use MemoryOrder::{Acquire, Volatile};
        match self {
            Op::Call(call) if call.constructs => Writes::Everything,
            Op::Store(access, Volatile) | Op::Atomic(access, _) if access.location.is_final() => Writes::Everything,
            Op::Call(_) | Op::Atomic(..) | Op::MonitorEnter => Writes::Mutable,
            Op::Store(_, Volatile) | Op::OrderedLoad(_, Acquire | Volatile) | Op::Fence(Acquire | Volatile) => {
                Writes::Mutable
            }
            Op::Store(access, _) if access.location == Location::Any => Writes::Mutable,
            Op::Store(access, _) => Writes::Only(access.location),
            Op::ArrayCopy(storage) => Writes::Only(Access::element(*storage).location),
            Op::LeafCall(_, writes) => *writes,
            Op::Kernel(kernel) => kernel.writes(),
            _ => Writes::Nothing,
        }
    }

    /// Whether running the node twice differs from running it once, so that no guard may resume from before it.
    pub fn has_side_effect(&self) -> bool {
        match self {
            Op::LeafCall(..) | Op::Kernel(_) => self.writes() != Writes::Nothing,
            Op::Call(_) | Op::Store(..) | Op::Atomic(..) | Op::ArrayCopy(_) | Op::MonitorEnter | Op::MonitorExit => {
                true
            }
            _ => false,
        }
    }
}
