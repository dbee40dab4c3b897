//! Reading and checking the constant pool.

use super::{Context, ParseOptions, Reader, Result, version};
use crate::{Constant, ConstantPool, Name, ReferenceKind, descriptor, modified_utf8};

pub(super) fn read(reader: &mut Reader, options: &ParseOptions, major: u16) -> Result<ConstantPool> {
    let count = usize::from(reader.u16()?);
    let mut pool = ConstantPool { entries: Vec::with_capacity(count), lone_surrogates: Vec::new() };
    pool.entries.push(Constant::Unusable);
    while pool.count() < count {
        let tag = reader.u8()?;
        let entry = match tag {
            1 => {
                let length = reader.u16()?;
                let text = read_text(reader.bytes(length.into())?, &mut pool, options);
                Constant::Utf8(text.ok_or_else(|| options.malformed("Illegal UTF8 string in constant pool"))?)
            }
            3 => Constant::Integer(i32::from_be_bytes(reader.array()?)),
            4 => Constant::Float(f32::from_be_bytes(reader.array()?)),
            5 => Constant::Long(i64::from_be_bytes(reader.array()?)),
            6 => Constant::Double(f64::from_be_bytes(reader.array()?)),
            7 => Constant::Class { name: reader.u16()? },
            8 => Constant::String { text: reader.u16()? },
            9 => Constant::Field { class: reader.u16()?, name_and_type: reader.u16()? },
            10 => Constant::Method { class: reader.u16()?, name_and_type: reader.u16()? },
            11 => Constant::InterfaceMethod { class: reader.u16()?, name_and_type: reader.u16()? },
            12 => Constant::NameAndType { name: reader.u16()?, descriptor: reader.u16()? },
            15 if major >= version::JAVA_7 => {
                let kind = ReferenceKind::from_repr(reader.u8()?);
                let kind = kind.ok_or_else(|| options.malformed("Bad method handle kind"))?;
                Constant::MethodHandle { kind, member: reader.u16()? }
            }
            16 if major >= version::JAVA_7 => Constant::MethodType { descriptor: reader.u16()? },
            17 if major >= version::JAVA_11 => {
                Constant::Dynamic { bootstrap: reader.u16()?, name_and_type: reader.u16()? }
            }
            18 if major >= version::JAVA_7 => {
                Constant::InvokeDynamic { bootstrap: reader.u16()?, name_and_type: reader.u16()? }
            }
            15..=18 => {
                return Err(options.malformed(format_args!("Class file version does not support constant tag {tag}")));
            }
            19 | 20 if major >= version::JAVA_9 => reader.u16().map(|_| Constant::ModulePart)?,
            _ => return Err(options.malformed(format_args!("Unknown constant tag {tag}"))),
        };
        pool.entries.push(entry);
        if matches!(tag, 5 | 6) {
            pool.entries.push(Constant::Unusable);
        }
    }
    if pool.count() != count {
        return Err(options.malformed(format_args!("Illegal constant pool size {count}")));
    }
    Ok(pool)
}

/// Decodes the text of the entry that is about to be added to `pool`.
fn read_text(bytes: &[u8], pool: &mut ConstantPool, options: &ParseOptions) -> Option<Name> {
    // Without NUL and four-byte forms, valid UTF-8 means the same in both encodings. Folding lets the test vectorize.
    if bytes.iter().fold(true, |same, byte| same & (1..0xf0).contains(byte))
        && let Ok(text) = str::from_utf8(bytes)
    {
        return Some((options.new_name)(text));
    }
    let units = modified_utf8::decode(bytes)?;
    let text = String::from_utf16(&units).unwrap_or_else(|_| {
        pool.lone_surrogates.push((pool.count() as u16, units.as_slice().into()));
        String::from_utf16_lossy(&units)
    });
    Some(text.into())
}

fn is_class_or_array_name(name: &str) -> bool {
    if name.starts_with('[') { descriptor::is_field_descriptor(name) } else { descriptor::is_class_name(name) }
}

impl Context<'_> {
    /// Checks that entries name entries of the right types, and then what those say.
    pub(super) fn check_pool(&self) -> Result<()> {
        self.pool.entries.iter().try_for_each(|entry| self.check_links(entry))?;
        if self.options.trusted {
            Ok(())
        } else {
            self.pool.entries.iter().try_for_each(|entry| self.check_names(entry))
        }
    }

    pub(super) fn name_and_type(&self, index: u16) -> Result<u16> {
        match self.pool.get(index) {
            Constant::NameAndType { .. } => Ok(index),
            _ => Err(self.invalid_index(index, "name and type")),
        }
    }

    fn check_links(&self, entry: &Constant) -> Result<()> {
        match *entry {
            Constant::Class { name: text } | Constant::String { text } | Constant::MethodType { descriptor: text } => {
                self.utf8(text, "text").map(drop)
            }
            Constant::NameAndType { name, descriptor } => {
                self.utf8(name, "name").and(self.utf8(descriptor, "descriptor")).map(drop)
            }
            Constant::Field { class, name_and_type }
            | Constant::Method { class, name_and_type }
            | Constant::InterfaceMethod { class, name_and_type } => {
                self.class(class, "class").and(self.name_and_type(name_and_type)).map(drop)
            }
            Constant::Dynamic { name_and_type, .. } | Constant::InvokeDynamic { name_and_type, .. } => {
                self.name_and_type(name_and_type).map(drop)
            }
            Constant::MethodHandle { kind, member } => {
                let fits = match (self.pool.get(member), kind) {
                    (Constant::Field { .. }, _) => kind.is_field(),
                    (Constant::Method { .. }, _) => !kind.is_field() && kind != ReferenceKind::InvokeInterface,
                    (Constant::InterfaceMethod { .. }, ReferenceKind::InvokeStatic | ReferenceKind::InvokeSpecial) => {
                        self.version >= version::JAVA_8
                    }
                    (Constant::InterfaceMethod { .. }, _) => kind == ReferenceKind::InvokeInterface,
                    _ => false,
                };
                if fits { Ok(()) } else { Err(self.invalid_index(member, "method handle")) }
            }
            Constant::ModulePart => Err(self.options.malformed("Module or package constant outside a module")),
            _ => Ok(()),
        }
    }

    fn check_names(&self, entry: &Constant) -> Result<()> {
        match *entry {
            Constant::Class { name } => self.check_text(self.pool.utf8(name), is_class_or_array_name, "class name"),
            Constant::MethodType { descriptor } => {
                self.check_text(self.pool.utf8(descriptor), descriptor::is_method_descriptor, "method type")
            }
            Constant::Field { name_and_type, .. } | Constant::Dynamic { name_and_type, .. } => {
                let (name, descriptor) = self.pool.name_and_type(name_and_type);
                self.check_field_names(name, descriptor)
            }
            Constant::Method { name_and_type, .. }
            | Constant::InterfaceMethod { name_and_type, .. }
            | Constant::InvokeDynamic { name_and_type, .. } => {
                let (name, descriptor) = self.pool.name_and_type(name_and_type);
                let names_initializer = matches!(entry, Constant::Method { .. }) && &**name == "<clinit>";
                self.require(!names_initializer, "Bad method name in constant pool")?;
                self.check_method_names(name, descriptor)
            }
            Constant::MethodHandle { kind, member } if !kind.is_field() => {
                let constructs = &**self.pool.member(member).name == "<init>";
                self.require(
                    constructs == (kind == ReferenceKind::NewInvokeSpecial),
                    "Bad method name in method handle",
                )
            }
            _ => Ok(()),
        }
    }
}
