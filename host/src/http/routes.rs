//! Finds the typed handler for a path and a method.

use std::{collections::HashMap, future::ready, sync::Arc};

use percent_encoding::percent_decode_str;
use poem::{
    IntoResponse, Request, Response,
    endpoint::{BoxEndpoint, DynEndpoint},
    http::{HeaderValue, Method, header},
};
use poem_openapi::{OpenApi, registry::MetaParamIn};
use smol_str::SmolStr;

use super::{Dispatched, extract::Exchange};
use crate::{
    board::{Board, Visit},
    model::Code,
};

pub struct Routes(matchit::Router<Vec<Handler>>);

struct Handler {
    method: Method,
    takes_query: bool,
    endpoint: BoxEndpoint<'static>,
}

pub struct Found<'a> {
    handlers: &'a [Handler],
    parameter: Option<(SmolStr, String)>,
}

impl Routes {
    pub fn new<A: OpenApi>(api: A) -> Self {
        let mut endpoints = HashMap::new();
        api.add_routes(&mut endpoints);
        let mut handlers: HashMap<String, Vec<Handler>> = HashMap::new();
        for path in A::meta().into_iter().flat_map(|api| api.paths) {
            // Poem files an endpoint under its own spelling of the path.
            let segments = path
                .path
                .split('/')
                .map(|segment| if segment.starts_with('{') { ":param0" } else { segment });
            let poem_path = segments.collect::<Vec<_>>().join("/");
            for operation in path.operations {
                let endpoint = endpoints
                    .get_mut(&poem_path)
                    .and_then(|methods| methods.remove(&operation.method));
                handlers.entry(path.path.clone()).or_default().push(Handler {
                    takes_query: operation
                        .params
                        .iter()
                        .any(|parameter| parameter.in_type == MetaParamIn::Query),
                    endpoint: endpoint.expect("every documented operation has an endpoint"),
                    method: operation.method,
                });
            }
        }
        let mut router = matchit::Router::new();
        for (path, handlers) in handlers {
            router.insert(path, handlers).expect("core routes do not overlap");
        }
        Self(router)
    }

    pub fn find(&self, path: &str) -> Option<Found<'_>> {
        let found = self.0.at(path).ok()?;
        let parameter = found.params.iter().next();
        let parameter = parameter.map(|(name, value)| {
            (name.into(), percent_decode_str(value).decode_utf8_lossy().into())
        });
        Some(Found { handlers: found.value, parameter })
    }
}

impl<'a> Found<'a> {
    pub fn call(
        self,
        mut request: Request,
        board: &Arc<Board>,
        visit: Arc<Visit>,
    ) -> Dispatched<'a> {
        let method = if request.method() == Method::HEAD { &Method::GET } else { request.method() };
        let Some(handler) = self.handlers.iter().find(|handler| handler.method == method) else {
            let allowed = self.handlers.iter().map(|handler| handler.method.as_str());
            return Box::pin(ready(Ok(wrong_method(allowed))));
        };
        let stray_query = !handler.takes_query && request.uri().query().is_some();
        request.set_data(Exchange {
            board: board.clone(),
            visit,
            parameter: self.parameter,
            stray_query,
        });
        DynEndpoint::call(&*handler.endpoint, request)
    }
}

pub fn wrong_method<'a>(allowed: impl IntoIterator<Item = &'a str>) -> Response {
    let allowed = allowed.into_iter().collect::<Vec<_>>().join(", ");
    let mut response =
        Code::MethodNotAllowed.because(format!("This route takes {allowed}.")).into_response();
    response
        .headers_mut()
        .extend(HeaderValue::try_from(allowed).ok().map(|allowed| (header::ALLOW, allowed)));
    response
}
