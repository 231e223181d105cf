//! Replacements for the keywords of `jsonschema` that backtrack or round.

use std::sync::{Arc, Mutex};

use jsonschema::json::Node;
use jsonschema::{Keyword, Retrieve, ValidationError, ValidationOptions};

use super::instance::{Instance, Metered};
use super::pattern::PatternCompiler;
use crate::json::Decimal;

type Options = ValidationOptions<'static, Arc<dyn Retrieve>, Metered>;

/// A keyword whose error needs no details beyond its location.
struct Predicate<F>(F);

pub fn add_keywords(options: Options) -> Options {
    let compiler = Mutex::new(PatternCompiler::default());
    options
        .with_keyword("pattern", move |_, source, _| {
            let mut compiler = compiler.lock().expect("one thread compiles the schema");
            let pattern = compiler.compile_pattern(source.as_str().unwrap_or_default());
            let pattern = pattern.map_err(|error| ValidationError::schema(error.to_string()))?;
            Ok(create_keyword(move |instance| {
                instance
                    .as_string()
                    .is_none_or(|text| pattern.is_match(&text, instance.get_meter()))
            }))
        })
        .with_keyword("multipleOf", |_, divisor, _| {
            let divisor = divisor.as_number().filter(|it| it.as_f64() > Some(0.0));
            let divisor = divisor.ok_or(ValidationError::schema("multipleOf must be positive"))?;
            let divisor = Decimal::parse(&divisor.to_string());
            Ok(create_keyword(move |instance| {
                instance.as_number().is_none_or(|it| it.to_decimal().is_multiple_of(&divisor))
            }))
        })
}

fn create_keyword(
    is_valid: impl Fn(Instance<'_>) -> bool + Send + Sync + 'static,
) -> Box<dyn for<'i> Keyword<'i, Metered>> {
    Box::new(Predicate(is_valid))
}

impl<'i, F: Fn(Instance<'_>) -> bool + Send + Sync> Keyword<'i, Metered> for Predicate<F> {
    fn validate(&self, instance: Instance<'i>) -> Result<(), ValidationError<'i>> {
        self.0(instance).then_some(()).ok_or_else(|| ValidationError::custom(""))
    }

    fn is_valid(&self, instance: Instance<'i>) -> bool {
        self.0(instance)
    }
}
