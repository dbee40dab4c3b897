//! The body of a vectorized loop: straight-line steps that each work on all lanes at once.

use crate::{BinaryOp, Comparison, Kind, Location, Storage, UnaryOp, Writes};

/// The bytes in a vector register.
pub const VECTOR_BYTES: u32 = 32;

/// A run of array elements that a kernel reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stream {
    pub storage: Storage,
    /// Each trip takes the next element, and not the same one.
    pub advances: bool,
}

/// One step of a kernel. It names streams, scalars and earlier steps by their positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// One of the kernel's scalars, in every lane.
    Scalar(usize),
    /// An `int` that starts as one of the scalars, and to which each trip adds this.
    Counter(usize, i32),
    Load(usize),
    Store {
        stream: usize,
        value: usize,
    },
    Unary(UnaryOp, usize),
    Binary(BinaryOp, usize, usize),
    Shift(BinaryOp, usize, u8),
    /// All ones where the comparison holds. Its kind is the integer as wide as its operands.
    Compare(Comparison, usize, usize),
    /// By a comparison: if it holds, and if not.
    Select(usize, usize, usize),
}

/// What an [`Op::Kernel`](crate::Op::Kernel) does on each trip.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// How many trips run at once. If an `int` lane is narrower than 32 bits, only its low bits ever matter.
    pub lanes: u32,
    pub streams: Vec<Stream>,
    /// Each step, and the kind in its lanes.
    pub steps: Vec<(Step, Kind)>,
    pub reduction: Option<Reduction>,
}

/// How a kernel's result is folded from all of its trips.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    pub op: BinaryOp,
    /// The [`Step::Scalar`] that every lane starts from, which no other step uses.
    pub accumulator: usize,
    pub value: usize,
}

impl Step {
    /// The steps whose values this one reads.
    pub fn operands(self) -> impl Iterator<Item = usize> {
        let operands = match self {
            Step::Scalar(_) | Step::Counter(..) | Step::Load(_) => [None; 3],
            Step::Store { value: a, .. } | Step::Unary(_, a) | Step::Shift(_, a, _) => [Some(a), None, None],
            Step::Binary(_, a, b) | Step::Compare(_, a, b) => [Some(a), Some(b), None],
            Step::Select(mask, a, b) => [Some(mask), Some(a), Some(b)],
        };
        operands.into_iter().flatten()
    }
}

impl Kernel {
    /// How many streams there are registers for.
    pub const MAX_STREAMS: usize = 7;
    /// How many vector registers steps may use. The rest are the code generator's.
    pub const REGISTERS: u8 = 14;

    /// The memory that the kernel writes.
    pub fn writes(&self) -> Writes {
        let stored = self.steps.iter().filter_map(|(step, _)| match step {
            Step::Store { stream, .. } => Some(Writes::Only(Location::Elements(self.streams[*stream].storage))),
            _ => None,
        });
        stored.reduce(|a, b| if a == b { a } else { Writes::Mutable }).unwrap_or(Writes::Nothing)
    }

    /// A vector register for each step, if there are enough. A counter takes the next one too, for its increment.
    pub fn assign_registers(&self) -> Option<Vec<u8>> {
        let mut registers = vec![0; self.steps.len()];
        let mut next = 0;
        for (register, (step, _)) in registers.iter_mut().zip(&self.steps) {
            *register = next;
            next += match step {
                Step::Scalar(_) => 1,
                Step::Counter(..) => 2,
                _ => 0,
            };
            if next > Kernel::REGISTERS {
                return None;
            }
        }
        let mut last_use: Vec<usize> = (0..self.steps.len()).collect();
        for (position, (step, _)) in self.steps.iter().enumerate() {
            step.operands().for_each(|operand| last_use[operand] = position);
        }
        self.reduction.iter().for_each(|reduction| last_use[reduction.value] = usize::MAX);
        // A step may take the register of a value that it is the last to read.
        let mut busy_until = vec![0; usize::from(Kernel::REGISTERS - next)];
        for (position, (step, _)) in self.steps.iter().enumerate() {
            if !matches!(step, Step::Scalar(_) | Step::Counter(..) | Step::Store { .. }) {
                let free = busy_until.iter().position(|&until| until <= position)?;
                (registers[position], busy_until[free]) = (next + free as u8, last_use[position]);
            }
        }
        Some(registers)
    }
}
