//! Calling methods and accessing fields from C.

use sunda_classfile::BasicType;
use sunda_runtime::exception::throw;
use sunda_runtime::link::{find_field, find_method};
use sunda_runtime::{Field, Method, Throws, Value};

use super::table::Table;
use super::variadic::VaList;
use super::{JavaType, Object, Returned, Text, enter};
use crate::natives::allocate_instance;

type MethodId = &'static Method;
type FieldId = &'static Field;

/// Each call comes in three forms, in this order: variadic, with a `va_list`, and with an array.
const FORMS: usize = 3;

pub(super) fn register(table: &mut Table) {
    functions! { table;
        GetMethodID(class: Object, name: Text, descriptor: Text) -> usize = method_id(class, name, descriptor, false);
        GetStaticMethodID(class: Object, name: Text, descriptor: Text) -> usize = method_id(class, name, descriptor, true);
        GetFieldID(class: Object, name: Text, descriptor: Text) -> usize = field_id(class, name, descriptor, false);
        GetStaticFieldID(class: Object, name: Text, descriptor: Text) -> usize = field_id(class, name, descriptor, true);
    }
    register_forms::<Object, Construct>(table, position!(NewObject));
    for_each_type!(register_calls(table): Object, u8, i8, u16, i16, i32, i64, f32, f64, ());
    for_each_type!(register_fields(table): Object, u8, i8, u16, i16, i32, i64, f32, f64);
}

fn method_id(class: Object, name: Text, descriptor: Text, is_static: bool) -> Throws<usize> {
    let (class, name, descriptor) = (class.class()?, name.get(), descriptor.get());
    class.initialize()?;
    let found = find_method(class, &name, &descriptor, class.is_interface())
        .ok()
        .filter(|method| method.is_static() == is_static);
    let missing = || format!("{}{}.{name}{descriptor}", if is_static { "static " } else { "" }, class.descriptor());
    found
        .map(|method| std::ptr::from_ref(method) as usize)
        .ok_or_else(|| throw("java/lang/NoSuchMethodError", missing()))
}

fn field_id(class: Object, name: Text, descriptor: Text, is_static: bool) -> Throws<usize> {
    let (class, name, descriptor) = (class.class()?, name.get(), descriptor.get());
    class.initialize()?;
    let found = find_field(class, &name, &descriptor).ok().filter(|field| field.is_static() == is_static);
    let missing = || if is_static { name.clone() } else { format!("{}.{name} {descriptor}", class.external_name()) };
    found.map(|field| std::ptr::from_ref(field) as usize).ok_or_else(|| throw("java/lang/NoSuchFieldError", missing()))
}

/// Where C has put a call's arguments.
trait Source {
    /// The bits of the next argument, which the caller promises has type `basic`.
    fn next_bits(&mut self, basic: BasicType) -> u64;
}

impl Source for &mut VaList {
    fn next_bits(&mut self, basic: BasicType) -> u64 {
        // SAFETY: JNI's callers promise arguments that match the method.
        let bits = unsafe { self.next(matches!(basic, BasicType::Float | BasicType::Double)) };
        // C promotes a variadic `float` to `double`.
        if basic == BasicType::Float { (f64::from_bits(bits) as f32).to_bits().into() } else { bits }
    }
}

impl Source for *const u64 {
    fn next_bits(&mut self, _: BasicType) -> u64 {
        // SAFETY: JNI's callers promise one `jvalue` an argument.
        unsafe { std::mem::replace(self, self.wrapping_add(1)).read() }
    }
}

fn arguments(receiver: Option<Value>, method: &Method, mut source: impl Source) -> Vec<Value> {
    let value = |&basic| match (source.next_bits(basic), basic) {
        (bits, BasicType::Reference) => Object(bits as usize).into_value(),
        (bits, _) => Value::from_bits(bits, basic),
    };
    receiver.into_iter().chain(method.types().parameters.iter().map(value)).collect()
}

/// A way of calling, whose function takes a receiver or class and then the method.
trait Invocation {
    fn invoke(subject: Object, method: MethodId, source: impl Source) -> Throws<Value>;
}

struct Virtual;
struct Static;
struct Construct;

impl Invocation for Virtual {
    fn invoke(receiver: Object, method: MethodId, source: impl Source) -> Throws<Value> {
        method.call_virtual(&arguments(Some(receiver.into_value()), method, source))
    }
}

impl Invocation for Static {
    fn invoke(_class: Object, method: MethodId, source: impl Source) -> Throws<Value> {
        method.call_static(&arguments(None, method, source))
    }
}

impl Invocation for Construct {
    fn invoke(class: Object, constructor: MethodId, source: impl Source) -> Throws<Value> {
        let object = allocate_instance(class.class()?)?.into();
        constructor.call(&arguments(Some(object), constructor, source)).map(|_| object)
    }
}

fn register_forms<R: JavaType + Returned, I: Invocation>(table: &mut Table, position: usize) {
    extern "C" fn call<R: JavaType + Returned, I: Invocation, S: Source>(
        _: usize,
        subject: Object,
        method: MethodId,
        source: S,
    ) -> R {
        enter(|| I::invoke(subject, method, source).map(R::from_value))
    }

    #[unsafe(naked)]
    extern "C" fn variadic<R: JavaType + Returned, I: Invocation>() {
        forward_variadic!(call::<R, I, &mut VaList>, 3, "rcx")
    }

    table.set(position, variadic::<R, I> as *const ());
    table.set(position + 1, call::<R, I, &mut VaList> as *const ());
    table.set(position + 2, call::<R, I, *const u64> as *const ());
}

fn register_calls<R: JavaType + Returned>(table: &mut Table, number: usize) {
    extern "C" fn exact<R: JavaType + Returned, S: Source>(
        _: usize,
        receiver: Object,
        _class: Object,
        method: MethodId,
        source: S,
    ) -> R {
        enter(|| method.call(&arguments(Some(receiver.non_null()?.into()), method, source)).map(R::from_value))
    }

    #[unsafe(naked)]
    extern "C" fn variadic<R: JavaType + Returned>() {
        forward_variadic!(exact::<R, &mut VaList>, 4, "r8")
    }

    register_forms::<R, Virtual>(table, position!(CallObjectMethod) + FORMS * number);
    register_forms::<R, Static>(table, position!(CallStaticObjectMethod) + FORMS * number);
    let position = position!(CallNonvirtualObjectMethod) + FORMS * number;
    table.set(position, variadic::<R> as *const ());
    table.set(position + 1, exact::<R, &mut VaList> as *const ());
    table.set(position + 2, exact::<R, *const u64> as *const ());
}

fn register_fields<T: JavaType + Returned>(table: &mut Table, number: usize) {
    fn base(subject: Object, field: FieldId) -> Throws<sunda_runtime::Handle> {
        if field.is_static() { Ok(field.holder().mirror()) } else { subject.non_null() }
    }

    extern "C" fn get<T: JavaType + Returned>(_: usize, subject: Object, field: FieldId) -> T {
        enter(|| Ok(T::from_value(field.load(base(subject, field)?))))
    }

    extern "C" fn set<T: JavaType>(_: usize, subject: Object, field: FieldId, value: T) {
        enter(|| base(subject, field).map(|base| field.store(base, value.into_value())));
    }

    for (getter, setter) in [
        (position!(GetObjectField), position!(SetObjectField)),
        (position!(GetStaticObjectField), position!(SetStaticObjectField)),
    ] {
        table.set(getter + number, get::<T> as *const ());
        table.set(setter + number, set::<T> as *const ());
    }
}
