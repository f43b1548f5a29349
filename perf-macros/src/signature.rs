//! The test function's signature, and the substitutions that its parameters declare.

use std::collections::HashSet;

use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, FnArg, ItemFn, Meta, Pat, PatType, ReturnType, Safety, Token, Type};

use crate::errors::{Errors, fail};
use crate::options::argument::string;

pub struct Substitution {
    pub name: String,
    /// `Subst<T>`, as the user wrote it.
    pub handle: Type,
    pub values: Vec<Expr>,
}

/// Checks the signature and removes our attributes from it, which the compiler would not know.
pub fn take_substitutions(function: &mut ItemFn, errors: &mut Errors) -> Vec<Substitution> {
    refuse_test_attributes(function, errors);
    check_qualifiers(function, errors);
    const FIRST: &str = "a test's first parameter must be `t: &mut Test`";
    if function.sig.inputs.is_empty() {
        errors.push(&function.sig.ident, FIRST);
    }
    let mut substitutions = Vec::new();
    let mut names = HashSet::new();
    for (position, input) in function.sig.inputs.iter_mut().enumerate() {
        let FnArg::Typed(parameter) = input else {
            errors.push(input, FIRST);
            continue;
        };
        let ours = take_attributes(&mut parameter.attrs, &["values", "name"]);
        if position == 0 && ours.is_empty() {
            if !matches!(bare(&parameter.ty), Type::Reference(to) if to.mutability.is_some()) {
                errors.push(&parameter.ty, FIRST);
            }
        } else if position == 0 {
            errors.push(&parameter.pat, FIRST);
        } else if let Some(substitution) = errors.take(substitution(parameter, &ours)) {
            if !names.insert(substitution.name.clone()) {
                let name = &substitution.name;
                errors.push(
                    &parameter.pat,
                    format!("two substitutions are named `{name}`; rename one"),
                );
            }
            substitutions.push(substitution);
        }
    }
    substitutions
}

fn refuse_test_attributes(function: &mut ItemFn, errors: &mut Errors) {
    for attribute in take_attributes(&mut function.attrs, &["test", "perf_test"]) {
        errors.push(attribute, "`#[perf_test]` already makes this a test; remove this attribute");
    }
    for attribute in take_attributes(&mut function.attrs, &["ignore"]) {
        errors.push(attribute, "to skip a test unless it is asked for, write `#[perf_test(long)]`");
    }
}

fn check_qualifiers(function: &ItemFn, errors: &mut Errors) {
    let signature = &function.sig;
    if let Some(keyword) = &signature.asyncness {
        errors.push(keyword, "a test only records what to run; remove `async`");
    }
    if let Safety::Unsafe(keyword) = &signature.safety {
        errors.push(keyword, "a test is called from safe code; remove `unsafe`");
    }
    if !signature.generics.params.is_empty() {
        let message = "a test cannot be generic; call a generic function from a plain one";
        errors.push(&signature.generics, message);
    }
    if let ReturnType::Type(..) = signature.output {
        let message =
            "a test returns nothing; remove the return type, and panic to report a mistake";
        errors.push(&signature.output, message);
    }
}

fn take_attributes(attributes: &mut Vec<Attribute>, names: &[&str]) -> Vec<Attribute> {
    let is_named =
        |attribute: &mut Attribute| names.iter().any(|name| attribute.path().is_ident(name));
    attributes.extract_if(.., is_named).collect()
}

fn substitution(parameter: &PatType, attributes: &[Attribute]) -> syn::Result<Substitution> {
    let Pat::Ident(pattern) = &*parameter.pat else {
        return fail(&parameter.pat, "a substitution needs a plain name, as in `rows: Subst<u64>`");
    };
    let Some(values) = only(attributes, "values")? else {
        return fail(
            &pattern.ident,
            "a substitution needs values: put `#[values(1, 2)]` before it",
        );
    };
    let is_subst = matches!(bare(&parameter.ty), Type::Path(named)
        if named.path.segments.last().is_some_and(|last| last.ident == "Subst"));
    if !is_subst {
        let message = "the body runs once for all values, so wrap this type: `Subst<…>`";
        return fail(&parameter.ty, message);
    }
    let name = match only(attributes, "name")? {
        Some(attribute) => given_name(attribute)?,
        None => pattern.ident.unraw().to_string(),
    };
    Ok(Substitution { name, handle: (*parameter.ty).clone(), values: listed_values(values)? })
}

fn only<'a>(attributes: &'a [Attribute], name: &str) -> syn::Result<Option<&'a Attribute>> {
    let mut named = attributes.iter().filter(|attribute| attribute.path().is_ident(name));
    match (named.next(), named.next()) {
        (_, Some(second)) => fail(second, format!("`#[{name}]` is given twice; keep one")),
        (first, None) => Ok(first),
    }
}

fn listed_values(attribute: &Attribute) -> syn::Result<Vec<Expr>> {
    match &attribute.meta {
        Meta::List(list) if !list.tokens.is_empty() => {
            let values = list.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
            Ok(values.into_iter().collect())
        }
        _ => fail(attribute, "list at least one value, as in `#[values(1, 2)]`"),
    }
}

fn given_name(attribute: &Attribute) -> syn::Result<String> {
    let name = attribute.meta.require_name_value().ok().and_then(|pair| string(&pair.value));
    name.map_or_else(|| fail(attribute, r#"give the name as a string: `#[name = "a-b"]`"#), Ok)
}

/// Looks through the invisible brackets that `macro_rules!` puts around its arguments.
fn bare(written: &Type) -> &Type {
    match written {
        Type::Group(group) => bare(&group.elem),
        other => other,
    }
}
