//! Compiles the manual's Rust examples as doctests.
//!
//! `docs` is a link to the repository's folder, which `cargo package` follows.

macro_rules! pages {
    ($($module:ident $page:literal,)*) => {
        $(
            #[doc = include_str!(concat!("../docs/", $page))]
            mod $module {}
        )*

        #[cfg(test)]
        const PAGES: &[&str] = &[$($page),*];
    };
}

#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
mod readme {}

pages! {
    architecture "architecture.md",
    datasets "datasets.md",
    from_xml "from-xml.md",
    guide_tests "guide-tests.md",
    load "load.md",
    rank "rank.md",
    workloads "workloads.md",
    writing_tests "writing-tests.md",
}

#[test]
fn every_page_with_a_rust_example_is_listed() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap() {
        let path = entry.unwrap().path();
        let is_page = path.extension().is_some_and(|extension| extension == "md");
        if is_page && std::fs::read_to_string(&path).unwrap().contains("```rust") {
            let name = path.file_name().unwrap().to_str().unwrap();
            assert!(PAGES.contains(&name), "add {name} to `pages!`");
        }
    }
}
