//! A compile-fail case for each message. `TRYBUILD=overwrite` writes the `.stderr` files anew.

#[test]
fn the_attribute_names_each_mistake_and_its_fix() {
    trybuild::TestCases::new().compile_fail("tests/ui/attribute/*.rs");
}

#[test]
#[ignore = "needs Rust 1.95, whose wording the expected messages have"]
fn the_compiler_checks_placeholders_and_types() {
    trybuild::TestCases::new().compile_fail("tests/ui/compiler/*.rs");
}
