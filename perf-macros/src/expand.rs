//! Emits the user's function unchanged, and one registry entry that calls it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, ItemFn};

use crate::errors::Errors;
use crate::options::argument::number;
use crate::options::{FLAGS, Options, Requirement};
use crate::signature::Substitution;

pub fn test(function: &ItemFn, options: &Options, substitutions: &[Substitution]) -> TokenStream {
    let ident = &function.sig.ident;
    let name = options.name.clone().unwrap_or_else(|| ident.unraw().to_string());
    let long = options.long;
    let line = quote_spanned!(ident.span()=> ::core::line!());
    let header = header(options);

    // Mixed-site names cannot clash with anything of the user's.
    let test = Ident::new("recorder", Span::mixed_site());
    let handles: Vec<_> = (0..substitutions.len())
        .map(|position| Ident::new(&format!("handle{position}"), Span::mixed_site()))
        .collect();
    let declarations = substitutions.iter().map(|substitution| declaration(substitution, &test));
    quote! {
        #function

        ::perf_runtime::__private::submit! {
            ::perf_runtime::__private::Entry {
                name: #name,
                long: #long,
                file: ::core::file!(),
                line: #line,
                header: || #header,
                body: |#test| {
                    #(let #handles = #declarations;)*
                    #ident(#test #(, #handles)*)
                },
            }
        }
    }
}

/// The function stays, so that editors still work inside it and no other error follows from ours.
pub fn fallback(function: &ItemFn, errors: &Errors) -> TokenStream {
    quote! {
        #errors
        #[allow(dead_code)]
        #function
    }
}

fn header(options: &Options) -> TokenStream {
    let Options { tags, settings_files, .. } = options;
    let flags = FLAGS.map(|flag| {
        let (field, on) = (Ident::new(flag, Span::call_site()), options.flags.contains(flag));
        quote!(#field: #on)
    });
    let settings = options.settings.iter().map(|(name, value)| quote!((#name, #value)));
    let files = settings_files
        .iter()
        .map(|path| quote_spanned!(path.span()=> (#path, ::core::include_str!(#path))));
    let requires = options.requires.iter().map(|requirement| match requirement {
        Requirement::Service(variant) => quote!(#variant),
        Requirement::Table(name) => quote!(Table(::std::string::String::from(#name))),
    });
    let dataset = optional(options.dataset.as_ref());
    let change = optional(options.max_ignored_relative_change);
    let (concurrency, rate) = (optional(options.concurrency), optional(options.rate));
    let captured = options.captured.as_ref();
    let captured =
        optional(captured.map(|it| quote!(::perf_runtime::__private::CapturedData::#it)));
    let time = optional(options.max_query_time.map(|time| {
        let (seconds, nanoseconds) = (time.as_secs(), time.subsec_nanos());
        quote!(::core::time::Duration::new(#seconds, #nanoseconds))
    }));
    quote! {
        ::perf_runtime::__private::Header {
            tags: &[#(#tags),*],
            settings: &[#(#settings),*],
            settings_files: &[#(#files),*],
            requires: ::std::vec![#(::perf_runtime::__private::Requirement::#requires),*],
            dataset: #dataset,
            attributes: ::perf_runtime::__private::Attributes {
                max_ignored_relative_change: #change,
                max_query_time: #time,
                concurrency: #concurrency,
                rate: #rate,
                captured: #captured,
                #(#flags,)*
            },
        }
    }
}

fn declaration(substitution: &Substitution, test: &Ident) -> TokenStream {
    let Substitution { name, handle, values } = substitution;
    let spellings = values.iter().map(|value| optional(number(value)));
    quote_spanned! {handle.span()=>
        <#handle>::declare(#test, #name, [#(#values),*], [#(#spellings),*])
    }
}

fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
