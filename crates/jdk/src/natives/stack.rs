//! Looking at the stack: traces, callers and `StackWalker`.

use std::ops::ControlFlow;

use sunda_classfile::null_pointer_message;
use sunda_runtime::class::injected;
use sunda_runtime::exception::throw;
use sunda_runtime::object::{intern, new_instance, new_object_array, new_string};
use sunda_runtime::stack::{Activation, backtrace, fill_in_stack_trace, top_of_backtrace};
use sunda_runtime::{Class, Handle, Method, Thread, Throws, Value, class, field, method, optional_field, vm};

use super::class::{class_array, init_name};
use super::{Natives, invoke};
use crate::threads;

const ELEMENT: &str = "java/lang/StackTraceElement";
const FRAME_INFO: &str = "java/lang/StackFrameInfo";
const CLASS_FRAME_INFO: &str = "java/lang/ClassFrameInfo";
const RESOLVED_METHOD: &str = "java/lang/invoke/ResolvedMethodName";
const WALKER: &str = "java/lang/StackStreamFactory$AbstractStackWalker";

/// What a `StackTraceElement` has for a line when there is none.
const UNKNOWN_LINE: i32 = -1;
const NATIVE_LINE: i32 = -2;

/// Bits of a walk's mode.
const CLASSES_ONLY: i64 = 0x2;
const FINDING_CALLER: i64 = 0x4;
const SHOW_HIDDEN: i64 = 0x20;

type Object = Option<Handle>;

pub(super) fn register(natives: &mut Natives) {
    natives.class("java/lang/Throwable").add("fillInStackTrace", |this: Handle| {
        fill_in_stack_trace(this);
        this
    });
    natives.class("java/lang/NullPointerException").add("getExtendedNPEMessage", |this: Handle| {
        let top = top_of_backtrace(this).filter(|_| !vm().options.plain_null_pointer_messages);
        top.and_then(|top| null_pointer_message(top.method.file(), top.method.info, top.bci))
    });
    natives
        .class(ELEMENT)
        .add("initStackTraceElements", describe_backtrace)
        .add("initStackTraceElement", |element: Handle, info: Handle| describe(element, activation_in(info)));
    natives.class("java/lang/Thread").add("getStackTrace0", trace_of_thread).add("dumpThreads", |threads: Handle| {
        new_object_array(class!(ELEMENT).array(), threads.elements().flatten(), trace_of_thread)
    });
    natives.class("jdk/internal/reflect/Reflection").add("getCallerClass", caller_class);
    natives.class("java/lang/SecurityManager").add("getClassContext", || class_array(visible_classes()));
    natives.class("jdk/internal/misc/VM").add("latestUserDefinedLoader0", || {
        let is_users = |frame: Activation| {
            Some(frame.method.holder().loader)
                .filter(|loader| !loader.is_privileged() && !frame.method.is_call_machinery())
        };
        Thread::current().find_activation(is_users)?.object()
    });
    register_walker(natives);
}

/// The class that called the method that is asking.
fn caller_class() -> Option<&'static Class> {
    // The newest two frames are this native's and the asker's.
    let mut depths = 0..;
    let is_caller = |frame: &Activation, depth| depth >= Some(2) && !frame.method.is_call_machinery();
    Thread::current().find_activation(|frame| is_caller(&frame, depths.next()).then(|| frame.method.holder()))
}

/// Their classes stay loaded until the current handle scope ends.
pub(super) fn activations(thread: &Thread) -> Vec<Activation> {
    let mut all = Vec::new();
    thread.visit_activations(|frame| {
        frame.method.holder().domain.hold();
        all.push(frame);
        ControlFlow::Continue(())
    });
    all
}

fn visible_classes() -> impl Iterator<Item = &'static Class> {
    let methods = activations(Thread::current()).into_iter().map(|frame| frame.method);
    methods.filter(|method| !method.is_native() && !method.is_call_machinery()).map(Method::holder)
}

/// JDK 17 passes the throwable, and later ones its backtrace.
fn describe_backtrace(elements: Handle, source: Handle) -> Throws<()> {
    let array = if source.class().element().is_some() {
        Some(source)
    } else {
        source.get_object(field!("java/lang/Throwable", "backtrace"))
    };
    let frames = array.map(backtrace).unwrap_or_default();
    (0..elements.length()).zip(frames).try_for_each(|(index, frame)| {
        Handle::scope(|| elements.element(index).map_or(Ok(()), |element| describe(element, frame)))
    })
}

fn describe(element: Handle, Activation { method, bci }: Activation) -> Throws<()> {
    let holder = method.holder();
    let loader_name =
        holder.loader.object().and_then(|loader| loader.get_object(field!("java/lang/ClassLoader", "name")));
    let line = if method.is_native() { NATIVE_LINE } else { method.line_at(bci).map_or(UNKNOWN_LINE, i32::from) };
    element.set_object(field!(ELEMENT, "declaringClassObject"), holder.mirror());
    element.set_object(field!(ELEMENT, "classLoaderName"), loader_name);
    element.set_object(field!(ELEMENT, "moduleName"), holder.module.name.as_deref().map(intern).transpose()?);
    element.set_object(field!(ELEMENT, "moduleVersion"), holder.module.version().as_deref().map(intern).transpose()?);
    element.set_object(field!(ELEMENT, "declaringClass"), init_name(holder)?);
    element.set_object(field!(ELEMENT, "methodName"), intern(method.name())?);
    element.set_object(field!(ELEMENT, "fileName"), holder.source_file().map(intern).transpose()?);
    element.set(field!(ELEMENT, "lineNumber"), line);
    Ok(())
}

fn trace_of_thread(thread: Handle) -> Throws<Object> {
    vm().world.stop(|_| threads::of(thread).map(activations)).map(|frames| new_trace(frames, usize::MAX)).transpose()
}

/// A `StackTraceElement[]` of the first `limit` frames that are not hidden.
pub(super) fn new_trace(frames: Vec<Activation>, limit: usize) -> Throws<Handle> {
    class!(ELEMENT).initialize()?;
    let element = |frame| new_instance(class!(ELEMENT)).and_then(|element| describe(element, frame).map(|()| element));
    new_object_array(class!(ELEMENT), frames.into_iter().filter(|frame| !frame.method.is_hidden()).take(limit), element)
}

/// The frames that a walk has yet to hand over. Its address is the walk's `anchor`.
struct Walk {
    frames: std::vec::IntoIter<Activation>,
    mode: i64,
}

/// The walker's natives changed their parameters in each release, and their units in the last.
fn register_walker(natives: &mut Natives) {
    natives.class("java/lang/StackStreamFactory").add("checkStackWalkModes", || true);
    natives.class(FRAME_INFO).add("expandStackFrameInfo", |info: Handle| -> Throws<()> {
        let method = activation_in(info).method;
        info.set_object(field!(FRAME_INFO, "name"), intern(method.name())?);
        if info.get_object(field!(FRAME_INFO, "type")).is_none() {
            info.set_object(field!(FRAME_INFO, "type"), new_string(method.descriptor())?);
        }
        Ok(())
    });
    let walker = natives.class(WALKER);
    match vm().release() {
        ..21 => {
            walker.add("callStackWalk", |this: Handle, mode: i64, skip: i32, batch: i32, start: i32, buffer: Handle| {
                walk(this, mode, skip, start..start + batch, buffer)
            })
        }
        21 => walker.add(
            "callStackWalk",
            |this: Handle, mode: i64, skip: i32, _: Object, _: Object, batch: i32, start: i32, buffer: Handle| {
                walk(this, mode, skip, start..start + batch, buffer)
            },
        ),
        _ => walker.add(
            "callStackWalk",
            |this: Handle, mode: i32, skip: i32, _: Object, _: Object, size: i32, start: i32, buffer: Handle| {
                walk(this, mode.into(), skip, start..size, buffer)
            },
        ),
    };
    // SAFETY: the library passes back the anchor of a walk that is still under way on this thread.
    let resume = |anchor: i64| unsafe { &mut *(anchor as *mut Walk) };
    match vm().release() {
        ..=21 => walker.add(
            "fetchStackFrames",
            move |_: Handle, _: i64, anchor: i64, batch: i32, start: i32, buffer: Handle| {
                resume(anchor).fill(buffer, start..start + batch).map(|count| start + count)
            },
        ),
        _ => walker.add(
            "fetchStackFrames",
            move |_: Handle, _: i32, anchor: i64, _: i32, size: i32, start: i32, buffer: Handle| {
                resume(anchor).fill(buffer, start..size)
            },
        ),
    };
}

fn walk(walker: Handle, mode: i64, skip: i32, room: std::ops::Range<i32>, buffer: Handle) -> Throws<Value> {
    let is_walking = |class: &Class| class == class!("java/lang/StackWalker") || class.is_subtype_of(class!(WALKER));
    let frames = activations(Thread::current()).into_iter().skip_while(|frame| is_walking(frame.method.holder()));
    let shows_hidden = mode & SHOW_HIDDEN != 0 && mode & FINDING_CALLER == 0;
    let frames: Vec<_> = frames.skip(skip as usize).filter(|frame| shows_hidden || !frame.method.is_hidden()).collect();
    let is_sensitive =
        |frame: &Activation| frame.method.annotations().contains(sunda_classfile::Annotations::CALLER_SENSITIVE);
    if mode & FINDING_CALLER != 0 && frames.first().is_some_and(is_sensitive) {
        return Err(throw(
            "java/lang/UnsupportedOperationException",
            "StackWalker::getCallerClass called from @CallerSensitive method",
        ));
    }
    let mut walk = Walk { frames: frames.into_iter(), mode };
    let count = walk.fill(buffer, room.clone())?;
    let batch = if vm().release() > 21 { count } else { room.len() as i32 };
    let anchor = std::ptr::from_mut(&mut walk) as i64;
    let arguments =
        [walker.into(), anchor.into(), skip.into(), batch.into(), room.start.into(), (room.start + count).into()];
    method!(WALKER, "doStackWalk", "(JIIII)Ljava/lang/Object;").call(&arguments)
}

impl Walk {
    /// Puts the next frames in `room`, and returns how many there were.
    fn fill(&mut self, buffer: Handle, room: std::ops::Range<i32>) -> Throws<i32> {
        let (mut count, classes_only) = (0, self.mode & CLASSES_ONLY != 0);
        for (index, frame) in (room.start as usize..buffer.length().min(room.end as usize)).zip(&mut self.frames) {
            Handle::scope(|| match buffer.element(index) {
                Some(info) if vm().release() > 21 => record_frame(info, frame, classes_only),
                Some(info) if !classes_only => {
                    let member =
                        info.get_object(field!(FRAME_INFO, "memberName")).expect("a frame is made with a member");
                    invoke::set_method(member, frame.method, frame.method.holder(), false);
                    info.set(field!(FRAME_INFO, "bci"), frame.bci);
                    Ok(())
                }
                _ => {
                    buffer.set_element(index, frame.method.holder().mirror());
                    Ok(())
                }
            })?;
            count += 1;
        }
        Ok(count)
    }
}

/// Fills a `ClassFrameInfo`, or unless `class_only` a `StackFrameInfo`.
fn record_frame(info: Handle, Activation { method, bci }: Activation, class_only: bool) -> Throws<()> {
    let flags = field!(CLASS_FRAME_INFO, "flags");
    info.set(flags, info.get::<i32>(flags) | invoke::method_flags(method));
    let mut subject = method.holder().mirror();
    if !class_only {
        class!(RESOLVED_METHOD).initialize()?;
        subject = new_instance(class!(RESOLVED_METHOD))?;
        subject.set_object(field!(RESOLVED_METHOD, "vmholder"), method.holder().mirror());
        subject.set(field!(RESOLVED_METHOD, injected::TARGET), method.address());
        info.set(field!(FRAME_INFO, "bci"), bci);
    }
    info.set_object(field!(CLASS_FRAME_INFO, "classOrMemberName"), subject);
    Ok(())
}

/// The frame that a `StackFrameInfo` describes.
fn activation_in(info: Handle) -> Activation {
    let method = match optional_field!(FRAME_INFO, "memberName") {
        Some(member) => info.get_object(member).and_then(invoke::method_behind),
        None => {
            let resolved = info.get_object(field!(CLASS_FRAME_INFO, "classOrMemberName"));
            resolved.map(|resolved| Method::at(resolved.get(field!(RESOLVED_METHOD, injected::TARGET))))
        }
    };
    Activation { method: method.expect("a walk filled the frame"), bci: info.get(field!(FRAME_INFO, "bci")) }
}
