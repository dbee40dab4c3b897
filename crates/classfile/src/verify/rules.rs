//! What each instruction requires of a frame, and what it makes of it.

use super::frame::BAD_OPERAND;
use super::{Checked, Frame, Hierarchy, Type, Verifier, require};
use crate::{BasicType, Constant, Instruction, Kind, descriptor};

impl<H: Hierarchy> Verifier<'_, '_, H> {
    /// Pops a value that must be usable as `expected`, and returns its own type.
    pub(super) fn pop_as(&mut self, frame: &mut Frame, expected: Type) -> Checked<Type, H> {
        let value = frame.pop(expected.kind().ok_or(BAD_OPERAND)?)?;
        require(self.types.is_assignable(value, expected)?, BAD_OPERAND)?;
        Ok(value)
    }

    pub(super) fn apply(&mut self, instruction: Instruction, frame: &mut Frame) -> Checked<(), H> {
        use Instruction::*;
        let pool = &self.class.pool;
        match instruction {
            Null => frame.push(Type::Null)?,
            LoadConstant { index, .. } => frame.push(self.constant_type(index))?,
            Load { kind, local } => frame.push(frame.load(local as usize, kind)?)?,
            Store { kind, local } => frame.pop(kind).map(|value| frame.store(local as usize, value))?,
            Increment { local, .. } => frame.load(local as usize, Kind::Int).map(drop)?,
            ArrayLoad(element) => self.pop_element(frame, element).and_then(|value| Ok(frame.push(value)?))?,
            ArrayStore(element) => {
                // Which references an array accepts is checked when the store runs.
                self.pop_as(frame, element.kind().map_or(Type::Top, Type::of_kind))?;
                self.pop_element(frame, element)?;
            }
            ArrayLength => {
                let array = frame.pop(Kind::Reference)?;
                require(array == Type::Null || self.types.element_descriptor(array).is_some(), BAD_OPERAND)?;
                frame.push(Type::Int)?;
            }
            Pop { slots } => frame.stack.truncate(frame.boundary(slots.into())?),
            Duplicate { slots, under } => rearrange(frame, instruction, [slots, slots + under])?,
            Swap => rearrange(frame, instruction, [1, 2])?,
            Return(kind) => self.check_return(kind, frame)?,
            GetStatic(_) | PutStatic(_) | GetField(_) | PutField(_) => self.access_field(instruction, frame)?,
            Invoke(kind, index) => self.invoke(kind, index, frame)?,
            New(_) => {
                // An object from an earlier pass through here would be initialized along with the new one.
                let made = Type::Uninitialized(self.bci);
                require(!frame.stack.contains(&made), "Uninitialized object exists on backward branch")?;
                frame.replace_all(made, Type::Top);
                frame.push(made)?;
            }
            NewPrimitiveArray(element) => self.new_array(frame, 1, &format!("[{}", element.letter()))?,
            NewReferenceArray(index) => self.new_array(frame, 1, &descriptor::array_of(pool.class_name(index)))?,
            NewMultiArray { index, dimensions } => self.new_array(frame, dimensions, pool.class_name(index))?,
            Throw => {
                let throwable = self.types.named("java/lang/Throwable");
                self.pop_as(frame, throwable)?;
            }
            CheckCast(index) => {
                self.pop_as(frame, Type::OBJECT)?;
                frame.push(self.types.named(pool.class_name(index)))?;
            }
            InstanceOf(_) => {
                self.pop_as(frame, Type::OBJECT)?;
                frame.push(Type::Int)?;
            }
            Nop | Goto(_) | Int(_) | Long(_) | Float(_) | Double(_) => self.compute(instruction, frame, &[])?,
            Binary(operator, kind) => self.compute(instruction, frame, &[kind, operator.right_kind(kind)])?,
            Negate(kind) | Convert { from: kind, .. } => self.compute(instruction, frame, &[kind])?,
            Compare { kind, .. } => self.compute(instruction, frame, &[kind, kind])?,
            If { operands, .. } => {
                self.compute(instruction, frame, &[operands.kind(); 2][..operands.count() as usize])?
            }
            Switch(_) => self.compute(instruction, frame, &[Kind::Int])?,
            MonitorEnter | MonitorExit => self.compute(instruction, frame, &[Kind::Reference])?,
        }
        Ok(())
    }

    /// The rule for an instruction that cares only about its operands' kinds.
    fn compute(&self, instruction: Instruction, frame: &mut Frame, operands: &[Kind]) -> Result<(), &'static str> {
        operands.iter().rev().try_for_each(|&kind| frame.pop(kind).map(drop))?;
        instruction.stack_effect(&self.class.pool).pushed.map_or(Ok(()), |kind| frame.push(Type::of_kind(kind)))
    }

    fn constant_type(&mut self, index: u16) -> Type {
        let pool = &self.class.pool;
        match pool.get(index) {
            Constant::String { .. } => self.types.named("java/lang/String"),
            Constant::Class { .. } => self.types.named("java/lang/Class"),
            Constant::MethodHandle { .. } => self.types.named("java/lang/invoke/MethodHandle"),
            Constant::MethodType { .. } => self.types.named("java/lang/invoke/MethodType"),
            Constant::Dynamic { .. } => self.types.of_descriptor(pool.dynamic(index).descriptor),
            _ => pool.loadable_kind(index).map_or(Type::Top, Type::of_kind),
        }
    }

    /// Pops an index and an array that an instruction for `element` may use, and returns the type of its elements.
    fn pop_element(&mut self, frame: &mut Frame, element: BasicType) -> Checked<Type, H> {
        frame.pop(Kind::Int)?;
        let array = frame.pop(Kind::Reference)?;
        let actual = self.types.element_descriptor(array).map(BasicType::of);
        let fits = actual == Some(element) || element == BasicType::Byte && actual == Some(BasicType::Boolean);
        require(fits || array == Type::Null, BAD_OPERAND)?;
        Ok(match element {
            BasicType::Reference => self.types.reference_element(array).unwrap_or(Type::Null),
            _ => element.kind().map_or(Type::Top, Type::of_kind),
        })
    }

    fn new_array(&mut self, frame: &mut Frame, dimensions: u8, name: &str) -> Result<(), &'static str> {
        (0..dimensions).try_for_each(|_| frame.pop(Kind::Int).map(drop))?;
        frame.push(self.types.named(name))
    }

    fn check_return(&mut self, kind: Option<Kind>, frame: &mut Frame) -> Checked<(), H> {
        let declared = self.types.of_descriptor(descriptor::result(&self.method.descriptor));
        require(kind == declared.kind(), "Wrong return type in function")?;
        if let Some(kind) = kind {
            require(self.types.is_assignable(frame.pop(kind)?, declared)?, "Bad return type")?;
        }
        let is_premature = self.method.is_constructor() && frame.this_is_uninitialized;
        Ok(require(!is_premature, "Constructor must call super() or this() before return")?)
    }
}

/// `dup` and its kin cut the stack at two depths, neither of which may split a value.
fn rearrange(frame: &mut Frame, instruction: Instruction, cuts: [u8; 2]) -> Result<(), &'static str> {
    cuts.into_iter().try_for_each(|slots| frame.boundary(slots.into()).map(drop))?;
    instruction.rearrange(&mut frame.stack);
    frame.check_depth()
}
