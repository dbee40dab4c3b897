//! The methods of the class library that the optimizer knows, in one table.
//!
//! An intrinsic that cannot handle its arguments declines, and the method is inlined or called as usual. It is asked
//! again in later rounds for as long as the call remains. Each makes its guards before its first side effect.

mod arrays;
mod classes;
mod library;
mod numbers;
mod objects;
mod short_text;
mod unsafe_access;

use sunda_abi::{ClassTrait, Leaf};
use sunda_ir::{BinaryOp, Kind, NodeId, Op, Type, UnaryOp};

use crate::MethodInfo;
use crate::builder::Builder;
use crate::call::{Invocation, Outcomes};
use crate::context::Context;

/// What an intrinsic did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expansion {
    /// Nothing.
    Declined,
    /// Every path is among the outcomes.
    Complete,
    /// The fast paths are, and the current path must call the method.
    Partial,
}

/// An intrinsic's view of its call.
pub(crate) struct Expander<'a, 'vm> {
    pub b: &'a mut Builder<'vm>,
    pub call: &'a Invocation,
    pub method: &'a MethodInfo<'vm>,
    pub outcomes: &'a mut Outcomes,
}

/// `None` means that the path has ended in a deoptimization.
pub(crate) type Intrinsic = fn(&mut Expander<'_, '_>) -> Option<Expansion>;

impl Expander<'_, '_> {
    /// The n-th argument, counting the receiver.
    pub fn argument(&self, n: usize) -> NodeId {
        self.call.arguments[n]
    }

    /// Returns a value, or `NONE`, along the current path.
    pub fn give(&mut self, value: NodeId) -> Option<Expansion> {
        self.outcomes.returns.push((self.b.path.clone(), value));
        Some(Expansion::Complete)
    }

    /// Returns what `answer` makes where the condition holds, and goes on where it does not.
    fn answer_if(
        &mut self,
        condition: NodeId,
        probability: f32,
        answer: impl FnOnce(&mut Self) -> Option<NodeId>,
    ) -> Option<()> {
        let [holds, fails] = self.b.branch(condition, probability);
        self.b.resume(holds).and_then(|()| answer(self)).and_then(|value| self.give(value));
        self.b.resume(fails)
    }

    fn unary(&mut self, op: UnaryOp) -> Option<Expansion> {
        let value = self.b.graph.unary(op, self.argument(0));
        self.give(value)
    }

    fn binary(&mut self, op: BinaryOp) -> Option<Expansion> {
        let value = self.b.graph.binary(op, self.argument(0), self.argument(1));
        self.give(value)
    }

    fn effect(&mut self, op: Op, operands: &[NodeId]) -> Option<Expansion> {
        self.b.append(op, operands, Type::Void);
        self.give(NodeId::NONE)
    }
}

const DECLINED: Option<Expansion> = Some(Expansion::Declined);

/// The intrinsic that calls a leaf in place of a method, if there is one.
pub(crate) fn find_leaf(cx: &Context<'_>, method: &MethodInfo<'_>) -> Option<Intrinsic> {
    (library::leaf_for(method).is_some() && cx.vm.class(method.holder).is_trusted).then_some(library::call_leaf)
}

/// The intrinsic for a method, if it has one.
pub(crate) fn find(cx: &Context<'_>, method: &MethodInfo<'_>) -> Option<Intrinsic> {
    let class = &*method.class_file.name;
    let class = class.strip_prefix("java/lang/").or_else(|| class.strip_prefix("jdk/internal/")).unwrap_or(class);
    let is_object = method.method.descriptor.contains("Ljava/lang/Object;");
    let intrinsic: Intrinsic = match (class, &*method.method.name) {
        ("Math" | "StrictMath", "sqrt") => |x| x.unary(UnaryOp::Sqrt),
        ("Math" | "StrictMath", "abs") => |x| x.unary(UnaryOp::Abs),
        ("Math" | "StrictMath", "floor") => |x| x.unary(UnaryOp::Floor),
        ("Math" | "StrictMath", "ceil") => |x| x.unary(UnaryOp::Ceil),
        ("Math" | "StrictMath", "rint") => |x| x.unary(UnaryOp::Rint),
        ("Math" | "StrictMath", "min") => |x| x.binary(BinaryOp::Min),
        ("Math" | "StrictMath", "max") => |x| x.binary(BinaryOp::Max),
        ("Math", name) if name == "fma" || Leaf::of_math_method(name, method.class_file.major_version).is_some() => {
            library::math
        }
        ("StringUTF16", "getChar" | "putChar") => library::utf16_unit,
        ("Math", "multiplyHigh") => |x| x.binary(BinaryOp::MulHigh),
        ("Math", "unsignedMultiplyHigh") => |x| x.binary(BinaryOp::UnsignedMulHigh),
        ("Integer" | "Long", "numberOfLeadingZeros") => |x| x.unary(UnaryOp::LeadingZeros),
        ("Integer" | "Long", "numberOfTrailingZeros") => |x| x.unary(UnaryOp::TrailingZeros),
        ("Integer" | "Long", "bitCount") => |x| x.unary(UnaryOp::BitCount),
        ("Integer" | "Long", "reverseBytes") => |x| x.unary(UnaryOp::ReverseBytes),
        ("Integer" | "Long", "rotateLeft") => |x| x.binary(BinaryOp::RotateLeft),
        ("Integer" | "Long", "rotateRight") => numbers::rotate_right,
        ("Integer" | "Long" | "Short" | "Character" | "Byte", "valueOf") => numbers::value_of,
        ("Float", "floatToRawIntBits") => |x| x.unary(UnaryOp::Reinterpret(Kind::Int)),
        ("Float", "intBitsToFloat") => |x| x.unary(UnaryOp::Reinterpret(Kind::Float)),
        ("Double", "doubleToRawLongBits") => |x| x.unary(UnaryOp::Reinterpret(Kind::Long)),
        ("Double", "longBitsToDouble") => |x| x.unary(UnaryOp::Reinterpret(Kind::Double)),
        ("util/Preconditions", "checkIndex") => numbers::check_index,
        ("Object", "getClass") => objects::get_class,
        ("Object", "hashCode") | ("System", "identityHashCode") => objects::identity_hash,
        ("Object", "clone") => arrays::clone,
        ("Class", "isInstance") => classes::is_instance,
        ("Class", "cast") => classes::cast,
        ("Class", "isAssignableFrom") => classes::is_assignable_from,
        ("Class", "isArray") => |x| classes::property(x, ClassTrait::Array),
        ("Class", "isInterface") => |x| classes::property(x, ClassTrait::Interface),
        ("Class", "isPrimitive") => |x| classes::property(x, ClassTrait::Primitive),
        ("Class", "isHidden") => |x| classes::property(x, ClassTrait::Hidden),
        ("Class", "getSuperclass") => classes::superclass,
        ("ref/Reference" | "ref/PhantomReference", "refersTo0") => objects::refers_to,
        ("Thread", "currentThread" | "currentCarrierThread") => objects::current_thread,
        ("Thread", "onSpinWait") => |x| x.give(NodeId::NONE),
        ("ref/Reference", "reachabilityFence") => objects::keep_alive,
        ("reflect/Reflection", "getCallerClass") => objects::caller_class,
        ("reflect/Array", "newArray") => arrays::new_array,
        ("reflect/Array", "getLength") => arrays::length,
        ("System", "arraycopy") => arrays::copy,
        ("invoke/MethodHandleImpl", "isCompileConstant") => objects::is_constant,
        ("invoke/MethodHandleImpl", "profileBoolean") => objects::profile_boolean,
        ("misc/Unsafe", "allocateInstance") => objects::allocate_instance,
        ("misc/Unsafe", "fullFence" | "loadFence" | "storeFence" | "storeStoreFence") => unsafe_access::fence,
        ("misc/Unsafe", name) if is_object && unsafe_access::parse(name).is_some() => unsafe_access::access,
        _ => return find_leaf(cx, method),
    };
    (class.len() < method.class_file.name.len() && cx.vm.class(method.holder).is_trusted).then_some(intrinsic)
}
