//! Signature-polymorphic methods, whose call sites each choose their own descriptor.

use crate::MemberRef;

/// How a call to a signature-polymorphic method is carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Polymorphic {
    /// Calls the receiver's `form.vmentry` with the same arguments.
    InvokeBasic,
    /// The four that follow call the method of their last argument, a `MemberName`, with the others.
    LinkToStatic,
    LinkToSpecial,
    LinkToVirtual,
    LinkToInterface,
    /// Calls the foreign function of its last argument, a `NativeEntryPoint`.
    LinkToNative,
    /// `invoke`, `invokeExact` and the access modes of `VarHandle`, which the class library links to a static adapter.
    Adapted,
}

impl Polymorphic {
    /// How the method of this class and name is called, or `None` for an ordinary method.
    pub fn of(class: &str, name: &str) -> Option<Polymorphic> {
        match class {
            "java/lang/invoke/MethodHandle" => match name {
                "invokeBasic" => Some(Polymorphic::InvokeBasic),
                "linkToStatic" => Some(Polymorphic::LinkToStatic),
                "linkToSpecial" => Some(Polymorphic::LinkToSpecial),
                "linkToVirtual" => Some(Polymorphic::LinkToVirtual),
                "linkToInterface" => Some(Polymorphic::LinkToInterface),
                "linkToNative" => Some(Polymorphic::LinkToNative),
                "invoke" | "invokeExact" => Some(Polymorphic::Adapted),
                _ => None,
            },
            "java/lang/invoke/VarHandle" => is_access_mode(name).then_some(Polymorphic::Adapted),
            _ => None,
        }
    }
}

/// An access mode is an operation and then, unless it has the operation's default, a memory order.
fn is_access_mode(name: &str) -> bool {
    let orders = ["Volatile", "Acquire", "Release", "Opaque", "Plain"];
    let operation = orders.iter().find_map(|order| name.strip_suffix(order)).unwrap_or(name);
    match (operation, &name[operation.len()..]) {
        ("get", "" | "Volatile" | "Acquire" | "Opaque") | ("set", "" | "Volatile" | "Release" | "Opaque") => true,
        ("compareAndSet", "") | ("weakCompareAndSet", "Plain") => true,
        (_, "" | "Acquire" | "Release") => {
            let update = operation.strip_prefix("getAnd");
            matches!(operation, "compareAndExchange" | "weakCompareAndSet")
                || matches!(update, Some("Set" | "Add" | "BitwiseOr" | "BitwiseAnd" | "BitwiseXor"))
        }
        _ => false,
    }
}

impl MemberRef<'_> {
    /// How the method is called if it is signature polymorphic.
    pub fn polymorphic(&self) -> Option<Polymorphic> {
        Polymorphic::of(self.class, self.name)
    }
}
