//! Writes a commit's files to a folder of ours. The working tree, the index and the references of
//! the repository stay as they are.

use std::ffi::OsStr;
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use itertools::Itertools;

use crate::harness::messages::BadInput;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run git: {0}; install it, or use --reference-init and --tested-init")]
    NoGit(io::Error),
    #[error("git failed: {0}")]
    Git(String),
    #[error("{} is in no git repository ({why}); without git, use --reference-init and --tested-init", .folder.display())]
    NoRepository { folder: PathBuf, why: String },
    #[error("this clone has no `{0}`, but it has `origin/{0}`; name that")]
    OnlyOnTheRemote(String),
    #[error(
        "this clone is shallow, and lacks `{0}`. In GitHub Actions, give actions/checkout \
         `fetch-depth: 0`. Elsewhere, run \
         `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`. \
         Then name a branch as `origin/BRANCH`"
    )]
    Shallow(String),
    #[error("the repository has no commit `{0}`; check the name, or fetch it")]
    NoSuchCommit(String),
    #[error(
        "{} belongs to the repository {}, but the revision is one of {}. Keep the tests and the \
         init files in one repository, or use --reference-init and --tested-init. To run the file \
         as it is on both sides, copy it to a place that git ignores",
        .file.display(), .other.display(), .ours.display()
    )]
    OtherRepository { file: PathBuf, other: PathBuf, ours: PathBuf },
    #[error("cannot write the revision's files: {0}")]
    Disk(#[from] io::Error),
}

pub struct Commit {
    /// The top of the working tree.
    repository: PathBuf,
    /// As the user gave it.
    pub name: String,
    pub id: String,
}

pub struct Checkout {
    pub commit: Commit,
    /// This stands for the top of the working tree.
    pub root: PathBuf,
    /// The old and the new path of each renamed file, from the top of the working tree.
    renames: Vec<(PathBuf, PathBuf)>,
}

/// The top of the working tree that holds this folder.
pub fn repository(folder: &Path) -> Result<PathBuf, Error> {
    match output(git(folder).args(["rev-parse", "--show-toplevel"])) {
        Ok(top) => Ok(fs::canonicalize(OsStr::from_bytes(top.trim_ascii_end()))?),
        Err(Error::Git(why)) => Err(Error::NoRepository { folder: folder.to_owned(), why }),
        Err(other) => Err(other),
    }
}

impl Commit {
    pub fn find(repository: PathBuf, name: &str) -> Result<Commit, Error> {
        let parse = |words: &[&str]| {
            let answer = output(git(&repository).arg("rev-parse").args(words)).ok()?;
            Some(String::from_utf8_lossy(&answer).trim().to_owned())
        };
        let id =
            |name: &str| parse(&["--verify", "--end-of-options", &format!("{name}^{{commit}}")]);
        let name = name.to_owned();
        match id(&name) {
            Some(id) => Ok(Commit { repository, name, id }),
            None if id(&format!("origin/{name}")).is_some() => Err(Error::OnlyOnTheRemote(name)),
            None if parse(&["--is-shallow-repository"]).as_deref() == Some("true") => {
                Err(Error::Shallow(name))
            }
            None => Err(Error::NoSuchCommit(name)),
        }
    }
}

impl Checkout {
    /// Replaces what `folder` holds, unless that is this commit already.
    pub fn write(commit: Commit, folder: &Path) -> Result<Checkout, Error> {
        let (files, stamp) = (path::absolute(folder)?.join("files"), folder.join("commit"));
        // A test may be named after the repository's folder.
        let root = files.join(commit.repository.file_name().unwrap_or_default());
        let wanted = format!("{} {}", commit.id, commit.repository.display());
        if fs::read_to_string(&stamp).ok().as_ref() != Some(&wanted) {
            fs::create_dir_all(&files)?;
            fs::write(&stamp, "")?;
            fs::remove_dir_all(&files)?;
            fs::create_dir_all(&root)?;
            // `git archive` would leave out what .gitattributes marks as `export-ignore`.
            let index = tempfile::tempdir()?;
            let with_own_index = |words: &[&OsStr]| {
                output(
                    git(&commit.repository)
                        .env("GIT_INDEX_FILE", index.path().join("index"))
                        .args(words),
                )
            };
            with_own_index(&["read-tree", &commit.id].map(OsStr::new))?;
            let [checkout, all, prefix] = ["checkout-index", "--all", "--prefix"].map(OsStr::new);
            with_own_index(&[checkout, all, prefix, root.join("").as_os_str()])?;
            fs::write(&stamp, wanted)?;
        }
        // Unlike `git diff`, this never refreshes the index.
        let mut diff = git(&commit.repository);
        diff.args(["diff-index", "-z", "-M", "--name-status", "--diff-filter=R", &commit.id, "--"]);
        let renames = fields(&mut diff)?.into_iter().tuples().map(|(_, old, new)| (old, new));
        Ok(Checkout { commit, root: fs::canonicalize(root)?, renames: renames.collect() })
    }

    /// Finds the revision's version of a file or folder of the working tree. What git ignores, and
    /// what lies outside the repository, has only one version.
    pub fn find(&self, path: &Path) -> Result<Option<PathBuf>, Error> {
        let resolved = resolve(path)?;
        let Ok(relative) = resolved.strip_prefix(&self.commit.repository) else {
            return Ok(Some(path.to_owned()));
        };
        for file in self.ignored(relative)? {
            self.link(&file)?;
        }
        Ok(Some(self.root.join(relative)).filter(|earlier| earlier.exists()))
    }

    /// As [`Checkout::find`], but this follows a file or a whole folder that git sees as renamed.
    pub fn follow(&self, path: &Path) -> Result<Option<PathBuf>, Error> {
        if let Some(earlier) = self.find(path)? {
            return Ok(Some(earlier));
        }
        let (resolved, top) = (resolve(path)?, &self.commit.repository);
        let source = self.renames.iter().find_map(|(old, new)| {
            let (old, new) = (top.join(old), top.join(new));
            let inside = new.strip_prefix(&resolved).ok()?;
            let source = old.ancestors().nth(inside.components().count())?;
            // A folder that is still there has only lost some of its files.
            (old.ends_with(inside) && !source.is_dir()).then(|| source.to_owned())
        });
        source.map_or(Ok(None), |source| self.find(&source))
    }

    /// Whether git sees this file, or one in this folder, as renamed. This starts no process.
    pub fn was_moved(&self, path: &Path) -> Result<bool, Error> {
        let (resolved, top) = (resolve(path)?, &self.commit.repository);
        let relative = resolved.strip_prefix(top);
        Ok(relative.is_ok_and(|path| self.renames.iter().any(|(_, new)| new.starts_with(path))))
    }

    /// The tests or init files at this path that both sides read from the working tree.
    pub fn shared_files(&self, path: &Path) -> Result<Vec<PathBuf>, Error> {
        let (resolved, ours) = (resolve(path)?, &self.commit.repository);
        let folder = resolved.ancestors().find(|it| it.is_dir());
        if let Some(other) = folder.and_then(|it| repository(it).ok()).filter(|it| it != ours)
            && !output(git(&other).args(["ls-files", "--"]).arg(&resolved))?.is_empty()
        {
            let (file, ours) = (path.to_owned(), ours.clone());
            return Err(Error::OtherRepository { file, other, ours });
        }
        let is_shared =
            |file: &Path| fs::canonicalize(file).is_ok_and(|it| !it.starts_with(&self.root));
        let is_there_once = self.find(path)?.is_some_and(|earlier| is_shared(&earlier));
        let Some(relative) = resolved.strip_prefix(ours).ok().filter(|_| !is_there_once) else {
            return Ok(vec![path.to_owned()]);
        };
        let mut files = self.ignored(relative)?;
        files.retain(|file| {
            file.extension().is_some_and(|it| it == "sql" || it == "xml")
                && is_shared(&self.root.join(file))
        });
        Ok(files)
    }

    fn ignored(&self, relative: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut list = git(&self.commit.repository);
        list.args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"]);
        fields(list.arg(Path::new(".").join(relative)))
    }

    fn link(&self, file: &Path) -> io::Result<()> {
        let link = self.root.join(file);
        // The revision may have a link of its own on the way, which could lead anywhere.
        let mut way = link.ancestors().take_while(|folder| *folder != self.root);
        if link.exists() || way.any(Path::is_symlink) {
            return Ok(());
        }
        fs::create_dir_all(link.parent().unwrap_or(&self.root))?;
        symlink(self.commit.repository.join(file), link)
    }

    /// Writes our paths as git would: `main:perf/schema.sql`.
    pub fn relabel(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.root.display()), &format!("{}:", self.commit.name))
    }

    pub fn explain(&self, why: impl Display) -> BadInput {
        let (name, why) = (&self.commit.name, self.relabel(&why.to_string()));
        BadInput::new(format!("--reference-rev: cannot read the tests of {name}:\n{why}"))
    }
}

/// Resolves the folders that exist. A file keeps its name, even if it is a link or is gone.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let path = path::absolute(path)?;
    let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(&path);
    let mut resolved = fs::canonicalize(folder)?;
    resolved.extend(path.components().skip(folder.components().count()));
    Ok(resolved)
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).stdin(Stdio::null()).arg("--literal-pathspecs");
    // These would run the user's hooks, write into .git, or leave files out.
    for setting in ["hooksPath=/dev/null", "fsmonitor=", "splitIndex=false", "sparseCheckout=false"]
    {
        git.arg("-c").arg(format!("core.{setting}"));
    }
    // Inside a hook these are set, and may be relative to another folder.
    git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    git
}

/// What a command prints under `-z`.
fn fields(git: &mut Command) -> Result<Vec<PathBuf>, Error> {
    let printed = output(git)?;
    let fields = printed.split(|&byte| byte == 0).filter(|field| !field.is_empty());
    Ok(fields.map(|field| OsStr::from_bytes(field).into()).collect())
}

fn output(git: &mut Command) -> Result<Vec<u8>, Error> {
    let output = git.output().map_err(Error::NoGit)?;
    let why = || Error::Git(String::from_utf8_lossy(&output.stderr).trim().to_owned());
    if output.status.success() { Ok(output.stdout) } else { Err(why()) }
}
