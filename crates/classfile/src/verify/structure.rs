//! The checks that need no types, made on every instruction, reachable or not.

use super::{Hierarchy, Verifier, require};
use crate::descriptor::{self, MAX_DIMENSIONS};
use crate::parse::version;
use crate::{Bci, Constant, Instruction, InvokeKind, Kind};

const BAD_CONSTANT: &str = "Illegal type at constant pool entry";

impl<H: Hierarchy> Verifier<'_, '_, H> {
    /// Returns, for each byte of the code, whether an instruction starts there.
    pub(super) fn check_structure(&mut self) -> Result<Vec<bool>, &'static str> {
        let mut starts = vec![false; self.code.bytes.len()];
        while let Some(start) = starts.get_mut(self.bci as usize) {
            *start = true;
            self.bci = self.code.try_decode(self.bci).ok_or("Bad instruction")?.1;
        }
        let is_start = |bci: Bci| starts.get(bci as usize) == Some(&true);
        for (bci, instruction) in self.code.instructions() {
            self.bci = bci;
            require(instruction.jump_targets(self.code).all(is_start), "Illegal target of jump or branch")?;
            self.check_operands(instruction)?;
        }
        let is_range = |start, end| is_start(start) && (is_start(end) || end as usize == starts.len());
        for handler in &self.code.handlers {
            require(is_range(handler.start, handler.end), "Illegal exception table range")?;
            require(is_start(handler.target), "Illegal exception table handler")?;
        }
        for variable in self.code.local_variables.iter().filter(|_| self.class.major_version >= version::JAVA_7) {
            require(is_range(variable.start, variable.end), "Illegal local variable table range")?;
        }
        Ok(starts)
    }

    /// How many dimensions a class constant has.
    fn dimensions(&self, index: u16) -> Result<usize, &'static str> {
        require(matches!(self.class.pool.get(index), Constant::Class { .. }), BAD_CONSTANT)?;
        Ok(descriptor::dimensions(self.class.pool.class_name(index)))
    }

    fn check_operands(&self, instruction: Instruction) -> Result<(), &'static str> {
        use Instruction::*;
        let pool = &self.class.pool;
        let check_local = |end: u32| require(end <= self.code.max_locals, "Illegal local variable number");
        match instruction {
            Load { kind, local } | Store { kind, local } => check_local(local + kind.slots()),
            Increment { local, .. } => check_local(local + 1),
            LoadConstant { index, wide } => {
                let too_old =
                    matches!(pool.get(index), Constant::Class { .. }) && self.class.major_version < version::JAVA_5;
                require(pool.loadable_kind(index).map(Kind::is_wide) == Some(wide) && !too_old, BAD_CONSTANT)
            }
            Switch(switch) => {
                let padding = &self.code.bytes[self.bci as usize + 1..(self.bci as usize + 1).next_multiple_of(4)];
                let is_padded = self.class.major_version >= version::JAVA_7 || padding.iter().all(|&byte| byte == 0);
                require(is_padded, "Nonzero padding byte in lookupswitch or tableswitch")?;
                let is_ascending = switch.cases(self.code).is_sorted_by(|lower, upper| lower.0 < upper.0);
                require(is_ascending, "Bad lookupswitch instruction")
            }
            GetStatic(index) | PutStatic(index) | GetField(index) | PutField(index) => {
                require(matches!(pool.get(index), Constant::Field { .. }), BAD_CONSTANT)?;
                require(self.dimensions(pool.member(index).class_index)? == 0, BAD_CONSTANT)
            }
            Invoke(kind, index) => self.check_invoke(kind, index),
            New(index) => require(self.dimensions(index)? == 0, "Illegal new instruction"),
            NewReferenceArray(index) => {
                require(self.dimensions(index)? < MAX_DIMENSIONS, "Array with too many dimensions")
            }
            NewMultiArray { index, dimensions } => {
                let allowed = 1..=self.dimensions(index)?;
                require(allowed.contains(&dimensions.into()), "Illegal dimension in multianewarray instruction")
            }
            CheckCast(index) | InstanceOf(index) => self.dimensions(index).map(drop),
            _ => Ok(()),
        }
    }

    fn check_invoke(&self, kind: InvokeKind, index: u16) -> Result<(), &'static str> {
        let pool = &self.class.pool;
        let name = match (kind, pool.get(index)) {
            (InvokeKind::Dynamic, Constant::InvokeDynamic { .. }) => pool.dynamic(index).name,
            (InvokeKind::Interface, Constant::InterfaceMethod { .. })
            | (InvokeKind::Virtual | InvokeKind::Special | InvokeKind::Static, Constant::Method { .. }) => {
                pool.member(index).name
            }
            (InvokeKind::Special | InvokeKind::Static, Constant::InterfaceMethod { .. })
                if self.class.major_version >= version::JAVA_8 =>
            {
                pool.member(index).name
            }
            _ => return Err(BAD_CONSTANT),
        };
        let is_construction = kind == InvokeKind::Special && &**name == "<init>";
        require(is_construction || !name.starts_with('<'), "Illegal call to internal method")?;

        let slots = Instruction::Invoke(kind, index).stack_effect(pool).popped_slots;
        let slots = u8::try_from(slots).or(Err("Too many arguments in method signature"))?;
        let extra_operands = &self.code.bytes[self.bci as usize + 3..];
        match kind {
            InvokeKind::Interface => {
                require(extra_operands.starts_with(&[slots, 0]), "Inconsistent args count operand in invokeinterface")
            }
            InvokeKind::Dynamic => require(
                extra_operands.starts_with(&[0, 0]),
                "Third and fourth operand bytes of invokedynamic must be zero",
            ),
            _ => Ok(()),
        }
    }
}
