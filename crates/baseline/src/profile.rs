//! Where each instruction's cell lies in a method's profile.

use sunda_abi::profile::{BranchCell, CallCell, HandleCell, ProfileHeader, TypeCell};
use sunda_classfile::{BasicType, Bci, ClassFile, Instruction, InvokeKind, Method, Polymorphic};

const COUNT_BYTES: u32 = size_of::<u32>() as u32;

/// What a cell holds, in terms of [`sunda_abi::profile`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellKind {
    Branch,
    /// A count for the default, then one for each case.
    Switch {
        cases: u32,
    },
    Call,
    /// A [`CallCell`] and then a [`TypeCell`].
    VirtualCall,
    /// A [`CallCell`] and then a [`HandleCell`].
    HandleCall,
    Type,
}

impl CellKind {
    fn of(class: &ClassFile, instruction: Instruction) -> Option<CellKind> {
        Some(match instruction {
            Instruction::If { .. } => CellKind::Branch,
            Instruction::Switch(switch) => CellKind::Switch { cases: switch.case_count },
            Instruction::CheckCast(_) | Instruction::InstanceOf(_) => CellKind::Type,
            Instruction::ArrayStore(BasicType::Reference) => CellKind::Type,
            Instruction::Invoke(kind, index) => match (kind, polymorphic(class, kind, index)) {
                (_, Some(Polymorphic::InvokeBasic | Polymorphic::Adapted)) => CellKind::HandleCall,
                (_, Some(Polymorphic::LinkToVirtual | Polymorphic::LinkToInterface)) => CellKind::VirtualCall,
                (InvokeKind::Virtual | InvokeKind::Interface, _) => CellKind::VirtualCall,
                _ => CellKind::Call,
            },
            _ => return None,
        })
    }

    fn size(self) -> u32 {
        (match self {
            CellKind::Branch => size_of::<BranchCell>(),
            CellKind::Switch { cases } => ((1 + cases) * COUNT_BYTES) as usize,
            CellKind::Call => size_of::<CallCell>(),
            CellKind::VirtualCall => size_of::<CallCell>() + size_of::<TypeCell>(),
            CellKind::HandleCall => size_of::<CallCell>() + size_of::<HandleCell>(),
            CellKind::Type => size_of::<TypeCell>(),
        }) as u32
    }

    /// Whether the cell starts with a [`CallCell`].
    pub fn is_call(self) -> bool {
        matches!(self, CellKind::Call | CellKind::VirtualCall | CellKind::HandleCall)
    }
}

/// How a call is signature polymorphic. With the wrong invoke instruction it is an ordinary call that fails to link.
pub(crate) fn polymorphic(class: &ClassFile, kind: InvokeKind, index: u16) -> Option<Polymorphic> {
    let form = (kind != InvokeKind::Dynamic).then(|| class.pool.member(index).polymorphic())??;
    let is_virtual = matches!(form, Polymorphic::InvokeBasic | Polymorphic::Adapted);
    // The methods that are expanded in place skip resolution, so their access check is made here.
    let is_accessible = form == Polymorphic::Adapted || class.name.starts_with("java/lang/invoke/");
    (is_accessible && kind == if is_virtual { InvokeKind::Virtual } else { InvokeKind::Static }).then_some(form)
}

/// The cell of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    pub bci: Bci,
    /// From the start of the profile.
    pub offset: u32,
    pub kind: CellKind,
}

/// The layout of every profile of a method: the header, the instructions' cells, then the handlers' counts.
#[derive(Clone, Debug)]
pub struct ProfileLayout {
    cells: Vec<Cell>,
    handlers: u32,
    size: u32,
}

impl ProfileLayout {
    /// Lays out the profile in one pass over the code.
    pub fn of(class: &ClassFile, method: &Method) -> ProfileLayout {
        let mut cells = Vec::new();
        let mut offset = size_of::<ProfileHeader>() as u32;
        for (bci, instruction) in method.code.iter().flat_map(|code| code.instructions()) {
            if let Some(kind) = CellKind::of(class, instruction) {
                cells.push(Cell { bci, offset, kind });
                offset += kind.size();
            }
        }
        cells.shrink_to_fit();
        let handler_count = method.code.as_ref().map_or(0, |code| code.handlers.len() as u32);
        ProfileLayout { cells, handlers: offset, size: offset + handler_count * COUNT_BYTES }
    }

    /// The bytes in a profile, which starts out zero but for its header's `method`.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The cell of the instruction at `bci`, if it is profiled.
    pub fn cell(&self, bci: Bci) -> Option<Cell> {
        self.cells.binary_search_by_key(&bci, |cell| cell.bci).ok().map(|position| self.cells[position])
    }

    /// Every cell, in bytecode order.
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// The cells of the calls, in bytecode order.
    pub fn calls(&self) -> impl Iterator<Item = Cell> {
        self.cells.iter().copied().filter(|cell| cell.kind.is_call())
    }

    /// The offset of the count for an entry of the exception table.
    pub fn handler(&self, position: usize) -> u32 {
        self.handlers + position as u32 * COUNT_BYTES
    }
}
