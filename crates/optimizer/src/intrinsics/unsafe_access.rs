//! `Unsafe`'s loads, stores, atomic updates and fences, whose names say what they do.

use sunda_ir::{Access, AtomicOp, Comparison, Location, MemoryOrder, NodeId, Op, Storage};

use super::{DECLINED, Expander, Expansion};
use crate::builder::Address;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Get,
    Put,
    CompareAndSet,
    Atomic(AtomicOp),
}

/// Reads a name such as `getIntAcquire`: an operation, a type and an order.
pub(super) fn parse(name: &str) -> Option<(Operation, Storage, MemoryOrder)> {
    fn take<'a, T: Copy>(text: &'a str, table: &[(&str, T)]) -> Option<(T, &'a str)> {
        table.iter().find_map(|&(prefix, value)| Some((value, text.strip_prefix(prefix)?)))
    }
    let operations = [
        ("getAndAdd", Operation::Atomic(AtomicOp::Add)),
        ("getAndSet", Operation::Atomic(AtomicOp::Exchange)),
        ("compareAndExchange", Operation::Atomic(AtomicOp::CompareAndExchange)),
        ("compareAndSet", Operation::CompareAndSet),
        ("weakCompareAndSet", Operation::CompareAndSet),
        ("get", Operation::Get),
        ("put", Operation::Put),
    ];
    let storages = [
        ("Boolean", Storage::Boolean),
        ("Byte", Storage::Byte),
        ("Char", Storage::Char),
        ("Short", Storage::Short),
        ("Int", Storage::Int),
        ("Long", Storage::Long),
        ("Float", Storage::Float),
        ("Double", Storage::Double),
        ("Reference", Storage::Reference),
    ];
    let (operation, rest) = take(name, &operations)?;
    let (storage, rest) = take(rest, &storages)?;
    let order = match rest {
        "" | "Plain" | "Unaligned" => MemoryOrder::Plain,
        "Opaque" => MemoryOrder::Opaque,
        "Acquire" => MemoryOrder::Acquire,
        "Release" => MemoryOrder::Release,
        "Volatile" => MemoryOrder::Volatile,
        _ => return None,
    };
    // The library builds the other atomic updates out of these.
    let atomic = matches!(storage, Storage::Int | Storage::Long | Storage::Reference);
    (atomic || matches!(operation, Operation::Get | Operation::Put)).then_some((operation, storage, order))
}

pub(super) fn access(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let Some((operation, storage, order)) = parse(&x.method.method.name) else { return DECLINED };
    let address = Address { access: Access::bytes(Location::Any, storage), base: x.argument(1), index: x.argument(2) };
    let update = |x: &mut Expander<'_, '_>, op, value, expected| {
        let Address { access, base, index } = x.b.locate(address);
        x.b.append(Op::Atomic(access, op), &[base, index, value, expected], storage.value_type())
    };
    let result = match (operation, &x.call.arguments[3..]) {
        (Operation::Get, []) if storage == Storage::Boolean => {
            // Any byte but zero reads as true.
            let byte = x.b.load(Address { access: Access::bytes(Location::Any, Storage::Byte), ..address }, order)?;
            let is_false = x.b.compare_with(Comparison::Equal, byte, 0);
            x.b.graph.not(is_false)
        }
        (Operation::Get, []) => x.b.load(address, order)?,
        (Operation::Put, &[value]) => {
            x.b.store(address, order, value);
            NodeId::NONE
        }
        (Operation::CompareAndSet, &[expected, value]) => {
            let found = update(x, AtomicOp::CompareAndExchange, value, expected);
            x.b.graph.compare(Comparison::Equal, found, expected)
        }
        (Operation::Atomic(op), &[expected, value]) => update(x, op, value, expected),
        (Operation::Atomic(op), &[value]) => update(x, op, value, NodeId::NONE),
        // The forms that also take a byte order call those that do not.
        _ => return DECLINED,
    };
    x.give(result)
}

pub(super) fn fence(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let order = match &*x.method.method.name {
        "fullFence" => MemoryOrder::Volatile,
        "loadFence" => MemoryOrder::Acquire,
        _ => MemoryOrder::Release,
    };
    x.effect(Op::Fence(order), &[])
}
