//! Fields that the VM adds to classes of the library, to tie their instances to its own data. Reflection never sees
//! them, and their names are not legal in a class file, so they collide with nothing.

use sunda_classfile::BasicType;

/// In `Class` and `MemberName`: the address of a class header, and of a method header or a field's offset.
pub const TARGET: &str = ".target";
/// In `ClassLoader` and `Module`: the address of the Rust value.
pub const OWNER: &str = ".owner";
/// In `Class` and `ClassLoader`: the keeper of the domain, unless that is permanent.
pub const KEEPER: &str = ".keeper";
/// In `Class`, on JDKs whose `Class` has no fields of its own for these.
pub const PROTECTION_DOMAIN: &str = ".protectionDomain";
pub const SIGNERS: &str = ".signers";

/// The fields to add to the boot class called `class_name`.
pub(super) fn fields(class_name: &str) -> &'static [(&'static str, BasicType)] {
    match class_name {
        "java/lang/Class" => &[
            (TARGET, BasicType::Int),
            (KEEPER, BasicType::Reference),
            (PROTECTION_DOMAIN, BasicType::Reference),
            (SIGNERS, BasicType::Reference),
        ],
        "java/lang/invoke/MemberName" | "java/lang/invoke/ResolvedMethodName" => &[(TARGET, BasicType::Int)],
        "java/lang/ClassLoader" => &[(OWNER, BasicType::Long), (KEEPER, BasicType::Reference)],
        "java/lang/Module" => &[(OWNER, BasicType::Long)],
        _ => &[],
    }
}
