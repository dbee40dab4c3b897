//! Java values in Rust, and calls from Rust into Java.

use std::sync::atomic::Ordering;

use sunda_classfile::BasicType;

use crate::class::{Class, Method};
use crate::exception::{Thrown, Throws, throw, throw_null_pointer, throw_stack_overflow};
use crate::machine::MachineCall;
use crate::object::{Handle, new_instance};
use crate::thread::Thread;
use crate::vm;

/// A value as the operand stack holds it: `boolean` to `short` are `Int`s.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Object(Option<Handle>),
    Void,
}

macro_rules! conversions {
    ($($source:ty => $variant:ident,)*) => {
        $(impl From<$source> for Value {
            #[inline]
            fn from(value: $source) -> Value {
                Value::$variant(value.into())
            }
        })*
    };
}

conversions! {
    bool => Int, i8 => Int, u16 => Int, i16 => Int, i32 => Int, i64 => Long, f32 => Float, f64 => Double,
    Handle => Object, Option<Handle> => Object,
}

impl From<&Class> for Value {
    fn from(class: &Class) -> Value {
        class.mirror().into()
    }
}

impl Value {
    pub const NULL: Value = Value::Object(None);

    /// The value of type `basic` in the low bits of a register or slot.
    #[inline]
    pub fn from_bits(bits: u64, basic: BasicType) -> Value {
        match basic {
            BasicType::Boolean => (bits as u8 != 0).into(),
            BasicType::Byte => (bits as i8).into(),
            BasicType::Char => (bits as u16).into(),
            BasicType::Short => (bits as i16).into(),
            BasicType::Int => (bits as i32).into(),
            BasicType::Long => (bits as i64).into(),
            BasicType::Float => f32::from_bits(bits as u32).into(),
            BasicType::Double => f64::from_bits(bits).into(),
            BasicType::Reference => Handle::from_address(bits as u32).into(),
            BasicType::Void => Value::Void,
        }
    }

    /// The value as a register holds it. For an object, that is good until the next safepoint.
    #[inline]
    pub fn to_bits(self) -> u64 {
        match self {
            Value::Int(value) => (value as u32).into(),
            Value::Long(value) => value as u64,
            Value::Float(value) => value.to_bits().into(),
            Value::Double(value) => value.to_bits(),
            Value::Object(object) => Handle::address_of(object).into(),
            Value::Void => 0,
        }
    }

    /// The object, if this is one.
    pub fn object(self) -> Option<Handle> {
        if let Value::Object(object) = self { object } else { None }
    }

    /// Reads a field or element of type `basic`.
    pub fn load(base: Handle, offset: u32, basic: BasicType) -> Value {
        let bits = match basic.size_shift() {
            0 => base.get::<u8>(offset).into(),
            1 => base.get::<u16>(offset).into(),
            2 => base.get::<u32>(offset).into(),
            _ => base.get::<u64>(offset),
        };
        Value::from_bits(bits, basic)
    }

    /// Writes a field or element of type `basic`.
    pub fn store(self, base: Handle, offset: u32, basic: BasicType) {
        let bits = self.to_bits();
        match (basic, basic.size_shift()) {
            (BasicType::Reference, _) => base.set_object(offset, self.object()),
            (BasicType::Boolean, _) => base.set(offset, bits as u8 & 1),
            (_, 0) => base.set(offset, bits as u8),
            (_, 1) => base.set(offset, bits as u16),
            (_, 2) => base.set(offset, bits as u32),
            _ => base.set(offset, bits),
        }
    }

    /// The value as an `Object`: a new box for a primitive of type `basic`, and null for `void`.
    pub fn boxed(self, basic: BasicType) -> Throws<Option<Handle>> {
        let Some((name, _)) = BOXES.iter().find(|entry| entry.1 == basic) else { return Ok(self.object()) };
        let class = vm().boot_loader().load(name)?;
        class.initialize()?;
        let boxed = new_instance(class)?;
        class.instance_fields().for_each(|field| field.store(boxed, self));
        Ok(Some(boxed))
    }

    /// The content and type of a box.
    pub fn unboxed(object: Handle) -> Option<(Value, BasicType)> {
        let class = object.class();
        let (_, basic) = BOXES.iter().find(|entry| entry.0 == &**class.name())?;
        Some((class.instance_fields().next()?.load(object), *basic))
    }
}

const BOXES: [(&str, BasicType); 8] = [
    ("java/lang/Boolean", BasicType::Boolean),
    ("java/lang/Byte", BasicType::Byte),
    ("java/lang/Character", BasicType::Char),
    ("java/lang/Short", BasicType::Short),
    ("java/lang/Integer", BasicType::Int),
    ("java/lang/Long", BasicType::Long),
    ("java/lang/Float", BasicType::Float),
    ("java/lang/Double", BasicType::Double),
];

impl Method {
    /// Calls exactly this method, with any receiver first. The arguments must match its descriptor.
    pub fn call(&self, arguments: &[Value]) -> Throws<Value> {
        let thread = Thread::current();
        if thread.stack_is_exhausted() {
            return Err(throw_stack_overflow());
        }
        let types = self.types();
        assert_eq!(arguments.len(), types.parameters.len() + usize::from(!self.is_static()), "calling {self:?}");
        let mut call = MachineCall::default();
        for argument in arguments {
            match argument {
                Value::Float(_) | Value::Double(_) => call.push_float(argument.to_bits()),
                _ => call.push_integer(argument.to_bits()),
            }
        }
        thread.outer_anchors.borrow_mut().push(thread.block.anchor.replace(0));
        // SAFETY: the entry is the method's code, which roots its arguments before its first safepoint.
        let (integer, float) =
            unsafe { call.invoke(self.header().entry.load(Ordering::Acquire) as usize, &thread.block) };
        thread.block.anchor.set(thread.outer_anchors.borrow_mut().pop().unwrap_or_default());
        match (Thrown::pending(), types.result) {
            (Some(thrown), _) => Err(thrown),
            (None, basic @ (BasicType::Float | BasicType::Double)) => Ok(Value::from_bits(float, basic)),
            (None, basic) => Ok(Value::from_bits(integer, basic)),
        }
    }

    /// Calls a static method, once its class is initialized.
    pub fn call_static(&self, arguments: &[Value]) -> Throws<Value> {
        self.holder().initialize()?;
        self.call(arguments)
    }

    /// Calls whichever override the first argument's class selects.
    pub fn call_virtual(&'static self, arguments: &[Value]) -> Throws<Value> {
        let receiver = arguments[0].object().ok_or_else(throw_null_pointer)?.class();
        let target =
            receiver.select(self).ok_or_else(|| crate::link::incompatible_receiver(receiver, self.holder()))?;
        target.call(arguments)
    }
}

impl Class {
    /// `new`, through the constructor with this descriptor.
    pub fn construct(&'static self, descriptor: &str, arguments: &[Value]) -> Throws<Handle> {
        self.initialize()?;
        let missing = || throw("java/lang/NoSuchMethodError", format!("{}.<init>{descriptor}", self.name()));
        let constructor = self.declared_method("<init>", descriptor).ok_or_else(missing)?;
        let object = new_instance(self)?;
        constructor.call(&[&[object.into()], arguments].concat())?;
        Ok(object)
    }
}
