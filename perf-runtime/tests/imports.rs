//! Checks that the files and folders of `src` depend on each other one way.
//!
//! In every folder, the entries (files, and subfolders taken whole) must form no cycle. The
//! folder's own `mod.rs` or `lib.rs` is not an entry, so it and its children may use each other.
//! A name counts towards the file that defines it, however often it was re-exported on the way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use itertools::Itertools;
use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The segments of a path, such as `["side", "http"]`.
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    /// The module of the file that holds it, which differs for `mod name { … }`.
    file: Segments,
    defined: BTreeSet<String>,
    imported: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path that it imports or spells out.
    paths: Vec<Segments>,
}

#[derive(Default)]
struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    fn add_folder(&mut self, folder: &Path, module: &[String]) {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let stem = path.file_stem().unwrap().to_str().unwrap();
            let own = if ["mod", "lib"].contains(&stem) { module } else { &child(module, stem) };
            if path.is_dir() {
                self.add_folder(&path, own);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                self.add_file(own, &fs::read_to_string(&path).unwrap());
            }
        }
    }

    fn add_file(&mut self, module: &[String], source: &str) {
        self.scan(module, module, source.parse().unwrap());
    }

    fn scan(&mut self, file: &[String], module: &[String], tokens: TokenStream) {
        const DEFINING: [&str; 7] = ["const", "enum", "fn", "static", "struct", "trait", "type"];
        self.0.entry(module.to_vec()).or_default().file = file.to_vec();
        let tokens = tokens.into_iter().collect_vec();
        let mut rest = &tokens[..];
        loop {
            let here = self.0.get_mut(module).unwrap();
            rest = match rest {
                [] => return,
                [TokenTree::Ident(word), name, TokenTree::Group(body), after @ ..]
                    if word == "mod" =>
                {
                    self.scan(file, &child(module, &name.to_string()), body.stream());
                    after
                }
                [TokenTree::Ident(word), after @ ..] if word == "use" => {
                    let end = after.iter().position(|token| is(token, ';')).unwrap_or(0);
                    here.import(Vec::new(), &after[..end]);
                    &after[end..]
                }
                [TokenTree::Ident(word), TokenTree::Ident(name), ..]
                    if DEFINING.iter().any(|defining| word == defining) =>
                {
                    here.defined.insert(name.to_string());
                    &rest[1..]
                }
                // `$crate::…` is for the user's crate, where the macro expands.
                [dollar, after @ ..] if is(dollar, '$') => leading_path(after).1,
                [TokenTree::Ident(_), ..] => {
                    let (path, after) = leading_path(rest);
                    here.paths.extend((path.len() > 1).then_some(path));
                    after
                }
                [TokenTree::Group(group), after @ ..] => {
                    self.scan(file, module, group.stream());
                    after
                }
                [_, after @ ..] => after,
            };
        }
    }

    /// The module that `path`, as written in `from`, is or is defined in. `None` for other crates.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<Segments> {
        let Some((name, rest)) = path.split_first() else { return Some(from.to_vec()) };
        if let Some(module) = self.step(from, name) {
            return self.resolve(&module, rest);
        }
        let here = &self.0[from];
        if let Some(target) = here.imported.get(name).filter(|target| target[0] != *name) {
            return self.resolve(from, &[target, rest].concat());
        }
        if here.defined.contains(name) {
            return Some(from.to_vec());
        }
        let globs = here.globs.iter().filter(|glob| self.step(from, &glob[0]).is_some());
        let mut sources = globs.filter_map(|glob| self.resolve(from, glob));
        sources.find(|source| self.0[source].defined.contains(name))
    }

    /// The module that `name` means in `from` without any import.
    fn step(&self, from: &[String], name: &str) -> Option<Segments> {
        match name {
            "crate" => Some(Vec::new()),
            "self" => Some(from.to_vec()),
            "super" => Some(from.split_last()?.1.to_vec()),
            _ => Some(child(from, name)).filter(|module| self.0.contains_key(module)),
        }
    }

    /// Each import that lies on a cycle, as a line that names the file and the path.
    fn cycles(&self) -> Vec<String> {
        let mut edges = BTreeMap::new();
        for (name, module) in &self.0 {
            for path in &module.paths {
                let Some(target) = self.resolve(name, path) else { continue };
                let (from, to) = (&module.file, &self.0[&target].file);
                // They are entries of the folder in which their paths part.
                if let Some(depth) = from.iter().zip(to).position(|(a, b)| a != b) {
                    let line = format!("{} uses {}", from.join("/"), path.join("::"));
                    edges.entry((from[..=depth].join("/"), to[..=depth].join("/"))).or_insert(line);
                }
            }
        }
        let reaches = |start: &String, goal: &String| {
            let (mut seen, mut waiting) = (BTreeSet::new(), vec![start]);
            while let Some(entry) = waiting.pop() {
                let next = edges.keys().filter(|(from, _)| from == entry).map(|(_, to)| to);
                waiting.extend(next.filter(|to| seen.insert(*to)));
            }
            seen.contains(goal)
        };
        let cyclic = edges.iter().filter(|((from, to), _)| reaches(to, from));
        cyclic.map(|((from, to), line)| format!("{from} -> {to}: {line}")).collect()
    }
}

impl Module {
    /// Takes in the tree of a `use`, whose paths all start with `prefix`.
    fn import(&mut self, mut prefix: Segments, tree: &[TokenTree]) {
        let (path, rest) = leading_path(tree);
        let is_self = path == ["self"] && !prefix.is_empty();
        prefix.extend(path.into_iter().filter(|_| !is_self));
        let name = match rest {
            [.., TokenTree::Group(group)] if group.delimiter() == Delimiter::Brace => {
                let branches = group.stream().into_iter().collect_vec();
                for branch in branches.split(|token| is(token, ',')).filter(|it| !it.is_empty()) {
                    self.import(prefix.clone(), branch);
                }
                return;
            }
            [.., star] if is(star, '*') => {
                self.globs.push(prefix.clone());
                None
            }
            [.., alias] => Some(alias.to_string()),
            [] => prefix.last().cloned(),
        };
        if !prefix.is_empty() {
            self.imported.extend(name.map(|name| (name, prefix.clone())));
            self.paths.push(prefix);
        }
    }
}

/// Splits `a::b::c` off the front.
fn leading_path(mut tokens: &[TokenTree]) -> (Segments, &[TokenTree]) {
    let mut path = Vec::new();
    while let [TokenTree::Ident(segment), after @ ..] = tokens {
        path.push(segment.to_string());
        match after {
            [first, second, next @ ..] if is(first, ':') && is(second, ':') => tokens = next,
            _ => return (path, after),
        }
    }
    (path, tokens)
}

fn is(token: &TokenTree, symbol: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == symbol)
}

fn child(module: &[String], name: &str) -> Segments {
    [module, &[name.to_owned()]].concat()
}

#[test]
fn files_and_folders_depend_one_way() {
    let mut runtime = Crate::default();
    runtime.add_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[]);
    let found = runtime.resolve(&[], &["Sides".to_owned()]);
    assert_eq!(found.unwrap(), ["plan", "sides"], "the sources were not understood");
    let cycles = runtime.cycles();
    assert!(cycles.is_empty(), "these imports lie on a cycle:\n{}", cycles.join("\n"));
}

/// The cycles in a crate of these files, each given by its module's path and its source.
fn cycles_in(files: &[(&str, &str)]) -> Vec<String> {
    let mut example = Crate::default();
    for (module, source) in files {
        example.add_file(&module.split_terminator('/').map(str::to_owned).collect_vec(), source);
    }
    example.cycles()
}

#[test]
fn a_cycle_is_found_through_re_exports() {
    for re_export in ["pub use a::A;", "pub use self::a::{Other as A};", "pub use a::*;"] {
        let cycles = cycles_in(&[
            ("", re_export),
            ("a", "pub struct A; pub struct Other; fn f() { super::b::g() }"),
            ("b", "use crate::{A}; pub fn g() {}"),
        ]);
        assert_eq!(cycles, ["a -> b: a uses super::b::g", "b -> a: b uses crate::A"]);
    }
}

#[test]
fn two_folders_that_use_each_other_are_a_cycle_though_no_two_files_do() {
    let cycles = cycles_in(&[
        ("", ""),
        ("a", ""),
        ("a/high", "use crate::b::B;"),
        ("a/low", "pub struct Low;"),
        ("b", "use crate::a::low::{self, Low}; pub struct B;"),
    ]);
    assert_eq!(cycles, ["a -> b: a/high uses crate::b::B", "b -> a: b uses crate::a::low"]);
}

#[test]
fn a_module_and_its_own_children_may_use_each_other() {
    let files = [("", ""), ("a", "use b::B; struct A;"), ("a/b", "use super::A; pub struct B;")];
    assert_eq!(cycles_in(&files), Vec::<String>::new());
}
