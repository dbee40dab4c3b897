//! Access flags, and the JDK's annotations that speak to the VM.

bitflags::bitflags! {
    /// The flags of a class, field, method or parameter. Some bits mean different things on each.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct AccessFlags: u16 {
        const PUBLIC = 0x0001;
        const PRIVATE = 0x0002;
        const PROTECTED = 0x0004;
        const STATIC = 0x0008;
        const FINAL = 0x0010;
        const SUPER = 0x0020;
        const SYNCHRONIZED = 0x0020;
        const VOLATILE = 0x0040;
        const BRIDGE = 0x0040;
        const TRANSIENT = 0x0080;
        const VARARGS = 0x0080;
        const NATIVE = 0x0100;
        const INTERFACE = 0x0200;
        const ABSTRACT = 0x0400;
        const STRICT = 0x0800;
        const SYNTHETIC = 0x1000;
        const ANNOTATION = 0x2000;
        const ENUM = 0x4000;
        const MODULE = 0x8000;
    }
}

macro_rules! predicates {
    ($($name:ident => $flag:ident,)*) => {
        impl AccessFlags {
            $(pub const fn $name(self) -> bool { self.contains(Self::$flag) })*
        }
    };
}

predicates! {
    is_public => PUBLIC,
    is_private => PRIVATE,
    is_protected => PROTECTED,
    is_static => STATIC,
    is_final => FINAL,
    is_synchronized => SYNCHRONIZED,
    is_volatile => VOLATILE,
    is_native => NATIVE,
    is_interface => INTERFACE,
    is_abstract => ABSTRACT,
}

bitflags::bitflags! {
    /// The JDK-internal annotations on a field or method. They bind the VM only in the JDK's own classes, which is
    /// for the class loader to decide.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Annotations: u16 {
        const FORCE_INLINE = 1 << 0;
        const DONT_INLINE = 1 << 1;
        const HIDDEN = 1 << 2;
        const CALLER_SENSITIVE = 1 << 3;
        const STABLE = 1 << 4;
        const LAMBDA_FORM_COMPILED = 1 << 5;
        const SCOPED = 1 << 6;
        const CHANGES_CURRENT_THREAD = 1 << 8;
    }
}

impl Annotations {
    /// The flag for an annotation's type descriptor. Empty for annotations that mean nothing to the VM.
    pub(crate) fn of_type(descriptor: &str) -> Annotations {
        match descriptor {
            "Ljdk/internal/vm/annotation/ForceInline;" => Self::FORCE_INLINE,
            "Ljdk/internal/vm/annotation/DontInline;" => Self::DONT_INLINE,
            "Ljdk/internal/vm/annotation/Hidden;" => Self::HIDDEN,
            "Ljdk/internal/reflect/CallerSensitive;" => Self::CALLER_SENSITIVE,
            "Ljdk/internal/vm/annotation/Stable;" => Self::STABLE,
            "Ljava/lang/invoke/LambdaForm$Compiled;" => Self::LAMBDA_FORM_COMPILED,
            "Ljdk/internal/misc/ScopedMemoryAccess$Scoped;" => Self::SCOPED,
            "Ljdk/internal/vm/annotation/ChangesCurrentThread;" => Self::CHANGES_CURRENT_THREAD,
            _ => Self::empty(),
        }
    }
}
