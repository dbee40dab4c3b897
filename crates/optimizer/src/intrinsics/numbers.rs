//! Boxes, rotations and index checks.

use std::rc::Rc;

use sunda_ir::{BinaryOp, BoxCache, Comparison, Constant, Kind, Layout, Reason, Storage};

use super::{DECLINED, Expander, Expansion};
use crate::Initialization;

/// The least value in every cache but `Character`'s, which starts at zero.
const CACHE_LOW: i32 = -128;

pub(super) fn rotate_right(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let zero = x.b.graph.int(0);
    let count = x.b.graph.binary(BinaryOp::Sub, zero, x.argument(1));
    let rotated = x.b.graph.binary(BinaryOp::RotateLeft, x.argument(0), count);
    x.give(rotated)
}

pub(super) fn value_of(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    match box_layout(x).filter(|_| x.b.graph.kind(x.argument(0)) != Kind::Reference) {
        Some(layout) => {
            let boxed = x.b.boxed(Rc::new(layout), x.argument(0));
            x.give(boxed)
        }
        None => DECLINED,
    }
}

fn box_layout(x: &mut Expander<'_, '_>) -> Option<Layout> {
    let (vm, class, name) = (x.b.cx.vm, x.method.holder, &*x.method.class_file.name);
    let holder = vm.find_class(None, &format!("{name}${}Cache", name.rsplit('/').next()?))?;
    let field = vm.static_field(holder, "cache").filter(|_| vm.class(holder).initialization == Initialization::Done)?;
    let Constant::Object(array) = vm.read(None, field.offset, Storage::Reference) else { return None };
    let value = x.b.cx.boot_field(name, "value")?;
    let low = if value.storage == Storage::Char { 0 } else { CACHE_LOW };
    let cache = Some(BoxCache { array, low, length: vm.array_length(array) });
    Some(Layout { class, size: vm.class(class).instance_size, element: None, fields: vec![value], cache })
}

/// `Preconditions.checkIndex`, of `int`s or `long`s, as the same test that guards an array access.
pub(super) fn check_index(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    // The bet is the caller's caller's, or one bad index anywhere would spoil every `Objects.checkIndex`.
    let scope = &x.b.cx.inliner.sites[x.call.origin.scope as usize];
    let at = if scope.parent.is_some() { scope.origin() } else { x.call.origin };
    let Some(bet) = x.b.cx.speculate(at, Reason::Intrinsic) else { return DECLINED };
    let (index, length) = (x.argument(0), x.argument(1));
    let negative = x.b.compare_with(Comparison::Less, length, 0);
    x.b.guard(negative, false, bet)?;
    let in_bounds = x.b.compare(Comparison::Below, index, length);
    x.b.guard(in_bounds, true, bet)?;
    x.give(index)
}
