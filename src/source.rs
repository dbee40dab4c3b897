//! Running a `.java` file: the JDK's `javac` compiles it, with the sources that it uses, into a cache.

mod cache;
mod outline;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use encoding_rs::{Encoding, UTF_8};
use sunda_classfile::ClassFile;
use sunda_jdk::Jdk;
use tempfile::TempDir;

use self::cache::{Cache, files_under};
use self::outline::Outline;
use crate::Result;

/// The first JDK in which a source program finds resources among its sources.
const RESOURCES_SINCE: u32 = 22;

pub struct Compiled {
    pub classes: PathBuf,
    /// With dots.
    pub main_class: String,
    /// Where the program's resources lie, beside its sources.
    root: Option<PathBuf>,
    /// Owns `classes` when they could not be cached.
    _temporary: Option<TempDir>,
}

impl Compiled {
    /// The class path to run the program with, given the one that it was compiled against.
    pub fn class_path(&self, given: Option<&str>) -> String {
        let root = self.root.as_ref().map(|root| format!(":{}", root.display())).unwrap_or_default();
        format!("{}:{}{root}", self.classes.display(), given.unwrap_or("."))
    }
}

/// One run of `javac`.
struct Request<'a> {
    file: &'a Path,
    jdk: &'a Jdk,
    class_path: Option<&'a str>,
    options: &'a [String],
}

/// Compiles a source program, unless the cache has it.
pub fn compile(file: &Path, jdk: &Jdk, class_path: Option<&str>, options: &[String]) -> Result<Compiled> {
    let unreadable = |error| format!("Error: cannot read {}: {error}", file.display());
    let absolute = std::path::absolute(file).map_err(unreadable)?;
    let request = Request { file, jdk, class_path, options };
    let compiled = |classes, main_class: String, temporary| {
        let package: Vec<&str> = main_class.rsplit_once('.').iter().flat_map(|it| it.0.split('.')).collect();
        let root = source_root(&absolute, &package).filter(|_| jdk.feature >= RESOURCES_SINCE).map(Path::to_owned);
        Ok(Compiled { classes, main_class, root, _temporary: temporary })
    };
    let cache = Cache::open(&request, &absolute);
    if let Some((classes, main_class)) = cache.as_ref().and_then(Cache::find) {
        return compiled(classes, main_class, None);
    }

    let started = SystemTime::now();
    let bytes = std::fs::read(file).map_err(unreadable)?;
    let (text, has_mark) = (UTF_8.decode(&bytes).0, Encoding::for_bom(&bytes).is_some());
    let outline = Outline::of(&text);
    let root = source_root(&absolute, &outline.package);
    let in_cache = cache.as_ref().and_then(Cache::new_directory);
    let cache = cache.filter(|_| in_cache.is_some());
    let output = in_cache.map_or_else(temporary_directory, Ok)?;
    request.run_javac(&text, has_mark, &outline, root, output.path())?;

    let parse = |path: &PathBuf| ClassFile::parse(&std::fs::read(path).ok()?).ok();
    let classes: Vec<ClassFile> = files_under(output.path()).iter().filter_map(parse).collect();
    let main_class = main_class(file, &outline, &classes)?;
    // `javac` writes a class for every source that it reads, even one that only lends a constant.
    let source_of = |class: &ClassFile| Some(root?.join(&*class.name).with_file_name(&**class.source_file.as_ref()?));
    let mut sources: Vec<PathBuf> = classes.iter().filter_map(source_of).chain([absolute.clone()]).collect();
    sources.sort_unstable();
    sources.dedup();
    if cache.is_some_and(|cache| cache.record(output.path(), &main_class, &sources, started).is_some()) {
        return compiled(output.keep(), main_class, None);
    }
    compiled(output.path().into(), main_class, Some(output))
}

fn temporary_directory() -> Result<TempDir> {
    tempfile::tempdir().map_err(|error| format!("Error: cannot make a directory to compile in: {error}"))
}

/// Where the program's other packages lie, if the file is in its own package's directory.
fn source_root<'a>(file: &'a Path, package: &[&str]) -> Option<&'a Path> {
    let directory = file.parent()?;
    directory.ends_with(package.iter().collect::<PathBuf>()).then(|| directory.ancestors().nth(package.len()))?
}

/// The first class in the file if it has a `main`, else the one named as the file is, else any that has one.
fn main_class(file: &Path, outline: &Outline, classes: &[ClassFile]) -> Result<String> {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let names = outline.types.first().copied().into_iter().chain([&*stem]).chain(outline.types.iter().copied());
    let qualified = names.map(|name| [&outline.package[..], &[name]].concat().join("/"));
    let candidates: Vec<_> = qualified.filter_map(|name| classes.iter().find(|class| *class.name == name)).collect();
    let with_main = candidates.iter().find(|class| class.methods.iter().any(|method| &*method.name == "main"));
    let class =
        with_main.or(candidates.first()).ok_or_else(|| format!("error: no class declared in {}", file.display()))?;
    Ok(class.name.replace('/', "."))
}

impl Request<'_> {
    fn run_javac(
        &self,
        text: &str,
        has_mark: bool,
        outline: &Outline,
        root: Option<&Path>,
        output: &Path,
    ) -> Result<()> {
        // Unlike `java`, `javac` insists that a file is named for its public class and has no `#!` line. Neither takes
        // a byte-order mark, which Sunda does.
        let stem = self.file.file_stem().unwrap_or_default().to_string_lossy();
        let name = format!("{}.java", outline.public_type.unwrap_or(&stem));
        let scratch;
        let mut input = self.file.to_owned();
        if self.file.file_name() != Some(name.as_ref()) || text.starts_with("#!") || has_mark {
            scratch = temporary_directory()?;
            input = scratch.path().join(name);
            let text = text.strip_prefix("#!").map_or_else(|| text.to_owned(), |rest| format!("//{rest}"));
            std::fs::write(&input, text)
                .map_err(|error| format!("Error: cannot write {}: {error}", input.display()))?;
        }

        let javac = self.jdk.home.join("bin/javac");
        let status = Command::new(&javac)
            .args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"])
            .args(["-proc:none", "-Xprefer:source", "-Xlint:-options", "-encoding", "UTF-8"])
            .args(self.options)
            .args(["-cp", self.class_path.unwrap_or("."), "-sourcepath"])
            .args([root.unwrap_or(output), "-d".as_ref(), output, &input])
            // Those options are Sunda's, and file names need not be ASCII whatever the locale.
            .env_remove("JAVA_TOOL_OPTIONS")
            .env_remove("_JAVA_OPTIONS")
            .env("LC_ALL", "C.UTF-8")
            .stdin(Stdio::null())
            .status()
            .map_err(|error| format!("Error: running a source file needs {}: {error}", javac.display()))?;
        if status.success() { Ok(()) } else { Err("error: compilation failed".into()) }
    }
}
