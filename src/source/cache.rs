//! The cache of compiled source programs.
//!
//! Each way of compiling a file has an index, replaced atomically, whose lines are a directory of classes, the main
//! class, a fingerprint, and the sources used. The fingerprint covers those sources, the class path and the classes
//! themselves, so an entry that is stale or damaged is simply not found.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::{DirEntry, WalkDir};

use tempfile::{NamedTempFile, TempDir};

use super::Request;

/// What has not been used for this long is deleted at the next compilation.
const LIFETIME: Duration = Duration::from_secs(14 * 24 * 60 * 60);

pub struct Cache {
    directory: PathBuf,
    index: PathBuf,
    /// The entries of the class path and the module path.
    libraries: Vec<PathBuf>,
}

/// The files at or below a path, in order. Links to directories are followed only at the top.
pub fn files_under(path: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| !entry.path().is_dir()).map(DirEntry::into_path).collect()
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    extensions.iter().any(|extension| path.extension() == Some(extension.as_ref()))
}

impl Cache {
    /// `None` if the user has no cache directory.
    pub(super) fn open(request: &Request, file: &Path) -> Option<Cache> {
        let directory = sunda_jdk::user_cache_directory()?.join("sources");
        let module_path = request.options.iter().filter_map(|option| option.strip_prefix("--module-path="));
        let entries = request.class_path.into_iter().chain(module_path).flat_map(|path| path.split(':'));
        let libraries: Vec<_> =
            entries.filter_map(|entry| std::path::absolute(Path::new(".").join(entry)).ok()).collect();
        let mut key = DefaultHasher::new();
        (file, &request.jdk.home, &request.jdk.version, &libraries, request.options).hash(&mut key);
        Some(Cache { index: directory.join(format!("{:016x}", key.finish())), directory, libraries })
    }

    /// The classes and the main class, if they are up to date.
    pub fn find(&self) -> Option<(PathBuf, String)> {
        let index = fs::read_to_string(&self.index).ok()?;
        let mut lines = index.lines();
        let (classes, main_class, recorded) = (self.directory.join(lines.next()?), lines.next()?, lines.next()?);
        let sources: Vec<_> = lines.map(PathBuf::from).collect();
        if self.fingerprint(&classes, main_class, &sources) != recorded {
            return None;
        }
        for used in [&self.index, &classes] {
            // At worst the entry is pruned early, and compiled again.
            let _ = File::open(used).and_then(|file| file.set_modified(SystemTime::now()));
        }
        Some((classes, main_class.into()))
    }

    fn fingerprint(&self, classes: &Path, main_class: &str, sources: &[PathBuf]) -> String {
        let mut hasher = DefaultHasher::new();
        main_class.hash(&mut hasher);
        for file in sources.iter().chain(&files_under(classes)) {
            (file, fs::read(file).ok()).hash(&mut hasher);
        }
        // A new source beside one in use may hide an imported class.
        let mut packages: Vec<_> = sources.iter().filter_map(|source| source.parent()).collect();
        packages.dedup();
        let neighbours = packages.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let mut neighbours: Vec<_> = neighbours.filter(|path| has_extension(path, &["java"])).collect();
        neighbours.sort_unstable();
        neighbours.hash(&mut hasher);
        for file in self.libraries.iter().flat_map(|library| files_under(library)) {
            if has_extension(&file, &["class", "jar", "JAR", "zip"]) && !file.starts_with(&self.directory) {
                (&file, modified(&file)).hash(&mut hasher);
            }
        }
        format!("{:016x}", hasher.finish())
    }

    /// A directory to compile into, or `None` if the cache cannot be written.
    pub fn new_directory(&self) -> Option<TempDir> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory).ok()?;
        self.prune();
        tempfile::Builder::new().prefix("classes-").tempdir_in(&self.directory).ok()
    }

    fn prune(&self) {
        let is_old =
            |path: &PathBuf| modified(path).and_then(|time| time.elapsed().ok()).is_some_and(|age| age > LIFETIME);
        for path in
            fs::read_dir(&self.directory).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_old)
        {
            // Another run may be pruning too.
            let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
        }
    }

    /// Makes classes findable, unless a source has changed since compiling `started`.
    pub fn record(&self, classes: &Path, main_class: &str, sources: &[PathBuf], started: SystemTime) -> Option<()> {
        let fingerprint = self.fingerprint(classes, main_class, sources);
        let meanwhile = started..=SystemTime::now();
        if sources.iter().filter_map(|source| modified(source)).any(|time| meanwhile.contains(&time)) {
            return None;
        }
        let header = [classes.file_name()?.to_str(), Some(main_class), Some(&fingerprint)];
        let lines: Option<Vec<_>> = header.into_iter().chain(sources.iter().map(|source| source.to_str())).collect();
        let mut index = NamedTempFile::new_in(&self.directory).ok()?;
        index.write_all(lines?.join("\n").as_bytes()).ok()?;
        index.persist(&self.index).ok().map(drop)
    }
}
