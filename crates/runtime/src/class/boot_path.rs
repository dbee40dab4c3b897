//! Where the boot loader finds class files: the JDK's `lib/modules`, then `-Xbootclasspath/a`.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use ristretto_jimage::Image;
use zip::ZipArchive;

/// The system property through which the class library, too, learns of `-Xbootclasspath/a`.
const APPENDED_PATH_PROPERTY: &str = "jdk.boot.class.path.append";

pub(crate) struct BootPath {
    image: Image,
    appended: Vec<(PathBuf, Option<Mutex<ZipArchive<File>>>)>,
}

impl BootPath {
    pub(crate) fn open(java_home: &Path, properties: &[(String, String)]) -> io::Result<BootPath> {
        let modules = java_home.join("lib/modules");
        let image = Image::from_file(&modules)
            .map_err(|error| io::Error::other(format!("cannot read {}: {error}", modules.display())))?;
        let paths = properties.iter().rfind(|(key, _)| key == APPENDED_PATH_PROPERTY);
        let appended = paths.into_iter().flat_map(|(_, paths)| std::env::split_paths(paths)).map(|path| {
            let jar = File::open(&path).ok().and_then(|file| ZipArchive::new(file).ok());
            (path, jar.map(Mutex::new))
        });
        Ok(BootPath { image, appended: appended.collect() })
    }

    /// Hands `use_bytes` the class file `name` of a module of the JDK.
    pub(crate) fn with_module_class<T>(
        &self,
        module: &str,
        name: &str,
        use_bytes: impl FnOnce(&[u8]) -> T,
    ) -> Option<T> {
        Some(use_bytes(self.image.get_resource(&format!("/{module}/{name}.class")).ok()?.data()))
    }

    /// The class file `name` from the appended directories and jars, and which of them had it.
    pub(super) fn appended_class(&self, name: &str) -> Option<(Vec<u8>, Cow<'_, str>)> {
        let file_name = format!("{name}.class");
        self.appended.iter().find_map(|(path, jar)| {
            let mut bytes = Vec::new();
            match jar {
                Some(jar) => jar.lock().by_name(&file_name).ok()?.read_to_end(&mut bytes).ok()?,
                None => File::open(path.join(&file_name)).ok()?.read_to_end(&mut bytes).ok()?,
            };
            Some((bytes, path.to_string_lossy()))
        })
    }
}
