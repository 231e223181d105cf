//! The WIT comments in a component's `package-docs` section, which most toolchains leave out.

use serde_json::Value;
use wasmtime::component::types::Type;

pub struct Docs(Value);

/// The comments of one interface, or of the world's own functions.
#[derive(Default)]
pub struct DocsScope<'a> {
    docs: Option<&'a Value>,
    /// Comments are keyed by type name, and a Wasmtime type does not have its name.
    types: Vec<(String, Type)>,
}

impl Docs {
    /// The section is a version byte and then JSON.
    pub fn parse(section: &[u8]) -> Self {
        Self(
            section.get(1..).and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default(),
        )
    }

    /// `interface` is a short name, without its package.
    pub fn create_scope(
        &self,
        interface: Option<&str>,
        types: Vec<(String, Type)>,
    ) -> DocsScope<'_> {
        let mut worlds =
            self.0["worlds"].as_object().into_iter().flat_map(|worlds| worlds.values());
        let docs = match interface {
            None => worlds.next(),
            Some(name) => {
                let inline =
                    worlds.flat_map(|world| [&world["interface_exports"], &world["interfaces"]]);
                inline.chain([&self.0["interfaces"]]).find_map(|interfaces| interfaces.get(name))
            }
        };
        DocsScope { docs, types }
    }
}

impl DocsScope<'_> {
    pub fn find_function_docs(&self, name: &str) -> Option<&str> {
        let docs = self.docs?;
        let function = docs["func_exports"].get(name).or(docs["funcs"].get(name))?;
        get_text(function.get("docs").unwrap_or(function))
    }

    pub fn find_type_docs(&self, ty: &Type) -> Option<&str> {
        get_text(&self.find_entry(ty)?["docs"])
    }

    pub fn find_field_docs(&self, record: &Type, name: &str) -> Option<&str> {
        get_text(&self.find_entry(record)?["items"][name])
    }

    /// Only for nominal types: `type celsius = f64` would match every `f64`.
    fn find_entry(&self, ty: &Type) -> Option<&Value> {
        let is_nominal =
            matches!(ty, Type::Record(_) | Type::Variant(_) | Type::Enum(_) | Type::Flags(_));
        let (name, _) = self.types.iter().find(|(_, named)| is_nominal && named == ty)?;
        self.docs?["types"].get(name)
    }
}

fn get_text(docs: &Value) -> Option<&str> {
    docs.as_str().map(str::trim)
}
