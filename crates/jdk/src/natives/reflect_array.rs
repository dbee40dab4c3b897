//! `java.lang.reflect.Array`, and the widening conversions that reflection allows.

use sunda_classfile::BasicType;
use sunda_runtime::exception::{throw, throw_plain};
use sunda_runtime::object::{new_array, new_multi_array};
use sunda_runtime::{Class, Handle, Throws, Value};

use super::Natives;

const ILLEGAL_ARGUMENT: &str = "java/lang/IllegalArgumentException";

pub(super) fn register(natives: &mut Natives) {
    let array = natives.class("java/lang/reflect/Array");
    array
        .add("getLength", |array: Handle| element_class(array).map(|_| array.length() as i32))
        .add("newArray", |element: &'static Class, length: i32| new_array(array_of(element)?, length))
        .add("multiNewArray", multi_array)
        .add("get", |array: Handle, index: i32| load(array, index).and_then(|(value, basic)| value.boxed(basic)))
        .add("set", store_object);
    macro_rules! typed_accessors {
        ($($get:literal $set:literal $type:ty, $basic:ident;)*) => {$(
            array
                .add($get, |array: Handle, index: i32| load_primitive(array, index, BasicType::$basic))
                .add($set, |array: Handle, index: i32, value: $type| store_primitive(array, index, value.into(), BasicType::$basic));
        )*};
    }
    typed_accessors! {
        "getBoolean" "setBoolean" bool, Boolean;
        "getByte" "setByte" i8, Byte;
        "getChar" "setChar" u16, Char;
        "getShort" "setShort" i16, Short;
        "getInt" "setInt" i32, Int;
        "getLong" "setLong" i64, Long;
        "getFloat" "setFloat" f32, Float;
        "getDouble" "setDouble" f64, Double;
    }
}

/// A primitive of type `from` as a `to`, if an identity or widening conversion (JLS 5.1.2) leads there.
pub(super) fn widen(value: Value, from: BasicType, to: BasicType) -> Option<Value> {
    use BasicType::*;
    match (value, from, to) {
        _ if from == to => Some(value),
        (_, Boolean, _) => None,
        (_, Byte, Short) | (Value::Int(_), _, Int) => Some(value),
        (Value::Int(value), _, Long) => Some(i64::from(value).into()),
        (Value::Int(value), _, Float) => Some((value as f32).into()),
        (Value::Int(value), _, Double) => Some(f64::from(value).into()),
        (Value::Long(value), _, Float) => Some((value as f32).into()),
        (Value::Long(value), _, Double) => Some((value as f64).into()),
        (Value::Float(value), _, Double) => Some(f64::from(value).into()),
        _ => None,
    }
}

fn array_of(element: &'static Class) -> Throws<&'static Class> {
    element.array_class().map_err(|thrown| {
        thrown.catch();
        throw_plain(ILLEGAL_ARGUMENT)
    })
}

fn multi_array(element: &'static Class, lengths: Handle) -> Throws<Handle> {
    let lengths = lengths.to_vec::<i32>();
    if lengths.is_empty() {
        return Err(throw(ILLEGAL_ARGUMENT, "Wrong number of dimensions"));
    }
    new_multi_array(lengths.iter().try_fold(element, |class, _| array_of(class))?, &lengths)
}

fn element_class(array: Handle) -> Throws<&'static Class> {
    array.class().element().ok_or_else(|| throw(ILLEGAL_ARGUMENT, "Argument is not an array"))
}

fn offset(array: Handle, index: i32) -> Throws<u32> {
    let index = usize::try_from(index).ok().filter(|&index| index < array.length());
    index
        .map(|index| array.element_offset(index))
        .ok_or_else(|| throw_plain("java/lang/ArrayIndexOutOfBoundsException"))
}

fn load(array: Handle, index: i32) -> Throws<(Value, BasicType)> {
    let basic = element_class(array)?.basic_type();
    Ok((Value::load(array, offset(array, index)?, basic), basic))
}

fn load_primitive(array: Handle, index: i32, wanted: BasicType) -> Throws<Value> {
    if !element_class(array)?.is_primitive() {
        return Err(throw(ILLEGAL_ARGUMENT, "Argument is not an array of primitive type"));
    }
    let (value, basic) = load(array, index)?;
    widen(value, basic, wanted).ok_or_else(|| throw(ILLEGAL_ARGUMENT, "argument type mismatch"))
}

fn store_primitive(array: Handle, index: i32, value: Value, given: BasicType) -> Throws<()> {
    let (basic, offset) = (element_class(array)?.basic_type(), offset(array, index)?);
    widen(value, given, basic)
        .ok_or_else(|| throw(ILLEGAL_ARGUMENT, "argument type mismatch"))?
        .store(array, offset, basic);
    Ok(())
}

fn store_object(array: Handle, index: i32, value: Option<Handle>) -> Throws<()> {
    let element = element_class(array)?;
    if element.is_primitive() {
        let unboxed = Value::unboxed(value.ok_or_else(|| throw_plain(ILLEGAL_ARGUMENT))?);
        let (value, given) = unboxed.ok_or_else(|| throw(ILLEGAL_ARGUMENT, "argument type mismatch"))?;
        return store_primitive(array, index, value, given);
    }
    let offset = offset(array, index)?;
    if value.is_some_and(|value| !value.is_instance_of(element)) {
        return Err(throw(ILLEGAL_ARGUMENT, "array element type mismatch"));
    }
    array.set_object(offset, value);
    Ok(())
}
