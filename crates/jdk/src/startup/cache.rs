//! The snapshots in the user's cache directory.
//!
//! Checking a snapshot's content would cost more than it saves. Instead it is synced before it gets its name, and a
//! stamp beside it records its inode and change time, which any later write alters.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::shape::identity;

/// Making a snapshot removes the oldest beyond this many.
const MAX_SNAPSHOTS: usize = 12;
/// How long a failure to make a snapshot stops further attempts.
const FAILURE_MEMORY: Duration = Duration::from_secs(24 * 60 * 60);
const GROUP_OR_OTHERS_MAY_WRITE: u32 = 0o022;

/// Sunda's directory within the user's cache, which may not exist yet.
pub fn user_cache_directory() -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?.join("sunda"))
}

/// The place of one snapshot, and of the files with other extensions that go with it.
#[derive(Clone)]
pub(super) struct Entry {
    directory: PathBuf,
    key: String,
}

/// A snapshot that is as it was written.
pub(crate) struct Snapshot {
    pub file: File,
    entry: Entry,
    is_fresh: bool,
}

impl Snapshot {
    /// Removes a snapshot that has turned out not to fit. If it was made just now, so would the next.
    pub(super) fn discard(&self) -> io::Result<()> {
        if self.is_fresh {
            self.entry.remember_failure();
        }
        fs::remove_file(self.entry.path("snapshot"))
    }
}

fn stamp_of(file: &fs::Metadata) -> String {
    format!("{:?}", identity(file))
}

/// A snapshot is code, so only its user may have been able to write it.
fn is_private(file: &fs::Metadata) -> bool {
    file.uid() == nix::unistd::geteuid().as_raw() && file.mode() & GROUP_OR_OTHERS_MAY_WRITE == 0
}

impl Entry {
    pub fn named(key: u64) -> Option<Entry> {
        Some(Entry { directory: user_cache_directory()?.join("snapshots"), key: format!("{key:016x}") })
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.directory.join(&self.key).with_extension(extension)
    }

    pub fn open(&self) -> Option<Snapshot> {
        let file = File::open(self.path("snapshot")).ok()?;
        let metadata = file.metadata().ok()?;
        let is_intact = is_private(&metadata) && fs::read_to_string(self.path("stamp")).ok()? == stamp_of(&metadata);
        (is_intact && sunda_runtime::snapshot::is_executable(&file)).then(|| Snapshot {
            file,
            entry: self.clone(),
            is_fresh: false,
        })
    }

    /// Has `fill` write the snapshot, unless another process does so first.
    pub fn create(&self, fill: impl FnOnce(&File) -> io::Result<()>) -> Option<Snapshot> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory).ok()?;
        let lock = File::open(&self.directory)
            .ok()
            .filter(|lock| lock.metadata().is_ok_and(|metadata| is_private(&metadata)))?;
        lock.lock().ok()?;
        if let Some(snapshot) = self.open() {
            return Some(snapshot);
        }
        let failed_at = self.path("failed").metadata().and_then(|marker| marker.modified());
        if failed_at.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < FAILURE_MEMORY))
            || !sunda_runtime::snapshot::is_executable(&lock)
        {
            return None;
        }
        self.prune();
        if self.write(fill).is_err() {
            self.remember_failure();
        }
        self.open().map(|snapshot| Snapshot { is_fresh: true, ..snapshot })
    }

    fn write(&self, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let unnamed = NamedTempFile::new_in(&self.directory)?;
        fill(unnamed.as_file())?;
        unnamed.as_file().sync_data()?;
        let snapshot = unnamed.persist(self.path("snapshot"))?;
        let mut stamp = NamedTempFile::new_in(&self.directory)?;
        stamp.write_all(stamp_of(&snapshot.metadata()?).as_bytes())?;
        stamp.persist(self.path("stamp"))?;
        Ok(())
    }

    fn remember_failure(&self) {
        _ = File::create(self.path("failed"));
    }

    /// Leaves the newest entries' files. The caller holds the lock, so any temporary file is a dead process's.
    fn prune(&self) {
        let listed = fs::read_dir(&self.directory).into_iter().flatten().flatten();
        let mut files: Vec<_> =
            listed.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file.path()))).collect();
        files.sort_unstable_by(|older, newer| newer.cmp(older));
        let mut kept = Vec::new();
        for (_, path) in &files {
            if path.extension().is_some() && !kept.contains(&path.file_stem()) && kept.len() < MAX_SNAPSHOTS - 1 {
                kept.push(path.file_stem());
            }
            if !kept.contains(&path.file_stem()) {
                _ = fs::remove_file(path);
            }
        }
    }
}
