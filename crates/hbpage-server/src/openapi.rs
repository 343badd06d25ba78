//! The OpenAPI document: what the handlers declare, completed from the table of parameters.

use hbpage::export::Format;
use hbpage::options::Form;
use serde_json::{Map, Value, json};
use utoipa::OpenApi;

use crate::app::App;
use crate::call::JSON;
use crate::parameters::Parameter;
use crate::problem::{self, Problem};
use crate::route::Route;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "hbpage",
        description = "Pages, counts and exports of histories kept in HBase."
    ),
    components(schemas(Problem))
)]
pub(crate) struct Outline;

/// Describes this very server: its tables, and its token and scope headers if it has them.
pub(crate) fn document(declared: utoipa::openapi::OpenApi, app: &App) -> Value {
    let mut document = json!(declared);
    for (path, methods) in members(&mut document["paths"]) {
        let route = Route::of(path);
        for (method, operation) in members(methods) {
            complete(operation, route, method == "post", app);
        }
    }
    if !app.settings.tokens.is_empty() {
        document["components"]["securitySchemes"] =
            json!({"token": {"type": "http", "scheme": "bearer"}});
    }
    document
}

fn members(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

fn complete(operation: &mut Value, route: Route, posted: bool, app: &App) {
    let on_table = route.is_on_table();
    let mut parameters = Vec::new();
    let mut failures = vec![("403", "The Host header is not this server's.")];
    if on_table || route == Route::Tables {
        failures.push(("400", "The request is wrong."));
        for (field, header) in app.scope.iter().flat_map(|scope| scope.rules()) {
            parameters.push(json!({
                "name": header.as_str(), "in": "header", "required": true,
                "description": format!("Only rows with this `{field}` are seen."),
                "schema": {"type": "string", "minLength": 1},
            }));
        }
    }
    if on_table {
        failures.extend([
            ("404", "There is no such table or row."),
            (
                "422",
                "The budget ran out before an exact answer was found.",
            ),
            ("502", "The store failed, or refused the server."),
            (
                "503",
                "The server is busy, or the store cannot be reached. See Retry-After.",
            ),
        ]);
        let tables = json!({"type": "string", "enum": app.table_names()});
        parameters.push(json!({"name": "table", "in": "path", "required": true, "schema": tables}));
    }
    if posted {
        failures.extend([
            ("408", "The body did not arrive in time."),
            ("413", "The body is over 1 MiB."),
            ("415", "The body is neither JSON nor a form."),
        ]);
        operation["operationId"] = format!("{}_by_post", route.name()).into();
        let required = Parameter::all_of(route).any(|p| p.is_required());
        // A form is taken too, but generated clients cannot have two kinds of body.
        let content = json!({JSON: {"schema": body_schema(route)}});
        operation["requestBody"] = json!({"required": required, "content": content});
    } else {
        parameters.extend(Parameter::all_of(route).map(|parameter| {
            let mut described = json!({
                "name": parameter.name, "in": "query", "required": parameter.is_required(),
                "description": description(&parameter), "schema": schema(&parameter),
            });
            // A bare `?reverse` is true.
            if matches!(parameter.form, Form::Flag | Form::Switch) {
                described["allowEmptyValue"] = true.into();
            }
            described
        }));
    }
    match route {
        Route::Tables if app.shows_snapshots => failures.extend([
            ("404", "There is no such snapshot now."),
            ("502", "The snapshot's files cannot be read."),
            ("503", "The snapshot's files cannot be reached."),
        ]),
        Route::Health => failures.push(("503", "The store does not answer.")),
        Route::Export => {
            failures.push((
                "505",
                "HTTP/1.0 could not tell a broken export from a whole one.",
            ));
            for format in Format::ALL {
                operation["responses"]["200"]["content"][format.media_type()] =
                    json!({"schema": {"type": "string", "format": "binary"}});
            }
        }
        _ => {}
    }
    if !app.settings.tokens.is_empty() && !route.is_public() {
        failures.push(("401", "The bearer token is missing or wrong."));
        operation["security"] = json!([{"token": []}]);
    }
    operation["parameters"] = parameters.into();
    for (status, description) in failures {
        let content =
            json!({problem::MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}});
        operation["responses"][status] = json!({"description": description, "content": content});
    }
}

/// Each member has one shape, which gives generated clients a plain type. The server takes more.
fn body_schema(route: Route) -> Value {
    let property = |parameter: Parameter| {
        let mut schema = match parameter.form {
            Form::Equalities => json!({"type": "object", "additionalProperties": {}}),
            _ => schema(&parameter),
        };
        schema["description"] = description(&parameter).into();
        (parameter.name.to_owned(), schema)
    };
    let required = Parameter::all_of(route).filter(|p| p.is_required());
    json!({
        "type": "object",
        "properties": Parameter::all_of(route).map(property).collect::<Map<_, _>>(),
        "required": required.map(|p| p.name).collect::<Vec<_>>(),
        "additionalProperties": false,
    })
}

fn description(parameter: &Parameter) -> String {
    let more = match parameter.form {
        Form::Equalities => {
            " In JSON it is an object, where a list means any of its values and null means `is null`."
        }
        Form::Time => " Empty means none.",
        _ => "",
    };
    format!("{}.{more}", parameter.about.trim_end_matches('.'))
}

fn schema(parameter: &Parameter) -> Value {
    match parameter.form {
        _ if parameter.name == "page" => {
            json!({"type": "string", "pattern": "^([1-9][0-9]*|last)$"})
        }
        _ if parameter.name == "format" => {
            let names = Vec::from_iter(Format::ALL.iter().map(|format| format.extension()));
            json!({"type": "string", "enum": names})
        }
        Form::Text | Form::Time => json!({"type": "string"}),
        Form::List => json!({"type": "array", "items": {"type": "string"}}),
        Form::Equalities => json!({"type": "array", "items": {"type": "string", "pattern": "="}}),
        Form::Flag | Form::Switch => json!({"type": "boolean"}),
        Form::Number { min, max } => {
            json!({"type": "integer", "format": "int64", "minimum": min, "maximum": max})
        }
        Form::Duration => json!({"type": "string", "pattern": "^(0|([0-9]+(d|h|m|s|ms))+)$"}),
    }
}
