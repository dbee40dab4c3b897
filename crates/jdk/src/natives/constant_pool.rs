//! `jdk.internal.reflect.ConstantPool`, as far as parsing annotations needs it.

use sunda_classfile::{Constant, ConstantPool};
use sunda_runtime::exception::throw;
use sunda_runtime::link::{constant_value, resolve_class};
use sunda_runtime::object::{intern_utf16, new_instance};
use sunda_runtime::{Class, Handle, Throws, class, field};

use super::Natives;

const POOL: &str = "jdk/internal/reflect/ConstantPool";

/// Each native takes the pool's `constantPoolOop`, which here is the class's mirror.
type Holder = &'static Class;

pub(super) fn register(natives: &mut Natives) {
    natives.class("java/lang/Class").add("getConstantPool", new_pool);
    let value_if = |fits: fn(&Constant) -> bool| {
        move |_: Handle, holder: Holder, index: i32| constant_value(holder, entry(holder, index, fits)?.1)
    };
    natives
        .class(POOL)
        .add("getSize0", |_: Handle, holder: Holder| holder.file().map_or(0, |file| file.pool.count() as i32))
        .add("getIntAt0", value_if(|entry| matches!(entry, Constant::Integer(_))))
        .add("getLongAt0", value_if(|entry| matches!(entry, Constant::Long(_))))
        .add("getFloatAt0", value_if(|entry| matches!(entry, Constant::Float(_))))
        .add("getDoubleAt0", value_if(|entry| matches!(entry, Constant::Double(_))))
        .add("getStringAt0", value_if(|entry| matches!(entry, Constant::String { .. })))
        .add("getClassAt0", |_: Handle, holder: Holder, index: i32| {
            resolve_class(holder, entry(holder, index, |entry| matches!(entry, Constant::Class { .. }))?.1)
        })
        .add("getUTF8At0", |_: Handle, holder: Holder, index: i32| {
            let (pool, index) = entry(holder, index, |entry| matches!(entry, Constant::Utf8(_)))?;
            intern_utf16(&pool.utf16(index))
        });
}

fn new_pool(this: Holder) -> Throws<Option<Handle>> {
    if this.file().is_none() {
        return Ok(None);
    }
    class!(POOL).initialize()?;
    let pool = new_instance(class!(POOL))?;
    pool.set_object(field!(POOL, "constantPoolOop"), this.mirror());
    Ok(Some(pool))
}

/// Checks an index that came from an annotation's bytes.
fn entry(holder: Holder, index: i32, fits: fn(&Constant) -> bool) -> Throws<(&'static ConstantPool, u16)> {
    let refuse = |problem| throw("java/lang/IllegalArgumentException", problem);
    let found = holder.file().map(|file| &file.pool).zip(u16::try_from(index).ok());
    let in_range = found.filter(|&(pool, index)| (1..pool.count()).contains(&index.into()));
    let (pool, index) = in_range.ok_or_else(|| refuse("Constant pool index out of bounds"))?;
    if fits(pool.get(index)) { Ok((pool, index)) } else { Err(refuse("Wrong type at constant pool index")) }
}
