//! Which paths a run may write. Paths are absolute, with symlinks resolved, and compared by whole components.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// With no roots, nothing is writable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteScope {
    #[serde(with = "crate::text::paths")]
    pub roots: Vec<PathBuf>,
    #[serde(with = "crate::text::paths")]
    pub exclusions: Vec<PathBuf>,
}

impl WriteScope {
    pub fn whole(workspace: &Path) -> Self {
        Self {
            roots: vec![workspace.to_owned()],
            exclusions: Vec::new(),
        }
    }

    pub fn is_writer(&self) -> bool {
        !self.roots.is_empty()
    }

    pub fn excludes(&self, path: &Path) -> bool {
        self.exclusions.iter().any(|part| path.starts_with(part))
    }

    pub fn allows(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root)) && !self.excludes(path)
    }

    /// A root that both scopes may write, if any. Of two nested roots it is the deeper one.
    pub fn overlap<'a>(&'a self, other: &'a Self) -> Option<&'a Path> {
        let nested = |inner: &'a Self, outer: &'a Self| {
            let mut roots = inner.roots.iter();
            roots.find(|root| outer.allows(root) && !inner.excludes(root))
        };
        let root = nested(self, other).or_else(|| nested(other, self))?;
        Some(root)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(roots: &[&str], exclusions: &[&str]) -> WriteScope {
        WriteScope {
            roots: roots.iter().map(PathBuf::from).collect(),
            exclusions: exclusions.iter().map(PathBuf::from).collect(),
        }
    }

    #[test]
    fn nesting_roots_overlap_unless_the_deeper_is_excluded() {
        let parser = scope(&["/w/src/parser"], &[]);
        let deeper = Some(Path::new("/w/src/parser"));
        assert_eq!(scope(&["/w/src"], &[]).overlap(&parser), deeper);
        assert_eq!(parser.overlap(&scope(&["/w/src"], &[])), deeper);
        assert_eq!(
            parser.overlap(&scope(&["/w"], &["/w/src/parser/a"])),
            deeper
        );
        assert_eq!(parser.overlap(&scope(&["/w"], &["/w/src"])), None);
        assert_eq!(parser.overlap(&scope(&["/w/src/parse"], &[])), None);
        assert_eq!(parser.overlap(&WriteScope::default()), None);
    }
}
