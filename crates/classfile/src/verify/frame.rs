//! The types of the locals and operands at one instruction.

use super::{Checked, Hierarchy, Type, Types, require};
use crate::{Code, Kind};

pub(super) const BAD_OPERAND: &str = "Bad type on operand stack";

#[derive(Clone, Debug)]
pub(super) struct Frame {
    /// One element a slot. Locals past the end are [`Type::Top`], so that a frame costs only what is in it.
    pub locals: Vec<Type>,
    pub stack: Vec<Type>,
    /// A constructor has yet to call another, even if no slot still holds `this`.
    pub this_is_uninitialized: bool,
    pub max_stack: usize,
}

impl Frame {
    /// A frame from lists with one element a value.
    pub fn new(code: &Code, locals: &[Type], stack: &[Type]) -> Result<Frame, &'static str> {
        let mut frame = Frame {
            locals: locals.iter().flat_map(|local| local.slots()).collect(),
            stack: Vec::new(),
            this_is_uninitialized: locals.contains(&Type::UninitializedThis),
            max_stack: code.max_stack as usize,
        };
        require(frame.locals.len() <= code.max_locals as usize, "Local variable table overflow")?;
        stack.iter().try_for_each(|&operand| frame.push(operand))?;
        Ok(frame)
    }

    pub fn local(&self, local: usize) -> Type {
        self.locals.get(local).copied().unwrap_or(Type::Top)
    }

    /// The type of a local that must have this kind.
    pub fn load(&self, local: usize, kind: Kind) -> Result<Type, &'static str> {
        let value = self.local(local);
        let is_whole = !value.is_wide() || self.local(local + 1) == Type::SecondHalf;
        require(value.kind() == Some(kind) && is_whole, "Bad local variable type").and(Ok(value))
    }

    pub fn store(&mut self, local: usize, value: Type) {
        let end = local + value.slots().count();
        self.locals.resize(self.locals.len().max(end), Type::Top);
        if local > 0 && self.locals[local - 1].is_wide() {
            self.locals[local - 1] = Type::Top;
        }
        if self.local(end) == Type::SecondHalf {
            self.locals[end] = Type::Top;
        }
        self.locals.splice(local..end, value.slots());
    }

    pub fn push(&mut self, value: Type) -> Result<(), &'static str> {
        self.stack.extend(value.slots());
        self.check_depth()
    }

    pub fn check_depth(&self) -> Result<(), &'static str> {
        require(self.stack.len() <= self.max_stack, "Operand stack overflow")
    }

    /// Pops a value that must have this kind. A reference may be uninitialized.
    pub fn pop(&mut self, kind: Kind) -> Result<Type, &'static str> {
        let position = self.boundary(kind.slots() as usize)?;
        let value = self.stack[position];
        let is_whole = !kind.is_wide() || self.stack[position + 1] == Type::SecondHalf;
        self.stack.truncate(position);
        require(value.kind() == Some(kind) && is_whole, BAD_OPERAND).and(Ok(value))
    }

    /// The position `slots` below the top of the stack, which must not be inside a value.
    pub fn boundary(&self, slots: usize) -> Result<usize, &'static str> {
        let position = self.stack.len().checked_sub(slots).ok_or("Operand stack underflow")?;
        let splits = self.stack[position] == Type::SecondHalf || position > 0 && self.stack[position - 1].is_wide();
        require(!splits, BAD_OPERAND).and(Ok(position))
    }

    pub fn replace_all(&mut self, from: Type, to: Type) {
        self.locals.iter_mut().chain(&mut self.stack).filter(|slot| **slot == from).for_each(|slot| *slot = to);
    }

    /// Whether code that expects the other frame can run with this one.
    pub fn fits<H: Hierarchy>(&self, expected: &Frame, types: &mut Types<H>) -> Checked<bool, H> {
        if self.stack.len() != expected.stack.len() || self.this_is_uninitialized && !expected.this_is_uninitialized {
            return Ok(false);
        }
        let locals = expected.locals.iter().enumerate().map(|(local, to)| (self.local(local), to));
        for (from, &to) in locals.chain(self.stack.iter().copied().zip(&expected.stack)) {
            if from != to && !types.is_assignable(from, to)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Widens this frame to cover another path's, and says whether it changed.
    pub fn merge<H: Hierarchy>(&mut self, other: &Frame, types: &mut Types<H>) -> Checked<bool, H> {
        require(self.stack.len() == other.stack.len(), "Inconsistent stack height")?;
        let mut changed = other.this_is_uninitialized && !self.this_is_uninitialized;
        self.this_is_uninitialized |= changed;
        let locals = self.locals.iter_mut().enumerate().map(|(local, slot)| (slot, other.local(local)));
        for (slot, incoming) in locals.chain(self.stack.iter_mut().zip(other.stack.iter().copied())) {
            let merged = types.merge(*slot, incoming)?;
            changed |= std::mem::replace(slot, merged) != merged;
        }
        require(!self.stack.contains(&Type::Top), "Mismatched stack types")?;
        Ok(changed)
    }
}
