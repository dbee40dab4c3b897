//! The foreign function interface: calls to C functions, and function pointers that call method handles.
//!
//! The library works out which register or stack slot carries each value. Both directions then interpret that plan.

use std::mem::offset_of;
use std::sync::LazyLock;

use sunda_classfile::BasicType;
use sunda_runtime::exception::{print_exception, throw_null_pointer};
use sunda_runtime::link::entry_of_handle;
use sunda_runtime::machine::{MachineCall, Registers};
use sunda_runtime::native::{Arguments, Native};
use sunda_runtime::{Handle, Root, Thread, Throws, Value, field, vm};

use super::Natives;
use crate::jni;

const STORAGE: &str = "jdk/internal/foreign/abi/VMStorage";
const ENTRY_POINT: &str = "jdk/internal/foreign/abi/NativeEntryPoint";
const CALL_REGISTERS: &str = "jdk/internal/foreign/abi/UpcallLinker$CallRegs";

/// The machine's numbers for the registers of [`Registers::integers`], before a call and after it.
const INTEGER_ARGUMENTS: [usize; 6] = [7, 6, 2, 1, 8, 9];
const INTEGER_RESULTS: [usize; 2] = [0, 2];

pub(super) static DOWNCALL: LazyLock<Native> = LazyLock::new(|| Native(Box::new(downcall)));

pub(super) fn register(natives: &mut Natives) {
    natives.class("jdk/internal/vm/ForeignLinkerSupport").add("isSupported0", || true);
    natives.class(ENTRY_POINT).add("makeDowncallStub", plan_downcall).add("freeDowncallStub0", |plan: i64| {
        // SAFETY: the library frees each plan once, when nothing can call through it.
        drop(unsafe { Box::from_raw(plan as *mut Plan) });
        true
    });
    natives.class("jdk/internal/foreign/abi/UpcallLinker").add("makeUpcallStub", new_upcall);
    natives.class("jdk/internal/foreign/abi/UpcallStubs").add("freeUpcallStub0", free_upcall);
}

/// Where one value travels.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// A position in [`Registers::integers`].
    Integer(usize),
    Vector(usize),
    /// A byte offset into the stack arguments, and a size.
    Stack(usize, usize),
    Function,
    /// Memory for a result that takes two registers.
    ResultBuffer,
    /// Memory for `errno`.
    CapturedState,
    /// The offset that goes with a heap segment's array, or the count in `al` that the trampoline sets itself.
    Nowhere,
}

fn places(storages: Option<Handle>, integer_registers: &[usize]) -> Vec<Place> {
    let place = |storage: Handle| {
        let index = storage.get::<u32>(field!(STORAGE, "indexOrOffset")) as usize;
        match (storage.get::<u8>(field!(STORAGE, "type")), index) {
            (0, _) => {
                integer_registers.iter().position(|&number| number == index).map_or(Place::Nowhere, Place::Integer)
            }
            (1, _) => Place::Vector(index),
            (3, _) => Place::Stack(index, storage.get::<u16>(field!(STORAGE, "segmentMaskOrSize")).into()),
            (4, 0) => Place::Function,
            (4, 1) => Place::ResultBuffer,
            (4, 2) => Place::CapturedState,
            _ => Place::Nowhere,
        }
    };
    storages.into_iter().flat_map(Handle::elements).map(|storage| storage.map_or(Place::Nowhere, place)).collect()
}

struct Plan {
    arguments: Vec<Place>,
    results: Vec<Place>,
    /// Whether the collector may run during the call. It may not when C is handed pointers into the heap.
    leaves_java: bool,
}

impl Plan {
    /// Each result's register and its offset in a result buffer, where a vector takes sixteen bytes.
    fn buffered_results(&self) -> impl Iterator<Item = (Place, usize)> {
        let size = |place| if matches!(place, Place::Vector(_)) { 16 } else { 8 };
        self.results
            .iter()
            .scan(0, move |offset, &place| Some((place, std::mem::replace(offset, *offset + size(place)))))
    }
}

fn register_at(registers: &mut Registers, place: Place) -> Option<&mut u64> {
    match place {
        Place::Integer(position) => registers.integers.get_mut(position),
        Place::Vector(position) => registers.floats.get_mut(position),
        _ => None,
    }
}

fn plan_downcall(
    _type: Handle,
    _abi: Handle,
    arguments: Handle,
    results: Handle,
    _buffered: bool,
    _captured: i32,
    leaves_java: bool,
) -> i64 {
    let plan = Plan {
        arguments: places(Some(arguments), &INTEGER_ARGUMENTS),
        results: places(Some(results), &INTEGER_RESULTS),
        leaves_java,
    };
    Box::into_raw(Box::new(plan)) as i64
}

/// `linkToNative`, whose last argument names the plan.
fn downcall(arguments: &mut Arguments) -> Throws<u64> {
    let types = arguments.method.types();
    let take = |&basic: &BasicType| match basic {
        BasicType::Reference => arguments.object().into(),
        _ => Value::from_bits(arguments.bits(basic.slots()), basic),
    };
    let values: smallvec::SmallVec<[Value; 8]> = types.parameters.iter().map(take).collect();
    let entry_point = values.last().and_then(|last| last.object()).ok_or_else(throw_null_pointer)?;
    // SAFETY: the entry point holds what `plan_downcall` returned, and keeps it alive.
    let plan = unsafe { &*(entry_point.get::<u64>(field!(ENTRY_POINT, "downcallStubAddress")) as *const Plan) };

    let (mut call, mut function, mut result_buffer, mut captured_state) = (MachineCall::default(), 0, 0, 0);
    for (position, &place) in plan.arguments.iter().enumerate() {
        let is_heap_segment = matches!(values[position], Value::Object(_));
        let bits = values[position].to_bits() + if is_heap_segment { values[position + 1].to_bits() } else { 0 };
        match place {
            Place::Function => function = bits as usize,
            Place::ResultBuffer => result_buffer = bits as usize,
            Place::CapturedState => captured_state = bits as usize,
            Place::Stack(offset, size) => {
                call.stack.resize(call.stack.len().max(offset / 8 + 1), 0);
                call.stack[offset / 8] |= (bits & u64::MAX >> (64 - 8 * size)) << (8 * (offset % 8));
            }
            _ => register_at(&mut call.registers, place).map_or((), |register| *register = bits),
        }
    }
    let thread = Thread::current();
    // SAFETY: making a downcall handle is a restricted method, whose user vouches for the function and its signature.
    // The library supplies both buffers, at their right sizes.
    let mut invoke = || unsafe {
        let results = call.invoke(function, &thread.block);
        if captured_state != 0 {
            (captured_state as *mut i32).write_unaligned(*libc::__errno_location());
        }
        for (place, offset) in plan.buffered_results().filter(|_| result_buffer != 0) {
            register_at(&mut call.registers, place)
                .inspect(|bits| ((result_buffer + offset) as *mut u64).write_unaligned(**bits));
        }
        results
    };
    let (integer, float) = if plan.leaves_java { thread.blocking(invoke) } else { invoke() };
    Ok(if matches!(types.result, BasicType::Float | BasicType::Double) { float } else { integer })
}

struct Upcall {
    plan: Plan,
    target: Root,
}

/// Where a stub's code holds the address of its [`Upcall`].
const STUB_UPCALL_OFFSET: u32 = 2;
const STUB_BYTES: usize = 23;

/// Returns a function pointer: `mov r10, upcall; mov r11, receive_upcall; jmp r11`.
fn new_upcall(target: Handle, _abi: Handle, registers: Handle) -> i64 {
    let arguments = places(registers.get_object(field!(CALL_REGISTERS, "argRegs")), &INTEGER_ARGUMENTS);
    let results = places(registers.get_object(field!(CALL_REGISTERS, "retRegs")), &INTEGER_RESULTS);
    let upcall = Box::into_raw(Box::new(Upcall {
        plan: Plan { arguments, results, leaves_java: true },
        target: Root::new(target),
    }));
    let [upcall, receiver] = [upcall as usize, receive_upcall as *const () as usize].map(usize::to_le_bytes);
    let code = [&[0x49, 0xba][..], &upcall, &[0x49, 0xbb], &receiver, &[0x41, 0xff, 0xe3]].concat();
    let address = vm().code.allocate(STUB_BYTES);
    vm().code.write(address, &code);
    address.into()
}

fn free_upcall(stub: i64) -> bool {
    // SAFETY: the library frees each stub once, when its arena closes, and `new_upcall` put the box's address there.
    drop(unsafe {
        Box::from_raw(vm().code.writable(stub as u32 + STUB_UPCALL_OFFSET).cast::<*mut Upcall>().read_unaligned())
    });
    vm().code.release(stub as u32, STUB_BYTES);
    true
}

/// Saves the argument registers, runs the upcall in `r10`, and loads the result registers.
#[unsafe(naked)]
extern "C" fn receive_upcall() {
    std::arch::naked_asm!(
        "push rbp", "mov rbp, rsp", "sub rsp, {size}",
        "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx", "mov [rsp + 32], r8", "mov [rsp + 40], r9",
        "movq [rsp + {floats}], xmm0", "movq [rsp + {floats} + 8], xmm1",
        "movq [rsp + {floats} + 16], xmm2", "movq [rsp + {floats} + 24], xmm3",
        "movq [rsp + {floats} + 32], xmm4", "movq [rsp + {floats} + 40], xmm5",
        "movq [rsp + {floats} + 48], xmm6", "movq [rsp + {floats} + 56], xmm7",
        "mov rdi, r10", "mov rsi, rsp", "lea rdx, [rbp + 16]",
        "call {run}",
        "mov rax, [rsp]", "mov rdx, [rsp + 8]",
        "movq xmm0, [rsp + {floats}]", "movq xmm1, [rsp + {floats} + 8]",
        "leave", "ret",
        size = const size_of::<Registers>().next_multiple_of(16),
        floats = const offset_of!(Registers, floats),
        run = sym run_upcall,
    )
}

extern "C" fn run_upcall(upcall: &Upcall, registers: &mut Registers, stack: *const u8) {
    assert!(jni::attach_current_thread(), "a thread that makes an upcall can be attached");
    Thread::current().running(|| {
        if let Err(thrown) = Handle::scope(|| call_target(upcall, registers, stack)) {
            // An exception cannot unwind C frames, so the specification ends the process.
            print_exception(thrown.catch());
            crate::launch::halt(1);
        }
    });
}

fn call_target(Upcall { plan, target }: &Upcall, registers: &mut Registers, stack: *const u8) -> Throws<()> {
    let target = target.get().ok_or_else(throw_null_pointer)?;
    let entry = entry_of_handle(target)?;
    let mut result_buffer = [0u64; 4];
    let buffer_address = result_buffer.as_mut_ptr() as u64;
    let argument = |(&place, &basic)| {
        let bits = match place {
            // SAFETY: C passed an argument there, in a slot of eight bytes.
            Place::Stack(offset, _) => unsafe { stack.add(offset).cast::<u64>().read_unaligned() },
            Place::ResultBuffer => buffer_address,
            _ => register_at(registers, place).map_or(0, |bits| *bits),
        };
        Value::from_bits(bits, basic)
    };
    let values = plan.arguments.iter().zip(&entry.types().parameters[1..]).map(argument);
    let result = entry.call_static(&std::iter::once(target.into()).chain(values).collect::<Vec<_>>())?;
    let is_buffered = plan.arguments.contains(&Place::ResultBuffer);
    for (place, offset) in plan.buffered_results() {
        let bits = if is_buffered { result_buffer[offset / 8] } else { result.to_bits() };
        register_at(registers, place).into_iter().for_each(|register| *register = bits);
    }
    Ok(())
}
