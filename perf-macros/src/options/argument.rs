//! The grammar of an option: `key`, `key = value` or `key(…)`.

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, ExprLit, ExprUnary, Ident, Lit, LitStr, Token, UnOp, token};

use crate::errors::fail;

pub struct Argument {
    /// A word or a string, held as a string so that it keeps its place in the source.
    pub key: LitStr,
    pub value: Value,
}

pub enum Value {
    None,
    Assigned(Box<Expr>),
    List(TokenStream),
}

pub fn parse_list(tokens: TokenStream) -> syn::Result<Punctuated<Argument, Token![,]>> {
    Punctuated::parse_terminated.parse2(tokens)
}

impl Parse for Argument {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let key = if input.peek(LitStr) {
            input.parse()?
        } else {
            let word = input.call(Ident::parse_any)?;
            LitStr::new(&word.unraw().to_string(), word.span())
        };
        let value = if input.parse::<Option<Token![=]>>()?.is_some() {
            Value::Assigned(input.parse()?)
        } else if input.peek(token::Paren) {
            let inside;
            syn::parenthesized!(inside in input);
            Value::List(inside.parse()?)
        } else {
            Value::None
        };
        Ok(Argument { key, value })
    }
}

impl Argument {
    pub fn flag(&self) -> syn::Result<()> {
        match self.value {
            Value::None => Ok(()),
            _ => fail(&self.key, format!("`{}` takes no value; write it alone", self.key.value())),
        }
    }

    pub fn list(&self, example: &str) -> syn::Result<Punctuated<Argument, Token![,]>> {
        match &self.value {
            Value::List(tokens) => parse_list(tokens.clone()),
            _ => {
                let key = self.key.value();
                fail(&self.key, format!("`{key}` takes a list, as in `{key}({example})`"))
            }
        }
    }

    /// The assigned value, if `read` accepts it.
    pub fn value<T>(
        &self,
        expected: &str,
        example: &str,
        read: impl FnOnce(&Expr) -> Option<T>,
    ) -> syn::Result<T> {
        let key = self.key.value();
        let message = format!("`{key}` takes {expected}, as in `{key} = {example}`");
        match &self.value {
            Value::Assigned(value) => read(value).map_or_else(|| fail(value, message), Ok),
            _ => fail(&self.key, message),
        }
    }

    pub fn span(&self) -> Span {
        self.key.span()
    }
}

/// Looks through the invisible brackets that `macro_rules!` puts around its arguments.
pub fn literal(expression: &Expr) -> Option<&Lit> {
    match expression {
        Expr::Lit(ExprLit { lit, .. }) => Some(lit),
        Expr::Group(group) => literal(&group.expr),
        _ => None,
    }
}

pub fn string(expression: &Expr) -> Option<String> {
    match literal(expression)? {
        Lit::Str(text) => Some(text.value()),
        _ => None,
    }
}

/// A number's spelling without underscores or suffix, so `1.0` and `1e9` keep their type in SQL.
pub fn number(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => {
            Some(format!("-{}", number(expr)?))
        }
        Expr::Group(group) => number(&group.expr),
        _ => match literal(expression)? {
            Lit::Int(integer) => Some(integer.base10_digits().to_owned()),
            Lit::Float(float) => Some(float.base10_digits().to_owned()),
            _ => None,
        },
    }
}
