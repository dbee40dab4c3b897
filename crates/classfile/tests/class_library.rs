//! The parser, the verifier and type flow on the installed JDK's classes, whole and damaged.

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::rc::Rc;

use ristretto_jimage::Image;
use rustc_hash::FxHashMap;
use sunda_classfile::{
    ClassFile, Flow, FormatError, Hierarchy, ParseOptions, VerifyError, null_pointer_message, verify,
};

fn image() -> Image {
    let on_path = || {
        let mut candidates = std::env::split_paths(&std::env::var_os("PATH")?).collect::<Vec<_>>().into_iter();
        let java = candidates.find_map(|directory| directory.join("java").canonicalize().ok())?;
        Some(java.parent()?.parent()?.to_owned())
    };
    let home = std::env::var_os("JAVA_HOME").map(PathBuf::from).or_else(on_path).expect("the tests need a JDK");
    Image::from_file(&home.join("lib/modules")).unwrap()
}

fn class_bytes(image: &Image, name: &str) -> Vec<u8> {
    image.get_resource(&format!("/java.base/{name}.class")).unwrap().data().to_vec()
}

/// The classes whose resource names start with `prefix`.
fn parse_all(image: &Image, prefix: &str) -> FxHashMap<String, Rc<ClassFile>> {
    let resources = image.iter().map(Result::unwrap).filter(|resource| resource.full_name().starts_with(prefix));
    let classes = resources.filter(|resource| resource.extension() == "class" && resource.base() != "module-info");
    let parsed = classes.map(|resource| {
        ClassFile::parse(resource.data()).unwrap_or_else(|error| panic!("{}: {error}", resource.full_name()))
    });
    parsed.map(|class| (class.name.to_string(), Rc::new(class))).collect()
}

struct Library<'a> {
    classes: &'a FxHashMap<String, Rc<ClassFile>>,
    current: Rc<ClassFile>,
}

impl Hierarchy for Library<'_> {
    type Class = Rc<ClassFile>;
    type Error = String;

    fn current(&self) -> Rc<ClassFile> {
        self.current.clone()
    }

    fn load(&mut self, name: &str) -> Result<Rc<ClassFile>, String> {
        self.classes.get(name).cloned().ok_or_else(|| name.to_owned())
    }

    fn superclass(&self, class: &Rc<ClassFile>) -> Option<Rc<ClassFile>> {
        let name = class.superclass.as_ref()?;
        if *name == self.current.name { Some(self.current()) } else { self.classes.get(&**name).cloned() }
    }

    fn file<'a>(&'a self, class: &'a Rc<ClassFile>) -> &'a ClassFile {
        class
    }

    fn is_in_current_package(&self, class: &Rc<ClassFile>) -> bool {
        let package = |class: &ClassFile| class.name.rsplit_once('/').map(|(package, _)| package.to_owned());
        package(class) == package(&self.current)
    }
}

fn check(classes: &FxHashMap<String, Rc<ClassFile>>, class: &Rc<ClassFile>) -> Result<(), VerifyError<String>> {
    let mut library = Library { classes, current: class.clone() };
    // A loader refuses such a class before the verifier sees it.
    let is_circular =
        std::iter::successors(library.superclass(class), |it| library.superclass(it)).any(|it| Rc::ptr_eq(&it, class));
    if is_circular { Err(VerifyError::Loading(class.name.to_string())) } else { verify(class, &mut library) }
}

#[test]
fn every_class_of_the_jdk_verifies() {
    let classes = parse_all(&image(), "/");
    assert!(classes.len() > 10_000);
    for class in classes.values() {
        assert_eq!(check(&classes, class), Ok(()), "{}", class.name);
    }
}

#[test]
fn inference_accepts_what_stack_maps_do() {
    let classes = parse_all(&image(), "/java.base/");
    for class in classes.values().filter(|class| class.name.starts_with("java/util/")) {
        let mut old = ClassFile { major_version: 50, ..ClassFile::clone(class) };
        old.methods.iter_mut().filter_map(|method| method.code.as_mut()).for_each(|code| code.stack_map_table = None);
        match check(&classes, &Rc::new(old)) {
            // Version 50 cannot call an interface's static methods.
            Err(VerifyError::Rejected(message)) => {
                assert!(message.starts_with("Illegal type at constant"), "{message}")
            }
            result => assert_eq!(result, Ok(())),
        }
    }
}

#[test]
fn every_truncation_is_reported() {
    let bytes = class_bytes(&image(), "java/util/Optional");
    for length in 0..bytes.len() {
        let error = ClassFile::parse(&bytes[..length]).unwrap_err();
        assert_eq!(error, FormatError::Malformed("Truncated class file".into()), "at {length}");
    }
}

#[test]
fn a_wrong_magic_number_or_version_is_named() {
    let mut bytes = class_bytes(&image(), "java/lang/Runnable");
    let options = ParseOptions { name: "Main", newest_version: 61, ..ParseOptions::default() };
    bytes[4..8].copy_from_slice(&[0, 0, 0, 62]);
    let error = ClassFile::parse_with(&bytes, &options).unwrap_err();
    assert_eq!(error.java_class(), "java/lang/UnsupportedClassVersionError");
    assert!(error.to_string().ends_with("only recognizes class file versions up to 61.0"), "{error}");
    bytes[..4].copy_from_slice(&[0, 0, 0, 7]);
    let error = ClassFile::parse_with(&bytes, &options).unwrap_err();
    assert_eq!(error.to_string(), "Incompatible magic value 7 in class file Main");
}

/// Changes, copies, inserts or removes a few bytes. Most changes spare the constant pool, which comes first.
fn damage(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let start = if random.bool() { bytes.len() / 2 } else { 8 };
    let [at, other] = [(); 2].map(|()| random.usize(start..bytes.len() - 4));
    match random.u32(..16) {
        0 => bytes.insert(at, random.u8(..)),
        1 => drop(bytes.remove(at)),
        2 => bytes[at..at + 2].fill(random.choice([0, 0x7f, 0x80, 0xff]).unwrap()),
        3..6 => bytes.copy_within(other..other + random.usize(1..=4), at),
        6..9 => bytes[at] = random.u8(..),
        9..12 => bytes[at] ^= 1 << random.u8(..8),
        _ => bytes[at] = bytes[at].wrapping_add_signed(random.i8(-3..=3)),
    }
}

/// Whatever survives the parser and the verifier must be safe to analyse. Each seed picks a class to damage many times.
#[test]
fn damaged_classes_are_refused_or_harmless() {
    const MUTANTS_PER_SEED: u32 = 100;
    let image = image();
    let classes = parse_all(&image, "/java.base/");
    let mut names: Vec<&String> = classes.keys().collect();
    names.sort();
    let seeds = std::env::var("SUNDA_TEST_SEEDS").unwrap_or("0..60".into());
    let [first, end] = <[&str; 2]>::from(seeds.split_once("..").unwrap()).map(|seed| seed.parse().unwrap());
    let (mut malformed, mut rejected, mut accepted) = (0, 0, 0);
    for seed in first..end {
        let mut random = fastrand::Rng::with_seed(seed);
        let original = class_bytes(&image, random.choice(&names).unwrap());
        for _ in 0..MUTANTS_PER_SEED {
            let mut bytes = original.clone();
            // Version 50 falls back on inference, which is all that version 49 has.
            bytes[7] = random.choice([49, 50, bytes[7], bytes[7]]).unwrap();
            (0..random.choice([1, 1, 1, 2, 4]).unwrap()).for_each(|_| damage(&mut bytes, &mut random));
            let fate = std::panic::catch_unwind(AssertUnwindSafe(|| match ClassFile::parse(&bytes).map(Rc::new) {
                Err(_) => malformed += 1,
                Ok(class) if check(&classes, &class).is_err() => rejected += 1,
                Ok(class) => {
                    analyse(&class);
                    accepted += 1;
                }
            }));
            assert!(fate.is_ok(), "seed {seed}");
        }
    }
    eprintln!("{malformed} malformed, {rejected} rejected, {accepted} accepted");
    assert!(malformed > 300 && rejected > 300 && accepted > 300);
}

fn analyse(class: &ClassFile) {
    for method in class.methods.iter().filter(|method| method.code.is_some()) {
        let flow = Flow::of(class, method);
        let last = &flow.blocks[*flow.blocks.reverse_postorder().last().unwrap()];
        let (bci, _) = last.instructions(method.code.as_ref().unwrap()).last().unwrap();
        assert_eq!(flow.live_kinds_at(class, method, bci).locals.len(), method.max_locals() as usize);
        assert!(null_pointer_message(class, method, bci).is_none_or(|message| message.starts_with("Cannot ")));
    }
}
