//! Bytes to a checked [`ClassFile`].
//!
//! `classfile-parser` splits up the members, their code and the attributes that it knows. The constant pool is read
//! here, since that crate lacks three of its tags and loses lone surrogates, and so are all the format checks.

mod attributes;
mod members;
mod pool;
mod reader;

pub(crate) use self::reader::Reader;
use crate::{AccessFlags, ClassFile, Constant, ConstantPool, Name, Reflective};

const MAGIC: u32 = 0xcafe_babe;
const PREVIEW_MINOR_VERSION: u16 = 0xffff;

/// The major versions at which a rule of the format changed.
pub(crate) mod version {
    pub const OLDEST: u16 = 45;
    pub const JAVA_5: u16 = 49;
    pub const JAVA_6: u16 = 50;
    pub const JAVA_7: u16 = 51;
    pub const JAVA_8: u16 = 52;
    pub const JAVA_9: u16 = 53;
    pub const JAVA_11: u16 = 55;
    pub const JAVA_12: u16 = 56;
    pub const JAVA_16: u16 = 60;
    pub const JAVA_17: u16 = 61;
    pub const JAVA_25: u16 = 69;
}

/// Why bytes are not a usable class. Each variant holds the message of the Java error that reports it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    UnsupportedVersion(String),
    /// The file is a module descriptor.
    #[error("{0}")]
    NotAClass(String),
}

impl FormatError {
    /// The class of the Java error to throw.
    pub fn java_class(&self) -> &'static str {
        match self {
            FormatError::Malformed(_) => "java/lang/ClassFormatError",
            FormatError::UnsupportedVersion(_) => "java/lang/UnsupportedClassVersionError",
            FormatError::NotAClass(_) => "java/lang/NoClassDefFoundError",
        }
    }

    fn truncated() -> FormatError {
        FormatError::Malformed("Truncated class file".into())
    }
}

type Result<T> = std::result::Result<T, FormatError>;

/// What the loader knows about a class before parsing it.
#[derive(Clone, Copy, Debug)]
pub struct ParseOptions<'a> {
    /// What error messages call the class.
    pub name: &'a str,
    /// The newest major version that the class library supports: its feature release plus 44.
    pub newest_version: u16,
    pub enable_preview: bool,
    /// Skips the checks of names, descriptors, flags and duplicates, and keeps no stack maps, for the JDK's own classes.
    pub trusted: bool,
    /// Makes each name of the constant pool, and may hand out one that other classes share.
    pub new_name: fn(&str) -> Name,
}

impl Default for ParseOptions<'_> {
    fn default() -> Self {
        ParseOptions {
            name: "<Unknown>",
            newest_version: version::JAVA_25,
            enable_preview: true,
            trusted: false,
            new_name: |text| text.into(),
        }
    }
}

impl ParseOptions<'_> {
    #[cold]
    fn malformed(&self, problem: impl std::fmt::Display) -> FormatError {
        FormatError::Malformed(format!("{problem} in class file {}", self.name))
    }

    fn check_version(&self, major: u16, minor: u16) -> Result<()> {
        let ParseOptions { name, newest_version: newest, .. } = *self;
        let compiled = || format!("{name} (class file version {major}.{minor}) was compiled with");
        let message = if major < version::OLDEST {
            format!("{} an invalid major version", compiled())
        } else if major > newest {
            format!(
                "{name} has been compiled by a more recent version of the Java Runtime (class file version \
                 {major}.{minor}), this version of the Java Runtime only recognizes class file versions up to {newest}.0"
            )
        } else if major < version::JAVA_12 || minor == 0 {
            return Ok(());
        } else if minor != PREVIEW_MINOR_VERSION {
            format!("{} an invalid non-zero minor version", compiled())
        } else if major != newest {
            format!(
                "{} preview features that are unsupported. This version of the Java Runtime only recognizes preview \
                 features for class file version {newest}.{minor}",
                compiled()
            )
        } else if self.enable_preview {
            return Ok(());
        } else {
            format!(
                "Preview features are not enabled for {name} (class file version {major}.{minor}). \
                 Try running with '--enable-preview'"
            )
        };
        Err(FormatError::UnsupportedVersion(message))
    }
}

/// What every part after the constant pool is checked against.
struct Context<'a> {
    options: &'a ParseOptions<'a>,
    version: u16,
    pool: &'a ConstantPool,
    is_interface: bool,
}

impl Context<'_> {
    fn require(&self, holds: bool, problem: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.options.malformed(problem)) }
    }

    fn invalid_index(&self, index: u16, role: &str) -> FormatError {
        self.options.malformed(format_args!("Invalid constant pool index {index} for {role}"))
    }

    fn utf8(&self, index: u16, role: &str) -> Result<&Name> {
        match self.pool.get(index) {
            Constant::Utf8(text) => Ok(text),
            _ => Err(self.invalid_index(index, role)),
        }
    }

    /// Returns `index` if it names a class.
    fn class(&self, index: u16, role: &str) -> Result<u16> {
        match self.pool.get(index) {
            Constant::Class { .. } => Ok(index),
            _ => Err(self.invalid_index(index, role)),
        }
    }

    fn optional_class(&self, index: u16, role: &str) -> Result<Option<u16>> {
        (index != 0).then(|| self.class(index, role)).transpose()
    }

    fn non_array_class(&self, index: u16, role: &str) -> Result<Name> {
        let name = self.pool.class_name(self.class(index, role)?);
        if name.starts_with('[') {
            Err(self.options.malformed(format_args!("Bad {role} name")))
        } else {
            Ok(name.clone())
        }
    }

    fn check_text(&self, text: &str, is_legal: fn(&str) -> bool, role: &str) -> Result<()> {
        if self.options.trusted || is_legal(text) {
            return Ok(());
        }
        Err(FormatError::Malformed(format!("Illegal {role} \"{text}\" in class {}", self.options.name)))
    }

    /// Checks the flags of a class or inner class, and drops those that do not apply.
    fn class_flags(&self, bits: u16, allowed: AccessFlags) -> Result<AccessFlags> {
        use AccessFlags as F;
        let common =
            F::PUBLIC | F::FINAL | F::SUPER | F::INTERFACE | F::ABSTRACT | F::SYNTHETIC | F::ANNOTATION | F::ENUM;
        let mut flags = F::from_bits_retain(bits) & (common | allowed);
        if flags.is_interface() && self.version < version::JAVA_6 {
            flags |= F::ABSTRACT;
        }
        let modern = self.version >= version::JAVA_5;
        let illegal = if flags.is_interface() {
            !flags.is_abstract() || flags.is_final() || modern && flags.intersects(F::SUPER | F::ENUM)
        } else {
            flags.is_abstract() && flags.is_final() || modern && flags.contains(F::ANNOTATION)
        };
        if illegal && !self.options.trusted {
            let name = self.options.name;
            return Err(FormatError::Malformed(format!(
                "Illegal class modifiers in class {name}: 0x{:X}",
                flags.bits()
            )));
        }
        Ok(flags)
    }

    fn refuse_module(&self, flags: AccessFlags) -> Result<()> {
        if flags.contains(AccessFlags::MODULE) && self.version >= version::JAVA_9 {
            let name = self.options.name;
            return Err(FormatError::NotAClass(format!("{name} is not a class because access_flag ACC_MODULE is set")));
        }
        Ok(())
    }

    fn check_unique<K: Ord>(&self, keys: impl Iterator<Item = K>, describe: impl Fn(&K) -> String) -> Result<()> {
        if self.options.trusted {
            return Ok(());
        }
        let mut keys: Vec<K> = keys.collect();
        keys.sort_unstable();
        match keys.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(self.options.malformed(format_args!("Duplicate {}", describe(&pair[0])))),
            None => Ok(()),
        }
    }
}

impl ClassFile {
    /// Parses a class of any supported version, with every check.
    pub fn parse(bytes: &[u8]) -> Result<ClassFile> {
        // Preview features belong to one release, and this is not tied to any.
        let own_version = bytes.get(6..8).map_or(0, |major| u16::from_be_bytes([major[0], major[1]]));
        let newest_version = own_version.min(version::JAVA_25);
        ClassFile::parse_with(bytes, &ParseOptions { newest_version, ..ParseOptions::default() })
    }

    /// Parses a class for a loader.
    pub fn parse_with(bytes: &[u8], options: &ParseOptions) -> Result<ClassFile> {
        let mut reader = Reader::new(bytes);
        let magic = reader.u32()?;
        if magic != MAGIC {
            return Err(options.malformed(format_args!("Incompatible magic value {magic}")));
        }
        let (minor_version, major_version) = (reader.u16()?, reader.u16()?);
        options.check_version(major_version, minor_version)?;
        let pool = pool::read(&mut reader, options, major_version)?;
        let flags = AccessFlags::from_bits_retain(reader.u16()?);
        let context = Context { options, version: major_version, pool: &pool, is_interface: flags.is_interface() };
        context.refuse_module(flags)?;
        context.check_pool()?;
        let flags = context.class_flags(flags.bits(), AccessFlags::empty())?;
        let this_class = reader.u16()?;
        let name = context.non_array_class(this_class, "class")?;
        let superclass = match reader.u16()? {
            0 if &*name == "java/lang/Object" => None,
            index => Some(context.non_array_class(index, "superclass")?),
        };
        let extends_object = superclass.as_deref() == Some("java/lang/Object");
        context
            .require(!flags.is_interface() || extends_object, "Interfaces must have java.lang.Object as superclass")?;
        let interfaces = reader.list(|reader| context.non_array_class(reader.u16()?, "interface"))?;
        context.check_unique(interfaces.iter(), |name| format!("interface name \"{name}\""))?;

        let mut class = ClassFile {
            major_version,
            minor_version,
            flags,
            this_class,
            name,
            superclass,
            interfaces,
            fields: context.fields(&mut reader)?,
            methods: context.methods(&mut reader)?,
            pool: ConstantPool { entries: Vec::new(), lone_surrogates: Vec::new() },
            bootstrap_methods: Vec::new(),
            source_file: None,
            inner_classes: Vec::new(),
            enclosing_method: None,
            nest_host: None,
            nest_members: Vec::new(),
            permitted_subclasses: None,
            record_components: None,
            reflective: Reflective::default(),
        };
        context.class_attributes(&mut reader, &mut class)?;
        if !reader.is_empty() {
            return Err(FormatError::Malformed(format!("Extra bytes at the end of class file {}", options.name)));
        }
        class.pool = pool;
        Ok(class)
    }
}
