//! The `#[operation]` attribute. It is documented where `commons-sdk` re-exports it.

use proc_macro::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprLit, FnArg, Ident, ItemFn, Lit, LitStr, Meta, ReturnType, Token};

#[proc_macro_attribute]
pub fn operation(options: TokenStream, function: TokenStream) -> TokenStream {
    let options = syn::parse_macro_input!(options with Punctuated::parse_terminated);
    let function = syn::parse_macro_input!(function as ItemFn);
    let declaration = declare(&options, &function).unwrap_or_else(Error::into_compile_error);
    quote!(#function #declaration).into()
}

/// A route, `name` or `name = value`. Each becomes a call of the `Operation` method of that name.
struct BuilderCall {
    method: Ident,
    argument: Option<Expr>,
}

impl Parse for BuilderCall {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        if input.peek(LitStr) {
            let method = Ident::new("route", input.span());
            return Ok(Self { method, argument: Some(input.parse()?) });
        }
        let method = input.parse()?;
        let argument = input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?;
        Ok(Self { method, argument })
    }
}

/// Adds a type with the function's name, so one `use` brings both and `plugin!` can list it.
fn declare(
    options: &Punctuated<BuilderCall, Token![,]>,
    function: &ItemFn,
) -> syn::Result<proc_macro2::TokenStream> {
    let (name, visibility) = (&function.sig.ident, &function.vis);
    let id = name.to_string();
    let documentation = documentation(function);
    if documentation.trim().is_empty() {
        let message = "give this operation a doc comment: agents read it as the summary";
        return Err(Error::new(name.span(), message));
    }
    let ReturnType::Type(_, output) = &function.sig.output else {
        return Err(Error::new(function.sig.span(), "an operation returns `Result<T>`"));
    };
    let mut arguments = Vec::new();
    for input in &function.sig.inputs {
        let FnArg::Typed(argument) = input else {
            return Err(Error::new(input.span(), "an operation is a free function"));
        };
        let kind = &argument.ty;
        arguments.push(quote_spanned!(kind.span()=> <#kind as ::commons_sdk::Argument>));
    }
    let options =
        options.iter().map(|BuilderCall { method, argument }| quote!(.#method(#argument)));
    let answer = quote_spanned! {output.span()=>
        <<#output as ::commons_sdk::Outcome>::Answer as ::commons_sdk::Answer>
    };

    Ok(quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility enum #name {}

        impl #name {
            pub(crate) const HANDLER: ::commons_sdk::Handler = ::commons_sdk::Handler {
                id: #id,
                declare: || {
                    let mut operation = ::commons_sdk::Operation::new(#id, #documentation);
                    #(operation #options;)*
                    #(#arguments::declare(&mut operation);)*
                    #answer::declare(&mut operation);
                    operation
                },
                run: |_request| #answer::respond(#name(#(#arguments::extract(_request)?),*)?),
            };
        }
    })
}

fn documentation(function: &ItemFn) -> String {
    let lines = function.attrs.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => match &pair.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
            _ => None,
        },
        _ => None,
    });
    lines.collect::<Vec<_>>().join("\n")
}
