//! Resolving an instruction to the [`Slot`] that machine code reads.
//!
//! Instructions of a class that use one constant in one way share a slot. Code is never patched.

use std::sync::atomic::Ordering;

use sunda_abi::Slot;
use sunda_classfile::{BasicType, Bci, Instruction, InvokeKind, Polymorphic};

use super::constant::constant_cell;
use super::lookup::{class_at, field_at, method_at, select_special};
use super::messages::method_name;
use super::{LinkError, Linked, Reach, dynamic, incompatible, repeat_error, synthetic};
use crate::class;
use crate::class::{Class, Field, Method};
use crate::exception::{Failure, Thrown, Throws};
use crate::machine::MetadataSpace;

/// The first version of class file in which only an initializer may assign a final field.
const STRICT_FINALS_VERSION: u16 = 53;

/// What decides which instructions share a slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum SlotKey {
    Field {
        index: u16,
        is_static: bool,
        writes: bool,
        in_initializer: bool,
    },
    Call(InvokeKind, u16),
    /// Each `invokedynamic` is a call site of its own.
    CallSite {
        method: u32,
        bci: Bci,
    },
    Instantiate(u16),
    ArrayOf(u16),
    PrimitiveArray(BasicType),
    Class(u16),
    Constant(u16),
}

/// An instruction that has a symbolic reference.
#[derive(Clone, Copy)]
pub struct Site {
    pub method: &'static Method,
    pub bci: Bci,
    pub instruction: Instruction,
}

/// A slot, and the class that must be initialized before it is used.
type Resolution = (Slot, Option<&'static Class>);

fn plain(value: u32) -> Resolution {
    (Slot { value, extra: 0 }, None)
}

impl Site {
    /// The instruction at `bci` of a method with code.
    pub fn at(method: &'static Method, bci: Bci) -> Site {
        let code = method.info.code.as_ref().expect("a method with instructions has code");
        Site { method, bci, instruction: code.decode(bci).0 }
    }

    fn key(&self) -> SlotKey {
        let field = |index, is_static, writes| {
            let in_initializer = writes && self.method.name() == if is_static { "<clinit>" } else { "<init>" };
            SlotKey::Field { index, is_static, writes, in_initializer }
        };
        match self.instruction {
            Instruction::GetField(index) => field(index, false, false),
            Instruction::PutField(index) => field(index, false, true),
            Instruction::GetStatic(index) => field(index, true, false),
            Instruction::PutStatic(index) => field(index, true, true),
            Instruction::Invoke(InvokeKind::Dynamic, _) => {
                SlotKey::CallSite { method: self.method.address(), bci: self.bci }
            }
            Instruction::Invoke(kind, index) => SlotKey::Call(kind, index),
            Instruction::New(index) => SlotKey::Instantiate(index),
            Instruction::NewReferenceArray(index) => SlotKey::ArrayOf(index),
            Instruction::NewPrimitiveArray(basic) => SlotKey::PrimitiveArray(basic),
            Instruction::NewMultiArray { index, .. }
            | Instruction::CheckCast(index)
            | Instruction::InstanceOf(index) => SlotKey::Class(index),
            Instruction::LoadConstant { index, .. } => SlotKey::Constant(index),
            other => unreachable!("{other:?} has no symbolic reference"),
        }
    }

    /// The address of the instruction's slot.
    pub fn slot_address(&self) -> u32 {
        let holder = self.method.holder();
        let mut slots = holder.resolutions.slots.lock();
        *slots.entry(self.key()).or_insert_with(|| holder.domain.allocate_metadata(size_of::<Slot>()))
    }

    /// The slot, if running code has filled it.
    pub fn filled(&self) -> Option<Slot> {
        let address = *self.method.holder().resolutions.slots.lock().get(&self.key())?;
        Some(Slot::from_bits(MetadataSpace::wide_word(address).load(Ordering::Acquire))).filter(|slot| slot.value != 0)
    }

    /// The resolution and any class to initialize first, if finding them takes no loading or Java code.
    pub fn peek(&self) -> Option<Resolution> {
        self.filled().map(|slot| (slot, None)).or_else(|| self.compute(Reach::LoadedOnly).ok())
    }

    /// The slot, if baseline code may embed it before the instruction has ever run.
    pub(crate) fn known_early(&self) -> Option<Slot> {
        let (slot, to_initialize) = self.peek()?;
        // A static method runs only once its class is initialized, or on the thread that is initializing it.
        let is_ready =
            |class: &Class| class.is_initialized() || (self.method.is_static() && class == self.method.holder());
        to_initialize.is_none_or(is_ready).then_some(slot)
    }

    /// Resolves the instruction for the thread that is executing it, and fills the slot if the answer is final.
    pub fn resolve(&self) -> Throws<Slot> {
        let (slot, to_initialize) = self.compute(Reach::Load)?;
        to_initialize.map_or(Ok(()), Class::initialize)?;
        if to_initialize.is_some_and(|class| !class.is_initialized()) {
            return Ok(slot);
        }
        // Of threads that race to link a call site, the first decides for all.
        let cell = MetadataSpace::wide_word(self.slot_address());
        Ok(cell
            .compare_exchange(0, slot.to_bits(), Ordering::AcqRel, Ordering::Acquire)
            .map_or_else(Slot::from_bits, |_| slot))
    }

    fn compute(&self, reach: Reach) -> Linked<Resolution> {
        let from = self.method.holder();
        Ok(match self.key() {
            SlotKey::Field { index, is_static, writes, in_initializer } => {
                let field = field_at(from, index, reach)?;
                self.check_field_use(field, is_static, writes, in_initializer)?;
                let value = if is_static { field.static_address() } else { field.offset() };
                (Slot { value, extra: field.flags().is_volatile().into() }, is_static.then(|| field.holder()))
            }
            SlotKey::Call(kind, index) => self.call(kind, index, reach)?,
            SlotKey::CallSite { .. } if reach == Reach::LoadedOnly => return Err(LinkError::NotLoaded),
            SlotKey::CallSite { .. } => (self.call_site()?, None),
            SlotKey::Instantiate(index) => {
                let class = class_at(from, index, reach)?;
                if class.flags.is_abstract() || class.is_interface() {
                    return Err(Failure::new("java/lang/InstantiationError", class.external_name()).into());
                }
                (Slot { value: class.address(), extra: class.header().instance_size }, Some(class))
            }
            SlotKey::ArrayOf(index) => plain(class_at(from, index, reach)?.array().address()),
            SlotKey::PrimitiveArray(basic) => plain(Class::primitive(basic).array().address()),
            SlotKey::Class(index) => plain(class_at(from, index, reach)?.address()),
            SlotKey::Constant(index) => plain(constant_cell(from, index, reach)?),
        })
    }

    fn check_field_use(&self, field: &Field, is_static: bool, writes: bool, in_initializer: bool) -> Linked<()> {
        let from = self.method.holder();
        let kind = if is_static { "static" } else { "non-static" };
        let name = || format!("{}.{}", field.holder().external_name(), field.name());
        if field.is_static() != is_static {
            return incompatible(format!("Expected {kind} field {}", name()));
        }
        let origin = if !writes || !field.flags().is_final() {
            return Ok(());
        } else if field.holder() != from {
            format!("class ({}) than the field's declaring class", from.external_name())
        } else if !in_initializer && self.method.file().major_version >= STRICT_FINALS_VERSION {
            let initializer = if is_static { "<clinit>" } else { "<init>" };
            format!("method ({}) than the initializer method {initializer} ", self.method.name())
        } else {
            return Ok(());
        };
        let message = format!("Update to {kind} final field {} attempted from a different {origin}", name());
        Err(Failure::new("java/lang/IllegalAccessError", message).into())
    }

    fn call(&self, kind: InvokeKind, index: u16, reach: Reach) -> Linked<Resolution> {
        let from = self.method.holder();
        let member = self.method.file().pool.member(index);
        let resolved = method_at(from, index, reach)?;
        if resolved.is_static() != (kind == InvokeKind::Static) {
            let expected = if resolved.is_static() { "Expecting non-static" } else { "Expected static" };
            return incompatible(format!("{expected} method '{}'", method_name(resolved)));
        }
        let named = class_at(from, member.class_index, reach)?;
        Ok(match (member.polymorphic(), kind) {
            (Some(_), _) if reach == Reach::LoadedOnly => return Err(LinkError::NotLoaded),
            (Some(Polymorphic::LinkToNative), _) => plain(synthetic::downcall(member.descriptor)?.address()),
            (Some(_), _) => (dynamic::link_polymorphic_call(from, resolved, member.descriptor)?, None),
            (None, InvokeKind::Static) => (plain(resolved.address()).0, Some(resolved.holder())),
            (None, InvokeKind::Special) => {
                // The verifier treats interfaces as `Object`, so cannot vouch for this receiver.
                let checks_receiver = from.is_interface() && !resolved.info.is_constructor();
                let value = select_special(from, named, resolved)?.address();
                (Slot { value, extra: if checks_receiver { from.address() } else { 0 } }, None)
            }
            (None, InvokeKind::Interface) => (Slot { value: resolved.address(), extra: named.address() }, None),
            (None, _) => plain(resolved.address()),
        })
    }

    fn call_site(&self) -> Throws<Slot> {
        let Instruction::Invoke(_, index) = self.instruction else { unreachable!("a call site is an invoke") };
        let (from, slot) = (self.method.holder(), self.slot_address());
        let failed = from.resolutions.failed_sites.lock().get(&slot).copied();
        if let Some(error) = failed {
            return Err(repeat_error(error));
        }
        dynamic::link_call_site(from, index).or_else(|thrown| {
            let error = thrown.catch_if(class!("java/lang/LinkageError"))?;
            let cell = from.domain.keep(error);
            from.resolutions.failed_sites.lock().insert(slot, cell);
            Err(Thrown::new(error))
        })
    }
}
