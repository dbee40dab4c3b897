//! The attributes of a class, and those that classes and members share.

use classfile_parser::attribute_info::{AttributeInfo, attribute_parser, bootstrap_methods_attribute_parser};
use smallvec::SmallVec;

use super::{Context, Reader, Result, version};
use crate::{
    AccessFlags, Annotations, BootstrapMethod, ClassFile, Constant, EnclosingMethod, InnerClass, RecordComponent,
    Reflective,
};

/// Whether an attribute may appear only once on its owner. One that is newer than the class file means nothing in it.
fn is_single(name: &str, major_version: u16) -> bool {
    let since = match name {
        "Code" | "ConstantValue" | "Exceptions" | "InnerClasses" | "MethodParameters" | "SourceFile" => 0,
        "AnnotationDefault" | "EnclosingMethod" | "Signature" => version::JAVA_5,
        "RuntimeVisibleAnnotations" | "RuntimeVisibleParameterAnnotations" | "RuntimeVisibleTypeAnnotations" => {
            version::JAVA_5
        }
        "StackMapTable" => version::JAVA_6,
        "BootstrapMethods" => version::JAVA_7,
        "NestHost" | "NestMembers" => version::JAVA_11,
        "Record" => version::JAVA_16,
        "PermittedSubclasses" => version::JAVA_17,
        _ => return false,
    };
    major_version >= since
}

impl Context<'_> {
    /// Hands each attribute's name and bytes to `visit`.
    pub(super) fn each_attribute(
        &self,
        attributes: Vec<AttributeInfo>,
        mut visit: impl FnMut(&str, Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let mut seen = SmallVec::<[&str; 8]>::new();
        for attribute in attributes {
            let name = &**self.utf8(attribute.attribute_name_index, "attribute name")?;
            if !self.options.trusted && is_single(name, self.version) {
                if seen.contains(&name) {
                    return Err(self.options.malformed(format_args!("Multiple '{name}' attributes")));
                }
                seen.push(name);
            }
            visit(name, attribute.info)?;
        }
        Ok(())
    }

    /// Reads an attribute with `read`, which must use all its bytes.
    pub(super) fn whole<'b, T>(
        &self,
        name: &str,
        bytes: &'b [u8],
        read: impl FnOnce(&mut Reader<'b>) -> Result<T>,
    ) -> Result<T> {
        let mut reader = Reader::new(bytes);
        let value = read(&mut reader)?;
        if reader.is_empty() {
            Ok(value)
        } else {
            Err(self.options.malformed(format_args!("Wrong {name} attribute length {}", bytes.len())))
        }
    }

    pub(super) fn reflective_attribute(&self, name: &str, bytes: Vec<u8>, reflective: &mut Reflective) -> Result<()> {
        match name {
            "Deprecated" | "Synthetic" => self.whole(name, &bytes, |_| Ok(()))?,
            _ if self.version < version::JAVA_5 => {}
            "Signature" => {
                reflective.signature = Some(self.utf8(self.whole(name, &bytes, Reader::u16)?, name)?.clone());
            }
            "RuntimeVisibleAnnotations" => reflective.annotations = Some(bytes.into()),
            "RuntimeVisibleTypeAnnotations" => reflective.type_annotations = Some(bytes.into()),
            _ => {}
        }
        Ok(())
    }

    /// The annotations that speak to the VM. Malformed ones are for reflection to report, so they just end the search.
    pub(super) fn internal_annotations(&self, reflective: &Reflective) -> Annotations {
        let mut found = Annotations::empty();
        let Some(mut reader) = reflective.annotations.as_deref().map(Reader::new) else { return found };
        for _ in 0..reader.u16().unwrap_or(0) {
            let Ok(Constant::Utf8(descriptor)) = skip_annotation(&mut reader).map(|index| self.pool.get(index)) else {
                break;
            };
            found |= Annotations::of_type(descriptor);
        }
        found
    }

    pub(super) fn class_attributes(&self, reader: &mut Reader, class: &mut ClassFile) -> Result<()> {
        let attributes = reader.list(|reader| reader.parse(attribute_parser))?;
        self.each_attribute(attributes, |name, bytes| self.class_attribute(name, bytes, class))?;
        let is_host_and_member = class.nest_host.is_some() && !class.nest_members.is_empty();
        self.require(!is_host_and_member, "Conflicting NestHost and NestMembers attributes")?;
        let is_final_and_sealed = class.flags.is_final() && class.permitted_subclasses.is_some();
        self.require(!is_final_and_sealed, "PermittedSubclasses attribute in final class")?;
        let has_bootstrap = |entry: &Constant| match *entry {
            Constant::Dynamic { bootstrap, .. } | Constant::InvokeDynamic { bootstrap, .. } => {
                usize::from(bootstrap) < class.bootstrap_methods.len()
            }
            _ => true,
        };
        self.require(self.pool.entries.iter().all(has_bootstrap), "Missing BootstrapMethods attribute")
    }

    fn class_attribute(&self, name: &str, bytes: Vec<u8>, class: &mut ClassFile) -> Result<()> {
        let one_class = |reader: &mut Reader| self.class(reader.u16()?, name);
        let classes = |reader: &mut Reader| reader.list(one_class);
        match name {
            "SourceFile" => class.source_file = Some(self.utf8(self.whole(name, &bytes, Reader::u16)?, name)?.clone()),
            "InnerClasses" => {
                class.inner_classes =
                    self.whole(name, &bytes, |reader| reader.list(|reader| self.inner_class(reader)))?;
            }
            "EnclosingMethod" if self.version >= version::JAVA_5 => {
                let (outer, method) = self.whole(name, &bytes, |reader| Ok((one_class(reader)?, reader.u16()?)))?;
                let name_and_type = (method != 0).then(|| self.name_and_type(method)).transpose()?;
                class.enclosing_method = Some(EnclosingMethod { class: outer, name_and_type });
            }
            "BootstrapMethods" if self.version >= version::JAVA_7 => {
                class.bootstrap_methods = self.whole(name, &bytes, |reader| self.bootstrap_methods(reader))?;
            }
            "NestHost" if self.version >= version::JAVA_11 => {
                class.nest_host = Some(self.whole(name, &bytes, one_class)?);
            }
            "NestMembers" if self.version >= version::JAVA_11 => {
                class.nest_members = self.whole(name, &bytes, classes)?
            }
            "Record" if self.version >= version::JAVA_16 => {
                let components = self.whole(name, &bytes, |reader| reader.list(|reader| self.record_component(reader)));
                class.record_components = Some(components?);
            }
            "PermittedSubclasses" if self.version >= version::JAVA_17 => {
                class.permitted_subclasses = Some(self.whole(name, &bytes, classes)?);
            }
            _ => self.reflective_attribute(name, bytes, &mut class.reflective)?,
        }
        Ok(())
    }

    fn inner_class(&self, reader: &mut Reader) -> Result<InnerClass> {
        let inner = self.class(reader.u16()?, "inner class")?;
        let outer = self.optional_class(reader.u16()?, "outer class")?;
        self.require(outer != Some(inner), "Class is both outer and inner class")?;
        let name = reader.u16()?;
        let simple_name = (name != 0).then(|| self.utf8(name, "inner class name").cloned()).transpose()?;
        let member_flags = AccessFlags::PRIVATE | AccessFlags::PROTECTED | AccessFlags::STATIC;
        let bits = reader.u16()?;
        self.refuse_module(AccessFlags::from_bits_retain(bits))?;
        Ok(InnerClass { inner, outer, simple_name, flags: self.class_flags(bits, member_flags)? })
    }

    fn bootstrap_methods(&self, reader: &mut Reader) -> Result<Vec<BootstrapMethod>> {
        let methods = reader.parse(bootstrap_methods_attribute_parser)?.bootstrap_methods.into_iter().map(|method| {
            let (handle, arguments) = (method.bootstrap_method_ref, method.bootstrap_arguments);
            if !matches!(self.pool.get(handle), Constant::MethodHandle { .. }) {
                return Err(self.invalid_index(handle, "bootstrap method"));
            }
            match arguments.iter().find(|&&index| self.pool.loadable_type(index).is_none()) {
                Some(&index) => Err(self.invalid_index(index, "bootstrap argument")),
                None => Ok(BootstrapMethod { handle, arguments }),
            }
        });
        methods.collect()
    }

    fn record_component(&self, reader: &mut Reader) -> Result<RecordComponent> {
        let name = self.utf8(reader.u16()?, "record component name")?.clone();
        let descriptor = self.utf8(reader.u16()?, "record component descriptor")?.clone();
        self.check_field_names(&name, &descriptor)?;
        let mut reflective = Reflective::default();
        let attributes = reader.list(|reader| reader.parse(attribute_parser))?;
        self.each_attribute(attributes, |name, bytes| self.reflective_attribute(name, bytes, &mut reflective))?;
        Ok(RecordComponent { name, descriptor, reflective })
    }
}

/// Skips an annotation and returns its type's index. Nesting takes no recursion, so it cannot overflow the stack.
fn skip_annotation(reader: &mut Reader) -> Result<u16> {
    let type_index = reader.u16()?;
    // For each open annotation or array: how many values are left, and the bytes of the name before each.
    let mut open = SmallVec::<[(u16, usize); 4]>::from_slice(&[(reader.u16()?, 2)]);
    while let Some((left, name_bytes)) = open.pop() {
        let Some(left) = left.checked_sub(1) else { continue };
        open.push((left, name_bytes));
        reader.bytes(name_bytes)?;
        match (reader.u8()?, reader.u16()?) {
            (b'[', length) => open.push((length, 0)),
            (b'@', _) => open.push((reader.u16()?, 2)),
            (b'e', _) => reader.u16().map(drop)?,
            _ => {}
        }
    }
    Ok(type_index)
}
