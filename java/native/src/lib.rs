//! The native half of the Java library: one method, which takes a request in JSON and gives an
//! answer in bytes. Java names its stores and streams by number, so it holds no pointer.

mod answer;
mod caller;
mod objects;
mod reads;
mod stores;
mod streams;

use std::panic::{AssertUnwindSafe, catch_unwind};

use hbpage::{Error, Interface};
use jni::EnvUnowned;
use jni::errors::ThrowRuntimeExAndDefault;
use jni::objects::{JByteArray, JObject};
use serde::Deserialize;
use serde_json::json;

use crate::answer::Answer;
use crate::caller::Caller;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Open(stores::Opening),
    Store(stores::Action),
    Read(Box<reads::Read>),
    Next,
    Close,
    /// Lets the tests see that a panic is an exception.
    #[cfg(debug_assertions)]
    Panic,
}

/// Why a call has no answer.
enum Failure {
    Failed(Error),
    Closed,
    Interrupted,
}

type Result<T> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// `Handle.call` in Java.
#[expect(unsafe_code, reason = "the JVM finds it by its name")]
#[unsafe(no_mangle)]
extern "system" fn Java_hbpage_Handle_call<'local>(
    mut env: EnvUnowned<'local>,
    handle: JObject<'local>,
    id: i64,
    request: JByteArray<'local>,
) -> JByteArray<'local> {
    let outcome = env.with_env(|env| {
        let request = env.convert_byte_array(&request)?;
        let mut caller = Caller::new(env, &handle);
        let outcome = catch_unwind(AssertUnwindSafe(|| answer(&mut caller, id, &request)));
        let failure = |kind: &str, message: &str| Answer::of(&json!([kind, message]), true);
        let answer = match outcome {
            Ok(Ok(answer)) => answer,
            Ok(Err(Failure::Closed)) => failure("Closed", ""),
            Ok(Err(Failure::Interrupted)) => failure("Interrupted", ""),
            Ok(Err(Failure::Failed(error))) => failure(
                &format!("{:?}", error.kind()),
                &error.worded_for(Interface::Java).to_string(),
            ),
            Err(panic) => {
                let owned = panic.downcast_ref::<String>().map(String::as_str);
                let message = owned.or(panic.downcast_ref().copied());
                failure("Panic", message.unwrap_or_default())
            }
        };
        env.byte_array_from_slice(answer.bytes())
    });
    outcome.resolve::<ThrowRuntimeExAndDefault>()
}

fn answer(caller: &mut Caller<'_, '_>, id: i64, request: &[u8]) -> Result<Answer> {
    let request = serde_json::from_slice(request).map_err(|error| {
        // The place is in text that the user never saw.
        let text = error.to_string();
        Error::request(text.rsplit_once(" at line ").map_or(&*text, |it| it.0))
    })?;
    match request {
        Request::Open(opening) => opening.open(),
        Request::Store(action) => action.run(caller, &*objects::find(id)?),
        Request::Read(read) => read.run(caller, &*objects::find(id)?),
        Request::Next => streams::next(caller, &*objects::find(id)?),
        Request::Close => Ok(objects::close(id)),
        #[cfg(debug_assertions)]
        Request::Panic => panic!("as the test asked"),
    }
}
