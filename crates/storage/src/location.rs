//! The address of a file or folder.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;

use lakeway_core::{Error, Result};
use object_store::path::Path;
use serde::{Deserialize, Serialize};

/// A name node's port, where a location gives none.
pub(crate) const HDFS_PORT: &str = "8020";

/// A file or folder, as Hadoop means it: the path is literal, and `%2F` is three characters.
///
/// It prints in the scheme that it was given, since other engines pick their client by it, but
/// `s3://`, `s3a://` and `s3n://` compare equal, as do `hdfs://host` and `hdfs://host:8020`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Location {
    scheme: String,
    authority: String,
    path: Path,
}

impl Location {
    /// Parses `scheme://authority/path`, `file:/path` or an absolute path.
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |cause| Error::invalid(format!("location `{text}` {cause}"));
        let (scheme, rest) = split_scheme(text).unwrap_or(("file", text));
        let scheme = scheme.to_ascii_lowercase();
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) if !text.starts_with('/') => rest.split_once('/').unwrap_or((rest, "")),
            _ if rest.starts_with('/') => ("", rest),
            _ => return Err(invalid("is not absolute")),
        };
        let authority = match (scheme.as_str(), authority) {
            (_, authority) if authority.contains('@') && authority.contains(':') => {
                return Err(Error::invalid("a location must not hold a password or key"));
            }
            ("file", "" | "localhost") => "",
            ("file", _) => return Err(invalid("names a host; write `file:/path`")),
            ("s3" | "s3a" | "s3n" | "gs", "") => return Err(invalid("names no bucket")),
            (_, authority) => authority,
        };
        let mut segments = Vec::new();
        for segment in path.split('/') {
            match segment {
                "" | "." => {}
                ".." => drop(segments.pop().ok_or_else(|| invalid("climbs above the root"))?),
                _ => segments.push(segment),
            }
        }
        let path =
            Path::parse(segments.join("/")).map_err(|_| invalid("has a control character"))?;
        Ok(Self { scheme, authority: authority.to_owned(), path })
    }

    /// Like [`parse`](Self::parse), but a relative path starts at the current folder.
    pub fn parse_or_relative(text: &str) -> Result<Self> {
        if split_scheme(text).is_some() {
            return Self::parse(text);
        }
        let absolute = std::path::absolute(text)
            .map_err(|error| Error::invalid(format!("location `{text}`: {error}")))?;
        Self::parse(&absolute.to_string_lossy())
    }

    /// The location of `relative` inside this folder. It cannot lead out of it.
    pub fn join(&self, relative: &str) -> Result<Self> {
        let inner = Path::parse(relative).ok().filter(|inner| !inner.as_ref().is_empty());
        let inner = inner.ok_or_else(|| {
            Error::invalid(format!("`{}` cannot be a name under {self}", relative.escape_debug()))
        })?;
        Ok(self.with_path(self.path.parts().chain(inner.parts()).collect()))
    }

    /// The folder that holds this, unless it is the root.
    pub fn parent(&self) -> Option<Self> {
        self.path.parent().map(|parent| self.with_path(parent))
    }

    /// The path of this within `folder`: empty for the folder itself, `None` if it is outside.
    pub fn relative_to(&self, folder: &Self) -> Option<String> {
        let rest =
            self.path.prefix_match(&folder.path).filter(|_| self.store() == folder.store())?;
        Some(rest.collect::<Path>().into())
    }

    /// The last part of the path.
    pub fn name(&self) -> &str {
        self.path.filename().unwrap_or_default()
    }

    /// The path within its store.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path on this machine, if it is a local one.
    pub fn local_path(&self) -> Option<PathBuf> {
        (self.scheme == "file").then(|| PathBuf::from(format!("/{}", self.path)))
    }

    /// Whether `other` could be this under another address: a cluster has one for each name node,
    /// and an Azure account has two.
    pub(crate) fn may_be(&self, other: &Self) -> bool {
        let both =
            |schemes: [&str; 2]| [self, other].iter().all(|l| schemes.contains(&l.store().0));
        self.path == other.path && (both(["hdfs", "viewfs"]) || both(["abfs", "wasb"]))
    }

    /// Whether its store has keys, where a file system has folders.
    pub fn is_in_object_store(&self) -> bool {
        !matches!(self.scheme.as_str(), "file" | "hdfs" | "viewfs")
    }

    pub(crate) fn with_path(&self, path: Path) -> Self {
        Self { scheme: self.scheme.clone(), authority: self.authority.clone(), path }
    }

    /// The scheme in its one spelling, and the bucket or host.
    pub(crate) fn store(&self) -> (&str, &str) {
        match self.scheme.as_str() {
            "s3a" | "s3n" => ("s3", &self.authority),
            "abfss" => ("abfs", &self.authority),
            "wasbs" => ("wasb", &self.authority),
            "hdfs" => match self.authority.rsplit_once(':') {
                Some((host, HDFS_PORT)) => ("hdfs", host),
                _ => ("hdfs", &self.authority),
            },
            scheme => (scheme, &self.authority),
        }
    }
}

fn split_scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once(':').filter(|(scheme, _)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    })
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scheme, authority, path } = self;
        match authority.as_str() {
            "" => write!(f, "{scheme}:/{path}"),
            _ => write!(f, "{scheme}://{authority}/{path}"),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.store() == other.store() && self.path == other.path
    }
}

impl Eq for Location {}

impl Hash for Location {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.store(), &self.path).hash(state);
    }
}

impl TryFrom<String> for Location {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}

impl From<Location> for String {
    fn from(location: Location) -> Self {
        location.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_path_agree() {
        for text in
            ["/a/b c%2F", "file:/a/b c%2F/", "file:///a//b c%2F", "FILE://localhost/x/../a/b c%2F"]
        {
            assert_eq!(Location::parse(text).unwrap().to_string(), "file:/a/b c%2F");
        }
    }

    #[test]
    fn bad_locations_are_refused() {
        for text in ["", "a/b", "s3:///key", "file://host/a", "/..", "/a\nb"] {
            assert!(Location::parse(text).is_err(), "{text}");
        }
        let error = Location::parse("s3a://key:hunter2@bucket/a").unwrap_err();
        assert!(!error.to_string().contains("hunter2"));
    }

    #[test]
    fn a_name_cannot_leave_its_folder() {
        let folder = Location::parse("s3a://b/t").unwrap();
        for name in ["..", "a/../../x", "", "/"] {
            assert!(folder.join(name).is_err(), "{name}");
        }
        assert_eq!(folder.join("/x/y").unwrap().relative_to(&folder).unwrap(), "x/y");
        assert_eq!(Location::parse("s3://b/t2").unwrap().relative_to(&folder), None);
        assert_eq!(Location::parse("s3://c/t/x").unwrap().relative_to(&folder), None);
    }
}
