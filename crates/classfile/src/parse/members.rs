//! Fields, methods and their code.

use classfile_parser::attribute_info::{
    code_attribute_parser, constant_value_attribute_parser, exceptions_attribute_parser,
    method_parameters_attribute_parser,
};
use classfile_parser::field_info::{FieldInfo, field_parser};
use classfile_parser::method_info::{MethodInfo, method_parser};

use super::{Context, FormatError, Reader, Result, version};
use crate::{
    AccessFlags, Annotations, BasicType, Bci, Code, Constant, Field, Handler, LineNumber, LocalVariable, Method,
    MethodParameter, Reflective, descriptor, subroutines,
};

/// The most slots that a method's arguments may fill.
const MAX_ARGUMENT_SLOTS: u32 = 255;

const VISIBILITY: AccessFlags = AccessFlags::PUBLIC.union(AccessFlags::PRIVATE).union(AccessFlags::PROTECTED);

fn has_one_visibility(flags: AccessFlags) -> bool {
    (flags & VISIBILITY).bits().count_ones() <= 1
}

impl Context<'_> {
    pub(super) fn fields(&self, reader: &mut Reader) -> Result<Vec<Field>> {
        let fields = reader.list(|reader| self.field(reader.parse(field_parser)?))?;
        let keys = fields.iter().map(|field| (&field.name, &field.descriptor));
        self.check_unique(keys, |(name, descriptor)| format!("field name \"{name}\" with signature \"{descriptor}\""))?;
        Ok(fields)
    }

    pub(super) fn methods(&self, reader: &mut Reader) -> Result<Vec<Method>> {
        let methods = reader.list(|reader| self.method(reader.parse(method_parser)?))?;
        let keys = methods.iter().map(|method| (&method.name, &method.descriptor));
        self.check_unique(keys, |(name, descriptor)| {
            format!("method name \"{name}\" with signature \"{descriptor}\"")
        })?;
        Ok(methods)
    }

    fn illegal_signature(&self, member: &str, name: &str, descriptor: &str) -> FormatError {
        let class = self.options.name;
        FormatError::Malformed(format!("{member} \"{name}\" in class {class} has illegal signature \"{descriptor}\""))
    }

    pub(super) fn check_field_names(&self, name: &str, descriptor: &str) -> Result<()> {
        self.check_text(name, descriptor::is_unqualified_name, "field name")?;
        let legal = self.options.trusted || descriptor::is_field_descriptor(descriptor);
        if legal { Ok(()) } else { Err(self.illegal_signature("Field", name, descriptor)) }
    }

    pub(super) fn check_method_names(&self, name: &str, descriptor: &str) -> Result<()> {
        self.check_text(name, descriptor::is_method_name, "method name")?;
        let legal = self.options.trusted
            || descriptor::is_method_descriptor(descriptor)
                && (!name.starts_with('<') || descriptor::result(descriptor) == "V")
                && (name != "<clinit>" || descriptor == "()V" || self.version < version::JAVA_7);
        if legal { Ok(()) } else { Err(self.illegal_signature("Method", name, descriptor)) }
    }

    fn field(&self, info: FieldInfo) -> Result<Field> {
        let mut field = Field {
            flags: AccessFlags::from_bits_retain(info.access_flags.bits()) - AccessFlags::ANNOTATION,
            name: self.utf8(info.name_index, "field name")?.clone(),
            descriptor: self.utf8(info.descriptor_index, "field signature")?.clone(),
            constant_value: None,
            annotations: Annotations::empty(),
            reflective: Reflective::default(),
        };
        self.check_field_names(&field.name, &field.descriptor)?;
        if !self.options.trusted && !self.are_field_flags_legal(field.flags) {
            let (class, bits) = (self.options.name, field.flags.bits());
            return Err(FormatError::Malformed(format!("Illegal field modifiers in class {class}: 0x{bits:X}")));
        }
        self.each_attribute(info.attributes, |name, bytes| match name {
            "ConstantValue" if field.flags.is_static() => {
                let index = self.whole(name, &bytes, |reader| reader.parse(constant_value_attribute_parser))?;
                let index = index.constant_value_index;
                let fits = match self.pool.get(index) {
                    Constant::String { .. } => &*field.descriptor == "Ljava/lang/String;",
                    Constant::Integer(_) | Constant::Long(_) | Constant::Float(_) | Constant::Double(_) => {
                        self.pool.loadable_kind(index) == BasicType::of(&field.descriptor).kind()
                    }
                    _ => false,
                };
                field.constant_value = Some(index);
                self.require(fits, "Inconsistent constant value type")
            }
            _ => self.reflective_attribute(name, bytes, &mut field.reflective),
        })?;
        field.annotations = self.internal_annotations(&field.reflective);
        Ok(field)
    }

    fn are_field_flags_legal(&self, flags: AccessFlags) -> bool {
        use AccessFlags as F;
        if self.is_interface {
            let ignored = if self.version < version::JAVA_5 { F::SYNTHETIC | F::ENUM } else { F::SYNTHETIC };
            flags - ignored == F::PUBLIC | F::STATIC | F::FINAL
        } else {
            has_one_visibility(flags) && !flags.contains(F::FINAL | F::VOLATILE)
        }
    }

    fn are_method_flags_legal(&self, flags: AccessFlags, is_constructor: bool) -> bool {
        use AccessFlags as F;
        let mut never_abstract = F::PRIVATE | F::STATIC | F::FINAL | F::NATIVE;
        if self.version >= version::JAVA_5 {
            never_abstract |= F::SYNCHRONIZED;
            never_abstract.set(F::STRICT, self.version < version::JAVA_17);
        }
        if !has_one_visibility(flags) || flags.is_abstract() && flags.intersects(never_abstract) {
            false
        } else if is_constructor {
            let bridge = if self.version >= version::JAVA_5 { F::BRIDGE } else { F::empty() };
            !self.is_interface
                && !flags.intersects(F::STATIC | F::FINAL | F::SYNCHRONIZED | F::NATIVE | F::ABSTRACT | bridge)
        } else if !self.is_interface {
            true
        } else if self.version >= version::JAVA_8 {
            flags.intersects(F::PUBLIC | F::PRIVATE) && !flags.intersects(F::FINAL | F::NATIVE | F::SYNCHRONIZED)
        } else {
            flags.contains(F::PUBLIC | F::ABSTRACT)
        }
    }

    fn method_flags(&self, name: &str, flags: AccessFlags) -> Result<AccessFlags> {
        if name == "<clinit>" {
            self.require(flags.is_static() || self.version < version::JAVA_7, "Method <clinit> is not static")?;
            Ok(AccessFlags::STATIC)
        } else if self.options.trusted || self.are_method_flags_legal(flags, name == "<init>") {
            Ok(flags)
        } else {
            let (class, bits) = (self.options.name, flags.bits());
            Err(FormatError::Malformed(format!("Method {name} in class {class} has illegal modifiers: 0x{bits:X}")))
        }
    }

    fn method(&self, info: MethodInfo) -> Result<Method> {
        let name = self.utf8(info.name_index, "method name")?;
        let mut method = Method {
            flags: self.method_flags(name, AccessFlags::from_bits_retain(info.access_flags.bits()))?,
            name: name.clone(),
            descriptor: self.utf8(info.descriptor_index, "method signature")?.clone(),
            code: None,
            annotations: Annotations::empty(),
            reflective: Reflective::default(),
        };
        self.check_method_names(name, &method.descriptor)?;
        self.each_attribute(info.attributes, |name, bytes| self.method_attribute(name, bytes, &mut method))?;
        method.annotations = self.internal_annotations(&method.reflective);

        if method.flags.intersects(AccessFlags::NATIVE | AccessFlags::ABSTRACT) {
            self.require(method.code.is_none(), "Code attribute in native or abstract methods")?;
        } else {
            self.require(method.code.is_some(), "Absent Code attribute in method that is not native or abstract")?;
        }
        if !self.options.trusted {
            let slots = method.argument_slots();
            self.require(slots <= MAX_ARGUMENT_SLOTS, "Too many arguments in method signature")?;
            self.require(slots <= method.max_locals(), "Arguments can't fit into locals")?;
        }
        Ok(method)
    }

    fn method_attribute(&self, name: &str, bytes: Vec<u8>, method: &mut Method) -> Result<()> {
        match name {
            "Code" => method.code = Some(self.code(&bytes)?),
            "Exceptions" => {
                let classes = self.whole(name, &bytes, |reader| reader.parse(exceptions_attribute_parser))?;
                let checked = classes.exception_table.into_iter().map(|index| self.class(index, "exception"));
                method.reflective.exceptions = checked.collect::<Result<_>>()?;
            }
            "MethodParameters" => {
                let list = self.whole(name, &bytes, |reader| reader.parse(method_parameters_attribute_parser))?;
                let parameters = list.parameters.iter().map(|parameter| MethodParameter {
                    name: parameter.name_index,
                    flags: AccessFlags::from_bits_retain(parameter.access_flags),
                });
                method.reflective.parameters = Some(parameters.collect());
            }
            "RuntimeVisibleParameterAnnotations" => method.reflective.parameter_annotations = Some(bytes.into()),
            "AnnotationDefault" => method.reflective.annotation_default = Some(bytes.into()),
            _ => self.reflective_attribute(name, bytes, &mut method.reflective)?,
        }
        Ok(())
    }

    fn code(&self, bytes: &[u8]) -> Result<Code> {
        let info = self.whole("Code", bytes, |reader| reader.parse(code_attribute_parser))?;
        let length = info.code_length;
        if !(1..=Code::MAX_BYTES).contains(&length) {
            return Err(self.options.malformed(format_args!("Invalid method Code length {length}")));
        }
        let handlers = info.exception_table.iter().map(|entry| {
            let (start, end, target) = (entry.start_pc.into(), entry.end_pc.into(), entry.handler_pc.into());
            self.require(start < end && end <= length, "Illegal exception table range")?;
            self.require(target < length, "Illegal exception table handler")?;
            Ok(Handler { start, end, target, catch_type: self.optional_class(entry.catch_type, "catch type")? })
        });
        let mut code = Code {
            max_stack: info.max_stack.into(),
            max_locals: info.max_locals.into(),
            bytes: info.code.into(),
            handlers: handlers.collect::<Result<_>>()?,
            ..Code::default()
        };
        self.each_attribute(info.attributes, |name, bytes| self.code_attribute(name, bytes, &mut code))?;
        if self.version < version::JAVA_7 {
            subroutines::inline(&mut code).map_err(|problem| self.options.malformed(problem))?;
        }
        Ok(code)
    }

    fn code_attribute(&self, name: &str, bytes: Vec<u8>, code: &mut Code) -> Result<()> {
        let length = code.bytes.len() as Bci;
        match name {
            "StackMapTable" if self.version >= version::JAVA_6 && !self.options.trusted => {
                code.stack_map_table = Some(bytes.into())
            }
            "LineNumberTable" => {
                let entry = |reader: &mut Reader| {
                    let entry = LineNumber { start: reader.u16()?, line: reader.u16()? };
                    self.require(Bci::from(entry.start) < length, "Invalid pc in LineNumberTable").and(Ok(entry))
                };
                append(&mut code.line_numbers, self.whole(name, &bytes, |reader| reader.list(entry))?);
            }
            "LocalVariableTable" => {
                let entry = |reader: &mut Reader| {
                    let start = Bci::from(reader.u16()?);
                    let end = start + Bci::from(reader.u16()?);
                    let (name, descriptor, local) = (reader.u16()?, reader.u16()?, reader.u16()?.into());
                    self.require(start < length && end <= length, "Invalid pc in LocalVariableTable")?;
                    self.require(local < code.max_locals, "Invalid index in LocalVariableTable")?;
                    self.check_field_names(self.utf8(name, "local name")?, self.utf8(descriptor, "local signature")?)?;
                    Ok(LocalVariable { start, end, local, name, descriptor })
                };
                let entries = self.whole(name, &bytes, |reader| reader.list(entry))?;
                append(&mut code.local_variables, entries);
            }
            _ => {}
        }
        Ok(())
    }
}

/// Joins the parts of a table that may be split over several attributes, without copying the usual single one.
fn append<T>(table: &mut Vec<T>, part: Vec<T>) {
    if table.is_empty() { *table = part } else { table.extend(part) }
}
