//! The rest of JNI: classes, exceptions, references, monitors and buffers.

use std::cell::RefCell;

use jni_sys::{JNI_ERR, JNI_OK, jobjectRefType};
use sunda_abi::map::PINNED_HEAP;
use sunda_runtime::class::Definition;
use sunda_runtime::exception::{print_exception, raise, throw};
use sunda_runtime::object::{WeakRoot, new_string};
use sunda_runtime::{
    Class, Field, Handle, Loader, Method, Root, Thread, Thrown, Throws, Value, class, field, method, vm,
};

use super::table::Table;
use super::{Object, Text, WEAK_TAG, binding, enter, invocation};
use crate::natives::{allocate_instance, field_of, method_of, new_executable, new_field};

thread_local! {
    /// How many local references there were at each `PushLocalFrame`.
    static LOCAL_FRAMES: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

#[repr(C)]
struct Registration {
    name: Text,
    descriptor: Text,
    function: usize,
}

fn local(object: Handle) -> Object {
    Object::of(Some(object))
}

pub(super) fn register(table: &mut Table) {
    register_classes(table);
    register_exceptions(table);
    register_references(table);
    functions! { table;
        GetVersion() -> i32 = Ok(invocation::newest_version());
        GetJavaVM(result: &mut usize) -> i32 = {
            *result = invocation::java_vm();
            Ok(JNI_OK)
        };
        MonitorEnter(object: Object) -> i32 = Ok(status(object.non_null().map(|object| Thread::current().lock(object))));
        MonitorExit(object: Object) -> i32 = Ok(status(object.non_null().and_then(|object| Thread::current().unlock(object))));
        IsVirtualThread(thread: Object) -> bool = {
            let virtual_thread = vm().boot_loader().loaded("java/lang/BaseVirtualThread");
            Ok(thread.get().zip(virtual_thread).is_some_and(|(thread, class)| thread.is_instance_of(class)))
        };
        NewDirectByteBuffer(address: i64, capacity: i64) -> Object = new_direct_buffer(address, capacity).map(local);
        GetDirectBufferAddress(buffer: Object) -> i64 = Ok(direct(buffer).map_or(0, |buffer| buffer.get(field!("java/nio/Buffer", "address"))));
        GetDirectBufferCapacity(buffer: Object) -> i64 = {
            Ok(direct(buffer).map_or(-1, |buffer| buffer.get::<i32>(field!("java/nio/Buffer", "capacity")).into()))
        };
    }
}

fn status(outcome: Throws<()>) -> i32 {
    outcome.map_or(JNI_ERR, |()| JNI_OK)
}

fn direct(buffer: Object) -> Option<Handle> {
    buffer.get().filter(|buffer| buffer.is_instance_of(class!("sun/nio/ch/DirectBuffer")))
}

pub(crate) fn new_direct_buffer(address: i64, capacity: i64) -> Throws<Handle> {
    let class = class!("java/nio/DirectByteBuffer");
    match class.declared_method("<init>", "(JJ)V") {
        Some(_) => class.construct("(JJ)V", &[address.into(), capacity.into()]),
        None => class.construct("(JI)V", &[address.into(), Value::Int(capacity as i32)]),
    }
}

fn register_classes(table: &mut Table) {
    functions! { table;
        DefineClass(name: Text, loader: Object, bytes: *const u8, count: i32) -> Object = {
            let name = name.bytes().map(|_| name.get());
            // SAFETY: JNI's callers promise this many bytes.
            let bytes = unsafe { std::slice::from_raw_parts(bytes, count as usize) };
            Ok(local(Loader::of(loader.get()).define(bytes, &Definition { name: name.as_deref(), ..Definition::default() })?.mirror()))
        };
        FindClass(name: Text) -> Object = {
            let class = callers_loader()?.load(&name.get())?;
            class.initialize().map(|()| local(class.mirror()))
        };
        GetSuperclass(class: Object) -> Object = {
            class.class().map(|class| Object::of(class.superclass.filter(|_| !class.is_interface()).map(Class::mirror)))
        };
        IsAssignableFrom(from: Object, to: Object) -> bool = Ok(from.class()?.is_subtype_of(to.class()?));
        GetModule(class: Object) -> Object = Ok(Object::of(class.class()?.module.object()));
        AllocObject(class: Object) -> Object = allocate_instance(class.class()?).map(local);
        GetObjectClass(object: Object) -> Object = Ok(local(object.non_null()?.class().mirror()));
        IsInstanceOf(object: Object, class: Object) -> bool = class.class().map(|class| object.get().is_none_or(|object| object.is_instance_of(class)));
        FromReflectedMethod(method: Object) -> usize = Ok(std::ptr::from_ref(method_of(method.non_null()?)) as usize);
        FromReflectedField(field: Object) -> usize = Ok(std::ptr::from_ref(field_of(field.non_null()?)) as usize);
        ToReflectedMethod(_class: Object, method: &Method) -> Object = new_executable(method).map(local);
        ToReflectedField(_class: Object, field: &Field) -> Object = new_field(field).map(local);
        RegisterNatives(class: Object, methods: *const Registration, count: i32) -> i32 = {
            // SAFETY: JNI's callers promise this many entries.
            let entries = (0..count as usize).map(|index| unsafe { &*methods.add(index) });
            Ok(status(class.class().and_then(|class| entries.into_iter().try_for_each(|entry| register_native(class, entry)))))
        };
        UnregisterNatives(class: Object) -> i32 = Ok(status(class.class().map(|class| class.methods.iter().for_each(|method| method.bind(None)))));
    }
}

fn register_native(class: &'static Class, entry: &Registration) -> Throws<()> {
    let (name, descriptor) = (entry.name.get(), entry.descriptor.get());
    let method =
        class.lineage().find_map(|class| class.declared_method(&name, &descriptor)).filter(|method| method.is_native());
    let missing = || format!("Method '{}.{name}{descriptor}' name or signature does not match", class.external_name());
    method
        .ok_or_else(|| throw("java/lang/NoSuchMethodError", missing()))?
        .bind((entry.function != 0).then(|| binding::bind(entry.function)));
    Ok(())
}

/// The loader of the native method that is running. In `JNI_OnLoad` it is that of the class that is loading the
/// library, and on a thread with no Java frames the system loader.
fn callers_loader() -> Throws<&'static Loader> {
    let found = match Thread::current().find_activation(|frame| Some(frame.method.holder())) {
        Some(class) if &**class.name() == "jdk/internal/loader/NativeLibraries" => {
            let loading = method!("jdk/internal/loader/NativeLibraries", "getFromClass", "()Ljava/lang/Class;");
            return Ok(loading.call_static(&[])?.object().map_or(class, Class::of_mirror).loader);
        }
        Some(class) => return Ok(class.loader),
        None => {
            method!("java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;").call_static(&[])?
        }
    };
    Ok(Loader::of(found.object()))
}

fn register_exceptions(table: &mut Table) {
    functions! { table;
        Throw(exception: Object) -> i32 = {
            raise(exception.non_null());
            Ok(JNI_OK)
        };
        ThrowNew(class: Object, message: Text) -> i32 = {
            Thrown::pending().map(Thrown::catch);
            raise(match message.bytes() {
                Some(_) => class.class()?.construct("(Ljava/lang/String;)V", &[new_string(&message.get())?.into()]),
                None => class.class()?.construct("()V", &[]),
            });
            Ok(JNI_OK)
        };
        ExceptionOccurred() -> Object = Ok(Object::of(Thrown::pending().map(|thrown| thrown.exception())));
        ExceptionCheck() -> bool = Ok(Thrown::pending().is_some());
        ExceptionClear() -> () = Ok(_ = Thrown::pending().map(Thrown::catch));
        ExceptionDescribe() -> () = Ok(_ = Thrown::pending().map(Thrown::catch).map(print_exception));
        FatalError(message: Text) -> () = {
            eprintln!("FATAL ERROR in native method: {}", message.get());
            std::process::abort()
        };
    }
}

fn register_references(table: &mut Table) {
    extern "C" fn delete_local(_: usize, object: Object) {
        Thread::current().running(|| object.get().map_or((), Handle::release));
    }

    extern "C" fn push_frame() -> i32 {
        LOCAL_FRAMES.with_borrow_mut(|frames| frames.push(Handle::local_count()));
        JNI_OK
    }

    extern "C" fn pop_frame(_: usize, result: Object) -> Object {
        Thread::current().running(|| {
            let address = Handle::address_of(result.get());
            Handle::release_from(LOCAL_FRAMES.with_borrow_mut(Vec::pop).unwrap_or(usize::MAX));
            Object::of(Handle::from_address(address))
        })
    }

    extern "C" fn delete_global(_: usize, object: Object) {
        enter(|| {
            match kind_of(object) {
                // SAFETY: `NewGlobalRef` leaked the cell, and JNI's callers promise not to use it again.
                jobjectRefType::JNIGlobalRefType => drop(unsafe { Root::from_cell(object.0 as u32) }),
                jobjectRefType::JNIWeakGlobalRefType => {
                    // SAFETY: likewise, from `NewWeakGlobalRef`.
                    drop(unsafe { WeakRoot::from_cell((object.0 & !WEAK_TAG) as u32) })
                }
                _ => {}
            }
            Ok(())
        });
    }

    functions! { table;
        NewLocalRef(object: Object) -> Object = Ok(object);
        NewGlobalRef(object: Object) -> usize = Ok(object.get().map_or(0, |object| Root::new(object).leak() as usize));
        NewWeakGlobalRef(object: Object) -> usize = Ok(object.get().map_or(0, |object| WeakRoot::new(object).leak() as usize | WEAK_TAG));
        IsSameObject(first: Object, second: Object) -> bool = Ok(first.get() == second.get());
        EnsureLocalCapacity(count: i32) -> i32 = Ok(if count < 0 { JNI_ERR } else { JNI_OK });
        GetObjectRefType(object: Object) -> i32 = Ok(kind_of(object) as i32);
    }
    table.set(position!(DeleteLocalRef), delete_local as *const ());
    table.set(position!(DeleteGlobalRef), delete_global as *const ());
    table.set(position!(DeleteWeakGlobalRef), delete_global as *const ());
    table.set(position!(PushLocalFrame), push_frame as *const ());
    table.set(position!(PopLocalFrame), pop_frame as *const ());
}

fn kind_of(object: Object) -> jobjectRefType {
    match object.0 {
        0 => jobjectRefType::JNIInvalidRefType,
        address if address & WEAK_TAG != 0 => jobjectRefType::JNIWeakGlobalRefType,
        address if u32::try_from(address).is_ok_and(|address| PINNED_HEAP.contains(&address)) => {
            jobjectRefType::JNIGlobalRefType
        }
        _ => jobjectRefType::JNILocalRefType,
    }
}
