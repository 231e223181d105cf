//! The host's side of `wit/`.

wasmtime::component::bindgen!({
    path: "wit",
    world: "plugin",
    imports: {
        "toolhost:plugin/browser": async,
        "toolhost:plugin/decisions": async | trappable,
        "toolhost:plugin/dispatcher": async | trappable,
        "toolhost:plugin/workspace.create": async | trappable,
        "toolhost:plugin/workspace.delete": async | trappable,
        "toolhost:plugin/workspace.rename": async | trappable,
        "toolhost:plugin/workspace.write": async | trappable,
        "toolhost:plugin/workspace.write-text": async | trappable,
        default: trappable,
    },
    with: { "toolhost:plugin/workspace.walk": crate::capability::workspace::Walk },
    exports: { default: async },
    additional_derives: [serde::Serialize, serde::Deserialize, PartialEq],
});

/// The optional export, which is in no world of `wit/`.
pub mod metadata {
    wasmtime::component::bindgen!({
        path: "wit",
        inline: "package toolhost:host; world metadata { export toolhost:plugin/metadata@0.1.1; }",
        exports: { default: async },
        additional_derives: [serde::Serialize, serde::Deserialize],
    });
}
