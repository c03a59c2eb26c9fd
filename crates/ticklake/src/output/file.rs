//! Files that are whole or absent.

use std::fs::{self, File};
use std::path::Path;

use ticklake_core::{Error, Result};

/// Lets `write` fill a new file beside `path`, and then gives it that name.
pub(super) fn replace(path: &Path, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let failed = |cause| Error::io(path, cause);
    let old = fs::metadata(path).ok();
    match &old {
        Some(old) if old.is_dir() => return Err(Error::invalid(format!("{} is a folder", path.display()))),
        // A pipe or a device cannot be renamed over.
        Some(old) if !old.is_file() => return write(&File::create(path).map_err(failed)?),
        _ => {}
    }
    // A link is followed, so that it goes on pointing at the result.
    let target = if old.is_some() { fs::canonicalize(path) } else { std::path::absolute(path) }.map_err(failed)?;
    let Some(folder) = target.parent().filter(|folder| folder.is_dir()) else {
        return Err(Error::invalid(format!("{}: its folder does not exist", path.display())));
    };
    let partial =
        tempfile::Builder::new().prefix("ticklake-").suffix(".partial").make_in(folder, |path| File::create_new(path));
    let partial = partial.map_err(failed)?;
    if let Some(old) = old {
        partial.as_file().set_permissions(old.permissions()).map_err(failed)?;
    }
    write(partial.as_file())?;
    partial.as_file().sync_all().map_err(failed)?;
    partial.persist(&target).map(drop).map_err(|refused| failed(refused.error))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_failure_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("bars.csv");
        fs::write(&path, "old").unwrap();
        let outcome = replace(&path, |mut file| {
            file.write_all(b"half").unwrap();
            assert_eq!(fs::read_to_string(&path).unwrap(), "old");
            Err(Error::invalid("overflow"))
        });
        assert_eq!(outcome, Err(Error::invalid("overflow")));
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn a_replaced_file_keeps_its_links_and_permissions() {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("private.csv"), folder.path().join("latest.csv"));
        fs::write(&file, "old").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
        symlink(&file, &link).unwrap();
        replace(&link, |mut file| file.write_all(b"new").map_err(Error::internal)).unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "new");
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    }
}
