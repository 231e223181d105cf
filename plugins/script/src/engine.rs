//! Evaluates a script, and runs its event loop.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::rc::Rc;

use rquickjs::context::EvalOptions;
use rquickjs::{Context, Ctx, Exception, Function, Object, Persistent, Promise, Runtime, Value};
use toolhost_sdk::dispatcher::{self, Completion};

use crate::error::{SCRIPT_FILE_NAME, describe_exception};
use crate::imports;
use crate::output::Output;

/// Small enough that QuickJS throws before the host's stack limit traps.
const MAX_STACK_BYTES: usize = 256 << 10;
/// The script is interrupted this long before the host's timeout, so that its output survives.
const TIMEOUT_MARGIN_MILLISECONDS: u64 = 200;

/// The rejected promises that have no handler, in order, each with its reason.
type Rejections = Rc<RefCell<Vec<[Persistent<Value<'static>>; 2]>>>;

/// Runs `code` until it and all its tool calls have finished. Returns its error message, if any.
pub fn evaluate(code: &str, output: &Output) -> rquickjs::Result<Option<String>> {
    // The instance ends with the call, so freeing the heap would only cost time.
    let runtime = ManuallyDrop::new(Runtime::new()?);
    runtime.set_max_stack_size(MAX_STACK_BYTES);
    let is_timed_out = install_timeout(&runtime);
    let rejections = track_rejections(&runtime);
    let context = ManuallyDrop::new(Context::full(&runtime)?);
    let error = context.with(|ctx| match run_event_loop(&ctx, code, output, &rejections) {
        Ok(()) => None,
        Err(rquickjs::Error::Exception) => {
            Some(describe_exception(&ctx.catch(), code, is_timed_out.get()))
        }
        Err(error) => Some(error.to_string()),
    });
    // After an error, cancelling a started call would leave it unknown whether its write happened.
    while dispatcher::wait_for_call().is_some() {}
    Ok(error)
}

/// Returns a flag that is set once the script has been interrupted.
fn install_timeout(runtime: &Runtime) -> Rc<Cell<bool>> {
    let is_timed_out = Rc::<Cell<bool>>::default();
    let flag = is_timed_out.clone();
    let margin = TIMEOUT_MARGIN_MILLISECONDS.min(dispatcher::get_remaining_time() / 4);
    runtime.set_interrupt_handler(Some(Box::new(move || {
        flag.set(dispatcher::get_remaining_time() <= margin);
        flag.get()
    })));
    is_timed_out
}

fn track_rejections(runtime: &Runtime) -> Rejections {
    let rejections = Rejections::default();
    let tracked = rejections.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(
        move |ctx, promise, reason, is_handled| {
            let entry = [promise, reason].map(|value| Persistent::save(&ctx, value));
            let mut tracked = tracked.borrow_mut();
            if !is_handled {
                tracked.push(entry);
            } else if let Some(index) = tracked.iter().rposition(|[it, _]| *it == entry[0]) {
                tracked.remove(index);
            }
        },
    )));
    rejections
}

fn run_event_loop<'js>(
    ctx: &Ctx<'js>,
    code: &str,
    output: &Output,
    rejections: &Rejections,
) -> rquickjs::Result<()> {
    let install_globals: Function = ctx.eval(include_str!("prelude.js"))?;
    let hooks: Object = install_globals.call((imports::create_imports(ctx, output)?,))?;
    let complete_call: Function = hooks.get("completeCall")?;
    let script: Promise =
        hooks.get::<_, Function>("logResult")?.call((start_script(ctx, code)?,))?;
    loop {
        if let Err(error) = ctx.drain_jobs() {
            return Err(ctx.throw(error.into_value(ctx)?));
        }
        let is_finished = script.result::<()>().transpose()?.is_some();
        let Some(Completion { id, outcome }) = dispatcher::wait_for_call() else {
            let rejection = rejections.borrow().first().cloned();
            return match rejection {
                Some([_, reason]) => Err(ctx.throw(reason.restore(ctx)?)),
                None if is_finished => Ok(()),
                None => Err(Exception::throw_message(ctx, "An awaited promise never settles")),
            };
        };
        let is_success = outcome.is_ok();
        let (Ok(text) | Err(text)) = outcome;
        complete_call.call::<_, ()>((id, is_success, text))?;
    }
}

/// Returns a promise of `{ value }`: what `code` returns, or else its last expression.
fn start_script<'js>(ctx: &Ctx<'js>, code: &str) -> rquickjs::Result<Promise<'js>> {
    let evaluate_source = |source: &str| {
        let mut options = EvalOptions::default();
        (options.strict, options.promise) = (false, true);
        options.filename = Some(SCRIPT_FILE_NAME.into());
        ctx.eval_with_options::<Promise<'js>, _>(source, options)
    };
    let exception = match evaluate_source(code) {
        Err(rquickjs::Error::Exception) => ctx.catch(),
        result => return result,
    };
    // A top-level `return` is a syntax error, after which nothing has run. The wrapper adds no line
    // before `code`, so line numbers are unchanged.
    let name = exception.as_object().and_then(|error| error.get::<_, String>("name").ok());
    if name.as_deref() == Some("SyntaxError") && code.contains("return") {
        evaluate_source(&format!("(async () => {{ {code}\n}})()"))
    } else {
        Err(ctx.throw(exception))
    }
}
